"""Reads a model's form, and then tries to refute it on trial rows."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cfx.blackbox.adapters.base import as_numbers
from cfx.blackbox.box import BlackBox, Outputs
from cfx.blackbox.forms.additive import Additive, additive_of, own_effects
from cfx.blackbox.forms.ensemble import LEAF, SINGLE_PRECISION, Ensemble, Layer
from cfx.blackbox.forms.form import Form
from cfx.blackbox.forms.link import Link, class_link
from cfx.blackbox.forms.mixing import in_parallel
from cfx.blackbox.forms.network import Network
from cfx.blackbox.forms.nodes import NO_TREES, joined, traced
from cfx.blackbox.forms.origins import NO_FEATURE, Origin, Shape
from cfx.blackbox.forms.readers import read_ensemble
from cfx.blackbox.forms.tracing import Tracer
from cfx.blackbox.forms.trust import Unreadable
from cfx.errors import ModelFailure
from cfx.interrupts import raise_if_interrupted
from cfx.table.columns import columns_of
from cfx.table.distance import differs
from cfx.table.frames import Decoder
from cfx.table.grid import finest_step, to_multiple
from cfx.table.schema import Schema

TRIAL_ROWS = 300  # of each kind: as they are, blended, and at thresholds
CUTS_TRIED = 50_000


def read_form(box: BlackBox, schema: Schema, table: pd.DataFrame, rows: np.ndarray) -> Form:
    """Raises Unreadable, with the reason. Any other exception is a fault of cfx's."""
    with warnings.catch_warnings(action="ignore"):
        ensemble, sample = _ensemble_of(box, schema), _sample(box, schema, table, rows)
        decoder = Decoder(schema, columns_of(sample))
        form = _form_of(ensemble, schema, partial(_inputs, ensemble, decoder))
        _try_to_refute(form, box, decoder, sample)
    return form


def read_together(
    boxes: Sequence[BlackBox], schema: Schema, table: pd.DataFrame, rows: np.ndarray
) -> Form:
    """Readable models as one form, whose outputs are all of theirs, before their links."""
    with warnings.catch_warnings(action="ignore"):
        ensemble = in_parallel([_ensemble_of(box, schema) for box in boxes])
        decoder = Decoder(schema, columns_of(_sample(boxes[0], schema, table, rows)))
        return _form_of(ensemble, schema, partial(_inputs, ensemble, decoder))


def _ensemble_of(box: BlackBox, schema: Schema) -> Ensemble:
    """Its `encode` takes frames of the table's columns."""
    features = {name: j for j, feature in enumerate(schema.features) for name in feature.columns}
    levels = {its.name: tuple(its.levels) for its in schema.features}
    origins = [
        Origin(features.get(name, NO_FEATURE), levels=levels.get(name, ()))
        for name in box.columns or schema.dtypes
        if name in schema.dtypes
    ]
    ensemble = read_ensemble(box.adapter, origins, schema.names)
    if box.reads_index:
        raise Unreadable("its pipeline reads the rows' index")
    link = replace(
        ensemble.link, classifies=not box.regression, has_probabilities=box.has_probabilities
    )
    if box.squashes_logits:
        if link.name != "identity":
            raise Unreadable("its outputs are neither probabilities nor logits")
        link = replace(link, name=class_link(len(link.offsets)))
    return replace(ensemble, link=link, encode=partial(_handed_over, box, ensemble.encode))


def _handed_over(box: BlackBox, encode: Callable[[Any], np.ndarray], rows: pd.DataFrame) -> Any:
    return encode(box.input_for(rows))


