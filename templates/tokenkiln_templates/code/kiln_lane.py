"""The fast lane: ids and masks straight from the engine, with nothing that was not asked for."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Callable

import numpy as np

from .kiln_added import AddedTokens
from .kiln_engine import Engine, FastDecoder, FastEncoder, Row


def lane_key(tokenizer_json: bytes, source: bytes) -> str:
    """The config holds this for the files that the lane is known to agree with."""
    return hashlib.sha256(tokenizer_json + source).hexdigest()


class Lane:
    """Valid until the backend changes."""

    def __init__(self, engine: Engine, backend: Any, id_of: Callable[[int], int]) -> None:
        self.engine, self.backend, self.id_of = engine, backend, id_of
        added = backend.get_added_tokens_decoder()
        self.added = AddedTokens({token.content: (i, token) for i, token in added.items()})
        self.plain = not any(
            token.normalized or token.single_word or token.lstrip or token.rstrip
            for token in added.values()
        )

    @cached_property
    def encoder(self) -> FastEncoder | None:
        return self.engine.fast_encoder(self.backend, self.id_of) if self.plain else None

    @cached_property
    def decoder(self) -> FastDecoder | None:
        return self.engine.fast_decoder(self.backend)

    def rows(self, texts: Sequence[str], split_special: bool) -> Sequence[Row] | None:
        """Each text's ids, unframed; or None, to leave the answer or the error to the backend."""
        if self.encoder is None or set(map(type, texts)) != {str}:
            return None
        try:
            if not self.engine.refuses_surrogates:
                for text in texts:
                    text.isascii() or text.encode()
            if not any(initial in text for initial in self.added.initials for text in texts):
                return self.encoder(texts)
            cut = [list(self.added.cut(text, split_special)) for text in texts]
            between = iter(self.encoder([p for parts in cut for p in parts if isinstance(p, str)]))
        except ValueError:
            return None
        return [_joined([[p] if isinstance(p, int) else next(between) for p in ps]) for ps in cut]


def _joined(rows: list[Row]) -> Row:
    if len(rows) == 1:
        return rows[0]
    ids: list[int] = []
    for row in rows:
        ids += _as_iterable(row)
    return ids


def _as_iterable(row: Row) -> Any:
    return row.tolist() if type(row) is np.ndarray else row


# The values of one output: before the text, in it (None for the ids), after it, and in padding.
Column = tuple[list[int], "int | None", list[int], int]


def as_lists(rows: Sequence[Row], column: Column, width: int, left: bool) -> list[list[int]]:
    before, inside, after, padding = column
    if inside is None:
        lists = [[*before, *_as_iterable(row), *after] for row in rows]
    elif set(before + after) <= {inside}:
        lists = [[inside] * (len(before) + len(row) + len(after)) for row in rows]
    else:
        lists = [before + [inside] * len(row) + after for row in rows]
    for values in lists if width else ():
        at = 0 if left else len(values)
        values[at:at] = [padding] * (width - len(values))
    return lists


def as_array(rows: Sequence[Row], column: Column, width: int, left: bool) -> Any:
    """No framed row may be longer than `width`."""
    before, inside, after, padding = column
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    starts = width - len(after) - lengths if left else np.full(len(rows), len(before))
    table = np.full((len(rows), width), padding, np.int64)
    for line, start, row in zip(table, starts.tolist(), rows):
        if inside is None:
            line[start : start + len(row)] = memoryview(row) if type(row) is bytes else row
        elif inside != padding:
            line[start : start + len(row)] = inside
    lines = np.arange(len(rows))
    for shift, value in enumerate(before, -len(before)):
        table[lines, starts + shift] = value
    for shift, value in enumerate(after):
        table[lines, starts + lengths + shift] = value
    return table
