"""How far answers lie from their queries, and how near to rows that get the target."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from cfx.metrics.case import Case, Values
from cfx.table.columns import columns_of
from cfx.table.distance import differs
from cfx.table.frames import Decoder
from cfx.table.objective import SHAPES, Objective

NEIGHBOURS = 5


def distances(case: Case) -> Values:
    """Each `distance` but Gower's, with the run's costs, as a search counts it."""
    result, about = case.result, case.result.about
    training = case.setup.training(
        about["one_hot"], about.get("special_codes", ()), about.get("max_wait", 0)
    )
    schema = training.schema
    starts = schema.encode(result.queries)[result.owners]
    rows = starts.copy()
    rows[:, : schema.wait] = np.where(_acted_on(case), case.rows, starts[:, : schema.wait])
    if schema.wait is not None:
        rows[:, schema.wait] = result.scores["wait"]
    costs = np.array(about.get("costs") or np.ones(len(schema)))
    return {
        f"distance_{name}": case.mean_by_query(
            Objective(name, schema, costs, training.deviations).distance(rows, starts)
        )
        for name in SHAPES
        if name != "gower"
    }


def redundancy(case: Case) -> Values:
    """How many of an answer's changes can each be undone alone, with the target still met."""
    result = case.result
    if not len(case.rows):
        return {}
    decoder = Decoder(case.training.schema, columns_of(result.queries))
    answers, features = np.nonzero(_acted_on(case))
    rows, owners = case.rows[answers], result.owners[answers]
    rows[np.arange(len(rows)), features] = decoder.matrix[owners, features]
    met = case.meets(case.setup.box, decoder.decode(rows, owners), answers)
    return {"redundancy": case.mean_by_query(np.bincount(answers, met, len(case.rows)))}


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


def _acted_on(case: Case) -> np.ndarray:
    """Cell by cell: is it a change that does not merely follow from others?"""
    result, schema = case.result, case.training.schema
    changed = differs(case.rows, schema.encode(result.queries)[result.owners])
    follows = result.details[result.details["consequence"].astype(bool)]
    positions = {name: j for j, name in enumerate(schema.names)}
    changed[follows["row"].to_numpy(int), [positions[name] for name in follows["feature"]]] = False
    return changed
