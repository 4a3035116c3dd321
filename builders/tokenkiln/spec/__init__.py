"""A spec: the short description from which a tokenizer is built."""

from tokenkiln.spec.model import ROLES, Spec
from tokenkiln.spec.parse import parse_spec

__all__ = ["ROLES", "Spec", "parse_spec"]
