"""One job as plain data: its config, its name, and where it is logged."""

import copy
import hashlib
import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from cfx.jobs.config import GROUPS, HOME, INCIDENTAL, flattened, resolved
from cfx.secrets import HIDDEN, is_secret, public, redact

INPUT_PATHS = (
    ("dataset", "path"),
    ("model", "path"),
    ("queries", "path"),
    ("recheck", "sent"),
    ("tracking", "folder"),
)
NAME_LENGTH = 250


@dataclass(frozen=True)
class Membership:
    """What the jobs of one command share."""

    launch: str
    home: Path  # the folder in which the command was given
    sweep: str | None = None  # the experiment's name, unless the config gives one
    varying: list[str] = field(default_factory=list)
    total: int | None = None


@dataclass(frozen=True)
class Job:
    config: dict[str, Any]  # with paths that hold from the folder in which the job runs
    stated: dict[str, Any]  # as the user gave it
    public_config: dict[str, Any]
    choices: dict[str, str]
    name: str
    experiment: str
    number: int | None
    hydra_folder: Path | None  # where Hydra keeps its copies of the config
    membership: Membership

    @classmethod
    def of(cls, composed: DictConfig, hydra: Any, membership: Membership) -> "Job":
        keys = [str(key) for key in composed if key not in ("hydra", "arms")]
        own = OmegaConf.masked_copy(composed, keys)
        stated = _with_defaults(resolved(own))
        shown = public(stated, OmegaConf.to_container(own))
        choices = {group: str(hydra.runtime.choices.get(group)) for group in GROUPS}
        overridden = {override.partition("=")[0] for override in hydra.overrides.task}
        named = shown["tracking"]["experiment"] or hydra.runtime.choices.get("experiment")
        output = Path(hydra.runtime.output_dir)
        return cls(
            config=_anchored(
                stated, membership.home, output if hydra.job.chdir else membership.home
            ),
            stated=stated,
            public_config=shown,
            choices=choices,
            name=_name(shown, choices, [key for key in membership.varying if key in overridden]),
            experiment=str(named or membership.sweep or "cfx"),
            number=hydra.job.num if membership.sweep else None,
            hydra_folder=hydra.output_subdir and output / hydra.output_subdir,
            membership=membership,
        )

    @property
    def in_sweep(self) -> bool:
        return self.membership.sweep is not None

    @property
    def server(self) -> str | None:
        return self.config["tracking"]["uri"] or os.environ.get("MLFLOW_TRACKING_URI") or None

    @property
    def has_secrets(self) -> bool:
        return self.stated != self.public_config

    def safe(self, text: str) -> str:
        """Text without anything that the public config hides."""
        return redact(text, self.stated, self.public_config)

    def identity(self, hashes: dict[str, str]) -> str:
        """The same for two jobs that would compute the same thing."""
        config = {key: value for key, value in self.stated.items() if key not in INCIDENTAL}
        return _digest((config, self.choices, hashes), 24)

    def params(self) -> dict[str, Any]:
        """Text from the environment gets a digest, so that `compare` can tell its values apart."""
        command = self.stated["command"]
        unused = {"audit", "recheck"} - {command} | ({"command"} if command == "explain" else set())
        params = flattened({k: v for k, v in self.public_config.items() if k not in unused})
        values = flattened(self.stated)
        for key, shown in params.items():
            harmless = not is_secret(key.rpartition(".")[2]) and not is_secret(str(shown))
            if harmless and "oc.env" in str(shown) and HIDDEN not in str(shown):
                params[key] = f"{shown} #{_digest(values[key], 6)}"
        return params | self.choices


def _digest(value: Any, length: int) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:length]


@cache
def _packaged_options() -> dict[str, Any]:
    options = resolved(OmegaConf.load(HOME / "conf/config.yaml"))
    return {key: value for key, value in options.items() if key not in ("defaults", "arms")}


def _with_defaults(config: dict[str, Any]) -> dict[str, Any]:
    """A primary config of the user's own need only state what differs."""
    whole = copy.deepcopy(_packaged_options())
    for key, value in config.items():
        sections = isinstance(value, dict) and isinstance(whole.get(key), dict)
        whole[key] = whole[key] | value if sections else value
    return whole


def _anchored(config: dict[str, Any], home: Path, output: Path) -> dict[str, Any]:
    """Inputs and the store stay where the command was given, wherever the job runs."""
    if home == output == Path.cwd():
        return config
    config = copy.deepcopy(config)
    for group, key in INPUT_PATHS:
        path = config[group].get(key) if isinstance(config.get(group), dict) else None
        if isinstance(path, str) and ":/" not in path:
            config[group][key] = str(home / Path(path).expanduser())
    if also := config["model"].get("also"):
        config["model"]["also"] = [
            str(home / its) if isinstance(its, str) and (home / its).exists() else its
            for its in (also if isinstance(also, list) else [also])
        ]
    for key in ("labels", "letter_template"):
        if isinstance(config[key], str):
            config[key] = str(home / Path(config[key]).expanduser())
    for section, key in (
        (config, "out"),
        (config, "report"),
        (config, "letters"),
        (config["reasons"], "out"),
    ):
        section[key] = section[key] and str(output / Path(str(section[key])).expanduser())
    return config


def _name(config: dict[str, Any], choices: dict[str, str], keys: list[str]) -> str:
    def value(key: str) -> Any:
        node: Any = config
        for part in key.split("."):
            node = node.get(part) if isinstance(node, dict) else None
        return f"{node:.6g}" if isinstance(node, float) and len(str(node)) > 8 else node

    parts = [
        choices[key] if key in GROUPS else f"{key.rpartition('.')[2]}={value(key)}"
        for key in (key.lstrip("+~") for key in keys or ["dataset", "model", "generator"])
    ]
    command = [config["command"]] * (config["command"] != "explain")
    return " ".join([*command, *parts])[:NAME_LENGTH]
