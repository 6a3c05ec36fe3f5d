"""A study's means and spreads, as text and as files."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from cfx.files.whole import write_whole
from cfx.files.writing import write_table
from cfx.studies.compare.study import Study
from cfx.table.labels import spoken

BRIEF = (
    "F_best",
    "at_optimum",
    "features_changed",
    "data_fidelity",
    "retrain_validity",
    "f1_plain",
    "f1_resampled",
    "f1_augmented",
    "time_total",
    "model_rows",
)
USUAL = (
    "F_best", "optimum_gap", "at_optimum", "F", "S_x", "S_y", "S_f", "features_changed",
    "data_fidelity", "retrain_validity", "n_counterfactuals", "time_total", "time_first",
    "model_rows", "outlier_share", "training_row_share", "distinct_share", "surrogate_error",
    "f1_plain", "f1_resampled", "f1_augmented",
)  # fmt: skip
MEANS_CAPTION = "Mean ± standard deviation over seeds"


def summary(study: Study) -> pd.DataFrame:
    """Indexed by task and method, with the columns (metric, mean or std)."""
    groups = [study.runs["task"], study.runs["method"]]
    return study.metrics.groupby(groups, sort=False).agg(["mean", "std"])


def readable(study: Study, metrics: Sequence[str]) -> pd.DataFrame:
    """Coverage always stands beside the means."""
    means = summary(study)
    table = study.runs.groupby(["task", "method"], sort=False).size().rename("seeds").to_frame()
    for metric in dict.fromkeys(["coverage", *metrics]):
        if metric in study.metrics:
            table[metric] = [_mean_and_spread(*pair) for pair in means[metric].to_numpy()]
    return table.reset_index()


def _mean_and_spread(mean: float, spread: float) -> str:
    if pd.isna(mean):
        return "–"
    places = 0 if abs(mean) >= 100 else 1 if abs(mean) >= 10 else 4 if 0 < abs(mean) < 0.1 else 3
    return f"{mean:.{places}f}" + ("" if pd.isna(spread) else f" ± {spread:.{places}f}")


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    def text(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.1e}" if 0 < abs(value) < 1e-3 else spoken(value, 3)
        return str(value)

    return table.map(text)


def markdown(table: pd.DataFrame) -> str:
    def line(cells: Sequence[object]) -> str:
        escaped = (re.sub(r"([\\|<*`\[])", r"\\\1", " ".join(str(cell).split())) for cell in cells)
        return f"| {' | '.join(escaped)} |"

    return "\n".join(map(line, [table.columns, ["---"] * table.shape[1], *table.to_numpy()]))


def _latex(table: pd.DataFrame, caption: str) -> str:
    text = table.to_latex(index=False, escape=True, caption=caption)
    signs = {
        "±": r"$\pm$",
        "–": "--",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
    return text.translate(str.maketrans(signs))


def write(
    study: Study,
    sections: list[tuple[str, pd.DataFrame]],
    exact: dict[str, pd.DataFrame],
    out: Path,
) -> list[str]:
    sections = [(caption, table) for caption, table in sections if len(table)]
    paragraphs = [f"{caption}.\n\n{markdown(table)}" for caption, table in sections]
    floats = [_latex(table, caption) for caption, table in sections]
    pages = {
        "table.md": "\n\n".join([f"# {study.name}", *study.notes, *paragraphs]),
        "table.tex": "\n".join([r"% Needs \usepackage{booktabs}", *floats]),
    }
    for name, page in pages.items():
        write_whole(out / name, page + "\n")
    means = summary(study)
    means.columns = [name if part == "mean" else f"{name}_std" for name, part in means.columns]
    runs = pd.concat(
        [study.runs[["task", "method", "id"]], study.params[study.varying], study.metrics], axis=1
    )
    tables = {"table": means.reset_index(), "runs": runs, **exact}
    files = {f"{name}.csv": table for name, table in tables.items() if len(table)}
    for name in tables:
        (out / f"{name}.csv").unlink(missing_ok=True)  # an earlier study's may have no successor
    for name, table in files.items():
        write_table(table, out / name)
    return [*pages, *files]
