"""Logging beside other jobs."""

from mlflow.exceptions import MlflowException

from cfx.tracking.tracker import Tracker


def test_a_dataset_that_another_job_entered_at_that_moment_is_still_logged(workdir, monkeypatch):
    tracker = Tracker(workdir / "mlruns", None)
    log_inputs, refusals = tracker.client.log_inputs, [MlflowException("UNIQUE constraint failed")]

    def refused_once(*arguments):
        if refusals:
            raise refusals.pop()
        log_inputs(*arguments)

    monkeypatch.setattr(tracker.client, "log_inputs", refused_once)
    with tracker.run(tracker.experiment_id("race"), "job", {}) as run_id:
        tracker.log_dataset(run_id, "loans", "abc", (3, 2))
    (logged,) = tracker.client.get_run(run_id).inputs.dataset_inputs
    assert logged.dataset.name == "loans"
