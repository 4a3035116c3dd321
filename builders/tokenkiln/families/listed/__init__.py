"""Vocabularies that are a list of tokens."""

from tokenkiln.families.listed.family import ListFamily
from tokenkiln.families.listed.reading import read_tokens

__all__ = ["ListFamily", "read_tokens"]
