"""`cfx compare`: tables, significance tests and plots of a study's finished runs."""

import re
from pathlib import Path

from cfx.errors import CfxError, check_choice
from cfx.studies.compare import plots, statistics, tables
from cfx.studies.compare.study import load_study
from cfx.terminal import activity, say, show_table
from cfx.tracking.tracker import Tracker


def compare(
    folder: Path, server: str | None, name: str | None, out: Path | None, metrics: list[str] | None
) -> None:
    if not server and not (folder / "mlflow.db").exists():
        raise CfxError(
            f"There are no runs in {folder}. Run a study first, such as experiment=granularity."
        )
    tracker = Tracker(folder, server)
    with activity("Reading the runs") as progress:
        study = load_study(tracker, name, progress)
    statistics.add_distance_from_optimum(study)
    for metric in metrics or ():
        check_choice("metric", metric, study.metrics.columns)
    shown = tables.readable(study, metrics or tables.USUAL)
    tests, top_n = statistics.paired_tests(study), statistics.thesis_tests(study)
    sections = [
        (tables.MEANS_CAPTION, shown),
        (statistics.PAIRED_CAPTION, tables.rounded(statistics.against_the_best(tests))),
        (statistics.THESIS_CAPTION, tables.rounded(top_n)),
    ]
    varying = ", ".join(study.varying) or "nothing"
    say(f"{study.name}: {len(study.runs)} finished runs. What varies: {varying}.")
    show_table(tables.readable(study, metrics or tables.BRIEF), tables.MEANS_CAPTION)
    for caption, table in sections[1:]:
        if len(table):
            show_table(table, caption)
    for note in study.notes:
        say(f"Note: {note}")
    out = out or tracker.folder / "studies" / re.sub(r"[^\w.-]|^\.", "_", study.name)
    with activity("Drawing"):
        files = tables.write(study, sections, {"tests": tests, "thesis_tests": top_n}, out)
        files += plots.draw(study, tracker, out)
    say(f"Wrote to {out}: {', '.join(files)}")
