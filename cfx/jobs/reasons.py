"""The reasons in a job's letters, reports and files."""

import pandas as pd

from cfx.errors import CfxError
from cfx.explainer import setup_of
from cfx.jobs.settings import Settings
from cfx.jobs.task import Task
from cfx.result import Result
from cfx.result.letters import NO_WISH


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


def check_wishes(task: Task) -> None:
    """Before any search, as the letters would after it."""
    _, targets = setup_of(task.explainer).questions(task.queries, task.target)
    if any(its.is_relative for its in targets):
        raise CfxError(NO_WISH)
