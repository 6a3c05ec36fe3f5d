"""What is known about a file and its columns before they are read."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

Habit = tuple[Any, str, Any]  # a column, a question about how it is written, and the answer

SHEET = ""  # the delimiter of a worksheet


@dataclass(frozen=True, kw_only=True)
class Conventions:
    """The user's word on how a file is written."""

    decimal: str | None = None
    percent: str | None = None  # whether 12% is 12 ("points") or 0.12 ("fraction")
    blanks: Collection[str] = ()
    zeros: Collection[str] = ()


@dataclass(kw_only=True)
class Terms:
    """How one column is to be read. Reading a table fills in the last three, for its queries."""

    kind: str | None = None  # as the user stated it, or as the training table has it
    modelled: bool = False  # a saved model takes it
    as_written: bool = False  # the user called it categorical, so each spelling is a level
    any_case: bool = False  # the user said that letter case means nothing in it
    levels: Sequence[Any] = ()  # as the model or the training table spells them
    numbers: pd.Series | None = None  # the training table's
    in_percent: bool = False
    blanks: set[str] = field(default_factory=set)
    zeros: set[str] = field(default_factory=set)
