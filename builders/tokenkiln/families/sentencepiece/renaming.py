"""A symbol whose id a token has taken over. In tokenizer.json an id can have but one name."""

from tokenkiln.errors import InexactError
from tokenkiln.families.regexes import longest_of
from tokenkiln.families.sentencepiece.model import Model
from tokenkiln.families.stages import Json, escape, replace, split

# A noncharacter. It tells a respelt symbol from text that only reads like the new name.
_MARK = "\ufdef"


def respell(
    renamed: dict[str, str], model: Model, splits: list[Json]
) -> tuple[list[Json], list[Json]]:
    """The last normalizers, and `splits` with the steps that bring each new name in whole."""
    if not renamed:
        return [], splits
    if model.kind != "bpe" or {" ", "▁"} & {*"".join([*renamed, *renamed.values()])}:
        raise InexactError("only a BPE symbol with no space in it can be given another name")
    longest_first = sorted(renamed, key=len, reverse=True)
    names = longest_of(renamed.values())
    return (
        [replace(escape(old), _MARK + renamed[old]) for old in longest_first],
        [split(_MARK + names), *splits, split(rf"\A{_MARK}(?={names}\z)", "Removed")],
    )
