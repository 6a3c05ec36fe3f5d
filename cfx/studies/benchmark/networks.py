"""ReLU networks of the task's table: the exact search beside a big-M program."""

import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

from cfx.engine.budget import Budget
from cfx.explainer import Explainer, setup_of
from cfx.jobs.task import Task
from cfx.studies.benchmark.big_m import BigM
from cfx.studies.benchmark.timing import timed

LAYERS = ((100,), (64, 32))
QUERIES, BUDGET = 100, Budget(seconds=1)
BIG_M_SECONDS = 10.0  # for a query, so its time and our ratio are lower bounds
FITTED_ROWS = 10_000
JITTER = 1e-7  # of a range, so that cfx takes every number for a real one, as the program does


def network_measurements(task: Task) -> Iterator[dict[str, Any]]:
    """Nothing unless there are two classes."""
    training = setup_of(task.explainer).training()
    if len(training.classes) != 2:
        return
    schema, y = training.schema, training.truth()[:FITTED_ROWS]
    rows = schema.filled(training.rows)[:FITTED_ROWS]
    noise = JITTER * schema.span * np.random.default_rng(0).random(rows.shape)
    X = pd.DataFrame(rows + noise * ~schema.categorical).add_prefix("x")
    levels, numbers = list(X.columns[schema.categorical]), list(X.columns[~schema.categorical])
    kinds = dict.fromkeys(levels, "categorical") | dict.fromkeys(numbers, "numeric")
    encode = make_column_transformer(
        (OneHotEncoder(sparse_output=False), levels), (MinMaxScaler(), numbers)
    )
    sizes = [*X[levels].nunique(), *[1] * len(numbers)]
    owners = np.repeat(np.arange(len(sizes)), sizes)
    for layers in LAYERS:
        with warnings.catch_warnings(action="ignore"):
            model = make_pipeline(encode, MLPClassifier(layers, random_state=0)).fit(X, y)
        if (declined := X[model.predict(X) == 0]).empty:
            continue
        many = declined.iloc[np.arange(QUERIES) % len(declined)].reset_index(drop=True)
        few, ours = many.head(len(task.queries)), Explainer(model, X, y, "exact", kinds=kinds)
        program = BigM(model[-1], owners, owners < len(levels))
        start = time.perf_counter()
        optima = [program.best_merit(row, BIG_M_SECONDS) for row in encode.transform(few)]
        peer, seconds = f"big-M, network {layers}", (time.perf_counter() - start) / len(few)
        solved = float(np.isfinite(optima).mean())
        yield {"method": peer, "against": peer, "seconds": seconds, "proved_share": solved}
        scores = ours.explain(few, 1, k=1, budget=BUDGET).scores.droplevel("rank")
        apart = (scores["S_x"] * scores["S_f"] - pd.Series(optima)).abs().max()
        method = f"network {layers}, k=1, exact, {QUERIES} at once"
        yield {"method": method, "against": peer, "F_apart": apart} | timed(
            ours, many, 1, together=True, k=1, budget=BUDGET
        )
