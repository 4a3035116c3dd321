"""The regexes of hand-written code: how Python reads them, and texts that set them off."""

import random
import re
import string
import sys
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from tokenkiln.families.regexes import members

looks_like_regex = re.compile(r"\\[wWsSdDpb\[]|[]).][+*]|[^<|]\|[^>|]|\]\{\d").search
BLANKS = r"[\s\x1c-\x1f]+"
_SAMPLES, _LONGEST_SAMPLE = 12, 2000
_PART = re.compile(r"\[\^?\]?(?:\\.|[^]])*\]|\\.", re.DOTALL)


def where(test: Callable[[str], object]) -> str:
    """The members of a class, written out: \\p{..} has another version of Unicode than Python."""
    characters = map(chr, [*range(0xD800), *range(0xE000, sys.maxunicode + 1)])
    return members(filter(test, characters))


@cache
def _class(escaped: str) -> str:
    return where(re.compile(escaped).match)


@cache
def accents() -> str:
    return f"[{where(lambda c: unicodedata.category(c) == 'Mn')}]"


def readings(patterns: Iterable[str]) -> list[str]:
    """Each as it is, and with the classes of `re`, which are not those of `regex`."""

    def respelt(part: re.Match[str]) -> str:
        if part[0].startswith("["):
            return re.sub(r"\\.", lambda it: inside(it[0]), part[0], flags=re.DOTALL)
        if part[0] == r"\b":
            word = "[" + inside(r"\w") + "]"
            return f"(?:(?<={word})(?!{word})|(?<!{word})(?={word}))"
        if part[0][1] in "wsdWSD":
            return f"[{'^' * part[0].isupper()}{inside(part[0].lower())}]"
        return part[0]

    def inside(escaped: str) -> str:
        return _class(escaped) if escaped[1] in "wsd" else escaped

    return list(dict.fromkeys(p for one in patterns for p in (one, _PART.sub(respelt, one))))


def samples(pattern: str) -> list[str]:
    """Texts that the pattern is likely to match. None if `re` cannot read it."""
    rng = random.Random(0)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = _parser.parse(pattern)
    except (re.error, RecursionError, OverflowError):
        return []
    texts = ("".join(islice(_spell(tree, rng), _LONGEST_SAMPLE)) for _ in range(_SAMPLES))
    return [text.encode(errors="ignore").decode() for text in texts]


def _spell(tree: Any, rng: random.Random) -> Iterator[str]:
    for operation, value in tree:
        match operation.name:
            case "LITERAL":
                yield chr(value)
            case "RANGE":
                yield chr(rng.randint(*value))
            case "CATEGORY" if "NOT" not in value.name:
                yield rng.choice({"DIGIT": string.digits, "SPACE": " \n"}.get(value.name[9:], "aA"))
            case "IN" if value[0][0].name != "NEGATE":
                yield from _spell([rng.choice(value)], rng)
            case "BRANCH":
                yield from _spell(rng.choice(value[1]), rng)
            case "SUBPATTERN" | "ASSERT":
                yield from _spell(value[-1], rng)
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                least, most, repeated = value
                for _ in range(min(least + rng.randint(0, 2), most, _LONGEST_SAMPLE)):
                    yield from _spell(repeated, rng)
            case "ANY" | "IN" | "CATEGORY" | "NOT_LITERAL":
                yield rng.choice("aA1x.")
