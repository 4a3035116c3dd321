"""What decides the ids of a tokenizer that in_transformers has loaded."""

from __future__ import annotations

import json
from importlib import import_module
from typing import Any

from transformers import PreTrainedTokenizerFast

_ENCODING = ("__call__", "_call_one", "_encode_plus", "_batch_encode_plus", "encode", "tokenize")


def rules(handle: str) -> dict[str, Any] | None:
    """The backend as tokenizer.json would state it; None if Python has a say in the ids."""
    tokenizer = import_module("in_transformers").LOADED[handle]
    if not isinstance(tokenizer, PreTrainedTokenizerFast) or any(
        getattr(type(tokenizer), name, None) is not getattr(PreTrainedTokenizerFast, name, None)
        for name in _ENCODING
    ):
        return None
    backend = json.loads(tokenizer.backend_tokenizer.to_str())
    return {**backend, "split_special_tokens": bool(tokenizer.split_special_tokens)}


def file_rules(handle: str) -> dict[str, Any]:
    """The same for one that in_tokenizers has loaded, with every default filled in."""
    return dict(json.loads(import_module("in_tokenizers").LOADED[handle].to_str()))
