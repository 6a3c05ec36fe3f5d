"""A last step for any search: how far each changed number may go on, with all of them varying.

"duration: 26 or less" can be acted on, where "26" can hardly be hit.
"""

import numpy as np

from cfx.blackbox.forms.form import Form
from cfx.constraints.limits import Limits
from cfx.engine.holes import hunt_for_holes
from cfx.engine.ladders import Ladders
from cfx.problem.problem import Problem, Search
from cfx.solver.asking import asked_of
from cfx.solver.solving import RANGE_WORK, proved_ends
from cfx.table.grid import GRID_STEPS

MOST_ANSWERS = 20  # the rest keep their single values
MOST_ROUNDS = 4
WORK_A_TREE, FEWEST_TREES = 4_000, 100
NEAR_THE_EDGE = 2 / GRID_STEPS  # of the training range; a range that ends there reads "or more"


def with_ranges(search: Search, problem: Problem) -> Search:
    yield from search
    space, answers = problem.space, problem.answers
    if not len(answers) or problem.out_of_time:
        return
    ladders = Ladders.longest(space, answers[:MOST_ANSWERS])
    proved = problem.training.joint_form() is not None and _prove(problem, ladders)
    if space.limits.functions or (space.has_rules and not proved):
        _keep_to_rules(problem, ladders)
    if not proved:
        yield from hunt_for_holes(problem, ladders)
    problem.range_check = "proved" if proved and not space.limits.functions else "sampled"
    problem.ranges = np.concatenate([ladders.far, answers[MOST_ANSWERS:]])


def reach_the_edge(limits: Limits, near: np.ndarray, far: np.ndarray) -> np.ndarray:
    """Cell by cell: does the range run to the end of the training rows' amounts?"""
    low, high = limits.ends
    left = np.abs(np.where(far > near, high, low) - far)
    return (np.abs(far - near) > 0) & (left <= NEAR_THE_EDGE * (high - low))


def _keep_to_rules(problem: Problem, ladders: Ladders) -> None:
    """A range stands once a fresh sample of it has kept them."""
    unsure = np.ones(len(ladders.near), bool)
    for _ in range(MOST_ROUNDS):
        rows, owners = ladders.samples(unsure, problem.rng)
        if not len(rows):
            return
        ladders.cut_off(unsure, rows, owners, problem.space.obeys_rules(rows))
    ladders.limit_to(np.where(unsure[:, None], ladders.near, ladders.far))


def _prove(problem: Problem, ladders: Ladders) -> bool:
    """Shortens the ladders to what the solver can show, unless it cannot be asked."""
    space, limits, near = problem.space, problem.space.limits, ladders.near
    if not ladders.lengths.any():
        return True
    asked = asked_of(problem, strict=True)
    if asked is None or not asked.knows_ranges_of(near):
        return False
    far, rising, (low, high) = ladders.far, ladders.far > near, limits.ends
    edges = np.where(rising, np.maximum(high, far), np.minimum(low, far))
    to_the_edge = reach_the_edge(limits, near, far) & (space.low <= edges) & (edges <= space.high)
    ends, _ = proved_ends(asked, near, np.where(to_the_edge, edges, far), _work_for(asked.form))
    # One that stops just short of the edge must not read "or more".
    short = reach_the_edge(limits, near, ends) & np.where(rising, ends < high, ends > low)
    inside = 1.001 * NEAR_THE_EDGE * (high - low)
    ladders.limit_to(np.where(short, np.where(rising, high - inside, low + inside), ends))
    return True


def _work_for(form: Form) -> int:
    """Among trees, more work than this mostly goes into a last few percent of a range."""
    if form.part is not None:
        return RANGE_WORK
    return min(WORK_A_TREE * max(len(form.forest.roots), FEWEST_TREES), RANGE_WORK)
