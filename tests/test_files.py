"""Users' files as people save them, and the named datasets."""

import functools
import http.server
import threading
import zipfile

import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from support import free_port

import cfx
from cfx.datasets import from_file, load
from cfx.datasets.user_file import read_queries

CLEAN = """\
id,income,hours,city,owner,status
001,1200.5,35,Köln,True,good
002,980.25,,Bonn,False,bad
003,15000.75,40,Köln,True,good
004,2100.0,20,none,False,bad
005,3000.5,38,Bonn,True,good
"""
EXPECTED = pd.DataFrame({
    "id": ["001", "002", "003", "004", "005"],
    "income": [1200.5, 980.25, 15000.75, 2100, 3000.5],
    "hours": [35, None, 40, 20, 38],
    "city": ["Köln", "Bonn", "Köln", "none", "Bonn"],
    "owner": [True, False, True, False, True],
})  # fmt: skip
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED_AS = {
    "clean": CLEAN.encode(),
    "Excel's UTF-8": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "Windows and semicolons": EUROPEAN.encode("cp1252"),
    "grouped thousands": EUROPEAN.replace("15000", "15.000").encode(),
    "currency": CLEAN.replace("15000.75", '"$15,000.75"').encode(),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "a title": f"Loans, March\nExported today\n\n{CLEAN}".encode(),
    "empty rows": CLEAN.replace("\n003", "\n,,,,,\n\n003").encode(),
    "stray spaces": CLEAN.replace(",", " , ").encode(),
    "letter case": CLEAN.replace("status", "STATUS")
    .replace("40,Köln,True,good", "40,KÖLN,TRUE,Good")
    .encode(),
    "a line of dashes": CLEAN.replace("\n001", "\n---,-,-,,--,\n001").encode(),
    "a full stop": CLEAN.replace("38,Bonn,True,good", "38,Bonn,True,good.").encode(),
    "n/a": CLEAN.replace(",,", ",n/a,").encode(),
    "totals": f"{CLEAN}Total,22282.0,133,,,\n\nSource: the bank\n".encode(),
    "totals with no label": f"{CLEAN},22282.0,133,,,\n".encode(),
    "subtotals": CLEAN.replace("\n003", "\n,2180.75,35,Bonn Total,,\n003").encode(),
    "more summaries": f"{CLEAN}Mean,4456.4,33.25,-,,\nCount,5,4,,,\n".encode(),
    "the header again": CLEAN.replace("\n003", f"\n{CLEAN.split()[0]}\n003").encode(),
}


def read(tmp_path, content, **options):
    (tmp_path / "loans.csv").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return from_file(tmp_path / "loans.csv", "status", **options)


def assert_clean(dataset):
    pd.testing.assert_frame_equal(dataset.X.reset_index(drop=True), EXPECTED, check_exact=True)
    assert dataset.y.tolist() == ["good", "bad", "good", "bad", "good"]
    assert (dataset.id_column, dataset.task) == ("id", "classification")


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, form):
    assert_clean(read(tmp_path, SAVED_AS[form]))


def test_excel_and_parquet(tmp_path):
    table = EXPECTED.assign(status=["good", "bad", "good", "bad", "good"])
    with pd.ExcelWriter(tmp_path / "loans.xlsx") as book:
        pd.DataFrame({"read me": ["first"]}).to_excel(book, sheet_name="Notes", index=False)
        table.to_excel(book, sheet_name="Loans", index=False, startrow=2, startcol=1)
        book.sheets["Loans"]["B1"] = "Loans in March"
    table.to_parquet(tmp_path / "loans.parquet")
    assert_clean(from_file(tmp_path / "loans.xlsx", "status"))
    assert_clean(from_file(tmp_path / "loans.parquet", "status"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("980.25", "about 900"), "'income'.*row 3 has 'about 900'"),
        (CLEAN.replace("980.25", '"980,25"'), "'income'.*mixes decimal marks.*row 3"),
        ("a;status\n1.200;good\n3.400;bad\n", "'a'.*'1.200' in row 2.*dataset.decimal"),
        (CLEAN.replace("980.25", "980,25"), "row 3.*no name"),
        (CLEAN.replace("hours", "Income"), "twice"),
        (CLEAN.partition("\n")[2], "no header"),
        (CLEAN.replace("status", "state"), "Did you mean 'state'"),
        (CLEAN.partition("\n")[0], "no rows"),
        (CLEAN.replace("980.25,,", "980.25,"), "row 3 has 5 cells"),
        (CLEAN.replace(",Bonn,F", ',"Bonn,F').replace("none", 'none"'), "quote in row 3"),
        ("a,status\n9.500,good\n950,bad\n", "'9.500' in row 2.*dataset.decimal"),
        ("a\tstatus\n9.512\tgood\n950\tbad\n", "'9.512' in row 2.*dataset.decimal"),
        (CLEAN.replace("980.25", "20 30"), "row 3 has '20 30'"),
        (CLEAN.replace("980.25", "$980").replace("2100.0", "¥2100"), "mixes currencies"),
        ("", "empty"),
        (CLEAN.encode("utf-16-le"), "dataset.encoding"),
    ],
)
def test_an_ambiguous_file_names_the_cause(tmp_path, content, message):
    with pytest.raises(cfx.CfxError, match=message):
        read(tmp_path, content)


