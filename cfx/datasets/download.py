"""Finding a named dataset's file: in CFX_DATA_DIR, in the cache, or at its source."""

import io
import os
import zipfile
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from sklearn.datasets import fetch_openml

from cfx.errors import CfxError, cause_of
from cfx.files.whole import whole_file

Fetch = Callable[[Path], None]  # writes the dataset's file to the given path


def locate(file: str, fetch: Fetch, source: str) -> Path:
    folder = os.environ.get("CFX_DATA_DIR")
    if folder and (Path(folder) / file).is_file():
        return Path(folder) / file
    import pooch  # slow to import

    cached = Path(pooch.os_cache("cfx")) / file
    if not cached.is_file():
        try:
            with whole_file(cached) as draft:
                fetch(draft)
        except Exception as error:
            cause = cause_of(error.__cause__ or error)[:120]
            raise CfxError(
                f"Could not download {file} ({cause}). Get it from {source} and put it in "
                f"{folder or cached.parent}, or in a folder that CFX_DATA_DIR names."
            ) from error
    return cached


def from_zip(url: str, member: str) -> Fetch:
    def fetch(path: Path) -> None:
        import pooch

        archive = io.BytesIO()
        pooch.HTTPDownloader(timeout=30)(url, archive, None)
        path.write_bytes(zipfile.ZipFile(archive).read(member))

    return fetch


def from_openml(identifier: int) -> Fetch:
    def fetch(path: Path) -> None:
        frame: pd.DataFrame = fetch_openml(data_id=identifier, as_frame=True, cache=False).frame
        frame.to_csv(path, index=False)

    return fetch
