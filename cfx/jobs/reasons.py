"""The reasons in a job's letters, reports and files."""

import pandas as pd

from cfx.jobs.settings import Settings
from cfx.result import Result


def add_reasons(result: Result, settings: Settings, *, is_stored: bool) -> None:
    """They cost model calls, so a job whose reasons nobody would read gets none."""
    options = settings.reasons
    if options.n and (is_stored or settings.report or settings.letters or options.out):
        result.reason_rows(n=options.n, reference=options.reference)
    else:
        result.forgo_reasons()


def reasons_table(result: Result) -> pd.DataFrame:
    """Values of all kinds share one column, which is text so that every chunk has the same type."""
    table = result.reasons
    values = ["" if pd.isna(its) is True else str(its) for its in table["value"]]
    return table.assign(value=values).astype({"feature": str, "code": str, "value": str})
