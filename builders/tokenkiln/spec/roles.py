"""The usual spellings of the special tokens that have roles, the most telling first."""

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
