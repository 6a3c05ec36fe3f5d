"""The job of `cfx audit`."""

from pathlib import Path

from cfx.auditing import Audit, audit
from cfx.auditing.gaps import GAP
from cfx.files.writing import write_table
from cfx.jobs.settings import Settings
from cfx.jobs.task import Task
from cfx.terminal import activity

TABLES = ("actions", "action_summary", "curve", "effort_curve", "groups", "gaps", "subgroups")


def run_audit(settings: Settings, task: Task, title: str, shown: bool) -> Audit:
    options = settings.audit
    with activity("Auditing", shown) as progress:
        found = audit(
            task.explainer,
            task.queries,
            task.target,
            actions=options.actions,
            by=options.by,
            bands=options.bands,
            sample=options.sample,
            constraints=settings.constraints,
            seed=settings.seed,
            budget=settings.budget,
            n_jobs=settings.n_jobs,
            progress=progress,
        )
        found.even_result.about["notes"] += found.notes
        if settings.out:
            found.to_file(Path(settings.out).expanduser())
        if settings.report:
            found.to_html(Path(settings.report).expanduser(), title=title, rows=options.rows)
    return found


def audit_metrics(found: Audit) -> dict[str, float]:
    best = found.curve.iloc[-1].drop(["actions", "text"]).dropna()
    gaps = found.gaps.dropna(subset="gap")
    widest = gaps["gap"].abs().groupby(gaps["measure"]).max()
    return {
        "declined_share": float(found.measures["declined"].mean()),
        "declined_rows": float(found.declined.sum()),
        "searched_rows": float(len(found.searches.positions)),
        "failed_rows": float(found.measures["failed"].sum()),
        "recourse_share": found.share_of_declined("recourse"),
        "untested_gaps": float(len(found.gaps) - len(gaps)),
        # A count of 0 would read as an all-clear where nothing was tested.
        **({"clear_gaps": float((gaps["verdict"] == GAP).sum())} if len(gaps) else {}),
        "actions_rows": float(found.shared.rows_measured),
        **{f"actions_{name}": float(value) for name, value in best.items()},
        **{f"widest_{measure}_gap": float(gap) for measure, gap in widest.items()},
    }


def write_audit(folder: Path, found: Audit, title: str, rows: bool) -> None:
    found.to_html(folder / "audit.html", title=title)
    for name in TABLES:
        write_table(getattr(found, name), folder / f"{name}.csv")
    if rows:
        found.to_file(folder / "reasons.csv")
