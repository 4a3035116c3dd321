"""What decides the ids of a tokenizer that in_transformers has loaded."""

from __future__ import annotations

import json
import math
from importlib import import_module
from typing import Any

from tokenizers import Tokenizer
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


def take_scores_from(handle: str, file: str) -> bool:
    """Use the file's Unigram model, if only the rounding of its scores is not as loaded.

    Some classes read the scores with Python's parser, and tokenizers' own may miss the last bit.
    """
    backend = import_module("in_transformers").LOADED[handle].backend_tokenizer
    stated = Tokenizer.from_file(file)
    ours, theirs = (json.loads(one.to_str())["model"] for one in (backend, stated))
    rounded = (
        ours != theirs
        and {**ours, "vocab": len(ours["vocab"])} == {**theirs, "vocab": len(theirs["vocab"])}
        and all(
            a[0] == b[0] and math.isclose(a[1], b[1], rel_tol=1e-15)
            for a, b in zip(ours["vocab"], theirs["vocab"])
        )
    )
    if rounded:
        backend.model = stated.model
    return rounded


def named_tokens(handle: str) -> dict[str, int]:
    """The id of each token that has an attribute, such as a processor's `image_token`."""
    tokenizer = import_module("in_transformers").LOADED[handle]
    return {
        name.removesuffix("_token"): tokenizer.convert_tokens_to_ids(token)
        for name, token in tokenizer.special_tokens_map.items()
        if isinstance(token, str)
    }


def file_rules(handle: str) -> dict[str, Any]:
    """The same for one that in_tokenizers has loaded, with every default filled in."""
    return dict(json.loads(import_module("in_tokenizers").LOADED[handle].to_str()))
