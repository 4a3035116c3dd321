"""Normalisation rules as stock normalizers.

At each position sentencepiece copies the longest user-defined symbol, or else applies the longest
rule. tokenizers' Precompiled takes the shortest rule of a whole grapheme, so here it only ever
sees lone characters. NFC then does the long rules that are compositions, which is nearly all of
them. The rest, and the symbols that rules must not touch, are spelt out as Replace steps.
"""

import base64
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from dataclasses import replace as replaced

from tokenizers.normalizers import NFC

from tokenkiln.families.sentencepiece.markers import Markers
from tokenkiln.families.sentencepiece.overlaps import clusters, parts_of
from tokenkiln.families.sentencepiece.patterns import PAST_START, any_char, any_text, products
from tokenkiln.families.stages import Json, escape, replace

# Up to this many rules are spelt out, which JavaScript runs exactly. It only imitates Precompiled.
FEW_RULES = 64
# Each rule or symbol that is spelt out costs up to two passes over the text.
MAX_SPELT_OUT = 5000

_nfc = NFC().normalize_str  # Python's follows another Unicode version.
# Where later Unicode versions add marks and compositions. Listing too much is harmless.
_GROWING = [*range(0x890, 0x900), *range(0x1AB0, 0x1B00), *range(0x10000, 0x1F000)]
# These start a grapheme that goes on with any character, even an ASCII one.
_PREPENDED = "\u0600\u0601\u0602\u0603\u0604\u0605\u06dd\u070f\u0890\u0891\u08e2\u0d4e" + "".join(
    map(chr, [0x110BD, 0x110CD, 0x111C2, 0x111C3, 0x113D1, 0x1193F, 0x11941, 0x11A3A, 0x11D46])
)
_PREPENDED += "".join(map(chr, [*range(0x11A84, 0x11A8A), 0x11F02]))


@dataclass
class Division:
    """Which kind of step deals with each rule and symbol."""

    singles: dict[str, str] = field(default_factory=dict)  # For Precompiled.
    composed: set[str] = field(default_factory=set)  # For Precompiled and then NFC.
    plain: set[str] = field(default_factory=set)  # Spelt out; the longest can go first.
    contested: set[str] = field(default_factory=set)  # Spelt out; the leftmost must win.
    fenced: set[str] = field(default_factory=set)  # Symbols whose end must not compose.

    @property
    def spelt_out(self) -> set[str]:
        return self.plain | self.contested


@dataclass
class RuleSteps:
    hide: list[Json]  # After these, each rule or symbol that is spelt out is one of `tags`.
    apply: list[Json]
    tags: dict[str, str]  # Marker → result.


def spell_out(rules: Mapping[str, str]) -> Division:
    """For a decoder, which has only Replace steps."""
    return replaced(_settle(rules, (), set(rules), set()), singles={})


def divide(rules: Mapping[str, str], symbols: Collection[str], forced: set[str]) -> Division:
    """`forced` are the rules and symbols that must be spelt out."""
    if len(rules) <= FEW_RULES:
        return _settle(rules, symbols, forced | rules.keys(), set())
    singles = {key: result for key, result in rules.items() if len(key) == 1}
    forced = forced | (singles.keys() & _PREPENDED)
    long, table = rules.keys() - singles.keys(), str.maketrans(singles)
    if len(long) > FEW_RULES:
        keys = list(long)
        results = _nfc("\0".join(keys).translate(table)).split("\0")
        composed = {key for key, result in zip(keys, results, strict=True) if rules[key] == result}
        # NFC must add no rule of its own.
        lone = [*map(chr, [*range(1, 0xD800), *range(0xF900, 0x20000), *range(0x2F800, 0x30000)])]
        lone += singles
        mapped = "\0".join(lone).translate(table)
        outcomes = zip(lone, mapped.split("\0"), _nfc(mapped).split("\0"), strict=True)
        unstable = {char for char, before, after in outcomes if before != after}
        if len(unstable) < len(composed):
            return _settle(rules, symbols, forced | unstable | (long - composed), composed - forced)
    return _settle(rules, symbols, forced | long, set())


def _settle(
    rules: Mapping[str, str], symbols: Collection[str], spelt: set[str], composed: set[str]
) -> Division:
    """Spell out more, until a look behind can tell whether a composition is under way."""
    singles = {key: rules[key] for key in rules if len(key) == 1 and len(rules) > FEW_RULES}
    symbols = set(symbols)
    altered = {s for s in symbols if any(part in rules for part in parts_of(s))}
    while True:
        division, heads = Division(singles, composed), {key[0] for key in composed}
        for texts, staggered in clusters(spelt | symbols):
            open_ended = {text for text in texts if text[-1] in heads}
            if texts & (spelt | altered) or (staggered and open_ended):
                # A symbol goes before longer rules, but not before one that started earlier.
                mixed = texts & symbols and texts - symbols
                (division.contested if staggered or mixed else division.plain).update(texts)
            else:
                division.fenced |= open_ended
        starts = heads | {text[0] for text in division.spelt_out | division.fenced}
        lost = {
            key
            for key in composed
            if not starts.isdisjoint(key[1:])
            or key[0] in spelt
            or (len(key) > 2 and key[:-1] not in composed)
        }
        spelt, composed = spelt | lost, composed - lost
        if len(spelt) > MAX_SPELT_OUT:
            return Division(plain=spelt)
        if not lost:
            return division


