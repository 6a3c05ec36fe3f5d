"""The derivatives of a network or a linear model, in the table's own units."""

from collections.abc import Callable

import numpy as np

from cfx.blackbox.forms.ensemble import SQUARE
from cfx.blackbox.forms.form import Form
from cfx.blackbox.forms.network import Network
from cfx.blackbox.forms.part import add_scores
from cfx.table.distance import as_rows

NUDGE = 1e-6  # of a raw score, to find the slope of what follows the network


def differentiated(
    form: Form,
    inputs: np.ndarray,
    rows: np.ndarray,
    changed: np.ndarray,
    measure: Callable[[np.ndarray], np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """A `measure` of the link's strengths for one query's rows, and its slope in each feature."""
    network = form.part
    assert network is not None and not len(form.forest.roots)
    effects, owners = network.effects, np.zeros(len(rows), int)
    sums, backward = np.zeros((len(rows), effects.slopes.shape[1])), []
    without_layers = network._replace(layers=network.layers[:0])
    add_scores(without_layers, inputs[None], as_rows(np.where(changed, rows, np.nan)), owners, sums)
    for first, width, onward, start in network.layers.tolist():
        units = network.units[first : first + width]
        weights = network.weights[start : start + width * onward].reshape(width, onward)
        entering, is_square = sums + units["bias"], units["leak"] == SQUARE
        factors = np.where(is_square, entering, np.where(entering > 0, 1, units["leak"]))
        sums = (factors * entering) @ weights
        backward.append((weights, factors * (1 + is_square)))
    step, unit = NUDGE / abs(form.link.scale), np.eye(sums.shape[1])
    nudged = sums + step * np.vstack([0 * unit[0], unit, -unit])[:, None]
    values = measure(form.link.strengths(np.concatenate(nudged))).reshape(len(nudged), -1)
    slopes = np.subtract(*np.split(values[1:], 2)).T / (2 * step)
    for weights, factors in reversed(backward):
        slopes = slopes @ weights.T * factors
    gradients = slopes @ effects.slopes.T
    for j in np.flatnonzero((form.grains > 0) & ~effects.categorical).tolist():
        gradients[:, j] += (slopes * _secants(form, network, j, rows[:, j])).sum(axis=1)
    return values[0], gradients


def _secants(form: Form, network: Network, j: int, values: np.ndarray) -> np.ndarray:
    """Of a tabulated feature's effects, between the tabulated values on either side."""
    effects, grain = network.effects, form.grains[j]
    first, end = effects.starts[j : j + 2]
    middle = np.round(np.nan_to_num(values).clip(form.low[j], form.high[j]) / grain) * grain
    ends = np.clip([middle - grain, middle + grain], form.low[j], form.high[j])
    below, above = effects.levels[
        first + np.searchsorted(effects.edges[first:end], ends, "right") - 1
    ]
    return (above - below) / np.maximum(ends[1] - ends[0], grain)[:, None]
