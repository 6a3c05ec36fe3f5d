"""A last step for any search: how far each changed number may go on, with all of them varying.

"duration: 26 or less" can be acted on, where "26" can hardly be hit.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from cfx.blackbox.forms.form import Form
from cfx.problem.problem import Problem, Search

if TYPE_CHECKING:
    from cfx.generators.ranges.boxes import Boxes

MOST_ANSWERS = 20  # the rest keep their single values
PROOF_WORK = 1_000_000
MOST_ROUNDS = 4

Verdicts = Callable[[np.ndarray], None]


def with_ranges(search: Search, problem: Problem, on_form: bool) -> Search:
    yield from search
    space, answers = problem.space, problem.answers
    if not len(answers) or problem.out_of_time:
        return
    from cfx.generators.ranges.boxes import Boxes  # Numba is slow to import

    boxes = Boxes.widest(space, answers[:MOST_ANSWERS])
    for rows, hear in _samples(problem, boxes) if space.has_rules else ():
        hear(space.obeys_rules(rows))
    form = problem.training.form() if on_form and not space.limits.consequences else None
    if form and _can_prove(problem, form):
        _prove(problem, form, boxes)
        problem.range_check = "proved"
    else:
        for rows, hear in _samples(problem, boxes):
            hear((yield rows).met)
        problem.range_check = "sampled"
    problem.ranges = np.concatenate([boxes.far, answers[MOST_ANSWERS:]])


def _samples(problem: Problem, boxes: "Boxes") -> Iterator[tuple[np.ndarray, Verdicts]]:
    """Rows to try, and whom to tell which held. A box stands once a fresh sample of it has held."""
    unsure = np.ones(len(boxes.near), bool)
    for _ in range(MOST_ROUNDS):
        rows, owners = boxes.samples(unsure, problem.rng)
        if not len(rows):
            return
        yield rows, partial(boxes.cut_off, unsure, rows, owners)
        if not unsure.any():
            return
    boxes.limit_to(np.where(unsure[:, None], boxes.near, boxes.far))


def _can_prove(problem: Problem, form: Form) -> bool:
    from cfx.generators.exact.question import can_state

    known = form.scores_any_value and form.knows(problem.form_inputs())
    return known and can_state(problem.goal, form)


def _prove(problem: Problem, form: Form, boxes: "Boxes") -> None:
    if not boxes.lengths.any():
        return
    from cfx.generators.exact.question import question_of
    from cfx.generators.exact.reach import prove_reaches

    # A forest's tie is exact, and a tie that wins is no close call.
    strict = form.link.name != "identity" or not form.link.classifies
    question = question_of(problem, form, problem.space, strict=strict)
    far = np.where(boxes.lengths > 0, boxes.far.clip(form.low, form.high), boxes.near)
    changed = problem.space.changed(boxes.near)
    prove_reaches(form.forest, question, changed, boxes.near, far, PROOF_WORK)
    boxes.limit_to(far)
