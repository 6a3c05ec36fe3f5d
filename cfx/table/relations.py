"""Relations that the training rows keep, written as rules. Chance must explain none."""

from collections.abc import Iterator
from itertools import combinations
from keyword import iskeyword

import numpy as np

from cfx.table.labels import spoken
from cfx.table.offsets import DAYS_IN_YEAR, hard_edge, ordered_pairs
from cfx.table.schema import Feature, Schema

FEWEST_ROWS = 50
SCREENED_ROWS = 2_000  # a relation is first tried on these, and then on all
MOST_COLUMNS = 150  # of each kind; in a wider table only the first are searched
BREAKS_EXPECTED = 25  # rows that would break it, if its columns had nothing to do with each other
SHARE_EXPECTED = 0.05
MOST_TERMS = 8
RESIDUAL_SHARE = 0.02  # of a column's deviation, below which others may add up to it
ROUGH_SHARE, TRIMMINGS = 0.2, 3  # a line this near is fitted again, without its worst rows
WILD = 3  # times a column's usual range, outside that range
MOST_ORDERS = 12
FAULTY_SHARE = 0.01
BREAKS_PER_FAULT = 10  # chance must explain this many times the rows that do break it
PRODUCT_COLUMNS, PRODUCT_BAND, PRODUCT_GAIN = 40, 3.0, 5.0


