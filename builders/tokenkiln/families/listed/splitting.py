"""A list's pre-tokenizers in tokenizer.json. The model then looks each piece up whole."""

from collections.abc import Collection, Mapping
from typing import Any

from tokenkiln.errors import InexactError
from tokenkiln.families.listed.overlap import select_windows
from tokenkiln.families.listed.regexes import ANY, END, START, longest_of, members, one_of
from tokenkiln.families.patterns import to_oniguruma
from tokenkiln.families.stages import Json, split
from tokenkiln_templates.code.kiln_list import LEFT, RIGHT, WHITESPACE


def pre_tokenizers(
    options: Mapping[str, Any], tokens: Collection[str], letters: list[str], forbidden: list[str]
) -> list[Json]:
    """`forbidden` holds regexes for the start of each name that a piece must not keep."""
    kind, unknown = options["split"], options["unknown"]
    alias = f"{LEFT}[^{RIGHT}]*{RIGHT}" if options["aliases"] else ""
    steps = [split(alias)] if alias else []

    def cut(regex: str, *, keep_rest: bool = False) -> None:
        regex = f"{alias}|(?:{regex})" if alias else regex
        steps.append(split(regex) if keep_rest else split(regex, "Removed", invert=True))

    def cut_matches(regex: str, *, drop_rest: bool) -> None:
        whole_runs = unknown == "run" and not drop_rest
        cut(regex if drop_rest or whole_runs else f"(?:{regex})|{ANY}", keep_rest=not drop_rest)

    if options["whitespace"] == "separate":
        cut(f"[^{members(WHITESPACE)}]+")
    if kind == "regex":
        cut_matches(to_oniguruma(options["pattern"]), drop_rest=options["unmatched"] == "drop")
    elif options["letters"]:
        tail = options["tail"] == "keep"
        for regex in select_windows(letters, options["k"], options["stride"], tail=tail):
            cut(regex)
    elif kind == "window":
        window = f"{ANY}{{{options['k']}}}"
        if options["tail"] == "characters":
            window += f"|{ANY}"
        cut(window, keep_rest=options["tail"] != "drop")

    if kind in ("longest", "characters") or unknown == "split":
        longest = kind != "characters" and any(len(token) > 1 for token in tokens)
        if not longest and unknown in ("each", "split"):
            cut(ANY, keep_rest=True)
        else:
            known = longest_of(tokens) if longest else one_of(t for t in tokens if len(t) == 1)
            cut_matches(known, drop_rest=unknown == "drop")
    elif unknown == "drop":
        cut(f"{START}{longest_of(tokens)}{END}")
    if forbidden:
        cut(_without_start(forbidden))
    if alias:
        steps.append(split(f"[^{LEFT}{RIGHT}]+", "Removed", invert=True))
    return steps


def _without_start(starts: list[str]) -> str:
    return f"(?!{START}(?:{'|'.join(starts)})){ANY}+"


def spoiler(names: Collection[str], vocabulary: Collection[str]) -> str:
    """A regex for these names, which without their first character must be unknown."""
    for name in names:
        if name[1:] in vocabulary:
            raise InexactError(
                f"ordinary text could not be kept from giving the special token {name!r}, since "
                f"{name[1:]!r} is a token too",
                name,
            )
    return longest_of(names) + END
