"""A post-processor ↔ the tokens that it puts around texts."""

from tokenkiln.errors import InputError
from tokenkiln.families.stages import Json
from tokenkiln_templates.code.kiln_layout import Template, processor_steps

Templates = tuple[Template, Template]


def read_templates(processor: Json | None, origin: str) -> Templates:
    """For one text and for a pair."""
    framers = [step for step in processor_steps(processor) if step.get("type") != "ByteLevel"]
    match framers:
        case []:
            return [("A", 0)], [("A", 0), ("B", 1)]
        case [{"cls": [_, cls], "sep": [_, sep]} as framer]:
            single = [(cls, 0), ("A", 0), (sep, 0)]
            # The library tells RoBERTa's from BERT's by this key, whatever the type says.
            second = (
                [(sep, 0), ("B", 0), (sep, 0)] if "trim_offsets" in framer else [("B", 1), (sep, 1)]
            )
            return single, single + second
        case [{"single": single, "pair": pair, "special_tokens": tokens}]:
            return _template(single, tokens, origin), _template(pair, tokens, origin)
    raise InputError(
        f"{origin}: post_processor frames a text twice; make it one TemplateProcessing"
    )


def _template(steps: list[Json], tokens: Json, origin: str) -> Template:
    template: list[tuple[str | int, int]] = []
    for [(kind, step)] in (step.items() for step in steps):
        if kind == "SpecialToken" and step["id"] not in tokens:
            raise InputError(f"{origin}: add {step['id']!r} to post_processor.special_tokens")
        run = tokens[step["id"]]["ids"] if kind == "SpecialToken" else [step["id"]]
        template += [(what, step["type_id"]) for what in run]
    return template
