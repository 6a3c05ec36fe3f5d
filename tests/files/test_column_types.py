"""A table gives the same result through every door, whatever its column types."""

import datetime as dt
import json
import uuid
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.ensemble import RandomForestClassifier
from support import assert_kept_by_saving

import cfx
from cfx.datasets import from_file
from cfx.datasets.user_queries import QueryBlocks

LONG = 202401010000000001
MOMENT = dt.datetime(2024, 1, 31, 12, 30, 5)
KEY = uuid.UUID(int=LONG)
# A type, a cell of it, and how CSV and JSON must write that cell.
CARRIED = {
    "long": (pa.int64(), LONG, str(LONG), LONG),
    "short": (pa.int32(), 12, "12", 12),
    "unsigned": (pa.uint64(), 2**64 - 1, str(2**64 - 1), 2**64 - 1),
    "decimal": (pa.decimal128(18, 0), Decimal(LONG), str(LONG), LONG),
    "wide": (pa.decimal128(38, 0), Decimal(10**30 + 1), str(10**30 + 1), 10**30 + 1),
    "money": (pa.decimal128(10, 2), Decimal("12.10"), "12.10", 12.1),
    "fine": (pa.decimal128(20, 2), Decimal(f"{LONG}.25"), f"{LONG}.25", f"{LONG}.25"),
    "single": (pa.float32(), 0.5, "0.5", 0.5),
    "half": (pa.float16(), np.float16(0.5), "0.5", 0.5),
    "coded": (pa.dictionary(pa.int32(), pa.string()), "a", "a", "a"),
    "flag": (pa.bool_(), False, "False", False),
    "day": (pa.date32(), MOMENT.date(), "2024-01-31", "2024-01-31"),
    "clock": (pa.time64("us"), MOMENT.time(), "12:30:05", "12:30:05"),
    "zoned": (pa.timestamp("ms", "UTC"), MOMENT.replace(tzinfo=dt.UTC), *[f"{MOMENT}+00:00"] * 2),
    "wait": (pa.duration("us"), dt.timedelta(1, 5), *["1 days 00:00:05"] * 2),
    "raw": (pa.binary(), b"\x00\xff", "00ff", "00ff"),
    "listed": (pa.list_(pa.int64()), [LONG, None], f"[{LONG}, null]", [LONG, None]),
    "nested": (pa.struct({"a": pa.int64()}), {"a": LONG}, f'{{"a": {LONG}}}', {"a": LONG}),
    "nothing": (pa.null(), None, "", None),
    "large": (pa.large_string(), "007", "007", "007"),
}
X = pd.DataFrame({"income": np.arange(120) % 40 * 2.25 + 10.1, "debt": np.arange(120) % 7})


def approves(rows):
    return np.array([float(str(cell)) > 60 for cell in rows["income"]])


