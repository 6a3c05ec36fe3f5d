"""The named datasets."""

import functools
import http.server
import threading
import zipfile

import pandas as pd
import pytest
from support import free_port

import cfx
from cfx.datasets import load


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
    assert load("biodeg").y.tolist() == ["not_ready", "ready"]
    assert [file.name for file in cache.iterdir()] == ["biodeg.csv"]
