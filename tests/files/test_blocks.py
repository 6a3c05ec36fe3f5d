"""A long queries file is read a block at a time, and gives the rows that it gives whole."""

from types import SimpleNamespace

import pandas as pd
import pytest

from cfx.datasets.user_file import from_file
from cfx.datasets.user_queries import QueryBlocks
from cfx.errors import CfxError
from cfx.files.joining import join_tables
from cfx.files.writing import write_table
from cfx.jobs import query_file

ROWS = [f'A{i:03},{1000 + i}.5,{i % 7},"{("rent", "own")[i % 2]}"' for i in range(100)]
HEADER = "id,income,debts,home"
SUMS = f"{sum(1000.5 + i for i in range(100))},{sum(i % 7 for i in range(100))}"


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(query_file, "BLOCK_CELLS", 80)  # 20 rows
    (tmp_path / "train.csv").write_text("\n".join([HEADER, *ROWS]))

    def read(lines, encoding="utf-8", n=None):
        path = tmp_path / "q.csv"
        path.write_bytes("\r\n".join(lines).encode(encoding))
        queries = SimpleNamespace(path=path, chunk=10, n=n, sheet=None, encoding=None, decimal=None)
        settings = SimpleNamespace(
            queries=queries, out="out.csv", reasons=SimpleNamespace(out=None), command="explain"
        )
        file = query_file.QueryFile(settings, from_file(tmp_path / "train.csv"))
        chunks = [rows for _, rows in file.chunks(range(file.chunk_count))]
        assert sum(map(len, chunks)) == file.count and max(map(len, chunks)) == 10
        return pd.concat(chunks), file._blocks._dtypes is not None

    return read


@pytest.mark.parametrize(
    ("lines", "encoding", "first_row", "in_blocks"),
    [
        ([HEADER, *ROWS], "utf-8", 2, True),
        ([HEADER, *ROWS, "", ""], "utf-16", 2, True),
        (["Applicants,,,", "", HEADER, *ROWS], "utf-8-sig", 4, True),
        ([HEADER, *ROWS, f"Total,{SUMS},"], "utf-8", 2, False),
        ([HEADER, *ROWS, f",{SUMS},"], "utf-8", 2, False),
        ([HEADER, *ROWS, f",{SUMS.split(',')[0]},,"], "utf-8", 2, False),
    ],
    ids=["plain", "utf-16", "title", "total", "unlabelled total", "total of one column"],
)
def test_every_record_is_read_once(read, lines, encoding, first_row, in_blocks):
    rows, streamed = read(lines, encoding)
    assert rows["income"].tolist() == [1000.5 + i for i in range(100)]
    assert rows["home"].tolist() == ["rent", "own"] * 50
    assert rows.index.tolist() == list(range(first_row, first_row + 100))
    assert streamed == in_blocks


def test_a_cell_may_span_lines_at_a_blocks_end(read):
    rows, streamed = read([f"{HEADER},note", *(f'{row},"one\ntwo"' for row in ROWS)], n=45)
    assert streamed and rows["note"].tolist() == ["one\ntwo"] * 45


def test_a_late_fault_is_found_before_any_work(read):
    with pytest.raises(CfxError, match="row 92 has 'lots'"):
        read([HEADER, *ROWS[:90], "A090,lots,1,own", *ROWS[91:]])


def test_a_bad_byte_is_placed_on_its_line(read):
    with pytest.raises(CfxError, match=r"Line 1002 of q\.csv has the byte 0xE9"):
        read([HEADER, *ROWS * 10, "A1,1.5,1,café"], "cp1252")


def test_blocks_that_differ_in_their_decimal_mark_are_refused(read):
    lines = [line.replace(",", ";") for line in [HEADER, *ROWS]]
    with pytest.raises(CfxError, match="mixes decimal marks"):
        read(lines[:60] + [line.replace(".", ",") for line in lines[60:]])


def test_a_column_has_one_type_throughout(read):
    codes = [*map(str, range(99)), "007"]
    rows, _ = read([f"{HEADER},branch", *map(",".join, zip(ROWS, codes, strict=True))])
    assert rows["branch"].tolist() == codes


def test_na_among_levels_is_unclear_if_a_far_row_uses_it_for_a_number(read):
    with pytest.raises(CfxError, match="may be a level or a blank"):
        read([HEADER, "B1,1.5,1,NA", *ROWS, "B2,NA,1,own"])


def changed(position, row):
    return [HEADER, *ROWS[:position], row, *ROWS[position + 1 :]]


def with_further(cells):
    return [f"{HEADER},more", *map(",".join, zip(ROWS, cells, strict=True))]


@pytest.mark.parametrize(
    ("lines", "count"),
    [
        (changed(70, "A070,1.5,,own"), 5),
        (changed(70, "A070,1.5,2.5,own"), 5),
        (with_further([""] * 50 + [str(10**17 + i) for i in range(50)]), 5),
        (with_further(["x"] * 10 + [""] * 90), 5),
        (with_further(["7"] * 99 + ["x"]), 1),
        (changed(18, "Checked by the branch,,,"), 1),
        (changed(18, "Checked by the branch"), 0),
        ([HEADER, *ROWS[:50], *(row.replace(",1", ",€1", 1) for row in ROWS[50:59]),
          *(row.replace(",1", ",$1", 1) for row in ROWS[59:])], 0),
    ],
    ids=["blank", "fraction", "long", "empty", "text", "padded note", "note", "currencies"],
)  # fmt: skip
def test_blocks_give_the_values_dtypes_and_refusals_of_a_whole_read(lines, count, tmp_path):
    (tmp_path / "train.csv").write_text("\n".join([HEADER, *ROWS]))
    (tmp_path / "q.csv").write_text("\n".join(lines), encoding="utf-8")

    def read(size):
        dataset = from_file(tmp_path / "train.csv")
        return [rows for rows, _ in QueryBlocks(tmp_path / "q.csv", dataset, size)]

    if not count:
        with pytest.raises(CfxError) as whole:
            read(None)
        with pytest.raises(CfxError) as in_blocks:
            read(20)
        assert str(in_blocks.value) == str(whole.value)
        return
    (whole,), blocks = read(None), read(20)
    assert len(blocks) == count and sum(map(len, blocks)) == 100
    for block in blocks:
        pd.testing.assert_frame_equal(block, whole.loc[block.index], check_exact=True)


def test_joined_parquet_keeps_long_whole_numbers_beside_blanks(tmp_path):
    ids = [10**17 + 1, 10**17 + 2, None]
    parts = [tmp_path / "a.parquet", tmp_path / "b.parquet"]
    write_table(pd.DataFrame({"id": ids[:1], "note": [1]}), parts[0])
    write_table(pd.DataFrame({"id": pd.array(ids[1:], "Int64"), "note": ["x", "y"]}), parts[1])
    join_tables(parts, tmp_path / "all.parquet")
    joined = pd.read_parquet(tmp_path / "all.parquet")
    assert joined["id"].tolist() == [*ids[:2], pd.NA] and joined["note"].tolist() == ["1", "x", "y"]
