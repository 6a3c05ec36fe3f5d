"""What a job shows: what cfx made of the input, the first answers, and the run's figures."""

import textwrap
from collections import Counter
from typing import Any

import pandas as pd

from cfx.errors import listing
from cfx.explainer import setup_of
from cfx.jobs.ending import Ending
from cfx.jobs.inputs import Inputs
from cfx.jobs.job import Job
from cfx.jobs.settings import Settings
from cfx.jobs.task import Task
from cfx.result import Result
from cfx.result.changes import arrows
from cfx.result.text import counts_line, notices, story
from cfx.result.wording import Wording
from cfx.table.labels import spoken
from cfx.terminal import PAGE_WIDTH, say, show_table

QUERIES_SHOWN, OPTIONS_SHOWN = 3, 3
CHANGES_SHOWN = 12  # a line each, so that all fits on one screen
FIGURES = {
    "Answers": ("coverage", "n_counterfactuals", "features_changed", "proved_share"),
    "Closeness": ("S_x", "S_y", "S_f", "F", "distance_l1", "distance_l2"),
    "Realism": (
        "data_fidelity",
        "outlier_share",
        "copied_share",
        "stated_holds",
        "retrain_validity",
        "overshoot_validity",
    ),
    "Cost a query": ("time_total", "model_rows"),
    "Model": ("model_test_score", "model_table_score"),
}
IN_A_SWEEP = ("coverage", "F", "features_changed", "data_fidelity", "time_total")


def what_was_understood(settings: Settings, inputs: Inputs, task: Task) -> str:
    dataset, box, kinds = inputs.dataset, setup_of(task.explainer).box, task.explainer.kinds
    outcome = "" if dataset.y is None else f" of {dataset.y.name}"
    kind = f"regression{outcome}"
    if not box.regression:
        kind = f"classification{outcome} ({listing(map(spoken, box.classes))})"
    lines = []
    if settings.dataset["_target_"] != "cfx.datasets.load":
        words = {"numeric": "Numbers", "whole": "Whole numbers", "categorical": "Categories"}
        for name, word in words.items():
            if columns := [column for column, its in kinds.items() if its == name]:
                lines.append(f"{word}: {listing(columns, 60)}")
        lines.append(f"ID: {task.id_column or 'none, so rows go by their number'}")
        left = [
            c for c in dataset.X if kinds.get(c, "carried") == "carried" and c != task.id_column
        ]
        if left:
            lines.append(f"Left out (carried through, never changed): {listing(left, 60)}")
    if dataset.file.columns:
        lines.append("To correct this, set dataset.numeric, .categorical, .ignore, .id or .task.")
    lines += [*dataset.notes, *(f"Constraint, {line}" for line in settings.constraints.describe())]
    opening = f"Data: {dataset.name}, {len(dataset.X):,} rows. Task: {kind}."
    return "\n".join([opening, *(_wrapped(line, "  ") for line in lines)])


def _wrapped(line: str, indent: str) -> str:
    return textwrap.fill(
        line,
        PAGE_WIDTH,
        initial_indent=indent,
        subsequent_indent=f"{indent}  ",
        break_on_hyphens=False,
    )


def show_assumptions(about: dict[str, Any]) -> None:
    if assumptions := about["assumptions"]:
        say("  Assumed (constraints override these; constraints.sensible=false drops all):")
        say("\n".join(_wrapped(text, "    ") for text in assumptions))
    if relations := about["relations"]:
        say("  Answers keep what the training rows keep (constraints.drop_relations drops any):")
        say("\n".join(f"    {text}" for text in relations))


