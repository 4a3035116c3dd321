"""sentencepiece models: BPE, unigram, char and word."""

from tokenkiln.families.sentencepiece.family import SentencePieceFamily
from tokenkiln.families.sentencepiece.model import is_sentencepiece, read_model

__all__ = ["SentencePieceFamily", "is_sentencepiece", "read_model"]
