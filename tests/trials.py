"""Random models and constraints, with every claim judged by the model's own `predict`.

`python tests/trials.py FIRST LAST` runs the tasks of those seeds, and prints each false claim.
"""

import sys
import warnings
from collections import Counter

import numpy as np
import pandas as pd
from brute_force import DISTANCES
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, preprocessing, tree
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier, XGBRegressor

import cfx
from cfx.errors import Unsupported
from cfx.generators import Frontier

QUERIES = 20  # of each task
FEATURES = ["wide", "small", "job"]


def odd_steps(values):
    """A user's own step, which cfx cannot read: a flag for round amounts."""
    return np.asarray(values, float) % 7 == 0


STEPS = [
    lambda: "passthrough",
    preprocessing.StandardScaler,
    preprocessing.RobustScaler,
    lambda: preprocessing.MinMaxScaler(clip=True),
    lambda: preprocessing.FunctionTransformer(np.log1p),
    lambda: preprocessing.FunctionTransformer(np.sqrt),
    lambda: preprocessing.FunctionTransformer(odd_steps),
    lambda: preprocessing.KBinsDiscretizer(5, encode="onehot-dense", strategy="uniform"),
    lambda: preprocessing.KBinsDiscretizer(7, encode="ordinal", strategy="uniform"),
    lambda: preprocessing.QuantileTransformer(n_quantiles=20),
    lambda: preprocessing.SplineTransformer(n_knots=4),
    preprocessing.PowerTransformer,
]
QUIET = {"verbose": -1, "n_jobs": 1}
CLASSIFIERS = [
    linear_model.LogisticRegression,
    linear_model.LogisticRegression,
    LinearSVC,
    lambda: tree.DecisionTreeClassifier(min_samples_leaf=3),
    lambda: ensemble.RandomForestClassifier(6),
    lambda: ensemble.ExtraTreesClassifier(4, min_samples_leaf=3),
    lambda: ensemble.GradientBoostingClassifier(n_estimators=8),
    lambda: ensemble.HistGradientBoostingClassifier(max_iter=8),
    lambda: XGBClassifier(n_estimators=6, max_depth=3, n_jobs=1),
    lambda: XGBClassifier(n_estimators=6, max_depth=3, n_jobs=1, missing=0),
    lambda: LGBMClassifier(n_estimators=10, **QUIET),
    lambda: LGBMClassifier(n_estimators=10, zero_as_missing=True, **QUIET),
    lambda: KNeighborsClassifier(3),
]
REGRESSORS = [
    linear_model.Ridge,
    lambda: ensemble.RandomForestRegressor(4, min_samples_leaf=2),
    lambda: XGBRegressor(n_estimators=8, max_depth=3, n_jobs=1),
    lambda: LGBMRegressor(n_estimators=20, objective="poisson", **QUIET),
]


def pick(rng, options):
    return options[rng.integers(len(options))]


