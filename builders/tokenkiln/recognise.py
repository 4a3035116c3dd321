"""What a file is, by its content and never its name."""

import re
import tomllib
from pathlib import Path
from typing import Any

from tokenkiln.errors import InputError
from tokenkiln.factory_spec import factory_spec, is_factory
from tokenkiln.families.tiktoken import is_ranks
from tokenkiln.folder import parse_manifest
from tokenkiln.sources import decode_text, parse_json

# A sentencepiece model opens with its first piece: a message whose first field is a string.
_SENTENCEPIECE = re.compile(rb"\n.\n.{2,130}?\x15", re.DOTALL)
_JSON_OBJECT = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*(?:"(?:\\.|[^"\\\n])*"\s*:|\}\s*\Z)')
_TOML_KEY = re.compile(
    rb"^(?:\xef\xbb\xbf)?[ \t]*(?:[a-z_][\w.]*[ \t]*=[ \t]*[\"'{\[\dtf]|\[vocabulary\])", re.M
)


def spec_data_of(data: bytes, path: Path, origin: str) -> tuple[dict[str, Any], bool]:
    """The spec that the file states or stands for, and whether it is a bare vocabulary."""
    kind = "list"
    if _SENTENCEPIECE.match(data):
        kind = "sentencepiece"
    elif is_ranks(data):
        kind = "tiktoken"
    elif _JSON_OBJECT.match(data):
        parsed = parse_json(data, origin)
        if "tokenkiln_format" in parsed:
            return parse_manifest(data, origin).spec, False
        if is_factory(parsed):
            return factory_spec(parsed, origin), False
        if isinstance(parsed.get("vocabulary"), dict):
            return parsed, False
        if isinstance(parsed.get("model"), dict):
            kind = "tokenizer.json"
    elif _TOML_KEY.search(data[:65536]):
        try:
            return tomllib.loads(decode_text(data, origin)), False
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"{origin} is not valid TOML: {error}") from None
    return {"name": "custom", "vocabulary": {"kind": kind, "file": path.name}}, True
