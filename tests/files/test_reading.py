"""Users' files as people save them."""

import gzip

import openpyxl
import pandas as pd
import pytest
import xlwt
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from support import loans, points

import cfx
from cfx.datasets import from_file
from cfx.datasets.user_queries import QueryBlocks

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
    "semicolons": EUROPEAN.encode(),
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


def read_queries(path, dataset, **options):
    (whole,) = QueryBlocks(path, dataset, None, **options)
    return whole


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
        (CLEAN.encode().replace(b"none", b"n\x92ne"), "Line 5.*0x92.*dataset.encoding"),
        (CLEAN.replace(",,", ",-,"), "'hours'.*'-' in row 3.*dataset.zeros"),
        (CLEAN.replace(",,", ",NA,").replace("none", "NA"), "city.*row 5 has 'NA'.*dataset.blanks"),
        (CLEAN.replace("Köln", "AA").replace("none", "Aa"), "row 5 has 'Aa'.*dataset.any_case"),
        (f"{CLEAN},9.5,7,Total,,\n", "row 7 has 'Total'.*does not add up"),
    ],
)
def test_an_ambiguous_file_names_the_cause(tmp_path, content, message):
    with pytest.raises(cfx.CfxError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    "address",
    ["Flat 2, 14 High St,\nLeeds", "Flat 2\n14, High St, Leeds", "a, b, c\r\nd, e, f\r\ng, h, i"],
)
@pytest.mark.parametrize("position", [0, 1, 2])
def test_a_quoted_cell_may_hold_lines_and_commas(tmp_path, address, position):
    table = pd.DataFrame({"income": [1.5, 2.5, 3.5], "debt": [1, 2, 3]})
    table.insert(position, "address", [address, "Bath", "York"])
    table.to_csv(tmp_path / "t.csv", index=False)
    assert from_file(tmp_path / "t.csv").X.to_dict("list") == table.to_dict("list")


@pytest.mark.parametrize("encoding", ["hex", "rot13", "zlib", "undefined", "klingon"])
def test_an_encoding_must_be_one_of_text(tmp_path, encoding):
    with pytest.raises(cfx.CfxError, match=r"dataset\.encoding must name a text encoding"):
        read(tmp_path, CLEAN, encoding=encoding)


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "xls", "csv.gz"])
def test_a_damaged_file_is_refused(tmp_path, suffix):
    (tmp_path / f"t.{suffix}").write_bytes(b"PK\x03\x04" + bytes(range(200)))
    with pytest.raises(cfx.CfxError, match="Cannot read"):
        from_file(tmp_path / f"t.{suffix}")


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


def queries_of(tmp_path, training, queries, **options):
    (tmp_path / "q.csv").write_text(queries)
    return read_queries(tmp_path / "q.csv", read(tmp_path, training, **options))[0]


def column(name, *cells):
    rows = (f"{cell},{'xy'[i % 2]}" for i, cell in enumerate(cells))
    return "\n".join([f"{name},status", *rows])


@pytest.mark.parametrize(
    ("training", "asked", "meant"),
    [
        ((5.5, 20, 41, 60), "55.5%", 55.5), ((0.05, 0.2, 0.41, 0.6), "55.5%", 0.555),
        (("5%", "20%", "41%", "60%"), "55.5", 0.555), (("5%", "20%", "41%", "60%"), "0.25", 0.25),
        (("02134", "10001") * 2, "2134", "02134"), (("Yes", "No") * 2, "1", "Yes"),
        ((0, 1, 0, 1), "Yes", 1), (("NA", "EU") * 2, "NA", "NA"),
        (("$5", "$ -", "$7", "$9"), "$ -", 0),
    ],
)  # fmt: skip
def test_queries_are_read_in_the_training_tables_terms(tmp_path, training, asked, meant):
    assert queries_of(tmp_path, column("a", *training), column("a", asked))["a"].tolist() == [meant]


def test_a_percentage_that_fits_either_unit_or_a_saved_model_is_not_guessed(tmp_path):
    with pytest.raises(cfx.CfxError, match=r"'a'.*50% in row 2.*percent sign"):
        queries_of(tmp_path, column("a", 0.1, 0.2, 30, 60), column("a", "50%"))
    model = DecisionTreeClassifier().fit(pd.DataFrame({"a": [5, 60]}), ["x", "y"])
    with pytest.raises(cfx.CfxError, match=r"dataset\.percent"):
        read(tmp_path, column("a", "5%", "60%"), model=model)
    assert read(tmp_path, column("a", "5%", "60%"), model=model, percent="points").X[
        "a"
    ].tolist() == [5, 60]


