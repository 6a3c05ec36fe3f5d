"""The local MLflow store: created whole, and kept working when it is moved or upgraded."""

import json
import sqlite3
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

import sqlalchemy
from filelock import FileLock
from mlflow.store.db.utils import _initialize_tables

from cfx.errors import CfxError, first_line
from cfx.files.whole import whole_file

FORMAT_VERSION = 1


def database_uri(database: Path) -> str:
    return f"sqlite:///{quote(database.as_posix(), safe='/:')}"


def open_store(folder: Path) -> str:
    """Make the store in `folder` ready for use, and return its tracking URI."""
    database, record = folder / "mlflow.db", folder / "store.json"
    now = {
        "format_version": FORMAT_VERSION,
        "mlflow": version("mlflow"),
        "artifacts": artifact_root(folder),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "store.lock"):
            before = json.loads(record.read_text(encoding="utf-8")) if record.exists() else {}
            if before.get("format_version", 0) > FORMAT_VERSION:
                raise CfxError(f"The store in {folder} was written by a newer cfx. Upgrade cfx.")
            if not database.exists():
                _create(database)
            elif before.get("mlflow") != now["mlflow"]:
                _back_up(database, before.get("mlflow", "unknown"))
            if before != now:
                _rebase(database, folder)
                with whole_file(record) as draft:
                    draft.write_text(json.dumps(now), encoding="utf-8")
    except (OSError, sqlite3.Error, sqlalchemy.exc.SQLAlchemyError, ValueError) as error:
        raise CfxError(f"Cannot use the store in {folder}: {first_line(error)}.") from error
    return database_uri(database)


def artifact_root(folder: Path) -> str:
    return (folder / "artifacts").as_uri()


def _create(database: Path) -> None:
    for leftover in database.parent.glob(".*.draft.db*"):
        leftover.unlink()
    with whole_file(database) as draft:
        engine = sqlalchemy.create_engine(database_uri(draft))
        # A draft that a crash damages is thrown away, so its hundreds of commits need no syncing.
        sqlalchemy.event.listen(
            engine, "connect", lambda db, _: db.execute("PRAGMA synchronous=OFF")
        )
        try:
            _initialize_tables(engine)
        finally:
            engine.dispose()


def _back_up(database: Path, written_by: str) -> None:
    """MLflow migrates a database in place."""
    backup = database.with_name(f"mlflow-{written_by}.backup.db")
    if not backup.exists():
        with (
            whole_file(backup) as draft,
            closing(sqlite3.connect(database)) as source,
            closing(sqlite3.connect(draft)) as copy,
        ):
            source.backup(copy)


def _rebase(database: Path, folder: Path) -> None:
    """Artifact paths are absolute, so point those of cfx's experiments at this folder."""
    with closing(sqlite3.connect(database, timeout=60)) as db, db:
        marked = "SELECT experiment_id FROM experiment_tags WHERE key = 'cfx.format_version'"
        located = "SELECT experiment_id, artifact_location FROM experiments"
        query = f"{located} WHERE experiment_id IN ({marked})"
        for experiment, old in db.execute(query).fetchall():
            new = f"{artifact_root(folder)}/{old.rpartition('/')[2]}"
            for table, column in (
                ("experiments", "artifact_location"),
                ("runs", "artifact_uri"),
                ("logged_models", "artifact_location"),
            ):
                db.execute(
                    f"UPDATE {table} SET {column} = ? || substr({column}, ?) "
                    f"WHERE experiment_id = ? AND substr({column}, 1, ?) = ?",
                    (new, len(old) + 1, experiment, len(old), old),
                )
