"""Sweeps as grids of override values, and the points in them."""

import itertools
from collections.abc import Sequence

from cfx.errors import CfxError
from cfx.jobs.config import GROUPS
from cfx.studies.overrides import parse

MAX_JOBS = 10_000
ANY_VALUE = "…"  # of an interval, which only a sweeper such as Optuna can search
Grid = dict[str, list[str]]
Point = dict[str, str]


def grid_of(arguments: Sequence[str]) -> Grid:
    grid: Grid = {}
    for override in parse(arguments):
        if not override.is_sweep_override():
            values = ["" if override.is_delete() else override.get_value_element_as_str()]
        elif override.is_discrete_sweep():
            values = list(itertools.islice(override.sweep_string_iterator(), MAX_JOBS + 1))
        else:
            values = [ANY_VALUE, override.input_line or ""]
        key = override.get_key_element()
        if key.startswith("constraints.") and grid.get(key, values) != values:
            raise CfxError(f"{key} is given twice, and the first would be lost. Join the two.")
        grid[key] = values
    return grid


def points_of(base: Grid, arms: list[Grid], given: Grid) -> list[Point]:
    """Each arm crossed with the study's sweep.

    A group chosen on the command line selects among the arms. Any other option that arms set is
    replaced in those arms only.
    """
    of_arms = {key for arm in arms for key in arm}
    chosen = [key for key in given if key in of_arms and key in GROUPS]
    grids = []
    for arm in arms:
        kept = {key: [v for v in given[key] if v in arm.get(key, given[key])] for key in chosen}
        own = {key: values for key, values in given.items() if key in arm or key not in of_arms}
        if all(kept.values()):
            grids.append(base | arm | own | kept)
    for key in chosen:  # a choice that no arm has joins the study at its defaults
        covered = {value for grid in grids for value in grid[key]}
        if new := [value for value in given[key] if value not in covered]:
            general = {name: values for name, values in given.items() if name not in of_arms}
            grids.append(base | general | {name: given[name] for name in chosen} | {key: new})
    points = itertools.chain.from_iterable(
        (dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values()))
        for grid in grids or [base | given]
    )
    listed = list(itertools.islice(points, MAX_JOBS + 1))
    if len(listed) > MAX_JOBS:
        raise CfxError(f"A sweep takes at most {MAX_JOBS:,} jobs.")
    return listed
