"""Time and peak memory of whole commands, at usual size and at ten times that. Needs Linux."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Training rows, features, queries.
JOBS = [(50_000, 50, 1_000), (500_000, 50, 1_000), (50_000, 500, 1_000), (50_000, 50, 10_000)]
RUNS = [100, 1_000]

# These run in processes of their own: a child's peak memory starts from its parent's.
WRITE_TASK = """
import sys, joblib, numpy as np, pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from pyarrow import Table, csv

rows, features, queries = map(int, sys.argv[1:])
rng = np.random.default_rng(0)
values = rng.normal(size=(rows + 3 * queries + 20, features)).round(3)
signal = values @ (1 / np.arange(1, features + 1)) + rng.normal(0, 0.3, len(values))
X, y = pd.DataFrame(values).add_prefix("x"), np.where(signal > 0, "yes", "no")
text = list(X.columns[4::5])
X[text] = X[text].apply(lambda c: pd.cut(c, [-9, -1, 0, 1, 9], labels=list("abcd")).astype(str))
encode = make_column_transformer((OrdinalEncoder(), text), remainder="passthrough")
model = make_pipeline(encode, HistGradientBoostingClassifier()).fit(X[:20_000], y[:20_000])
joblib.dump(model, "model.joblib")
asked = X[rows:][model.predict(X[rows:]) == "no"].head(queries)
for name, table in (("table", X.assign(y=y)[:rows]), ("queries", asked)):
    csv.write_csv(Table.from_pandas(table, preserve_index=False), f"{name}.csv")
"""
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
    "model=saved model.path=model.joblib out=advice.csv"
)


def python(folder: Path, *arguments: object) -> str:
    start = time.perf_counter()
    with (folder / "log").open("w") as log:
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit((folder / "log").read_text())
    return f"{time.perf_counter() - start:.0f} s, {usage.ru_maxrss / 2**20:.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--smoke", action="store_true", help="one tiny case, to try the script")
    parser.add_argument("extra", nargs="*", help="further overrides for the jobs")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for size in [(60, 5, 2)] if given.smoke else JOBS:
            python(folder, "-c", WRITE_TASK, *size)
            cost = python(folder, "-m", "cfx", *JOB.split(), *given.extra)
            print("{:,} rows, {} features, {:,} queries:".format(*size), cost, flush=True)
        for count in [] if given.smoke else RUNS:
            sweep = "-m generator=glt generator.l=3,4,5,6 tracking.experiment=seed resume=true"
            python(folder, "-m", "cfx", *sweep.split())
            python(folder, "-c", COPY_RUNS, count)
            print(
                f"compare, {count:,} runs:", python(folder, "-m", "cfx", "compare", f"runs{count}")
            )


if __name__ == "__main__":
    main()
