"""Matching what a user typed to a column, class or level, and writing values back."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow

from cfx.errors import unknown

# YAML reads most of these words as booleans, whatever the label was.
TRUTH_WORDS = {
    **dict.fromkeys(("true", "yes", "y", "on", "wahr"), True),
    **dict.fromkeys(("false", "no", "n", "off", "falsch"), False),
}


def folded(value: Any) -> str:
    return " ".join(str(value).split()).casefold()


def words_of(name: Any) -> str:
    """A name in plain lower-case words, so that customerID is "customer id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z\d])(?=[A-Z](?!s\b)[a-z])", " ", str(name))
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", spaced))
    return re.sub(r"[\W_]+", " ", bare).strip().lower()


def find(value: Any, options: Sequence[Any], what: str) -> int:
    """Position of the option `value` means: itself, else its one other spelling."""
    tests = (
        lambda option: option == value,
        lambda option: folded(option) == folded(value),
        lambda option: folded(option).replace(" ", "_") == folded(value).replace(" ", "_"),
        lambda option: as_number(option) == as_number(value),
        lambda option: isinstance(value, bool) and truth_of(option) is value,
    )
    for test in tests:
        matches = [position for position, option in enumerate(options) if test(option)]
        if len(matches) == 1:
            return matches[0]
    raise unknown(what, value, options)


def truth_of(value: Any) -> bool | None:
    """True for Yes, 1 or TRUE, False for their opposites, and None for anything else."""
    return TRUTH_WORDS.get(folded(value), {0.0: False, 1.0: True}.get(as_number(value)))


def same_level(value: Any, levels: Sequence[Any]) -> Any:
    """The one level that `value` writes in another type, as 2134 does "02134", or Yes does 1."""
    matches = [level for level in levels if as_number(level) == as_number(value)]
    truths = [truth_of(level) for level in levels]
    if not matches and None not in truths:
        matches = [lv for lv, truth in zip(levels, truths, strict=True) if truth is truth_of(value)]
    return matches[0] if len(matches) == 1 else value


def as_number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return np.nan


def plain(value: Any) -> Any:
    """The Python value of a NumPy scalar, and the int or float that a decimal spells, if any."""
    if isinstance(value, Decimal) and value.is_finite():
        if value.as_tuple().exponent == 0:
            return int(value)
        return float(value) if Decimal(repr(float(value))) == value else value
    return value.item() if isinstance(value, np.generic) else value


def spoken(value: Any, digits: int = 12) -> str:
    """A cell as a person would write it."""
    value = plain(value) if isinstance(value, Decimal) else value
    if isinstance(value, float | np.floating) and value == value:
        value = float(str(value)) if isinstance(value, np.float32) else value
        text = f"{value:.{digits}g}"
        if "e" not in text:
            return text
        digits = max(digits, len(f"{abs(value):.0f}"))
        return np.format_float_positional(value, precision=digits, fractional=False, trim="-")
    return "blank" if pd.api.types.is_scalar(value) and pd.isna(value) else str(value)


def joined(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def capitalised(text: str) -> str:
    """A name such as "eGFR" keeps its own case."""
    return text if text[1:2].isupper() else text[:1].upper() + text[1:]


def wish_in_words(name: str, target: Mapping[str, Any]) -> str:
    """A class that is wanted, or avoided, with the bound on its probability."""
    if pd.notna(most := target.get("most_probability", np.nan)):
        return f"at most {spoken(100 * most)}% chance of {name}"
    least = target.get("least_probability")
    return f"{name} with probability ≥ {least}" if least else name


def holds_containers(column: pd.Series) -> bool:
    """Whether the cells are lists, arrays or mappings, which cannot be compared or hashed."""
    if isinstance(column.dtype, pd.ArrowDtype):
        return pyarrow.types.is_nested(column.dtype.pyarrow_dtype)
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.StringDtype | pd.CategoricalDtype):
        return False
    return not all(map(pd.api.types.is_hashable, column))
