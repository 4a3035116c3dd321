"""The fast class: tokenizer.json, and a quicker lane to the same answers for common calls."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from threading import RLock
from typing import Any
from weakref import WeakSet

import numpy as np
from transformers import PreTrainedTokenizerFast

from .kiln_base import KilnBase
from .kiln_lane import Column, Lane, as_array, as_lists, lane_key
from .kiln_layout import Template
from .kiln_lazy import LazyBatchEncoding, Postponed

# Load-time arguments with which transformers may alter the pipeline.
_ALTERING = ("add_prefix_space", "fix_mistral_regex", "post_processor", "tokenizer_object")
# A call with any other argument set goes to the backend.
_COVERED = frozenset(
    "add_special_tokens padding_strategy truncation_strategy max_length pad_to_multiple_of "  # noqa: SIM905
    "padding_side return_tensors return_token_type_ids return_attention_mask return_length "
    "return_special_tokens_mask split_special_tokens verbose".split()
)
_READERS = ("transformers.tokenization_utils", __name__)


class KilnTokenizerFast(KilnBase, PreTrainedTokenizerFast):  # type: ignore[misc]
    __slots__ = ("_lane", "_lock", "_postponed")

    def __init__(self, vocab_file: str | None = None, **kwargs: Any) -> None:
        key, self.lane_open = kwargs.pop("kiln_lane", None), False
        file, altered = kwargs.get("tokenizer_file"), any(map(kwargs.get, _ALTERING))
        super().__init__(vocab_file, **kwargs)
        if file and not altered:
            self.lane_open = key == lane_key(Path(file).read_bytes(), self.source)

    @classmethod
    def convert_to_native_format(cls, trust_remote_code: bool = False, **kwargs: Any) -> Any:
        return kwargs  # Or 5.x would rebuild the pipeline instead of reading tokenizer.json.

    def _start(self) -> None:
        super()._start()
        self._lane: Lane | None = None
        self._lock = RLock()  # Truncation and padding are state of the backend.
        self._postponed: WeakSet[Postponed] = WeakSet()

    @property
    def _tokenizer(self) -> Any:
        # Whoever holds the backend can change it unseen, so handing it out closes the lane.
        if vars(self).get("lane_open"):
            caller = sys._getframe(1)
            if not caller.f_globals.get("__name__", "").startswith(_READERS):
                self._before_change(close=True)
        return vars(self).get("_tokenizer")

    @_tokenizer.setter
    def _tokenizer(self, backend: Any) -> None:
        self._before_change(close=True)
        self.__dict__["_tokenizer"] = backend

    backend_tokenizer = _tokenizer

    def _before_change(self, close: bool = False) -> None:
        with self._lock:
            for postponed in list(self._postponed):
                postponed.result()
            self._lane, self.lane_open = None, self.lane_open and not close

    def _add_tokens(self, *args: Any, **kwargs: Any) -> Any:
        with self._lock:
            self._before_change()
            return super()._add_tokens(*args, **kwargs)

    def _set_framing(self, framing: list[Template]) -> None:
        self._before_change()
        super()._set_framing(framing)
        self._write_framing(self._tokenizer)

    def update_post_processor(self) -> None:
        self._before_change(close=True)
        super().update_post_processor()

    def __copy__(self) -> KilnTokenizerFast:
        return deepcopy(self)  # Two lanes over one backend would miss each other's changes.

    def _open_lane(self) -> Lane | None:
        if self._lane is None and self.lane_open:
            with self._lock:
                self._lane = Lane(self.engine, self._tokenizer, self.layout.id_of)
        return self._lane

    def _on_backend(self, work: Any, *args: Any, **kwargs: Any) -> Any:
        with self._lock:
            try:
                return work(*args, **kwargs)
            finally:  # Or one call's settings would be saved, pickled and hashed.
                self._tokenizer.no_truncation()
                self._tokenizer.no_padding()
                self._tokenizer.encode_special_tokens = self.split_special_tokens

    def _encode_plus(self, text: Any, text_pair: Any = None, **call: Any) -> Any:
        if text_pair is None:
            single = isinstance(text, str)
            # 4.x never passes a batch here: to it, a list is one pair.
            if single or not hasattr(PreTrainedTokenizerFast, "_batch_encode_plus"):
                output = self._in_lane([text] if single else text, single, call)
                if output is not None:
                    return output
        return self._on_backend(super()._encode_plus, text, text_pair, **call)

    def _batch_encode_plus(self, batch_text_or_text_pairs: Any, **call: Any) -> Any:
        output = self._in_lane(batch_text_or_text_pairs, False, call)
        if output is not None:
            return output
        return self._on_backend(super()._batch_encode_plus, batch_text_or_text_pairs, **call)

    def _in_lane(self, texts: Any, single: bool, call: dict[str, Any]) -> Any:
        """The call's result, or None if the lane does not cover it."""
        lane = self._open_lane()
        if lane is None or type(texts) not in (list, tuple):
            return None
        if any(call[name] for name in call.keys() - _COVERED):
            return None
        framed, limit = call.get("add_special_tokens", True), call.get("max_length")
        multiple, side = call.get("pad_to_multiple_of"), call.get("padding_side")
        padding, cutting = call.get("padding_strategy"), call.get("truncation_strategy")
        padded = padding in ("longest", "max_length")
        cut = cutting not in (None, "do_not_truncate")
        side = self.padding_side if side is None else side
        split_special = call.get("split_special_tokens", False)
        before, after = self._edges() if framed is True else ([], [])
        edges = len(before) + len(after)
        if (
            {type(framed), type(split_special)} != {bool}
            or not {side, self.truncation_side} <= {"left", "right"}
            or any(n is not None and (type(n) is not int or n <= 0) for n in (limit, multiple))
            or (cut and (cutting == "only_second" or (limit or 0) <= edges))
        ):
            return None
        rows = lane.rows(texts, split_special)
        if rows is None:
            return None

        if cut and limit:
            kept = (
                slice(edges - limit, None)
                if self.truncation_side == "left"
                else slice(limit - edges)
            )
            rows = [row[kept] for row in rows]
        longest, width = max(map(len, rows)) + edges, 0
        if padded:
            width = limit if padding == "max_length" and limit else longest
            width += -width % (multiple or 1)
        tensors = call.get("return_tensors")
        fill = as_array if tensors in ("np", "pt") and width >= longest > 0 else as_lists
        columns = self._columns(before, after, self.pad_token_id if padded else 0, call)
        data = {key: fill(rows, column, width, side == "left") for key, column in columns.items()}
        if single and tensors is None:
            data = {key: values[0] for key, values in data.items()}
        if call.get("return_length"):
            data["length"] = [max(len(row) + edges, width) for row in rows]
        self._eventual_warn_about_too_long_sequence(
            range(max(longest, width)), limit, call.get("verbose", True)
        )

        output = LazyBatchEncoding(data, tensor_type=tensors, n_sequences=1)
        truncation = (limit, self.truncation_side) if cut else None
        pad = (width, side, columns["input_ids"][3], str(self.pad_token)) if padded else None
        work = partial(self._encodings, list(texts), framed, split_special, truncation, pad)
        output._encodings = postponed = Postponed(partial(self._on_backend, work))
        with self._lock:
            self._postponed.add(postponed)
        return output

    def _columns(
        self, before: list[int], after: list[int], pad: int, call: dict[str, Any]
    ) -> dict[str, Column]:
        def wanted(key: str) -> bool:
            asked = call.get(f"return_{key}")
            return key in self.model_input_names if asked is None else bool(asked)

        ones = [1] * len(before), [1] * len(after)
        columns: dict[str, Column] = {"input_ids": (before, None, after, pad)}
        if wanted("token_type_ids"):
            types = [type_id for _, type_id in self.framing[0]]
            at = len(self._edges()[0])
            around = types[: len(before)], types[at + 1 :][: len(after)]
            columns["token_type_ids"] = (around[0], types[at], around[1], self.pad_token_type_id)
        if wanted("attention_mask"):
            columns["attention_mask"] = (ones[0], 1, ones[1], 0)
        if call.get("return_special_tokens_mask"):
            columns["special_tokens_mask"] = (ones[0], 0, ones[1], 1)
        return columns

    def _encodings(
        self, texts: list[str], framed: bool, split_special: bool, truncation: Any, padding: Any
    ) -> Any:
        backend = self._tokenizer
        backend.encode_special_tokens = split_special
        if truncation:
            backend.enable_truncation(truncation[0], direction=truncation[1])
        if padding:
            settings = dict(zip(("length", "direction", "pad_id", "pad_token"), padding))
            backend.enable_padding(pad_type_id=self.pad_token_type_id, **settings)
        return backend.encode_batch(texts, add_special_tokens=framed)

    def _decoded_in_lane(self, ids: Any, skip_special: Any, other_arguments: Any) -> str | None:
        lane = self._open_lane()
        if lane is None or lane.decoder is None or type(skip_special) is not bool:
            return None
        if self.clean_up_tokenization_spaces or any(other_arguments):
            return None
        return lane.decoder(ids, skip_special)

    def decode(
        self, token_ids: Any, skip_special_tokens: bool = False, *args: Any, **kwargs: Any
    ) -> Any:
        text = self._decoded_in_lane(token_ids, skip_special_tokens, (*args, *kwargs.values()))
        if text is None:
            return super().decode(token_ids, skip_special_tokens, *args, **kwargs)
        return text

    def batch_decode(
        self, sequences: Any, skip_special_tokens: bool = False, *args: Any, **kwargs: Any
    ) -> Any:
        if type(sequences) in (list, np.ndarray):
            others = (*args, *kwargs.values())
            texts = [self._decoded_in_lane(ids, skip_special_tokens, others) for ids in sequences]
            if None not in texts:
                return texts
        return super().batch_decode(sequences, skip_special_tokens, *args, **kwargs)

    def _decode(self, token_ids: Sequence[int], *args: Any, **kwargs: Any) -> Any:
        if kwargs.pop("cut_at_eos", False):
            token_ids = self._until_eos(token_ids)
        return super()._decode(token_ids, *args, **kwargs)

    def _save_tokenizer_json(self, path: Path) -> dict[str, Any]:
        self._on_backend(self._tokenizer.save, str(path))
        return {"kiln_lane": lane_key(path.read_bytes(), self.source) if self.lane_open else None}