def typed_table(rows):
    """Each further column has its cell and a blank in turn."""
    further = {
        name: pa.array([cell, None] * (rows // 2), kind)
        for name, (kind, cell, *_) in CARRIED.items()
    }
    return pa.table({**X.head(rows).to_dict("list"), **further})


def read_queries(path, tmp_path, size=None):
    X.to_csv(tmp_path / "train.csv", index=False)
    return [rows for rows, _ in QueryBlocks(path, from_file(tmp_path / "train.csv"), size)]


def in_polars(table):
    return pytest.importorskip("polars").from_arrow(table)


FRAMES = {
    "arrow": lambda table: table,
    "polars": in_polars,
    "arrow in pandas": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.mark.parametrize("door", [*FRAMES, "parquet", "polars' parquet", "records"])
def test_further_columns_reach_every_output_unchanged(door, tmp_path):
    table, file = typed_table(2), tmp_path / "q.parquet"
    if door in FRAMES:
        queries = FRAMES[door](table)
    elif door == "records":
        queries = table.to_pylist()
    else:
        pq.write_table(table, file) if door == "parquet" else in_polars(table).write_parquet(file)
        (queries,) = read_queries(file, tmp_path)
    result = cfx.Explainer(approves, X, generator="nearest").explain(queries, True, k=1)
    assert_kept_by_saving(result, tmp_path)
    for suffix in ("csv", "json", "parquet", "xlsx"):
        result.to_file(tmp_path / f"o.{suffix}")
    text = pd.read_csv(tmp_path / "o.csv", dtype=str, na_filter=False)
    records = json.loads((tmp_path / "o.json").read_text())
    stored = pq.read_table(tmp_path / "o.parquet")
    sheet = {
        a: b
        for a, *b in zip(*openpyxl.load_workbook(tmp_path / "o.xlsx").active.values, strict=True)
    }
    for name, (_, cell, in_csv, in_json) in CARRIED.items():
        assert text[name].tolist() == [in_csv, ""], name
        assert [record[name] for record in records] == [in_json, None], name
        assert stored[name].to_pylist() == [cell, None], name
        assert sheet[name][0] in (in_csv, in_json) and sheet[name][1] is None, name
    assert pd.read_parquet(tmp_path / "o.parquet")["money"][0] == Decimal("12.10")


@pytest.mark.parametrize("door", FRAMES)
def test_training_columns_of_any_type_survive_a_saved_explainer(door, tmp_path):
    table = FRAMES[door](typed_table(120))
    explainer = cfx.Explainer(approves, table)
    explainer.save(tmp_path / "e.cfx")
    for its in (explainer, cfx.Explainer.load(tmp_path / "e.cfx", approves)):
        result = its.explain(table[:2], True, k=1)
        assert result.changes["feature"].tolist() == ["income"] * 2
        assert result.counterfactuals["long"].tolist() == [LONG, pd.NA]
        assert result.counterfactuals["fine"].iloc[0] == Decimal(f"{LONG}.25")
        assert_kept_by_saving(result, tmp_path)


@pytest.mark.parametrize("generator", ["frontier", "nice", "exact"])
@pytest.mark.parametrize("door", [*FRAMES, "objects"])
def test_money_as_decimals_gets_the_advice_of_its_float_twin(door, generator):
    twin = X.round(2)
    cents = pa.array([Decimal(f"{cell:.2f}") for cell in twin["income"]], pa.decimal128(5, 2))
    table = FRAMES.get(door, pa.Table.to_pandas)(pa.table({"income": cents, "debt": X["debt"]}))
    model = RandomForestClassifier(3, random_state=0).fit(twin, approves(twin))
    result, expected = (
        cfx.Explainer(model, rows, generator=generator).explain(rows[:3], True, k=1)
        for rows in (table, twin)
    )
    assert result.table()["changes"].tolist() == expected.table()["changes"].tolist()
    assert result.counterfactuals["income"].tolist() == [
        Decimal(str(cell)) for cell in expected.counterfactuals["income"]
    ]


@pytest.mark.parametrize("queries", [
    [{"income": 11, "debt": 1, "ref": LONG}, {"income": 11, "debt": 1, "ref": None}],
    [{"income": 11, "debt": 1, "ref": LONG}, {"income": 11, "debt": 1}],
    {"income": [11, 11], "debt": [1, 1], "ref": [LONG, None]},
])  # fmt: skip
def test_a_long_id_stays_whole_where_training_had_floats(queries):
    explainer = cfx.Explainer(approves, X.assign(ref=np.arange(120.0)), generator="nearest")
    assert explainer.explain(queries, True, k=1).table()["ref"].tolist() == [LONG, pd.NA]


def test_cells_that_arrow_has_no_type_for(tmp_path):
    polars = pytest.importorskip("polars")
    queries = polars.from_pandas(X.head(1)).with_columns(
        wide=polars.Series([10**30 + 1], dtype=polars.Int128),
        key=polars.Series([KEY], dtype=polars.Object),
        mixed=polars.Series([[1, "a"]], dtype=polars.Object),
    )
    cfx.Explainer(approves, X).explain(queries, True, k=1).to_file(tmp_path / "o.parquet")
    stored = pq.read_table(tmp_path / "o.parquet", columns=["wide", "key", "mixed"])
    assert stored.to_pylist() == [{"wide": 10**30 + 1, "key": str(KEY), "mixed": '[1, "a"]'}]


def test_parquet_in_blocks_is_parquet_whole(tmp_path):
    table = typed_table(12).append_column("late", pa.array([1] * 11 + [None]))
    table = table.set_column(1, "debt", pa.array([None, *range(11)]))
    table = table.append_column("place", pa.array(list("zzzzyyyyxxxx")).dictionary_encode())
    pq.write_table(table, tmp_path / "q.parquet", row_group_size=4)
    (whole,) = read_queries(tmp_path / "q.parquet", tmp_path)
    blocks = read_queries(tmp_path / "q.parquet", tmp_path, 4)
    assert len(blocks) == 3 and whole[["debt", "late"]].dtypes.tolist() == ["float64", "Int64"]
    for number, block in enumerate(blocks):
        pd.testing.assert_frame_equal(block, whole[4 * number : 4 * number + 4], check_exact=True)


def test_a_databases_export_reads_as_its_csv_does(tmp_path):
    (tmp_path / "t.csv").write_text(
        f"loan_id,count,amount,owed,key\n{LONG},1,0.07,1234.50-,{KEY}\n,,1.15,7.25,\n"
    )
    columns = {
        "loan_id": pa.array([Decimal(LONG), None], pa.decimal128(38, 10)),
        "count": pa.array([Decimal(1), None], pa.decimal128(38, 0)),
        "amount": pa.array([Decimal("0.07"), Decimal("1.15")], pa.decimal128(38, 18)),
        "owed": ["1234.50-", "7.25"],
        "key": pa.array([KEY.bytes, None], pa.uuid()),
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    stored, text = (from_file(tmp_path / name).X for name in ("t.parquet", "t.csv"))
    assert stored.iloc[0].tolist() == [LONG, 1, 0.07, -1234.5, str(KEY)]
    pd.testing.assert_frame_equal(stored, text.set_axis(stored.index), check_exact=True)


def test_a_folder_as_spark_writes_it(tmp_path):
    never = dt.datetime(9999, 12, 31)
    parts = {
        "zip=02134/year=2023": {"until": [never]},
        "zip=10001/year=2024": {"until": [MOMENT], "new": [1.5]},
    }
    for folder, columns in parts.items():
        (tmp_path / "loans" / folder).mkdir(parents=True)
        file = tmp_path / "loans" / folder / "part-0.snappy.parquet"
        pq.write_table(
            pa.table(columns), file, use_deprecated_int96_timestamps=True, store_schema=False
        )
    (tmp_path / "loans/_SUCCESS").touch()
    table = from_file(tmp_path / "loans").X
    assert table.fillna({"new": 0}).to_dict("list") == {
        "until": [never, MOMENT], "new": [0, 1.5], "zip": ["02134", "10001"], "year": [2023, 2024],
    }  # fmt: skip


@pytest.mark.parametrize("size", [None, 2])
@pytest.mark.parametrize(
    ("index", "kept"),
    [
        (pd.Index([7, 3, 9, 1]), {}),
        (pd.Index(list("abcd")), {"row_id": list("abcd")}),
        (pd.Index([7, 3, 9, 1], name="ref"), {"ref": [7, 3, 9, 1]}),
        (pd.RangeIndex(5, 9, name="ref"), {"ref": [5, 6, 7, 8]}),
    ],
)
def test_a_saved_index_is_a_column_if_it_names_the_rows(index, kept, size, tmp_path):
    X.head(4).set_axis(index).to_parquet(tmp_path / "q.parquet")
    rows = pd.concat(read_queries(tmp_path / "q.parquet", tmp_path, size))
    assert rows.to_dict("list") == kept | X.head(4).to_dict("list")


def test_text_that_arrow_holds_as_views_is_a_category():
    home = pa.array(["own", "rent"] * 60, pa.string_view())
    table = X.assign(home=pd.arrays.ArrowExtensionArray(home))
    explainer = cfx.Explainer(lambda rows: (rows["home"] == "rent").to_numpy(bool), table)
    assert explainer.explain(table[:1], True, k=1).counterfactuals["home"].tolist() == ["rent"]


def test_long_ids_in_excel_are_exact_or_refused(tmp_path):
    ids = [LONG, LONG + 1]
    X.head(2).assign(loan_id=list(map(str, ids))).to_excel(tmp_path / "q.xlsx", index=False)
    assert read_queries(tmp_path / "q.xlsx", tmp_path)[0]["loan_id"].tolist() == ids
    X.head(2).assign(loan_id=list(map(float, ids))).to_excel(tmp_path / "q.xlsx", index=False)
    with pytest.raises(cfx.CfxError, match=r"'loan_id'.*row 2.*15 digits"):
        read_queries(tmp_path / "q.xlsx", tmp_path)


def saved_as(suffix, cells, tmp_path):
    table, file = pd.DataFrame({"owed": cells, "debt": 1}), tmp_path / f"t.{suffix}"
    {"csv": table.to_csv, "xlsx": table.to_excel, "parquet": table.to_parquet}[suffix](
        file, index=False
    )
    return file


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize(
    ("negative", "positive", "first"),
    [
        ("1{}.50-", "1{}.50", -1100.5),
        ("1.{},50-", "1.{},50 ", -1100.5),
        ("1,{}.50 -", "1,{}.50", -1100.5),
        ("0001{}-", "0001{}", -1100),
        ("-1{}.50", "1{}.50", -1100.5),
    ],
)
def test_amounts_written_as_text_are_numbers(negative, positive, first, suffix, tmp_path):
    cells = [(negative, positive)[i % 2].format(100 + i) for i in range(30)]
    dataset = from_file(saved_as(suffix, cells, tmp_path))
    assert dataset.X["owed"].tolist()[:2] == [first, 1 - first] and not dataset.kinds


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("form", ["{}.50 CR", "{}.50+", "EUR {}.50"])
def test_amounts_with_other_marks_are_refused_unless_ignored(form, suffix, tmp_path):
    file = saved_as(suffix, [form.format(i) for i in range(30)], tmp_path)
    with pytest.raises(cfx.CfxError, match=r"'owed'.*holds amounts.*dataset\.ignore"):
        from_file(file)
    assert from_file(file, ignore=["owed"]).kinds == {"owed": "carried"}


def test_a_frame_with_trailing_minus_signs_is_refused_unless_carried():
    table = X.assign(owed=[f"{i}.50{'-' * (i % 2)}" for i in range(120)])
    with pytest.raises(cfx.CfxError, match=r"'owed' holds numbers as text"):
        cfx.Explainer(approves, table)
    assert cfx.Explainer(approves, table, kinds={"owed": "carried"}).kinds["owed"] == "carried"


@pytest.mark.parametrize(("levels", "kind"), [(1000, "categorical"), (1001, "carried")])
@pytest.mark.parametrize("dtype", ["category", str])
def test_over_a_thousand_levels_are_carried_and_cannot_be_a_category(levels, kind, dtype):
    table = pd.DataFrame({"income": range(3003), "shop": [f"s{i % levels}" for i in range(3003)]})
    table = table.astype({"shop": dtype})
    assert cfx.Explainer(approves, table, generator="nice").kinds["shop"] == kind
    if kind == "carried":
        with pytest.raises(cfx.CfxError, match="'shop' has 1001 levels"):
            cfx.Explainer(approves, table, kinds={"shop": "categorical"})
