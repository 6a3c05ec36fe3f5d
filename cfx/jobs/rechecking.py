"""The job of `cfx recheck`."""

from pathlib import Path

from cfx.files.writing import write_table
from cfx.jobs.settings import Settings
from cfx.jobs.task import Task
from cfx.rechecking import Recheck, recheck
from cfx.terminal import activity


def run_recheck(settings: Settings, task: Task, shown: bool) -> Recheck:
    own, options = settings.recheck, settings.explain_options()
    del options["k"]  # it is that of the advice that was sent
    with activity("Rechecking", shown):
        check = recheck(
            str(own.sent),
            task.explainer,
            by=own.by,
            bands=own.bands,
            target=settings.target,
            **options,
        )
        if settings.out:
            check.to_file(Path(settings.out).expanduser())
        if settings.report:
            check.to_html(Path(settings.report).expanduser())
        if own.new:
            check.result.to_file(Path(own.new).expanduser())
    return check


def recheck_metrics(check: Recheck) -> dict[str, float]:
    scores, summary = check.scores, check.summary
    ranges = (
        {} if scores["range_valid"].hasnans else {"range_valid_share": scores["range_valid"].mean()}
    )
    return {
        "sent_answers": len(scores),
        "sent_queries": len(summary),
        "valid_share": scores["valid"].mean(),
        **ranges,
        "lost_queries": int(summary["lost"].sum()),
        "lost_share": summary["lost"].mean(),
        "already_met_share": summary["already_met"].mean(),
    }


def write_recheck(folder: Path, check: Recheck, rows: bool) -> None:
    check.to_html(folder / "recheck.html")
    if len(check.groups):
        write_table(check.groups, folder / "groups.csv")
    if rows:
        check.to_file(folder / "recheck.csv")
