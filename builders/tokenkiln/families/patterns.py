"""Splitting patterns: the named ones, and their translation for tokenizer.json."""

import re
from functools import cache
from itertools import chain

from tokenkiln.families.regexes import one_of

_CONTRACTIONS = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD, _SPACES = r"[^\r\n\p{L}\p{N}]?", r"\s*[\r\n]+|\s+(?!\S)|\s+"

# Keep their exact text: runtimes recognise the standard patterns by it, and speed them up.
NAMED_PATTERNS = {
    "gpt2": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "cl100k": r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+"
    r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    "o200k": rf"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTIONS}?|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTIONS}?"
    rf"|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}",
    "llama3": rf"{_CONTRACTIONS}|{_LEAD}\p{{L}}+|\p{{N}}{{1,3}}"
    rf"| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}",
    "qwen2": rf"{_CONTRACTIONS}|{_LEAD}\p{{L}}+|\p{{N}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}",
}

_PARTS = (
    r"\\[pPxu]\{[^}]*\}|\\[pP].|\\x..|\\u.{4}|\\U.{8}|\\."
    r"|\[\^?\]?(?:\\.|%s|[^]])*\]"
    r"|\(\?[a-z-]+[:)]|\(\?P?<\w+>"
    r"|\{(?:\d+(?:,\d*)?|,\d+)\}[+?]?|."
)
_PYTHON_PART = re.compile(_PARTS % r"\[:\w+:\]", re.DOTALL)
_RUST_PART = re.compile(_PARTS % r"\[(?:\\.|\[[^]]*\]|[^]])*\]", re.DOTALL)  # Its classes nest.
_FLAGS = re.compile(r"\(\?([a-z]*)-?([a-z]*)([:)])")
_WORD = "\\p{Alphabetic}\\p{M}\\p{Nd}\\p{Pc}\u200c\u200d"  # Oniguruma's own \w holds ² and ½.
_IN, _OUT = f"[{_WORD}]", f"[^{_WORD}]"
_SPELT_OUT = {
    r"\w": _IN,
    r"\W": _OUT,
    r"\b": f"(?:(?<={_IN})(?!{_IN})|(?<!{_IN})(?={_IN}))",
    r"\B": f"(?:(?<={_IN})(?={_IN})|(?<!{_IN})(?!{_IN}))",
}
_OF_RUST = {r"\<": f"(?<!{_IN})(?={_IN})", r"\>": f"(?<={_IN})(?!{_IN})", r"\Z": r"(?=\n*\z)"}
# What the two read differently, in a part that matches one character.
_DOUBTFUL = re.compile(r"--|~~|\[:|\\W|\\x[89a-fA-F]\w|\\U|\\u\{|\\[pP]\{(?:Is|[^}]*[=:])")


def to_oniguruma(pattern: str, *, python: bool = False) -> str:
    """Rewrite what Oniguruma reads otherwise than Rust, or Python, does. The rest keeps its text.

    The flags s and m are spelt out, since the runtimes disagree on what they mean.
    """
    parts: list[str] = (_PYTHON_PART if python else _RUST_PART).findall(pattern)
    if parts and (first := _FLAGS.fullmatch(parts[0])) and first[3] == ")":
        parts = [parts[0][:-1] + ":", *parts[1:], ")"]  # JavaScript knows flags only on a group.
    done: list[str] = []
    opened: list[tuple[int, set[str]]] = []  # Where each group starts, and the flags outside it.
    flags: set[str] = set()
    for part, following in zip(parts, [*parts[1:], "|"], strict=False):
        if part.startswith("(") and not part.endswith(")"):
            opened.append((len(done), flags))
        if change := _FLAGS.fullmatch(part):
            flags = (flags | set(change[1])) - set(change[2])
            kept = re.sub("[msu]", "", part[2:-1]).rstrip("-")
            done.append(f"(?{kept}{change[3]}" if kept or change[3] == ":" else "")
        elif part == ")" and opened:  # A quantifier after a group applies to all of it.
            start, flags = opened.pop()
            done[start:] = ["".join(done[start:]) + ")"]
        elif re.fullmatch(r"\{.*\}\+", part) and done:  # Read as a repeated repeat.
            repeat = done.pop() + part[:-1]
            # With nothing after it to fail, a repeat never gives anything back.
            done.append(repeat if following == "|" and not opened else f"(?>{repeat})")
        else:
            done.append(_translate(part, flags, python))
    return "".join(done)


def _translate(part: str, flags: set[str], python: bool) -> str:
    end = r"(?=\n?\z)" if python else r"\z"
    whole = _SPELT_OUT | {
        "^": r"(?<![^\n])" if "m" in flags else r"\A",
        "$": r"(?![^\n])" if "m" in flags else end,
        ".": r"[\s\S]" if "s" in flags else ".",
    }
    whole |= {r"\Z": r"\z"} if python else _OF_RUST
    if part in whole:
        return whole[part]
    if re.fullmatch(r"\(\?P?<\w+>", part):
        return "("  # It keeps its number, for back-references.
    if re.fullmatch(r"\{\d+\}\?", part):  # Read as an optional repeat.
        return part[:-1]
    folded = "i" in flags
    if not python and (_DOUBTFUL.search(part) or (folded and re.match(r"\\[pP]", part))):
        return _as_tiktoken_reads(part, folded)

    def escape(found: re.Match[str]) -> str:
        return (
            rf"\{found[1]}{{{found[2]}}}" if found[1] else _WORD if found[0] == r"\w" else found[0]
        )

    return re.sub(r"\\([pP])(\w)|\\.", escape, part)


@cache
def _as_tiktoken_reads(part: str, folded: bool) -> str:
    """A class of just the characters that tiktoken matches with this part."""
    from tiktoken import Encoding

    pattern, ranks = f"(?{'i' * folded}:{part})", {bytes([byte]): byte for byte in range(256)}
    try:
        encoding = Encoding("class", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    except ValueError:
        return part
    everything = "".join(map(chr, chain(range(0xD800), range(0xE000, 0x110000))))
    matched = one_of(bytes(encoding.encode_ordinary(everything)).decode())
    return f"(?-i:{matched})" if folded else matched
