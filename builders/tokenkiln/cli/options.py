"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Option

Output = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Trust = Annotated[bool, Option("--trust-remote-code", help="Run the folder's own Python code.")]
Runtimes = Annotated[
    list[str] | None,
    Option(
        metavar="NAMES",
        help="Also run in these: all, or of 4.44, 4.57, 5.0, latest, tokenizers-1, javascript.",
    ),
]
Corpus = Annotated[
    list[Path] | None,
    Option(metavar="FILE...", help='Your own texts: one a line, or JSON Lines with a "text" key.'),
]