def test_levels_that_look_like_something_else_stay(tmp_path):
    grades = ("AA", "Aa", "NA", "None") * 5
    assert read(tmp_path, column("a", *grades)).X["a"].tolist() == list(grades)
    odd = ("Gold", "GOLD", "n/a", "Gold.")
    assert read(tmp_path, column("a", *odd), categorical=["a"]).X["a"].tolist() == list(odd)
    joined = read(tmp_path, column("a", *grades), any_case=["a"], blanks=["NA", "None"]).X["a"]
    assert (joined.nunique(), joined.isna().sum()) == (1, 10)


def test_an_average_applicant_with_blank_cells_is_a_record(tmp_path):
    training = "home,credit,pay,status\nown,Average,1,x\nrent,Good,2,y\n"
    queries = "home,credit,pay\nown,Good,2\nown,Good,4\n,Average,3\n"
    assert queries_of(tmp_path, training, queries)["pay"].tolist() == [2, 4, 3]
    adding_up = "name,pay\nAnn,1\nBo,2\nCy,3\nDi,6\n"
    assert len(queries_of(tmp_path, training, adding_up)) == 4


def test_a_dash_among_numbers_is_what_the_column_or_the_user_says(tmp_path):
    assert read(tmp_path, column("a", 5, "-", 7), zeros=["-"]).X["a"].tolist() == [5, 0, 7]
    assert read(tmp_path, column("a", 5, "-", 0)).X["a"].isna().tolist() == [False, True, False]


def test_encodings_and_compression(tmp_path):
    assert_clean(read(tmp_path, EUROPEAN.encode("cp1252"), encoding="cp1252"))
    assert_clean(read(tmp_path, CLEAN.encode("utf-8-sig"), encoding="utf-8-sig"))
    assert "Read loans.csv as utf-16le." in read(tmp_path, CLEAN.encode("utf-16")).notes
    (tmp_path / "loans.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert_clean(from_file(tmp_path / "loans.csv.gz", "status"))


@pytest.mark.parametrize("suffix", ["xls", "xlsx"])
def test_a_sheets_merged_cells_and_percent_formats(tmp_path, suffix):
    rows = [
        ["Loans"],
        ["region", "rate", "n"],
        ["north", 0.555, 1],
        [None, 0.25, 2],
        ["south", 0.4, 3],
    ]
    file = tmp_path / f"t.{suffix}"
    if suffix == "xls":
        book = xlwt.Workbook()
        sheet, percent = book.add_sheet("a", True), xlwt.easyxf(num_format_str="0.0%")
        for i, row in enumerate(rows):
            for j, value in enumerate(row):
                sheet.write(i, j, value, percent if isinstance(value, float) else xlwt.XFStyle())
        sheet.merge(0, 0, 0, 2)
        sheet.merge(2, 3, 0, 0)
    else:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for cell in book.active["B"]:
            cell.number_format = "0.0%"
        book.active.merge_cells("A1:C1")
        book.active.merge_cells("A3:A4")
    book.save(file)
    expected = [["north", 0.555, 1], ["north", 0.25, 2], ["south", 0.4, 3]]
    assert from_file(file).X.to_numpy().tolist() == expected
    in_points = read(tmp_path, column("rate", 5.5, 20, 41, 60))
    assert read_queries(file, in_points)[0]["rate"].tolist() == [55.5, 25, 40]


def test_a_parquet_list_column_is_carried(cli):
    table = loans(60).assign(status=lambda X: points(X) > 100, tags=[[1, 2]] * 60)
    table.to_parquet("t.parquet")
    files = "dataset=file dataset.path=t.parquet dataset.outcome=status queries.path=t.parquet"
    cli(
        *files.split(),
        "model=linear",
        "generator=glt",
        "metrics=basic",
        "queries.n=2",
        "keep_columns=all",
        "out=o.xlsx",
    )
    assert set(pd.read_excel("o.xlsx")["tags"]) == {"[1, 2]"}
