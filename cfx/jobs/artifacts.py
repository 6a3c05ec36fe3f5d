"""What a finished job stores: its files, and its metrics round by round."""

import hashlib
from pathlib import Path

from omegaconf import OmegaConf

from cfx.datasets import Dataset
from cfx.datasets.dataset import cell_hashes
from cfx.files.writing import write_table
from cfx.jobs.job import Job
from cfx.metrics import Measurement
from cfx.result import Result
from cfx.result.flat import query_table


def write_artifacts(
    folder: Path, job: Job, result: Result, measured: Measurement, dataset: Dataset
) -> None:
    """`result` holds only the columns that may be stored."""
    (folder / "config.yaml").write_text(_rerunnable(job), encoding="utf-8")
    # `compare` reads these three. They hold none of the user's values.
    by_query = measured.by_query.assign(key=query_keys(result))
    by_query.to_parquet(folder / "by_query.parquet", index=False)
    scores = result.scores[["S_x", "S_y", "S_f", "F"]].reset_index(drop=True)
    scores = scores.assign(**measured.by_answer, position=result.owners)
    scores.to_parquet(folder / "scores.parquet", index=False)
    result.trace.to_parquet(folder / "trace.parquet", index=False)
    if not job.config["tracking"]["rows"]:
        return
    result.to_file(folder / "counterfactuals.csv")
    write_table(query_table(result), folder / "queries.csv")
    result.to_html(folder / "report.html", title=report_title(dataset), keep=result.queries.columns)
    result.save(folder / "result.cfx")
    if dataset.image_shape:
        from cfx.jobs.pictures import draw_pictures  # Matplotlib is slow to import

        draw_pictures(result, dataset.image_shape, folder / "pictures.png")


def _rerunnable(job: Job) -> str:
    """A primary config, with the names of its choices, which no defaults list gives it."""
    config = job.public_config | {"hydra": {"runtime": {"choices": job.choices}}}
    config["tracking"] = config["tracking"] | {"experiment": job.experiment}
    return OmegaConf.to_yaml(config)


def report_title(dataset: Dataset) -> str:
    return f"What would have to change: {dataset.name}"


def query_keys(result: Result) -> list[str]:
    """The same row with the same target has the same key in every run."""
    cells = cell_hashes(result.queries[result.counterfactuals.columns], index=True)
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