def find_relations(schema: Schema, rows: np.ndarray, *, lenient: bool = False) -> list[str]:
    """If `lenient`, a few faulty rows may break one, and an order may have an offset."""
    if len(rows) < FEWEST_ROWS:
        return []
    usable = [
        j
        for j, f in enumerate(schema.features)
        if len(f.columns) == 1 and f.high > f.low and "`" not in str(f.name)
    ]
    numbers = [j for j in usable if not schema.categorical[j]][:MOST_COLUMNS]
    categories = [j for j in usable if schema.categorical[j]][:MOST_COLUMNS]
    table = _Columns(schema, rows, FAULTY_SHARE * lenient)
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
    def __init__(self, schema: Schema, rows: np.ndarray, faulty: float) -> None:
        self.schema, self.rows, self.faulty = schema, np.asfortranarray(rows), faulty
        self.names = [_name(feature) for feature in schema.features]
        self.sample = rows[np.random.default_rng(0).permutation(len(rows))[:SCREENED_ROWS]]

    def _is_telling(self, expected: float, broken: int, rows: int) -> bool:
        """Whether so few of these rows break it, where chance would have `expected` do so."""
        return broken <= self.faulty * rows and expected >= max(
            BREAKS_EXPECTED, BREAKS_PER_FAULT * broken
        )

    def _bands(self, values: np.ndarray) -> Iterator[tuple[float, float]]:
        """From the least to the greatest value, and then without those that may be faulty."""
        values = values[~np.isnan(values)]
        yield values.min(), values.max()
        if faults := int(self.faulty * len(values)):
            kept = values[np.argsort(np.abs(values - np.median(values)))[:-faults]]
            near = np.abs(values - np.median(values)) <= np.ptp(kept)
            yield values[near].min(initial=kept.min()), values[near].max(initial=kept.max())

    def equations(self, numbers: list[int]) -> Iterator[tuple[list[int], str]]:
        """Sums and fixed rates. Each column is tried against those before it that stand alone."""
        numbers = [j for j in numbers if np.isnan(self.sample[:, j]).mean() < 0.5]
        complete = self.sample[:, numbers][~np.isnan(self.sample[:, numbers]).any(axis=1)]
        if len(complete) < max(FEWEST_ROWS, 2 * len(numbers)):
            return
        free = list[int]()
        for place in np.flatnonzero(np.ptp(complete, axis=0)).tolist():
            found, others = None, [numbers[i] for i in free]
            if free and (slopes := self._slopes(complete[:, free], complete[:, place])) is not None:
                nearest = int(np.abs(slopes * complete[:, free].std(axis=0)).argmax())
                found = self._sum(numbers[place], others, np.round(slopes))
                found = found or self._rate(numbers[place], others[nearest], slopes[nearest])
            if found:
                yield found
            else:
                free.append(place)

    def _slopes(self, others: np.ndarray, column: np.ndarray) -> np.ndarray | None:
        """Of a line through the other columns, if it leaves next to nothing unexplained."""
        kept = np.ones(len(column), bool)
        if self.faulty:  # a wild value would draw the line to itself
            both = np.column_stack([others, column])
            low, high = np.quantile(both, [2 * self.faulty, 1 - 2 * self.faulty], axis=0)
            wild = np.abs(both - both.clip(low, high)) > WILD * np.where(
                high > low, high - low, np.inf
            )
            kept = ~wild.any(axis=1) if wild.any(axis=1).mean() < 0.5 else kept
        for _ in range(TRIMMINGS if self.faulty else 1):
            centred, own = others - others[kept].mean(axis=0), column - column[kept].mean()
            scale = np.where(np.ptp(others[kept], axis=0), centred[kept].std(axis=0), 1)
            standard = centred[kept] / scale
            slopes = np.linalg.lstsq(standard.T @ standard, standard.T @ own[kept])[0] / scale
            misses = np.abs(own - centred @ slopes)
            if (misses[kept] ** 2).mean() < RESIDUAL_SHARE**2 * own[kept].var():
                return slopes
            if np.median(misses) > ROUGH_SHARE * own[kept].std():
                break
            kept &= misses <= np.quantile(misses, 1 - 2 * self.faulty)
        return None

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

    def _rate(self, j: int, other: int, slope: float) -> tuple[list[int], str] | None:
        both = self.rows[:, [j, other]][~np.isnan(self.rows[:, [j, other]]).any(axis=1)]
        gap = both[:, 0] - slope * both[:, 1]
        *_, (low, high) = self._bands(gap)
        sound = both[(low <= gap) & (gap <= high)]
        if not np.ptp(sound[:, 1]):  # a column that is nearly constant shows no rate
            return None
        fitted = np.polyfit(sound[:, 1], sound[:, 0], 1)[0]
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
        rounding = sizes @ [feature.resolution for feature in features] + 2 * noise
        deviation = np.nanstd(self.sample[:, columns], axis=0) @ sizes
        widest = min(rounding, RESIDUAL_SHARE * 5 * deviation) + 2 * noise
        if not (bands := [(low, high) for low, high in self._bands(gap) if high - low <= widest]):
            return None
        low, high = bands[0]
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
        bands = self._bands(np.minimum(ratios, np.finfo(np.float32).max))
        low, high = next((its for its in bands if 0 < its[1] <= PRODUCT_BAND * its[0]), (0, 0))
        if not high:
            return ""
        step = 10.0 ** np.floor(np.log10(max(high - low, high * 1e-6)) - 1)
        product = f"{self.names[first]} * {self.names[second]}"
        least = spoken(np.floor(low / step - 1e-3) * step)
        most = spoken(np.ceil(high / step + 1e-3) * step)
        return f"{least} * {product} <= {self.names[total]} <= {most} * {product}"

    def orders(self, numbers: list[int], tied: set[tuple[int, int]]) -> list[str]:
        """One column never above another. A lowest value apart from the rest may be exempt."""
        found = self._offsets(numbers, tied) if self.faulty else {}
        for high in numbers:
            feature, sample = self.schema.features[high], self.sample
            apart = len(feature.gaps) > 0 and feature.gaps[0, 0] == feature.low
            for exempt in (False, True)[: 1 + apart]:
                its = sample[sample[:, high] > feature.low] if exempt else sample
                below = (its[:, numbers] > its[:, [high]]).sum(axis=0) <= 2 * self.faulty * len(its)
                for low in np.array(numbers)[below].tolist():
                    if (
                        low == high
                        or (low, high) in found
                        or (min(low, high), max(low, high)) in tied
                    ):
                        continue
                    lows, highs = self.rows[:, low], self.rows[:, high]
                    counted = highs > feature.low if exempt else np.ones(len(highs), bool)
                    by_chance, count = (
                        (its[:, low] > np.roll(its[:, high], 1)).mean(),
                        counted.sum(),
                    )
                    broken = (lows > highs)[counted].sum()
                    if by_chance >= SHARE_EXPECTED and self._is_telling(
                        by_chance * count, broken, count
                    ):
                        text = f"{self.names[low]} <= {self.names[high]}"
                        condition = f"if {self.names[high]} > {spoken(feature.low)} then " * exempt
                        # Where one column bounds another, it is reached now and then.
                        found[low, high] = (
                            by_chance + (lows == highs)[counted].any(),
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

    def _offsets(
        self, numbers: list[int], tied: set[tuple[int, int]]
    ) -> dict[tuple[int, int], tuple[float, str]]:
        """One column at least a fixed amount below another, as a career is below an age."""
        found, features = {}, self.schema.features
        for low, high, rate in ordered_pairs(self.sample, numbers):
            if rate == DAYS_IN_YEAR and "day" not in self.names[low].lower():
                continue  # too many pairs of a large amount and a small one would fit
            lows, highs = self.rows[:, low], self.rows[:, high]
            step = max(features[low].resolution / rate, features[high].resolution)
            edge = hard_edge(highs - lows / rate, step, self.faulty)
            if not edge or (min(low, high), max(low, high)) in tied:
                continue
            shuffled = np.roll(self.sample[:, high], 1) - self.sample[:, low] / rate
            by_chance, broken = (
                (shuffled < edge).mean(),
                (highs - lows / rate < edge - step / 2).sum(),
            )
            if by_chance >= SHARE_EXPECTED and self._is_telling(
                by_chance * len(lows), broken, len(lows)
            ):
                bound = f"{self.names[high]} {'-' if edge > 0 else '+'} {spoken(abs(edge))}"
                bound = bound if rate == 1 else f"{rate} * ({bound})"
                found[low, high] = 1 + by_chance, f"{self.names[low]} <= {bound}"
        return found

    def implications(self, categories: list[int], numbers: list[int]) -> list[str]:
        """A level that always comes with another column's one level or value."""
        others = [*categories, *numbers]
        implied = dict[tuple[int, float], list[tuple[int, float]]]()
        for j in categories:
            counts = np.bincount(self.rows[self.rows[:, j] >= 0, j].astype(int))
            for level in np.flatnonzero(counts >= BREAKS_EXPECTED).tolist():
                members = np.flatnonzero(self.rows[:, j] == level)
                first = np.sort(
                    self.rows[np.ix_(members[:FEWEST_ROWS], np.array(others, int))], axis=0
                )
                usual = first[len(first) // 2]
                alike = (first != usual).mean(axis=0) <= 6 * self.faulty
                for other, value in zip(
                    np.array(others)[alike].tolist(), usual[alike], strict=True
                ):
                    unlike, blank = (
                        self.rows[:, other] != value,
                        self.schema.categorical[other] and value < 0,
                    )
                    expected, broken = len(members) * unlike.mean(), unlike[members].sum()
                    if (
                        other != j
                        and not blank
                        and self._is_telling(expected, broken, len(members))
                    ):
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
