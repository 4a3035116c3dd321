"""A BatchEncoding whose offsets, word ids and `encodings` are worked out when first used."""

from __future__ import annotations

from typing import Any

from transformers import BatchEncoding


class LazyBatchEncoding(BatchEncoding):  # type: ignore[misc]
    @classmethod
    def of(cls, data: dict[str, Any], make_encodings: Any) -> LazyBatchEncoding:
        output: LazyBatchEncoding = cls.__new__(cls)  # __init__ costs as much as a short text.
        output.__dict__.update(data=data, _n_sequences=1, stored=make_encodings)
        return output

    @property
    def _encodings(self) -> Any:
        stored = vars(self).get("stored")
        if callable(stored):
            self._encodings = stored = stored()
        return stored

    @_encodings.setter
    def _encodings(self, value: Any) -> None:
        self.__dict__["stored"] = value

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        # As transformers' own class, which every process has.
        return BatchEncoding, (self.data, self._encodings)
