"""Looks for declined rows inside the ranges of a model that cannot be read.

A random sample seldom hits a hole, which needs several numbers in their dips at once. So each
number is also scanned from the weakest row so far, until no weaker one turns up.
"""

import numpy as np

from cfx.engine.ladders import Ladders
from cfx.problem.problem import Problem, Search

MOST_ROUNDS = 8
SCANNED = 100  # values of each number, in each round
NEAR_BIAS = 1.5  # the power that draws them towards the answer


def hunt_for_holes(problem: Problem, ladders: Ladders) -> Search:
    """Shortens the ladders, until a round finds neither a hole nor a weaker row."""
    count, weakest = len(ladders.near), ladders.near.copy()
    margins, failed, unsure = np.full(count, np.inf), np.ones(count, bool), np.ones(count, bool)
    for _ in range(MOST_ROUNDS):
        parts = ladders.samples(failed, problem.rng), _scans(problem, ladders, weakest, unsure)
        rows, owners = map(np.concatenate, zip(*parts, strict=True))
        if not len(rows):
            return
        outcome = yield rows
        ladders.cut_off(failed, rows, owners, outcome.met)
        margins[_are_beyond(weakest, ladders, np.arange(count))] = np.inf
        weakest = np.where((weakest - ladders.far) * ladders.moves > 0, ladders.far, weakest)
        progress = np.where(_are_beyond(rows, ladders, owners), np.inf, outcome.progress)
        for answer in np.flatnonzero(unsure).tolist():
            its = np.where(owners == answer, progress, np.inf)
            row, before = rows[its.argmin()], weakest[answer].copy()
            if its.min() < margins[answer]:
                weakest[answer], margins[answer] = row, its.min()
            has_moved = (weakest[answer] != before)[ladders.lengths[answer] > 0]
            unsure[answer] = failed[answer] or (len(has_moved) > 1 and has_moved.any())
    ladders.limit_to(np.where(failed[:, None], ladders.near, ladders.far))


def _are_beyond(rows: np.ndarray, ladders: Ladders, owners: np.ndarray) -> np.ndarray:
    return ((rows - ladders.far[owners]) * ladders.moves[owners] > 0).any(axis=1)


def _scans(
    problem: Problem, ladders: Ladders, starts: np.ndarray, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each number alone, also between its round values; and the answer of each row."""
    answers, numbers = np.nonzero(ladders.lengths * wanted[:, None])
    near, far = ladders.near[answers, numbers, None], ladders.far[answers, numbers, None]
    domains = problem.space.allowed.domains[numbers, None]
    shares = ((np.arange(SCANNED) + problem.rng.random()) / SCANNED) ** NEAR_BIAS
    grains, scales = domains["grain"], domains["scale"]
    steps = np.round((far - near) * shares / np.where(grains > 0, grains, 1))
    listed = ladders.rungs(answers, numbers, shares)  # for a number that has only certain values
    values = np.where(grains > 0, np.round((near + steps * grains) * scales) / scales, listed)
    values = values.clip(np.minimum(near, far), np.maximum(near, far))
    fresh = np.diff(values, prepend=np.inf) != 0
    scans = np.nonzero(fresh)[0]
    rows = starts[answers[scans]]
    rows[np.arange(len(rows)), numbers[scans]] = values[fresh]
    return rows, answers[scans]
