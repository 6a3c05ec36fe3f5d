"""Judges the exact search by trying every row of the table in `readable`."""

import itertools

import numpy as np
import pandas as pd
import pytest
from readable import JOBS, NUMBERS

import cfx

DISTANCES = ["gower", "l2", "gower", "l1", "changes", "gower", "mad"]
SPANS = np.array([4, 29, 3])
EVERY_NUMBER = [*np.arange(41) / 10, np.nan], range(30), range(4)


def limits_for(jobs):
    """Each constraint, and the same in pandas."""
    return [
        ({"fixed": ["pay"]}, lambda X, q, moved: ~moved["pay"]),
        ({"fixed": ["job", "years"]}, lambda X, q, moved: ~moved["job"] & ~moved["years"]),
        ({"decrease_only": ["years"]}, lambda X, q, moved: X["years"] <= q["years"]),
        (
            {"ranges": {"pay": (1, 2.5)}},
            lambda X, q, moved: X["pay"].between(1, 2.5) | ~moved["pay"],
        ),
        ({"steps": {"years": 4}}, lambda X, q, moved: (X["years"] - q["years"]) % 4 == 0),
        (
            {"allowed": {"job": jobs[::3], "loans": [0, 3]}},
            lambda X, q, moved: (
                (X["job"].isin(jobs[::3]) | ~moved["job"])
                & (X["loans"].isin([0, 3]) | ~moved["loans"])
            ),
        ),
        ({"max_changes": 2}, lambda X, q, moved: moved.sum(axis=1) <= 2),
        (
            {"rules": ["years <= 7 * loans + 9"]},
            lambda X, q, moved: X["years"] <= 7 * X["loans"] + 9,
        ),
        (
            {"rules": ["years + loans == old(years) + old(loans)"]},
            lambda X, q, moved: X["years"] + X["loans"] == q["years"] + q["loans"],
        ),
        (
            {"rules": ["if job != old(job) then years / 2 > 5"]},
            lambda X, q, moved: ~moved["job"] | (X["years"] > 10),
        ),
        (
            {"rules": [f"job in {jobs[::2]} or not pay * years >= 40"]},
            lambda X, q, moved: (
                X["job"].isin(jobs[::2]) | ~(X["pay"].astype(float) * X["years"] >= 40 - 1e-11)
            ),
        ),
    ]


def every_row(X, jobs=JOBS):
    rows = pd.DataFrame(itertools.product(*EVERY_NUMBER, jobs), columns=X.columns).astype(X.dtypes)
    return rows if X["pay"].isna().any() else rows.dropna()


def random_target(rng, model, rows, query):
    predicted = model.predict(rows).ravel()
    if predicted.dtype.kind == "f":
        low = rng.uniform(4, 11)
        high = low + rng.choice([0.3, 99])
        return (low, high), (low <= predicted) & (predicted <= high)
    classes = getattr(model, "classes_", (0, 1))
    label = int(rng.choice([c for c in classes if c != model.predict(query).item()]))
    if (
        hasattr(model, "predict_proba")
        and "hinge" not in str(getattr(model, "objective", ""))
        and rng.random() < 0.4
    ):
        least = rng.choice([0.3, 0.7, 0.9])
        return cfx.Target(label, probability=least), model.predict_proba(rows)[:, label] >= least
    return label, predicted == label


def merits_by(distance, terms, costs, X, filled):
    numbers, changed = X[NUMBERS].astype(float), (terms > 0) @ costs
    apart = (numbers - numbers.median()).abs()
    over_mad = np.append(SPANS / apart.median().where(apart.median() > 0, apart.mean()), 1)
    return {
        "gower": (1 - terms @ costs / costs.sum()) * (1 - changed / costs.sum()),
        "l1": -terms @ costs,
        "l2": -np.linalg.norm(terms * costs, axis=1),
        "mad": -np.where(filled, 1, terms * over_mad) @ costs,
        "changes": -100 * changed - terms @ costs,
    }[distance]


