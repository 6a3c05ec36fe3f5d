"""Reading overrides, and saying in one line what is wrong with them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import hydra
import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, MissingConfigException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from cfx.errors import CfxError, unknown
from cfx.jobs.config import GROUPS, flattened
from cfx.studies.hydra_setup import study_files

CONFIG_ERRORS = (HydraException, OmegaConfBaseException, yaml.YAMLError)
NEEDS_CHOICE = {
    "dataset.path": "dataset=file",
    "dataset.outcome": "dataset=file",
    "model.path": "model=saved",
}
NEEDS_PLUGIN = {"submitit": "hydra-submitit-launcher", "optuna": "hydra-optuna-sweeper"}


def parse(arguments: Sequence[str]) -> list[Override]:
    parser, overrides = OverridesParser.create(GlobalHydra.instance().config_loader()), []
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


@contextmanager
def explained(arguments: Sequence[str]) -> Iterator[None]:
    """Turns Hydra's errors about these overrides into cfx's."""
    try:
        yield
    except CONFIG_ERRORS as error:
        raise explanation(error, arguments) from error


def explanation(error: BaseException, arguments: Sequence[str]) -> CfxError:
    missing = error.missing_cfg_file if isinstance(error, MissingConfigException) else None
    if missing and "/" in missing:
        return _no_such_choice(*missing.rsplit("/", 1))
    if wrong := re.match(r"Could not override '([^']+)'", str(error)):
        return _no_such_option(wrong[1], arguments)
    if wrong := re.match(r"Ambiguous value for argument '([^=]+)", str(error)):
        return CfxError(f"{wrong[1]} has several values. Add -m to sweep them, or write [a,b].")
    if required := re.search(r"Missing mandatory value: (\S+)", str(error)):
        return CfxError(f"{required[1]} must be given.")
    return CfxError(f"Cannot compose the config: {' '.join(str(error).split())[:300]}")


def _no_such_choice(group: str, choice: str) -> CfxError:
    if group == "actionable":
        return CfxError(
            "constraints=actionable is declared for german and adult. For this dataset, state the "
            f"constraints, or write conf/actionable/{choice}.yaml."
        )
    if group == "experiment" and choice in study_files():
        try:
            OmegaConf.load(study_files()[choice])
        except (yaml.YAMLError, ValueError, OSError) as error:
            return CfxError(f"Cannot read {study_files()[choice]}: {' '.join(str(error).split())}")
    if plugin := group.startswith("hydra/") and NEEDS_PLUGIN.get(choice.partition("_")[0]):
        return CfxError(f"{group}={choice} needs its plug-in. Run: pip install {plugin}")
    return unknown(group, choice, GlobalHydra.instance().config_loader().get_group_options(group))


def _no_such_option(key: str, arguments: Sequence[str]) -> CfxError:
    if key in NEEDS_CHOICE:
        return CfxError(f"{key} needs {NEEDS_CHOICE[key]}.")
    groups = (*GROUPS, "experiment", "hydra/launcher", "hydra/sweeper")
    chosen = [a for a in arguments if a.partition("=")[0] in groups and not re.search("[,(]", a)]
    config = hydra.compose("config", chosen, return_hydra_config=True)
    known = list(flattened(OmegaConf.to_container(config)))
    group = key.rpartition(".")[0]
    near = [name for name in known if name.rpartition(".")[0] == group and "._" not in name]
    near += [] if group else [*GROUPS, "experiment"]
    picked = config.hydra.runtime.choices.get(group)
    others = [name for name in known if not re.search(r"^hydra|\._|^metrics", name)]
    if meant := [name for name in others if name.endswith(f".{key}")]:
        return CfxError(f"Unknown option {key!r}. Did you mean {' or '.join(meant)}?")
    return unknown(f"option of {group}={picked}:" if picked else "option", key, near or others)
