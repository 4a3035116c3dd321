"""Find special and added tokens in a text, as the tokenizers library does."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

# Rust's \w, unlike Python's: these categories, the joiners, and letters in circles or squares.
_IN_WORDS = ("L", "M", "Nd", "Nl", "Pc")
_ALSO_IN_WORDS = re.compile("[\u200c\u200dⒶ-ⓩ🄰-🅉🅐-🅩🅰-🆉]")
_SPACES = re.compile(r"[^\S\x1c-\x1f]*")  # Python alone counts those four as whitespace.


class AddedTokens:
    """`tokens` maps the text to look for to its id and its AddedToken."""

    def __init__(self, tokens: Mapping[str, tuple[int, Any]]) -> None:
        self.tokens = {text: token for text, token in tokens.items() if text}
        longest_first = sorted(self.tokens, key=len, reverse=True)
        self.pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
        self.initials = {text[0] for text in self.tokens}

    def in_any(self, texts: Sequence[str]) -> bool:
        # Looking for one character is much quicker than the pattern.
        suspects = {text for first in self.initials for text in texts if first in text}
        return any(map(self.pattern.search, suspects))

    def cut(self, text: str, split_special: bool) -> Iterator[str | int]:
        """The ids of the tokens, and the stretches of text between them."""
        done = 0
        for match in self.pattern.finditer(text):
            (token_id, token), (start, end) = self.tokens[match[0]], match.span()
            neighbours = text[max(start - 1, 0) : start] + text[end : end + 1]
            if (split_special and token.special) or (
                token.single_word and any(map(_in_words, neighbours))
            ):
                continue
            before = text[done:start]
            if token.lstrip:
                before = before[: len(before) - _leading_spaces(before[::-1], 0)]
            if before:
                yield before
            yield token_id
            done = _leading_spaces(text, end) if token.rstrip else end
        if done < len(text):
            yield text[done:]


def _in_words(letter: str) -> bool:
    return unicodedata.category(letter).startswith(_IN_WORDS) or bool(_ALSO_IN_WORDS.match(letter))


def _leading_spaces(text: str, start: int) -> int:
    match = _SPACES.match(text, start)
    return match.end() if match else start