def show_first_answers(result: Result, counts: Counter[str]) -> None:
    """`counts` are those of the whole batch."""
    show_assumptions(result.about)
    rows, shown = [], list[dict]()
    for query in story(result.preview(QUERIES_SHOWN), brief=True):
        shown += (fitting := _options_that_fit(query["options"], shown))
        if query["options"] and not fitting:
            continue
        lines = [
            line for rank, option in enumerate(fitting, 1) for line in _option_lines(rank, option)
        ]
        for place, line in enumerate(lines or [("", query["reason"], "")]):
            rows.append(("", "", *line) if place else (query["label"], query["prediction"], *line))
    say(f"\n{counts_line(counts)}")
    show_table(pd.DataFrame(rows, columns=["Query", "Now", "", "Change", "Then"]), compact=True)
    if result.summary["probability"].notna().any():
        words, targets = Wording(result.about), result.preview(QUERIES_SHOWN).target_records
        wanted = dict.fromkeys(words.label(its["label"]) for its in targets if its)
        say(
            "A percentage is the chance of "
            f"{next(iter(wanted)) if len(wanted) == 1 else 'the target'}."
        )
    for caveat in dict.fromkeys(caveat for option in shown for caveat in option["caveats"]):
        say(f"* {caveat}")
    for notice in notices(result.about):
        say(_wrapped(notice, ""))


def show_findings(findings: list[str]) -> None:
    lines = (
        textwrap.fill(f"- {text}", PAGE_WIDTH, subsequent_indent="  ", break_on_hyphens=False)
        for text in findings
    )
    say("\n".join(["", *lines, ""]))


def _options_that_fit(options: list[dict], shown: list[dict]) -> list[dict]:
    """Below those already shown. The very first always fits."""
    fitting = list[dict]()
    for option in options[:OPTIONS_SHOWN]:
        so_far = [*shown, *fitting]
        if so_far and sum(len(its["changes"]) for its in [*so_far, option]) > CHANGES_SHOWN:
            break
        fitting.append(option)
    return fitting


def _option_lines(rank: int, option: dict) -> list[tuple[str, str, str]]:
    """A line for each change. A clock's is left out, since the wait says it."""
    changes = [its for its in option["changes"] if not (its["timed"] and its["follows"])]
    texts, left_out = [arrows([its]) for its in changes[:CHANGES_SHOWN]], changes[CHANGES_SHOWN:]
    first, *rest = texts + [f"(+{len(left_out)} more)"] * bool(left_out) or [""]
    outcome = option["prediction"] + " *" * bool(option["caveats"])
    return [(str(rank), first, outcome), *(("", text, "") for text in rest)]


def closing_words(
    metrics: dict[str, float], settings: Settings, experiment: str, run_id: str, artifacts: str
) -> str:
    figures = {title: _figures(metrics, names) for title, names in FIGURES.items()}
    lines = [f"{title + ':':<14}{text}" for title, text in figures.items() if text]
    lines += ["docs/methods.md, in cfx's manual, defines these figures."] * bool(lines)
    written = (settings.out, settings.report, settings.reasons.out, settings.letters)
    lines += ["", *(f"Wrote {path}" for path in written if path)]
    if settings.command == "audit":
        lines += ["audit.html and the audit's tables are in", f"  {artifacts}"]
    elif settings.command == "recheck":
        lines += ["recheck.html, its tables and any new advice are in", f"  {artifacts}"]
    elif settings.tracking.rows and not settings.out:
        lines += ["Every answer is in counterfactuals.csv and report.html, in", f"  {artifacts}"]
    lines.append(f"Logged as run {run_id} in {experiment!r}. To browse: python -m cfx ui")
    return "\n".join(lines)


def sweep_line(job: Job, ending: Ending) -> str:
    objective = job.config["objective"]
    names = (*(objective if isinstance(objective, list) else [objective]), *IN_A_SWEEP)
    earlier = ending.status == "skipped" and not ending.reason
    detail = ending.reason or ("finished earlier" if earlier else _figures(ending.metrics, names))
    total = f"/{job.membership.total}" if job.membership.total else ""
    return f"[{(job.number or 0) + 1}{total}] {job.name}: {ending.status}; {detail}"


def _figures(metrics: dict[str, float], names: tuple[str, ...]) -> str:
    return ", ".join(f"{n} {spoken(metrics[n], 3)}" for n in dict.fromkeys(names) if n in metrics)
