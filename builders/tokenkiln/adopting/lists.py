"""Candidates for a vocabulary that is a plain list: each way to split, and what may refine it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from tokenkiln.adopting.candidate import Candidate
from tokenkiln.adopting.frames import Frames
from tokenkiln.adopting.marks import Declaration, Mark, find_marks
from tokenkiln.adopting.original import bracketed
from tokenkiln.limits import MAX_WINDOW
from tokenkiln.sources import json_bytes

_MOST_INLINE, _MOST_PATTERNS, _MOST_LETTERS, _MOST_REWRITINGS = 200, 12, 128, 24
_MOST_UNDECLARED = 500
_NEW_UNKNOWN = "[UNK]"
_VALUES: dict[str, list[Any]] = {
    "whitespace": [None, "separate", "remove"],
    "unknown": [None, "run", "drop", "split"],
    "case": [None, "upper", "lower", "ascii-upper"],
    "unicode": [None, "NFC", "NFKC", "NFD", "NFKD"],
    "tail": [None, "drop", "characters"],
    "unmatched": [None, "drop"],
    "trim": [None, True],
}
_CHOICES = [{key: value} for key, values in _VALUES.items() for value in values]
_CHOICES += [{"whitespace": "separate", "unknown": value} for value in _VALUES["unknown"]]
_LOOKS_LIKE_REGEX = re.compile(r"\\[wWsSdDpb\[]|[]).][+*]|[^<|]\|[^>|]|\]\{\d")


def list_candidates(frames: Frames) -> Iterator[Candidate]:
    facts = frames.original.facts
    names = list(dict.fromkeys([*facts.names.values(), *facts.listed]))
    marks = find_marks(frames)
    yield from _with_marks(frames, names, marks)
    # Its own code may look for tokens that it does not declare.
    likely = list(filter(bracketed, names))[:_MOST_UNDECLARED]
    more = [mark for mark in find_marks(frames, likely) if mark.matched and mark not in marks]
    if more:
        yield from _with_marks(frames, names, marks + more)


def _with_marks(frames: Frames, names: list[str], marks: list[Mark]) -> Iterator[Candidate]:
    original, notes = frames.original, []
    facts = original.facts
    stated = {name: i for i, name in facts.names.items()} | facts.listed
    unknown = facts.roles.get("unk", ("", None))[1]
    ids = {
        name: stated[name] if i in (None, unknown) else i
        for name, i in zip(names, original.ask("ids_of", tokens=names), strict=True)
    }
    ids |= {mark.text: mark.id for mark in marks}
    pieces = {i: name for name, i in reversed(ids.items())}
    if not pieces:
        return
    declared = Declaration(frames, marks, pieces)
    pieces |= {i: mark.text for i, mark in declared.by_id.items()}
    tables = declared.tables()
    if "unk" not in declared.roles:
        [answer] = frames.bodies(["☃"])
        if answer and answer[0] in pieces:
            tables["special"]["unk"] = pieces[answer[0]]
        elif answer is None:
            tables["special"]["unk"] = name = _NEW_UNKNOWN if _NEW_UNKNOWN not in ids else "<?>"
            notes.append(f"unknown text, on which the original raises, gives the new token {name}")
    source = {name: i for i, name in sorted(pieces.items())}
    vocabulary: dict[str, Any] = {"kind": "list", "find_special": False, "join": _join(frames)}
    if inline := max(pieces) + 1 == len(pieces) <= _MOST_INLINE:
        vocabulary["tokens"] = list(source)
    aliases = {name: pieces[i] for name, i in ids.items() if name != pieces[i]}
    vocabulary["aliases"] = _working(frames, aliases, source)
    for splitting in _splittings(frames, [name for name in source if name not in declared.texts()]):
        file = None if inline else json_bytes(source)
        yield Candidate(tables, vocabulary | splitting, file, _CHOICES, notes)


def _working(frames: Frames, aliases: dict[str, str], ids: Mapping[str, int]) -> dict[str, str]:
    """The second names that a text can spell."""
    bodies = zip(aliases.items(), frames.bodies(list(aliases)), strict=True)
    return {alias: name for (alias, name), body in bodies if body == [ids[name]]}


def _join(frames: Frames) -> str:
    [body] = frames.bodies(frames.original.words[:1])
    rows = [(body or [])[:1] * 2]
    [text] = frames.original.ask("decode", rows=rows, skip_special=False)
    return " " if isinstance(text, str) and " " in text.strip() else ""


def _splittings(frames: Frames, tokens: list[str]) -> Iterator[dict[str, Any]]:
    yield from ({"split": split} for split in ("characters", "whitespace", "longest"))
    original = frames.original
    written = [text for text in original.literals if _LOOKS_LIKE_REGEX.search(text)]
    for pattern in list(dict.fromkeys([*original.facts.patterns, *written]))[:_MOST_PATTERNS]:
        yield from ({"pattern": pattern}, {"pattern": pattern, "unmatched": "drop"})
    for k, _ in Counter(map(len, tokens)).most_common(2):
        for stride in range(k, 0, -1) if 1 < k <= MAX_WINDOW else ():
            yield {"k": k, "stride": stride if stride < k else None}
    yield {"pattern": "[^ ]+", "unmatched": "drop"}


def rewritings(
    candidate: Candidate, text: str, expected: list[int], literals: list[str]
) -> Iterator[dict[str, Any]]:
    """Replacements and aliases that might explain the original's ids for this short text.

    They are few, and of one character or a string in the code, or they could mimic any rule on
    the texts tried and be wrong on the rest.
    """
    vocabulary, plan = candidate.vocabulary, candidate.plan
    if vocabulary["kind"] != "list":
        return
    pairs, aliases = vocabulary.get("replace") or [], vocabulary["aliases"]
    if len(pairs) + len(aliases) >= _MOST_REWRITINGS:
        return
    unknown = plan.names[plan.roles["unk"]] if "unk" in plan.roles else None
    names = [plan.names[i] for i in expected if 0 <= i < len(plan.names)]
    lacking = Counter(names) - Counter(plan.names[i] for i in candidate.encode([text])[0])
    letters = dict.fromkeys("".join(name for name in names if name not in plan.matched))
    folded = {"upper": str.upper, "ascii-upper": str.upper, "lower": str.lower}
    fold = folded.get(vocabulary.get("case") or "", str)
    for old in dict.fromkeys([*text, *(literal for literal in literals if literal in text)]):
        for new in [*list(letters)[:_MOST_LETTERS], *names, "", " "]:
            if new != unknown and candidate.encode([text.replace(old, new)]) == [expected]:
                yield {"replace": [*pairs, [fold(old), new]]}
        yield from (
            {"aliases": {**aliases, fold(old): name}} for name in lacking if name != unknown
        )
