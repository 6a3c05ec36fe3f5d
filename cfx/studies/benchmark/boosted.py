"""A bare LightGBM model of the task's table: beside treecf, and hidden in a function."""

import time
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from cfx.explainer import Explainer, setup_of, with_generator
from cfx.generators import Exact, Frontier
from cfx.jobs.task import Task
from cfx.studies.benchmark.timing import timed

CLOSEST = Frontier(robustness=0)
TREECF_EXACT_SECONDS = 2.0  # for a query, so its time and our ratio are lower bounds


def boosted_measurements(task: Task, batch: int) -> Iterator[dict[str, Any]]:
    """Nothing unless there are two classes and the extra `benchmark` is installed."""
    training = setup_of(task.explainer).training()
    if len(training.classes) != 2 or not (find_spec("lightgbm") and find_spec("treecf")):
        return
    import treecf
    from lightgbm import LGBMClassifier

    X, y = pd.DataFrame(training.schema.filled(training.rows)).add_prefix("x"), training.truth()
    model = LGBMClassifier(n_jobs=1, verbose=-1, random_state=0).fit(X, y)
    declined = X[model.predict(X) == 0]
    many = declined.iloc[np.arange(batch) % len(declined)]
    few = many.head(len(task.queries))
    theirs = treecf.Explainer(model, background=X.to_numpy(), normalizers=training.schema.span)
    wanted = treecf.Target.probability(range=(0.5, 1.0))
    ours = Explainer(model, X, y, CLOSEST)
    exact: dict[str, Any] = {
        "backend": "exact",
        "search": "refine",
        "sparsity_weight": 1.0,
        "time_budget_s": TREECF_EXACT_SECONDS,
    }
    for peer, options, name, generator in (
        ("treecf default", {}, "robustness=0", CLOSEST),
        ("treecf exact", exact, "exact", Exact()),
    ):
        seconds = []
        for row in few.to_numpy():
            with warnings.catch_warnings(action="ignore"):
                start = time.perf_counter()
                theirs.explain(row, wanted, seed=0, **options)
                seconds.append(time.perf_counter() - start)
        yield {"method": peer, "against": peer, "seconds": float(np.median(seconds))}
        explainer = with_generator(ours, generator)
        for rows, together in ((few, False), (many, True)):
            method = f"LightGBM, k=1, {name}" + f", {batch} at once" * together
            yield {"method": method, "against": peer} | timed(
                explainer, rows, 1, together=together, k=1
            )
    opaque = Explainer(lambda rows: model.predict_proba(rows), X, y, CLOSEST)
    yield {"method": f"opaque LightGBM, {batch} at once", "against": "treecf default"} | timed(
        opaque, many, 1, together=True
    )
