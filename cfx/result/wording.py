"""The user's own words for features, levels and classes."""

import re
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from cfx.constraints.declared import as_list
from cfx.errors import ASSUMED, CfxError, cause_of, check_choice
from cfx.problem.target import ClassGoal, Goal
from cfx.table.labels import as_number, capitalised, find, spoken, wish_in_words
from cfx.table.schema import NO_COLUMN, Feature

NO_LEVEL = "other"  # of a one-hot block in which no column is 1
CURRENCY_SIGNS = ("$", "£", "€", "¥", "₹")  # which stand before their amount
# The stretches of cfx's own sentences in which columns are named.
NAMING_IN_REASONS = re.compile(
    rf"(?<={ASSUMED}).*?(?= \(see )|^.*(?= is blank or new)"
    r"|(?<=allowed value of ).*|(?<=the clock ).*"
)
NAMING_IN_ASSUMPTIONS = re.compile(r"(?:(?<=: )|(?<= goes with )).*")
LIMITS = {
    "fixed": "These stay as they are",
    "changeable": "Only these may change",
    "increase only": "These may only rise",
    "decrease only": "These may only fall",
    "order": "Levels, lowest first",
    "ranges": "These stay within (lowest, highest)",
    "allowed": "These take only the given values",
    "steps": "These move in steps of",
    "costs": "A change in these counts so many times",
    "max changes": "Most changes in one option",
    "one hot": "These columns are one feature",
    "special codes": "These values are codes, not amounts",
    "causes": "These follow from others",
    "clocks": "Time moves these, in each unit of waiting by",
    "max wait": "Longest wait",
    "drop relations": "Patterns of the data that need not be kept",
    "sensible": "cfx's assumptions apply",
}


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
        check_choice(
            "part of the labels:", key, ("features", "classes", "outcome", "wait", "reasons")
        )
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
        "reasons": _reason_groups(source.get("reasons", {}), columns),
    }


def _reason_groups(source: Any, columns: Sequence[Hashable]) -> dict[str, Any]:
    groups, taken = {}, dict[str, Any]()
    for code, group in _mapping(source, "reasons").items():
        for key in _mapping(group, f"The reason {code}"):
            check_choice("part of a reason:", key, ("text", "features"))
        named = as_list(group.get("features") or ())
        features = [str(columns[find(its, columns, f"column in reason {code}:")]) for its in named]
        if not features:
            raise CfxError(f"The reason {code} needs `features`: the columns that it stands for.")
        for name in features:
            if taken.setdefault(name, code) != code:
                raise CfxError(f"{name} is in two reasons, {taken[name]} and {code}.")
        groups[str(code)] = {"text": str(group.get("text") or ""), "features": features}
    return groups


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
        self._outcome, self._reasons = labels.get("outcome", {}), labels.get("reasons", {})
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

    def size(self, name: Any, shift: float | str) -> str:
        """Of a change, which no level's label names."""
        unit = self.unit(name).replace("%", "percentage points")
        return _worded({"unit": unit} if unit else {}, spoken(shift))

    def block_level(self, column: Any) -> str:
        """Of a one-hot block, by the column that holds its 1."""
        return NO_LEVEL if column in (None, NO_COLUMN) else self.feature(column)

    def level(self, feature: Feature, level: Any) -> str:
        return (
            self.block_level(level)
            if len(feature.columns) > 1
            else self.value(feature.name, spoken(level))
        )

    def levels(self, name: Any) -> dict[str, str]:
        return self._features.get(str(name), {}).get("levels", {})

    def names_level(self, name: Any, text: str) -> bool:
        return text in self.levels(name)

    def wait(self, length: float) -> str:
        unit = self._wait["unit"]
        return f"{spoken(length)} {unit.removesuffix('s') if length == 1 else unit}"

    def label(self, label: Any) -> str:
        """A class that is a bare number would read as an amount."""
        bare = not isinstance(label, bool | np.bool_) and not np.isnan(as_number(label))
        return self.own_label(label) or f"{'class ' * bare}{spoken(label)}"

    def own_label(self, label: Any) -> str:
        return self._classes.get(spoken(label), "")

    def reason_text(self, code: str) -> str:
        """The user's wording for a group of features, if the code is that of one."""
        return self._reasons.get(code, {}).get("text", "")

    def reason_name(self, code: str, feature: Any) -> str:
        return self.reason_text(code) or (code if code in self._reasons else self.feature(feature))

    def reason(self, text: str) -> str:
        """Why a query has too few answers."""
        text = re.sub("(?<=«).*(?=»)", lambda found: self.constraint(found[0]), text)
        return NAMING_IN_REASONS.sub(lambda found: self.named(found[0]), text)

    def assumption(self, text: str) -> str:
        text = re.sub("(?<=“).*?(?=” goes with)", lambda found: self.label(found[0]), text)
        return NAMING_IN_ASSUMPTIONS.sub(lambda found: self.named(found[0]), text)

    def constraint(self, line: str) -> str:
        """One that `Constraints.describe` gave."""
        option, _, stated = line.partition(": ")
        parts = []
        for part in stated.split("; "):
            name, bracket, values = part.partition(" (")
            levels = self.levels(name)
            listed = option in ("order", "allowed")
            parts.append(
                self.named(name) + bracket + _replaced(values, levels)
                if listed
                else self.named(part)
            )
        return f"{LIMITS.get(option, capitalised(option))}: {'; '.join(parts)}"

    def named(self, text: str) -> str:
        """With each column's label for its name."""
        return _replaced(text, {name: self.feature(name) for name in self._features})

    def wish(self, target: Mapping[str, Any]) -> str:
        return wish_in_words(self.label(target["label"]), target)

    def goal(self, goal: Goal) -> str:
        return self.wish(goal.record) if isinstance(goal, ClassGoal) else self.amounts(str(goal))

    def amount(self, text: str) -> str:
        return _worded(self._outcome, text)

    def amounts(self, text: str) -> str:
        """With the outcome's unit at each number."""
        return re.sub(r"-?[\d.]+", lambda found: self.amount(found[0]), text)


def _replaced(text: str, words: Mapping[str, str]) -> str:
    names = "|".join(map(re.escape, sorted(filter(None, words), key=len, reverse=True)))
    return re.sub(rf"(?<![\w.])({names})(?!\w)", lambda its: words[its[0]], text) if names else text


def _worded(entry: Mapping[str, Any], text: str) -> str:
    if text in entry.get("levels", ()):
        return entry["levels"][text]
    if "unit" not in entry or text == "blank":
        return text
    if entry["unit"] in CURRENCY_SIGNS:
        return f"{'-' * text.startswith('-')}{entry['unit']}{text.removeprefix('-')}"
    return f"{text}{' ' * (entry['unit'] != '%')}{entry['unit']}"
