"""One command: the function that Hydra calls for each of its jobs, and what they share."""

import hashlib
import itertools
import sys
import uuid
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from cfx.errors import CfxError
from cfx.jobs.config import INCIDENTAL, REPEAT_KEYS
from cfx.jobs.job import Job, Membership
from cfx.studies.grids import ANY_VALUE, Grid, Point, grid_of, points_of

STUDY_SWEEPER = "study"


@dataclass(frozen=True)
class Launch:
    """Plain data, so that any launcher can send it to a worker."""

    membership: Membership = field(default_factory=lambda: Membership(uuid.uuid4().hex, Path.cwd()))
    points: list[Point] = field(default_factory=list)  # of a sweep over a grid

    def __call__(self, config: DictConfig) -> Any:
        from cfx.engine.workers import end_with_parent
        from cfx.jobs.run import run_job  # both are slow to import

        end_with_parent()
        if str(self.membership.home) not in sys.path:  # a `_target_` may name a module there
            sys.path.append(str(self.membership.home))
        return run_job(Job.of(config, HydraConfig.get(), self.membership))

    def sweeping(self, given: Grid, study: DictConfig) -> "Launch":
        """This launch as a sweep: the command line's values, crossed with the study's."""
        params = study.hydra.sweeper.get("params") or {}
        base = grid_of([f"{key}={value}" for key, value in params.items()])
        arms = [grid_of(line.split()) for line in study.get("arms") or ()]
        own = {
            key: values for key, values in given.items() if not key.lstrip("+~").startswith("hydra")
        }
        sweeper = study.hydra.runtime.choices["hydra/sweeper"]
        if sweeper == STUDY_SWEEPER:
            points = points_of(base, arms, own)
            keys = dict.fromkeys(itertools.chain(*points))
            varying = [key for key in keys if len({point.get(key) for point in points}) > 1]
            if endless := [key for key in keys if any(p.get(key) == ANY_VALUE for p in points)]:
                raise CfxError(
                    f"Sweep {endless[0]} over a list of values or a range(), or add "
                    "hydra/sweeper=optuna."
                )
        elif arms:
            raise CfxError(
                f"hydra/sweeper={sweeper} knows no arms. Add arms=null to leave them out."
            )
        else:
            points, varying = [], [key for key, values in (base | own).items() if len(values) > 1]
        if sweeper == "optuna" and not study.get("objective"):
            raise CfxError("Name the metric that Optuna is to tune, as in objective=F.")
        total = len(points) or study.hydra.sweeper.get("n_trials")
        membership = replace(
            self.membership, sweep=_name(own, varying), varying=varying, total=total
        )
        return Launch(membership, points)


def _name(given: Grid, varying: list[str]) -> str:
    """A sweep's own experiment, which a rerun with more values or seeds finds again."""
    varying = [key for key in varying if key not in REPEAT_KEYS]
    fixed = sorted(
        (key, values)
        for key, values in given.items()
        if key not in (*varying, *REPEAT_KEYS) and not key.lstrip("+").startswith(INCIDENTAL)
    )
    digest = hashlib.sha256(repr(fixed).encode()).hexdigest()[:6]
    return "-".join(["sweep", *sorted(key.lstrip("+") for key in varying), digest])
