"""Keeping answers that a failure would otherwise take with it."""

import tempfile
from contextlib import suppress
from pathlib import Path

from cfx.errors import CfxError
from cfx.result import Result


def rescue(result: Result, asked: int | None = None) -> str:
    """Saves them wherever there is room, and says where. `asked` is given if some are missing."""
    which = f" of the {len(result.summary):,} finished queries, out of {asked:,}," if asked else ""
    for parent in (Path.cwd(), None):
        with suppress(OSError, CfxError):
            folder = Path(tempfile.mkdtemp(prefix="cfx-unlogged-", dir=parent))
            try:
                result.save(folder / "result.cfx", reasons=False)
            except CfxError:
                folder.rmdir()
                raise
            with suppress(CfxError):
                result.to_file(folder / "counterfactuals.csv")
            return f"The answers{which} are kept in {folder}."
    return "The answers could not be saved anywhere."
