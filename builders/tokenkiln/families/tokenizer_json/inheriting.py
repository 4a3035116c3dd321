"""Fold a folder's settings into its tokenizer.json and the spec, which then need nothing else."""

from typing import Any

from tokenkiln.errors import InputError
from tokenkiln.families.stages import Json
from tokenkiln.families.tokenizer_json.framing import read_templates
from tokenkiln.families.tokenizer_json.reading import read_stated
from tokenkiln.families.tokenizer_json.settings import AddedToken, Settings
from tokenkiln.sources import json_bytes
from tokenkiln.spec import Spec, parse_spec
from tokenkiln.spec.roles import CONVENTIONAL
from tokenkiln_templates.code.kiln_layout import reframed, with_edge

_NO_LIMIT = 1e15  # transformers writes 1e30 for none.


def inherit(spec: Spec, source: bytes, settings: Settings, origin: str) -> tuple[Spec, bytes]:
    stated, backend = read_stated(source, origin)
    ids: dict[str, int] = backend.get_vocab()
    roles = _roles(settings, stated, ids)
    _add_tokens(stated, settings, roles, ids, origin)
    names = {i: name for name, i in ids.items()}
    if settings.own_class:
        _rewrite_pipeline(
            stated, settings, {r: ids[t.content] for r, t in roles.items()}, names, origin
        )

    data = spec.as_data()
    special = data.setdefault("special", {})
    renamed = _renamed(spec, names)
    for role, token in roles.items():
        special.setdefault(role, renamed.get(token.content, token.content))
    if settings.split_special_tokens and "match" not in spec.special.model_fields_set:
        special["match"] = False
    length = settings.model_max_length
    framing = {
        "type_ids": "token_type_ids" in settings.model_input_names,
        "padding_side": settings.padding_side,
        "truncation_side": settings.truncation_side,
        "max_length": int(length) if length and 0 < length < _NO_LIMIT else None,
    }
    data["framing"] = {k: v for k, v in framing.items() if v} | data.get("framing", {})
    if not spec.chat_template and (template := _chat_template(settings)):
        data["chat_template"] = template
        if not spec.framing.single:  # Both are the source's, and a model was trained with them.
            data["framing"].setdefault("allow_doubled_bos", True)
    return parse_spec(data, origin), json_bytes(stated, indent=None)


def _roles(settings: Settings, stated: Json, ids: dict[str, int]) -> dict[str, AddedToken]:
    implied = settings.class_roles
    if implied is None and not settings.roles:  # Nothing says, so go by the spelling.
        special = {token["content"] for token in stated["added_tokens"] if token["special"]}
        implied = {role: text for text, role in reversed(CONVENTIONAL.items()) if text in special}
    usual = {r: AddedToken(content=text) for r, text in (implied or {}).items() if text in ids}
    return {r: token for r, token in {**usual, **settings.roles}.items() if token and token.content}


def _add_tokens(
    stated: Json, settings: Settings, roles: dict[str, AddedToken], ids: dict[str, int], origin: str
) -> None:
    """Add what transformers adds on loading, to `stated` and to `ids`."""
    added = {token["content"]: token for token in stated["added_tokens"]}

    def add(token: AddedToken) -> None:
        added[token.content] = {"id": ids.setdefault(token.content, len(ids)), **token.model_dump()}

    for i, token in sorted(settings.added_tokens_decoder.items()):
        if token.content not in added or "special" in token.model_fields_set:
            add(token)
        if ids[token.content] != i:
            raise InputError(
                f"{origin} gives {token.content!r} id {ids[token.content]}, and the config beside "
                f"it gives it {i}; correct one of them"
            )
    extra = settings.extra_special_tokens or []
    extra = list(extra.values()) if isinstance(extra, dict) else extra
    for token in [*roles.values(), *(settings.additional_special_tokens or []), *extra]:
        if token.content not in added:
            add(token)
        added[token.content]["special"] = True
    stated["added_tokens"] = sorted(added.values(), key=lambda token: token["id"])


def _rewrite_pipeline(
    stated: Json, settings: Settings, roles: dict[str, int], names: dict[int, str], origin: str
) -> None:
    """As a model's own class does, where its config and its tokenizer.json disagree."""
    overrides: list[tuple[str, str, str, Any]] = [
        ("normalizer", "BertNormalizer", "lowercase", settings.do_lower_case),
        ("pre_tokenizer", "ByteLevel", "add_prefix_space", settings.add_prefix_space),
        ("post_processor", "RobertaProcessing", "add_prefix_space", settings.add_prefix_space),
    ]
    for stage, kind, key, value in overrides:
        if value is not None and (stated[stage] or {}).get("type") == kind:
            stated[stage][key] = value
    before = single, pair = read_templates(stated["post_processor"], origin)
    for role, wanted in (("bos", settings.add_bos_token), ("eos", settings.add_eos_token)):
        if wanted is not None and role in roles:
            edged = with_edge(single, roles[role], wanted, before=role == "bos")
            if edged != single:
                single, pair = edged, with_edge(pair, roles[role], wanted, before=role == "bos")
    if (single, pair) != before:
        processor = stated["post_processor"]
        stated["post_processor"] = reframed(processor, (single, pair), lambda i: names.get(i, ""))


def _renamed(spec: Spec, names: dict[int, str]) -> dict[str, str]:
    """A role stays with its id when the spec gives that id another text."""
    offset = spec.vocabulary.offset
    return {
        old: token.text
        for token in spec.tokens()
        if (old := token.replaces if token.id is None else names.get(token.id - offset))
    }


def _chat_template(settings: Settings) -> str | None:
    if not isinstance(settings.chat_template, list):
        return settings.chat_template
    return next((one.template for one in settings.chat_template if one.name == "default"), None)
