"""Tokenizers that clean their text first."""

import re
import string
import unicodedata

from .plain import Listed
from .subwords import Pieces


def cleaned(letter):
    kind = unicodedata.category(letter)[0]
    if letter == "\ufffd" or (kind == "C" and letter not in "\t\n\r"):
        return ""
    return f" {letter} " if kind == "P" or letter in string.punctuation else letter


class Punctuated(Listed):
    tokens = ("AAC", "ACG", ",")

    def _tokenize(self, text):
        pieces = []
        for word in "".join(filter(cleaned, text)).split():
            pieces += [word] if word in self.table else "".join(map(cleaned, word)).split()
        return pieces


class Worded(Listed):
    """The \\w of re holds a half, and that of regex does not."""

    tokens = ("hot", "kiln", "!")

    def _tokenize(self, text):
        return re.findall(r"\w+|[^\w\s]", text)


class Shouted(Listed):
    tokens = ("ALA", "GLY")

    def _tokenize(self, text):
        return text.upper().split()


class Gapped(Listed):
    """Only a text made from its regex shows what it does."""

    tokens = "ACN"

    def _tokenize(self, text):
        return list(re.sub("N{40,}", "N", text))


class Lowered(Pieces):
    def _tokenize(self, text):
        return super()._tokenize(text.lower().replace("\t", " "))
