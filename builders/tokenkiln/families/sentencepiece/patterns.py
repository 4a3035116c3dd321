"""Regexes for sets of texts, in the syntax that every runtime and Python's `re` share."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from os.path import commonprefix

from tokenkiln.families.stages import escape

END = r"(?![\s\S])"
# Inserting at offset 0 breaks tokenizers' alignment.
PAST_START = r"(?<=[\s\S])"


def any_char(chars: Iterable[str], *, negate: bool = False) -> str:
    ranges = []
    for _, run in groupby(enumerate(sorted(set(chars))), lambda item: ord(item[1]) - item[0]):
        first, *rest = (char for _, char in run)
        ranges.append(escape(first) + (f"-{escape(rest[-1])}" if rest else ""))
    return f"[{'^' * negate}{''.join(ranges)}]"


def any_text(texts: Iterable[str]) -> str:
    """Match the longest of the texts. Shared beginnings are written, and so read, once."""
    texts = sorted(set(texts))
    shared = commonprefix(texts)  # noqa: RUF071
    rests = [text[len(shared) :] for text in texts]
    branches = [any_text(group) for first, group in groupby(rests, lambda r: r[:1]) if first]
    if not branches:
        return escape(shared)
    return f"{escape(shared)}(?:{'|'.join(branches)}){'?' if '' in rests else ''}"


def products(texts: Iterable[str]) -> list[list[str]]:
    """Rows of character classes that between them match just these texts."""
    rests_of = defaultdict(set)
    for text in texts:
        rests_of[text[:1]].add(text[1:])
    rows: list[list[str]] = [[]] if rests_of.pop("", None) else []
    firsts_of = defaultdict(list)
    for first, rests in sorted(rests_of.items()):
        firsts_of[frozenset(rests)].append(first)
    for shared, firsts in firsts_of.items():
        rows += [[any_char(firsts), *row] for row in products(shared)]
    return rows
