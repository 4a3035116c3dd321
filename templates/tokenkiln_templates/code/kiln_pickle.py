"""Let a tokenizer unpickle on a worker that has neither its folder nor the module cache.

Pickle stores a class by name, and remote code has no importable name there. So the pickle
carries this folder's modules, and the few lines below that import them on arrival.
"""

from __future__ import annotations

import hashlib
import sys
from pathlib import Path
from typing import Any

_ON_ARRIVAL = """
import atexit, importlib, os, pathlib, shutil, sys, tempfile, types
if module not in sys.modules:
    folder, owner = tempfile.mkdtemp(), os.getpid()
    atexit.register(lambda: os.getpid() == owner and shutil.rmtree(folder, ignore_errors=True))
    for file, source in sources.items():
        pathlib.Path(folder, file).write_bytes(source)
    sys.modules.setdefault(package, types.ModuleType(package)).__path__ = [folder]
found = getattr(sys.modules.get(module) or importlib.import_module(module), name)
"""


def read_sources(sibling: str, modules: list[str]) -> dict[str, bytes]:
    return {f"{name}.py": Path(sibling).with_name(f"{name}.py").read_bytes() for name in modules}


class PortableClass:
    """Pickles as the class itself."""

    def __init__(self, cls: type, sources: dict[str, bytes]) -> None:
        self.cls, self.sources = cls, sources
        # Named by content, so that two versions of a folder never stand in for each other.
        self.package = "kiln_" + hashlib.sha256(b"".join(sources.values())).hexdigest()[:16]

    def __deepcopy__(self, memo: Any) -> type:
        return self.cls

    def __reduce__(self) -> tuple[Any, ...]:
        module = f"{self.package}.{self.cls.__module__.rpartition('.')[2]}"
        sys.modules.setdefault(module, sys.modules[self.cls.__module__])  # The same class, here.
        scope = {"code": _ON_ARRIVAL, "sources": self.sources, "package": self.package}
        names = {"module": module, "name": self.cls.__name__}
        return eval, ("exec(code, globals()) or found", {**scope, **names})
