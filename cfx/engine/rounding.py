"""A last step for any search: say 4200 for 4187.3391 wherever the target still holds."""

import numpy as np

from cfx.problem.problem import Problem, Search
from cfx.table.distance import row_keys
from cfx.table.grid import round_step, to_multiple


def with_round_values(search: Search, problem: Problem) -> Search:
    yield from search
    answers = problem.answers.copy()
    if not len(answers):
        return
    variants = np.concatenate([
        _rounded(problem, answers, fineness, outward)
        for fineness in (250, 2_500, 25_000)
        for outward in (False, True)
    ])  # fmt: skip
    origins = np.tile(np.arange(len(answers)), len(variants) // len(answers))
    allowed = problem.space.allows(variants)
    outcome = yield variants[allowed]
    variants, origins = variants[allowed][outcome.met], origins[allowed][outcome.met]
    taken, settled = set(row_keys(answers)), set()
    own = row_keys(answers)
    for row, origin, key in zip(variants, origins.tolist(), row_keys(variants), strict=True):
        if origin not in settled and (key == own[origin] or key not in taken):
            answers[origin] = row
            taken.add(key)
            settled.add(origin)
    problem.proof = problem.proof if row_keys(answers[:1]) == own[:1] else ""
    problem.answer(answers)


def _rounded(problem: Problem, rows: np.ndarray, fineness: int, outward: bool) -> np.ndarray:
    """Changed numbers at about `fineness` steps a range: the nearest, or the next one out."""
    schema, changed = problem.space.schema, problem.space.changed(rows)
    rounded = rows.copy()
    for j in np.flatnonzero(changed.any(axis=0) & ~schema.categorical):
        step = round_step(max(schema.span[j] / fineness, schema.features[j].resolution))
        push = np.sign(np.nan_to_num(rows[:, j] - problem.x[j])) * 0.499 * step * outward
        rounded[:, j] = to_multiple(rows[:, j] + push, step)
    return problem.space.snap(np.where(changed, rounded, rows))
