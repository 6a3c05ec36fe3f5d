"""Where along each number's range a row's decision turns, with its other values as they are."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from cfx.engine.batch import Batch
from cfx.result.wording import Wording
from cfx.table.grid import finest_step, round_values, to_multiple
from cfx.table.labels import spoken
from cfx.table.schema import Feature

MOST_ROWS, FEWEST_VALUES, SECONDS = 20_000, 12, 0.5  # for all numbers, for each, and on the model
CLOSER_LOOKS, VALUES_A_LOOK = 2, 16

Follow = Callable[[np.ndarray], np.ndarray]
Scan = tuple[np.ndarray, np.ndarray]  # ascending values, and whether each meets the goal


def turns(
    batch: Batch, x: np.ndarray, follow: Follow, numbers: list[int], words: Wording
) -> dict[str, dict[str, Any]]:
    """For the batch's one row: each number's `stretches` that meet the goal, and their `text`.

    `x` is the row as it was typed, and `follow` adds the consequences to such rows.
    """
    schema, scanned = batch.training.schema, partial(_scanned, batch, x, follow)
    rows = (
        MOST_ROWS if batch.training.form() else min(MOST_ROWS, SECONDS / batch.box.seconds_per_row)
    )
    each = max(int(rows / max(len(numbers), 1)), FEWEST_VALUES)
    scans = scanned({j: _spread(schema.features[j], x[j], each) for j in numbers})
    for _ in range(CLOSER_LOOKS):
        closer = {j: _around_turns(schema.features[j], *its)[:each] for j, its in scans.items()}
        for j, more in scanned(closer).items():
            values, met = map(np.concatenate, zip(scans[j], more, strict=True))
            scans[j] = np.sort(values), met[np.argsort(values)]
    return {
        str(schema.names[j]): _described(schema.names[j], x[j], *its, words)
        for j, its in scans.items()
    }


def _spread(feature: Feature, own: float, count: int) -> np.ndarray:
    values = round_values(feature, feature.low, feature.high)
    values = values[~np.isin(values, feature.special_codes)]
    values = values[np.linspace(0, len(values) - 1, count).round().astype(int)]
    return np.unique([*values, *[own] * bool(feature.low <= own <= feature.high)])


def _around_turns(feature: Feature, values: np.ndarray, met: np.ndarray) -> np.ndarray:
    at = np.flatnonzero(np.diff(met))
    between = np.linspace(values[at], values[at + 1], VALUES_A_LOOK + 2)
    return np.setdiff1d(to_multiple(between, finest_step(feature)), values)


def _scanned(
    batch: Batch, x: np.ndarray, follow: Follow, values: dict[int, np.ndarray]
) -> dict[int, Scan]:
    """A number is left out if the model fails on one of its values."""

    def scan(numbers: Sequence[int]) -> dict[int, Scan]:
        sizes = [len(values[j]) for j in numbers]
        rows = np.tile(x, (sum(sizes), 1))
        rows[np.arange(len(rows)), np.repeat(numbers, sizes)] = np.concatenate(
            [values[j] for j in numbers]
        )
        met = (
            batch.goals[0]
            .judge(batch.ask(follow(rows), np.zeros(len(rows), int), on_form=True))
            .met
        )
        parts = np.split(met, np.cumsum(sizes)[:-1])
        return {j: (values[j], its) for j, its in zip(numbers, parts, strict=True)}

    wanted = [j for j, its in values.items() if len(its)]
    answered, _ = batch.box.in_pieces(scan, wanted) if wanted else ([], [])
    return {j: its for _, scans in answered for j, its in scans.items()}


def _described(
    name: Any, own: float, values: np.ndarray, met: np.ndarray, words: Wording
) -> dict[str, Any]:
    edges = np.flatnonzero(np.diff(met, prepend=False, append=False))
    stretches = np.column_stack([values[edges[::2]], values[edges[1::2] - 1]])
    if not met.any() or met.all():
        text = (
            "Any value here meets the goal" if met.any() else "No value here meets the goal alone"
        )
    else:
        apart = np.maximum(stretches[:, 0] - own, own - stretches[:, 1])
        low, high = stretches[np.nan_to_num(apart).argmin()]
        start, end = (words.value(name, spoken(its, 7)) for its in (low, high))
        where = f"at {start}" if low == high else f"from {start} to {end}"
        is_inside = values[0] <= own <= values[-1]  # or else "or less" might seem to take it in
        if is_inside and low < high and (low == values[0] or high == values[-1]):
            where = f"at {end} or less" if low == values[0] else f"at {start} or more"
        text = f"Meets the goal {where}" + ", and elsewhere" * (len(stretches) > 1)
    return {"stretches": stretches.tolist(), "text": text}
