"""Source → verified folder."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tokenkiln.errors import InexactError, InputError
from tokenkiln.folder import owned_files, replace_files, with_manifest, write_folder
from tokenkiln.inputs import Options, Source, load_plan
from tokenkiln.layout import Plan
from tokenkiln.progress import Progress, silent
from tokenkiln.render import render

if TYPE_CHECKING:
    from tokenkiln.verification.report import Report


@dataclass(frozen=True)
class Built:
    folder: Path
    plan: Plan
    report: "Report | None"  # None if verification was turned off.
    notes: list[str]


def build(
    source: Source,
    output: str | Path,
    options: Options | None = None,
    *,
    verify: bool = True,
    runtimes: Sequence[str] = (),
    progress: Progress = silent,
) -> Built:
    """Write the folder only if it verifies; otherwise raise, and leave `output` as it was."""
    folder = Path(output)
    owned_files(folder, ())  # Refuse before the long work.
    progress("converting")
    plan = load_plan(source, options)
    if plan.spec.card.runtimes and not verify:
        raise InputError(
            "card.runtimes makes the card say that the folder is verified; "
            "leave out --no-verify, or take that key out of the spec"
        )
    files = with_manifest(plan, render(plan))
    report = _verified(plan, files, runtimes, progress) if verify else None
    notes = [
        f"a file that you had edited is kept as {kept}" for kept in write_folder(folder, files)
    ]
    own_size = max(plan.family.pieces) + 1
    if (
        plan.spec.vocabulary.file
        and plan.spec.vocabulary.kind != "bytes"
        and plan.layout.size > own_size
    ):
        notes.append(
            f"the source has {own_size:,} ids and this has {plan.layout.size:,}: a model made for "
            f"the source needs a larger embedding: resize_token_embeddings({plan.layout.size})"
        )
    return Built(folder, plan, report, notes)


def _verified(
    plan: Plan, files: dict[str, bytes], runtimes: Sequence[str], progress: Progress
) -> "Report":
    from tokenkiln.verification.report import VerificationError
    from tokenkiln.verification.run import verify_plan

    with tempfile.TemporaryDirectory() as scratch:
        replace_files(Path(scratch, "built"), files)
        report = verify_plan(plan, Path(scratch, "built"), runtimes=runtimes, progress=progress)
    if difference := report.conversion_difference():
        cause = f"it gives {difference.actual} where the native engine gives {difference.expected}"
        raise InexactError(cause, difference.text)
    if not report.passed:
        raise VerificationError(report)
    return report
