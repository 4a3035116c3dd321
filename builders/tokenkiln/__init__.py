"""Build, verify and publish Hugging Face tokenizer folders.

Names are imported when first used, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tokenkiln.errors import InexactError as InexactError
from tokenkiln.errors import InputError as InputError
from tokenkiln.errors import KilnError as KilnError

if TYPE_CHECKING:
    from tokenkiln.building import Built as Built
    from tokenkiln.building import build as build
    from tokenkiln.factory import build_tokenizer as build_tokenizer
    from tokenkiln.inputs import Options as Options
    from tokenkiln.inputs import preset as preset
    from tokenkiln.spec import Spec as Spec
    from tokenkiln.verification.report import Report as Report
    from tokenkiln.verification.report import VerificationError as VerificationError
    from tokenkiln.verification.run import verify as verify

_NAMES_BY_MODULE = {
    "building": ("Built", "build"),
    "factory": ("build_tokenizer",),
    "inputs": ("Options", "preset"),
    "spec": ("Spec",),
    "verification.report": ("Report", "VerificationError"),
    "verification.run": ("verify",),
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
