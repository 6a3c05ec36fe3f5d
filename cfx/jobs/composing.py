"""Hydra's composition over cfx's own YAML and the user's, with errors in one line."""

import inspect
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import hydra
import yaml
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.core.plugins import Plugins
from hydra.errors import HydraException, InstantiationException, MissingConfigException
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from cfx.errors import CfxError, cause_of, first_line, unknown

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the YAML inside the package; a checkout holds it beside.
HOME = _PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent
GROUPS = ("dataset", "model", "generator", "metrics", "constraints")
NEEDS_CHOICE = {
    "dataset.path": "dataset=file",
    "dataset.outcome": "dataset=file",
    "model.path": "model=saved",
}
LAUNCHERS = ["serial", "joblib", "dask"]


class _UsersFilesFirst(SearchPathPlugin):
    folders: ClassVar[list[Path]] = []

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for folder in self.folders:
            search_path.prepend("user", f"file://{folder}")


@contextmanager
def hydra_ready(config_dir: str | None = None) -> Iterator[None]:
    """The user's ./conf, ./experiments and --config-dir win over packaged files of their name."""
    if config_dir and not Path(config_dir).is_dir():
        raise CfxError(f"--config-dir {config_dir} is not a folder.")
    folders = [Path("conf").resolve(), *([Path(config_dir).resolve()] if config_dir else [])]
    _UsersFilesFirst.folders = [folder for folder in folders if folder.is_dir()]
    Plugins.instance().register(_UsersFilesFirst)
    # The launcher plug-in of this name, if installed, would impose its schema on cfx's file.
    ConfigStore.instance().repo["hydra"]["launcher"].pop("joblib.yaml", None)
    with hydra.initialize_config_dir(str(HOME / "conf"), version_base="1.3"):
        yield


def study_files() -> dict[str, Path]:
    folders = (HOME / "experiments", Path("experiments"))
    return {file.stem: file for folder in folders for file in sorted(folder.glob("*.yaml"))}


def options(group: str) -> list[str]:
    if group == "hydra/launcher":
        return LAUNCHERS
    listed = GlobalHydra.instance().config_loader().get_group_options(group)
    return sorted({*listed, *study_files()} if group == "experiment" else listed)


def parse(arguments: Sequence[str]) -> list[Override]:
    parser, overrides = OverridesParser.create(), []
    for argument in arguments:
        key, _, value = argument.partition("=")
        # Hydra's grammar refuses plain text such as >50K or Größe, which can only mean itself.
        quoted = "{}='{}'".format(key, value.replace("'", r"\'"))
        plain = value and not re.search(r"^[\[{'\"]|,", value)
        for attempt in (argument, quoted) if plain else (argument,):
            try:
                overrides += parser.parse_overrides([attempt])
                break
            except HydraException:
                continue
        else:
            raise CfxError(
                f"Cannot read {argument!r}. Options are written key=value, and list items with "
                "special characters need inner quotes, as in \"constraints.fixed=['v(g)']\"."
            )
    return overrides


def compose(arguments: Sequence[str]) -> DictConfig:
    try:
        for override in parse(arguments):
            if override.key_or_group in (*GROUPS, "experiment", "hydra/launcher"):
                _load_choice(override.key_or_group, override.value())
        return hydra.compose("config", list(arguments), return_hydra_config=True)
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise _explained(error, arguments) from error


def _load_choice(group: str, choice: Any) -> None:
    if isinstance(choice, str) and choice not in options(group):
        raise unknown(group, choice, options(group))
    if group == "experiment" and choice in study_files():
        node = OmegaConf.load(study_files()[choice])
        ConfigStore.instance().store(choice, node, group="experiment", package="_global_")


def _explained(error: Exception, arguments: Sequence[str]) -> CfxError:
    if isinstance(error, MissingConfigException) and "actionable/" in str(error):
        name = re.search(r"actionable/\w+", str(error))
        return CfxError(
            "constraints=actionable is declared for german and adult. For this dataset, state the "
            f"constraints, or write conf/{name and name[0]}.yaml."
        )
    if wrong := re.match(r"Could not override '([^']+)'", str(error)):
        if wrong[1] in NEEDS_CHOICE:
            return CfxError(f"{wrong[1]} needs {NEEDS_CHOICE[wrong[1]]}.")
        chosen = [a for a in arguments if a.partition("=")[0] in (*GROUPS, "experiment")]
        config = compose(chosen) if len(chosen) < len(arguments) else DictConfig({})
        known = list(flattened(OmegaConf.to_container(config)))
        group = wrong[1].rpartition(".")[0]
        near = [key for key in known if key.rpartition(".")[0] == group and "._" not in key]
        if not group:
            near += [*GROUPS, "experiment"]
        picked = config.hydra.runtime.choices.get(group) if config else None
        what = f"option of {group}={picked}:" if picked else "option"
        return unknown(
            what, wrong[1], near or [k for k in known if not re.search(r"^hydra|\._|^metrics", k)]
        )
    return CfxError(f"Cannot compose the config: {' '.join(str(error).split())[:300]}")


def resolved(config: Any) -> Any:
    try:
        return OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except MissingMandatoryValue as error:
        raise CfxError(f"{error.full_key} must be given.") from error
    except OmegaConfBaseException as error:
        raise CfxError(f"Cannot resolve {error.full_key}: {first_line(error)}") from error


def flattened(config: Any, prefix: str = "") -> dict[str, Any]:
    """Dotted keys, two levels deep: anything deeper may have users' text as its keys."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, dict) and (not prefix or prefix.startswith("hydra")):
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def check_options(group: str, node: dict[str, Any], constructor: Any) -> None:
    parameters = inspect.signature(constructor).parameters
    if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        for key in node:
            if not key.startswith("_") and key not in parameters:
                raise unknown(
                    "option", f"{group}.{key}", [f"{group}.{name}" for name in parameters]
                )


def constructor_of(group: str, node: dict[str, Any]) -> Any:
    """The `_target_` of a config node, once its options are known to fit."""
    if "_target_" not in node:
        raise CfxError(f"The config of {group} needs a _target_: the class or function to call.")
    try:
        constructor = hydra.utils.get_object(node["_target_"])
    except (ImportError, TypeError, ValueError) as error:
        raise CfxError(f"Cannot load the _target_ of {group}: {cause_of(error)}") from error
    check_options(group, node, constructor)
    return constructor


def build(group: str, node: dict[str, Any], **objects: Any) -> Any:
    """Call a node's constructor. `objects` are passed as they are, never through OmegaConf."""
    constructor_of(group, node)
    try:
        make = hydra.utils.instantiate(node, _convert_="all", _partial_=True)
        return make if node.get("_partial_") else make(**objects)
    except (InstantiationException, OmegaConfBaseException, TypeError) as error:
        raise CfxError(f"Cannot build {group}: {cause_of(error.__cause__ or error)}") from error
