"""What the small hand-written tokenizers here share."""

from transformers import PreTrainedTokenizer

ROLES = {"unk_token": "[UNK]", "pad_token": "[PAD]", "cls_token": "[CLS]", "sep_token": "[SEP]"}


class Listed(PreTrainedTokenizer):
    model_input_names = ("input_ids", "attention_mask")
    tokens = ()

    def __init__(self, **kwargs):
        self.table = {token: i for i, token in enumerate([*ROLES.values(), *self.tokens])}
        self.backwards = {i: token for token, i in self.table.items()}
        super().__init__(**ROLES | kwargs)

    @property
    def vocab_size(self):
        return len(self.backwards)

    def get_vocab(self):
        return dict(self.table)

    def _convert_token_to_id(self, token):
        return self.table.get(token, 0)

    def _convert_id_to_token(self, index):
        return self.backwards[index]

    def build_inputs_with_special_tokens(self, first, second=None):
        return [2, *first, 3] + ([] if second is None else [*second, 3])
