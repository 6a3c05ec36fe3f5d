"""Compiled: the values to which a feature may change."""

from typing import Any, NamedTuple

import numpy as np

from cfx.compiling import compiled, inlined, record_type
from cfx.table.distance import differs

OFF_STEP = 1e-4  # of a step

# One feature, for one query. Its values lie from low to high, in one of its pieces, and on a step.
DOMAIN = record_type(
    ("start", "f8"),  # the query's value
    ("origin", "f8"),  # the same or, for a blank, the usual one
    ("low", "f8"),
    ("high", "f8"),
    ("step", "f8"),  # the user's; 0 for none
    ("anchor", "f8"),  # from which steps and grains are counted
    ("grain", "f8"),  # the step, or else the column's last decimal place; 0 for a list of values
    ("scale", "f8"),  # its multiples are rounded to 1 / scale
    ("span", "f8"),  # the training range
    ("weight", "f8"),  # of its term, in the distance
    ("fee", "f8"),  # for changing it at all
    ("shape", "i8"),  # of its term
    ("least", "f8"),  # the term of its shortest move, which the solver fills in
    ("first_piece", "i8"),
    ("end_piece", "i8"),
    ("categorical", "?"),
    ("whole", "?"),
    ("single", "?"),  # precision
    ("free", "?"),  # whether it may be acted on
    ("follows", "?"),  # from a formula
)


class Allowed(NamedTuple):
    domains: np.ndarray
    pieces: np.ndarray  # closed intervals, ascending within a feature; a listed value is one too


@inlined
def may_take(allowed: Allowed, j: int, value: float) -> bool:
    """A generator may be finer than the grain, which is only what a proof counts in."""
    domain = allowed.domains[j]
    if not (domain.free and domain.low <= value <= domain.high):
        return False
    if domain.whole and value != np.rint(value):
        return False
    if domain.step:
        count = (value - domain.anchor) / domain.step
        if abs(count - np.rint(count)) >= OFF_STEP and value != _grains(domain, np.rint(count)):
            return False
    for piece in range(domain.first_piece, domain.end_piece):
        if value <= allowed.pieces[piece, 1]:
            return allowed.pieces[piece, 0] <= value
    return False


@inlined
def as_stored(domain: Any, value: float) -> float:
    return float(np.float32(value)) if domain.single else value


@inlined
def after_grains(domain: Any, count: Any) -> Any:
    """The value, or values, so many grains from the anchor, free of binary noise."""
    return np.rint((domain.anchor + count * domain.grain) * domain.scale) / domain.scale


@inlined
def _grains(domain: Any, count: float) -> float:
    return as_stored(domain, after_grains(domain, count))


@inlined
def next_value(allowed: Allowed, j: int, bound: float, sign: int) -> float:
    """The first value on the grain from `bound` on, up or down; infinite if there is none."""
    domain, pieces = allowed.domains[j], allowed.pieces
    bound = max(bound, domain.low) if sign > 0 else min(bound, domain.high)
    near, far = (0, 1) if sign > 0 else (1, 0)
    count = domain.end_piece - domain.first_piece
    for i in range(count if domain.low <= bound <= domain.high else 0):
        piece = domain.first_piece + (i if sign > 0 else count - 1 - i)
        if sign * pieces[piece, far] < sign * bound:
            continue
        value = least = sign * max(sign * bound, sign * pieces[piece, near])
        if domain.grain:
            grains = np.rint((least - domain.anchor) / domain.grain)
            value = _grains(domain, grains)
            while sign * value < sign * least:
                grains += sign * max(1.0, abs(grains) * 1e-15)
                value = _grains(domain, grains)
        if sign * value <= sign * pieces[piece, far]:
            return value if domain.low <= value <= domain.high else sign * np.inf
    return sign * np.inf


@compiled
def first_values(allowed: Allowed, j: int, count: int) -> np.ndarray:
    """The lowest values on the grain to which a feature may change."""
    values, size = np.empty(count), 0
    value = next_value(allowed, j, -np.inf, 1) if allowed.domains[j].free else np.inf
    while size < count and value < np.inf:
        values[size] = value
        size += value != allowed.domains[j].start
        value = next_value(allowed, j, np.nextafter(value, np.inf), 1)
    return values[:size]


@compiled
def reachable(allowed: Allowed, rows: np.ndarray) -> np.ndarray:
    """Cell by cell: is it a change, and one that is allowed?"""
    fine = np.empty(rows.shape, np.bool_)
    for i in range(len(rows)):
        for j, domain in enumerate(allowed.domains):
            fine[i, j] = differs(rows[i, j], domain.start) and may_take(allowed, j, rows[i, j])
    return fine


@compiled
def within(allowed: Allowed, rows: np.ndarray, most_changes: int) -> np.ndarray:
    """Row by row: is every change allowed, and are they few enough?"""
    fine = np.empty(len(rows), np.bool_)
    for i in range(len(rows)):
        changes = 0
        for j in range(rows.shape[1]):
            if differs(rows[i, j], allowed.domains[j].start):
                changes += 1 if may_take(allowed, j, rows[i, j]) else most_changes + 1
        fine[i] = changes <= most_changes
    return fine
