"""What the files beside a tokenizer.json say, merged in transformers' order."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ValidationError

from tokenkiln.errors import InputError
from tokenkiln.families.tokenizer_json.classes import GENERIC, class_defaults
from tokenkiln.sources import decode_text, parse_json, read_file
from tokenkiln.spec import ROLES

COMPANIONS = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "config.json",
    "chat_template.jinja",
)


class AddedToken(BaseModel):
    content: str
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool = False
    special: bool = False


class NamedTemplate(BaseModel):
    name: str
    template: str


Token = Annotated[
    AddedToken, BeforeValidator(lambda it: {"content": it} if isinstance(it, str) else it)
]


class Settings(BaseModel, protected_namespaces=()):
    """The keys of tokenizer_config.json that carry over."""

    roles: dict[str, Token | None] = {}
    class_roles: dict[str, str] | None = None  # None if the class is not known.
    own_class: bool = False  # Whether it is a model's class, which may rewrite the pipeline.
    added_tokens_decoder: dict[int, Token] = {}
    additional_special_tokens: list[Token] | None = None
    extra_special_tokens: list[Token] | dict[str, Token] | None = None
    chat_template: str | list[NamedTemplate] | None = None
    model_input_names: list[str] = []
    model_max_length: float | None = None
    padding_side: Literal["left", "right"] | None = None
    truncation_side: Literal["left", "right"] | None = None
    split_special_tokens: bool | None = None
    add_bos_token: bool | None = None
    add_eos_token: bool | None = None
    add_prefix_space: bool | None = None
    do_lower_case: bool | None = None


def read_settings(files: dict[str, Path], origin: str) -> Settings:
    """`files` has those of COMPANIONS that exist."""

    def table(name: str) -> dict[str, Any]:
        found = parse_json(read_file(files[name]), str(files[name])) if name in files else {}
        if not isinstance(found, dict):
            raise InputError(f"{files[name]} should hold a JSON object; restore it")
        return found

    config, model = table("tokenizer_config.json"), table("config.json")
    if "added_tokens_decoder" in config:
        stated = table("special_tokens_map.json") | config
    else:
        stated = config | table("special_tokens_map.json")
        stated["added_tokens_decoder"] = {
            str(i): {"content": text, "normalized": True}
            for text, i in table("added_tokens.json").items()
        }
    if file := files.get("chat_template.jinja"):
        text = decode_text(read_file(file), str(file))
        stated["chat_template"] = text.replace("\r\n", "\n")
    class_name = str(config.get("tokenizer_class") or model.get("tokenizer_class") or "")
    defaults = class_defaults(class_name, str(model.get("model_type")))
    stated |= {
        "roles": _by_role(stated),
        "class_roles": None if defaults is None else _by_role(defaults),
        "own_class": class_name not in GENERIC,
    }
    try:
        return Settings.model_validate((defaults or {}) | stated)
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"]))
        raise InputError(f"the config beside {origin}: {field}: {problem['msg']}") from None


def _by_role(config: dict[str, Any]) -> dict[str, Any]:
    return {role: config[f"{role}_token"] for role in ROLES if f"{role}_token" in config}
