"""Time tokenizers 1.x and gigatoken. It runs where those are installed, and answers in JSON."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Encode = Callable[[list[str]], Any]


def tokenizers_1(file: str) -> Encode:
    import tokenizers

    tokenizers.set_max_threads(1)
    compiled = tokenizers.Tokenizer.from_file(file).compile()
    return lambda texts: [encoding.ids for encoding in compiled.encode_batch(texts)]


def gigatoken(file: str) -> Encode:
    import gigatoken

    tokenizer = gigatoken.Tokenizer.from_json(Path(file).read_text(encoding="utf-8"))
    return lambda texts: tokenizer.encode_batch_list(texts, parallel=False)


def seconds(peer: str, file: str, batches: list[list[str]]) -> float | None:
    try:
        encode = {"tokenizers 1.x": tokenizers_1, "gigatoken": gigatoken}[peer](file)
        encode(["warm up"])
    except Exception:  # It cannot load this tokenizer.
        return None
    start = time.process_time()
    for batch in batches:
        encode(batch)
    return time.process_time() - start


if __name__ == "__main__":
    print(json.dumps(seconds(**json.load(sys.stdin))))