def test_the_user_corrects_what_was_understood(tmp_path):
    dataset = read(
        tmp_path, CLEAN.replace(",20,", ",20+,"), categorical=["HOURS"], ignore=["city"], id=False
    )
    assert dataset.X["hours"].dropna().tolist() == ["35", "40", "20+", "38"]
    assert (dataset.kinds["city"], dataset.id_column) == ("carried", None)
    assert read(tmp_path, "a;status\n1.200;x\n3.400;y\n", decimal="comma").X["a"].tolist() == [
        1200,
        3400,
    ]


def test_a_level_named_total_is_a_record(tmp_path):
    text = "damage,cost,status\npartial,10,a\ntotal,70,b\npartial,20,a\ntotal,90,b\n"
    assert len(read(tmp_path, text).X) == 4


@pytest.mark.parametrize(
    "text",
    [
        "rating,cost,note,status\nGood,1,,a\nAverage,7,,b\nPoor,2,late,a\nAverage,9,,b\n",
        "name,cost,home,status\nAnn,1,own,a\nBo,7,own,b\nCy,2,own,a\nTotal Care Ltd,9,own,b\n",
        "rating,cost,status\nGood,1,a\nPoor,7,b\nPoor,2,a\nAverage,9,b\n",
        "rating,cost,status\nGood,1,0\nPoor,7,1\nPoor,2,0\nAverage,9,1\n",
        "age,cost,debt,status\n30,20,1,a\n40,25,1,b\n35,30,2,a\n50,75,,b\n",
    ],
)
def test_records_that_resemble_totals_stay(tmp_path, text):
    assert len(read(tmp_path, text).X) == 4


def test_subtotals_in_the_only_text_column(tmp_path):
    text = "home,cost,status\nown,1,0\nown,2,1\nown Total,3,1\nrent,4,1\nGrand Total,7,2\n"
    assert read(tmp_path, text).X["cost"].tolist() == [1, 2, 4]


def test_a_point_in_a_whole_column_of_queries_is_not_guessed(tmp_path):
    (tmp_path / "q.csv").write_text("hours,city\n1.234,Bonn\n")
    with pytest.raises(cfx.CfxError, match=r"'1.234' in row 2.*queries\.decimal"):
        read_queries(tmp_path / "q.csv", read(tmp_path, CLEAN))


def test_parquet_queries_are_respelled_and_new_levels_named(tmp_path):
    pd.DataFrame({"city": ["bonn ", None, "Ulm"]}).to_parquet(tmp_path / "q.parquet")
    queries, notes = read_queries(tmp_path / "q.parquet", read(tmp_path, CLEAN))
    assert queries["city"].dropna().tolist() == ["Bonn", "Ulm"]
    assert "row 3 has 'Ulm'" in notes[-1]


def test_a_sheets_dates_stay_dates_and_its_formulas_need_values(tmp_path):
    table = pd.DataFrame({"day": pd.to_datetime(["2024-01-31", None]), "a": [1.25, 2.125]})
    table.to_excel(tmp_path / "t.xlsx", index=False)
    X = from_file(tmp_path / "t.xlsx").X.reset_index(drop=True)
    pd.testing.assert_frame_equal(X, table)
    for cells, message in (([1.5, "=2*3"], "formula in B3"), (["9.500", "950"], "decimal")):
        table.assign(a=cells, b=0.5).to_excel(tmp_path / "t.xlsx", index=False)
        with pytest.raises(cfx.CfxError, match=message):
            from_file(tmp_path / "t.xlsx")


def test_carried_columns_stay_as_typed(tmp_path):
    text = "id,phone,a,status\n1.10,+49 170,1,x\n1.1,12E3,2,y\n"
    X = read(tmp_path, text, ignore=["phone"]).X
    assert X[["id", "phone"]].to_numpy().tolist() == [["1.10", "+49 170"], ["1.1", "12E3"]]


