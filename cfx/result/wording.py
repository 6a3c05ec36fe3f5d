"""The user's own words for features, levels and classes."""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from cfx.errors import CfxError, cause_of, check_choice
from cfx.table.labels import find, spoken, wish_in_words

CURRENCY_SIGNS = ("$", "£", "€", "¥", "₹")  # which stand before their amount


def read_labels(source: Any, columns: Sequence[Hashable], classes: Sequence[Any]) -> dict[str, Any]:
    """From a YAML file or a mapping, checked, and with every key as results spell it."""
    if source is None:
        return {}
    if not isinstance(source, Mapping):
        try:  # read as text throughout, or the level `no` would become False
            source = yaml.load(Path(source).expanduser().read_bytes(), yaml.BaseLoader)
        except (OSError, TypeError, yaml.YAMLError) as error:
            raise CfxError(f"Cannot read the labels in {source}: {cause_of(error)}") from error
    for key in _mapping(source, "labels"):
        check_choice("part of the labels:", key, ("features", "classes", "outcome", "wait"))
    features = {
        str(columns[find(name, columns, "column in the labels:")]): _entry(
            its, f"The label of {name}"
        )
        for name, its in _mapping(source.get("features", {}), "features").items()
    }
    names = {
        spoken(classes[find(label, classes, "class in the labels:")]): str(name)
        for label, name in _mapping(source.get("classes", {}), "classes").items()
    }
    return {
        "features": features,
        "classes": names,
        "outcome": _entry(source.get("outcome", {}), "outcome"),
        "wait": _entry(source.get("wait", {}), "wait"),
    }


def overlaid(usual: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Checked labels, with `usual` ones wherever the user's `own` are silent."""
    both = {key: its for key, its in own.items() if isinstance(its, dict) and key in usual}
    return usual | own | {key: overlaid(usual[key], its) for key, its in both.items()}


def _mapping(value: Any, what: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise CfxError(f"{what} must be a mapping of names, got {value!r}.")
    return value


def _entry(value: Any, what: str) -> dict[str, Any]:
    entry = {"label": value} if isinstance(value, str) else dict(_mapping(value, what))
    for key in entry:
        check_choice("part of a label:", key, ("label", "unit", "levels"))
    levels = {
        spoken(level): str(name)
        for level, name in _mapping(entry.pop("levels", {}), "levels").items()
    }
    return {key: str(text) for key, text in entry.items()} | {"levels": levels}


class Wording:
    def __init__(self, about: Mapping[str, Any]) -> None:
        labels = about.get("labels") or {}
        self._features, self._classes = labels.get("features", {}), labels.get("classes", {})
        self._outcome = labels.get("outcome", {})
        self.outcome = self._outcome.get("label") or about.get("outcome") or ""
        self._wait = (about.get("wait") or {}) | labels.get("wait", {})
        if "name" in self._wait:
            self._features = self._features | {self._wait["name"]: self._wait}

    def feature(self, name: Any) -> str:
        return self._features.get(str(name), {}).get("label", str(name))

    def unit(self, name: Any) -> str:
        return self._features.get(str(name), {}).get("unit", "")

    def value(self, name: Any, text: str) -> str:
        return _worded(self._features.get(str(name), {}), text)

    def size(self, name: Any, shift: float) -> str:
        """Of a change, which no level's label names."""
        unit = self.unit(name).replace("%", "percentage points")
        return _worded({"unit": unit} if unit else {}, spoken(shift))

    def names_level(self, name: Any, text: str) -> bool:
        return text in self._features.get(str(name), {}).get("levels", ())

    def wait(self, length: float) -> str:
        unit = self._wait["unit"]
        return f"{spoken(length)} {unit.removesuffix('s') if length == 1 else unit}"

    def label(self, label: Any) -> str:
        return self._classes.get(spoken(label), spoken(label))

    def wish(self, target: Mapping[str, Any]) -> str:
        return wish_in_words(self.label(target["label"]), target)

    def amount(self, text: str) -> str:
        return _worded(self._outcome, text)


def _worded(entry: Mapping[str, Any], text: str) -> str:
    if text in entry.get("levels", ()):
        return entry["levels"][text]
    if "unit" not in entry or text == "blank":
        return text
    if entry["unit"] in CURRENCY_SIGNS:
        return f"{'-' * text.startswith('-')}{entry['unit']}{text.removeprefix('-')}"
    return f"{text}{' ' * (entry['unit'] != '%')}{entry['unit']}"
