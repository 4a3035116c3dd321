"""A hand-written tokenizer → a spec that gives its ids → a built folder."""

from tokenkiln.adopting.run import Adopted, NoFitError, adopt

__all__ = ["Adopted", "NoFitError", "adopt"]
