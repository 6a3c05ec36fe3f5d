"""The local MLflow store: created whole, and kept working when it is moved or upgraded."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

import sqlalchemy
from filelock import FileLock
from mlflow.exceptions import MlflowException
from packaging.version import Version

from cfx.errors import CfxError, first_line
from cfx.files.whole import whole_file

try:
    from mlflow.store.db.utils import _initialize_tables, _upgrade_db, _verify_schema
except ImportError as error:  # older MLflow does not declare that it needs SQLAlchemy 2.0
    raise CfxError(
        f"MLflow {version('mlflow')} does not work with SQLAlchemy {version('sqlalchemy')}. "
        "Upgrade MLflow, or run: pip install 'sqlalchemy<2.1'"
    ) from error

FORMAT_VERSION = 1


def database_uri(database: Path) -> str:
    """SQLAlchemy unquotes the path from 2.1 on."""
    path = database.as_posix()
    for uri in (f"sqlite:///{quote(path, safe='/:')}", f"sqlite:///{path}"):
        if sqlalchemy.make_url(uri).database == path:
            return uri
    raise CfxError(f"A store in {database.parent} needs SQLAlchemy 2.1, or a name without a `?`.")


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
                _migrate(database, before.get("mlflow"))
            _rebase(database, folder)
            if before != now:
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
    with whole_file(database) as draft, _draft_engine(draft) as engine:
        _initialize_tables(engine)


@contextmanager
def _draft_engine(draft: Path) -> Iterator[sqlalchemy.Engine]:
    engine = sqlalchemy.create_engine(database_uri(draft))
    # A draft that a crash damages is thrown away, so its hundreds of commits need no syncing.
    sqlalchemy.event.listen(engine, "connect", lambda db, _: db.execute("PRAGMA synchronous=OFF"))
    try:
        yield engine
    finally:
        engine.dispose()


def _migrate(database: Path, written_by: str | None) -> None:
    """Left to itself, MLflow refuses most databases that another version of it wrote."""
    if written_by and Version(written_by) > Version(version("mlflow")):
        try:
            _verify_schema(
                sqlalchemy.create_engine(database_uri(database), poolclass=sqlalchemy.NullPool)
            )
        except MlflowException as error:
            raise CfxError(
                f"The store in {database.parent} was written with MLflow {written_by}, and this is "
                f"{version('mlflow')}. Run: pip install mlflow=={written_by}, or set "
                "tracking.folder."
            ) from error
        return
    _back_up(database, written_by or "unknown")
    with whole_file(database) as draft:
        _copy(database, draft)
        with _draft_engine(draft) as engine:
            _upgrade_db(engine)


def _back_up(database: Path, written_by: str) -> None:
    backup = database.with_name(f"mlflow-{written_by}.backup.db")
    if not backup.exists():
        with whole_file(backup) as draft:
            _copy(database, draft)


def _copy(database: Path, to: Path) -> None:
    with closing(sqlite3.connect(database)) as source, closing(sqlite3.connect(to)) as copy:
        source.backup(copy)


def _rebase(database: Path, folder: Path) -> None:
    """Artifact paths are absolute, so point those of cfx's experiments at this folder.

    That includes experiments made through `cfx ui`, whose paths only a server can follow.
    """
    with closing(sqlite3.connect(database, timeout=60)) as db, db:
        marked = "SELECT experiment_id FROM experiment_tags WHERE key = 'cfx.format_version'"
        located = "SELECT experiment_id, artifact_location FROM experiments"
        query = f"{located} WHERE experiment_id IN ({marked})"
        for experiment, old in db.execute(query).fetchall():
            new = f"{artifact_root(folder)}/{old.rpartition('/')[2]}"
            for table, column in (
                ()
                if new == old
                else (
                    ("experiments", "artifact_location"),
                    ("runs", "artifact_uri"),
                    ("logged_models", "artifact_location"),
                )
            ):
                db.execute(
                    f"UPDATE {table} SET {column} = ? || substr({column}, ?) "
                    f"WHERE experiment_id = ? AND substr({column}, 1, ?) = ?",
                    (new, len(old) + 1, experiment, len(old), old),
                )
