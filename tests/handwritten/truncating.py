"""Only the number in its code shows what it does. The others need no texts so long."""

from .plain import Listed


class Truncating(Listed):
    tokens = "ab"

    def _tokenize(self, text):
        return list(text[:21_000])
