"""Texts for the benchmarks, none of which the tests or the tuning of a cache use."""

import gettext
import random
import re
import sysconfig
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics

from fetch_sources import opened_wheel

BATCH = 64
# Django's translations (BSD licence, Django Software Foundation) are the prose in other scripts.
_TRANSLATIONS = "django==5.2"
_LANGUAGES = {
    "Cyrillic": ("ru", "uk", "bg", "sr", "mn", "be", "kk", "mk"),
    "CJK": ("zh_Hans", "zh_Hant", "ja", "ko"),
    "Arabic, Indic": ("ar", "fa", "hi", "bn", "ta", "ml", "ne", "te"),
}
PROSE = ("English", *_LANGUAGES, "code")


@cache
def _translations() -> dict[str, str]:
    with opened_wheel(_TRANSLATIONS) as wheel:
        catalogues = [name for name in sorted(wheel.namelist()) if name.endswith(".mo")]

        def messages(language: str) -> list[str]:
            files = (wheel.open(name) for name in catalogues if f"/{language}/" in name)
            found = (vars(gettext.GNUTranslations(file))["_catalog"] for file in files)
            return [text for catalogue in found for key, text in catalogue.items() if key]

        return {
            kind: " ".join(dict.fromkeys(text for one in languages for text in messages(one)))
            for kind, languages in _LANGUAGES.items()
        }


@cache
def text_of(kind: str) -> str:
    if kind == "English":
        paragraphs = dict.fromkeys("\n\n".join(topics.values()).split("\n\n"))
        return "\n".join(re.sub(r"\s+", " ", paragraph) for paragraph in paragraphs)
    if kind == "code":
        modules = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-d]*.py"))
        return "".join(path.read_text(encoding="utf-8") for path in modules)
    if kind in _LANGUAGES:
        return _translations()[kind]
    return "".join(random.Random(0).choices({"RNA": "ACGU", "DNA": "ACGT"}[kind], k=1_000_000))


def texts_of(kind: str, length: int) -> list[str]:
    """The whole text once, cut into parts of half to one and a half times this many characters."""
    text, rng, parts, at = text_of(kind), random.Random(1), [], 0
    while at < len(text):
        parts.append(text[at : (at := at + rng.randint(length // 2, length * 3 // 2))])
    return parts


def batches_of(kind: str, length: int) -> list[list[str]]:
    texts = texts_of(kind, length)
    return [texts[at : at + BATCH] for at in range(0, len(texts), BATCH)]
