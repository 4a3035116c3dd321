"""Print the tables of docs/speed.md. Name some of throughput, commands and scaling for fewer."""

import os
import sys
from importlib import import_module

if __name__ == "__main__":
    os.environ["TRANSFORMERS_VERBOSITY"] = "error"
    for name in sys.argv[1:] or ("throughput", "commands", "scaling"):
        import_module(name).report()
