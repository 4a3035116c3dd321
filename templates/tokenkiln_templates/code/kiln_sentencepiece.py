"""A sentencepiece model, run by the sentencepiece library."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cached_property, reduce
from itertools import groupby
from operator import attrgetter, iadd
from typing import Any, Callable

from .kiln_engine import Engine, FastEncoder

try:
    import sentencepiece
except ImportError:  # The fast class does without it.
    sentencepiece = None

BYTE_OF = {f"<0x{byte:02X}>": byte for byte in range(256)}
CACHE_SIZE, ENTRY_SIZE = 6_000_000, 20  # In characters. An entry costs as much as 20.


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
        options, escape = self.options, self.options["space"] != " "
        return self._load(prefix=options["dummy"], trim=options["trim"], escape=escape)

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
        return self._disguise(self._apply_rules(text))

    def _disguise(self, text: str) -> str:
        """Unknown text that spells a name such as "<s>" becomes other unknown text."""
        return re.sub(self.options["disguised"], str(self.options["inert"]), text)

    def _apply_rules(self, text: str) -> str:
        """The ends of the text are left for later, so that each part around a token has its own."""
        options = self.options
        if options["suffix"] or not text:
            return str(self.processor.normalize(text))
        edge = options["inert"]  # It keeps sentencepiece from trimming.
        text = str(self._rules_only.normalize(edge + text + edge))[1:-1]
        spaced = text.startswith((" ", options["space"]))
        if options["trim"] and spaced:
            return " " + text.lstrip(" ")
        if options["dummy"] and not options["trim"] and (spaced or not text):
            return "  " + text[1:] if text else " "
        return text

    def encode_normalized(self, text: str) -> list[int]:
        options, space = self.options, self.options["space"]
        if text and not options["suffix"]:
            text = text.replace(" ", space)
            if options["dummy"] or options["trim"]:
                text = space * options["dummy"] + text.removeprefix(space)
            if options["trim"]:
                text = text.rstrip(space)
        ids: list[int] = self._pieces_only.encode(text)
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
        # Releases before 0.2 cannot normalise on request.
        if not (self.options["fast"] and hasattr(sentencepiece, "SentencePieceNormalizer")):
            return None
        if self.options["unigram"]:
            return self._unigram_encoder(backend)
        folder_ids = list(map(id_of, range(len(self.processor))))
        unmoved = folder_ids == list(range(len(folder_ids)))

        def run(processor: Any, texts: list[str]) -> list[list[int]]:
            # A batch starts a thread, which a few texts do not repay.
            many = len(texts) > 32
            rows = processor.encode(texts, num_threads=1) if many else map(processor.encode, texts)
            return list(rows) if unmoved else [[folder_ids[i] for i in row] for row in rows]

        by_words = _cached(self.options["word"], lambda words: run(self._pieces_only, words))

        def encode(texts: Sequence[str]) -> list[list[int]]:
            # The cache pays where words take many merges, which is mostly in Latin script.
            sample = "".join([text[:100] for text in texts[:16]])
            if self.options["word"] and len(sample.encode()) < 1.3 * len(sample):
                return by_words(map(self.processor.normalize, texts))
            return run(self.processor, list(texts))

        return encode

    def _unigram_encoder(self, backend: Any) -> FastEncoder:
        """sentencepiece rounds its sums and so settles ties otherwise. It only normalises here."""
        options, normalize = self.options, self.processor.normalize
        tokenize, id_of = backend.model.tokenize, attrgetter("id")
        # Names that are no pieces, such as "<s>", are cut up so that the backend cannot find them.
        guarded, cut = re.compile(options["guarded"]), re.compile(options["cuts"]).split
        alphabet = re.escape("".join(sorted(set("".join(self.piece_names)))))
        unknown_runs = re.compile(f"[^{alphabet}]+")

        def encode_words(words: list[str]) -> Iterable[Iterable[int]]:
            if guarded.search("".join(words)):
                split = map(cut, map(self._disguise, words))
                return [[t.id for part in parts for t in tokenize(part)] for parts in split]
            return (map(id_of, tokenize(word)) for word in words)

        def prepared(text: str) -> str:
            if options["byte_fallback"] or text.isascii():
                return str(normalize(text))
            return unknown_runs.sub(options["inert"], normalize(text))  # Each is one token.

        by_words = _cached(options["word"], encode_words)
        return lambda texts: by_words(map(prepared, texts))


def _cached(
    word: str | None, encode_words: Callable[[list[str]], Iterable[Iterable[int]]]
) -> Callable[[Iterable[str]], list[list[int]]]:
    """Encode normalised texts word by word, through a bounded cache."""
    find_words = re.compile(word or r"[\s\S]+").findall
    cache: dict[str, tuple[int, ...]] = {}
    size = 0

    def encode(texts: Iterable[str]) -> list[list[int]]:
        nonlocal cache, size
        # Threads need no lock: a cache only grows, and a full one is replaced, not emptied.
        known, rows = cache, list(map(find_words, texts))
        if new := list(set().union(*rows).difference(known)):
            known.update(list(zip(new, map(tuple, encode_words(new)))))
            size += sum(map(len, new)) + ENTRY_SIZE * len(new)
            if size > CACHE_SIZE:
                cache, size = {}, 0
        return [reduce(iadd, map(known.__getitem__, words), []) for words in rows]

    return encode


def _spell(byte_tokens: list[str]) -> str:
    try:
        return bytes(map(BYTE_OF.__getitem__, byte_tokens)).decode()
    except UnicodeDecodeError:  # As tokenizer.json does: one bad byte spoils its whole run.
        return "\ufffd" * len(byte_tokens)
