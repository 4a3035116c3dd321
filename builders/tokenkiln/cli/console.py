"""Results go to standard output; errors and progress go to standard error."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from tokenkiln.progress import Progress

if TYPE_CHECKING:
    from tokenkiln.verification.report import Report

_SECONDS_BETWEEN_LOG_LINES = 3


def say(message: str) -> None:
    print(message, file=sys.stderr)


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2, default=sorted))


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """A spinner on a terminal, and a line every few seconds in a log."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("") as status:
            yield lambda step: status.update(Text(step))
        return
    last = time.monotonic()

    def log(step: str) -> None:
        nonlocal last
        if time.monotonic() - last > _SECONDS_BETWEEN_LOG_LINES:
            last = time.monotonic()
            say(f"{step} ...")

    yield log


def print_report(report: "Report") -> None:
    from rich.console import Console
    from rich.table import Table

    from tokenkiln.verification.report import Status, worst

    colours = {Status.PASSED: "green", Status.FAILED: "red"}
    table = Table("runtime", "load", "result", "cases", "near-ties", box=None)
    for (runtime, load), checks in report.matrix().items():
        version, status = report.versions.get(runtime), worst(checks)
        table.add_row(
            f"{runtime} ({version.split()[-1]})" if version else runtime,
            load,
            f"[{colours.get(status, 'yellow')}]{status}",
            f"{sum(check.cases for check in checks):,}",
            str(sum(check.near_ties for check in checks)),
        )
    Console().print(table)
    for check in report.troubles:
        print(check)
