"""What was checked, and how it went."""

from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from tokenkiln.errors import KilnError
from tokenkiln.runtime_names import INSTALLED, NO_CODE, SLOW


class Status(StrEnum):
    """From best to worst."""

    PASSED = "passed"
    ALLOWED = "allowed fault"  # The spec accepts it.
    RUNTIME_FAULT = "runtime fault"  # Only this runtime differs, and not on natural text.
    NOT_RUN = "not run"
    FAILED = "failed"


@dataclass(frozen=True)
class Difference:
    text: str  # The input, as short as it could be made.
    expected: Any
    actual: Any
    expected_tokens: list[str] = field(default_factory=list)
    actual_tokens: list[str] = field(default_factory=list)
    note: str = ""

    def __str__(self) -> str:
        lines = [self.note] if self.note else []
        lines += [
            f"text:     {self.text!r:.300}",
            f"expected: {self.expected!r:.300} {self.expected_tokens or ''!s:.300}",
            f"actual:   {self.actual!r:.300} {self.actual_tokens or ''!s:.300}",
        ]
        return "\n".join(line.rstrip() for line in lines)


@dataclass
class Check:
    runtime: str
    load: str
    name: str
    status: Status = Status.PASSED
    cases: int = 0
    near_ties: int = 0
    reason: str = ""  # Why it was not run, or what stopped it.
    differences: list[Difference] = field(default_factory=list)
    required: bool = True  # Whether not running it fails the whole.

    @property
    def fails(self) -> bool:
        return self.status == Status.FAILED or (self.status == Status.NOT_RUN and self.required)

    def __str__(self) -> str:
        head = f"{', '.join(filter(None, (self.runtime, self.load, self.name)))}: {self.status}"
        body = "\n".join(filter(None, [self.reason, *map(str, self.differences)]))
        return head + "".join(f"\n    {line}" for line in body.splitlines())


@dataclass
class Report:
    name: str
    checks: list[Check] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)  # By runtime.

    @property
    def passed(self) -> bool:
        return bool(self.checks) and not any(check.fails for check in self.checks)

    @property
    def troubles(self) -> list[Check]:
        return [check for check in self.checks if check.status != Status.PASSED]

    def matrix(self) -> dict[tuple[str, str], list[Check]]:
        """The checks of each runtime and load."""
        cells: dict[tuple[str, str], list[Check]] = {}
        for check in self.checks:
            cells.setdefault((check.runtime, check.load), []).append(check)
        return cells

    def conversion_difference(self) -> Difference | None:
        """A text on which tokenizer.json is wrong, if the slow class is right on all."""
        ids = [c for c in self.checks if c.runtime == INSTALLED.name and c.name.endswith("texts")]
        if any(check.fails for check in ids if check.load == SLOW):
            return None
        found = [d for check in ids if check.load == NO_CODE for d in check.differences]
        return min(found, key=lambda difference: len(difference.text), default=None)

    def as_data(self) -> dict[str, Any]:
        return {"passed": self.passed, **asdict(self)}


def worst(checks: list[Check]) -> Status:
    return max((check.status for check in checks), key=list(Status).index)


class VerificationError(KilnError):
    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        failed = [str(check) for check in self.report.checks if check.fails]
        return "\n".join([f"{self.report.name} failed verification", *failed])
