"""The vocabulary table of a list of tokens."""

from typing import Literal

from tokenkiln.spec.base import Text, VocabularyTable


class ListVocabulary(VocabularyTable):
    kind: Literal["list"]
    tokens: list[Text] | None = None
    """The tokens in id order, in place of a file."""
