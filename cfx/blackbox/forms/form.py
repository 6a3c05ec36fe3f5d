"""A model as trees over the table's features, trusted once it gives the model's own outputs."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cfx.blackbox.box import BlackBox, Outputs
from cfx.blackbox.forms.ensemble import LEAF, Ensemble, Unreadable, as_matrix
from cfx.blackbox.forms.linear import Linear, as_trees
from cfx.blackbox.forms.link import Link, likely_links
from cfx.blackbox.forms.nodes import Forest, joined, traced
from cfx.blackbox.forms.ranks import Ranked, ranked
from cfx.blackbox.forms.readers import read_ensemble
from cfx.blackbox.forms.tracing import NO_FEATURE, Tracer
from cfx.errors import cause_of
from cfx.interrupts import raise_if_interrupted
from cfx.table.columns import columns_of
from cfx.table.distance import differs
from cfx.table.frames import Decoder
from cfx.table.grid import finest_step, to_multiple
from cfx.table.schema import Schema

CHECKED_ROWS = 300  # of each kind: as they are, blended, and at thresholds
MOST_CELLS = 20_000_000  # of one call to the pipeline while tracing


@dataclass(frozen=True, eq=False)
class Form:
    ensemble: Ensemble
    forest: Forest
    trees: Ranked  # the same, for scoring
    linear: Linear | None
    link: Link
    low: np.ndarray  # between these, it is known where a changed value lands
    high: np.ndarray
    noise: float  # how far the model's own raw scores may lie from these
    still: np.ndarray  # inputs that never moved while it was traced
    still_values: np.ndarray

    @property
    def values(self) -> np.ndarray:
        """Leaves by outputs."""
        return self.trees.values

    @property
    def scores_any_value(self) -> bool:
        return not (self.linear and self.linear.tabulated)

    @cached_property
    def matters(self) -> np.ndarray:
        """Which features the model ever looks at."""
        return np.isin(
            np.arange(len(self.low)),
            self.forest.nodes["feature"][self.forest.nodes["left"] != LEAF],
        )

    def knows(self, inputs: np.ndarray) -> bool:
        """False for queries that stir an input which no training row did, as a new level may."""
        return not len(self.still) or not differs(inputs[..., self.still], self.still_values).any()

    def covers(self, rows: np.ndarray, changed: np.ndarray) -> bool:
        cells = np.flatnonzero(changed)
        values, features = rows.take(cells), cells % rows.shape[1]
        return bool(((self.low[features] <= values) & (values <= self.high[features])).all())

    def inputs_of(self, box: BlackBox, queries: pd.DataFrame) -> np.ndarray:
        return np.ascontiguousarray(self.ensemble.encode(box.input_for(queries)), float)

    def outputs(
        self, inputs: np.ndarray, rows: np.ndarray, changed: np.ndarray, owners: np.ndarray
    ) -> Outputs:
        """For rows that differ, where `changed` says, from the queries with these `inputs`."""
        return self.link.outputs(_sums(self.trees, self.linear, inputs, rows, changed, owners))


def _sums(
    trees: Ranked, linear: Linear | None,
    inputs: np.ndarray, rows: np.ndarray, changed: np.ndarray, owners: np.ndarray,
) -> np.ndarray:  # fmt: skip
    sums = trees.sums(inputs, rows, changed, owners)
    if linear:
        queries, owners = np.unique(owners, return_inverse=True)
        own = linear.own_effects(inputs[queries])[owners]
        sums += np.where(changed, rows, 0) @ linear.slopes + own[:, -1]
        sums += np.einsum("ij,ijk->ik", ~changed, own[:, :-1])
    return sums


def read_form(box: BlackBox, schema: Schema, table: pd.DataFrame, rows: np.ndarray) -> Form:
    """Raises Unreadable, with the reason."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _read(box, schema, table, rows)
    except Unreadable:
        raise
    except Exception as error:  # such as a pipeline that takes only rows that it has seen
        raise_if_interrupted(error)
        raise Unreadable(f"probing it failed ({cause_of(error)})") from error


