"""Time and peak memory of whole commands, at usual size and at ten times that. Needs Linux."""

import argparse
import tempfile
from pathlib import Path

from commands import cfx, python

# Training rows, features, queries, and further options.
JOBS = [
    (5_000, 12, 10_000, ""),
    (5_000, 12, 100_000, ""),
    (5_000, 12, 100_000, "n_jobs=2"),
    (50_000, 50, 1_000, ""),
    (500_000, 50, 1_000, ""),
    (50_000, 500, 1_000, ""),
]
AUDITS = ["dataset=german audit.by=[age]", "dataset=adult audit.by=[gender,age]"]
RUNS = 1_000
COPY_RUNS = """
import sys, pathlib
from cfx.tracking.tracker import Tracker

tracker = Tracker(pathlib.Path("mlruns"), None)
originals = tracker.runs(tracker.experiment_id("seed"), "")
experiment = tracker.experiment_id(f"runs{sys.argv[1]}")
for i in range(int(sys.argv[1])):
    run = originals[i % len(originals)]
    tags = {k: v for k, v in run.data.tags.items() if k.startswith("cfx")} | {"cfx.job": str(i)}
    with tracker.run(experiment, str(i), tags) as copy:
        metrics = [(name, value, 0) for name, value in run.data.metrics.items()]
        tracker.log(copy, params=run.data.params | {"seed": i // len(originals)}, metrics=metrics)
        tracker.client.log_artifacts(copy, run.info.artifact_uri.removeprefix("file://"))
"""
JOB = (
    "dataset=file dataset.path=table.csv dataset.outcome=y queries.path=queries.csv target=yes "
    "model=saved model.path=model.joblib k=3 out=advice.csv"
)


def batch(folder, rows, features, queries, options):
    python(folder, Path(__file__).resolve().with_name("made_up.py"), rows, features, queries)
    cost = cfx(folder, f"{JOB} {options}")
    print(f"{rows:,} rows, {features} features, {queries:,} queries {options}: {cost}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--smoke", action="store_true", help="one tiny case, to try the script")
    with tempfile.TemporaryDirectory() as folder:
        if parser.parse_args().smoke:
            batch(folder, 60, 5, 2, "")
            return
        for job in JOBS:
            batch(folder, *job)
        for audit in AUDITS:
            print(f"audit {audit}:", cfx(folder, f"audit {audit} report=audit.html"), flush=True)
        cfx(folder, "-m generator=glt generator.l=3,4,5,6 tracking.experiment=seed")
        python(folder, "-c", COPY_RUNS, RUNS)
        print(f"compare, {RUNS:,} runs:", cfx(folder, f"compare runs{RUNS}"))


if __name__ == "__main__":
    main()
