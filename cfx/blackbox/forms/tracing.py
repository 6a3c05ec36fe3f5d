"""Where a feature's values land among a model's inputs.

Values go through the pipeline's own `transform`, which settles rounding too. The origins say which
values are enough: between two neighbouring probes, each input is monotone or no value is allowed.
"""

from collections.abc import Callable

import numpy as np

from cfx.blackbox.forms.origins import NO_FEATURE, Origin, Shape
from cfx.table.distance import differs
from cfx.table.grid import finest_step, to_multiple
from cfx.table.schema import Feature, Schema

EVEN_PROBES = 256
BEYOND = 4.0 ** np.arange(-3, 11)  # spans past the training range, where a user's range may reach
MOST_TABULATED, MOST_CELLS = 500_000, 20_000_000  # values of a feature, and of all inputs
WIDER_TABLE = 50_000  # a table that stays this small also covers three spans on either side
MOST_HALVINGS = 70
SPARE_DIGITS = 1000  # generators also try values with more decimals than the data has
FINE = 2e-15  # of a value's size: about ten steps of double precision


class Tracer:
    """`low` and `high` bound the values that it knows. Of a `tabulated` one, it knows only those
    on its grain."""

    def __init__(
        self,
        schema: Schema,
        origins: list[Origin],
        used: np.ndarray,
        encode: Callable[[np.ndarray], np.ndarray],
        enough: tuple[Shape, ...],
    ) -> None:
        """The model reads the `used` inputs. Any that has no shape in `enough` is tabulated."""
        self.schema, self.origins, self._encode = schema, origins, encode
        self.owners = np.full(len(origins), NO_FEATURE)
        self.owners[used] = [origins[column].feature for column in used]
        self.low, self.high = np.full(len(schema), -np.inf), np.full(len(schema), np.inf)
        self.tabulated = np.zeros(len(schema), bool)
        behind: list[list[Origin]] = [[] for _ in range(len(schema) + 1)]
        for origin in origins:
            behind[origin.feature].append(origin)
        self.probes = [self._probes(j, behind[j], enough) for j in range(len(schema))]
        self.landings = self.land(self.probes)

    def _probes(self, j: int, origins: list[Origin], enough: tuple[Shape, ...]) -> np.ndarray:
        feature = self.schema.features[j]
        if feature.levels:
            return np.arange(len(feature.levels), dtype=float)
        if j not in self.owners:
            return np.array(
                [self.schema.median[j].round() if feature.kind == "whole" else feature.low]
            )
        low, high = max(its.low for its in origins), min(its.high for its in origins)
        is_read = low <= feature.low and feature.high <= high
        is_read &= all(its.shape is not Shape.ANY for its in origins)
        if is_read and all(its.shape in enough for its in origins):
            probes = _spread(feature, sorted({mark for its in origins for mark in its.marks}))
        else:
            self.tabulated[j] = True
            probes = _every_value(
                feature, min(MOST_TABULATED, MOST_CELLS // len(self.origins)), is_read
            )
        if is_read:
            probes = probes[(low <= probes) & (probes <= high)]
        self.low[j], self.high[j] = probes.min(initial=np.inf), probes.max(initial=-np.inf)
        return probes if len(probes) else np.array([feature.high])

    def land(self, values: list[np.ndarray]) -> np.ndarray:
        """Row i holds where the i-th value of every feature lands, since none affects another."""
        count = max(map(len, values))
        filled = (its if len(its) else self.probes[j][:1] for j, its in enumerate(values))
        return self._encode(np.column_stack([np.resize(its, count) for its in filled]))

    def landings_of(self, column: int) -> np.ndarray:
        return self.landings[: len(self.probes[self.owners[column]]), column]

    def probe_at_steps(self) -> None:
        """Adds the values on either side of each step, so that each stair's ends are probes."""
        turns = [np.empty((0, 3))]
        for column in np.flatnonzero(self.owners != NO_FEATURE).tolist():
            j, landings = self.owners[column], self.landings_of(column)
            exact = self.schema.categorical[j] or self.tabulated[j]
            if self.origins[column].shape is Shape.STEPS and not exact:
                below = np.flatnonzero(differs(landings[:-1], landings[1:]))
                between = np.fmin(landings[below], landings[below + 1])
                turns.append(np.column_stack([np.full(len(below), column), between, below]))
        columns, thresholds, below = np.concatenate(turns).T
        if len(columns):
            columns, never = columns.astype(int), np.zeros(len(columns), bool)
            ends = np.array(self.sharpened(columns, thresholds, below.astype(int), never))
            for j in np.unique(self.owners[columns]).tolist():
                self.probes[j] = np.union1d(self.probes[j], ends[:, self.owners[columns] == j])
            self.landings = self.land(self.probes)

    def sharpened(
        self, columns: np.ndarray, thresholds: np.ndarray, below: np.ndarray, blank_left: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For tests that turn after probe `below`, the last value before and the first after."""
        features = self.owners[columns]
        order = [np.flatnonzero(features == j) for j in range(len(self.schema))]
        place, low, high, step = np.zeros(len(columns), int), *np.empty((3, len(columns)))
        for j, tests in enumerate(order):
            low[tests], high[tests] = self.probes[j][below[tests]], self.probes[j][below[tests] + 1]
            step[tests] = (
                1 if self.schema.whole[j] else finest_step(self.schema.features[j]) / SPARE_DIGITS
            )
        at_low, at_high = self.landings[below, columns], self.landings[below + 1, columns]
        low_goes_left = goes_left(at_low, thresholds, blank_left)
        with np.errstate(all="ignore"):
            guess = low + (high - low) * (thresholds - at_low) / (at_high - at_low)
        fine = FINE * np.maximum(self.schema.span[features], np.maximum(np.abs(low), np.abs(high)))
        whole = self.schema.whole[features]
        for attempt in range(MOST_HALVINGS):
            middle = (low + high) / 2
            # A value that an answer may take is tried as it is, so that its side is certain.
            sayable = np.round(middle / step) / np.round(1 / step)
            inside = (low < sayable) & (sayable < high)
            open_ = (inside | ((high - low > 3 * fine) & ~whole)) & ~self.tabulated[features]
            if not open_.any():
                break
            # Most transforms are straight lines, for which two tries are enough.
            near = guess + (2 * attempt - 1) * fine
            near = np.where(whole, np.floor(guess) + attempt, near)
            middle = np.where(
                (attempt < 2) & (low < near) & (near < high),
                near,
                np.where(inside, sayable, middle),
            )
            order = [tests[open_[tests]] for tests in order]
            for tests in order:
                place[tests] = np.arange(len(tests))
            landed = self.land([middle[tests] for tests in order])[place * open_, columns]
            like_low = goes_left(landed, thresholds, blank_left) == low_goes_left
            low = np.where(open_ & like_low, middle, low)
            high = np.where(open_ & ~like_low, middle, high)
        return low, high


def goes_left(inputs: np.ndarray, thresholds: np.ndarray, blank_left: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(inputs), blank_left, inputs <= thresholds)


def _spread(feature: Feature, marks: list[float]) -> np.ndarray:
    """Even steps, longer and longer ones beyond the range, and values at and between the marks."""
    grain, at = finest_step(feature), np.array(marks)
    span = max(feature.high - feature.low, grain)
    even = to_multiple(np.linspace(feature.low, feature.high, EVEN_PROBES), grain)
    beside = grain * np.array([[-1], [-1 / SPARE_DIGITS], [0], [1 / SPARE_DIGITS], [1]])
    return _storable(feature, [
        [feature.low, feature.high, 0], even,
        feature.low - span * BEYOND, feature.high + span * BEYOND,
        (at[:-1] + at[1:]) / 2, (at + beside).ravel(), (to_multiple(at, grain) + beside).ravel(),
    ])  # fmt: skip


def _every_value(feature: Feature, most: int, is_read: bool) -> np.ndarray:
    """All on its grain, or none if they are too many. Unread steps get only the training range."""
    grain = finest_step(feature)
    first, last = np.ceil(feature.low / grain - 0.01), np.floor(feature.high / grain + 0.01)
    if last - first >= most:
        return np.empty(0)
    more = 3 * (last - first) if is_read and 7 * (last - first) < min(WIDER_TABLE, most) else 0
    return _storable(
        feature, [to_multiple(np.arange(first - more, last + more + 1) * grain, grain)]
    )


def _storable(feature: Feature, parts: list) -> np.ndarray:
    values = np.clip(np.concatenate(parts), *feature.dtype_bounds)
    if feature.single_precision:
        values = values.astype(np.float32).astype(float)
    return np.unique(np.round(values) if feature.kind == "whole" else values)
