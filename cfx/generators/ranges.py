"""A last step for any search: how far each changed number may go on, with all of them varying.

"duration: 26 or less" can be acted on, where "26" can hardly be hit.
"""

import numpy as np

from cfx.blackbox.forms.form import Form
from cfx.problem.problem import Problem, Search
from cfx.table.distance import differs, first_occurrences

MOST_ANSWERS = 20  # the rest keep their single values
PROOF_WORK = 1_000_000
SAMPLES, MOST_CORNERS, MOST_ROUNDS = 48, 16, 4
NEAR_BIAS = 2  # the power that draws half of the samples towards the answer


def with_ranges(search: Search, problem: Problem, on_form: bool) -> Search:
    yield from search
    space, answers = problem.space, problem.answers
    if not len(answers) or problem.out_of_time:
        return
    boxes = [_Box(problem, row) for row in answers[:MOST_ANSWERS]]
    for box in boxes if space.has_rules else ():
        for _ in range(MOST_ROUNDS):
            rows = box.samples()
            if not box.cut_off(rows[~space.obeys_rules(rows)]):
                break
        else:
            box.far = box.near.copy()
    form = problem.training.form() if on_form and not space.limits.consequences else None
    if form and form.scores_any_value and form.knows(problem.form_inputs()):
        _prove(problem, form, boxes)
        problem.range_check = "proved"
    else:
        yield from _sample(problem, boxes)
        problem.range_check = "sampled"
    problem.ranges = np.vstack([*(box.far for box in boxes), answers[MOST_ANSWERS:]])


class _Box:
    """From an answer onwards, away from the query, at first as far as the constraints allow."""

    def __init__(self, problem: Problem, near: np.ndarray) -> None:
        space = problem.space
        self.problem, self.near, self.far = problem, near, near.copy()
        self._moves = np.where(space.schema.categorical, 0, np.nan_to_num(near - problem.x))
        self.ladders = {}  # each number's round values, from the answer's on
        for j in np.flatnonzero(self._moves).tolist():
            sign, values = int(np.sign(self._moves[j])), space.values_of(j)
            onward = values[sign * values > sign * near[j]][::sign]
            for edge in space.limits.gaps[j][:, int(sign < 0)] if j in space.limits.gaps else ():
                onward = (
                    onward[sign * onward <= sign * edge]
                    if sign * edge >= sign * near[j]
                    else onward
                )
            self.ladders[j] = np.append(near[j], onward)
            self.far[j] = self.ladders[j][-1]

    def pull_back(self, j: int, limit: float, *, inclusive: bool) -> None:
        distances, most = np.abs(self.ladders[j] - self.near[j]), abs(limit - self.near[j])
        count = np.searchsorted(distances, most, "right" if inclusive else "left")
        self.ladders[j] = self.ladders[j][: max(count, 1)]
        self.far[j] = self.ladders[j][-1]

    def samples(self) -> np.ndarray:
        """Corners, an even spread along the diagonal, and random rows."""
        numbers = [j for j in self.ladders if self.far[j] != self.near[j]]
        if not numbers:
            return np.empty((0, len(self.near)))
        rng, size = self.problem.rng, len(numbers)
        corners = np.arange(min(2**size, MOST_CORNERS))[:, None] >> np.arange(size) & 1
        diagonal = np.linspace(0, 1, SAMPLES)[:, None].repeat(size, axis=1) ** NEAR_BIAS
        shares = np.vstack([corners, np.eye(size), diagonal, rng.random((SAMPLES, size))])
        rows = np.tile(self.near, (len(shares), 1))
        for j, its in zip(numbers, shares.T, strict=True):
            rows[:, j] = self.ladders[j][np.round(its * (len(self.ladders[j]) - 1)).astype(int)]
        return rows[first_occurrences(rows)][1:]  # the first is the answer itself

    def cut_off(self, failures: np.ndarray) -> bool:
        """Each is shut out along the number in which it lies furthest. True if there were any."""
        numbers = list(self.ladders)
        out = (failures[:, numbers] - self.near[numbers]) / self._moves[numbers]
        for i in np.argsort(out.max(axis=1, initial=0), kind="stable"):
            if (out[i] <= (self.far - self.near)[numbers] / self._moves[numbers]).all():
                j = numbers[out[i].argmax()]
                self.pull_back(j, failures[i, j], inclusive=False)
        return bool(len(failures))


def _prove(problem: Problem, form: Form, boxes: list[_Box]) -> None:
    boxes = [box for box in boxes if differs(box.far, box.near).any()]
    if not boxes:
        return
    from cfx.generators.exact.question import question_of
    from cfx.generators.exact.reach import prove_reach  # Numba is slow to import
    from cfx.generators.exact.terms import WORK_LEFT

    # A forest's tie is exact, and a tie that wins is no close call.
    question = question_of(
        problem,
        form,
        problem.space,
        strict=form.link.name != "identity" or not form.link.classifies,
    )
    for box in boxes:
        features = np.flatnonzero(problem.space.changed(box.near))
        near = box.near[features]
        far = np.where(
            box.far[features] == near,
            near,
            box.far[features].clip(form.low[features], form.high[features]),
        )
        question.control[WORK_LEFT] = PROOF_WORK
        prove_reach(form.forest, question, features, near, far)
        for j, limit in zip(features.tolist(), far, strict=True):
            if j in box.ladders:
                box.pull_back(j, limit, inclusive=True)


def _sample(problem: Problem, boxes: list[_Box]) -> Search:
    """A box stands once a fresh sample of it has held."""
    for _ in range(MOST_ROUNDS):
        samples = [box.samples() for box in boxes]
        if not sum(map(len, samples)):
            return
        met = (yield np.concatenate(samples)).met
        verdicts = np.split(met, np.cumsum([len(rows) for rows in samples])[:-1])
        boxes = [
            box
            for box, rows, its in zip(boxes, samples, verdicts, strict=True)
            if box.cut_off(rows[~its])
        ]
    for box in boxes:
        box.far = box.near
