"""Relations that every training row keeps, written as rules. Chance must explain none."""

from collections.abc import Iterator
from itertools import combinations
from keyword import iskeyword

import numpy as np

from cfx.table.labels import spoken
from cfx.table.schema import Feature, Schema

FEWEST_ROWS = 50
SCREENED_ROWS = 2_000  # a relation is first tried on these, and then on all
MOST_COLUMNS = 150  # of each kind; in a wider table only the first are searched
BREAKS_EXPECTED = 25  # rows that would break it, if its columns had nothing to do with each other
SHARE_EXPECTED = 0.05
MOST_TERMS = 8
RESIDUAL_SHARE = 0.02  # of a column's deviation, below which others may add up to it
MOST_ORDERS = 12
PRODUCT_COLUMNS, PRODUCT_BAND, PRODUCT_GAIN = 40, 3.0, 5.0


def find_relations(schema: Schema, rows: np.ndarray) -> list[str]:
    if len(rows) < FEWEST_ROWS:
        return []
    usable = [
        j
        for j, f in enumerate(schema.features)
        if len(f.columns) == 1 and f.high > f.low and "`" not in str(f.name)
    ]
    numbers = [j for j in usable if not schema.categorical[j]][:MOST_COLUMNS]
    categories = [j for j in usable if schema.categorical[j]][:MOST_COLUMNS]
    table = _Columns(schema, rows)
    equations = list(table.equations(numbers))
    products = list(table.products(numbers[:PRODUCT_COLUMNS]))
    tied = {pair for columns, _ in equations for pair in combinations(sorted(columns), 2)}
    return (
        [text for _, text in equations]
        + products
        + table.orders(numbers, tied)
        + table.implications(categories, numbers)
    )


def _name(feature: Feature) -> str:
    name = str(feature.name)
    return name if name.isidentifier() and not iskeyword(name) and name != "then" else f"`{name}`"


