"""Whatever a user gives as SOURCE, and the options beside it → a plan."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tokenkiln.errors import InputError
from tokenkiln.families import open_family
from tokenkiln.folder import MANIFEST
from tokenkiln.layout import Plan, plan
from tokenkiln.presets import preset_data
from tokenkiln.recognise import spec_data_of
from tokenkiln.sources import locate, read_file, sha256
from tokenkiln.spec import Spec, parse_spec
from tokenkiln.spec.roles import CONVENTIONAL

Source = str | Path | Spec


@dataclass(frozen=True)
class Options:
    """Changes to the spec, as the build command's options make them."""

    vocabulary: str | Path | None = None  # Replaces the file, and drops its pin and the examples.
    pattern: str | None = None
    special: Mapping[str, int] = field(default_factory=dict)
    bos: bool = False
    eos: bool = False
    code_only: bool = False
    values: Mapping[str, Any] = field(default_factory=dict)  # By dotted key: "vocabulary.k".


def preset(name: str) -> Spec:
    return parse_spec(preset_data(name), f"the preset {name}")


def load_spec(source: Source, options: Options | None = None) -> tuple[Spec, Path, str]:
    """The spec, the folder that its paths start from, and a name for it in messages."""
    if isinstance(source, Spec):
        data, base, origin = source.as_data(), Path(), f"the spec {source.name}"
    else:
        path = locate(str(source), Path())
        path = path / MANIFEST if (path / MANIFEST).is_file() else path
        base, origin = path.parent, str(source)
        data, _ = spec_data_of(read_file(path), path, origin)
    spec = parse_spec(data, origin)
    if options is None or options == Options():
        return spec, base, origin
    return parse_spec(_changed(spec, options, origin), origin), base, origin


def load_plan(source: Source, options: Options | None = None) -> Plan:
    spec, base, origin = load_spec(source, options)
    file, data, file_origin = spec.vocabulary.file, None, origin
    if file is not None:
        path = locate(file, base)
        if not path.exists():
            raise InputError(
                f"{origin}: vocabulary.file: {path} does not exist; correct it, or pass --source"
            )
        data, file_origin = read_file(path), file if file.startswith("hf://") else str(path)
    family = open_family(spec, data, file_origin)
    # The pin holds for the file as it was given or as it is shipped, whatever its line ends.
    if data and spec.vocabulary.sha256 not in (None, sha256(data), sha256(family.source)):
        raise InputError(
            f"{origin}: vocabulary.sha256: {file_origin} has the hash {sha256(data)}; "
            "restore the pinned file, or change the pin"
        )
    return plan(family, origin)


def _changed(spec: Spec, options: Options, origin: str) -> dict[str, Any]:
    data = spec.as_data()
    vocabulary = data["vocabulary"]
    if options.vocabulary is not None:
        file = str(options.vocabulary)
        vocabulary["file"] = file if file.startswith("hf://") else str(Path(file).absolute())
        for key in ("sha256", "tokens"):
            vocabulary.pop(key, None)
    if options.pattern is not None:
        vocabulary["pattern"] = options.pattern
    for text, place in options.special.items():
        special, token = data.setdefault("special", {}), {"text": text, "id": place}
        if (role := CONVENTIONAL.get(text)) and role not in special:
            special[role] = token
        else:
            special.setdefault("extra", []).append(token)
    if options.bos or options.eos:
        words = (spec.framing.single or "$A").split()
        before = ["$bos"] if options.bos and "$bos" not in words else []
        after = ["$eos"] if options.eos and "$eos" not in words else []
        data.setdefault("framing", {})["single"] = " ".join([*before, *words, *after])
    if options.code_only:
        data["code_only"] = True
    for dotted, value in options.values.items():
        *tables, key = dotted.split(".")
        table = data
        for name in tables:
            if not isinstance(table := table.setdefault(name, {}), dict):
                raise InputError(f"{origin}: cannot set {dotted}, since {name} is not a table")
        table[key] = value
    reshaped = any(key.startswith(("vocabulary", "special", "framing.s")) for key in options.values)
    if reshaped or options.vocabulary is not None or options.bos or options.eos:
        data.pop("example", None)
    return data
