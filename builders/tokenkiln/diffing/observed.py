"""What two loaded tokenizers show: their vocabularies, their settings and the ids of texts."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

from tokenkiln.diffing.result import Change, Diff, Move
from tokenkiln.verification.compare import Comparison
from tokenkiln.verification.corpus import batches
from tokenkiln.verification.probe import Loaded
from tokenkiln.verification.report import Check
from tokenkiln.verification.texts import AWKWARD, NATURAL, around, mixtures

_MIXTURES = 3000
_SETTINGS = ("size", "padding_side", "truncation_side", "max_length")


class View:
    """A loaded tokenizer, and what it says of itself."""

    def __init__(self, loaded: Loaded, placeholders: set[str]) -> None:
        self.loaded, self.placeholders = loaded, placeholders
        self.facts: dict[str, Any] = loaded.ask("describe")
        self.facts["roles"] |= loaded.probe.ask("for_diff", "named_tokens", handle=loaded.handle)
        vocabulary: dict[str, int] = self.facts["vocabulary"]
        self.ids = {name: i for name, i in vocabulary.items() if name not in placeholders}
        self.names = {i: name for name, i in self.ids.items()}

    def tokens(self, ids: Any) -> list[str]:
        return [self.names.get(i, "?") for i in ids] if isinstance(ids, list) else []

    def role(self, role: str) -> str | None:
        i = self.facts["roles"].get(role)
        return None if i is None else f"{self.names.get(i)} ({i})"

    def framing(self, pair: bool) -> str:
        """Such as "1 $text 2:1": ids and texts, with type ids where a call returns them."""
        samples = [*NATURAL, *list(self.ids)[-50:]]
        encoded = zip(samples, self.loaded.encode(samples), strict=True)
        text = next((text for text, ids in encoded if ids and isinstance(ids, list)), "")
        call = {"text": text, "text_pair": text if pair else None}
        [answer] = self.loaded.ask("call", calls=[call | {"return_special_tokens_mask": True}])
        if "error" in answer:
            return "an error"
        ids = answer["input_ids"]
        types = answer.get("token_type_ids", [0] * len(ids))
        words = []
        steps = zip(ids, answer["special_tokens_mask"], types, strict=False)
        for (special, type_id), run in groupby(steps, key=lambda step: step[1:]):
            spelt = [str(step[0]) for step in run] if special else ["$text"]
            words += [word + f":{type_id}" * bool(type_id) for word in spelt]
        return " ".join(words)

    def vocabulary_texts(self) -> list[str]:
        """Each token as it is named, and as it is decoded."""
        decoded = self.loaded.decode([[i] for i in self.names])
        return [*self.ids, *(text for text in decoded if isinstance(text, str))]


def compare_vocabularies(old: View, new: View, diff: Diff) -> None:
    known, renamed = set(diff.moved), []
    for name, i in sorted(old.ids.items(), key=lambda item: item[1]):
        if name not in new.ids and i in new.names and new.names[i] not in old.ids:
            renamed.append(i)  # Perhaps only spelt in another way, as bytes often are.
        elif new.ids.get(name) != i and (move := Move(name, i, new.ids.get(name))) not in known:
            diff.moved.append(move)
    if renamed:
        first = renamed[0]
        what = f"the name of id {first}" + f" and {len(renamed) - 1:,} more" * (len(renamed) > 1)
        diff.changes.append(Change(what, old.names[first], new.names[first], breaking=False))
        diff.doubts.append("some ids have other names, and may stand for other text")
    for i in sorted(new.names.keys() - old.names.keys()):
        if new.names[i] not in old.ids:
            diff.added[new.names[i]] = i


def changed_settings(old: View, new: View) -> Iterator[Change]:
    # Something may be gained; whatever was there, a model may have been trained on.
    for role in old.facts["roles"] | new.facts["roles"]:
        before, after = (view.facts["roles"].get(role) for view in (old, new))
        if before != after:
            in_use = before is not None or f"{role}_token" in str(old.facts["chat_template"])
            yield Change(f"{role} token", old.role(role), new.role(role), breaking=in_use)
    before, after = old.facts["chat_template"], new.facts["chat_template"]
    if before != after:
        yield Change("chat template", before, after, breaking=before is not None)
    for pair in (False, True):
        if (before := old.framing(pair)) != (after := new.framing(pair)):
            yield Change("framing of a pair" if pair else "framing", before, after, breaking=True)
    before, after = (set(view.facts["special"]) for view in (old, new))
    if before != after:
        lost, gained = old.tokens(sorted(before - after)), new.tokens(sorted(after - before))
        yield Change("special tokens", lost, gained, breaking=False)
    for key in _SETTINGS:
        if old.facts[key] != new.facts[key]:
            yield Change(key.replace("_", " "), old.facts[key], new.facts[key], breaking=False)


def texts_for(old: View, new: View, *, thorough: bool) -> list[str]:
    special = [name for view in (old, new) for name in view.tokens(view.facts["special"])[:50]]
    own = [*old.vocabulary_texts(), *new.vocabulary_texts()] if thorough else list(old.ids)[:500]
    own = sorted({*own, *sorted(old.placeholders | new.placeholders)[:50]})
    mixed = mixtures([own, own, special], _MIXTURES)
    texts = {*NATURAL, *AWKWARD, *map(chr, range(256)), *around(special), *own, *mixed}
    return sorted(texts, key=lambda text: (len(text), not text.isalnum(), text))


def search(old: Loaded, new: Loaded, views: list[View], texts: list[str], diff: Diff) -> None:
    """Add the shortest text whose ids differ, alone and when framed. `texts` go by length."""
    added = set(diff.added.values())

    def holds_added_token(_: Any, ids: Any) -> bool:
        return isinstance(ids, list) and not added.isdisjoint(ids)

    for framed, tried in ((False, texts), (True, ["", *NATURAL])):

        def answers(loaded: Loaded, texts: list[str], framed: bool = framed) -> list[Any]:
            rows = loaded.encode(texts, framed=framed)
            return [row if isinstance(row, list) else "an error" for row in rows]

        comparison = Comparison(
            lambda texts: answers(old, texts),
            lambda texts: answers(new, texts),
            (),
            holds_added_token,
        )
        check = Check("", new.how, "texts")
        for batch in batches(tried):
            comparison.run(check, batch)
            if check.differences:
                break
        diff.texts = max(diff.texts, check.cases)
        if not check.differences:
            continue
        found = min(check.differences, key=lambda difference: len(difference.text))
        if not diff.differences or len(found.text) < len(diff.differences[0].text):
            found = replace(
                found,
                expected_tokens=views[0].tokens(found.expected),
                actual_tokens=views[1].tokens(found.actual),
                note=f"{'with' if framed else 'without'} framing",
            )
            diff.differences.insert(0, found)
