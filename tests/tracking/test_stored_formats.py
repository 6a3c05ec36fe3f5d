"""What earlier releases stored still opens."""

import zipfile

import pandas as pd
import pytest
from support import QUICK, ROOT, artifact, runs_in

import cfx


def test_a_store_of_format_1_opens_whole(cli):
    zipfile.ZipFile(ROOT / "tests/stored/store_v1.zip").extractall("old")
    cli("compare", "tracking.folder=old", "--out", "out")
    assert pd.read_csv("out/table.csv")["method"].tolist() == ["glt l=3", "glt l=5"]
    for run in runs_in("old"):
        saved = cfx.Result.load(artifact(run, "result.cfx"))
        assert saved.scores["F"].mean() == pytest.approx(run.data.metrics["F"])
        assert len(pd.read_csv(artifact(run, "counterfactuals.csv"))) == 10
    sweep = "sweep-generator.l-9e7529"
    cli(*QUICK, "seed=1", "generator.l=3", f"tracking.experiment={sweep}", "tracking.folder=old")
    varies = "generator.allow_copies, generator.l, generator.unit_length, seed."
    assert f"What varies: {varies}" in cli("compare", sweep, "tracking.folder=old")


def test_a_result_of_format_1_opens_whole():
    result = cfx.Result.load(ROOT / "tests/stored/result_v1.cfx")
    assert result.summary["status"].tolist() == ["found", "already_met", "not_found"]
    assert result.queries["id"].tolist() == [2**53 + 1, 2, 3]
    assert result.counterfactuals["education"].dtype == "category"
    assert len(result.nearest_misses) == 1 and len(result.table()) == 3
    assert "Nearest miss" in repr(result) and "income" in result.to_html()


def test_a_result_of_format_2_opens_whole():
    result = cfx.Result.load(ROOT / "tests/stored/result_v2.cfx")
    assert result.changes[["after", "low", "high"]].values.tolist() == [[30, 30, 40]]
    assert list(result.scores["range_check"]) == ["sampled"]
    assert "weekly work: 25 → 30 or more" in repr(result)
    assert result.scores["wait"].tolist() == [0]


def test_a_result_of_format_3_opens_whole():
    result = cfx.Result.load(ROOT / "tests/stored/result_v3.cfx")
    assert result.scores["wait"].tolist() == [14] and "sex" in result.about["assumptions"][0]
    assert "In 14 months, with card_use at 40" in repr(result)


def test_a_result_of_format_4_opens_whole():
    result = cfx.Result.load(ROOT / "tests/stored/result_v4.cfx")
    assert result.scores[["distance", "holds"]].round(3).values.tolist() == [[0.247, 1]]
    assert "held for 16 of 16 refits" in repr(result)


def test_a_result_of_format_5_opens_whole(tmp_path):
    result = cfx.Result.load(ROOT / "tests/stored/result_v5.cfx")
    assert result.reasons["code"].tolist() == ["education", "R1", "owner"] and result.plot().axes
    assert "Too little work" in result.to_letters(tmp_path)[0].read_text("utf-8")
    with pytest.raises(cfx.CfxError, match="no reasons for its letters"):
        cfx.Result.load(ROOT / "tests/stored/result_v4.cfx").to_letters(tmp_path)
