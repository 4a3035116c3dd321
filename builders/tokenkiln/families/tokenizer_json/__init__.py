"""An existing tokenizer.json, whose pipeline is kept as it is."""

from tokenkiln.families.tokenizer_json.family import TokenizerJsonFamily

__all__ = ["TokenizerJsonFamily"]
