"""`cfx compare`: tables, significance tests and plots of a study's finished runs."""

import re
from pathlib import Path

from cfx.errors import CfxError, check_choice
from cfx.studies.compare import matching, plots, ranks, sections, statistics, tables
from cfx.studies.compare.ranks import Ranking
from cfx.studies.compare.sections import Section, rounded
from cfx.studies.compare.study import Selection, Study, load_study
from cfx.terminal import activity, say, show_table
from cfx.tracking.tracker import Tracker

# Unless --metrics names others. The user's own are added to each list.
PRINTED = (
    "F_best", "at_optimum", "distance_l1", "distance_l2", "features_changed", "data_fidelity",
    "stated_holds", "retrain_validity", "f1_plain", "f1_resampled", "f1_augmented", "time_total",
    "model_rows",
)  # fmt: skip
TABLED = (
    "F_best", "distance_l1", "distance_l2", "distance_mad", "features_changed", "optimum_gap",
    "at_optimum", "F", "S_x", "S_y", "S_f", "yNN", "redundancy", "data_fidelity", "stated_holds",
    "retrain_validity", "n_counterfactuals", "diversity", "time_total", "time_first", "model_rows",
    "outlier_share", "training_row_share", "distinct_share", "surrogate_error", "f1_plain",
    "f1_resampled", "f1_augmented",
)  # fmt: skip
TESTED = (
    "F_best", "distance_l1", "distance_l2", "features_changed", "yNN", "redundancy",
    "query_fidelity", "retrain_validity", "time_total",
)  # fmt: skip
PLOTTED = ("F_best", "distance_l2", "data_fidelity", "features_changed", "time_total")
MOST_PRINTED_ROWS = 60


def compare(
    folder: Path,
    server: str | None,
    name: str | None,
    out: Path | None,
    metrics: list[str] | None,
    selection: Selection,
) -> None:
    if not server and not (folder / "mlflow.db").exists():
        raise CfxError(
            f"There are no runs in {folder}. Run a study first, such as experiment=granularity."
        )
    tracker = Tracker(folder, server)
    with activity("Reading the runs") as progress:
        study = load_study(tracker, name, selection, progress)
    tasks = dict(matching.matched_tasks(study))
    matching.use_best_answers(study, tasks)
    statistics.add_distance_from_optimum(study)
    for metric in metrics or ():
        check_choice("metric", metric, study.metrics.columns)

    def chosen(usual: tuple[str, ...]) -> list[str]:
        return [
            its for its in dict.fromkeys(metrics or [*study.own, *usual]) if its in study.metrics
        ]

    rankings = {
        metric: ranking
        for metric in chosen(TESTED)
        if metric in study.signs
        and (ranking := Ranking.of(matching.standings(study, tasks, metric)))
    }
    tested = [its for its in chosen(TESTED) if its in study.by_query]
    tests, top_n = (
        statistics.paired_tests(tasks, tested, study.signs),
        statistics.thesis_tests(study),
    )
    study.notes += statistics.notes_on_power(tests) + _notes_on_metrics(study, chosen(TESTED))
    study.notes += ranks.notes_on_ranks(rankings, list(study.runs["method"].unique()))
    others = [
        *([sections.mean_ranks(rankings)] if rankings else []),
        sections.paired(tests),
        Section(statistics.THESIS_CAPTION, rounded(top_n), ["score"]),
    ]
    others = [its for its in others if len(its.table)]
    _show(study, [sections.means(study, chosen(PRINTED), marked=False), *others])
    out = out or tracker.folder / "studies" / re.sub(r"[^\w.-]|^\.", "_", study.name)
    with activity("Drawing"):
        figures = plots.draw(study, chosen(PLOTTED), rankings, tracker, out)
        diagrams = [f"{its}.pdf" for its in figures if its.startswith(plots.DIAGRAM)]
        exact = {"tests": tests, "thesis_tests": top_n, "ranks": ranks.rank_table(rankings)}
        files = tables.write(
            study,
            [sections.means(study, chosen(TABLED), marked=True), *others],
            exact,
            diagrams,
            out,
        )
    files += [f"{its}.png" for its in figures] + plots.copy_pictures(study, tracker, out)
    say(f"Wrote to {out}: {', '.join(files)}. Each plot is a PDF too.")


def _notes_on_metrics(study: Study, metrics: list[str]) -> list[str]:
    notes = []
    if unsigned := [its for its in metrics if its not in study.signs]:
        notes.append(
            f"No winner is named for {', '.join(unsigned)}: it is not declared which way is better "
            "(see cfx.metrics.better)."
        )
    if whole := [its for its in metrics if its not in study.by_query]:
        notes.append(f"{', '.join(whole)} has no value for each query, and so no paired test.")
    return notes


def _show(study: Study, shown: list[Section]) -> None:
    varying = ", ".join(study.varying) or "nothing"
    say(f"{study.name}: {len(study.runs)} finished runs. What varies: {varying}.")
    say("\n".join(study.terms))
    for section in shown:
        if section is shown[0] or len(section.table) <= MOST_PRINTED_ROWS:
            show_table(section.table, section.caption)
        else:
            say(f"{len(section.table)} rows of tests are too many to print. They are in table.md.")
    for note in study.notes:
        say(f"Note: {note}")
