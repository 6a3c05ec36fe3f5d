"""Proposals that make a good row cheaper, or split a step that jumps over a narrow target."""

import numpy as np

from cfx.generators.base import places_within
from cfx.generators.frontier.board import Board
from cfx.table.grid import nearest_of, round_step, to_multiple

MOST_LENGTHS = 16  # of shortened rows, for each order of undoing
FEWEST_RUNGS = 3
CROWDING = 1.5  # the power that draws rungs towards the present value
TRADE_DRIFT, TRADE_SPREAD = -0.1, 0.5  # of the log of the factor by which a move is rescaled
TRADES_DRAWN = 3  # for each one wanted, since only the cheaper ones are kept
SPLIT_INTO = 20
TOO_NARROW = 1e-9  # of a feature's range


def fewer_changes(board: Board, position: int, usefulness: np.ndarray) -> np.ndarray:
    """For a row of many changes: with more and more of the least useful ones undone."""
    problem, row = board.problem, board.rows[position]
    changes = np.flatnonzero(problem.space.changed(row))
    orders = [
        np.lexsort((problem.terms(row)[changes], usefulness[changes])),
        np.argsort(problem.terms(row)[changes], kind="stable"),
        problem.rng.permutation(len(changes)),
    ]
    undo = np.unique(np.linspace(2, len(changes) - 1, MOST_LENGTHS).astype(int))[:, None]
    kept = np.vstack([np.argsort(order) >= undo for order in orders])
    rows = np.tile(row, (len(kept), 1))
    rows[:, changes] = np.where(kept, row[changes], problem.x[changes])
    return rows


def bolder(board: Board, position: int, count: int) -> np.ndarray:
    """Some of the row's changes undone, and the other numbers pushed on to their limits."""
    problem, row = board.problem, board.rows[position]
    space = problem.space
    changes = np.flatnonzero(space.changed(row))
    if len(changes) < 2:
        return board.rows[:0]
    pushed = row.copy()
    for j in changes[~space.schema.categorical[changes]]:
        pushed[j] = space.values[j][-1 if row[j] > space.x[j] else 0]
    places = problem.rng.random((count, len(changes))).argsort(axis=1)
    kept = places < problem.rng.integers(1, len(changes), (count, 1))
    rows = np.tile(space.x, (count, 1))
    rows[:, changes] = np.where(kept, pushed[changes], space.x[changes])
    return rows


def pulled_back(board: Board, position: int, rungs: int) -> np.ndarray:
    """Numeric changes moved towards the query: each alone, and traded against each other."""
    problem, row = board.problem, board.rows[position]
    space = problem.space
    numeric = np.flatnonzero(space.changed(row) & ~space.schema.categorical & ~np.isnan(space.x))
    rungs = max(FEWEST_RUNGS, rungs // max(1, len(numeric)))
    ladders = []
    for j in numeric:
        values = space.values[j]
        between = values[(values - row[j]) * (values - space.x[j]) < 0]
        between = between[::-1] if row[j] > space.x[j] else between
        if len(between) > rungs:
            between = between[
                ((np.arange(rungs) / (rungs - 1)) ** CROWDING * (len(between) - 1)).astype(int)
            ]
        ladders.append(between)
    sizes = [len(ladder) for ladder in ladders]
    rows = row[None].repeat(sum(sizes), axis=0)
    if ladders:
        rows[np.arange(len(rows)), numeric.repeat(sizes)] = np.concatenate(ladders)
    if len(numeric) < 2:
        return rows
    start, count = space.x[numeric], rungs * len(numeric)
    trades = start + (row[numeric] - start) * np.exp(
        problem.rng.normal(TRADE_DRIFT, TRADE_SPREAD, (TRADES_DRAWN * count, len(numeric)))
    )
    for column, j in enumerate(numeric):
        trades[:, column] = nearest_of(space.values[j], trades[:, column])
    price = problem.weights[numeric] / space.schema.span[numeric]
    trades = trades[np.abs(trades - start) @ price < np.abs(row[numeric] - start) @ price][:count]
    traded = row[None].repeat(len(trades), axis=0)
    traded[:, numeric] = trades
    return np.concatenate([rows, traded])


def across_the_target(board: Board, count: int) -> np.ndarray:
    """Values between two rows that differ in one number and lie on either side of a range."""
    problem = board.problem
    schema = problem.space.schema
    sides = np.sign(board.margins[:, :2]).clip(max=0) @ [1, -1]
    over = np.flatnonzero(sides == -sides[0])
    over = over[np.lexsort((board.shortfall(board.margins[over]), board.size[over]))]
    parts = [board.rows[:0]]
    for position in over[places_within(board.sets[over]) == 0][:count]:
        row = board.rows[position]
        unlike = (board.rows != row) & ~(np.isnan(board.rows) & np.isnan(row))
        short = np.flatnonzero((sides == sides[0]) & (unlike.sum(axis=1) == 1))
        short = short[~schema.categorical[unlike[short].argmax(axis=1)]]
        features = unlike[short].argmax(axis=1)
        gaps = board.rows[short, features] - row[features]
        if not len(short) or np.isnan(gaps).all():
            parts.append(board.undone(position))
            continue
        nearest = np.nanargmin(np.abs(gaps) / schema.span[features])
        j, gap = features[nearest], gaps[nearest]
        if abs(gap) > TOO_NARROW * schema.span[j]:
            parts.append(np.tile(row, (SPLIT_INTO + 1, 1)))
            parts[-1][:, j] = to_multiple(
                row[j] + gap * np.linspace(0, 1, SPLIT_INTO + 1), round_step(abs(gap) / SPLIT_INTO)
            )
    return problem.space.snap(np.concatenate(parts))
