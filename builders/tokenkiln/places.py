"""Where a source lies: a file, a folder, or the Hub."""

import re
from pathlib import Path

from tokenkiln.errors import InputError
from tokenkiln.families.tokenizer_json.settings import COMPANIONS
from tokenkiln.folder import MANIFEST
from tokenkiln.snapshots import Snapshot, local_folder
from tokenkiln.sources import HUB_FILE, locate

TOKENIZER_JSON = "tokenizer.json"
_BARE_REPO = re.compile(r"(?P<owner>\w[\w.-]*)/(?P<name>\w[\w.-]*)(@.+)?")
_FILE_ENDINGS = (".toml", ".json", ".txt", ".model", ".tiktoken", ".vocab")


def as_address(source: str | Path) -> str:
    """With hf:// before owner/repo. What looks like a mistyped path is not sent to the Hub."""
    repo = _BARE_REPO.fullmatch(source) if isinstance(source, str) else None
    if repo and not Path(repo["owner"]).exists() and not repo["name"].endswith(_FILE_ENDINGS):
        return f"hf://{source}"
    return str(source)


def find(address: str, base: Path, wanted: tuple[str, ...] = (MANIFEST, TOKENIZER_JSON)) -> Path:
    """The file at `address`; of a folder or a repo, the first of `wanted` that it holds."""
    hub = HUB_FILE.fullmatch(address.rstrip("/"))
    path = local_folder(address) if hub and not hub["file"] else locate(address, base)
    if not wanted or not path.is_dir():
        return path
    for name in wanted:
        if (path / name).is_file():
            return path / name
    raise InputError(
        f"{address} has no {TOKENIZER_JSON}; name its vocabulary file instead, or use "
        "`tokenkiln adopt` if it has a tokenizer class of its own"
    )


def companions(address: str, path: Path) -> dict[str, Path]:
    """The config files that belong to a tokenizer.json. Under another name it has none."""
    if path.name != TOKENIZER_JSON:
        return {}
    if not (hub := HUB_FILE.fullmatch(address)) or not hub["file"]:
        return {name: path.with_name(name) for name in COMPANIONS if path.with_name(name).is_file()}
    from tokenkiln.hub import plain_errors

    places = {name: hub["file"].removesuffix(TOKENIZER_JSON) + name for name in COMPANIONS}
    with plain_errors(address):
        repo = Snapshot.at(hub["repo"], hub["revision"])
        return {name: repo.download(place) for name, place in places.items() if place in repo.files}
