"""Small tokenizer.json files, one for each kind of model, with lifelike pipelines."""

import json

from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, processors
from tokenizers import pre_tokenizers as splitters

WORDS = ["the", "cat", "sat", "on", "mat", "hello", "world"]
LETTERS = [chr(code) for code in range(33, 127)]


def like_roberta():
    merges = [("Ġ", "t"), ("h", "e"), ("Ġt", "he"), ("a", "t"), ("c", "at"), ("Ġ", "cat")]
    names = ["<s>", "<pad>", "</s>", *sorted(splitters.ByteLevel.alphabet()), *map("".join, merges)]
    tokenizer = Tokenizer(models.BPE({name: i for i, name in enumerate(names)}, merges))
    tokenizer.pre_tokenizer = splitters.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), True, False)
    tokenizer.add_special_tokens(["<s>", "<pad>", "</s>", AddedToken("<mask>", lstrip=True)])
    return tokenizer


def like_bert():
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    names = [*special, "[unused0]", "[unused1]", *WORDS, *LETTERS, *(f"##{c}" for c in LETTERS)]
    tokenizer = Tokenizer(models.WordPiece({n: i for i, n in enumerate(names)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=True)
    tokenizer.pre_tokenizer = splitters.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.add_special_tokens(special)
    return tokenizer


def unigram_first():
    """Only the start of the whole text gets a ▁, and not the text after an added token."""
    names = ["<unk>", "</s>", "<extra_id_0>", "▁", *(f"▁{word}" for word in WORDS), *LETTERS]
    tokenizer = Tokenizer(models.Unigram([(n, -1 - i / 7) for i, n in enumerate(names)], 0))
    tokenizer.normalizer = normalizers.NFKC()
    tokenizer.pre_tokenizer = splitters.Metaspace(prepend_scheme="first")
    tokenizer.decoder = decoders.Metaspace(prepend_scheme="first")
    tokenizer.post_processor = processors.TemplateProcessing(
        "$A </s>", "$A </s> $B </s>", [("</s>", 1)]
    )
    tokenizer.add_special_tokens([*names[:3], AddedToken("<turn>", rstrip=True)])
    return tokenizer


def word_level():
    names = ["[UNK]", *WORDS]
    tokenizer = Tokenizer(models.WordLevel({n: i for i, n in enumerate(names)}, "[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = splitters.Whitespace()
    tokenizer.add_special_tokens(["[UNK]"])
    tokenizer.add_tokens([AddedToken("New York"), AddedToken("ing", single_word=True)])
    return tokenizer


ORIGINALS = {make.__name__: make for make in (like_roberta, like_bert, unigram_first, word_level)}


def save(tokenizer, folder, **files):
    """The folder, with tokenizer.json and each of `files` as NAME.json."""
    folder.mkdir(exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content), encoding="utf-8")
    return folder
