"""The steps before the model: rules, whitespace removal and the dummy space.

A token from add_tokens is found after the normalizer, and each part around it must be encoded
as a text of its own. So whatever concerns the ends of a text is left to the pre-tokenizer.
"""

import re
from dataclasses import dataclass

from tokenkiln.families.sentencepiece.doubts import Doubt
from tokenkiln.families.sentencepiece.markers import Markers
from tokenkiln.families.sentencepiece.model import Model
from tokenkiln.families.sentencepiece.patterns import PAST_START, any_char
from tokenkiln.families.sentencepiece.rules import MAX_SPELT_OUT, divide, precompiled, rule_steps
from tokenkiln.families.stages import Json, replace, split


@dataclass
class Preparation:
    normalizers: list[Json]
    pre_tokenizers: list[Json]
    doubts: list[Doubt]
    in_words: bool = False  # Whether the pre-tokenizers already cut before each space.


def early_ends(model: Model) -> bool:
    """Whether the normalizer has to add the dummy space, because no pre-tokenizer can."""
    return model.suffix or (model.dummy and not model.trim and model.space == " ")


def markers_for(model: Model) -> Markers:
    return Markers([*model.rules, *model.rules.values(), *model.symbols])


def word_pattern(model: Model) -> str | None:
    """A regex for the shortest stretches of normalised text that are encoded independently."""
    space = model.space
    if model.kind == "word" or not (space in model.real or model.byte_fallback):
        return None  # A run of unknown text is one token, across spaces too.
    space, pieces = model.space.replace(" ", r"\x20"), "\0".join(model.real)
    other = rf"[^{space}\0]"
    if not re.search(rf"[^\0]{space}", pieces):
        return f"{space}[^{space}]*|[^{space}]+"
    if not re.search(other + space, pieces):
        return f"{space}+[^{space}]*|[^{space}]+"
    if not re.search(space + other, pieces):
        return f"[^{space}]+{space}*|{space}+"
    return None


def prepare(model: Model) -> Preparation:
    markers, space = markers_for(model), model.space
    results = model.rules | {symbol: symbol for symbol in model.symbols}
    # Spaces are merged between the results of rules, but not inside one.
    spaced = {key for key, result in results.items() if "  " in result and model.trim}
    kept = markers.new() if spaced else ""
    results |= {key: re.sub("(?<= ) ", kept, results[key]) for key in spaced}

    charsmap, doubts = model.proto.normalizer_spec.precompiled_charsmap, []
    division = divide(model.rules, model.symbols, spaced)
    if len(division.spelt_out) > MAX_SPELT_OUT:
        cause = f"over {MAX_SPELT_OUT:,} rules or symbols would each need a step of their own"
        doubts.append(Doubt(cause, sorted(division.spelt_out)))
        hide, apply, tags = [], [precompiled(charsmap)] if charsmap else [], {}
    else:
        rules = rule_steps(division, results, {*model.symbols}, markers, charsmap)
        hide, apply, tags = rules.hide, rules.apply, rules.tags

    # Text that the rules erase still gets a dummy space, so its end is marked before they act.
    marks_end = model.suffix or (model.dummy and not model.trim and "" in results.values())
    end = markers.new() if marks_end else ""
    if model.suffix and model.trim:
        blanks = [char for char, result in ({" ": " "} | division.singles).items() if result == " "]
        choices = [any_char(blanks)] if blanks else []
        choices += [marker for marker, result in tags.items() if result == " "]
        hide += [replace(rf"\A(?>(?:{'|'.join(choices)})+)\z", "")] if choices else []
    steps = [*hide, *([replace(rf"{PAST_START}\z", end)] if end else []), *apply]

    blank = any_char({" ", space})
    trailing = f"{blank}(?<!{blank}{blank})(?>{blank}*)"  # It is tried once in each run.
    if kept:
        steps += [replace(f"(?:(?<= )|(?<={kept})) (?:{kept})*", ""), replace(kept, " ")]
    in_words = _spaces_only_part_words(model, results) and not kept
    if model.trim and not kept:
        steps.append(replace("  +", " "))
    if early_ends(model):
        if model.trim:
            steps += [replace(rf"\A +|{trailing}(?={end})", "")]
        if not model.suffix:
            steps.append({"type": "Prepend", "prepend": " "})
        steps += [replace(end, " " * model.suffix)] if end else []
        steps += [replace(" ", space)] if space != " " else []
        return Preparation(markers.around(steps), [], doubts)

    splits = []
    if model.trim:
        splits.append(split(" +" if in_words else rf"\A +|{trailing}\z", "Removed"))
    elif space != " ":
        steps.append(replace(" ", space))
        steps += [replace(rf"\A{end}", " "), replace(end, "")] if end else []
    # Metaspace adds nothing before its own character. After the steps above, no text that needs
    # a prefix starts with a plain space, so that is what gets added, and then escaped.
    if model.dummy and not in_words:
        splits.append(_metaspace(" ", prepend=True))
    if space != " " and (model.dummy or model.trim):
        splits.append(_metaspace(space, prepend=in_words))
    return Preparation(markers.around(steps), splits, doubts, in_words)


def _spaces_only_part_words(model: Model, results: dict[str, str]) -> bool:
    """Whether each word gets one ▁ and is encoded alone, and no other ▁ survives the rules."""
    return (
        model.dummy
        and model.trim
        and "▁" in results
        and "▁" not in "".join(results.values())
        and (word_pattern(model) or "").startswith("▁[")
    )


def _metaspace(replacement: str, *, prepend: bool) -> Json:
    scheme = "always" if prepend else "never"
    return {
        "type": "Metaspace",
        "replacement": replacement,
        "prepend_scheme": scheme,
        "split": False,
    }