class Task:
    """A model, and its outputs for every row that any constraints could allow."""

    def __init__(self, seed):
        rng = self.rng = np.random.default_rng(seed)
        np.random.seed(seed)
        jobs = [f"job {i}" for i in range(pick(rng, [3, 3, 4, 70]))]
        count = 40 if len(jobs) > 4 else pick(rng, [60, 400, 1500])
        self.scale = pick(rng, [1, 1, 10, 100])  # of the wide column's last decimal place
        self.top, self.has_formula = count / self.scale, rng.random() < 0.2
        wide = np.arange(count + 1) / self.scale
        has_blanks = rng.random() < 0.25
        X = pd.DataFrame({
            "wide": rng.choice(wide[count // 10 : 3 * count // 4], 400),
            "small": rng.integers(1, 9, 400),
            "job": rng.choice(jobs, 400, replace=True),
        })  # fmt: skip
        X.loc[: len(jobs) - 1, "job"] = jobs
        effect = pick(rng, [np.positive, np.cos, np.sqrt])(6 * X["wide"] / self.top)
        y = effect + X["small"] / 4 + X["job"].map(jobs.index) % 3 / 2 + rng.normal(3, 0.5, 400)
        self.classes = pick(rng, [0, 2, 2, 2, 3])
        y = pd.qcut(y, self.classes, labels=False) if self.classes else y
        X["wide"] = X["wide"].mask(has_blanks & (rng.random(400) < 0.2))
        self.dtypes = {"wide": pick(rng, ["float64", "float64", "float32"])}
        self.X, self.y = self.completed(X), y
        self.model = self.fitted(has_blanks)
        every = [[*wide, *[np.nan] * has_blanks], range(11), jobs]
        self.rows = self.completed(
            pd.MultiIndex.from_product(every, names=FEATURES).to_frame(False)
        )
        self.predictions = self.model.predict(self.rows)
        self.chances = getattr(self.model, "predict_proba", lambda rows: None)(self.rows)

    def completed(self, rows):
        rows = rows.astype(self.dtypes)
        return rows.assign(total=rows["small"] * (12 - rows["small"])) if self.has_formula else rows

    def fitted(self, has_blanks):
        rng, numbers = self.rng, [name for name in self.X if name != "job"]
        parts = [(pick(rng, STEPS)(), [name]) for name in numbers]
        if has_blanks:
            parts[0] = make_pipeline(SimpleImputer(add_indicator=True), parts[0][0]), ["wide"]
        levels = pick(
            rng, [preprocessing.OneHotEncoder(sparse_output=False), preprocessing.OrdinalEncoder()]
        )
        last = pick(rng, CLASSIFIERS if self.classes else REGRESSORS)()
        encode = make_column_transformer(*parts, (levels, ["job"]))
        return make_pipeline(encode, last).fit(self.X, self.y)

    def target(self, query):
        """A target, and which rows meet it."""
        rng, now = self.rng, self.model.predict(query).item()
        if not self.classes:
            low = float(np.quantile(self.predictions, rng.random())) + pick(rng, [0, 0.013])
            high = low + pick(rng, [0.05, 0.5, 99])
            predictions = self.predictions.astype(float)
            return (low, high), (low <= predictions) & (predictions <= high)
        label = pick(rng, [its for its in range(self.classes) if its != now])
        if self.chances is None or rng.random() < 0.5:
            return label, self.predictions == label
        bound, chances = pick(rng, [0.25, 0.5, 2 / 3, 0.9, 1.0]), self.chances.astype(float)
        if rng.random() < 0.3:
            return cfx.Target(now, at_most=1 - bound), chances[:, now] <= 1 - bound
        return cfx.Target(label, probability=bound), chances[:, label] >= bound

    def limits(self, q, moved):
        """Some constraints; which rows keep their limits on values; and which keep their rules."""
        rng, rows, scale = self.rng, self.rows, self.scale
        ticks = (rows["wide"].astype(float) * scale).round()
        own, small = np.round(float(q["wide"]) * scale), rows["small"]
        ends = {"wide": (self.X["wide"].astype(float) * scale).round(), "small": self.X["small"]}
        ends = {name: (its.min(), its.max()) for name, its in ends.items()}
        stated, fine, ruled = (
            {"ranges": {}, "steps": {}, "rules": []},
            ticks.notna() | ~moved["wide"],
            True,
        )
        if rng.random() < 0.4:
            low, high = np.sort(rng.integers(0, ticks.max(), 2))
            stated["ranges"]["wide"], ends["wide"] = (
                (max(low - 0.4, 0) / scale, (high + 0.4) / scale),
                (low, high),
            )
        if rng.random() < 0.3:
            stated["ranges"]["small"] = ends["small"] = (0, 10)
        fine &= ticks.between(*ends["wide"]) | ~moved["wide"]
        fine &= small.between(*ends["small"]) | ~moved["small"]
        if rng.random() < 0.3 and self.dtypes["wide"] == "float64":
            step = pick(rng, [2, 7, 25])
            stated["steps"]["wide"] = step / scale
            fine &= ((ticks - np.nan_to_num(own)) % step == 0) | ~moved["wide"]
        if rng.random() < 0.3:
            stated["fixed"] = [pick(rng, FEATURES)]
            fine &= ~moved[stated["fixed"][0]]
        if rng.random() < 0.2:
            stated["decrease_only"], fine = ["small"], fine & (small <= q["small"])
        if rng.random() < 0.2:
            stated["max_changes"] = pick(rng, [1, 2])
            fine &= moved.sum(axis=1) <= stated["max_changes"]
        wide, unit = rows["wide"].astype(float), round(self.top / 9.3, 5) + 1e-6 / 3
        rules = {
            f"wide <= {unit} * small + {unit}": ~(wide > unit * small + unit),
            "small != 5": small != 5,
            f"wide < {3 * unit} or wide > {3.2 * unit}": ~wide.between(3 * unit, 3.2 * unit),
            f"wide / small >= {unit / 2}": ~(wide / small < unit / 2),
            "if job != old(job) then small <= old(small)": ~moved["job"] | (small <= q["small"]),
            f"job in ['job 0', 'job 2'] or wide * small < {20 * unit}": rows["job"].isin(
                ["job 0", "job 2"]
            )
            | ~(wide * small >= 20 * unit),
        }
        if self.has_formula:
            stated["formulas"], rules["total <= 33"] = (
                ["total = small * (12 - small)"],
                rows["total"] <= 33,
            )
        for text in rng.permutation(list(rules))[: pick(rng, [0, 0, 1, 2])].tolist():
            stated["rules"].append(text)
            ruled = ruled & rules[text].to_numpy()
        return stated, fine.to_numpy(), ruled


def false_claims(seed, tally):
    """Yields each one in words. `tally` counts the claims that were judged."""
    task = Task(seed)
    kinds = {
        name: "numeric" if name == "wide" and task.scale > 1 else "whole"
        for name in task.X.drop(columns="job")
    }
    generators = ["exact", "frontier", Frontier(robustness=0, plausible=False, ask_exact=False)]
    explainers = []
    for generator in generators:
        try:
            explainers.append(cfx.Explainer(task.model, task.X, task.y, generator, kinds=kinds))
        except Unsupported:
            tally["refused"] += 1
    for number in range(QUERIES):
        query = task.X.iloc[[number]]
        q, rows = query.iloc[0], task.rows[FEATURES]
        moved = rows.ne(q[FEATURES]) & ~(rows.isna() & q[FEATURES].isna())
        target, met = task.target(query)
        stated, allowed, ruled = task.limits(q, moved)
        costs = {name: pick(task.rng, [1, 1, 1, 4]) for name in task.X}
        stated["distance"] = DISTANCES[(seed + number) % len(DISTANCES)]
        constraints = cfx.Constraints(**stated, costs=costs, drop_relations=["all"])
        explainer = explainers[max(0, number % 4 - 1) % len(explainers)]
        try:
            result = explainer.explain(query, target, k=3, constraints=constraints)
        except cfx.CfxError as error:
            if "Contradictory" not in str(error):
                raise
            continue
        tally["trials"] += 1
        merits = merits_of(task, q, moved, costs, stated["distance"])
        for fault in faults(task, result, merits, allowed & met & ruled, met & ruled, tally):
            yield f"Seed {seed}, query {number}: {fault}\n{target}, {stated}\n{result}"


def merits_of(task, q, moved, costs, distance):
    """Each distance but Gower's as a logarithm, so that tolerances are relative."""
    terms, costs = moved.astype(float), pd.Series(costs)[FEATURES]
    for name in ("wide", "small"):
        column = task.X[name].astype(float)
        span, apart = column.max() - column.min(), (column - column.median()).abs()
        scale = (apart.median() or apart.mean()) if distance == "mad" else span
        moves = (task.rows[name].astype(float) - float(q[name])).abs()
        terms[name] = (moves / scale).fillna(1) * moved[name]
    changed = moved.astype(float) @ costs
    if distance == "gower":
        return (
            (1 - terms.clip(upper=1) @ costs / costs.sum()) * (1 - changed / costs.sum())
        ).values
    total = np.linalg.norm(terms * costs, axis=1) if distance == "l2" else terms @ costs
    total = total + 100 * changed * (distance == "changes")
    return -np.log(np.asarray(total) + 1e-300) / 20


def faults(task, result, merits, answers, holds, tally):
    summary, rows = result.summary.iloc[0], task.rows
    tally[summary["proof"] or summary["status"]] += 1
    if summary["proof"] == "impossible" and answers.any():
        yield f"not impossible:\n{rows[answers].head(3)}"
    if summary["proof"] == "closest":
        first = rows.reset_index().merge(result.counterfactuals[:1])["index"]
        if answers.any() and len(first) and merits[answers].max() > merits[first[0]] + 1e-6:
            yield f"not the closest:\n{rows[answers].iloc[[merits[answers].argmax()]]}"
        if len(first) and not answers[first[0]]:
            yield "the closest is no answer"
    for (_, rank), check in result.scores["range_check"].items():
        answer = result.counterfactuals.iloc[rank - 1]
        ranges = result.changes.query("rank == @rank and low < high").set_index("feature")
        if check != "proved" or ranges.empty:
            continue
        tally["proved ranges"] += 1
        inside = np.ones(len(rows), bool)
        for name in FEATURES:
            column = rows[name]
            if name in ranges.index:
                inside &= column.between(ranges["low"][name], ranges["high"][name]).to_numpy()
            else:
                inside &= (
                    column.isna() if pd.isna(answer[name]) else column == answer[name]
                ).to_numpy()
        if not holds[inside].all():
            yield f"range {rank} does not hold:\n{rows[inside & ~holds].head(3)}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    counts = Counter()
    for task_seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        for claim in false_claims(task_seed, counts):
            counts["false"] += 1
            print(claim, end="\n\n", flush=True)
    print(dict(counts))
