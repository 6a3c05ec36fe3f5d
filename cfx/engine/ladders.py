"""Compiled: for each number that an answer changes, the round values that lie further on."""

from typing import NamedTuple

import numpy as np

from cfx.compiling import compiled, inlined
from cfx.constraints.allowed import Allowed
from cfx.constraints.space import Space

SAMPLES, MOST_CORNERS, EVEN_RUNGS = 48, 16, 200
NEAR_BIAS = 2  # the power that draws half of the samples towards the answer
HASH_FACTOR = 1_000_003


class Ladders(NamedTuple):
    """A changed number's ladder has the answer's value as rung 0, and `lengths` more rungs."""

    near: np.ndarray  # the answers; this and the next four have a row for each
    far: np.ndarray
    moves: np.ndarray  # from the query
    firsts: np.ndarray  # where in `values` rung 1 is
    lengths: np.ndarray
    values: np.ndarray

    @classmethod
    def longest(cls, space: Space, answers: np.ndarray) -> "Ladders":
        """As far as the constraints allow, without crossing a gap."""
        values, starts = space.all_values
        firsts, lengths = np.zeros((2, *answers.shape), np.int64)
        moves = np.where(space.schema.categorical, 0, answers - space.x)
        ladders = cls(answers.copy(), answers.copy(), moves, firsts, lengths, values)
        _lengthen(ladders, starts, space.allowed)
        return ladders

    @classmethod
    def between(cls, near: np.ndarray, far: np.ndarray, whole: np.ndarray) -> "Ladders":
        """For one answer: even rungs up to the given ends, whatever values the data has."""
        moves, values = np.nan_to_num(far - near), np.empty(0)
        firsts, lengths = np.zeros((2, *near.shape), np.int64)
        for j in np.flatnonzero(moves[0]):
            rungs = np.linspace(near[0, j], far[0, j], EVEN_RUNGS + 1)
            rungs = np.setdiff1d(rungs.round() if whole[j] else rungs, near[0, j])
            lengths[0, j] = len(rungs)
            firsts[0, j] = len(values) + (0 if moves[0, j] > 0 else len(rungs) - 1)
            values = np.append(values, rungs)
        return cls(near.copy(), far.copy(), moves, firsts, lengths, values)

    def samples(
        self, wanted: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Corners, an even spread along the diagonal, and random rows; and the answer of each."""
        most = int(np.count_nonzero(self.lengths, axis=1).max())
        return _samples(self, wanted, rng.random((SAMPLES, most)))

    def rungs(self, answers: np.ndarray, numbers: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """For each of some ladders, the values that lie these shares of the way along it."""
        at = answers, numbers, None
        rungs = np.round(shares * self.lengths[at]).astype(int)
        places = self.firsts[at] + np.where(self.moves[at] > 0, rungs - 1, 1 - rungs)
        return np.where(rungs, self.values.take(places, mode="clip"), self.near[at])

    def cut_off(
        self, failed: np.ndarray, rows: np.ndarray, owners: np.ndarray, held: np.ndarray
    ) -> None:
        """Shuts out the rows that have not held, and notes in `failed` which answers had any."""
        _cut_off(self, failed, rows, owners, held)

    def limit_to(self, far: np.ndarray) -> None:
        _limit_to(self, far)


@inlined
def _rung(ladders: Ladders, answer: int, j: int, rung: int) -> float:
    if not rung:
        return ladders.near[answer, j]
    return ladders.values[
        ladders.firsts[answer, j] + (rung - 1 if ladders.moves[answer, j] > 0 else 1 - rung)
    ]


@inlined
def _pull_back(ladders: Ladders, answer: int, j: int, limit: float) -> None:
    """To the last rung that is not beyond the limit."""
    sign, length = np.sign(ladders.moves[answer, j]), ladders.lengths[answer, j]
    while length and sign * _rung(ladders, answer, j, length) > sign * limit:
        length -= 1
    ladders.lengths[answer, j], ladders.far[answer, j] = length, _rung(ladders, answer, j, length)


@compiled
def _lengthen(ladders: Ladders, starts: np.ndarray, allowed: Allowed) -> None:
    for answer in range(len(ladders.near)):
        for j in range(len(starts) - 1):
            near, move = ladders.near[answer, j], ladders.moves[answer, j]
            if not 0 < abs(move) < np.inf:
                continue
            sign, length, limit = np.sign(move), 0, np.inf
            for at in range(starts[j], starts[j + 1]):
                length += sign * ladders.values[at] > sign * near
            ladders.lengths[answer, j] = length
            ladders.firsts[answer, j] = (
                starts[j + 1] - length if move > 0 else starts[j] + length - 1
            )
            pieces = allowed.pieces[allowed.domains[j].first_piece : allowed.domains[j].end_piece]
            for piece in range(
                len(pieces) if pieces[0, 0] == -np.inf else 0
            ):  # else they are listed
                edge = sign * pieces[piece, 1 if move > 0 else 0]
                limit = min(limit, edge) if edge >= sign * near else limit
            _pull_back(ladders, answer, j, sign * limit)


@compiled
def _limit_to(ladders: Ladders, far: np.ndarray) -> None:
    for answer in range(len(far)):
        for j in range(far.shape[1]):
            _pull_back(ladders, answer, j, far[answer, j])


@compiled
def _samples(
    ladders: Ladders, wanted: np.ndarray, draws: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    width, room = ladders.near.shape[1], len(wanted) * (MOST_CORNERS + draws.shape[1] + 2 * SAMPLES)
    rows, owners, keys = np.empty((room, width)), np.empty(room, np.int64), np.empty(room, np.int64)
    numbers, count = np.empty(width, np.int64), 0
    for answer in range(len(wanted)):
        size, first = 0, count
        for j in range(width):
            numbers[size] = j
            size += wanted[answer] and ladders.lengths[answer, j] > 0
        for sample in range(MOST_CORNERS + size + 2 * SAMPLES if size else 0):
            key = 0  # which is the answer's own
            for j in range(width):
                rows[count, j] = ladders.near[answer, j]
            for place in range(size):
                j = numbers[place]
                rung = round(_share(sample, place, size, draws) * ladders.lengths[answer, j])
                rows[count, j], key = _rung(ladders, answer, j, rung), key * HASH_FACTOR + rung
            fresh = key != 0
            for earlier in range(first, count):
                fresh &= keys[earlier] != key
            owners[count], keys[count] = answer, key
            count += fresh
    return rows[:count], owners[:count]


@inlined
def _share(sample: int, place: int, size: int, draws: np.ndarray) -> float:
    """How far along its ladder one of `size` numbers lies, in one of an answer's samples."""
    if sample < MOST_CORNERS:
        return 1.0 * (sample >> min(place, MOST_CORNERS) & 1)
    sample -= MOST_CORNERS + size
    if sample < 0:  # each number alone
        return 1.0 * (sample + size == place)
    return (
        (sample / (SAMPLES - 1)) ** NEAR_BIAS
        if sample < SAMPLES
        else draws[sample - SAMPLES, place]
    )


@compiled
def _cut_off(
    ladders: Ladders, failed: np.ndarray, rows: np.ndarray, owners: np.ndarray, held: np.ndarray
) -> None:
    """The nearest failure goes first, along the number in which it lies furthest out."""
    for answer in range(len(failed)):
        failed[answer] = False
        while True:
            nearest, along, least = -1, 0, np.inf
            for i in range(len(rows)):
                if owners[i] != answer or held[i]:
                    continue
                furthest, most = 0, 0.0
                for j in range(rows.shape[1]):
                    out = (rows[i, j] - ladders.near[answer, j]) / ladders.moves[answer, j]
                    if (rows[i, j] - ladders.far[answer, j]) * ladders.moves[answer, j] > 0:
                        most = np.inf  # it is shut out already
                        break
                    if out > most:
                        furthest, most = j, out
                if 0 < most < least:
                    nearest, along, least = i, furthest, most
            if nearest < 0:
                break
            failed[answer] = True
            _pull_back(
                ladders,
                answer,
                along,
                np.nextafter(rows[nearest, along], ladders.near[answer, along]),
            )
