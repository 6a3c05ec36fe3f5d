"""Matching what a user typed to a column, class or level, and writing values back."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cfx.errors import unknown

# YAML reads these words as booleans, whatever the label was.
_YAML_WORDS = {True: ("true", "yes", "on"), False: ("false", "no", "off")}


def folded(value: Any) -> str:
    return " ".join(str(value).split()).casefold()


def find(value: Any, options: Sequence[Any], what: str) -> int:
    """Position of the option `value` means: itself, else its one other spelling."""
    spellings = {folded(value)}
    for flag, words in _YAML_WORDS.items():
        if value is flag:
            spellings.update(words)
    tests = (
        lambda option: option == value,
        lambda option: folded(option) in spellings,
        lambda option: folded(option).replace(" ", "_") == folded(value).replace(" ", "_"),
        lambda option: _number(option) == _number(value),
    )
    for test in tests:
        matches = [position for position, option in enumerate(options) if test(option)]
        if len(matches) == 1:
            return matches[0]
    raise unknown(what, value, options)


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return np.nan


def plain(value: Any) -> Any:
    """The Python value of a NumPy scalar."""
    return value.item() if isinstance(value, np.generic) else value


def spoken(value: Any, digits: int = 12) -> str:
    """A cell as a person would write it."""
    if isinstance(value, float | np.floating) and value == value:
        value = float(str(value)) if isinstance(value, np.float32) else value
        text = f"{value:.{digits}g}"
        if "e" not in text:
            return text
        digits = max(digits, len(f"{abs(value):.0f}"))
        return np.format_float_positional(value, precision=digits, fractional=False, trim="-")
    return "blank" if pd.api.types.is_scalar(value) and pd.isna(value) else str(value)


def holds_containers(column: pd.Series) -> bool:
    """Whether the cells are lists, arrays or mappings, which cannot be compared or hashed."""
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.StringDtype | pd.CategoricalDtype):
        return False
    return not all(map(pd.api.types.is_hashable, column))


def printable(text: str) -> str:
    """Control characters in users' text must not drive the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
