"""How far answers lie from their queries, and how near to rows that get the target."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from cfx.constraints.declared import Constraints
from cfx.constraints.stated import Stated
from cfx.metrics.case import Case, Values
from cfx.problem.target import Target
from cfx.problem.training import Training
from cfx.table.columns import columns_of
from cfx.table.distance import differs
from cfx.table.frames import Decoder
from cfx.table.objective import SHAPES, Objective

NEIGHBOURS = 5


def distances(case: Case) -> Values:
    """Each `distance` but Gower's, with the run's costs, as a search counts it."""
    training, starts, actions = _actions(case)
    costs = Stated(_costs_of(case), training.schema, list(case.result.queries)).costs
    return {
        f"distance_{name}": case.mean_by_query(
            Objective(name, training.schema, costs, training.deviations).distance(actions, starts)
        )
        for name in SHAPES
        if name != "gower"
    }


def redundancy(case: Case) -> Values:
    """How many of an answer's changes can each be undone alone, with the target still met."""
    result, (training, starts, actions) = case.result, _actions(case)
    answers, features = np.nonzero(differs(actions, starts))
    if not len(answers):
        return {}
    rows, structure = actions[answers], _stated(case).structure
    rows[np.arange(len(rows)), features] = starts[answers, features]
    if structure.formulas or structure.causes or structure.clocks:
        box = case.setup.box
        any_target = Target(higher_by=0) if box.regression else box.classes[0]
        rows = case.setup.pose(result.queries, any_target, structure).completed(
            rows, result.owners[answers]
        )
    frame = Decoder(training.schema, columns_of(result.queries)).decode(
        rows, result.owners[answers]
    )
    met = case.meets(case.setup.box, frame, answers)
    return {"redundancy": case.mean_by_query(np.bincount(answers, met, len(actions)))}


def ynn(case: Case) -> Values:
    """The share of an answer's five nearest training rows to which the model gives its target."""
    training = case.training
    if not len(case.rows):
        return {}
    finder = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(training.rows)))
    _, near = finder.fit(training.embed(training.rows)).kneighbors(training.embed(case.rows))
    answers = np.arange(len(near)).repeat(near.shape[1])
    met = case.given_target(training.outputs()[near.ravel()], answers)
    return {"yNN": case.mean_by_query(met.reshape(near.shape).mean(axis=1))}


def _stated(case: Case) -> Constraints:
    about = case.result.about
    layout = {"one_hot": about["one_hot"], "special_codes": about.get("special_codes", [])}
    return Constraints.from_data(about.get("stated", layout))


def _costs_of(case: Case) -> Constraints:
    stated = _stated(case)
    return Constraints(costs=stated.costs, clocks=stated.clocks)


def _actions(case: Case) -> tuple[Training, np.ndarray, np.ndarray]:
    """Each answer's query, and the answer without what merely follows from its changes."""
    result, training = case.result, case.setup.training_for(_stated(case))
    return (
        training,
        training.schema.encode(result.queries)[result.owners],
        result.actions(training.schema),
    )
