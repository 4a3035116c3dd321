"""Build, verify and publish Hugging Face tokenizer folders.

Names are imported when first used, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tokenkiln.errors import InexactError as InexactError
from tokenkiln.errors import InputError as InputError
from tokenkiln.errors import KilnError as KilnError

if TYPE_CHECKING:
    from tokenkiln.adopting import Adopted as Adopted
    from tokenkiln.adopting import NoFitError as NoFitError
    from tokenkiln.adopting import adopt as adopt
    from tokenkiln.building import Built as Built
    from tokenkiln.building import build as build
    from tokenkiln.checking import Checkup as Checkup
    from tokenkiln.checking import check as check
    from tokenkiln.diffing.result import Diff as Diff
    from tokenkiln.diffing.result import Verdict as Verdict
    from tokenkiln.diffing.run import diff as diff
    from tokenkiln.factory import build_tokenizer as build_tokenizer
    from tokenkiln.hub import HubError as HubError
    from tokenkiln.inputs import Options as Options
    from tokenkiln.inputs import preset as preset
    from tokenkiln.publishing.local import Installed as Installed
    from tokenkiln.publishing.local import install as install
    from tokenkiln.publishing.publication import Published as Published
    from tokenkiln.publishing.publication import publish as publish
    from tokenkiln.publishing.releasing import Release as Release
    from tokenkiln.publishing.releasing import release as release
    from tokenkiln.publishing.update import Allow as Allow
    from tokenkiln.publishing.update import RefusedError as RefusedError
    from tokenkiln.publishing.workflow import Workflow as Workflow
    from tokenkiln.publishing.workflow import write_workflow as write_workflow
    from tokenkiln.spec import Spec as Spec
    from tokenkiln.starting import init as init
    from tokenkiln.verification.report import Report as Report
    from tokenkiln.verification.report import VerificationError as VerificationError
    from tokenkiln.verification.run import verify as verify

_NAMES_BY_MODULE = {
    "adopting": ("Adopted", "NoFitError", "adopt"),
    "building": ("Built", "build"),
    "checking": ("Checkup", "check"),
    "diffing.result": ("Diff", "Verdict"),
    "diffing.run": ("diff",),
    "factory": ("build_tokenizer",),
    "hub": ("HubError",),
    "inputs": ("Options", "preset"),
    "publishing.local": ("Installed", "install"),
    "publishing.publication": ("Published", "publish"),
    "publishing.releasing": ("Release", "release"),
    "publishing.update": ("Allow", "RefusedError"),
    "publishing.workflow": ("Workflow", "write_workflow"),
    "spec": ("Spec",),
    "starting": ("init",),
    "verification.report": ("Report", "VerificationError"),
    "verification.run": ("verify",),
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
