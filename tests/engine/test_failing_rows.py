"""A row on which the model fails costs the others nothing, and an interrupt stays one."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import loans, points, rejected

import cfx
from cfx.generators import Generator
from cfx.metrics import measure, overshoot


def approves(rows):
    return (points(rows) >= 100).astype(int)


def raising(bad):
    def model(rows):
        if bad(rows).any():
            raise ValueError("no such person")
        return approves(rows)

    return model


def giving_nan(bad):
    return lambda rows: np.where(bad(rows), np.nan, approves(rows))


def marked(count, bad):
    """Rows whose carried `id` is negative for the `bad` positions."""
    queries = rejected(count).reset_index(drop=True)
    return queries.assign(id=[-1 if i in bad else 1 for i in range(count)])


TRAINING = loans().assign(id=range(400))
FAULTS = {
    "its own row": lambda rows: rows["id"] < 0,
    "a changed row": lambda rows: (rows["id"] < 0) & (points(rows) >= 100),
}


@pytest.mark.parametrize("way", [raising, giving_nan])
@pytest.mark.parametrize("fault", FAULTS)
def test_the_others_get_the_answers_that_they_get_alone(way, fault):
    explainer, queries = cfx.Explainer(way(FAULTS[fault]), TRAINING), marked(9, {2, 7})
    result = explainer.explain(queries, 1, k=2)
    assert np.flatnonzero(result.failed).tolist() == [2, 7]
    assert set(result.summary["status"][result.failed]) == {"not_found"}
    alone = explainer.explain(queries[~result.failed], 1, k=2)
    pd.testing.assert_frame_equal(
        result.select(~result.failed).table(), alone.table(), check_dtype=False
    )


@pytest.mark.parametrize("part_rows", [2000, 2])
def test_a_batch_fails_only_if_most_rows_do(monkeypatch, part_rows):
    monkeypatch.setattr("cfx.explainer.PART_ROWS", part_rows)
    explainer = cfx.Explainer(raising(FAULTS["its own row"]), TRAINING, generator="nice")
    assert explainer.explain(marked(12, range(6)), 1).failed.sum() == 6
    with pytest.raises(
        cfx.CfxError, match=r"most queries. In query 5: .*no such person"
    ) as refusal:
        explainer.explain(marked(12, range(5, 12)), 1)
    assert refusal.value.result.summary["found"].iloc[:5].all()


def test_a_model_that_is_down_blames_no_row():
    down = []
    explainer = cfx.Explainer(raising(lambda rows: np.array(down, bool)), TRAINING)
    down.append(True)
    with pytest.raises(cfx.CfxError, match="Even training rows get no answer"):
        explainer.explain(marked(3, ()), 1)


def test_one_rows_blank_or_new_level_changes_no_other_rows_dtypes():
    X = loans().astype({"education": "category"})

    def strict(rows):
        assert rows.dtypes.equals(X.dtypes)
        return approves(rows)

    queries = rejected(8).reset_index(drop=True).astype({"hours": float, "owner": object})
    queries.loc[0, "hours"], queries.loc[1, "owner"], queries.loc[2, "education"] = (
        None,
        None,
        "other",
    )
    result = cfx.Explainer(strict, X).explain(queries, 1, k=1)
    assert result.summary["status"].tolist() == ["not_found"] * 3 + ["found"] * 5


def test_a_metric_counts_a_failing_row_as_not_valid():
    X = pd.DataFrame({"dose": np.arange(101)})
    bad = set()
    model = lambda rows: np.where(rows["dose"].isin(bad), np.nan, rows["dose"] >= 50)  # noqa: E731
    explainer = cfx.Explainer(model, X, generator="exhaustive")
    result = explainer.explain(X.iloc[[10, 30]], 1, k=1)
    bad.add(70)  # half as far again from 10
    assert measure(result, explainer, [overshoot]).by_query["overshoot_validity"].tolist() == [0, 1]


def test_rules_on_a_querys_own_columns_are_not_refused_for_the_first_queries():
    queries = pd.concat([rejected(1)] * 30).assign(cap=[-1] * 29 + [100])
    rules = cfx.Constraints(rules=["income <= cap"])
    result = cfx.Explainer(approves, loans()).explain(queries, 1, k=1, constraints=rules)
    assert result.summary["found"].tolist() == [0] * 29 + [1]


def test_an_interrupt_that_a_library_wraps_is_still_an_interrupt():
    class Wrapping(Generator):
        def search(self, problem):
            yield problem.x[None]
            raise SystemError from KeyboardInterrupt()

    with pytest.raises(KeyboardInterrupt):
        cfx.Explainer(approves, loans(), generator=Wrapping()).explain(rejected(), 1)


@pytest.mark.parametrize("way", [raising, giving_nan])
@pytest.mark.parametrize("bad", [[0, 1, 2], [200], range(0, 400, 5)])
def test_training_rows_that_the_model_cannot_score_stop_nothing(way, bad, workdir):
    training = TRAINING.assign(id=[-1 - i if i in bad else i for i in range(400)])
    explainer = cfx.Explainer(way(FAULTS["its own row"]), training, kinds={"id": "carried"})
    assert set(explainer.explain(marked(4, {}), 1, k=1).summary["status"]) == {"found"}
    audit = cfx.audit(explainer, training, 1, sample=10)
    audit.to_file("reasons.csv")
    assert pd.read_csv("reasons.csv").query("failed")["query"].tolist() == list(bad)


def test_the_table_and_the_report_tell_a_failure_from_no_answer(page, workdir):
    explainer = cfx.Explainer(raising(FAULTS["its own row"]), TRAINING)
    result = explainer.explain(marked(3, {1}), 1, k=1)
    assert result.table()["failed"].tolist() == [False, True, False]
    result.to_html("report.html")
    page.goto(Path("report.html").absolute().as_uri())
    assert page.locator(".status").all_inner_texts() == ["found", "the model failed", "found"]


@pytest.mark.parametrize("count", [400, 20_000])
def test_a_value_that_only_a_failing_row_has_is_out_of_range(count):
    training = loans(count)
    training.loc[7, "income"] = -50
    explainer = cfx.Explainer(raising(lambda rows: rows["income"] < 0), training)
    result = explainer.explain(rejected(5), 1, k=1)
    assert set(result.summary["status"]) == {"found"}
    assert "fails on 1 of the training rows" in result.about["notes"][0]
