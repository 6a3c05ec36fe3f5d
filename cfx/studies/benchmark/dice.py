"""DiCE's random method, timed as its users call it."""

import random
import time
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from cfx.evaluation import evaluate
from cfx.explainer import Explainer, setup_of
from cfx.generators.dice import rows_found
from cfx.generators.supervising import silenced
from cfx.jobs.task import Task
from cfx.metrics import outliers, scores
from cfx.problem.target import RangeGoal
from cfx.studies.benchmark.timing import QUALITY


def dice_itself(task: Task, k: int, seed: int) -> dict[str, Any]:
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
    quality = {name: judged.metrics.get(name, np.nan) for name in QUALITY}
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
