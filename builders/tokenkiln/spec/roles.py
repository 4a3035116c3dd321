"""The usual spellings of special tokens, the most telling first, and of reserved slots."""

import re

from tokenkiln.spec.model import ROLES

CONVENTIONAL = {
    **{
        text: role
        for role in ROLES
        for text in (f"[{role.upper()}]", f"<{role}>", f"<{role.upper()}>", f"<|{role}|>")
    },
    **dict.fromkeys(("<s>", "<|begin_of_text|>", "<|startoftext|>"), "bos"),
    **dict.fromkeys(("</s>", "<|end_of_text|>", "<|endoftext|>"), "eos"),
}
# Slots that a model's makers left for later: [unused1], <extra_id_0>, <|reserved_7|>.
RESERVED_SLOT = re.compile(
    r"▁?[<\[].*(unused|reserved|extra_id|placeholder).*[>\]]|madeupword\d+", re.I
)
