"""A study's plots: a row or panel for each task, and a colour for each method."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator, LogLocator, MaxNLocator, NullFormatter

from cfx.files.whole import whole_file
from cfx.jobs.config import REPEAT_KEYS
from cfx.studies.compare.diagram import critical_differences
from cfx.studies.compare.naming import label
from cfx.studies.compare.ranks import Ranking
from cfx.studies.compare.sections import summary
from cfx.studies.compare.study import Study
from cfx.terminal import say
from cfx.tracking.tracker import Tracker

MOST_PANELS = 16
MOST_LINES = 20
MOST_TICKS = 4  # more would let long labels touch
ENDINGS = ("png", "pdf")
DIAGRAM = "critical_difference_"
OUR_PLOTS = (
    f"{DIAGRAM}*",
    "against_*",
    "pictures_*",
    "by_method",
    "fidelity_closeness",
    "tradeoff",
    "best_F_by_rows",
    "surrogate_error",
)
TITLES = {
    "F_best": "best F",
    "distance_l1": "L1 distance",
    "distance_l2": "L2 distance",
    "distance_mad": "distance in MADs",
    "query_fidelity": "data fidelity",
    "S_x": "closeness, S_x",
    "data_fidelity": "data fidelity",
    "retrain_validity": "still valid after retraining",
    "features_changed": "features changed",
    "time_total": "seconds a query",
    "surrogate_error": "the surrogate's error",
}
STYLE = {"text.parse_math": False, "axes.grid": True, "grid.alpha": 0.25, "font.size": 9}
STYLE |= {"pdf.fonttype": 42}  # publishers refuse the default, Type 3
MARKERS = "osD^vP*X<>"
DASHES = ["-", (0, (5, 2)), (0, (1, 1.5)), (0, (5, 2, 1, 2)), (0, (2, 4))]
WIDEST_LINE, THINNEST_LINE = 3.0, 1.0


def draw(
    study: Study, metrics: list[str], rankings: dict[str, Ranking], tracker: Tracker, out: Path
) -> list[str]:
    """The plots' names, without their endings."""
    for ending in ENDINGS:
        for earlier in (file for name in OUR_PLOTS for file in out.glob(f"{name}.{ending}")):
            earlier.unlink()  # it would stand beside tables of other runs
    names = []
    with rc_context(STYLE):
        for name, figure in _figures(study, metrics, rankings, tracker):
            _finish(figure)
            for ending in ENDINGS:
                with whole_file(out / f"{name}.{ending}") as draft:
                    figure.savefig(draft, format=ending, dpi=120)
                figure.set_layout_engine("none")  # the next can keep this layout
            names.append(name)
    return names


def copy_pictures(study: Study, tracker: Tracker, out: Path) -> list[str]:
    names, params = [], study.params
    pictured = (params["dataset"] == "digits") & (params.get("tracking.rows") != "False")
    for run in study.runs[pictured].drop_duplicates("method").itertuples():
        names.append(f"pictures_{re.sub(r'[^A-Za-z0-9.=]', '_', run.method)}.png")
        with tracker.errors(), tempfile.TemporaryDirectory() as folder:
            shutil.copy(tracker.fetch(run.artifact_uri, "pictures.png", folder), out / names[-1])
    return names


def _figures(
    study: Study, metrics: list[str], rankings: dict[str, Ranking], tracker: Tracker
) -> Iterator[tuple[str, Figure]]:
    settings = study.params[[key for key in study.varying if key not in REPEAT_KEYS]]
    numeric = [k for k in settings if pd.to_numeric(settings[k], errors="coerce").nunique() > 1]
    if study.runs["task"].nunique() > MOST_PANELS or study.runs["method"].nunique() > MOST_LINES:
        say(f"Note: the plots show the first {MOST_PANELS} tasks and {MOST_LINES} methods.")
    if metrics:
        for key in numeric:
            yield f"against_{key}", _against(study, key, metrics)
        yield "by_method", _by_method(study, metrics)
    for metric, ranking in rankings.items():
        name = DIAGRAM + re.sub(r"[^A-Za-z0-9]", "_", metric)
        yield name, critical_differences(ranking, _title(metric))
    robust = [name for name in ("data_fidelity", "retrain_validity") if name in study.metrics]
    if "S_x" in study.metrics and "data_fidelity" in robust:
        yield "fidelity_closeness", _scatter(study, "S_x", ["data_fidelity"])
    if "S_x" in study.metrics and robust:
        yield "tradeoff", _scatter(study, "features_changed", robust)
    if len(study.trace):
        yield "best_F_by_rows", _best_by_rows(study)
    if "surrogate_error" in study.metrics:
        yield "surrogate_error", _surrogate_error(study, tracker)


