"""The job of `cfx audit`."""

from pathlib import Path
from typing import Any

from cfx.auditing import Audit, audit
from cfx.auditing.gaps import GAP
from cfx.explainer import setup_of
from cfx.files.writing import write_table
from cfx.jobs.inputs import Inputs
from cfx.jobs.settings import Settings
from cfx.jobs.task import Task
from cfx.terminal import activity

TABLES = ("actions", "action_summary", "curve", "effort_curve", "groups", "gaps", "subgroups")


def page_options(settings: Settings, inputs: Inputs, task: Task) -> dict[str, Any]:
    """The page's title, and what only the job knows of the data and the model."""
    name, box, queries = inputs.dataset.name, setup_of(task.explainer).box, settings.queries
    if inputs.recipe:
        origin = f"which cfx fitted with seed {settings.model_seed}"
        rows = "the rows that the model was trained on"
        if queries.pick != "training":
            rows = "rows that were held out from its training, drawn at random"
    else:
        origin = f"loaded from {Path(str(settings.model.get('path', 'your own code'))).name}"
        rows = f"rows of {name}, on which the model may have been trained"
    if queries.path:
        rows = f"the rows of {Path(str(queries.path)).name}"
    facts = {
        "Model": f"{box.name}, {origin}",
        "Data": f"{name}, with {len(inputs.dataset.X):,} rows. The audit is of {rows}.",
    }
    return {"title": f"Audit of a model's decisions: {name}", "facts": facts}


def run_audit(settings: Settings, task: Task, page: dict[str, Any], shown: bool) -> Audit:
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
            found.to_html(Path(settings.report).expanduser(), rows=options.rows, **page)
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


def write_audit(folder: Path, found: Audit, page: dict[str, Any], rows: bool) -> None:
    found.to_html(folder / "audit.html", **page)
    for name in TABLES:
        write_table(getattr(found, name), folder / f"{name}.csv")
    if rows:
        write_table(found.reasons_file(only_searched=True), folder / "reasons.csv")
