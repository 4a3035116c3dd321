"""python -m tokenkiln."""

from tokenkiln.cli import main

main()