def test_queries_do_not_borrow_the_decimal_mark_of_another_dialect(tmp_path):
    (tmp_path / "q.csv").write_text("hours;income\n30;45.000\n")
    with pytest.raises(cfx.CfxError, match=r"queries\.decimal"):
        read_queries(tmp_path / "q.csv", read(tmp_path, CLEAN))
    assert (
        read_queries(tmp_path / "q.csv", read(tmp_path, CLEAN), decimal="comma")[0]["income"].item()
        == 45000
    )


def test_a_wrapped_model_gets_the_cells_that_pandas_gave_it(tmp_path):
    text = "month,home,status\n" + "01, own,a\n02,None,b\n11, rent,a\n12, own,b\n" * 5
    (tmp_path / "seen.csv").write_text(text)
    seen = pd.read_csv(tmp_path / "seen.csv")
    encode = make_column_transformer((OneHotEncoder(), ["home"]), remainder="passthrough")
    model = CalibratedClassifierCV(make_pipeline(encode, DecisionTreeClassifier()), cv=2)
    model.fit(seen[["month", "home"]], seen["status"])
    X = read(tmp_path, text, model=model).X.reset_index(drop=True)
    pd.testing.assert_frame_equal(X, seen[["month", "home"]])


def test_queries_take_the_training_files_spelling(tmp_path):
    (tmp_path / "q.csv").write_text(
        "Owner;CITY;Hours;Income;ID\nyes;köln ;n/a;1.200,5;9\n", encoding="utf-8"
    )
    queries, _ = read_queries(tmp_path / "q.csv", read(tmp_path, CLEAN))
    assert queries[["owner", "city", "income"]].iloc[0].tolist() == [True, "Köln", 1200.5]
    assert queries["hours"].isna().all()


def test_a_saved_model_lends_its_spelling(tmp_path):
    model = make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(
        EXPECTED[["city"]], ["good"] * 4 + ["bad"]
    )
    dataset = read(tmp_path, CLEAN.upper(), model=model)
    assert dataset.X["city"].tolist() == EXPECTED["city"].tolist()
    assert set(dataset.y) == {"good", "bad"}


@pytest.mark.parametrize(
    ("name", "shape"),
    [("german", (1000, 20)), ("breast_cancer", (569, 30)), ("wine", (178, 13)),
     ("digits", (1797, 64)), ("diabetes_progression", (442, 10))],
)  # fmt: skip
def test_datasets_that_need_no_network(name, shape):
    dataset = load(name)
    assert dataset.X.shape == shape
    assert dataset.wanted in set(dataset.y) or dataset.task == "regression"


ADULT_ROW = (
    "39, State-gov, 1, 11th, 7, Never-married, Sales, x, Black, Male, 0, 0, 40, Cuba, <=50K\n"
)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    return tmp_path / "cache"


def test_a_download_is_unpacked_and_kept(tmp_path, cache, monkeypatch):
    (tmp_path / "2").mkdir()
    with zipfile.ZipFile(tmp_path / "2/adult.zip", "w") as archive:
        archive.writestr("adult.data", ADULT_ROW)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        monkeypatch.setattr("cfx.datasets.named.UCI", f"http://127.0.0.1:{server.server_port}")
        row = load("adult").X.iloc[0].tolist()
    assert row == [39, "Government", "School", "Single", "Sales", "Other", "Male", 40]
    assert load("adult").y.tolist() == ["<=50K"]


def test_a_failed_download_says_what_to_put_where(tmp_path, cache, monkeypatch):
    monkeypatch.setattr("cfx.datasets.named.UCI", f"http://127.0.0.1:{free_port()}")
    with pytest.raises(cfx.CfxError, match=f"adult.data.*put it in {cache}"):
        load("adult")
    assert not list(cache.iterdir())
    (tmp_path / "adult.data").write_text(ADULT_ROW)
    monkeypatch.setenv("CFX_DATA_DIR", str(tmp_path))
    assert len(load("adult").X) == 1


def test_an_openml_dataset_is_kept_as_csv(cache, monkeypatch):
    from sklearn.utils import Bunch

    frame = pd.DataFrame({"V1": [0.5, 1.5], "Class": pd.Categorical(["1", "2"])})
    monkeypatch.setattr("cfx.datasets.download.fetch_openml", lambda **options: Bunch(frame=frame))
    assert load("biodeg").y.tolist() == [1, 2]
    assert [file.name for file in cache.iterdir()] == ["biodeg.csv"]
