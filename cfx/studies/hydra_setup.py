"""Where Hydra looks for YAML, and cfx's defaults for Hydra itself, under any primary config."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

import hydra
import yaml
from hydra.conf import HydraConf, JobConf
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import OmegaConf

from cfx.errors import CfxError
from cfx.jobs.config import HOME, constructor_of, resolved

PACKAGED = HOME / "conf"
# Hydra's logs would print every override, passwords included.
HYDRA_CHOICES = {
    "output": "cfx", "sweeper": "study", "hydra_logging": "none", "job_logging": "none",
}  # fmt: skip
CALLBACKS = {"cfx": {"_target_": "cfx.studies.failures.OneLineFailures"}}


class _Folders(SearchPathPlugin):
    first: ClassVar[list[Path]] = []
    last: ClassVar[list[Path]] = []

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for folder in self.first:
            search_path.prepend("user", f"file://{folder}")
        for folder in self.last:
            search_path.append("cfx", f"file://{folder}")


def set_up(
    launch_id: str = "", config_dir: str | None = None, config_path: str | None = None
) -> None:
    """The user's --config-dir, ./conf and ./experiments win over packaged files of their name."""
    if config_dir and not Path(config_dir).is_dir():
        raise CfxError(f"--config-dir {config_dir} is not a folder.")
    own = [Path("conf").resolve()] if Path("conf").is_dir() else []
    _Folders.first = [
        *([] if config_path else own),
        *([Path(config_dir).resolve()] if config_dir else []),
    ]
    _Folders.last = [*own, PACKAGED] if config_path else []
    Plugins.instance().register(_Folders)
    _store_hydra_defaults(f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{launch_id[:6]}")
    _store_studies()


@contextmanager
def composing(config_path: str | None = None) -> Iterator[None]:
    """For `hydra.compose`, outside the application's own run."""
    with hydra.initialize_config_dir(config_path or str(PACKAGED), "cfx", version_base="1.3"):
        yield


def _store_hydra_defaults(stamp: str) -> None:
    store = ConfigStore.instance()
    defaults = [
        {group: HYDRA_CHOICES.get(group, choice) for group, choice in entry.items()}
        for entry in HydraConf().defaults
    ]
    store.store(
        "config",
        HydraConf(defaults=defaults, job=JobConf(name="cfx"), callbacks=CALLBACKS),
        "hydra",
        provider="cfx",
    )
    OmegaConf.register_new_resolver("cfx_folder", _expanded, replace=True)
    folder = f"${{cfx_folder:${{oc.select:tracking.folder,mlruns}}}}/hydra/{stamp}"
    output = {"run": {"dir": folder}, "sweep": {"dir": folder, "subdir": "${hydra.job.num}"}}
    store.store("cfx", output, "hydra/output", package="hydra", provider="cfx")
    if find_spec("hydra_plugins.hydra_optuna_sweeper"):  # left to itself, it would minimise F
        OmegaConf.register_new_resolver("cfx_direction", direction_of, replace=True)
        optuna = store.repo["hydra"]["sweeper"]["optuna.yaml"].node
        optuna.direction = "${cfx_direction:${oc.select:objective,null},${oc.select:metrics,null}}"


def _expanded(folder: Any) -> str:
    return str(Path(str(folder)).expanduser())


def direction_of(objective: Any, metrics: Any) -> Any:
    from cfx.metrics.directions import OURS, directions_of  # slow to import

    if OmegaConf.is_list(objective):
        return OmegaConf.create([direction_of(name, metrics) for name in objective])
    directions = dict(OURS)
    for name, node in resolved(metrics).items() if metrics else ():
        directions |= directions_of(constructor_of(f"metrics.{name}", node)) if node else {}
    return "minimize" if directions.get(objective) == "lower" else "maximize"


def study_files() -> dict[str, Path]:
    folders = (HOME / "experiments", Path("experiments"))
    return {file.stem: file for folder in folders for file in sorted(folder.glob("*.yaml"))}


def choices_by_group() -> dict[str, list[str]]:
    """The user's files and the packaged ones, once `set_up` has run."""
    choices = defaultdict(set, experiment=set(study_files()))
    for folder in (*_Folders.first, PACKAGED, *_Folders.last):
        for file in folder.glob("*/*.yaml"):
            choices[file.parent.name].add(file.stem)
    return {group: sorted(choices[group]) for group in sorted(choices) if group != "hydra"}


def _store_studies() -> None:
    """experiments/ lies outside conf/, so its files join the group `experiment` from here."""
    store = ConfigStore.instance()
    store.repo.pop("experiment", None)
    for name, file in study_files().items():
        with suppress(yaml.YAMLError, ValueError, OSError):  # named only if that study is chosen
            store.store(name, OmegaConf.load(file), "experiment", package="_global_")
