"""Whole processes: starting, building, verifying and loading."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from fetch_sources import real_vocabulary
from measure import against, print_table, race
from subjects import SCRATCH, our_folder, their_folder

from tokenkiln.families.patterns import NAMED_PATTERNS

_CONVERT = """
import sys
from transformers import PreTrainedTokenizerFast
from transformers.convert_slow_tokenizer import TikTokenConverter
converted = TikTokenConverter(sys.argv[1], pattern=sys.argv[2], extra_special_tokens=[]).converted()
PreTrainedTokenizerFast(tokenizer_object=converted).save_pretrained(sys.argv[3])
"""


def _seconds(*command: str | Path, repeats: int = 3) -> float:
    """The best wall time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return min(times)


def _under(seconds: float, limit: float) -> str:
    return f"{seconds:.2f} s" if seconds < limit else f"**{seconds:.2f} s**"


def _rows() -> Iterator[list[str]]:
    from tokenizers import Tokenizer

    kiln, ranks = Path(sys.executable).with_name("tokenkiln"), real_vocabulary("llama3")
    yield ["`tokenkiln --help`", _under(_seconds(kiln, "--help"), 0.3), "under 0.3 s"]
    build = _seconds(kiln, "build", ranks, "-o", SCRATCH / "built", "--no-verify")
    pattern = NAMED_PATTERNS["llama3"]
    convert = _seconds(sys.executable, "-c", _CONVERT, ranks, pattern, SCRATCH / "converted")
    shown = f"{build:.2f} s, {against(convert / build, 3)} transformers' converter"
    yield ["`build --no-verify` of Llama 3", shown, "3×"]
    files = {"ours": our_folder("llama3"), "theirs": their_folder("llama3")}
    loads = {k: lambda _, f=f: Tokenizer.from_file(f"{f}/tokenizer.json") for k, f in files.items()}
    seconds = race(loads, range(5))
    shown = f"{seconds['ours'] / 5:.2f} s, {against(seconds['theirs'] / seconds['ours'], 1.4)}"
    yield ["loading Llama 3's `tokenizer.json`", shown, "1.4×"]
    for name, limit in (("mistral", 10), ("t5", 10), ("llama3", 20)):
        taken = _seconds(kiln, "verify", our_folder(name), repeats=2)
        yield [f"`verify` of {name}", _under(taken, limit), f"under {limit} s"]


def report() -> None:
    print_table("Commands", ["work", "measured", "target"], _rows())
