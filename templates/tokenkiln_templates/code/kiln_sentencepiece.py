"""A sentencepiece model, run by the sentencepiece library."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, groupby
from typing import Any, Callable

from .kiln_engine import Engine, FastEncoder

try:
    import sentencepiece
except ImportError:  # The fast class does without it.
    sentencepiece = None

BYTE_OF = {f"<0x{byte:02X}>": byte for byte in range(256)}
CACHED_WORDS, CACHED_WORD_LENGTH = 200_000, 48


class SentencePieceEngine(Engine):
    def _load(self, *, prefix: bool, trim: bool, escape: bool, rules: bool = True) -> Any:
        if sentencepiece is None:
            raise ImportError("this tokenizer needs sentencepiece: pip install sentencepiece")
        # A protobuf field that is written again overrides. These are normalizer_spec's.
        fields = bytes([0x18, prefix, 0x20, trim, 0x28, escape]) + (b"" if rules else b"\x12\0")
        model = self.source + bytes([0x1A, len(fields)]) + fields
        return sentencepiece.SentencePieceProcessor(model_proto=model)

    @cached_property
    def processor(self) -> Any:
        options = self.options
        return self._load(prefix=options["dummy"], trim=options["trim"], escape=options["escape"])

    @cached_property
    def _rules_only(self) -> Any:
        return self._load(prefix=False, trim=self.options["trim"], escape=False)

    @cached_property
    def _pieces_only(self) -> Any:
        return self._load(prefix=False, trim=False, escape=False, rules=False)

    def pieces(self) -> dict[int, str]:
        return dict(enumerate(self.processor.id_to_piece(list(range(len(self.processor))))))

    def encode(self, text: str) -> list[int]:
        ids: list[int] = self.processor.encode(text)
        return ids

    def normalize(self, text: str) -> str:
        """The ends of the text are left for later, so that each part around a token has its own."""
        options = self.options
        if options["early_ends"] or not text:
            return str(self.processor.normalize(text))
        edge = options["inert"]  # It keeps sentencepiece from trimming.
        text = self._rules_only.normalize(edge + text + edge)[1:-1]
        if options["trim"] or not options["escape"]:
            return text
        # Text that the rules erase still gets its dummy prefix.
        return text.replace(" ", "▁") or " " * options["dummy"]

    def encode_normalized(self, text: str) -> list[int]:
        options = self.options
        space = "▁" if options["escape"] else " "
        if not options["early_ends"]:
            if options["trim"]:
                text = text.lstrip(" ").rstrip(" " + space)
            if options["dummy"] and text and text[0] != " ":
                text = " " + text
        ids: list[int] = self._pieces_only.encode(text.replace(" ", space))
        return ids

    def decode(self, tokens: Sequence[str]) -> str:
        for pattern, content in self.options["token_edits"]:
            tokens = [re.sub(pattern, content, token) for token in tokens]
        if self.options["byte_fallback"]:
            runs = groupby(tokens, BYTE_OF.__contains__)
            tokens = [_spell(list(run)) if is_bytes else "".join(run) for is_bytes, run in runs]
        text = "".join(tokens)
        for pattern, content in self.options["text_edits"]:
            text = re.sub(pattern, content.replace("\\", r"\\"), text)
        return text

    def fast_encoder(self, backend: Any, id_of: Callable[[int], int]) -> FastEncoder | None:
        if sentencepiece is None:
            return None
        options, processor = self.options, self.processor
        folder_id = list(map(id_of, range(len(processor)))).__getitem__

        def by_library(word: str) -> list[int]:
            return list(map(folder_id, self._pieces_only.encode(word)))

        def by_backend(word: str) -> list[int]:
            return [token.id for part in cut(word) if part for token in tokenize(part)]

        # sentencepiece rounds a unigram model's scores, so it settles ties in its own way.
        cut, tokenize = re.compile(options["cuts"] or "(?!)").split, backend.model.tokenize
        ids_of = _WordCache(by_backend if options["unigram"] else by_library).__getitem__
        words = re.compile(options["word"] or r"[\s\S]+").findall

        def encode(texts: Sequence[str]) -> list[list[int]]:
            normalized = map(processor.normalize, texts)
            return [list(chain.from_iterable(map(ids_of, words(text)))) for text in normalized]

        return encode


class _WordCache(dict[str, list[int]]):
    """Threads need no lock: an entry is never changed, and a lost one is made again."""

    def __init__(self, encode: Callable[[str], list[int]]) -> None:
        self.encode = encode

    def __missing__(self, word: str) -> list[int]:
        ids = self.encode(word)
        if len(word) <= CACHED_WORD_LENGTH:
            if len(self) >= CACHED_WORDS:
                self.clear()
            self[word] = ids
        return ids


def _spell(byte_tokens: list[str]) -> str:
    try:
        return bytes(map(BYTE_OF.__getitem__, byte_tokens)).decode()
    except UnicodeDecodeError:  # As tokenizer.json does: one bad byte spoils its whole run.
        return "\ufffd" * len(byte_tokens)
