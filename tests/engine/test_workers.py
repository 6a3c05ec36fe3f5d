import os
import pickle
import signal

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from support import Bank, loans, points, rejected

import cfx
from cfx.engine import workers


def task():
    X = loans()[["income", "hours"]]
    model = LogisticRegression().fit(X, points(loans()) >= 100)
    rows = X.head(30).astype(float)
    rows.iloc[4:6, 0] = float("nan")  # a whole part that the model refuses
    return cfx.Explainer(model, X, generator="nice"), rows


def test_parts_add_up_to_the_whole(monkeypatch):
    explainer = cfx.Explainer(Bank(), loans())
    whole = explainer.explain(rejected(7), "yes")
    monkeypatch.setattr("cfx.explainer.PART_ROWS", 3)
    joined = explainer.explain(rejected(7), "yes")
    pd.testing.assert_frame_equal(joined.table(), whole.table())
    pd.testing.assert_frame_equal(joined.changes, whole.changes)
    assert list(joined.trace["position"]) == list(whole.trace["position"])


@pytest.mark.slow
def test_two_workers_give_one_workers_answers():
    explainer, rows = task()
    tables = [explainer.explain(rows, True, n_jobs=n).table() for n in (1, 2)]
    pd.testing.assert_frame_equal(*tables)
    with pytest.raises(cfx.CfxError, match="n_jobs"):
        explainer.explain(rows, True, n_jobs=0)


def test_what_workers_share_is_packed_again_once_it_changes_and_goes_with_its_owner():
    owner, weights = Bank(), np.zeros(3)
    first = workers._pack((owner, weights))
    assert workers._pack((owner, weights)) is first
    weights[0] = 1
    second = workers._pack((owner, weights))
    assert pickle.loads(second.file.read_bytes())[1].tolist() == [1, 0, 0]
    file = second.file
    del owner, second
    assert not file.exists()


@pytest.mark.slow
def test_a_cluster_gives_them_although_a_worker_is_killed():
    from distributed import LocalCluster

    explainer, rows = task()
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **options) as cluster:
        doomed = [worker.pid for worker in cluster.workers.values()]

        def kill(done, total):
            if doomed:
                os.kill(doomed.pop(), signal.SIGKILL)

        result = explainer.explain(rows, True, n_jobs=cluster.scheduler_address, progress=kill)
    pd.testing.assert_frame_equal(result.table(), explainer.explain(rows, True).table())
