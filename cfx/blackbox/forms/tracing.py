"""Which feature lies behind each of a model's inputs, and where its values land.

A pipeline is never parsed. Values go through its own `transform`, which settles rounding too.
"""

import warnings
from collections.abc import Callable
from itertools import islice

import numpy as np

from cfx.blackbox.forms.ensemble import Unreadable
from cfx.errors import listing
from cfx.table.distance import differs
from cfx.table.grid import finest_step, round_values, to_multiple
from cfx.table.schema import Feature, Schema

NO_FEATURE = -1
EVEN_PROBES, MOST_SEEN_PROBES = 256, 1024
BEYOND = 4.0 ** np.arange(-3, 11)  # spans past the training range, where a user's range may reach
MOST_HALVINGS = 70
SPARE_DIGITS = 1000  # generators also try values with more decimals than the data has
FINE = 2e-15  # of a value's size: about ten steps of double precision

# From rows of features to the model's inputs. Each row starts from the real row that is named.
Encode = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Tracer:
    def __init__(
        self, schema: Schema, rows: np.ndarray, real: np.ndarray, encode: Encode, used: np.ndarray
    ) -> None:
        """`real` are the few of the training `rows` that `encode` knows. The model reads `used`."""
        self.schema, self._real, self._encode = schema, real, encode
        inner = [_inner_probes(feature, rows[:, j]) for j, feature in enumerate(schema.features)]
        self.owners = self._find_owners(inner, used)
        self.inner = inner
        self.probes, self.landings = self._widest(inner)

    def land(self, values: list[np.ndarray]) -> np.ndarray:
        """Row i holds where the i-th value of every feature lands, since none affects another."""
        count = max(map(len, values))
        columns = [
            np.resize(its if len(its) else self.inner[j], count) for j, its in enumerate(values)
        ]
        with warnings.catch_warnings(action="ignore"):
            return self._encode(np.column_stack(columns), np.zeros(count, int))

    def _find_owners(self, probes: list[np.ndarray], used: np.ndarray) -> np.ndarray:
        """Shuffle the features whose number has a given bit, then the others: which inputs move?"""
        rng, numbers = np.random.default_rng(0), np.arange(len(probes))
        count = 2 * max(map(len, probes))
        rows = np.column_stack([rng.permutation(np.resize(its, count)) for its in probes])
        # Real rows join in, since some inputs move only when a blank is filled.
        starts = np.concatenate([np.zeros(count, int), np.arange(len(self._real))])
        shuffled = np.vstack([rng.permuted(rows, axis=0), np.resize(rows, self._real.shape)])
        rows = np.vstack([rows, self._real])
        before = self._encode(rows, starts)

        def moved_by(chosen: np.ndarray) -> np.ndarray:
            moved = differs(self._encode(np.where(chosen, shuffled, rows), starts), before)
            return np.asarray(moved.any(axis=0))

        owners, moves = np.zeros(before.shape[1], int), np.zeros(before.shape[1], bool)
        for bit in range(max(1, int(numbers[-1]).bit_length())):
            has_bit = numbers >> bit & 1 == 1
            ones, zeros = moved_by(has_bit), moved_by(~has_bit)
            if len(mixed := np.intersect1d(np.flatnonzero(ones & zeros), used)):
                names = (
                    n for j, n in enumerate(self.schema.names) if moved_by(numbers == j)[mixed[0]]
                )
                raise Unreadable(
                    f"a step of its pipeline mixes columns ({listing(islice(names, 3))})"
                )
            owners, moves = owners | ones << bit, moves | ones | zeros
        return np.where(moves & (owners < len(probes)), owners, NO_FEATURE)

    def _widest(self, inner: list[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
        """Probes past the training range too, on the sides where the pipeline takes them."""
        for sides in ((-1, 1), (1,)):
            probes = [
                _with_outer(feature, its, sides)
                for feature, its in zip(self.schema.features, inner, strict=True)
            ]
            try:
                return probes, self.land(probes)
            except Exception:  # such as a logarithm, or an encoder that knows its values
                continue
        return inner, self.land(inner)

    def landings_of(self, column: int) -> np.ndarray:
        return self.landings[: len(self.probes[self.owners[column]]), column]

    def sharpened(
        self, columns: np.ndarray, thresholds: np.ndarray, below: np.ndarray, blank_left: np.ndarray
    ) -> np.ndarray:
        """For tests that turn after probe `below`, the last value that goes that probe's way."""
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
            open_ = inside | ((high - low > 3 * fine) & ~whole)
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
            low, high = (
                np.where(open_ & like_low, middle, low),
                np.where(open_ & ~like_low, middle, high),
            )
        return np.where(whole, (low + high) / 2, low)


def goes_left(inputs: np.ndarray, thresholds: np.ndarray, blank_left: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(inputs), blank_left, inputs <= thresholds)


def _inner_probes(feature: Feature, seen: np.ndarray) -> np.ndarray:
    if feature.kind == "categorical":
        return np.arange(len(feature.levels), dtype=float)
    seen = np.unique(seen[~np.isnan(seen)])
    even = to_multiple(np.linspace(feature.low, feature.high, EVEN_PROBES), finest_step(feature))
    probes = [
        *seen[:: len(seen) // MOST_SEEN_PROBES + 1],
        *even,
        *round_values(feature, feature.low, feature.high),
    ]
    return _storable(
        feature, np.clip([feature.low, *probes, feature.high], feature.low, feature.high)
    )


def _with_outer(feature: Feature, inner: np.ndarray, sides: tuple[int, ...]) -> np.ndarray:
    if feature.kind == "categorical":
        return inner
    span = max(feature.high - feature.low, finest_step(feature))
    outer = [(feature.high if side > 0 else feature.low) + side * span * BEYOND for side in sides]
    return _storable(feature, np.concatenate([inner, *outer]))


def _storable(feature: Feature, values: np.ndarray) -> np.ndarray:
    values = np.clip(values, *feature.dtype_bounds)
    if feature.single_precision:
        values = values.astype(np.float32).astype(float)
    return np.unique(np.round(values) if feature.kind == "whole" else values)
