"""Which way each metric is better."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from cfx.errors import check_choice

Declared = TypeVar("Declared")

SIGNS = {"higher": 1, "lower": -1}
OURS = dict.fromkeys((
    "features_changed", "distance_l1", "distance_l2", "distance_mad", "distance_changes",
    "redundancy", "time_total", "time_first", "time_best", "time_setup", "model_rows",
    "model_calls", "outlier_share", "rejected_share", "copied_share", "cut_short_share",
    "surrogate_error", "optimum_gap",
), "lower") | dict.fromkeys((
    "coverage", "F_best", "F", "S_x", "S_y", "S_f", "F_best_inlier", "at_optimum", "yNN",
    "data_fidelity", "query_fidelity", "retrain_validity", "overshoot_validity", "diversity",
    "f1_augmented",
), "higher")  # fmt: skip


def better(**directions: str) -> Callable[[Declared], Declared]:
    """Declares "higher" or "lower" for the values that a metric's function or class returns.

    `compare` then tests, ranks and plots them, and a tuner knows which way to go.

    Examples
    --------
    >>> @cfx.metrics.better(largest_move="lower")
    ... def moves(case): ...
    """
    for name, direction in directions.items():
        check_choice(f"direction of {name}:", direction, SIGNS)

    def declare(metric: Any) -> Any:
        metric.cfx_directions = directions
        return metric

    return declare


def directions_of(metric: Any) -> dict[str, str]:
    return getattr(_unwrapped(metric), "cfx_directions", {})


def is_ours(metric: Any) -> bool:
    return str(getattr(_unwrapped(metric), "__module__", "")).startswith("cfx.")


def _unwrapped(metric: Any) -> Any:
    """Hydra builds a function as a partial of a partial."""
    return _unwrapped(metric.func) if isinstance(metric, partial) else metric
