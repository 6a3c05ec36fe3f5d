"""Builds the Result of a batch from its graded rows."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cfx.engine.account import Spent
from cfx.engine.batch import Batch
from cfx.engine.ranges import reach_the_edge
from cfx.engine.verify import Graded
from cfx.errors import ASSUMED
from cfx.problem.problem import CLOSEST, Problem
from cfx.result import Result
from cfx.result.tables import Pending, copy_notes
from cfx.table.columns import Columns, frame_of, rows_at, texts
from cfx.table.distance import differs, row_keys

INDEX = ["query", "rank"]


def assemble(batch: Batch, graded: Graded, about: dict[str, Any]) -> Result:
    scores, count = graded.scores, len(batch.accounts)
    valid = scores["valid"]
    order = np.lexsort((-scores["merit"], graded.owners))
    kept = order[(valid & graded.stated)[order]]
    found = np.bincount(graded.owners[kept], minlength=count)
    rejected = np.bincount(graded.owners[~valid & graded.stated], minlength=count)
    misses = np.flatnonzero(~valid & (found[graded.owners] == 0))
    if len(misses):
        misses = misses[np.unique(graded.owners[misses], return_index=True)[1]]
        misses = misses[_nearer_than_the_query(batch, graded, misses)]
    spent = [
        batch.accounts[i].spent_on(key)
        for i, key in zip(graded.owners[kept].tolist(), row_keys(graded.actions[kept]), strict=True)
    ]
    firsts = (np.cumsum(found) - found)[found > 0]  # of each query's answers
    merits, times = np.full((2, count), np.nan)
    merits[found > 0] = scores["merit"][kept[firsts]]
    times[found > 0] = [spent[at].seconds for at in firsts.tolist()]

    labels = batch.given.index.to_flat_index().rename("query")
    miss_labels = labels.take(graded.owners[misses])
    index = _ranked_index(labels, graded.owners[kept], found)
    statuses = [
        _summary_row(batch, i, int(found[i]), int(rejected[i]), times[i], merits[i])
        for i in range(count)
    ]
    has_miss = np.bincount(graded.owners[misses], minlength=count) > 0
    before = batch.box.labels(batch.predictions), batch.probabilities
    rounds = [
        {"position": i, "round": number, **values}
        for i, problem in batch.problems.items()
        for number, values in enumerate(problem.rounds)
    ]
    targets = [batch.goals[i].record if i in batch.goals else {} for i in range(count)]
    about["notes"] += copy_notes(scores["copied"][kept])
    if scores["copied"][kept].any() and not batch.training.records_stand_out():
        about["records_are_common"] = True
    return Result(
        queries=partial(frame_of, batch.decoder.queries | batch.extra, labels),
        counterfactuals=frame_of(rows_at(graded.rows, kept), index),
        scores=_scores_table(batch, graded, kept, index),
        summary=partial(_summary, statuses, *before, has_miss, labels),
        targets=partial(pd.DataFrame, targets, labels),
        nearest_misses=partial(frame_of, rows_at(graded.rows, misses), miss_labels),
        miss_scores=_scores_table(batch, graded, misses, miss_labels),
        trace=partial(_trace, graded.owners[kept], spent, scores["F"][kept]),
        rounds=partial(pd.DataFrame, rounds),
        details=partial(frame_of, _details(batch, graded, kept)),
        about=about,
    )


def _trace(owners: np.ndarray, spent: list[Spent], objectives: np.ndarray) -> pd.DataFrame:
    """When each query's best F so far rose. Only rows that were returned count."""
    points: list[tuple[int, int, float, float]] = []
    for i, (rows, seconds), loss in sorted(zip(owners.tolist(), spent, -objectives, strict=True)):
        if not points or points[-1][0] != i or -loss > points[-1][-1]:
            points.append((i, rows, seconds, -loss))
    return pd.DataFrame(points, columns=["position", "model_rows", "seconds", "F"])


def _ranked_index(labels: pd.Index, owners: np.ndarray, found: np.ndarray) -> pd.MultiIndex:
    """Each answer's query and rank."""
    places = np.arange(len(owners)) - (np.cumsum(found) - found)[owners]
    if len(labels) == 1 and len(owners) and not labels.hasnans:  # there is nothing to factorise
        levels = [labels, pd.Index(places + 1)]
        return pd.MultiIndex(levels, [owners, places], names=INDEX, verify_integrity=False)
    return pd.MultiIndex.from_arrays([labels[owners], places + 1], names=INDEX)


def _scores_table(batch: Batch, graded: Graded, rows: np.ndarray, index: pd.Index) -> Pending:
    shown = {n: its for n, its in graded.scores.items() if n not in ("valid", "merit")}
    problems = [batch.problems.get(i) for i in graded.owners[rows].tolist()]
    robust = [its and its.robust for its in problems]
    checks = [its.range_check if its else "" for its in problems]
    return partial(_scores, rows_at(shown, rows), robust, checks, index)


def _scores(shown: Columns, robust: list[Any], checks: list[str], index: pd.Index) -> pd.DataFrame:
    marks = {"robust": pd.array(robust, "boolean"), "range_check": texts(checks)}
    return frame_of({**shown, **marks}, index)


