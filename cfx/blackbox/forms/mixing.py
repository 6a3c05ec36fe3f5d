"""Ensembles that are calibrated, averaged, or given only some of the columns."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from cfx.blackbox.adapters.base import as_numbers
from cfx.blackbox.forms.ensemble import Ensemble, Layer
from cfx.blackbox.forms.link import Curve, Link
from cfx.blackbox.forms.origins import Origin
from cfx.blackbox.forms.trust import Unreadable


def _mapped(member: Ensemble, matrix: np.ndarray, link: Link) -> Ensemble:
    """Its raw scores times a matrix, under another link."""
    link, matrix = replace(link, offsets=member.link.offsets @ matrix), member.link.scale * matrix
    trees = [replace(tree, values=tree.values @ matrix) for tree in member.trees]
    member = replace(member, link=link, trees=trees)
    if member.layers:
        *first, last = member.layers
        return replace(member, layers=[*first, replace(last, weights=last.weights @ matrix)])
    return (
        member
        if member.coefficients is None
        else replace(member, coefficients=member.coefficients @ matrix)
    )


def second_class(member: Ensemble, *, probability: bool) -> Ensemble:
    """As curves that add up to the second class's probability, or to its decision value."""
    link, outputs = member.link, len(member.link.offsets)
    if link.curves:
        return replace(member, link=replace(link, cutoff=None))
    if outputs > 2 or link.name not in ("identity", "logistic", "softmax"):
        raise Unreadable(
            "cfx reads calibration, and averages of probabilities, for two classes only"
        )
    weights = [1.0] if outputs == 1 else [-1.0 if link.name == "softmax" else 0.0, 1.0]
    curve = Curve(logistic_first=probability and link.name != "identity")
    return _mapped(member, np.c_[weights], Link("curves", curves=(curve,)))


def calibrated(member: Ensemble, calibrator: Any) -> Ensemble:
    """`member` is from `second_class`, and the calibrator is one of scikit-learn's."""
    curve, *others = member.link.curves
    if others or curve.logistic_after or curve.knots.size:
        raise Unreadable("it calibrates a model that is itself calibrated or averaged")
    if hasattr(calibrator, "X_thresholds_"):
        curve = replace(
            curve, knots=np.array([calibrator.X_thresholds_, calibrator.y_thresholds_], float)
        )
    elif hasattr(calibrator, "a_"):
        curve = replace(
            curve, slope=-float(calibrator.a_), shift=-float(calibrator.b_), logistic_after=True
        )
    else:  # a temperature, on the decision value and its negative
        curve = replace(curve, slope=2 * float(calibrator.beta_), logistic_after=True)
    sign = 1.0 if curve.slope >= 0 else -1.0  # so that it rises; expit(-x) is 1 - expit(x)
    shift = curve.shift + curve.slope * (sign < 0 and curve.logistic_first)
    curve = replace(curve, slope=abs(curve.slope), shift=shift)
    return _mapped(member, np.array([[sign]]), Link("curves", curves=(curve,)))


def averaged(members: Sequence[Ensemble], weights: Any, classifies: bool) -> Ensemble:
    """Of predictions, or of probabilities."""
    shares = np.ones(len(members)) if weights is None else np.asarray(weights, float)
    shares, links = shares / shares.sum(), [member.link for member in members]
    if shares.min() < 0:
        raise Unreadable("it gives a member a negative weight")
    if len(members) == 1:
        return replace(members[0], link=replace(links[0], cutoff=None))
    if all(its.name == "identity" and len(its.offsets) == len(links[0].offsets) for its in links):
        unit = np.eye(len(links[0].offsets))
        if (
            len({(its.voters, share) for its, share in zip(links, shares, strict=True)}) == 1
            and links[0].voters
        ):
            voters = links[0].voters * len(links)  # whole votes keep a tie exact
            return _summed(members, Link(offsets=0 * unit[0], scale=1 / voters, voters=voters))
        parts = [
            _mapped(its, share * unit, Link()) for its, share in zip(members, shares, strict=True)
        ]
        return _summed(parts, Link(offsets=np.sum([its.link.offsets for its in parts], axis=0)))
    if not classifies:
        raise Unreadable("it averages predictions that pass through a link, such as a logarithm")
    members = [second_class(member, probability=True) for member in members]
    pairs = zip(members, shares, strict=True)
    curves = tuple(
        replace(c, weight=c.weight * share) for its, share in pairs for c in its.link.curves
    )
    placing = np.split(
        np.eye(len(curves)), np.cumsum([len(its.link.curves) for its in members])[:-1]
    )
    parts = [_mapped(its, matrix, Link()) for its, matrix in zip(members, placing, strict=True)]
    offsets = np.sum([its.link.offsets for its in parts], axis=0)
    return _summed(parts, Link("curves", offsets, curves=curves))


