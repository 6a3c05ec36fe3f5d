"""A finished batch of explanations: its tables, its text and its files."""

from cfx.result.result import Result

__all__ = ["Result"]
