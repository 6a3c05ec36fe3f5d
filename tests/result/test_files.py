"""Results as files."""

import datetime
import json
import uuid
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support import Bank, assert_kept_by_saving, loans, rejected

import cfx
from cfx.files.writing import write_table
from cfx.result.storage import read_archive, write_archive


@pytest.fixture(scope="module")
def result():
    X = loans().astype({"education": "category", "hours": "Int64"})
    queries = rejected(3).assign(**{
        "id": [2**53 + 1, 2, 3],
        "=name": ["=1+1", "@SUM(A1)", "-5"],
        "mixed": [1, "a", datetime.date(2020, 1, 2)],
        "share": 0.1 + 0.2,
    })  # fmt: skip
    queries.iloc[1, 0], queries.iloc[2, 0] = 100.0, 0.0
    rules = cfx.Constraints(
        ranges={"income": (0, 100)}, max_changes=1, rules=["income <= old(income) + 40"]
    )
    return cfx.Explainer(Bank(), X).explain(queries, "yes", k=1, constraints=rules)


def test_a_saved_result_loads_whole(result, tmp_path):
    loaded = assert_kept_by_saving(result, tmp_path)
    assert loaded.to_html() == result.to_html()


def test_a_result_from_arrays_or_with_no_answers_saves(tmp_path):
    X = np.random.default_rng(0).random((50, 2))
    empty = cfx.Explainer(lambda X: X[:, 0], X).explain(X[:2], (5, 6))
    empty.save(tmp_path / "r.cfx")
    assert repr(cfx.Result.load(tmp_path / "r.cfx")) == repr(empty)
    assert empty.changes.empty and len(empty.table()) == 2


def test_a_newer_or_damaged_file_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "new.cfx", "w") as archive:
        archive.writestr("manifest.json", '{"format_version": 99}')
    with pytest.raises(cfx.CfxError, match="Upgrade"):
        cfx.Result.load(tmp_path / "new.cfx")
    (tmp_path / "bad.cfx").write_text("not a zip")
    with pytest.raises(cfx.CfxError, match="Cannot read"):
        cfx.Result.load(tmp_path / "bad.cfx")


def test_a_damaged_byte_or_a_cut_is_refused_or_harmless(tmp_path):
    table, file = pd.DataFrame({"a": [1.5, 2.5]}), tmp_path / "r.cfx"
    write_archive({"table": table}, {"k": 3}, file, "explainer", 1)
    whole, refused = file.read_bytes(), 0
    for at in range(len(whole)):
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 255]) + whole[at + 1 :]):
            file.write_bytes(content)
            try:
                tables, about, _ = read_archive(file, "explainer", 1)
            except cfx.CfxError:
                refused += 1
            else:  # such as a member's date
                assert tables["table"].equals(table) and about == {"k": 3}
    assert refused > 1.5 * len(whole)


def test_a_table_swapped_inside_the_file_is_refused(result, tmp_path):
    result.save(tmp_path / "r.cfx")
    with (
        zipfile.ZipFile(tmp_path / "r.cfx") as old,
        zipfile.ZipFile(tmp_path / "b.cfx", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name.replace("counterfactuals", "nearest_misses")))
    with pytest.raises(cfx.CfxError, match="has changed since it was saved"):
        cfx.Result.load(tmp_path / "b.cfx")


def test_cells_and_dtypes_load_as_they_were(tmp_path):
    cells = [[1, (2, 3)], (1, [2]), {1: b"\xff"}, datetime.time(1, 2), uuid.UUID(int=5), None]
    table = pd.DataFrame({
        "cells": [*cells, datetime.timedelta(1, 2, 3)],
        "python": pd.array(list("abcdefg"), "string[python]"),
        "seconds": np.arange(7).astype("datetime64[s]"),
        "month": pd.period_range("2024-01", periods=7, freq="M"),
        "band": pd.cut(range(7), 2),
    }, pd.Index(list("abcdefg"), object))  # fmt: skip
    write_archive({"table": table}, {}, tmp_path / "r.cfx", "result", 2)
    loaded = read_archive(tmp_path / "r.cfx", "result", 2)[0]["table"]
    pd.testing.assert_frame_equal(loaded, table)
    assert loaded["cells"].tolist() == table["cells"].tolist()


