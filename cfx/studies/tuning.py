"""Names the best trial of a sweep that Optuna has run."""

import os
from pathlib import Path

import numpy as np
from omegaconf import DictConfig

from cfx.constraints.declared import as_list
from cfx.table.labels import spoken
from cfx.terminal import say
from cfx.tracking.tracker import BEST_TAG, Tracker, logged_name

BEST = "best: "


def name_best_trials(study: DictConfig, launch: str) -> None:
    """In the terminal and in its run's name. With several objectives, each that none beats."""
    objectives = list(map(logged_name, as_list(study.objective)))
    signs = [1 if "maximize" in str(its) else -1 for its in as_list(study.hydra.sweeper.direction)]
    store = study.get("tracking") or {}
    server = store.get("uri") or os.environ.get("MLFLOW_TRACKING_URI")
    tracker = Tracker(Path(store.get("folder", "mlruns")), server)
    where = f"tags.`cfx.launch` = '{launch}' and status = 'FINISHED'"
    runs = [
        run
        for experiment in tracker.experiments()
        for run in tracker.runs(experiment.experiment_id, where)
        if set(objectives) <= set(run.data.metrics)
    ]
    merits = np.array(
        [np.multiply([run.data.metrics[its] for its in objectives], signs) for run in runs]
    )
    for run, own in zip(runs, merits, strict=True):
        if ((merits >= own).all(axis=1) & (merits > own).any(axis=1)).any():
            continue
        name = run.info.run_name.removeprefix(BEST)
        figures = ", ".join(f"{its} {spoken(run.data.metrics[its], 4)}" for its in objectives)
        say(f"Best trial: {name}, with {figures} (run {run.info.run_id}).")
        with tracker.errors():
            tracker.client.update_run(run.info.run_id, name=BEST + name)
            tracker.client.set_tag(run.info.run_id, BEST_TAG, ",".join(objectives))
