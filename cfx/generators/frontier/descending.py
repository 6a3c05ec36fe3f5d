"""Spreads a move over many numbers, for the distances that do not count changes.

From several rows at once, it measures the model's slopes, takes the closest row that would meet the
target if they held everywhere, and goes part of the way there.
"""

from collections.abc import Generator

import numpy as np

from cfx.generators.frontier.board import Board
from cfx.problem.gradients import margins_in
from cfx.problem.target import Outcome
from cfx.solver.prices import cheapest_shares
from cfx.table.distance import as_rows, first_occurrences

STRIDES = (1.0, 0.7, 0.6, 0.5, 0.4, 0.3, 0.25, 0.2)  # shares of the way, one for each step
WIDEST_PROBE, PROBE_SHRINKS = 0.2, 0.5  # a share of the row's distance, and its factor each step
STRETCHES = 2.0 ** np.linspace(-1, 1, 9)  # of a row's move, to find where it meets the target
FINER_RUNGS, REFINEMENTS = 7, 3
ROUNDED_TO = 1e-3  # of the row's distance
COARSE_FROM = 0.25  # the same share, in one step of a number
SHORTEST = 1e-6  # share of a range, in place of a distance of 0

Steps = Generator[np.ndarray, Outcome, np.ndarray]


class Descent:
    def __init__(self, board: Board) -> None:
        self.board, self.space = board, board.problem.space
        space, self.objective = self.space, self.space.limits.objective
        values, starts = space.all_values
        self.numbers = numbers = space.numbers
        self.origin = space.x[numbers]
        # Round ends, since a range's own may be one person's value.
        self.low = np.minimum(values[starts[numbers]], self.origin)
        self.high = np.maximum(values[starts[numbers + 1] - 1], self.origin)
        self.resolutions = np.array([space.schema.features[j].resolution for j in numbers])
        self.finest = np.array([self._finest_move(j) for j in numbers.tolist()])

    def _finest_move(self, j: int) -> float:
        space = self.space
        if j in space.choices:
            return float(np.diff(np.union1d(space.values_of(j), space.x[j])).max())
        return space.limits.steps.get(j) or space.schema.features[j].resolution

    def thrifty_levels(self, count: int, bar: float) -> np.ndarray:
        """Rows that change only levels and fall short, but may leave the numbers little to do."""
        sheet, scored = self.board.sheet, self.board.scored[1:]
        notes = sheet.notes[scored]
        only_levels = ~self.space.changed(sheet.rows[scored])[:, self.numbers].any(axis=1)
        hopeful = only_levels & ~notes["good"] & (notes["merit"] > bar)
        left = notes["shortfall"][hopeful] / (sheet.notes["shortfall"][0] or 1)
        whole_way = 1 - bar if np.isfinite(bar) else self.objective.weights.sum()
        outlook = notes["moved"][hopeful] + whole_way * left**self.objective.power
        return sheet.rows[scored[hopeful][np.argsort(outlook, kind="stable")[:count]]]

    def answers_from(self, starts: np.ndarray) -> Steps:
        """Rows that just meet the target, with the levels of the rows that they start from."""
        rows, visited = starts, []
        for step, stride in enumerate(STRIDES):
            ends = yield from self._projected(rows, WIDEST_PROBE * PROBE_SHRINKS**step)
            rows = rows.copy()
            rows[:, self.numbers] += stride * (ends - rows[:, self.numbers])
            visited += [rows] if not step else []
        visited += [rows, rows.copy()]
        visited[-1][:, self.numbers] = ends
        return (yield from self._stretched(np.concatenate(visited)))

    def _margins(self, rows: np.ndarray) -> Steps:
        """Of each row, the least; NaN for one that the model may not be asked about."""
        space, least = self.space, np.full(len(rows), np.nan)
        asked = space.keeps(space.limits.own_program, space.completed(rows))
        if asked.any():
            outcome = yield self.board.for_scoring(rows[asked])
            if self.board.opinion:
                lowest = self.board.strict_margins(outcome).min(axis=1)
            else:
                lowest = margins_in(outcome, self.board.problem.goal)
            least[asked] = np.where(outcome.met, lowest, np.minimum(lowest, -1e-300))
        return least

    def _reach(self, rows: np.ndarray) -> np.ndarray:
        """For each row and number: the move of it alone that would be as long as all the row's."""
        power, spans = self.objective.power, self.objective.scales[self.numbers]
        weights, ranges = self.objective.weights[self.numbers], self.space.schema.span[self.numbers]
        terms = (np.abs(rows[:, self.numbers] - self.origin) / spans) ** power @ weights
        shares = (terms[:, None] / weights) ** (1 / power)
        return np.where(
            shares > 0, np.minimum(shares.clip(SHORTEST) * spans, ranges), WIDEST_PROBE * ranges
        )

    def _rounded(self, rows: np.ndarray) -> np.ndarray:
        step = np.maximum(
            10.0 ** np.floor(np.log10(ROUNDED_TO * self._reach(rows))), self.resolutions
        )
        values, scale = rows[:, self.numbers], np.round(1 / np.minimum(step, 1))
        rounded = np.round(np.round(values / step) * step * scale) / scale
        rounded = np.where(np.abs(values - self.origin) > step / 2, rounded, self.origin)
        rows = rows.copy()
        rows[:, self.numbers] = rounded.clip(self.low, self.high)
        return self.space.snap(rows)

    def _projected(self, rows: np.ndarray, width: float) -> Steps:
        """The numbers of the closest row beyond the plane that touches the margin at each row."""
        rows = self._rounded(rows)
        margins, slopes = yield from self._slopes(rows, width)
        values = rows[:, self.numbers]
        needed = (slopes * (values - self.origin)).sum(axis=1) - margins
        ways = np.where(slopes > 0, self.high, self.low) - self.origin
        gains = slopes * ways
        shares = self._shares(gains, ways, needed)
        others = np.delete(self.space.changed(rows), self.numbers, axis=1).sum(axis=1)
        if ((room := self.space.max_changes - others) < len(self.numbers)).any():
            gains *= np.argsort(np.argsort(-shares * gains, axis=1), axis=1) < room[:, None]
            shares = self._shares(gains, ways, needed)
        rows[:, self.numbers] = self.origin + shares * ways
        # Numbers with long steps are rounded first, and the others make up for it.
        coarse = self.finest > COARSE_FROM * self._reach(rows)
        coarse &= (~coarse & (gains > 0)).any(axis=1, keepdims=True)
        settled = np.where(coarse, self._rounded(rows)[:, self.numbers] - self.origin, 0)
        shares = self._shares(gains * ~coarse, ways, needed - (slopes * settled).sum(axis=1))
        return np.where(gains.any(axis=1)[:, None], self.origin + settled + shares * ways, values)

    def _slopes(
        self, rows: np.ndarray, width: float
    ) -> Generator[np.ndarray, Outcome, tuple[np.ndarray, np.ndarray]]:
        """Each row's margin, and its slope in each number: onward, where there is room."""
        values, each = rows[:, self.numbers], np.arange(len(self.numbers))
        size = np.maximum(width * self._reach(rows), self.finest)
        upward = np.where(
            values == self.origin, 2 * values <= self.low + self.high, values > self.origin
        )
        upward = np.where(upward, values + size <= self.high, values - size < self.low)
        probes = np.repeat(rows[:, None], len(each) + 1, axis=1)  # the last is the row itself
        probes[:, each, self.numbers] = (values + np.where(upward, size, -size)).clip(
            self.low, self.high
        )
        snapped = self.space.snap(probes.reshape(-1, rows.shape[1]))
        margins = (yield from self._margins(snapped)).reshape(len(rows), -1)
        moves = snapped.reshape(probes.shape)[:, each, self.numbers] - values
        rises = np.nan_to_num(margins[:, :-1] - margins[:, -1:])
        return np.nan_to_num(margins[:, -1]), rises / np.where(moves, moves, np.inf)

    def _shares(self, gains: np.ndarray, ways: np.ndarray, needed: np.ndarray) -> np.ndarray:
        features = self.board.sheet.features[self.numbers]
        return cheapest_shares(features, as_rows(gains), as_rows(np.abs(ways)), needed)

    def _stretched(self, rows: np.ndarray) -> Steps:
        """Each row with its numbers' moves scaled, by the least factor that meets the target."""
        rows, found = rows[first_occurrences(rows)], [rows[:0]]
        factors, shortest = np.tile(STRETCHES, (len(rows), 1)), np.zeros(len(rows))
        for _ in range(REFINEMENTS + 1):
            tried = np.repeat(rows[:, None], factors.shape[1], axis=1)
            moves = rows[:, None, self.numbers] - self.origin
            tried[:, :, self.numbers] = self.origin + factors[:, :, None] * moves
            tried = self._rounded(tried.reshape(-1, rows.shape[1]))
            met = ((yield from self._margins(tried)) >= 0).reshape(factors.shape)
            (hits,) = np.nonzero(met.any(axis=1))
            first = met[hits].argmax(axis=1)
            found.append(tried[hits * factors.shape[1] + first])
            if not len(hits):
                break
            rows, longest = rows[hits], factors[hits, first]
            shortest = np.where(first > 0, factors[hits, first - 1], shortest[hits])
            factors = np.linspace(shortest, longest, FINER_RUNGS + 1, axis=1)[:, 1:]
        return np.concatenate(found)
