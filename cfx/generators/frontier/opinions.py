"""What an answer must pass beyond the model itself: the committee, or refits of the model."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cfx.problem.others import Panel


class Standard(NamedTuple):
    """One rung of what is asked. A search that finds no answer tries the next."""

    robustness: float
    deviations: float | None = None  # by which the refits' mean must clear the line, if they steer


class Opinion(NamedTuple):
    panel: Panel | None
    # The panel's ratings and the models' margins in, the stricter margins out.
    margins: Callable[[np.ndarray, np.ndarray], np.ndarray]
