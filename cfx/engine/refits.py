"""The user's model fitted again on resamples of its training rows."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cfx.blackbox.adapters import adapter_for
from cfx.blackbox.box import BlackBox
from cfx.blackbox.forms.form import Form
from cfx.blackbox.probing import PROBE_ROWS, ROUNDING_NOISE, blends_of
from cfx.engine.setup import Setup
from cfx.engine.workers import Unpicklable, spread
from cfx.errors import CfxError, ModelFailure, cause_of
from cfx.interrupts import raise_if_interrupted
from cfx.seeding import GlobalSeeds
from cfx.terminal import activity

STEERING, UNSEEN = 8, 16
FIRST_DRAW = 1_000  # so that the metric `retrain_validity` judges by other resamples
ALL_ROWS = None  # in place of a draw: the refit that should give the model itself again
WORTH_WORKERS = 12.0  # seconds of work; processes take some to start
# Two fits on unrelated samples lie √2 times as far apart as a resample lies from its sample.
FURTHEST_FROM_REFIT = 1.5
# Weights shift all ratings one way, which shows in their mean long before it shows row by row.
FURTHEST_ON_AVERAGE = 3
REMEDY = "Give your own training function as refit=, which takes X, y and a seed."

Refit = Callable[[Any, Any, int], Any]


@dataclass(frozen=True)
class Refitter:
    function: Refit | None = None  # the user's; with none, the model is cloned
    cache: Callable[..., Any] | None = None  # keeps fitted models between commands
    progress: Callable[[int, int], None] | None = None  # with none, it shows its own


def add_refits(setup: Setup, refitter: Refitter) -> None:
    """Fills in the set-up's steering and unseen refits, or says why there can be none."""
    draws = [
        *range(FIRST_DRAW, FIRST_DRAW + STEERING + UNSEEN),
        *[ALL_ROWS] * (not refitter.function),
    ]
    boxes, training = list[BlackBox](), setup.training()
    try:
        with ExitStack() as shown:
            progress = refitter.progress or shown.enter_context(activity("Refitting the model"))
            for box, form in _refits(setup, refitter, draws):
                boxes.append(box)
                training.shared(("form", box), lambda: form)  # noqa: B023
                progress(len(boxes), len(draws))
        if not refitter.function:
            check_reproduced(setup, boxes.pop(), boxes[:STEERING])
    except CfxError as error:
        remedy = "" if refitter.function or setup.y is None else f" {REMEDY}"
        raise CfxError(f"Cannot tell how often advice holds: {error}{remedy}") from error
    setup.others.steering, setup.others.unseen = boxes[:STEERING], boxes[STEERING:]


def _refits(
    setup: Setup, refitter: Refitter, draws: list[int | None]
) -> Iterator[tuple[BlackBox, Form | str]]:
    """The first two show whether the rest are safe to make, and worth all cores."""
    shared, began = (setup, Refitter(refitter.function, refitter.cache)), time.perf_counter()
    rows = setup.training().table[setup.training().scored()].iloc[:PROBE_ROWS]
    own = _ratings(setup.box.metered(), rows)
    first = _read_refit(shared, draws[0])
    is_slow = (time.perf_counter() - began) * len(draws) > WORTH_WORKERS
    before = _ratings(first[0], rows)
    _check_unchanged(setup.box.metered(), rows, own, "your own model, so load that again")
    second = _read_refit(shared, draws[1])
    _check_unchanged(first[0], rows, before, "the model that it gave before")
    yield from (first, second)
    try:
        yield from spread(_read_refit, shared, draws[2:], -1 if is_slow else 1)
    except Unpicklable:
        yield from spread(_read_refit, shared, draws[2:], 1)


def _check_unchanged(box: BlackBox, rows: pd.DataFrame, before: pd.DataFrame, what: str) -> None:
    if not np.allclose(_ratings(box, rows), before, ROUNDING_NOISE, ROUNDING_NOISE):
        raise CfxError(
            f"refit has changed {what}. It must build all of its model anew, as with clone()."
        )