def in_parallel(members: Sequence[Ensemble]) -> Ensemble:
    """Each keeps its own outputs, unscaled. Their trees keep their order."""
    counts = [len(member.link.offsets) for member in members]
    placing = np.split(np.eye(sum(counts)), np.cumsum(counts)[:-1])
    parts = [
        _mapped(replace(member, link=Link(offsets=np.zeros(len(matrix)))), matrix, Link())
        for member, matrix in zip(members, placing, strict=True)
    ]
    return _summed(parts, Link(offsets=np.zeros(sum(counts))))


def on_columns(member: Ensemble, columns: np.ndarray, origins: list[Origin]) -> Ensemble:
    """For a member that gets only these of the inputs, which have those origins."""
    if member.encode is not as_numbers:
        return replace(member, encode=partial(_encode_columns, member.encode, columns))
    return _placed(replace(member, origins=origins), columns, len(origins))


def _encode_columns(
    encode: Callable[[Any], np.ndarray], columns: np.ndarray, rows: Any
) -> np.ndarray:
    return encode(as_numbers(rows)[:, columns])


def _placed(member: Ensemble, columns: np.ndarray, width: int) -> Ensemble:
    """With its inputs at these places among more."""
    trees = [
        replace(tree, column=columns[tree.column.clip(0, len(columns) - 1)])
        for tree in member.trees
    ]
    if member.coefficients is None:
        return replace(member, trees=trees)
    coefficients = np.zeros((width, member.coefficients.shape[1]))
    np.add.at(coefficients, columns, member.coefficients)
    return replace(member, trees=trees, coefficients=coefficients)


def _summed(members: Sequence[Ensemble], link: Link) -> Ensemble:
    """Members that encode rows alike share their inputs."""
    keys = [(member.encode, tuple(member.origins)) for member in members]
    starts, origins = {}, list[Origin]()
    for key in dict.fromkeys(keys):
        starts[key] = len(origins)
        origins += key[1]
    members = [
        _placed(member, starts[key] + np.arange(len(key[1])), len(origins))
        for member, key in zip(members, keys, strict=True)
    ]
    coefficients, layers = _side_by_side([its for its in members if its.coefficients is not None])
    return Ensemble(
        partial(_encode_each, [encode for encode, _ in starts]),
        origins,
        link,
        [tree for member in members for tree in member.trees],
        coefficients,
        layers,
        max(member.precision for member in members),
        all(member.takes_new_levels for member in members),
    )


def _encode_each(encoders: list[Callable[[Any], np.ndarray]], rows: Any) -> np.ndarray:
    return np.hstack([as_numbers(encode(rows)) for encode in encoders])


def _side_by_side(members: list[Any]) -> tuple[np.ndarray | None, list[Layer]]:
    """The coefficients and layers of the members' sum."""
    depth = max((len(member.layers) for member in members), default=0)
    if not depth:
        return np.sum([its.coefficients for its in members], axis=0) if members else None, []
    outputs = len(members[0].link.offsets)
    handing_on = Layer(np.zeros(outputs), np.ones(outputs), np.eye(outputs))
    layers = []
    for number in range(depth):
        each = [its.layers[number] if number < len(its.layers) else handing_on for its in members]
        weights = [layer.weights for layer in each]
        biases, leaks = np.hstack([(layer.biases, layer.leaks) for layer in each])
        layers.append(
            Layer(
                biases, leaks, np.vstack(weights) if number == depth - 1 else block_diag(*weights)
            )
        )
    return np.hstack([member.coefficients for member in members]), layers
