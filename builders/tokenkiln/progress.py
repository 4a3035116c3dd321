"""Long work reports what it is doing to a callable."""

from collections.abc import Callable

Progress = Callable[[str], None]


def silent(step: str) -> None:
    """Report nothing."""
