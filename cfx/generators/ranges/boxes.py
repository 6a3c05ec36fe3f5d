"""Compiled: for each answer, a box of round values from the answer onwards, away from the query."""

from typing import NamedTuple

import numpy as np

from cfx.compiling import compiled, inlined
from cfx.constraints.space import Space

SAMPLES, MOST_CORNERS = 48, 16
NEAR_BIAS = 2  # the power that draws half of the samples towards the answer
HASH_FACTOR = 1_000_003


class Boxes(NamedTuple):
    """A changed number's ladder has the answer's value as rung 0, and `lengths` more rungs."""

    near: np.ndarray  # the answers; this and the next four have a row for each
    far: np.ndarray
    moves: np.ndarray  # from the query
    firsts: np.ndarray  # where in `values` rung 1 is
    lengths: np.ndarray
    values: np.ndarray

    @classmethod
    def widest(cls, space: Space, answers: np.ndarray) -> "Boxes":
        """As far as the constraints allow, without crossing a gap."""
        values, starts = space.all_values
        firsts, lengths = np.zeros((2, *answers.shape), np.int64)
        moves = np.where(space.schema.categorical, 0, answers - space.x)
        boxes = cls(answers.copy(), answers.copy(), moves, firsts, lengths, values)
        _widen(boxes, starts, *space.limits.all_gaps)
        return boxes

    def samples(
        self, wanted: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Corners, an even spread along the diagonal, and random rows; and the box of each."""
        most = int(np.count_nonzero(self.lengths, axis=1).max())
        return _samples(self, wanted, rng.random((SAMPLES, most)))

    def cut_off(
        self, failed: np.ndarray, rows: np.ndarray, owners: np.ndarray, held: np.ndarray
    ) -> None:
        """Shuts out the rows that have not held, and notes in `failed` which boxes had any."""
        _cut_off(self, failed, rows, owners, held)

    def limit_to(self, far: np.ndarray) -> None:
        _limit_to(self, far)


@inlined
def _rung(boxes: Boxes, box: int, j: int, rung: int) -> float:
    if not rung:
        return boxes.near[box, j]
    return boxes.values[boxes.firsts[box, j] + (rung - 1 if boxes.moves[box, j] > 0 else 1 - rung)]


@inlined
def _pull_back(boxes: Boxes, box: int, j: int, limit: float) -> None:
    """To the last rung that is not beyond the limit."""
    sign, length = np.sign(boxes.moves[box, j]), boxes.lengths[box, j]
    while length and sign * _rung(boxes, box, j, length) > sign * limit:
        length -= 1
    boxes.lengths[box, j], boxes.far[box, j] = length, _rung(boxes, box, j, length)


@compiled
def _widen(boxes: Boxes, starts: np.ndarray, gaps: np.ndarray, gap_starts: np.ndarray) -> None:
    for box in range(len(boxes.near)):
        for j in range(len(starts) - 1):
            near, move = boxes.near[box, j], boxes.moves[box, j]
            if not 0 < abs(move) < np.inf:
                continue
            sign, length, limit = np.sign(move), 0, np.inf
            for at in range(starts[j], starts[j + 1]):
                length += sign * boxes.values[at] > sign * near
            boxes.lengths[box, j] = length
            boxes.firsts[box, j] = starts[j + 1] - length if move > 0 else starts[j] + length - 1
            for gap in range(gap_starts[j], gap_starts[j + 1]):
                edge = sign * gaps[gap, 0 if move > 0 else 1]
                limit = min(limit, edge) if edge >= sign * near else limit
            _pull_back(boxes, box, j, sign * limit)


@compiled
def _limit_to(boxes: Boxes, far: np.ndarray) -> None:
    for box in range(len(far)):
        for j in range(far.shape[1]):
            _pull_back(boxes, box, j, far[box, j])


@compiled
def _samples(boxes: Boxes, wanted: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    width, room = boxes.near.shape[1], len(wanted) * (MOST_CORNERS + draws.shape[1] + 2 * SAMPLES)
    rows, owners, keys = np.empty((room, width)), np.empty(room, np.int64), np.empty(room, np.int64)
    numbers, count = np.empty(width, np.int64), 0
    for box in range(len(wanted)):
        size, first = 0, count
        for j in range(width):
            numbers[size] = j
            size += wanted[box] and boxes.lengths[box, j] > 0
        for sample in range(MOST_CORNERS + size + 2 * SAMPLES if size else 0):
            key = 0  # which is the answer's own
            for j in range(width):
                rows[count, j] = boxes.near[box, j]
            for place in range(size):
                j = numbers[place]
                rung = round(_share(sample, place, size, draws) * boxes.lengths[box, j])
                rows[count, j], key = _rung(boxes, box, j, rung), key * HASH_FACTOR + rung
            fresh = key != 0
            for earlier in range(first, count):
                fresh &= keys[earlier] != key
            owners[count], keys[count] = box, key
            count += fresh
    return rows[:count], owners[:count]


@inlined
def _share(sample: int, place: int, size: int, draws: np.ndarray) -> float:
    """How far along its ladder one of `size` numbers lies, in one of a box's samples."""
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
    boxes: Boxes, failed: np.ndarray, rows: np.ndarray, owners: np.ndarray, held: np.ndarray
) -> None:
    """The nearest failure goes first, along the number in which it lies furthest out."""
    for box in range(len(failed)):
        failed[box] = False
        while True:
            nearest, along, least = -1, 0, np.inf
            for i in range(len(rows)):
                if owners[i] != box or held[i]:
                    continue
                furthest, most = 0, 0.0
                for j in range(rows.shape[1]):
                    out = (rows[i, j] - boxes.near[box, j]) / boxes.moves[box, j]
                    if (rows[i, j] - boxes.far[box, j]) * boxes.moves[box, j] > 0:
                        most = np.inf  # it is shut out already
                        break
                    if out > most:
                        furthest, most = j, out
                if 0 < most < least:
                    nearest, along, least = i, furthest, most
            if nearest < 0:
                break
            failed[box] = True
            _pull_back(
                boxes, box, along, np.nextafter(rows[nearest, along], boxes.near[box, along])
            )