def _read(box: BlackBox, schema: Schema, table: pd.DataFrame, rows: np.ndarray) -> Form:
    ensemble = read_ensemble(box.adapter)
    drawn = np.random.default_rng(0).permutation(len(rows))[:CHECKED_ROWS]
    blank = np.isnan(rows) | (schema.categorical & (rows < 0))
    sample = table.iloc[np.union1d(drawn, blank.argmax(axis=0))].astype(schema.dtypes)
    sample = sample.iloc[box.ask_each(sample)[0]]
    decoder = Decoder(schema, columns_of(sample), sample.index)

    def encode(probes: np.ndarray, starts: np.ndarray) -> np.ndarray:
        parts = np.array_split(np.arange(len(probes)), probes.size // MOST_CELLS + 1)
        frames = (decoder.decode(probes[part], starts[part]) for part in parts)
        return np.concatenate([as_matrix(ensemble.encode(box.input_for(its))) for its in frames])

    linear = None
    if ensemble.coefficients is None:
        forest, values = joined(list(ensemble.trees))
        used = np.unique(forest.nodes["column"][forest.nodes["left"] != LEAF])
        tracer = Tracer(schema, rows, decoder.matrix, encode, used)
        forest = traced(forest, schema, tracer)
    else:
        used = np.flatnonzero(ensemble.coefficients.any(axis=1))
        tracer = Tracer(schema, rows, decoder.matrix, encode, used)
        forest, values, linear = as_trees(ensemble.coefficients, schema, tracer)

    trials = _trial_rows(decoder.matrix, schema, forest, tracer, linear)
    owners = np.arange(len(trials)) % len(sample)
    inputs = np.ascontiguousarray(ensemble.encode(box.input_for(sample)), float)
    trees = ranked(forest, values, ordered=linear is None)
    sums = _sums(trees, linear, inputs, trials, differs(trials, decoder.matrix[owners]), owners)
    frame = decoder.decode(trials, owners)
    actual = Outputs(box.predict(frame), box.ask(frame).scores)
    noise = max(ensemble.noise, 1e-6 if linear and schema.single_precision.any() else 0)
    for link in likely_links(ensemble, box, sums, actual):
        if _agree(link.outputs(sums), actual, noise):
            ends = np.array([probes[[0, -1]] for probes in tracer.probes]).T
            size = np.abs(link.scale * sums + link.offsets).max()
            still = used[
                (tracer.owners[used] == NO_FEATURE)
                & ~differs(inputs, inputs[0])[:, used].any(axis=0)
            ]
            noise *= max(size, 1e-300)
            return Form(
                ensemble,
                forest,
                trees,
                linear,
                link,
                ends[0],
                ends[1],
                noise,
                still,
                inputs[0, still],
            )
    raise Unreadable("its trees or coefficients, as cfx reads them, do not give its own outputs")


def _trial_rows(
    rows: np.ndarray, schema: Schema, forest: Forest, tracer: Tracer, linear: Linear | None
) -> np.ndarray:
    """The rows as they are, with some cells at probes, and with some on either side of a cut."""
    rng = np.random.default_rng(0)
    probed = np.column_stack([rng.choice(probes, len(rows)) for probes in tracer.inner])
    at_cuts, nodes = probed.copy(), forest.nodes[:: len(forest.nodes) // 50_000 + 1]
    nodes = nodes[(nodes["cut_count"] > 0) & ~nodes["categorical"] & (linear is None)]
    for j in np.unique(nodes["feature"]):
        feature = schema.features[j]
        cuts, step = (
            forest.cuts[rng.choice(nodes["first"][nodes["feature"] == j], len(rows))],
            finest_step(feature),
        )
        near = to_multiple(cuts + rng.integers(-1, 2, len(rows)) * step / 2, step).clip(
            feature.low, feature.high
        )
        at_cuts[:, j] = near.astype(np.float32) if feature.single_precision else near
    return np.vstack(
        [rows, *(np.where(rng.random(rows.shape) < 0.5, its, rows) for its in (probed, at_cuts))]
    )


def _agree(ours: Outputs, actual: Outputs, noise: float) -> bool:
    if ours.scores is None or actual.scores is None:
        size = np.abs(actual.predictions).max()
        return ours.scores is None and np.allclose(
            ours.predictions, actual.predictions, 0, noise * size
        )
    within = noise * np.abs(actual.scores).max()
    top = np.sort(actual.scores, axis=1)
    same = (ours.predictions == actual.predictions) | (top[:, -1] - top[:, -2] <= within)
    return bool(np.allclose(ours.scores, actual.scores, 0, within) and same.all())
