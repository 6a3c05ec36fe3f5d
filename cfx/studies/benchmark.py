"""`cfx benchmark`: speed and closeness beside DiCE's random method, measured in one run."""

import copy
import random
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from cfx.errors import CfxError, check_number
from cfx.evaluation import evaluate
from cfx.explainer import Explainer, setup_of
from cfx.files.writing import check_format, write_table
from cfx.generators import GLT, BayCon, Frontier
from cfx.generators.dice import require_dice, rows_found, silenced
from cfx.jobs.inputs import read_inputs
from cfx.jobs.job import Job
from cfx.jobs.queries import held_out_queries
from cfx.jobs.settings import Settings
from cfx.jobs.task import Task, prepare
from cfx.metrics import measure, outliers, scores
from cfx.problem.target import RangeGoal
from cfx.studies.compare.tables import rounded
from cfx.terminal import activity, show_table

CONTENDERS = {
    "frontier": Frontier(),
    "frontier plausible=false": Frontier(plausible=False),
    "baycon rf": BayCon(),
    "baycon gp": BayCon(surrogate="gp"),
    "glt l=3": GLT(l=3),
    "glt l=9": GLT(l=9),
}
QUALITY = ("coverage", "F_best", "F_best_inlier")
CAPTION = (
    "Means over seeds. seconds: the median for one query at a time, or the mean in a batch. "
    "speed: DiCE's seconds over these. in_model: the share of the time inside the model"
)


def benchmark(jobs: list[Job], batch: int, out: Path | None) -> None:
    require_dice()
    check_number("--batch", batch, 1, whole=True)
    if out:
        check_format(out)
    rows = []
    with activity("Benchmarking") as progress:
        for done, job in enumerate(jobs):
            progress(done, len(jobs))
            where = {
                "task": f"{job.choices['dataset']} {job.choices['model']}",
                "seed": job.config["seed"],
            }
            measured = list(_measurements(job, batch))
            rows += [
                where | row | {"speed": measured[0]["seconds"] / row["seconds"]} for row in measured
            ]
    table = pd.DataFrame(rows)
    if out:
        write_table(table, out)
    means = table.drop(columns="seed").groupby(["task", "method"], sort=False).mean()
    show_table(rounded(means.reset_index()).replace("blank", "–"), CAPTION)


def _measurements(job: Job, batch: int) -> Iterator[dict[str, Any]]:
    settings = Settings.of(job.config)
    if settings.k is None or settings.constraints.describe():
        raise CfxError("The benchmark runs at equal k and without constraints.")
    inputs = read_inputs(job, settings, "")
    task = prepare(settings, inputs, Path(settings.tracking.folder) / "cache")
    yield _dice_itself(task, settings.k, settings.seed)
    base = task.explainer
    for name, generator in CONTENDERS.items():
        explainer = copy.copy(base)
        explainer.generator = generator
        yield {"method": name} | _timed(
            explainer, task.queries, task.target, settings, together=False
        )
    # Held-out rows are too few, so the batch draws on the whole table, and repeats it if need be.
    many = replace(settings, queries=replace(settings.queries, n=batch))
    rows = inputs.dataset.X.sample(frac=1, random_state=settings.seed).head(20 * batch)
    wanted = inputs.dataset.wanted if settings.target is None else settings.target
    queries, target = held_out_queries(many, setup_of(base), rows, wanted)
    cycle = np.arange(batch) % len(queries)
    target = [target[i] for i in cycle] if isinstance(target, list) else target
    yield {"method": f"{type(base.generator).__name__.lower()}, {batch} at once"} | _timed(
        base, queries.iloc[cycle], target, settings, together=True
    )


def _timed(
    explainer: Explainer, queries: pd.DataFrame, target: Any, settings: Settings, *, together: bool
) -> dict[str, float]:
    """Whole calls of `explain` by the wall clock, after one call to warm up."""
    targets = target if isinstance(target, list) else [target] * len(queries)
    parts = [slice(None)] if together else [slice(i, i + 1) for i in range(len(queries))]
    explainer.explain(queries.iloc[:1], targets[:1], k=settings.k)
    seconds, quality, in_model = [], [], 0.0
    for part in parts:
        start = time.perf_counter()
        result = explainer.explain(
            queries.iloc[part], targets[part], k=settings.k, seed=settings.seed
        )
        seconds.append(time.perf_counter() - start)
        in_model += result.about["model_seconds"]
        quality.append(measure(result, explainer, (scores, outliers)).overall)
    return dict(pd.DataFrame(quality).reindex(columns=QUALITY).mean()) | {
        "seconds": float(np.median(seconds)) / (len(queries) if together else 1),
        "in_model": in_model / sum(seconds),
    }


def _dice_itself(task: Task, k: int, seed: int) -> dict[str, Any]:
    """dice-ml on the model as its users call it, with none of cfx in the timed part."""
    from raiutils.exceptions import UserConfigValidationException

    explainer = task.explainer
    text = {name: object for name, kind in explainer.kinds.items() if kind == "categorical"}
    batch = setup_of(explainer).pose(task.queries, task.target)
    seconds, found = [], [batch.queries.iloc[:0]]
    random.seed(seed)
    np.random.seed(seed)
    with silenced():
        dice = _dice_for(explainer, text)
        for i, goal in batch.goals.items():
            wish: dict[str, Any] = (
                {"desired_range": [goal.low, goal.high]}
                if isinstance(goal, RangeGoal)
                else {"desired_class": goal.position}
            )
            query, start = batch.queries.iloc[[i]].astype(text), time.perf_counter()
            with suppress(UserConfigValidationException):  # how DiCE says that it found nothing
                rows = rows_found(dice.generate_counterfactuals(query, total_CFs=k, **wish))
                found.append(rows[list(batch.queries)].set_axis([i] * len(rows)))
            seconds.append(time.perf_counter() - start)
    queries = batch.queries.reset_index(drop=True)
    judged = evaluate(explainer, queries, pd.concat(found), task.target, metrics=(scores, outliers))
    quality = {name: judged.metrics[name] for name in QUALITY}
    return {"method": "dice random", **quality, "seconds": float(np.median(seconds))}


def _dice_for(explainer: Explainer, text: dict[Any, Any]) -> Any:
    import dice_ml

    setup = setup_of(explainer)
    box, model = setup.box, explainer.model
    if not box.regression and not box.has_probabilities:  # DiCE needs some
        model = SimpleNamespace(
            predict=model.predict, predict_proba=lambda X: softmax(box.score(X), axis=1)
        )
    outcomes = box.predict(setup.X)
    data = dice_ml.Data(
        dataframe=setup.X.astype(text).assign(cfx_outcome=outcomes),
        continuous_features=[name for name in setup.X if name not in text],
        outcome_name="cfx_outcome",
    )
    kind = "regressor" if box.regression else "classifier"
    return dice_ml.Dice(data, dice_ml.Model(model, backend="sklearn", model_type=kind))
