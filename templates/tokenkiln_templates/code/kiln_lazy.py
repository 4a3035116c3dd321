"""A BatchEncoding whose offsets, word ids and `encodings` are worked out when first used."""

from __future__ import annotations

from typing import Any, Callable

from transformers import BatchEncoding


class Postponed:
    def __init__(self, work: Callable[[], Any]) -> None:
        self.work: Callable[[], Any] | None = work
        self.value: Any = None

    def result(self) -> Any:
        work = self.work
        if work is not None:
            self.value, self.work = work(), None
        return self.value


class LazyBatchEncoding(BatchEncoding):  # type: ignore[misc]
    @property
    def _encodings(self) -> Any:
        stored = vars(self).get("stored")
        return stored.result() if isinstance(stored, Postponed) else stored

    @_encodings.setter
    def _encodings(self, value: Any) -> None:
        self.__dict__["stored"] = value

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        # As transformers' own class, which every process has.
        return BatchEncoding, (self.data, self._encodings)
