"""Which of a model's files belong to its tokenizer, judged by their paths."""

import re
from collections.abc import Iterable
from pathlib import Path

CARD, MODEL_CONFIG, TOKENIZER_CONFIG = "README.md", "config.json", "tokenizer_config.json"
_TEMPLATES = "additional_chat_templates"
_PLACE = re.compile(rf"({_TEMPLATES}/)?\w[^/\\:]*")
_WEIGHTS = re.compile(
    r"\.(safetensors|bin|pt|pth|ckpt|h5|msgpack|onnx|onnx_data|ot|gguf|npy|npz|tflite|index\.json)$"
)
_DATA = re.compile(
    r"\.(json|txt|py|jinja|model|tiktoken|spm|bpe|codes|tsv|csv)$|token|vocab|^README\.md$"
)
_QUOTED_PATH = re.compile(r"""["']((?:\w[\w.-]*/)*\w[\w.-]*\.\w+)["']""")
# Some loader takes each of these by its name, in place of what tokenizer_config.json says.
_OVERRIDING = re.compile(
    r"(tokenizer|added_tokens|special_tokens_map|tekken)\.json|(tokenizer|tiktoken)\.model"
    rf"|(chat_template|{_TEMPLATES}/[^/]+)\.jinja"
)
_MISTAKEN = re.compile(r"tekken\.json|(tokenizer|tiktoken)\.model")
_VOCABULARY = re.compile(
    r"vocab[^/]*\.(txt|json)|merges\.txt|tokenization_\w+\.py|[^/]+\.(model|spm|tiktoken)"
)


def is_weights(name: str) -> bool:
    return bool(_WEIGHTS.search(name))


def may_be_read(name: str) -> bool:
    """Whether a tokenizer might read it. Generous, but never true of weights."""
    return bool(_PLACE.fullmatch(name) and _DATA.search(name)) and not is_weights(name)


def is_overriding(name: str) -> bool:
    return bool(_OVERRIDING.fullmatch(name))


def is_mistaken_for_vocabulary(name: str) -> bool:
    """With no tokenizer.json, transformers 5 looks for these words anywhere in any path."""
    return bool(_MISTAKEN.search(name))


def is_tokenizer_part(name: str) -> bool:
    """Whether it shows that a tokenizer is there."""
    return name == TOKENIZER_CONFIG or is_overriding(name) or bool(_VOCABULARY.fullmatch(name))


def named_in(modules: Iterable[Path]) -> set[str]:
    """The relative paths that some Python source spells out."""
    sources = (module.read_text(encoding="utf-8", errors="replace") for module in modules)
    return {name for source in sources for name in _QUOTED_PATH.findall(source)}


def file_names(folder: Path) -> set[str]:
    """The files in the places where loaders look."""
    paths = [*folder.glob("*"), *folder.glob(f"{_TEMPLATES}/*")]
    return {path.relative_to(folder).as_posix() for path in paths if path.is_file()}
