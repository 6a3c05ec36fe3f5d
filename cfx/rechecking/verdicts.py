"""Whether a model accepts some rows, and every row in some answers' ranges."""

from collections.abc import Generator
from typing import Any

import numpy as np
import pandas as pd

from cfx.constraints.declared import Constraints
from cfx.engine.budget import Budget
from cfx.engine.driver import drive
from cfx.engine.holes import hunt_for_holes
from cfx.engine.ladders import Ladders
from cfx.engine.setup import Setup
from cfx.problem.problem import OnTheModel, Problem, Search
from cfx.problem.target import Outcome, Target
from cfx.rechecking.sent import Sent
from cfx.solver.asking import asked_of
from cfx.solver.solving import proved_ends
from cfx.table.frames import conform

PROVED, SAMPLED, BROKEN, UNKNOWN = "proved", "sampled", "broken", "unknown"


def accepted(
    setup: Setup, rows: pd.DataFrame, targets: list[Target], *, by_all: bool
) -> tuple[np.ndarray, np.ndarray]:
    """By the model's own `predict` and, if `by_all`, its challengers'; and where it failed."""
    batch = setup.pose(rows, targets)
    failed = np.isin(np.arange(len(rows)), list(batch.refused))
    met = ~failed & ~np.isin(np.arange(len(rows)), list(batch.problems))
    if by_all:
        met[met] = batch.challengers_accept(batch.queries[met], np.flatnonzero(met))
    return met, failed


def range_verdicts(setup: Setup, sent: Sent, rows: np.ndarray, structure: Constraints) -> list[str]:
    """For answers that are valid, and have a range.

    Each is posed as a query that has already made its changes of level.
    """
    schema = setup.for_columns(sent.answers).training_for(structure).schema
    numbers = {its.name: j for j, its in enumerate(schema.features) if not its.levels}
    records, verdicts = [sent.records[i] for i in rows], [BROKEN] * len(rows)
    batch = setup.pose(sent.undone(rows, numbers), [sent.targets[i] for i in rows], structure)
    near = schema.encode(conform(sent.answers.iloc[rows], schema, "the answers"))

    def search(problem: Problem) -> Search:
        i = problem.space.position
        record, start = records[i], near[i].copy()
        for name in (its for its in record.get("follows", ()) if its in numbers):
            start[numbers[name]] = problem.x[numbers[name]]
        far = start.copy()
        if "wait" in record and schema.wait is not None:
            start[schema.wait], far[schema.wait] = record["wait"]
        ends = {name: end for name, end in record.get("to", ()) if name in schema.dtypes}
        if not set(ends) <= set(numbers) or (
            record.get("follows") and not batch.limits.consequences
        ):
            verdicts[i] = UNKNOWN
            return
        far[[numbers[name] for name in ends]] = list(ends.values())
        verdicts[i] = yield from _verdict(problem, start[None], far[None])

    batch.problems = {i: batch.problem(i) for i in batch.goals}
    for _ in drive(batch, search, Budget(seconds=None), together=True):
        pass
    return verdicts


def _verdict(problem: Problem, near: np.ndarray, far: np.ndarray) -> Generator[Any, Outcome, str]:
    suspects = far
    if (asked := asked_of(problem, strict=True)) and asked.knows_ranges_of(near):
        ends, holes = proved_ends(asked, near, far)
        if np.array_equal(ends, far, equal_nan=True):
            return PROVED
        suspects = np.concatenate([far, holes])
    if not (yield suspects.view(OnTheModel)).met.all():
        return BROKEN
    ladders = Ladders.between(near, far, problem.space.schema.whole)
    lengths = ladders.lengths.copy()
    yield from hunt_for_holes(problem, ladders)
    return SAMPLED if (ladders.lengths == lengths).all() else BROKEN
