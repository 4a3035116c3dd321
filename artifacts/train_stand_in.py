"""Train the small stand-in for the Mongolian model, on made-up words in Mongolian letters."""

import io
import random
from pathlib import Path

from fetch_sources import SOURCES
from sentencepiece import SentencePieceTrainer

CONSONANTS = "бвгджзклмнпрстфхцчшщ"
# A Mongolian word keeps to one set of vowels.
HARMONIES = (
    ["а", "о", "у", "аа", "ай", "я", "ё", "ы", "ъ"],
    ["э", "ө", "ү", "ээ", "ий", "е", "ю", "ь"],
)


def train(path: Path) -> Path:
    rng = random.Random(0)

    def word() -> str:
        vowels = rng.choice(HARMONIES)
        return "".join(
            rng.choice(CONSONANTS) + rng.choice(vowels) for _ in range(rng.randint(1, 4))
        )

    words = [word() for _ in range(800)] + [str(digit) for digit in range(10)]
    lines = (
        " ".join(rng.choices(words, k=8)).capitalize() + rng.choice(".,?!") for _ in range(2000)
    )
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=lines,
        model_writer=model,
        model_type="bpe",
        vocab_size=1000,
        normalization_rule_name="identity",
        character_coverage=1.0,
        num_threads=1,
        minloglevel=2,
    )
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(model.getvalue())
    return path


if __name__ == "__main__":
    print(train(SOURCES / "mn-stand-in"))
