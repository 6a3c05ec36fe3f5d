"""The models beside the user's own that have a say in an answer. Each adds further margins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from cfx.blackbox.box import BlackBox, Outputs

AskOthers = Callable[[Sequence[BlackBox]], list[Outputs]]  # about the rows in hand


@dataclass
class Others:
    challengers: list[BlackBox] = field(default_factory=list)  # must accept every answer
    steering: list[BlackBox] = field(default_factory=list)  # refits that a search may consult
    unseen: list[BlackBox] = field(default_factory=list)  # refits that only judge its answers
    deviations: dict[str, float] = field(default_factory=dict)  # margins set on the unseen ones
    # Explains training rows with a generator, a target and constraints, and gives the scores.
    rehearse: Callable[..., Any] | None = None


class Panel(Protocol):
    """Second opinions on candidates. The engine gets them for many searches at once."""

    def rate(self, rows: np.ndarray, ask: AskOthers) -> np.ndarray:
        """A column for each member."""


class Rated(np.ndarray):
    """Candidates whose outcome is to have a panel's `ratings`."""

    panel: Panel


def rated(rows: np.ndarray, panel: Panel | None) -> np.ndarray:
    if panel is None:
        return rows
    marked = rows.view(Rated)
    marked.panel = panel
    return marked
