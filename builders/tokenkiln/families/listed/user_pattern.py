"""A user's regex, tried under a time limit so that it cannot hang a build."""

import math
import string
from collections.abc import Collection
from itertools import islice

import regex

from tokenkiln.errors import InputError

_SECONDS, _SECONDS_PER_CHARACTER = 2.0, 1e-5
_MAX_REPEATS = 10**6  # The regex module unrolls counted repeats when it compiles them.


def find_all(pattern: str, text: str) -> list[tuple[int, int]]:
    limit = _SECONDS + _SECONDS_PER_CHARACTER * len(text)
    try:
        return [match.span() for match in regex.finditer(pattern, text, timeout=limit)]
    except TimeoutError:
        raise InputError(
            f"vocabulary.pattern takes too long on {text[:40]!r}; "
            "rewrite it without a repeat inside a repeat"
        ) from None


def check_pattern(pattern: str, tokens: Collection[str], origin: str) -> None:
    counts = [int(count) or 1 for count in regex.findall(r"\{(\d{1,12})[,\d]*\}", pattern)]
    of_groups = [int(count) or 1 for count in regex.findall(r"\)\{(\d{1,12})", pattern)]
    if max(counts, default=1) * math.prod(of_groups) > _MAX_REPEATS:
        raise InputError(f"{origin}: vocabulary.pattern: its repeat counts are too large")
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError, ValueError) as error:
        raise InputError(f"{origin}: vocabulary.pattern is not a valid regex: {error}") from None
    units = dict.fromkeys([*islice(tokens, 200), *pattern[:200], *string.printable])
    for text in ["", *(unit[:20] * 60 + "☃" for unit in units)]:
        try:
            spans = find_all(pattern, text)
        except InputError as error:
            raise InputError(f"{origin}: {error}") from None
        if any(start == end for start, end in spans):
            raise InputError(
                f"{origin}: vocabulary.pattern can match no text at all, which regex engines treat "
                "differently; make each branch match at least one character"
            )