def _read_refit(shared: tuple[Setup, Refitter], draw: int | None) -> tuple[BlackBox, Form | str]:
    setup, refitter = shared
    fit = partial(refitted, setup, draw, refitter.function)
    model = refitter.cache(("refit", draw), fit, of_model=True) if refitter.cache else fit()
    if model is None or model is setup.box.adapter.model:
        raise CfxError("refit must return a new fitted model, and leave yours as it is.")
    box = setup.box_around(adapter_for(model), "a refit")
    return box, "" if draw is ALL_ROWS else setup.training().read(box)


def refitted(
    setup: Setup, draw: int | None, function: Refit | None = None, most: int = 2**62
) -> Any:
    """On a bootstrap resample of up to `most` rows, which keep their index, classes and levels."""
    X, y, box = setup.X, setup.y, setup.box
    if y is None:
        raise CfxError("it needs the training rows' outcomes.")
    known, rng = np.flatnonzero(y.notna()), np.random.default_rng(draw or 0)
    rows = rng.choice(known, min(len(known), most), replace=draw is not ALL_ROWS)
    categories = [X[name] for name, kind in setup.kinds.items() if kind == "categorical"]
    for column in categories if box.regression else [y, *categories]:
        codes = pd.factorize(column)[0]
        firsts = known[np.unique(codes[known], return_index=True)[1]]
        rows = np.append(rows, firsts[~np.isin(codes[firsts], codes[rows])])
    rows = np.sort(rows) if draw is ALL_ROWS else rows
    given = box.input_for(X.iloc[rows]), y.iloc[rows].set_axis(X.index[rows])
    try:
        with GlobalSeeds(draw or 0).applied():
            return function(*given, draw or 0) if function else box.adapter.refitted(*given)
    except Exception as error:
        raise_if_interrupted(error)
        raise CfxError(f"the model cannot be refitted ({cause_of(error)[:200]}).") from error


def check_reproduced(setup: Setup, again: BlackBox, refits: list[BlackBox]) -> None:
    """The model must lie no further from its refit on all rows than chance would put it.

    They are compared on blends of rows, since on its own rows a forest repeats the outcomes.
    """
    box, table = setup.box.metered(), setup.training().table
    rows = blends_of(table, np.zeros(len(table), int))
    try:
        own = _ratings(box, rows)
    except ModelFailure:  # it takes only consistent rows
        rows = table[setup.training().scored()].iloc[:PROBE_ROWS]
        own = _ratings(box, rows)
    reference = _ratings(again, rows)

    def squared_distances(ratings: pd.DataFrame) -> np.ndarray:
        """Row by row, and between the means."""
        shifts = ratings.sub(reference, fill_value=0).to_numpy()
        return np.array([np.mean(shifts**2), np.mean(shifts.mean(axis=0) ** 2)])

    by_chance = np.mean([squared_distances(_ratings(refit, rows)) for refit in refits], axis=0)
    rounding = (ROUNDING_NOISE * own.abs().to_numpy().max()) ** 2
    furthest = np.square([FURTHEST_FROM_REFIT, FURTHEST_ON_AVERAGE]) * by_chance + rounding
    if (squared_distances(own) > furthest).any():
        raise CfxError(
            "a refit on the training rows does not give this model again. It may have been fitted "
            "with sample weights, or on other rows."
        )


def _ratings(box: BlackBox, rows: pd.DataFrame) -> pd.DataFrame:
    """A column for each class that the model knows, or one of predicted numbers."""
    outputs = box.ask(rows)
    if box.regression:
        return pd.DataFrame(outputs.predictions)
    votes = outputs.predictions[:, None] == np.arange(len(box.classes))
    return pd.DataFrame(
        votes if outputs.scores is None else outputs.scores, None, box.classes, float
    )