def test_names_that_are_tuples_load_as_tuples(tmp_path):
    def approves(rows):
        return rows["pay", "income"] > 60

    X = pd.concat({"pay": loans()}, axis=1)
    cfx.Explainer(approves, X, kinds={("pay", "hours"): "carried"}).save(tmp_path / "e.cfx")
    result = cfx.Explainer.load(tmp_path / "e.cfx", approves).explain(X[~approves(X)][:1], True)
    result.save(tmp_path / "r.cfx")
    loaded = cfx.Result.load(tmp_path / "r.cfx")
    assert loaded.about["carried"] == [("pay", "hours")]
    assert loaded.about["levels"] == [("pay", "education"), ("pay", "owner")]
    pd.testing.assert_frame_equal(loaded.table(), result.table())


def test_every_query_has_a_row_and_exact_cells(result, tmp_path):
    for suffix in ("json", "parquet", "csv"):
        result.to_file(tmp_path / f"r.{suffix}")
    for table in (
        pd.DataFrame(json.loads((tmp_path / "r.json").read_text())),
        pd.read_parquet(tmp_path / "r.parquet"),
        pd.read_csv(tmp_path / "r.csv", float_precision="round_trip"),
    ):
        assert table["status"].tolist() == ["found", "already_met", "not_found"]
        assert table["id"].tolist() == [2**53 + 1, 2, 3]
        assert table["share"].tolist() == [0.1 + 0.2] * 3


def test_users_text_does_not_become_formulas(result, tmp_path):
    result.to_file(tmp_path / "r.csv")
    assert pd.read_csv(tmp_path / "r.csv")["'=name"].tolist() == ["'=1+1", "'@SUM(A1)", "-5"]
    result.to_file(tmp_path / "r.xlsx")
    columns = {
        cells[0].value: cells[1:]
        for cells in openpyxl.load_workbook(tmp_path / "r.xlsx").active.columns
    }
    assert [(cell.value, cell.data_type) for cell in columns["=name"]][0:2] == [
        ("=1+1", "s"),
        ("@SUM(A1)", "s"),
    ]
    assert columns["id"][0].value == str(2**53 + 1)
    assert columns["share"][0].value == 0.1 + 0.2


@pytest.mark.parametrize("engine", ["openpyxl", "calamine"])
def test_other_readers_get_a_workbooks_cells_back(engine, tmp_path):
    table = pd.DataFrame({
        "<a & b>": [" é\t", "x\r\ny", "</t>]]>"],
        "number": [1e-7, float("nan"), -1.7976931348623157e308],
        "whole": pd.array([None, 10**15 - 1, -3], "Int64"),
        "code": ["id_x2024_a", "_x000D__x0041_", "_x005F_"],
        "flag": [True, False, True],
        "day": pd.to_datetime(["2024-02-29 13:45:10", None, "1901-01-01 00:00:00"]),
    })  # fmt: skip
    write_table(table, tmp_path / "t.xlsx")
    read = pd.read_excel(tmp_path / "t.xlsx", engine=engine).astype(table.dtypes)
    pd.testing.assert_frame_equal(read, table, check_exact=True)


def test_a_time_past_excels_last_is_written_as_text(tmp_path):
    never = "9999-12-31 23:59:59.999999"
    write_table(pd.DataFrame({"ends": pd.Series([never], dtype="M8[us]")}), tmp_path / "t.xlsx")
    assert pd.read_excel(tmp_path / "t.xlsx", engine="calamine")["ends"].tolist() == [never]


def test_a_failed_write_leaves_the_old_file(result, tmp_path, monkeypatch):
    def fill_the_disk(self, path, **options):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    (tmp_path / "r.csv").write_text("old")
    monkeypatch.setattr(pd.DataFrame, "to_csv", fill_the_disk)
    with pytest.raises(cfx.CfxError, match="No space left"):
        result.to_file(tmp_path / "r.csv")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("r.csv", "old")]


@pytest.mark.parametrize(
    ("text", "flaw"),
    [
        ("x" * 40_000, "40,000 characters"),
        ("😀" * 20_000, "40,000 characters"),
        ("a\x0bb", "control"),
    ],
    ids=["long", "long in UTF-16", "control"],
)
def test_excel_refuses_a_cell_that_it_would_damage(text, flaw, tmp_path):
    result = cfx.Explainer(Bank(), loans()).explain(rejected(1).assign(note=text), k=1)
    with pytest.raises(cfx.CfxError, match=f"row 2 of column 'note'.*{flaw}"):
        result.to_file(tmp_path / "r.xlsx")
    assert not list(tmp_path.iterdir())
