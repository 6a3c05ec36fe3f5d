"""What a finished job stores: its files, and its metrics round by round."""

import hashlib
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from cfx.datasets import Dataset
from cfx.files.writing import write_table
from cfx.metrics import Measurement
from cfx.result import Result
from cfx.result.flat import query_table


def write_artifacts(
    folder: Path, result: Result, measured: Measurement, config: dict[str, Any], dataset: Dataset
) -> None:
    result.to_file(folder / "counterfactuals.csv")
    write_table(query_table(result), folder / "queries.csv")
    (folder / "config.yaml").write_text(
        yaml.safe_dump(config, sort_keys=False, allow_unicode=True), encoding="utf-8"
    )
    result.to_html(folder / "report.html", title=report_title(dataset))
    result.save(folder / "result.cfx")
    # `compare` reads these three. They hold none of the user's values.
    measured.by_query.assign(key=query_keys(result)).to_parquet(
        folder / "by_query.parquet", index=False
    )
    scores = result.scores[["S_x", "S_y", "S_f", "F"]].assign(position=result.owners)
    scores.to_parquet(folder / "scores.parquet", index=False)
    result.trace.to_parquet(folder / "trace.parquet", index=False)
    if dataset.image_shape:
        from cfx.jobs.pictures import draw_pictures  # Matplotlib is slow to import

        draw_pictures(result, dataset.image_shape, folder / "pictures.png")


def report_title(dataset: Dataset) -> str:
    return f"What would have to change: {dataset.name}"


def query_keys(result: Result) -> list[str]:
    """The same row with the same target has the same key in every run."""
    cells = pd.util.hash_pandas_object(result.queries, index=True)
    texts = (f"{row} {target}" for row, target in zip(cells, result.summary["target"], strict=True))
    return [hashlib.sha256(text.encode()).hexdigest()[:16] for text in texts]


def round_metrics(result: Result) -> list[tuple[str, float, int]]:
    """Means over queries for each round. A search that has ended keeps its best F."""
    if result.rounds.empty:
        return []
    steps = []
    for name in result.rounds.columns.drop(["position", "round"]):
        by_round = result.rounds.pivot(index="round", columns="position", values=name)
        means = (by_round.ffill() if name == "best_F" else by_round).mean(axis=1).dropna()
        steps += [(name, value, step) for step, value in means.items()]
    return steps
