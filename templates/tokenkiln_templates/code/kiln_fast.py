"""The fast class: tokenizer.json, and a quicker lane to the same answers for common calls.

Each method tries the lane, and on None does what transformers does. The lane is open only while
the backend is known to be the one that was built, apart from added tokens and framing.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from copy import deepcopy
from functools import partial, wraps
from pathlib import Path
from threading import RLock
from typing import Any
from weakref import ref

import numpy as np
from transformers import PreTrainedTokenizerFast

from .kiln_base import KilnBase
from .kiln_lane import Lane, as_array, as_lists, borrowed, lane_key
from .kiln_layout import Template
from .kiln_lazy import LazyBatchEncoding

# Load-time arguments with which transformers may alter the pipeline.
_ALTERING = ("add_prefix_space", "fix_mistral_regex", "post_processor", "tokenizer_object")
# A call with any other argument set goes to the backend.
_COVERED = frozenset(
    "add_special_tokens padding_strategy truncation_strategy max_length pad_to_multiple_of "  # noqa: SIM905
    "padding_side return_tensors return_token_type_ids return_attention_mask return_length "
    "return_special_tokens_mask split_special_tokens verbose".split()
)
# These need none of transformers' parsing.
_PLAIN = frozenset(name for name in _COVERED if name.startswith(("add_", "return_")))
_BY_DEFAULT = ("token_type_ids", "attention_mask")
# Modules that use the backend without changing it behind the lane's back.
_READERS = ("transformers.tokenization_utils", __name__)


class KilnTokenizerFast(KilnBase, PreTrainedTokenizerFast):  # type: ignore[misc]
    __slots__ = ("_lane", "_lock")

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
        self._lock = RLock()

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
            old = ref(self._lane) if self._lane else None
            self._lane, self.lane_open = None, self.lane_open and not close
            lane = old() if old else None
            if lane:  # Earlier results still hold it, and their encodings must not change.
                lane.backend = deepcopy(lane.backend)

    def _add_tokens(self, new_tokens: Any, *args: Any, **kwargs: Any) -> Any:
        with self._lock:
            self._before_change()
            tokens = [*self.added_tokens_decoder.values(), *new_tokens]
            special = {str(token) for token in tokens if getattr(token, "special", False)}
            count = super()._add_tokens(new_tokens, *args, **kwargs)
            # Added again as a plain token, a special one stays special in ways the lane cannot see.
            if special & {t.content for t in self.added_tokens_decoder.values() if not t.special}:
                self._before_change(close=True)
            return count

    def _set_framing(self, framing: list[Template]) -> None:
        self._before_change()
        super()._set_framing(framing)
        self._write_framing(self._tokenizer)

    def update_post_processor(self) -> None:
        self._before_change(close=True)
        super().update_post_processor()

    def __copy__(self) -> KilnTokenizerFast:
        return deepcopy(self)  # Two lanes over one backend would miss each other's changes.

    def train_new_from_iterator(self, *args: Any, **kwargs: Any) -> Any:
        """This folder's code knows one vocabulary, so a new one gets transformers' own class."""
        generic = object.__new__(PreTrainedTokenizerFast)
        settings = {k: v for k, v in self.init_kwargs.items() if k != "auto_map"}
        vars(generic).update(vars(self), init_kwargs=settings)
        return generic.train_new_from_iterator(*args, **kwargs)

    def _open_lane(self) -> Lane | None:
        if self._lane is None and self.lane_open:
            with self._lock:
                parts = self.engine, self._tokenizer, self._lock, self.layout.id_of
                self._lane = Lane(*parts, self.framing[0]) if self.lane_open else None
        return self._lane

    def _on_backend(self, work: Any, *args: Any, **kwargs: Any) -> Any:
        with borrowed(self._tokenizer, self._lock):
            return work(*args, **kwargs)

    @wraps(PreTrainedTokenizerFast.__call__)
    def __call__(self, text: Any = None, *args: Any, **kwargs: Any) -> Any:
        if not args and type(text) is str and kwargs.keys() <= _PLAIN:
            # transformers' parsing of arguments would outweigh the work on a short text.
            output = self._in_lane([text], True, kwargs)
            if output is not None:
                return output
        return super().__call__(text, *args, **kwargs)

    @wraps(PreTrainedTokenizerFast.encode)
    def encode(self, text: Any, *args: Any, **kwargs: Any) -> Any:
        lane, framed = self._lane, kwargs.get("add_special_tokens", True)
        plain = not args and kwargs.keys() <= {"add_special_tokens"} and type(framed) is bool
        if lane and plain and (rows := lane.rows([text], self.split_special_tokens)):
            [ids] = as_lists(rows, lane.columns[framed]["input_ids"], 0, 0, False)
            self._eventual_warn_about_too_long_sequence(ids, None, True)
            return ids
        return super().encode(text, *args, **kwargs)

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
        lane, option = self._lane or self._open_lane(), call.get
        uncovered = any(map(option, call.keys() - _COVERED))
        if lane is None or uncovered or type(texts) not in (list, tuple):
            return None
        framed = option("add_special_tokens", True)
        split_special = option("split_special_tokens", self.split_special_tokens)
        if type(framed) is not bool or type(split_special) is not bool:
            return None

        # Odd lengths and sides are the backend's to settle or refuse.
        framing = len(lane.before) + len(lane.after) if framed else 0
        limit, multiple = option("max_length"), option("pad_to_multiple_of")
        side = self.padding_side if option("padding_side") is None else call["padding_side"]
        padded = option("padding_strategy") in ("longest", "max_length")
        cut = option("truncation_strategy") not in (None, "do_not_truncate")
        if (padded or cut) and (
            not {side, self.truncation_side} <= {"left", "right"}
            or any(n is not None and (type(n) is not int or n <= 0) for n in (limit, multiple))
            or (cut and (option("truncation_strategy") == "only_second" or (limit or 0) <= framing))
        ):
            return None
        rows = lane.rows(texts, split_special)
        if rows is None:
            return None

        truncation = padding = None  # The backend's settings, should `encodings` be wanted.
        if cut and limit:
            truncation = {"max_length": limit, "direction": self.truncation_side}
            left, room = self.truncation_side == "left", limit - framing
            rows = [row[-room:] if left else row[:room] for row in rows]
        longest, width, fillers = max(map(len, rows)) + framing, 0, {"special_tokens_mask": 1}
        if padded:
            width = limit if option("padding_strategy") == "max_length" and limit else longest
            width += -width % (multiple or 1)
            pad_id, pad_type = self.pad_token_id, self.pad_token_type_id
            fillers.update(input_ids=pad_id, token_type_ids=pad_type)
            padding = {"length": width, "direction": side, "pad_id": pad_id}
            padding.update(pad_token=str(self.pad_token), pad_type_id=pad_type)
        length = range(max(longest, width))
        self._eventual_warn_about_too_long_sequence(length, limit, option("verbose", True))

        tensors, data = option("return_tensors"), {}
        fill = as_array if tensors in ("np", "pt") and width >= longest > 0 else as_lists
        for key, column in lane.columns[framed].items():
            asked = key == "input_ids" or option(f"return_{key}")
            if asked or (asked is None and key in self.model_input_names and key in _BY_DEFAULT):
                values = fill(rows, column, fillers.get(key, 0), width, side == "left")
                data[key] = values[0] if single and tensors is None else values
        if option("return_length"):
            data["length"] = [max(len(row) + framing, width) for row in rows]
        later = partial(lane.encodings, list(texts), framed, split_special, truncation, padding)
        output = LazyBatchEncoding.of(data, later)
        return output if tensors is None else output.convert_to_tensors(tensors)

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
