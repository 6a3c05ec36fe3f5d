"""Metrics that need no model of their own."""

import numpy as np
import pandas as pd

from cfx.meaning.codes import amounts_ends
from cfx.metrics.case import Case, Values
from cfx.table.columns import columns_of
from cfx.table.distance import first_occurrences, gower_terms
from cfx.table.frames import Decoder
from cfx.table.overshoot import overshot

DIVERSITY_ROWS = 50


def coverage(case: Case) -> Values:
    """The share of queries with an answer, their number of answers, and what was proved."""
    summary = case.result.summary
    found = np.where(case.asked, summary["found"], np.nan)
    stated = summary["found"].sum() + summary["rejected"].sum()
    return {
        "coverage": np.minimum(found, 1),
        "n_counterfactuals": found,
        "n_queries": len(summary),
        "n_already_met": (~case.asked).sum(),
        "rejected_share": summary["rejected"].sum() / stated if stated else np.nan,
        **_proofs(case),
        "cut_short_share": np.where(case.asked, summary["cut_short"].astype(float), np.nan),
    }


def _proofs(case: Case) -> Values:
    summary = case.result.summary
    proof = summary["proof"].fillna("").to_numpy(str)
    if not (proof != "").any() and summary["gap"].isna().all():
        return {}
    return {
        "proved_share": np.where(case.asked, proof != "", np.nan),
        "impossible_share": np.where(case.asked, proof == "impossible", np.nan),
        "proof_gap": summary["gap"].to_numpy(float),
    }


def copies(case: Case) -> Values:
    """How often answers are training rows, someone's own record, or the same for other queries."""
    return {
        "copied_share": case.mean_by_query(case.training.are_records(case.rows)),
        "training_row_share": case.mean_by_query(case.training.holders(case.rows) > 0),
        "distinct_share": len(first_occurrences(case.rows)) / len(case.rows)
        if len(case.rows)
        else np.nan,
    }


def scores(case: Case) -> Values:
    """The means of S_x, S_y, S_f, F and the features changed, and each query's best F."""
    result = case.result
    values = {name: case.mean_by_query(result.scores[name]) for name in ("S_x", "S_y", "S_f", "F")}
    missed = np.full(len(result.summary), np.nan)
    missed[result.miss_owners] = result.miss_scores["S_y"]
    return {
        **values,
        "F_best": case.best_by_query(result.scores["F"]),
        "robust_share": case.mean_by_query(result.scores["robust"].astype(float)),
        "stated_holds": case.mean_by_query(result.scores["holds"]),
        "features_changed": case.mean_by_query(result.scores["changed"]),
        "S_y_nearest_miss": missed,
        "S_y_with_misses": np.fmin(values["S_y"], missed),
    }


def effort(case: Case) -> Values:
    """Seconds, model rows and model calls for a query, and the time of the set-up."""
    columns = {
        "time_total": "seconds",
        "time_first": "seconds_to_first",
        "time_best": "seconds_to_best",
        "model_rows": "model_rows",
        "model_calls": "model_calls",
    }
    summary = case.result.summary
    values = {
        name: np.where(case.asked, summary[column], np.nan) for name, column in columns.items()
    }
    return {**values, "time_setup": case.result.about["setup_seconds"]}


def diversity(case: Case) -> Values:
    """Mean Gower distance between two answers of one query, among its best 50."""
    found = case.result.summary["found"].to_numpy()
    values = np.full(len(found), np.nan)
    for i, rows in enumerate(np.split(case.rows, np.cumsum(found)[:-1])):
        first, second = np.triu_indices(min(len(rows), DIVERSITY_ROWS), 1)
        if len(first):
            values[i] = gower_terms(case.training.schema, rows[first], rows[second]).mean()
    return {"diversity": values}


def outliers(case: Case) -> Values:
    """The share of answers that are outliers among the training rows, and best F without them."""
    inliers, summary = case.training.inliers(case.rows), case.result.summary
    checked = summary["outliers_checked"].where(summary["outliers_checked"] > 0)
    return {
        "outlier_share": case.mean_by_query(~inliers),
        "F_best_inlier": case.best_by_query(case.result.scores["F"] * inliers),
        "outlier_filter_survival": (1 - summary["outliers_dropped"] / checked).to_numpy(),
    }


def overshoot(case: Case) -> Values:
    """Of the answers that change a number, the share still valid at 10%, 25% and 50% more."""
    result, schema, box = case.result, case.training.schema, case.setup.box
    if not len(case.rows):
        return {}
    decoder = Decoder(schema, columns_of(result.counterfactuals))
    starts = schema.encode(result.queries)[result.owners]
    low, high = amounts_ends(
        case.training.codes() if result.about.get("assumptions") else {}, len(schema)
    )
    low, high = np.fmin(schema.low, starts).clip(low), np.fmax(schema.high, starts).clip(max=high)
    rows, answers = overshot(schema, case.rows, starts, low, high)
    holds = np.where(
        (np.nan_to_num(case.rows - starts) != 0)[:, ~schema.categorical].any(axis=1), 1.0, np.nan
    )
    if len(rows):
        holds[answers[~case.meets(box, decoder.decode(rows, answers), answers)]] = 0
    means = pd.Series(holds).groupby(result.owners).mean()
    return {"overshoot_validity": means.reindex(range(len(result.summary))).to_numpy()}
