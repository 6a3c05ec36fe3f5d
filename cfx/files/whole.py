"""Files that appear whole or not at all."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cfx.errors import CfxError


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """A draft beside `path` that replaces it once the block has finished."""
    draft = path.with_name(f"{_draft_prefix(path)}{uuid.uuid4().hex}.draft{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        raise CfxError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def drafts_of(path: Path) -> list[Path]:
    """Those that are being written, or that a kill has left."""
    return list(path.parent.glob(f"{_draft_prefix(path)}*.draft*"))


def _draft_prefix(path: Path) -> str:
    """The name itself could make the draft's too long."""
    return f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:8]}-"


def write_whole(path: Path, text: str) -> None:
    with whole_file(path) as draft:
        draft.write_text(text, encoding="utf-8")