def _summary(
    statuses: list[dict[str, Any]],
    predictions: Any,
    probabilities: np.ndarray,
    has_miss: np.ndarray,
    labels: pd.Index,
) -> pd.DataFrame:
    own = {
        name: (texts if isinstance(first, str) else np.array)([row[name] for row in statuses])
        for name, first in statuses[0].items()
    }
    first = {name: own.pop(name) for name in ("status", "reason", "found")}
    before = {"prediction": predictions, "probability": probabilities}
    return frame_of({**first, **before, **own, "has_miss": has_miss}, labels)


def _nearer_than_the_query(batch: Batch, graded: Graded, misses: np.ndarray) -> np.ndarray:
    """A miss that is no better than doing nothing is not worth showing."""
    scores, owners = rows_at(graded.scores, misses), graded.owners[misses]
    if batch.box.regression:
        return scores["S_y"] > 1e-9
    chance = scores["probability"]
    signs = np.array([getattr(batch.goals[i], "sign", 1) for i in owners])
    by_score = np.array([batch.accounts[i].miss_gains for i in owners], bool)
    return np.where(
        np.isnan(chance - batch.probabilities[owners]),
        by_score,
        signs * (chance - batch.probabilities[owners]) > 0,
    )


def _details(batch: Batch, graded: Graded, kept: np.ndarray) -> Columns:
    """A row for each changed number: its range, and whether it follows from other changes."""
    schema, owners, actions = batch.training.schema, graded.owners[kept], graded.actions[kept]
    whole, starts = batch.completed(actions, owners), batch.decoder.matrix[owners]
    row, j = np.nonzero(differs(whole, starts) & ~schema.categorical)
    follows = ~differs(actions, starts)[row, j]
    ends = whole[row, j], np.where(follows, whole[row, j], graded.far[kept][row, j])
    names = np.empty(len(schema), object)
    names[:] = schema.names
    return {
        "row": row,
        "feature": names[j],
        "low": np.minimum(*ends),
        "high": np.maximum(*ends),
        "open": reach_the_edge(batch.limits, actions, graded.far[kept])[row, j],
        "consequence": follows,
    }


def _summary_row(
    batch: Batch, i: int, found: int, rejected: int, seconds_to_best: float, merit: float
) -> dict[str, Any]:
    account, problem = batch.accounts[i], batch.problems.get(i)
    status, reason = _status(batch, i, found, rejected)
    counts = problem.counts if problem else {}
    return {
        "status": status,
        "reason": reason,
        "found": found,
        "target": str(batch.goals.get(i, "")),
        "seconds": account.seconds,
        "seconds_to_first": min(account.first_hit, account.seconds) if found else np.nan,
        "seconds_to_best": seconds_to_best,
        "model_rows": account.rows,
        "model_calls": account.calls,
        "rejected": rejected + counts.get("broke_constraints", 0) + counts.get("repeated", 0),
        "proof": _proof(problem, found, rejected) if found or not account.left_unscored else "",
        "gap": round(
            batch.limits.objective.gap(merit, problem.merit_bound if problem else np.nan), 8
        ),
        "cut_short": bool(account.stopped_by),
        "outliers_checked": counts.get("outliers_checked", 0),
        "outliers_dropped": counts.get("outliers_dropped", 0),
    }


def _proof(problem: Problem | None, found: int, rejected: int) -> str:
    """A search's claim stands only if the model itself bore out all that it stated."""
    if problem is None or rejected or problem.counts["broke_constraints"]:
        return ""
    return problem.proof if bool(found) == (problem.proof == CLOSEST) else ""


def _status(batch: Batch, i: int, found: int, rejected: int) -> tuple[str, str]:
    if i in batch.refused:
        return "not_found", batch.refused[i]
    if i not in batch.problems:
        return "already_met", "The model already gives the target."
    if found >= (batch.k or 1):
        stop = batch.accounts[i].stopped_by
        proof, unproved = batch.problems[i].proof, batch.problems[i].unproved
        if unproved and not proof and not stop:
            return "found", f"Not proved to be the closest: {unproved}."
        which = "closer answers after the first" if proof else "closer answers"
        return "found", stop and f"Cut short: {stop}, so {which} may exist."
    problem = batch.problems[i]
    broke = problem.counts["broke_constraints"]
    causes = [
        batch.accounts[i].stopped_by,
        problem.obstacle if not found or len(problem.space.movable) > found else "",
        rejected and f"the model rejected {rejected} of the generator's rows",
        broke and f"{broke} of the generator's rows broke a constraint",
    ]
    why = "; ".join(str(cause) for cause in causes if cause)
    if found:
        return "partial", f"Found {found} of {batch.k}: {why or _why_no_more(problem)}."
    if not problem.space.can_move and ASSUMED not in why:
        why = "the constraints leave nothing to change"
    return "not_found", f"Found none: {why or 'no allowed row that was tried met the target'}."


def _why_no_more(problem: Problem) -> str:
    space = problem.space
    movable = int(sum(len(space.values_of(j)) > 0 for j in np.flatnonzero(space.free).tolist()))
    if problem.counts["outliers_dropped"]:
        return "the other rows that met the target were outliers, or added needless changes"
    if movable == 1:
        return "only one feature may change"
    cap = f", at most {space.max_changes} at a time," if space.max_changes < movable else ""
    return (
        f"of the {movable} features that may change{cap} no other set was found to reach the "
        "target without a needless change"
    )