def rule_steps(
    division: Division,
    results: Mapping[str, str],
    symbols: Collection[str],
    markers: Markers,
    charsmap: bytes = b"",
) -> RuleSteps:
    """`results` has what each rule gives, and each symbol."""
    steps, tag_of = RuleSteps([], [], {}), dict[tuple[str, int], str]()
    in_keys = set("".join(results))

    def tag(result: str, length: int = 0) -> str:
        if (result, length) not in tag_of:
            tag_of[result, length] = marker = markers.new()
            steps.tags[marker] = result
        return tag_of[result, length]

    def by_priority(texts: set[str]) -> list[str]:
        return sorted(texts, key=lambda text: (text not in symbols, -len(text), text))

    groups = defaultdict(list)
    for text in by_priority(division.plain):
        groups[len(text), results.get(text, text)].append(text)
    for (_, result), texts in groups.items():
        final = len(result) == 1 and result not in in_keys and result == _nfc(result) != " "
        steps.hide.append(replace(any_text(texts), result if final else tag(result)))

    # Tag the best candidate at every position. Then one scan deletes the text of the leftmost,
    # and with it the tags of those that it overlaps.
    tags = {t: tag(results.get(t, t), len(t)) for t in by_priority(division.contested)}
    if tags:
        tagged = markers.lead + any_char(marker[1] for marker in tags.values())
        for text, marker in tags.items():
            rest = "".join(f"(?:{tagged})?{escape(char)}" for char in text[1:])
            ahead = f"(?={rest})" if rest else ""
            first = escape(text[0])
            steps.hide.append(replace(f"{first}(?<!{tagged}{first}){ahead}", marker + text[0]))
        by_length = defaultdict(set)
        for text, marker in tags.items():
            by_length[len(text)].add(marker[1])
        bodies = (
            rf"(?<={markers.lead}{any_char(ends)}[\s\S])(?:(?:{tagged})?[\s\S]){{{length - 1}}}"
            for length, ends in by_length.items()
        )
        steps.hide.append(
            replace(f"{any_char(text[0] for text in tags)}(?:{'|'.join(bodies)})", "")
        )

    if division.singles or division.composed:
        steps.apply += _map_and_compose(division, markers, charsmap)
    steps.apply += [replace(marker, result) for marker, result in steps.tags.items()]
    return steps


def precompiled(charsmap: bytes) -> Json:
    return {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(charsmap).decode()}


def _map_and_compose(division: Division, markers: Markers, charsmap: bytes) -> list[Json]:
    """A wall parts two characters to the end. A joint parts them only for Precompiled."""
    wall, singles = markers.new(), division.singles
    # Only a grapheme that starts with a rule's character goes wrong.
    follows = r"(?=[^\x00-\x09\x0b-˿])"
    risks = [f"(?<={any_char(singles)})"] if singles else []
    if not division.composed:
        return [replace(follows + risks[0], wall), precompiled(charsmap), replace(wall, "")]

    joint = markers.new()
    tails = set("".join(key[1:] for key in division.composed))
    clinging = _clinging()
    clinging |= tails | {char for char, result in singles.items() if result[:1] in clinging}
    if min(clinging) < "\u0300":
        follows = ""
    risks.append(f"(?={any_char(clinging)}){PAST_START}")
    inside = "|".join(f"(?={r[-1]})(?<={''.join(r[:-1])})" for r in products(division.composed))
    tail = f"(?={any_char(tails)})"
    ends = "|".join(f"(?<={escape(symbol)})" for symbol in sorted(division.fenced))
    return [
        *([replace(f"{tail}(?:{ends})", wall)] if ends else []),
        replace(f"{follows}(?:{'|'.join(risks)})(?!{tail}(?:{inside}))", wall),
        replace(f"{tail}{PAST_START}(?<!{wall})", joint),
        precompiled(charsmap),
        replace(joint, ""),
        {"type": "NFC"},
        replace(wall, ""),
    ]


def _clinging() -> set[str]:
    """The characters that NFC may join to the one before, or move in front of it."""
    found = set(map(chr, [*_GROWING, *range(0x1160, 0x1200)]))
    for char in map(chr, range(0x300, 0x10000)):
        if unicodedata.combining(decomposed := unicodedata.normalize("NFD", char)[0]):
            found |= {char, decomposed}
        elif unicodedata.is_normalized("NFC", char):
            found.update(unicodedata.normalize("NFD", char)[1:])
    return found
