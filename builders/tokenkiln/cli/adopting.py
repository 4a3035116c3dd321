"""Commands for adopting."""

from collections.abc import Callable

COMMANDS: list[Callable[..., None]] = []
