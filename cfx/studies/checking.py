"""Every job of a sweep, composed and checked before any of them runs."""

import copy
import re
from pathlib import Path

from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf, open_dict, read_write

from cfx.errors import CfxError
from cfx.jobs.config import GROUPS, outputs_of
from cfx.jobs.job import Job
from cfx.jobs.settings import Settings, refuse_to_overwrite
from cfx.jobs.terms import TERMS, terms_left_open, terms_to_lift
from cfx.studies.grids import Point
from cfx.studies.launch import Launch
from cfx.studies.overrides import explained, parse
from cfx.terminal import activity, say


def checked_jobs(launch: Launch, master: DictConfig) -> list[tuple[list[str], Job]]:
    """Each job with its overrides, on the same terms as the others.

    Arms may overlap, and a job counts once.
    """
    composed, before = dict[str, DictConfig](), HydraConfig.instance().cfg

    def job_at(number: int, point: Point) -> tuple[list[str], Job]:
        overrides = [f"{key}={value}" if value else key for key, value in point.items()]
        with explained(overrides):
            config = _compose(master, point, overrides, composed)
            _as_job_number(config, number)
            return overrides, Job.of(config, config.hydra, launch.membership)

    jobs, terms = [], []
    with activity("Checking the jobs") as progress:
        for number, point in enumerate(launch.points):
            jobs.append(job_at(number, point))
            terms.append(terms_left_open(Settings.of(jobs[-1][1].config)))
            progress(number + 1, len(launch.points))
        lifted = terms_to_lift(terms)
        for number, names in enumerate(lifted):
            if more := {f"++{TERMS[name].option}": TERMS[name].off for name in names}:
                jobs[number] = job_at(number, launch.points[number] | more)
    HydraConfig.instance().cfg = before
    if words := [term.words for name, term in TERMS.items() if any(name in its for its in lifted)]:
        say(
            f"For equal terms, no generator gets any of these: {', '.join(words)}.\n"
            "Set constraints.sensible, round_values or ranges to true to give them to all."
        )
    distinct = list({repr(job.config): (overrides, job) for overrides, job in jobs}.values())
    _refuse_shared_outputs([job for _, job in distinct])
    return distinct


def _compose(
    master: DictConfig, point: Point, overrides: list[str], composed: dict[str, DictConfig]
) -> DictConfig:
    """Composing is slow, so points that differ only in numbers are composed once."""
    numbers = [
        o
        for o in overrides
        if re.fullmatch(r"[\w.]+=[\d.]+", o) and o.partition("=")[0] not in GROUPS
    ]
    shape = repr(point | {number.partition("=")[0]: "" for number in numbers})
    if shape not in composed:
        config = GlobalHydra.instance().config_loader().load_sweep_config(master, overrides)
        if config.hydra.job.chdir or "${hydra:" in OmegaConf.to_yaml(config):
            return config  # its paths may depend on its overrides
        composed[shape] = config
    config = copy.deepcopy(composed[shape])
    for override in parse(numbers):
        OmegaConf.update(config, override.key_or_group, override.value())
    return config


def _as_job_number(config: DictConfig, number: int) -> None:
    """Fill in what a launcher will, so that ${hydra:…} resolves."""
    with read_write(config.hydra), open_dict(config):
        config.hydra.job.id, config.hydra.job.num = number, number
        folder = Path(config.hydra.sweep.dir, str(config.hydra.sweep.subdir))
        config.hydra.runtime.output_dir = str(folder.absolute())
    HydraConfig.instance().set_config(config)


def _refuse_shared_outputs(jobs: list[Job]) -> None:
    outputs = [outputs_of(job.config) for job in jobs]
    for option in dict.fromkeys(option for its in outputs for option in its):
        paths = [its[option] for its in outputs if option in its]
        if len(set(paths)) < len(paths):
            raise CfxError(
                f"Jobs of this sweep would overwrite each other's {option}. Put what varies in "
                f"its name, as in '{option}=seed${{seed}}{Path(paths[0]).suffix}'."
            )
        for path in paths if option in ("out", "report") else ():
            refuse_to_overwrite(option, path, [job.config for job in jobs])
