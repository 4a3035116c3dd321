"""Splitting patterns: the named ones, and their translation for tokenizer.json."""

import re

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

_PART = re.compile(
    r"\\[pPx]\{[^}]*\}|\\[pP].|\\x..|\\."
    r"|\[\^?\]?(?:\\.|\[:\w+:\]|[^]])*\]"
    r"|\(\?[a-z-]+[:)]|\(\?P?<\w+>"
    r"|\{\d+(?:,\d*)?\}[+?]?|.",
    re.DOTALL,
)
_POSIX = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "digit": "0-9",
    "lower": "a-z",
    "punct": r"\x21-\x2f\x3a-\x40\x5b-\x60\x7b-\x7e",
    "space": r"\t-\r\x20",
    "upper": "A-Z",
    "word": "0-9A-Z_a-z",
}


def to_oniguruma(pattern: str) -> str:
    """Rewrite what Oniguruma reads otherwise than Rust and Python do. The rest keeps its text."""
    parts: list[str] = _PART.findall(pattern)
    per_line = any(re.match(r"\(\?[a-z]*m", part) for part in parts)
    done: list[str] = []
    opened: list[int] = []
    for part, following in zip(parts, [*parts[1:], "|"], strict=False):
        if part.startswith("(") and not part.endswith(")"):
            opened.append(len(done))
        if part == ")" and opened:  # A quantifier after a group applies to all of it.
            start = opened.pop()
            done[start:] = ["".join(done[start:]) + ")"]
        elif re.fullmatch(r"\{.*\}\+", part) and done:  # Read as a repeated repeat.
            repeat = done.pop() + part[:-1]
            # With nothing after it to fail, a repeat never gives anything back.
            done.append(repeat if following == "|" and not opened else f"(?>{repeat})")
        else:
            done.append(_translate(part, per_line))
    return "".join(done)


def _translate(part: str, per_line: bool) -> str:
    if part in ("^", "$") and not per_line:
        return r"\A" if part == "^" else r"\z"
    if re.fullmatch(r"\(\?P?<\w+>", part):
        return "(?:"
    if re.fullmatch(r"\(\?[a-z-]+[:)]", part):  # Its m is the others' s, and it is always Unicode.
        flags = re.sub("[mu]", "", part[2:-1]).replace("s", "m").rstrip("-")
        return f"(?{flags}{part[-1]}" if flags or part[-1] == ":" else ""
    if re.fullmatch(r"\{\d+\}\?", part):  # Read as an optional repeat.
        return part[:-1]
    part = re.sub(r"\[:(\w+):\]", lambda name: _POSIX.get(name[1], name[0]), part)
    return re.sub(r"\\([pP])(\w)|\\.", lambda m: rf"\{m[1]}{{{m[2]}}}" if m[1] else m[0], part)
