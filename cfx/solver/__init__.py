"""Exact searches on a model's form. They return values and change nothing. See docs/exact.md."""
