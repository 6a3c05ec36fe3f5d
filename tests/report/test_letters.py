"""Letters, and a result in a notebook."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier
from support import CLOSEST, Bank, applicants, loans, rejected, sheets_of

import cfx

WORDS = {
    "features": {"use": {"label": "card use", "unit": "%"}, "late": "<b>late</b> payments"},
    "classes": {0: "not granted", 1: "granted"},
    "reasons": {"R9": {"text": "Payments were missed", "features": ["late"]}},
}


@pytest.fixture(scope="module")
def result():
    X = pd.DataFrame({"use": np.tile(np.arange(101), 6), "late": np.repeat([0, 0, 1], 202)})
    model = DecisionTreeClassifier().fit(X, (X["use"].between(10, 30) & (X["late"] == 0)) * 1)
    rows = pd.DataFrame(
        {"use": [88, 20, 20], "late": [0, 1, 0], "name": "<Jörg>"}, ["007", "x", "y"]
    )
    limits = cfx.Constraints(fixed=["late"])
    return cfx.Explainer(model, X, None, "exact", labels=WORDS).explain(rows, 1, constraints=limits)


def test_each_letter_has_the_decision_the_reasons_and_the_ways_back(result, page, tmp_path):
    texts = []
    for path in result.to_letters(tmp_path):
        page.goto(path.as_uri())
        texts.append(page.inner_text("body").lower())
        assert sheets_of(page) == 1
    with_a_way, without, accepted = texts
    assert "reference: 007" in with_a_way and "decision: not granted" in with_a_way
    assert "card use: 88%" in with_a_way and "late" not in with_a_way
    assert "lower card use from 88% to 30% (or anywhere between 10% and 30%)." in with_a_way
    assert "payments were missed" in without and "welcome to apply again" in without
    assert "88" not in without and "decision: granted" in accepted and "sorry" not in accepted
    assert not re.search("chance|probab|model|query|prove|constraint|training", " ".join(texts))


def test_a_long_letter_still_fits_one_sheet(page, tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 100, (200, 30)))
    words = {"features": {j: f"the amount that was outstanding on account number {j}" for j in X}}
    explainer = cfx.Explainer(lambda rows: rows.sum(axis=1) > 1500, X, None, CLOSEST, labels=words)
    result = explainer.explain(X[:1] // 50, True)
    assert result.scores["changed"].min() > 15
    page.goto(result.to_letters(tmp_path)[0].as_uri())
    assert sheets_of(page) == 1 and page.locator("ul li").count() >= 1


def test_no_letter_passes_on_someone_elses_record(tmp_path):
    X = loans().assign(income=lambda X: X["income"] + X.index / 1000)
    result = cfx.Explainer(Bank(), X, generator="nearest").explain(applicants(), "yes")
    assert result.scores["copied"].all()
    assert "no change to suggest" in result.to_letters(tmp_path)[0].read_text("utf-8")


def test_without_a_wanted_outcome_nobody_is_told_that_they_failed(tmp_path):
    result = cfx.Explainer(Bank(), loans(), None, "nice").explain(applicants(income=100.0))
    with pytest.raises(cfx.CfxError, match="which outcome"):
        result.to_letters(tmp_path)
    assert "not successful" not in result.to_html()


def test_a_blank_is_not_given_in_a_one_hot_block_too(tmp_path):
    X = pd.get_dummies(pd.DataFrame({"home": ["own", "rent", "free"] * 20}), dtype=float)
    explainer = cfx.Explainer(lambda rows: rows["home_own"] == 1, X)
    result = explainer.explain(X[:1] * np.nan, True, constraints=cfx.Constraints(one_hot=[list(X)]))
    assert "from “not given” to “home_own”" in result.to_letters(tmp_path)[0].read_text("utf-8")


def test_an_id_stays_text_in_a_name_and_no_letter_replaces_another(tmp_path):
    ids = ["../up", "a/b", "007", "7", "A1", "a1", "a1", "CON", "Zoë", ".", "é" * 300]
    rows = applicants(hours=range(10, 21)).set_axis(ids)
    paths = (
        cfx.Explainer(Bank(), loans(), None, "nice").explain(rows, "yes").to_letters(tmp_path / "L")
    )
    names = "%2E.%2Fup|a%2Fb|007|7|A1|a1 (2)|a1 (3)|%43ON|Zoë|%2E"
    assert [its.stem for its in paths[:-1]] == names.split("|")
    assert set(tmp_path.rglob("*.html")) == set(paths) and len(paths) == len(ids)


def test_a_template_of_ones_own(result, tmp_path):
    text = "Grüße, {{ row.name }}: {% for r in reasons %}{{ r.code }} {{ r.feature }}{% endfor %}"
    for name, expected in {
        "de.txt": "Grüße, <Jörg>: R9 <b>late</b> payments",
        "de.html.j2": "Grüße, &lt;Jörg&gt;: R9 &lt;b&gt;late&lt;/b&gt; payments",
    }.items():
        (tmp_path / name).write_text(text, "utf-8-sig")
        assert result.to_letters(tmp_path / "L", tmp_path / name)[1].read_text("utf-8") == expected
    for text, message in (("{{ nme }}", "'nme' is undefined.*reasons"), ("\n{% if", "line 2")):
        (tmp_path / "bad.html").write_text(text)
        with pytest.raises(cfx.CfxError, match=message):
            result.to_letters(tmp_path / "L", tmp_path / "bad.html")


def test_the_command_writes_the_same_letters_and_reasons_whole_or_in_chunks(cli):
    loans().assign(verdict=Bank().predict(loans())).to_csv("loans.csv", index=False)
    rejected(5).assign(id=["01", "02", "01", "03", "02"]).to_csv("new.csv", index=False)
    job = (
        "dataset=file", "dataset.path=loans.csv", "dataset.outcome=verdict", "model=linear",
        "target=yes", "queries.path=new.csv", "queries.id=id", "metrics=basic", "out=o.csv",
        "reasons.n=2",
    )  # fmt: skip
    written = []
    for size in (9, 2):
        cli(*job, f"queries.chunk={size}", f"letters=L{size}", f"reasons.out=L{size}/why.csv")
        written.append({its.name: its.read_bytes() for its in Path(f"L{size}").iterdir()})
    assert written[0] == written[1] and len(written[0]) == 6 and "01 (2).html" in written[0]
    assert pd.read_csv("L2/why.csv")["rank"].max() == 2
    assert "missing.j2" in cli(*job, "letters=L", "letter_template=missing.j2", code=1)


def test_a_result_shows_as_a_table_and_draws_its_ranges_also_once_saved(result, tmp_path):
    shown = result._repr_html_()
    assert "<td>card use: 88% → 30% (down to 10%)" in shown and "<b>late" not in shown
    result.save(tmp_path / "r.cfx")
    figure = cfx.Result.load(tmp_path / "r.cfx").plot("007")
    (axes,) = figure.axes
    assert [list(line.get_xdata()) for line in axes.lines] == [[10, 30], [30], [88, 88]]
    assert axes.get_title("left") == "card use" and figure._repr_png_().startswith(b"\x89PNG")
    assert "Found none" in result.plot("x").axes[0].texts[0].get_text()
    with pytest.raises(cfx.CfxError, match="Unknown query 7"):
        result.plot(7)
