"""The command: it parses, calls the Python API and prints.

Commands import the API inside their functions, so that --help answers at once.
"""

import gc
import io
import signal
import sys
from collections.abc import Callable

from typer import Typer

from tokenkiln.cli import adopting, build, check, publishing, verify, viewing
from tokenkiln.cli.console import say
from tokenkiln.errors import KilnError

app = Typer(
    help="Build, verify and publish Hugging Face tokenizer folders.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
_COMMANDS: list[Callable[..., None]] = [
    build.build,
    verify.verify,
    check.check,
    *viewing.COMMANDS,
    *adopting.COMMANDS,
    *publishing.COMMANDS,
]
for command in _COMMANDS:
    app.command()(command)

_TAKE_SEVERAL = ("--corpus", "--runtimes")


def _spread(arguments: list[str]) -> list[str]:
    """Read `--corpus a b` as `--corpus a --corpus b`, once the command's arguments are given."""
    spread: list[str] = []
    option, positional = None, False
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        if argument.startswith("-"):
            option = argument if argument in _TAKE_SEVERAL and positional else None
        elif option and previous != option:
            spread.append(option)
        elif previous and not previous.startswith("-") and len(spread) == 1:
            positional = True
        spread.append(argument)
    return spread


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # Any token prints under any locale.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # Clean up first.
    gc.set_threshold(200_000)  # Collections would walk whole vocabularies, again and again.
    try:
        app(_spread(sys.argv[1:]), prog_name="tokenkiln")
    except KilnError as error:
        say(f"error: {error}")
        sys.exit(error.exit_status)