def _sample(box: BlackBox, schema: Schema, table: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """Random training rows that the model takes, with a blank of each feature that has one."""
    drawn = np.random.default_rng(0).permutation(len(rows))[:TRIAL_ROWS]
    blank = np.isnan(rows) | (schema.categorical & (rows < 0))
    sample = table.iloc[np.union1d(drawn, blank.argmax(axis=0))].astype(schema.dtypes)
    return sample.iloc[box.ask_each(sample)[0]]


def _inputs(ensemble: Ensemble, decoder: Decoder, probes: np.ndarray) -> np.ndarray:
    rows = decoder.decode(probes, np.zeros(len(probes), int))
    try:
        inputs = as_numbers(ensemble.encode(rows))
    except Exception as error:  # of the user's steps, such as an encoder that knows its values
        raise_if_interrupted(error)
        kind = type(error).__name__
        raise Unreadable(
            f"its pipeline refuses values that no training row has ({kind})"
        ) from error
    assert inputs.shape[1] == len(ensemble.origins)
    return inputs


def _form_of(ensemble: Ensemble, schema: Schema, encode: Callable[..., Any]) -> Form:
    link, coefficients, outputs = ensemble.link, ensemble.coefficients, len(ensemble.link.offsets)
    forest, values = (
        joined(list(ensemble.trees)) if ensemble.trees else (NO_TREES, np.empty((0, outputs)))
    )
    used = np.unique(forest.nodes["column"][forest.nodes["left"] != LEAF])
    size = sum(np.abs(tree.values[tree.left == LEAF]).max() for tree in ensemble.trees)
    part, inputs_of, growth, precision = (
        None,
        ensemble.encode,
        np.zeros(len(schema)),
        ensemble.precision,
    )
    if coefficients is None:
        tracer = Tracer(
            schema, ensemble.origins, used, encode, (Shape.LINE, Shape.STEPS, Shape.MONOTONE)
        )
    else:
        used = np.union1d(used, np.flatnonzero(coefficients.any(axis=1)))
        tracer = Tracer(schema, ensemble.origins, used, encode, (Shape.LINE, Shape.STEPS))
        tracer.probe_at_steps()
        part = Network.of(additive_of(coefficients, tracer), ensemble.layers)
        inputs_of = partial(_with_own_effects, ensemble, tracer.owners, len(schema))
        its_size, growth = _sizes(part.effects, ensemble.layers)
        size, precision = (
            size + its_size,
            SINGLE_PRECISION if schema.single_precision.any() else precision,
        )
    if ensemble.trees:
        forest = traced(forest, schema, tracer)
        forest.nodes["column"] += (
            0 if coefficients is None else (len(schema) + 1) * coefficients.shape[1]
        )
    return Form(
        inputs_of,
        link,
        forest,
        values,
        part,
        matters=np.isin(np.arange(len(schema)), tracer.owners),
        low=tracer.low,
        high=tracer.high,
        grains=tracer.tabulated * np.array([finest_step(its) for its in schema.features]),
        known_levels_only=np.flatnonzero(schema.categorical & (not ensemble.takes_new_levels)),
        precision=precision,
        size=abs(link.scale) * size + np.abs(link.offsets).max(),
        growth=abs(link.scale) * growth,
        reads_only_features=NO_FEATURE not in tracer.owners[used],
    )


def _with_own_effects(
    ensemble: Ensemble, owners: np.ndarray, features: int, rows: Any
) -> np.ndarray:
    """What a Network reads of some queries, and after that what any trees do."""
    assert ensemble.coefficients is not None
    inputs = as_numbers(ensemble.encode(rows))
    effects = own_effects(inputs, ensemble.coefficients, owners, features)
    return np.hstack([effects, inputs]) if ensemble.trees else effects


def _sizes(effects: Additive, layers: Sequence[Layer]) -> tuple[float, np.ndarray]:
    """A form's `size` and `growth`. Many units' rounding errors add up as their squares do."""
    levels = np.maximum.reduceat(np.abs(effects.levels), effects.starts[:-1])
    if not layers:
        return levels.max(axis=1).sum(), np.abs(effects.slopes).max(axis=1)
    sway, size = np.ones(layers[-1].weights.shape[1]), 0.0  # of each unit on the outputs, squared
    for layer in reversed(layers):
        sway = layer.weights**2 @ sway
        size += np.sqrt(sway @ layer.biases**2)
    size += np.sqrt(sway @ (levels**2).sum(axis=0))
    return len(layers) * size, len(layers) * np.sqrt(effects.slopes**2 @ sway)


def _try_to_refute(form: Form, box: BlackBox, decoder: Decoder, sample: pd.DataFrame) -> None:
    schema, trials = decoder.schema, _trial_rows(form, decoder.schema, decoder.matrix)
    owners = np.arange(len(trials)) % len(sample)
    frame = decoder.decode(trials, owners)
    try:
        actual = Outputs(box.predict(frame), box.ask(frame).scores)
    except ModelFailure as error:
        raise Unreadable("it refuses rows that blend its training rows") from error
    changed = differs(trials, decoder.matrix[owners])
    ours = form.outputs(form.inputs_of(sample), trials, changed, owners)
    size = form.size + form.growth @ np.maximum(-schema.low, schema.high)
    if not _agree(
        ours, actual, form.precision * size * _steepest(form.link), form.link.name == "identity"
    ):
        raise Unreadable(
            "its trees or coefficients, as cfx reads them, do not give its own outputs, so it must "
            "have an option that cfx does not know"
        )


def _steepest(link: Link) -> float:
    """The most that its curves, if it has any, magnify an error."""
    steps = (np.diff(its.knots) for its in link.curves)
    return max(
        [1.0, *(its.slope for its in link.curves), *((y / x).max(initial=0) for x, y in steps)]
    )


def _trial_rows(form: Form, schema: Schema, rows: np.ndarray) -> np.ndarray:
    """The rows as they are, with some cells at random, and with some on either side of a cut."""
    rng, forest = np.random.default_rng(0), form.forest
    drawn = rng.uniform(schema.low, schema.high, rows.shape)
    at_cuts, nodes = drawn.copy(), forest.nodes[:: len(forest.nodes) // CUTS_TRIED + 1]
    nodes = nodes[(nodes["cut_count"] > 0) & ~nodes["categorical"]]
    for j, feature in enumerate(schema.features):
        step, firsts = finest_step(feature), nodes["first"][nodes["feature"] == j]
        if len(firsts):
            cuts = (
                forest.cuts[rng.choice(firsts, len(rows))]
                + rng.integers(-1, 2, len(rows)) * step / 2
            )
            at_cuts[:, j] = cuts.clip(feature.low, feature.high)
        for values in (drawn[:, j], at_cuts[:, j]):
            values[:] = to_multiple(values, step).astype(
                np.float32 if feature.single_precision else float
            )
    trials = [rows]
    for values in (drawn, at_cuts):
        chosen = (rng.random(rows.shape) < 0.5) & (form.low <= values) & (values <= form.high)
        trials.append(np.where(chosen, values, rows))
    return np.vstack(trials)


def _agree(ours: Outputs, actual: Outputs, noise: float, are_raw: bool) -> bool:
    """`noise` is that of the raw scores. A link turns it into a share of an output, or of 1."""
    if ours.scores is None and ours.predictions.dtype.kind == "i":  # decisions, some of them ties
        return actual.scores is None and (ours.predictions != actual.predictions).mean() < 0.005
    if ours.scores is None or actual.scores is None:
        within = noise if are_raw else 2 * max(noise, 1e-15) * (1 + np.abs(actual.predictions))
        return ours.scores is actual.scores and bool(
            (np.abs(ours.predictions - actual.predictions) <= within).all()
        )
    within = 2 * noise + 1e-12
    top = np.sort(actual.scores, axis=1)
    same = (ours.predictions == actual.predictions) | (top[:, -1] - top[:, -2] <= within)
    return ours.scores.shape == actual.scores.shape and bool(
        np.allclose(ours.scores, actual.scores, 0, within) and same.all()
    )
