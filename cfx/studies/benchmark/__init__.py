"""`cfx benchmark`: speed and closeness beside other tools, as ratios within one run."""

from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cfx.constraints.declared import Constraints
from cfx.errors import CfxError, check_number
from cfx.explainer import setup_of, with_generator
from cfx.files.writing import check_format, write_table
from cfx.generators import GLT, BayCon, Exact, Frontier, Generator
from cfx.generators.dice import require_dice
from cfx.jobs.inputs import Inputs, read_inputs
from cfx.jobs.job import Job
from cfx.jobs.queries import held_out_queries
from cfx.jobs.settings import Settings
from cfx.jobs.task import Task, prepare
from cfx.studies.benchmark.boosted import boosted_measurements
from cfx.studies.benchmark.dice import dice_itself
from cfx.studies.benchmark.networks import network_measurements
from cfx.studies.benchmark.timing import timed
from cfx.studies.compare.sections import rounded
from cfx.table.schema import Schema
from cfx.terminal import activity, show_table

CLOSEST, ADVICE = "frontier robustness=0", "frontier sensible=false"
AS_FREE_AS_THE_PEERS = Constraints(sensible=False)
CONTENDERS: dict[str, tuple[Generator, Constraints | None]] = {
    "frontier": (Frontier(), None),
    ADVICE: (Frontier(), AS_FREE_AS_THE_PEERS),
    CLOSEST: (Frontier(robustness=0), None),
    f"{CLOSEST} plausible=false": (Frontier(robustness=0, plausible=False), None),
    "exact": (Exact(), None),
    "baycon": (BayCon(), None),
    "glt": (GLT(), None),
}
IN_A_BATCH = ("frontier", ADVICE, CLOSEST, "exact")
RULES = 22
CAPTION = (
    "Means over seeds. seconds: the median for one query at a time, or the mean in a batch. "
    "speed: the seconds of `against` over these. in_model: the share of the time inside the model. "
    "F_apart: the most by which the two methods' optima differ"
)


def benchmark(jobs: list[Job], batch: int, out: Path | None, quick: bool) -> None:
    require_dice()
    check_number("--batch", batch, 1, whole=True)
    if out:
        check_format(out)
    rows = []
    with activity("Benchmarking") as progress:
        for done, job in enumerate(jobs):
            progress(done, len(jobs))
            task = f"{job.choices['dataset']} {job.choices['model']}"
            measured = {row["method"]: row for row in _measurements(job, batch, quick)}
            for row in measured.values():
                against = row.setdefault("against", "dice random")
                speed = measured[against]["seconds"] / row["seconds"]
                rows.append({"task": task, "seed": job.config["seed"]} | row | {"speed": speed})
    table = pd.DataFrame(rows)
    if out:
        write_table(table, out)
    means = table.drop(columns="seed").groupby(["task", "method", "against"], sort=False).mean()
    show_table(rounded(means.reset_index()).replace("blank", "–"), CAPTION)


def _measurements(job: Job, batch: int, quick: bool) -> Iterator[dict[str, Any]]:
    settings = Settings.of(job.config)
    if settings.k is None or settings.constraints.describe():
        raise CfxError("The benchmark runs at equal k and without constraints.")
    inputs = read_inputs(job, settings, "")
    task = prepare(settings, inputs, Path(settings.tracking.folder) / "cache")
    yield dice_itself(task, settings.k, settings.seed)
    training = setup_of(task.explainer).training()
    options: dict[str, Any] = {"k": settings.k, "seed": settings.seed, "budget": settings.budget}
    many, targets = _many_queries(settings, inputs, task, batch)
    for name, (generator, constraints) in CONTENDERS.items():
        if name == "exact" and (quick or training.unreadable):
            continue
        explainer = with_generator(task.explainer, generator)
        yield {"method": name} | timed(
            explainer, task.queries, task.target, together=False, constraints=constraints, **options
        )
        if name in IN_A_BATCH:
            yield {"method": f"{name}, {batch} at once"} | timed(
                explainer, many, targets, together=True, constraints=constraints, **options
            )
    if quick:
        return
    closest = with_generator(task.explainer, CONTENDERS[CLOSEST][0])
    plain = f"{CLOSEST}, {batch} at once"
    variants: dict[str, dict[str, Any]] = {
        f"{RULES} rules": {"constraints": Constraints(rules=_simple_rules(training.schema))},
        "two workers": {"n_jobs": 2},
    }
    for name, more in variants.items():
        yield {"method": f"{plain}, {name}", "against": plain} | timed(
            closest, many, targets, together=True, **options, **more
        )
    yield from boosted_measurements(task, batch)
    yield from network_measurements(task)


def _many_queries(
    settings: Settings, inputs: Inputs, task: Task, count: int
) -> tuple[pd.DataFrame, Any]:
    """Held-out rows are too few, so a batch draws on the whole table, and repeats it if need be."""
    many = settings.model_copy(update={"queries": settings.queries.model_copy(update={"n": count})})
    rows = inputs.dataset.X.sample(frac=1, random_state=settings.seed).head(20 * count)
    wanted = inputs.dataset.wanted if settings.target is None else settings.target
    queries, target = held_out_queries(many, setup_of(task.explainer), rows, wanted)
    places = np.arange(count) % len(queries)
    return queries.iloc[places], [target[i] for i in places] if isinstance(target, list) else target


def _simple_rules(schema: Schema) -> list[str]:
    """Each keeps a number within half of its range, or a little more, of the query's value."""
    numbers = islice(cycle(np.flatnonzero(~schema.categorical)), RULES)
    return [
        f"`{schema.names[j]}` - old(`{schema.names[j]}`) {('<= ', '>= -')[n % 2]}"
        f"{schema.span[j] * (0.5 + n / 100)}"
        for n, j in enumerate(numbers)
    ]