class _Columns:
    def __init__(self, schema: Schema, rows: np.ndarray) -> None:
        self.schema, self.rows = schema, np.asfortranarray(rows)
        self.names = [_name(feature) for feature in schema.features]
        self.sample = rows[np.random.default_rng(0).permutation(len(rows))[:SCREENED_ROWS]]

    def equations(self, numbers: list[int]) -> Iterator[tuple[list[int], str]]:
        """Sums and fixed rates. Each column is tried against those before it that stand alone."""
        numbers = [j for j in numbers if np.isnan(self.sample[:, j]).mean() < 0.5]
        complete = self.sample[:, numbers][~np.isnan(self.sample[:, numbers]).any(axis=1)]
        if len(complete) < max(FEWEST_ROWS, 2 * len(numbers)):
            return
        spread = complete.std(axis=0)
        standard = (complete - complete.mean(axis=0)) / np.where(spread, spread, 1)
        correlation, free = standard.T @ standard / len(complete), list[int]()
        for place in np.flatnonzero(spread).tolist():
            weights = (
                np.linalg.lstsq(correlation[np.ix_(free, free)], correlation[free, place])[0]
                if free
                else np.empty(0)
            )
            found = None
            if 1 - weights @ correlation[free, place] < RESIDUAL_SHARE**2:
                others = [numbers[i] for i in free]
                nearest = free[int(np.abs(correlation[free, place]).argmax())]
                signs = np.round(weights * spread[place] / spread[free])
                found = self._sum(numbers[place], others, signs) or self._rate(
                    numbers[place], numbers[nearest]
                )
            if found:
                yield found
            else:
                free.append(place)

    def _sum(self, j: int, others: list[int], signs: np.ndarray) -> tuple[list[int], str] | None:
        terms = [(other, sign) for other, sign in zip(others, signs, strict=True) if sign]
        if not 0 < len(terms) <= MOST_TERMS or np.abs(signs).max() > 1:
            return None
        sides = [
            [j, *(other for other, sign in terms if sign < 0)],
            [other for other, sign in terms if sign > 0],
        ]
        left, right = sorted(sides, key=len, reverse=True)
        gap = self.rows[:, left].sum(axis=1) - self.rows[:, right].sum(axis=1)
        words = [" + ".join(self.names[i] for i in sorted(side)) for side in (left, right)]
        return self._equation([*left, *right], np.ones(len(terms) + 1), gap, *words)

    def _rate(self, j: int, other: int) -> tuple[list[int], str] | None:
        both = self.rows[:, [j, other]][~np.isnan(self.rows[:, [j, other]]).any(axis=1)]
        fitted = np.polyfit(both[:, 1], both[:, 0], 1)[0]
        for rate in (float(f"{fitted:.{digits}g}") for digits in range(1, 13)):
            right = f"{rate!r} * {self.names[other]}"
            if found := self._equation(
                [j, other],
                np.array([1, abs(rate)]),
                both[:, 0] - rate * both[:, 1],
                self.names[j],
                right,
            ):
                return found
        return None

    def _equation(
        self, columns: list[int], sizes: np.ndarray, gap: np.ndarray, left: str, right: str
    ) -> tuple[list[int], str] | None:
        """If the two sides differ by a constant, give or take the rounding of their columns."""
        features = [self.schema.features[j] for j in columns]
        size = sizes @ [max(-f.low, f.high) for f in features]
        noise = size * (1e-6 if any(f.single_precision for f in features) else 1e-12)
        low, high = np.nanmin(gap), np.nanmax(gap)
        rounding = sizes @ [feature.resolution for feature in features] + 2 * noise
        deviation = np.nanstd(self.sample[:, columns], axis=0) @ sizes
        if high - low > min(rounding, RESIDUAL_SHARE * 5 * deviation) + 2 * noise:
            return None
        constant = float(f"{(low + high) / 2:.10g}") if abs(low + high) > 2 * noise else 0
        if high - low <= 2 * noise and noise < size * 1e-9:
            return (
                columns,
                f"{left} == "
                + (" + ".join(filter(None, [right, spoken(constant) if constant else ""])) or "0"),
            )
        margin = 10.0 ** np.floor(np.log10(max(high - low, noise)) - 1)
        low = np.floor((low - noise) / margin) * margin
        high = np.ceil((high + noise) / margin) * margin
        return (
            columns,
            f"{spoken(low)} <= {left}{f' - ({right})' if right else ''} <= {spoken(high)}",
        )

    def products(self, numbers: list[int]) -> Iterator[str]:
        """One column that stays near the product of two, as a total does near price times count."""
        with np.errstate(all="ignore"):
            logs = np.log(self.sample[:, numbers])
        positive = np.flatnonzero(
            (np.isfinite(logs).mean(axis=0) > 0.9) & (self.schema.low[numbers] >= 0)
        )
        logs = logs[:, positive][np.isfinite(logs[:, positive]).all(axis=1)]
        if len(logs) < FEWEST_ROWS or len(positive) < 3:
            return
        together = np.cov(logs.T)
        own = np.diag(together)
        apart = own[:, None] + own - 2 * together
        for c in range(len(positive)):
            left = apart[c][:, None] + apart[c] - own[c] + 2 * together
            gain = np.triu(np.minimum(apart[c][:, None], apart[c]) / np.maximum(left, 1e-18), 1)
            a, b = np.unravel_index(gain.argmax(), gain.shape)
            if gain[a, b] > PRODUCT_GAIN**2 and (
                text := self._product(*(numbers[positive[i]] for i in (c, a, b)))
            ):
                yield text

    def _product(self, total: int, first: int, second: int) -> str:
        with np.errstate(all="ignore"):
            ratios = self.rows[:, total] / (self.rows[:, first] * self.rows[:, second])
        low, high = np.nanmin(ratios), np.nanmax(ratios)
        if not 0 < high <= PRODUCT_BAND * low < np.inf:
            return ""
        step = 10.0 ** np.floor(np.log10(max(high - low, high * 1e-6)) - 1)
        product = f"{self.names[first]} * {self.names[second]}"
        low = spoken(np.floor(low / step - 1e-3) * step)
        high = spoken(np.ceil(high / step + 1e-3) * step)
        return f"{low} * {product} <= {self.names[total]} <= {high} * {product}"

    def orders(self, numbers: list[int], tied: set[tuple[int, int]]) -> list[str]:
        """One column never above another. A lowest value apart from the rest may be exempt."""
        found: dict[tuple[int, int], tuple[float, str]] = {}
        for high in numbers:
            feature, sample = self.schema.features[high], self.sample
            apart = len(feature.gaps) > 0 and feature.gaps[0, 0] == feature.low
            for exempt in (False, True)[: 1 + apart]:
                its = sample[sample[:, high] > feature.low] if exempt else sample
                for low in np.array(numbers)[
                    ~(its[:, numbers] > its[:, [high]]).any(axis=0)
                ].tolist():
                    if (
                        low == high
                        or (low, high) in found
                        or (min(low, high), max(low, high)) in tied
                    ):
                        continue
                    rows = self.rows[self.rows[:, high] > feature.low] if exempt else self.rows
                    by_chance = (its[:, low] > np.roll(its[:, high], 1)).mean()
                    telling = (
                        by_chance >= SHARE_EXPECTED and by_chance * len(rows) >= BREAKS_EXPECTED
                    )
                    if telling and not (rows[:, low] > rows[:, high]).any():
                        text = f"{self.names[low]} <= {self.names[high]}"
                        condition = f"if {self.names[high]} > {spoken(feature.low)} then " * exempt
                        # Where one column bounds another, it is reached now and then.
                        found[low, high] = (
                            by_chance + (rows[:, low] == rows[:, high]).any(),
                            condition + text,
                        )
        direct = [
            its
            for (a, b), its in found.items()
            if not any((a, c) in found and (c, b) in found for c in numbers)
        ]
        if len(direct) > MOST_ORDERS:  # such as the channels of a spectrum, which merely lie close
            direct = [its for its in direct if its[0] > 1]
        return [text for _, text in sorted(direct, reverse=True)[:MOST_ORDERS]]

    def implications(self, categories: list[int], numbers: list[int]) -> list[str]:
        """A level that always comes with another column's one level or value."""
        others = [*categories, *numbers]
        implied = dict[tuple[int, float], list[tuple[int, float]]]()
        for j in categories:
            counts = np.bincount(self.rows[self.rows[:, j] >= 0, j].astype(int))
            for level in np.flatnonzero(counts >= BREAKS_EXPECTED).tolist():
                members = np.flatnonzero(self.rows[:, j] == level)
                first = self.rows[np.ix_(members[:FEWEST_ROWS], np.array(others, int))]
                for other in np.array(others)[(first == first[0]).all(axis=0)].tolist():
                    cells = self.rows[:, other]
                    value = cells[members[0]]
                    blank = self.schema.categorical[other] and cells[members[0]] < 0
                    telling = len(members) * (cells != value).mean() >= BREAKS_EXPECTED
                    if other != j and not blank and telling and (cells[members] == value).all():
                        implied.setdefault((j, level), []).append((other, value))
        # Levels that all imply each other are tied to the first of them, not each to each.
        hub = {
            a: min([a, *(b for b in its if a in implied.get(b, ()))]) for a, its in implied.items()
        }
        return [
            f"if {self._is(*a)} then {self._is(*b)}"
            for a, its in implied.items()
            for b in its
            if (hub[a] == a and hub.get(b, b) in (a, b)) or b == hub[a]
        ]

    def _is(self, j: int, value: float) -> str:
        levels = self.schema.features[j].levels
        level = levels[int(value)] if levels else float(value)
        return (
            f"{self.names[j]} == {level if isinstance(level, bool) or not levels else str(level)!r}"
        )
