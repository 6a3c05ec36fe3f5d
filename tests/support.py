"""Small tasks whose right answers can be worked out by hand, and helpers for processes."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cfx
from cfx.generators import BY_NAME, GLT, MOC, BayCon, DiCE, Frontier

ROOT = Path(__file__).parent.parent
TABLES = ("queries", "counterfactuals", "scores", "summary", "targets", "nearest_misses", "changes")
LEVELS = ["school", "college", "degree"]
QUICK = ("dataset=wine", "model=linear", "metrics=basic", "queries.n=2", "generator=glt")

# Every generator that takes any model, with the slow ones given fewer rounds.
GENERATORS = {name: BY_NAME[name]() for name in ("frontier", "nice", "nearest", "exhaustive")} | {
    "baycon": BayCon(max_rounds=12, patience=3, neighbour_sample=100, random_sample=100),
    "baycon_gp": BayCon(surrogate="gp", max_rounds=12, patience=3, neighbour_sample=100),
    "glt": GLT(allow_copies=True),  # in some of these tables, every possible row is a record
    "moc": MOC(generations=25),
}
if find_spec("dice_ml"):  # the check at the lowest versions goes without it
    GENERATORS |= {
        "dice": DiCE(max_calls=150),
        "dice_genetic": DiCE(method="genetic", max_calls=150),
        "dice_kdtree": DiCE(method="kdtree", max_calls=150),
    }
# These two return or breed whole training rows, so tight constraints may leave them nothing.
MAY_FIND_NOTHING = ("dice_genetic", "dice_kdtree")
CLOSEST = Frontier(robustness=0)
every_generator = pytest.mark.parametrize("name", GENERATORS)


def loans(count=400, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({
        "income": rng.integers(0, 41, count) * 2.5,
        "hours": rng.integers(10, 41, count),
        "education": rng.choice(LEVELS, count),
        "owner": rng.random(count) < 0.5,
    })  # fmt: skip


def points(X):
    education = X["education"].astype(object).map({"college": 10, "degree": 20}).fillna(0)
    owner = X["owner"].astype(object).map({True: 10}).fillna(0)
    numbers = X["income"].astype(float).fillna(0) + X["hours"].astype(float).fillna(0)
    return (numbers + education.astype(float) + owner.astype(float)).to_numpy()


class Bank:
    """Approves from 100 points on. Remembers every frame it was given."""

    classes_ = np.array(["no", "yes"])

    def __init__(self):
        self.frames = []

    def predict_proba(self, X):
        self.frames.append(X)
        chance = 1 / (1 + np.exp(-(points(X) - 99.99) / 10))
        return np.column_stack([1 - chance, chance])

    def predict(self, X):
        self.frames.append(X)
        return np.where(points(X) >= 100, "yes", "no")


def rejected(count=3):
    X = loans(100, seed=1)
    return X[(points(X) < 95) & (points(X) > 65)].head(count)


def explainer_for(name, model=None, X=None, **options):
    X = loans() if X is None else X
    return cfx.Explainer(model or Bank(), X, generator=GENERATORS[name], **options)


def befores(result):
    """Each counterfactual's query, row for row."""
    return result.queries.iloc[result.owners].set_axis(result.counterfactuals.index)


def assert_answered(result, name):
    assert name in MAY_FIND_NOTHING or (result.summary["found"] > 0).all(), result


def explained(name, queries, target="yes", **constraints):
    result = explainer_for(name).explain(
        queries, target, k=3, constraints=cfx.Constraints(**constraints)
    )
    assert_answered(result, name)
    return result.counterfactuals, befores(result)


def applicants(**columns):
    usual = {"income": 60.0, "hours": 20, "education": "school", "owner": False}
    return pd.DataFrame(usual | columns, index=range(max(map(np.size, [1, *columns.values()]))))


def runs_in(folder="mlruns", server=None):
    from cfx.tracking.tracker import Tracker

    tracker = Tracker(Path(folder), server)
    experiments = tracker.client.search_experiments()
    return [run for experiment in experiments for run in tracker.runs(experiment.experiment_id, "")]


def artifact(run, name):
    return Path(urllib.request.url2pathname(run.info.artifact_uri.removeprefix("file://"))) / name


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def started(*arguments, log="process.log", **options):
    """A Python process in a group of its own, which ends with the block."""
    with Path(log).open("a") as output:
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            stdout=output,
            stderr=output,
            start_new_session=True,
            **options,
        )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextlib.contextmanager
def mlflow_server(folder="mlruns"):
    port = free_port()
    Path("ui.log").unlink(missing_ok=True)
    with started(
        "-m", "cfx", "ui", "--port", port, f"tracking.folder={folder}", log="ui.log"
    ) as process:
        wait_for(lambda: "Ready" in Path("ui.log").read_text() or process.poll() is not None)
        assert process.poll() is None, Path("ui.log").read_text()
        assert listening(port)
        yield f"http://127.0.0.1:{port}", process


def write_gated_generator():
    """A user's generator that waits, when l is 2, until a file named `open` exists."""
    Path("gated.py").write_text(
        "import os, pathlib, time\n"
        "from cfx.generators import GLT\n"
        "class Gated(GLT):\n"
        "    def search(self, problem):\n"
        "        if self.l == 2 and not pathlib.Path('open').exists():\n"
        "            pathlib.Path('waiting').write_text(str(os.getpid()))\n"
        "            while not pathlib.Path('open').exists():\n"
        "                time.sleep(0.05)\n"
        "        yield from super().search(problem)\n"
    )
    return (*QUICK, "generator._target_=gated.Gated")


def waiting_process():
    marker = Path("waiting")
    return int(wait_for(lambda: marker.exists() and marker.read_text()))


def assert_kept_by_saving(result, folder):
    """Returns the result as it was loaded again."""
    result.save(folder / "r.cfx")
    loaded = cfx.Result.load(folder / "r.cfx")
    for name in TABLES:
        pd.testing.assert_frame_equal(
            getattr(loaded, name), getattr(result, name), check_exact=True
        )
    return loaded


def words_broken(page):
    """Those words in a page's tables that run over two lines."""
    return page.evaluate("""() => [...document.querySelectorAll("td, th")].flatMap((cell) =>
        [...cell.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE).flatMap((node) =>
          [...node.data.matchAll(/[a-z]+/gi)].filter((word) => {
            const range = new Range();
            range.setStart(node, word.index);
            range.setEnd(node, word.index + word[0].length);
            return range.getClientRects().length > 1;
          }).map(String)))""")


def sheets_of(page):
    return len(re.findall(rb"/Type\s*/Page\b", page.pdf(prefer_css_page_size=True)))


@contextlib.contextmanager
def serving(app):
    """An application on a port of this machine. Gives its address."""
    import uvicorn

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()


# What people type into a number's field, and what it is to be read as; None if it is refused.
_ANYWHERE = {
    "2500,50": 2500.5, " 2500.50 ": 2500.5, "1.234,5": 1234.5, "1,234.5": 1234.5, "1 234": 1234,
    "1,234,567": 1234567, "0,125": 0.125, "−5": -5, "36-": None, "1,2,3": None, "12 5": None,
    "1e999": None, "0x10": None, "10³": None, "-": None,
}  # fmt: skip
TYPED = {
    "en-GB": _ANYWHERE | {"2.500": 2.5, "2,500": None},
    "de-DE": _ANYWHERE | {"2.500": None, "2,500": 2.5},
}
