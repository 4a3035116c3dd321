"""Clocks and tables."""

import gc
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

Work = Callable[[Any], Any]


def race(
    works: Mapping[str, Work], inputs: Sequence[Any], *, wall: bool = False
) -> dict[str, float]:
    """Seconds for each work on all inputs: CPU time on one thread, or wall time on all cores.

    They take turns on each third of them, so that a busy moment of the machine falls on all alike.
    """
    os.environ["TOKENIZERS_PARALLELISM"] = str(wall).lower()
    clock = time.perf_counter if wall else time.process_time
    seconds = dict.fromkeys(works, 0.0)
    gc.collect()
    gc.freeze()  # Or whoever happens to start a collection pays for every loaded vocabulary.
    for third in range(3):
        for name, work in works.items():
            bytearray(100_000)  # The allocator tidies up after the last work on this request.
            start = clock()
            for given in inputs[len(inputs) * third // 3 : len(inputs) * (third + 1) // 3]:
                work(given)
            seconds[name] += clock() - start
    gc.unfreeze()
    return seconds


def against(ratio: float, target: float | None) -> str:
    shown = f"{ratio:.0f}×" if ratio >= 10 else f"{ratio:.2f}×" if ratio < 2 else f"{ratio:.1f}×"
    return shown if target is None or ratio >= target else f"**{shown}** (target {target:g}×)"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header)):
        print("|", " | ".join(row), "|")
    for cells in rows:
        print("|", " | ".join(map(str, cells)), "|", flush=True)
