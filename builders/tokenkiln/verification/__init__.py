"""Prove that a folder gives the native engine's ids, in every way that it loads."""
