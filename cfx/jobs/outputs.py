"""A job's claim on the files that it writes."""

import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from cfx.errors import CfxError
from cfx.files.whole import drafts_of

CHUNKS_MARK = ".chunks-"


def chunk_folder(out: Path, identity: str) -> Path:
    return out.with_name(f"{out.name}{CHUNKS_MARK}{identity}")


@contextmanager
def claimed(name: str | None) -> Iterator[None]:
    """No other job may write this file meanwhile. Success clears what killed jobs left."""
    if name is None:
        yield
        return
    path = Path(str(name)).expanduser()
    lock = path.with_name(f".{path.name}.lock")
    with ExitStack() as held:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(lock, timeout=0))
            held.callback(lock.unlink, missing_ok=True)
        except Timeout:
            raise CfxError(
                f"Another job is writing {path}. Wait for it, or choose another name."
            ) from None
        except OSError:  # writing the file itself will say why, and rescue the answers
            pass
        yield
        with suppress(OSError):
            _clear_leftovers(path)


def _clear_leftovers(path: Path) -> None:
    for draft in drafts_of(path):
        draft.unlink()
    for beside in path.parent.iterdir():
        if re.fullmatch(re.escape(path.name + CHUNKS_MARK) + "[0-9a-f]{24}", beside.name):
            shutil.rmtree(beside)