def check_against_brute_force(explainer, model, X, seed):
    """`model` is the judge, with scikit-learn's methods. The table's jobs may be numbered."""
    jobs = list(range(len(JOBS))) if X["job"].dtype.kind == "i" else JOBS
    rows = every_row(X, jobs)
    rng, limits, proofs = np.random.default_rng(seed), limits_for(jobs), set()
    for position in range(12):
        query, stated = X.iloc[[position]], {}
        q = query.iloc[0]
        moved = rows.astype(object).fillna(-1).ne(q.fillna(-1))
        target, met = random_target(rng, model, rows, query)
        fine = met & ~(rows["pay"].isna() & moved["pay"]).to_numpy()
        for limit, holds in (limits[i] for i in rng.permutation(len(limits))[: position % 4]):
            if not stated.keys() & limit.keys():
                stated, fine = stated | limit, fine & holds(rows, q, moved).to_numpy()
        costs = rng.choice([1, 1, 5], 4) if position % 3 == 0 else np.ones(4)
        terms = np.column_stack(
            [(rows[NUMBERS] - q[NUMBERS]).abs().astype(float).fillna(1) / SPANS, moved["job"]]
        )
        terms[:, 0] = moved["pay"] if pd.isna(q["pay"]) else terms[:, 0]
        stated["distance"] = distance = DISTANCES[(position + seed) % len(DISTANCES)]
        merits = merits_by(distance, terms, costs, X, moved.to_numpy() & q.isna().to_numpy())
        constraints = cfx.Constraints(**stated, costs=dict(zip(X, costs.tolist(), strict=True)))
        result = explainer.explain(query, target, k=3, constraints=constraints)
        summary = result.summary.iloc[0]
        if summary["status"] == "already_met":
            continue
        proofs.add(summary["proof"])
        assert summary["proof"] == ("closest" if fine.any() else "impossible"), (
            stated,
            target,
            result,
        )
        found = (
            rows.reset_index(drop=True)
            .reset_index()
            .merge(result.counterfactuals)["index"]
            .to_numpy()
        )
        assert len(found) == summary["found"] and fine[found].all()
        assert not fine.any() or merits[found].max() == pytest.approx(merits[fine].max(), abs=1e-7)
        check_the_ranges(result, rows, met)
        check_the_other_answers(moved.to_numpy(), rows, fine, merits, found, q)
    assert "closest" in proofs


def check_the_other_answers(moved, rows, fine, merits, found, query):
    sets = moved @ [1, 2, 4, 8]
    assert len(set(sets[found])) == len(found)
    for i, j in zip(*np.nonzero(moved[found]), strict=True):
        undone = (
            rows.iloc[[found[i]]].assign(**{rows.columns[j]: query.iloc[j]}).astype(rows.dtypes)
        )
        assert rows[fine].merge(undone).empty
    # A set with no working part holds no needless change, so its best row must be listed or worse.
    last = merits[found].min() if len(found) == 3 else -np.inf
    for its in set(sets[fine]):
        best = merits[fine & (sets == its)].max()
        if (
            not any(other != its and other & its == other for other in set(sets[fine]))
            and best > last + 1e-7
        ):
            assert merits[found[sets[found] == its]].tolist() == pytest.approx([best], abs=1e-7)


def check_the_ranges(result, rows, met):
    for (_, rank), changes in result.changes.query("low < high").groupby(["query", "rank"]):
        assert result.scores["range_check"].iloc[rank - 1] == "proved"
        answer, ranged = result.counterfactuals.iloc[rank - 1], changes.set_index("feature")
        inside = [
            rows[name].between(ranged["low"][name], ranged["high"][name])
            if name in ranged.index
            else (rows[name] == value) | (rows[name].isna() & pd.isna(value))
            for name, value in answer.items()
        ]
        assert met[np.all(inside, axis=0)].all()
