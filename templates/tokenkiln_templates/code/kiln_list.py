"""A list of tokens: normalise the text, cut it into pieces, and look each piece up."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any, Callable

import numpy as np

from .kiln_engine import Engine, FastEncoder, Row

WHITESPACE = (
    "\t\n\v\f\r\x1c\x1d\x1e\x1f \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007"
    "\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000"
)
# Private-use characters with which the normalizer marks aliases and overlapping windows.
# Any that the text itself holds become SPARE, which is as unknown as they are.
SPARE, OPEN, CLOSE, LEFT, RIGHT, *ALIAS_MARKS = map(chr, range(0x10F000, 0x10F400))
MARKS = f"{SPARE}-{ALIAS_MARKS[-1]}"
DROPPED, IRREGULAR = -1, -2  # In a table of characters, in place of an id.


class ListEngine(Engine):
    """The source is JSON: a list of tokens, or an object from token to id."""

    def pieces(self) -> dict[int, str]:
        listed = json.loads(self.source)
        if isinstance(listed, list):
            return dict(enumerate(listed))
        return {own_id: token for token, own_id in listed.items()}

    @cached_property
    def ids(self) -> dict[str, int]:
        """The tokens that ordinary text can give."""
        hidden = set(self.options["hidden"])
        ids = {token: i for i, token in self.pieces().items() if i not in hidden}
        ids.update(self.options["outside"])
        return ids

    @cached_property
    def _lengths(self) -> dict[str, list[int]]:
        """For each first character, the lengths above one worth trying, longest first."""
        found: dict[str, set[int]] = {}
        for token in self.ids if self.options["split"] != "characters" else ():
            if len(token) > 1:
                found.setdefault(token[0], set()).add(len(token))
        return {first: sorted(lengths, reverse=True) for first, lengths in found.items()}

    @cached_property
    def _fold(self) -> dict[int, str]:
        return str.maketrans(self.options["fold"])

    def _clean(self, text: str) -> str:
        options = self.options
        if options["unicode"]:
            text = unicodedata.normalize(options["unicode"], text)
        if options["lower"]:
            text = text.replace("Σ", "σ").lower()
        if options["fold"]:
            text = text.translate(self._fold)
        for old, new in options["replace"]:
            text = text.replace(old, new)
        return "".join(text.split()) if options["whitespace"] == "remove" else text

    def normalize(self, text: str) -> str:
        aliases, letters = self.options["aliases"], self.options["letters"]
        if aliases or letters:
            text = re.sub(f"[{MARKS}]", SPARE, text)
        for mark, alias in zip(ALIAS_MARKS, aliases):
            text = re.sub(alias["regex"], mark, text) if alias["special"] else text
        text = self._clean(text)
        for mark, alias in zip(ALIAS_MARKS, aliases):
            text = text if alias["special"] else re.sub(alias["regex"], mark, text)
        if letters:  # Each letter becomes a copy of the window that it starts.
            window = f"(?=({letters}{{1,{self.options['k']}}})){letters}"
            text = re.sub(window, rf"{OPEN}\1{CLOSE}", text)
        for mark, alias in zip(ALIAS_MARKS, aliases):
            text = text.replace(mark, LEFT + alias["token"] + RIGHT)
        return text

    def encode(self, text: str) -> list[int]:
        if self.options["aliases"]:
            return super().encode(text)
        return self._look_up(self._clean(text), self.ids, self.options["unk"])

    def encode_normalized(self, text: str) -> list[int]:
        if self.options["letters"]:
            text = re.sub(f"(?s){OPEN}(.).*?{CLOSE}", r"\1", text)
        aliased = {alias["token"]: alias["id"] for alias in self.options["aliases"]}
        parts = re.split(f"{LEFT}([^{LEFT}{RIGHT}]*){RIGHT}", text) if aliased else [text]
        ids: list[int] = []
        for n, part in enumerate(parts):
            ids += [aliased[part]] if n % 2 else self._look_up(part, self.ids, self.options["unk"])
        return ids

    def decode(self, tokens: Sequence[str]) -> str:
        return str(self.options["join"]).join(tokens)

    def _look_up(self, text: str, ids: dict[str, int], unk: int) -> list[int]:
        split, unknown = self.options["split"], self.options["unknown"]
        pieces = text.split() if self.options["whitespace"] == "separate" else [text]
        if split == "window":
            pieces = [window for word in pieces for window in self._windows(word)]
        elif split == "regex":
            pieces = [piece for word in pieces for piece in self._matches(word)]
        if split in ("longest", "characters") or unknown == "split":
            pieces = [piece for word in pieces for piece in self._longest(word)]
        if unknown == "drop":
            return [ids[piece] for piece in pieces if piece in ids]
        return list(map(ids.get, filter(None, pieces), repeat(unk)))

    def _longest(self, text: str) -> Iterator[str]:
        ids, lengths, runs = self.ids, self._lengths, self.options["unknown"] == "run"
        at = done = 0
        while at < len(text):
            piece = text[at]
            for length in lengths.get(piece, ()):
                if text[at : at + length] in ids:
                    piece = text[at : at + length]
                    break
            if not runs or piece in ids:
                if done < at:
                    yield text[done:at]
                yield piece
                done = at + len(piece)
            at += len(piece)
        yield text[done:]

    def _windows(self, text: str) -> list[str]:
        k, stride, tail = self.options["k"], self.options["stride"], self.options["tail"]
        windows = [text[at : at + k] for at in range(0, len(text) - k + 1, stride)]
        rest = text[len(windows) * stride :]
        if tail != "drop" and len(rest) > (k - stride if windows else 0):
            windows += [rest] if tail == "keep" else rest
        return windows

    def _matches(self, text: str) -> Iterator[str]:
        try:
            import regex
        except ImportError:
            raise ImportError("this tokenizer's slow class needs `pip install regex`") from None
        keep, done = self.options["unmatched"] == "keep", 0
        gap: Callable[[str], Any] = (lambda run: [run]) if self.options["unknown"] == "run" else str
        for match in regex.finditer(self.options["pattern"], text):
            if keep:
                yield from gap(text[done : match.start()])
            yield match[0]
            done = match.end()
        if keep:
            yield from gap(text[done:])

    def fast_encoder(self, backend: Any, id_of: Callable[[int], int]) -> FastEncoder | None:
        options = self.options
        by_window = options["split"] == "window"
        # Regexes and long tokens are no quicker in Python than in the backend.
        few_long = options["split"] in ("longest", "characters") and len(self._lengths) < 2
        if options["aliases"] or not (by_window or few_long or options["split"] == "whitespace"):
            return None
        ids = {token: id_of(own_id) for token, own_id in self.ids.items()}
        unk = DROPPED if options["unknown"] == "drop" else id_of(options["unk"])
        table = self._character_table(ids, unk) if few_long else None
        # Python and the backend know different versions of Unicode.
        versioned = options["unicode"] or options["lower"]

        def encode(text: str) -> Row:
            if versioned and not text.isascii():
                normalized = backend.normalizer.normalize_str(text)
                return [id_of(own_id) for own_id in self.encode_normalized(normalized)]
            text = self._clean(text)
            codes = text.encode("utf-32-le")
            if table is not None:
                row = table.take(np.frombuffer(codes, "<u4"), mode="clip")
                lowest = row.min(initial=0)
                if lowest != IRREGULAR:
                    return row[row != DROPPED] if lowest else row
            return self._look_up(text, ids, unk)

        if table is None or any(len(old) > 1 for old, _ in options["replace"]):
            return lambda texts: [encode(text) for text in texts]
        # For ASCII, one bytes.translate normalises and looks up. 255 stands for "not so simple".
        rows = [
            [table[min(ord(c), len(table) - 1)] for c in self._clean(chr(n))] for n in range(128)
        ]
        dropped = bytes(n for n, row in enumerate(rows) if row in ([], [DROPPED]))
        simple = bytes(row[0] if len(row) == 1 and 0 <= row[0] < 255 else 255 for row in rows)
        simple += b"\xff" * 128

        def translate(text: str) -> Row:
            if text.isascii():
                row = text.encode().translate(simple, dropped)
                if 255 not in row:
                    return row
            return encode(text)

        return lambda texts: [translate(text) for text in texts]

    def _character_table(self, ids: dict[str, int], unk: int) -> Any:
        """The id of each code point. The last entry stands for all higher ones."""
        known = {token: i for token, i in ids.items() if len(token) == 1}
        known.update(dict.fromkeys(self._lengths, IRREGULAR))
        if self.options["whitespace"] == "separate":
            known.update(dict.fromkeys(WHITESPACE, DROPPED))
        other = IRREGULAR if self.options["unknown"] == "run" else unk
        table = np.full(max(map(ord, known), default=0) + 2, other, np.int32)
        table[[ord(c) for c in known]] = list(known.values())
        return table