def _title(metric: str) -> str:
    return TITLES.get(metric, metric)


def _panels(
    count: int, columns: int | None = None, height: float = 2.9
) -> tuple[Figure, list[Any]]:
    columns = columns or min(count, 3 if count != 4 else 2)
    rows = -(-count // columns)
    figure = Figure(figsize=(3.7 * columns + 2.4, height * rows + 0.3), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def _tasks(runs: pd.DataFrame) -> list[str]:
    return list(runs["task"].unique()[:MOST_PANELS])


def _looks(names: Any) -> dict[str, dict[str, Any]]:
    """Each line is thinner than the last and dashed differently, so that equal ones both show."""
    colours, names = (
        colormaps["tab20"](np.r_[0:20:2, 1:20:2]),
        list(dict.fromkeys(names))[:MOST_LINES],
    )
    widths = np.linspace(THINNEST_LINE, WIDEST_LINE, len(names))[::-1]
    return {
        name: {"color": colours[i], "marker": MARKERS[i % len(MARKERS)], "label": name}
        | {"linestyle": DASHES[i % len(DASHES)], "linewidth": widths[i], "fillstyle": "none"}
        for i, name in enumerate(names)
    }


def _finish(figure: Figure) -> None:
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, names = axes.get_legend_handles_labels()
        entries.update(zip(names, handles, strict=True))
        for axis in (axes.xaxis, axes.yaxis):
            if axis.get_scale() == "linear" and isinstance(axis.get_major_locator(), AutoLocator):
                axis.set_major_locator(MaxNLocator(MOST_TICKS, steps=[1, 2, 2.5, 5, 10]))
            if axis.get_scale() == "log":  # the default labels are written as mathematics
                low, high = axis.get_view_interval()
                subs = (1, 2, 5) if high < 10 * low else (1, 3) if high < 100 * low else (1,)
                axis.set_major_locator(LogLocator(subs=subs, numticks=MOST_TICKS + 2))
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter(NullFormatter())
    if entries:
        figure.legend(entries.values(), entries, loc="outside right upper", frameon=False)


def _against(study: Study, key: str, metrics: list[str]) -> Figure:
    values = pd.to_numeric(study.params[key], errors="coerce")
    ticks = sorted(values.dropna().unique())
    unset = study.params[key] == "None"  # such as no limit, which stands after the numbers
    values = values.mask(unset, 2 * ticks[-1] - ticks[-2]).dropna()
    metrics = list(
        dict.fromkeys(metrics + ["surrogate_error"] * ("surrogate_error" in study.metrics))
    )
    others = [
        k for k in dict.fromkeys(["generator", *study.varying]) if k not in (key, *REPEAT_KEYS)
    ]
    lines = label(study.params, others)[values.index]
    figure, panels = _panels(len(metrics))
    for axes, metric in zip(panels, metrics, strict=True):
        for name, look in _looks(lines).items():
            points = study.metrics[metric].groupby(values[lines == name]).agg(["mean", "std"])
            axes.errorbar(
                points.index,
                points["mean"],
                points["std"].fillna(0),
                capsize=2,
                elinewidth=1,
                **look,
            )
        axes.set(xlabel=key, ylabel=_title(metric))
        if unset.any():
            axes.set_xticks([*ticks, values.max()], [*(f"{tick:g}" for tick in ticks), "null"])
        else:
            whole = bool((values % 1 == 0).all())
            axes.xaxis.set_major_locator(MaxNLocator(MOST_TICKS + 2, integer=whole))
    return figure


def _by_method(study: Study, metrics: list[str]) -> Figure:
    means, tasks, looks = summary(study), _tasks(study.runs), _looks(study.runs["method"])
    columns = len(metrics) if len(metrics) <= 4 else 3
    figure, panels = _panels(
        len(metrics), columns, height=max(2.5, len(tasks) * (0.25 + 0.07 * len(looks)))
    )
    for axes, metric in zip(panels, metrics, strict=True):
        for place, (method, look) in enumerate(looks.items()):
            points = means[metric].xs(method, level="method").reindex(tasks)
            heights = np.arange(len(tasks)) + 0.8 * ((place + 0.5) / len(looks) - 0.5)
            axes.errorbar(
                points["mean"],
                heights,
                xerr=points["std"].fillna(0),
                ms=5,
                **look | {"linestyle": "", "linewidth": 1},
            )
        axes.set_yticks(
            range(len(tasks)), tasks if axes in panels[::columns] else [""] * len(tasks)
        )
        axes.set_yticks(np.arange(len(tasks)) + 0.5, minor=True)
        axes.grid(False, axis="y")
        axes.grid(True, which="minor", axis="y")
        times = study.metrics[metric] if metric == "time_total" else pd.Series([1])
        scale = "log" if times.max() > 20 * times.min() > 0 else "linear"
        axes.set(xlabel=_title(metric), ylim=(len(tasks) - 0.5, -0.5), xscale=scale)
    return figure


def _scatter(study: Study, x: str, ys: list[str]) -> Figure:
    """Methods that differ in one number only, such as a dial, are joined by a line."""
    means = summary(study).xs("mean", axis=1, level=1)
    tasks = _tasks(study.runs[study.metrics[ys].notna().any(axis=1)])
    families = (
        study.runs["method"].str.replace(r"=[\d.]+$", "", regex=True).set_axis(study.runs["method"])
    )
    families = families[~families.index.duplicated()]
    figure, panels = _panels(len(tasks) * len(ys), len(ys) if len(ys) > 1 else None)
    for axes, (task, y) in zip(panels, [(task, y) for task in tasks for y in ys], strict=True):
        for family, look in _looks(families).items():
            points = means.loc[task][lambda its: families[its.index] == family]  # noqa: B023
            axes.plot(points[x], points[y], **look)
            for method, point in points.iloc[[0, -1]].iterrows() if len(points) > 1 else ():
                setting = f"{float(method.rpartition('=')[2]):g}"
                axes.annotate(
                    setting,
                    (point[x], point[y]),
                    (5, -10),
                    textcoords="offset points",
                    color=look["color"],
                )
        axes.set(title=task, xlabel=_title(x), ylabel=_title(y))
        axes.margins(0.1)
    return figure


def _best_by_rows(study: Study) -> Figure:
    """A query counts as 0 until the first of its answers was scored."""
    tasks, looks = _tasks(study.runs), _looks(study.runs["method"])
    figure, panels = _panels(len(tasks))
    trace = study.trace.join(study.runs[["task", "method"]], on="run")
    if "F_best" in study.by_query:  # a store of 0.2.0 also traced rows that were never returned
        bests = study.by_query.set_index(["run", study.by_query.groupby("run").cumcount()])[
            "F_best"
        ]
        trace["F"] = np.fmin(trace["F"], trace.join(bests, on=["run", "position"])["F_best"])
    trace["gain"] = trace.groupby(["run", "position"])["F"].diff().fillna(trace["F"])
    asked = (
        study.by_query.join(study.runs[["task", "method"]], on="run")
        .groupby(["task", "method"])["coverage"]
        .count()
    )
    for axes, task in zip(panels, tasks, strict=True):
        its = trace[trace["task"] == task]
        for method, rows in its.groupby("method", sort=False):
            if method in looks:
                curve = rows.groupby("model_rows")["gain"].sum().cumsum() / asked[task, method]
                curve[1.5 * its["model_rows"].max()] = curve.iloc[-1]
                axes.step(curve.index, curve, where="post", **looks[method] | {"marker": ""})
        axes.set(
            title=task,
            xlabel="model rows",
            ylabel="best F of answers so far",
            xscale="log",
        )
    return figure


def _surrogate_error(study: Study, tracker: Tracker) -> Figure:
    runs = study.runs[study.metrics["surrogate_error"].notna()].groupby(["task", "method"]).head(3)
    tasks, looks = _tasks(runs), _looks(runs["method"])
    figure, panels = _panels(len(tasks))
    for axes, task in zip(panels, tasks, strict=True):
        for method, look in looks.items():
            with tracker.errors():
                points = [
                    (point.step, point.value)
                    for run_id in runs["id"][(runs["task"] == task) & (runs["method"] == method)]
                    for point in tracker.client.get_metric_history(run_id, "surrogate_error")
                ]
            errors = (
                pd.DataFrame(points, columns=["round", "error"]).groupby("round")["error"].mean()
            )
            axes.plot(errors.index, errors, **look | {"marker": ""})
        axes.set(title=task, xlabel="round, over the queries still searching")
        axes.set(ylabel="surrogate's mean absolute error")
    return figure
