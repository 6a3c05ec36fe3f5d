"""From a composed config to plain data and to objects, with errors in one line."""

import copy
import inspect
import logging
from functools import partial
from pathlib import Path
from typing import Any

import hydra
from hydra.errors import InstantiationException
from omegaconf import OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from cfx.errors import CfxError, cause_of, first_line, unknown
from cfx.jobs.code import targets_in
from cfx.jobs.reads import noting_reads

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the YAML inside the package; a checkout holds it beside.
HOME = _PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent
GROUPS = ("dataset", "model", "generator", "metrics", "constraints")
# Options that say where and how a job runs, not what it computes.
INCIDENTAL = (
    "hydra", "resume", "tracking", "out", "report", "keep_columns", "arms", "experiment",
    "objective",
    "n_jobs", "letters", "letter_template", "reasons",
)  # fmt: skip
REPEAT_KEYS = ("seed", "split_seed")
CODE_FOLDER = "code"  # beside a run's config.yaml

# It logs a `_target_` that it cannot find, before raising the same.
logging.getLogger("hydra.utils").setLevel(logging.CRITICAL)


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
    """The `_target_` of a config node."""
    if "_target_" not in node:
        raise CfxError(f"The config of {group} needs a _target_: the class or function to call.")
    try:
        with noting_reads(str(node["_target_"]), building=False):
            return hydra.utils.get_object(node["_target_"])
    except (ImportError, TypeError, ValueError) as error:
        cause = cause_of(error.__cause__ or error)
        raise CfxError(
            f"Cannot load the _target_ of {group}, {node['_target_']}: {cause}"
        ) from error


def build(group: str, node: dict[str, Any], **objects: Any) -> Any:
    """Call a node's constructor. `objects` are passed as they are, never through OmegaConf."""
    check_options(group, node, constructor_of(group, node))
    # Plain values are resolved already. Hydra would read a ${ that is left in their text again.
    plain = {key: v for key, v in node.items() if key[:1] != "_" and not any(targets_in(v))}
    rest = {key: value for key, value in node.items() if key not in plain}
    try:
        with noting_reads(node["_target_"], building=True):
            make = hydra.utils.instantiate(rest, _convert_="all", _partial_=True)
            make = partial(make, **copy.deepcopy(plain))
            return make if node.get("_partial_") else make(**objects)
    except (InstantiationException, OmegaConfBaseException, TypeError, OSError) as error:
        raise CfxError(f"Cannot build {group}: {cause_of(error.__cause__ or error)}") from error


def outputs_of(config: Any) -> dict[str, str]:
    """The files and the folder that a job is asked to write, by option."""
    paths = {option: config.get(option) for option in ("out", "report", "letters")}
    paths["reasons.out"] = (config.get("reasons") or {}).get("out")
    return {option: str(path) for option, path in paths.items() if path}
