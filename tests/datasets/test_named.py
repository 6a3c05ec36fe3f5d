"""The named datasets."""

import functools
import http.server
import io
import threading
import zipfile

import pandas as pd
import pytest
from support import free_port

import cfx
from cfx.datasets import load
from cfx.datasets.published import PUBLISHED, summary_of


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


ADULT_READ = {0: 39, 1: "State-gov", 3: "11th", 5: "Never-married", 6: "Sales", 8: "Black",
              9: "Male", 12: 40, 14: "<=50K"}  # fmt: skip
BIODEG = "V1,V2,Class\n0.1,3,1\n47.721000000000004,4,2\n"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache, and tiny tables in place of the published ones."""
    monkeypatch.setitem(PUBLISHED, "adult.data", summary_of(pd.DataFrame([ADULT_READ])))
    monkeypatch.setitem(PUBLISHED, "biodeg.csv", summary_of(pd.read_csv(io.StringIO(BIODEG))))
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

    frame = pd.DataFrame(
        {"V1": [0.1, 47.721], "V2": [3.0, 4.0], "Class": pd.Categorical(["1", "2"])}
    )
    monkeypatch.setattr("cfx.datasets.download.fetch_openml", lambda **options: Bunch(frame=frame))
    assert load("biodeg").y.tolist() == ["not_ready", "ready"]
    assert [file.name for file in cache.iterdir()] == ["biodeg.csv"]


def test_a_file_that_was_saved_again_is_still_the_published_one(cache):
    cache.mkdir()
    (cache / "biodeg.csv").write_bytes(
        '"V2","V1","Class"\r\n4.0,47.721,2\r\n3.0,.10,1\r\n'.encode("utf-8-sig")
    )
    assert load("biodeg").X.to_dict("list") == {"V1": [47.721, 0.1], "V2": [4, 3]}


@pytest.mark.parametrize(
    ("content", "difference"),
    [
        (BIODEG + "1,1,1\n", "3 rows of 3 columns, not 2 of 3"),
        (BIODEG.replace("V2", "V3"), "other names"),
        (BIODEG.replace("0.1", "0.1001"), "values differ"),
        (BIODEG.replace(",1\n", ",2\n").replace("4,2", "4,1"), "values differ"),
        ("", "EmptyDataError"),
    ],
)
def test_another_file_is_refused(cache, content, difference):
    cache.mkdir()
    (cache / "biodeg.csv").write_text(content)
    with pytest.raises(cfx.CfxError, match=f"biodeg.csv is not the published file.*{difference}"):
        load("biodeg")
