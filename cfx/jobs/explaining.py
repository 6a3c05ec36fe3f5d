"""The work of the main command: its batch explained, and figures that describe all of it."""

from cfx.engine.refusals import Tally
from cfx.jobs.chunks import Chunks
from cfx.jobs.query_file import QueryFile
from cfx.jobs.settings import Settings
from cfx.jobs.task import Task
from cfx.result import Result
from cfx.result.tables import STATUSES
from cfx.terminal import activity


def run_batch(
    settings: Settings, file: QueryFile | None, task: Task, identity: str, shown: bool
) -> tuple[Result, Tally]:
    """A chunked batch writes `out` itself, and its result may hold only a sample."""
    with activity("Explaining", shown) as progress:
        if file and file.is_chunked:
            result, tally = Chunks(settings, file, identity).explain(task, progress)
        else:
            result = task.explainer.explain(
                task.queries,
                task.target,
                n_jobs=settings.n_jobs,
                progress=progress,
                **settings.explain_options(),
            )
            tally = Tally.of(result)
    notes = result.about["notes"]
    if failed := tally.counts["failed"]:
        notes.append(
            f"The model failed on {failed:,} of the {tally.total:,} queries, which end as "
            f"not_found. {tally.first_failure}"
        )
    if "part_of" in result.about:
        notes.append(
            f"Coverage and the counts describe all {tally.total:,} queries. The other figures, the "
            f"report and the store hold a random sample of {len(result.summary):,}."
        )
    return result, tally


def batch_metrics(tally: Tally, result: Result) -> dict[str, float]:
    """The figures that are counted over the whole batch, and the size of the others' sample."""
    counts, in_need = tally.counts, tally.total - tally.counts["already_met"]
    metrics = {
        f"batch_{name}": float(counts[name])
        for name in ("queries", "counterfactuals", "failed", *STATUSES)
    }
    metrics |= {"n_queries": tally.total, "n_already_met": counts["already_met"]}
    if in_need:
        metrics["coverage"] = (counts["found"] + counts["partial"]) / in_need
        metrics["n_counterfactuals"] = counts["counterfactuals"] / in_need
    return metrics | {"sampled_queries": len(result.summary)}
