"""A finished result with the data and model behind it: all that a metric may look at."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import joblib
import numpy as np
import pandas as pd

from cfx.blackbox.box import BlackBox, Outputs
from cfx.engine.setup import Setup
from cfx.explainer import Explainer, setup_of
from cfx.problem.training import Training
from cfx.result import Result

# A number for the whole run, or an array with one for each query (NaN where it has none).
Values = Mapping[str, float | np.ndarray]
Cache = Callable[..., Any]  # with the arguments of `Case.fitted`

_FITTED: WeakKeyDictionary[Explainer, dict[str, Any]] = WeakKeyDictionary()


@dataclass
class Case:
    """What a metric is given: a `result`, its `explainer`, and the answers encoded as `rows`."""

    result: Result
    explainer: Explainer
    cache: Cache | None = None  # keeps fitted models between runs on the same data
    held_out: tuple[pd.DataFrame, pd.Series] | None = None  # rows that nothing has learnt from
    notes: list[str] = field(default_factory=list)
    _averaged: dict[tuple[int, bytes], Any] = field(default_factory=dict)  # means, and what of

    @property
    def setup(self) -> Setup:
        """Holds the training table as `X` and `y`."""
        return setup_of(self.explainer).for_columns(self.result.counterfactuals)

    @cached_property
    def training(self) -> Training:
        about = self.result.about
        return self.setup.training(about["one_hot"], about.get("special_codes", ()))

    @cached_property
    def rows(self) -> np.ndarray:
        return self.training.schema.encode(self.result.counterfactuals)

    @cached_property
    def asked(self) -> np.ndarray:
        """Queries that needed an answer."""
        return (self.result.summary["status"] != "already_met").to_numpy()

    def fitted(self, key: Any, fit: Callable[[], Any], *, of_model: bool = False) -> Any:
        """A metric's own model. `key` holds all that it depends on, apart from the data
        and, if `of_model` is set, the black box."""
        if self.cache:
            return self.cache(key, fit, of_model=of_model)
        kept, digest = _FITTED.setdefault(self.explainer, {}), joblib.hash(key)
        if digest not in kept:
            kept[digest] = fit()
        return kept[digest]

    def meets(self, box: BlackBox, rows: pd.DataFrame, answers: np.ndarray) -> np.ndarray:
        """Whether a model gives each row the target of the answer that it stands for.

        A row on which it fails does not get it.
        """
        box, owners = box.metered(), self.result.owners[answers]
        targets = self.result.targets.iloc[owners]
        rows = rows.set_axis(box.index_for(targets.index))

        def judged(positions: Sequence[int]) -> np.ndarray:
            some, its_targets = rows.iloc[list(positions)], targets.iloc[list(positions)]
            scores = box.score(some) if _have_cutoffs(its_targets).any() else None
            return _meets(Outputs(box.predict(some), scores), box.classes, its_targets)

        met = np.zeros(len(rows), bool)
        for positions, verdicts in box.in_pieces(judged, range(len(rows)))[0]:
            met[list(positions)] = verdicts
        return met

    def given_target(self, outputs: Outputs, answers: np.ndarray) -> np.ndarray:
        """The same for outputs that the explainer's model has already given."""
        targets = self.result.targets.iloc[self.result.owners[answers]]
        return _meets(outputs, self.setup.box.classes, targets)

    def mean_by_query(self, values: Any) -> np.ndarray:
        """Of a value for each answer. `compare` can then take each query's best n alone."""
        found, values = self.result.summary["found"].to_numpy(), np.array(values, float)
        sums = np.bincount(self.result.owners, values, minlength=len(found))
        means = np.divide(sums, found, out=np.full(len(found), np.nan), where=found > 0)
        self._averaged[id(means), means.tobytes()] = means, values
        return means

    def by_answer(self, means: Any) -> np.ndarray | None:
        """The values behind an untouched result of `mean_by_query`."""
        return self._averaged.get((id(means), np.asarray(means).tobytes()), (None, None))[1]

    def best_by_query(self, values: Any) -> np.ndarray:
        """0 for a query that needed an answer and has none."""
        best = np.where(self.asked, 0.0, np.nan)
        np.maximum.at(best, self.result.owners, np.asarray(values, float))
        return best


def _cutoffs(targets: pd.DataFrame) -> np.ndarray:
    return targets.reindex(columns=["least_probability", "most_probability"]).to_numpy(float).T


def _have_cutoffs(targets: pd.DataFrame) -> np.ndarray:
    least, most = _cutoffs(targets)
    return (least > 0) | ~np.isnan(most)


def _meets(outputs: Outputs, classes: list[Any], targets: pd.DataFrame) -> np.ndarray:
    predicted = outputs.predictions
    if "low" in targets:
        return (targets["low"].to_numpy() <= predicted) & (predicted <= targets["high"].to_numpy())
    named, (least, most) = pd.Index(classes).get_indexer(targets["label"]), _cutoffs(targets)
    if outputs.scores is None:
        return predicted == named
    chance = np.where(named >= 0, outputs.scores[np.arange(len(named)), named], 0)
    return np.where(
        _have_cutoffs(targets), (chance >= least) & ~(chance > most), predicted == named
    )


Metric = Callable[[Case], Values]
