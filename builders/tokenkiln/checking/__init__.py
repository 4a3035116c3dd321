"""Examine any tokenizer folder, with or without a manifest."""

from tokenkiln.checking.findings import Checkup, Finding, Severity
from tokenkiln.checking.run import check

__all__ = ["Checkup", "Finding", "Severity", "check"]
