"""What may change, as the user states it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import pandas as pd

from cfx.errors import CfxError, check_choice, check_flag, check_number
from cfx.table.labels import spoken
from cfx.table.objective import SHAPES

Names = Iterable[Any]
# Pairs serve YAML, where a column's name is not always a legal key.
PerFeature = Mapping[Any, Any] | Iterable[Sequence[Any]]
RuleSource = str | Callable[[pd.DataFrame], Any]
USUAL_MAX_WAIT, LONGEST_WAIT = 24, 10_000
STRUCTURAL = ("one_hot", "special_codes", "formulas", "causes", "clocks", "max_wait", "order")


@dataclass(frozen=True, kw_only=True)
class Constraints:
    """What a counterfactual may change. Every generator keeps to the same constraints.

    A value may always stay as it is, even outside its range. Only a rule can force a move.

    Parameters
    ----------
    fixed
        Features that never change.
    changeable
        The only features that may change.
    increase_only, decrease_only
        Features that move one way from the query's value. A category needs an `order`.
    order
        A category's levels, lowest first: {"size": ["S", "M", "L"]}.
    ranges
        The least and greatest value to move to: {"months": (6, 48)}. None leaves a side at its
        default, the end of the training values.
    allowed
        The only levels or numbers to move to: {"housing": ["own", "rent"]}.
    steps
        Changes are multiples of this, counted from the query's value: {"months": 6}.
    costs
        How hard a feature is to change, where the default is 1: {"housing": 5}.
    max_changes
        The most features that one answer changes.
    rules
        Conditions on every answer, such as "amount <= 400 * months", "age <= old(age) + 5" or
        "if job == 'skilled' then months <= 36". A function of a frame is a rule too.
    one_hot
        Lists of columns that encode one category each.
    special_codes
        Values that are no amounts, and that nothing moves to: {"months_late": [-7]}.
    formulas
        Features that follow exactly from others: ["total = months * fee"].
    causes
        Features that follow from others by a fitted relation: {"calls": ["months"]}.
    drop_relations
        Those of `explainer.relations` that answers need not keep: by text, by column, or "all".
    sensible
        True makes any generator keep `explainer.assumptions` and the relations. False drops the
        assumptions. Left out, only Frontier above robustness 0 assumes.
    clocks
        How far each column moves in one unit of waiting: {"months_at_job": 1, "age": 1 / 12}.
    max_wait
        The longest wait, by default 24 units.
    distance
        What "closest" means: "gower", which prefers few changes, "l1", "l2", "mad" or "changes".

    Examples
    --------
    >>> cfx.Constraints(fixed=["age"], decrease_only=["amount"], steps={"months": 6})
    """

    fixed: Names | None = None
    changeable: Names | None = None
    increase_only: Names | None = None
    decrease_only: Names | None = None
    order: PerFeature | None = None
    ranges: PerFeature | None = None
    allowed: PerFeature | None = None
    steps: PerFeature | None = None
    costs: PerFeature | None = None
    max_changes: int | None = None
    rules: Iterable[RuleSource] | None = None
    one_hot: Iterable[Names] | None = None
    special_codes: PerFeature | None = None
    formulas: Iterable[str] | None = None
    causes: PerFeature | None = None
    drop_relations: Names | None = None
    sensible: bool | None = None
    clocks: PerFeature | None = None
    max_wait: int | None = None
    distance: str = "gower"

    def __post_init__(self) -> None:
        for name in (
            "fixed",
            "changeable",
            "increase_only",
            "decrease_only",
            "rules",
            "one_hot",
            "formulas",
            "drop_relations",
        ):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, list(map(_lasting, as_list(getattr(self, name)))))
        for name in (
            "order",
            "ranges",
            "allowed",
            "steps",
            "costs",
            "special_codes",
            "causes",
            "clocks",
        ):
            if getattr(self, name) is not None:
                pairs = as_mapping(name, getattr(self, name)).items()
                object.__setattr__(self, name, {key: _lasting(value) for key, value in pairs})
        check_choice("distance", self.distance, SHAPES)
        if self.sensible is not None:
            check_flag("sensible", self.sensible)
        if self.max_changes is not None:
            check_number("max_changes", self.max_changes, 1, whole=True)
        for feature, rate in self.each("clocks"):
            check_number(f"The rate of the clock {feature!r}", rate, -1e300, 1e300)
            if not rate:
                raise CfxError(
                    f"The clock {feature!r} has a rate of 0. Name it in `fixed` instead."
                )
        if self.max_wait is not None:
            check_number("max_wait", self.max_wait, 0, LONGEST_WAIT, whole=True)
            if not self.clocks:
                raise CfxError(
                    "max_wait needs `clocks`: the columns that time moves, and their rates."
                )
        for name in ("steps", "costs"):
            for feature, value in self.each(name):
                check_number(f"{name}[{feature!r}]", value, 0, 1e300, above=True)
        for feature, bounds in self.each("ranges"):
            check_range(f"ranges[{feature!r}]", bounds)
        for feature, codes in self.each("special_codes"):
            for code in as_list(codes):
                check_number(f"Each special code of {feature!r}", code)
        columns = [column for block in self.blocks for column in block]
        if len(set(columns)) < len(columns) or any(len(block) < 2 for block in self.blocks):
            raise CfxError("one_hot takes lists of two or more columns, and no column twice.")

    def each(self, name: str) -> list[tuple[Any, Any]]:
        return list((getattr(self, name) or {}).items())

    @property
    def longest_wait(self) -> int:
        return 0 if not self.clocks else USUAL_MAX_WAIT if self.max_wait is None else self.max_wait

    @property
    def blocks(self) -> tuple[tuple[Any, ...], ...]:
        return tuple(tuple(as_list(block)) for block in self.one_hot or ())

    @property
    def codes(self) -> list[list[Any]]:
        return [[name, as_list(codes)] for name, codes in self.each("special_codes")]

    def without_each(self) -> Iterator[tuple[str, "Constraints"]]:
        """Each single limit in words, with the constraints that are left without it."""
        for name in ("max_changes", "changeable"):
            if (value := getattr(self, name)) is not None:
                unset: Any = {name: None}
                yield f"{name.replace('_', ' ')}: {_text(value)}", replace(self, **unset)
        for name in (
            "fixed",
            "increase_only",
            "decrease_only",
            "ranges",
            "allowed",
            "steps",
            "rules",
        ):
            stated = getattr(self, name) or ()
            items = list(stated.items()) if isinstance(stated, dict) else list(stated)
            for place, item in enumerate(items):
                rest: Any = {name: items[:place] + items[place + 1 :]}
                words = _text(dict([item]) if isinstance(stated, dict) else item)
                yield f"{name.replace('_', ' ')}: {words}", replace(self, **rest)

    @property
    def structure(self) -> "Constraints":
        """What they say of how the columns belong together, with no limit and no assumption."""
        kept = {name: getattr(self, name) for name in STRUCTURAL}
        return Constraints(**kept, sensible=False)

    def as_data(self) -> dict[str, Any]:
        """For `from_data`, with pairs for mappings, and without the rules that are functions."""
        values = {field.name: getattr(self, field.name) for field in fields(Constraints)}
        values["rules"] = self.rules and [its for its in self.rules if not callable(its)]
        return {name: _as_lists(value) for name, value in values.items() if value is not None}

    def identity(self) -> Any:
        """Its repr is the same only for constraints that say the same."""
        return _as_lists(self.given), [id(its) for its in self.rules or () if callable(its)]

    @staticmethod
    def from_data(data: Mapping[str, Any]) -> "Constraints":
        return Constraints(**{name: _as_tuples(value) for name, value in data.items()})

    @property
    def given(self) -> dict[str, Any]:
        """The options that are set."""
        values = ((field, getattr(self, field.name)) for field in fields(Constraints))
        return {field.name: value for field, value in values if value != field.default}

    def describe(self) -> list[str]:
        """A line for each kind of constraint in force."""
        stated = {name: v for name, v in self.given.items() if v or v is False}
        return [f"{name.replace('_', ' ')}: {_text(v)}" for name, v in stated.items()]


@dataclass(frozen=True, kw_only=True)
class Narrowed(Constraints):
    """Constraints that hold as they would alone, while those in `by` hold as well.

    Merging the two could loosen the first, since a range or a step lifts what the data implies.
    """

    by: Constraints

    @classmethod
    def of(cls, own: Constraints, by: Constraints) -> "Narrowed":
        return cls(**{field.name: getattr(own, field.name) for field in fields(own)}, by=by)

    def without_each(self) -> Iterator[tuple[str, Constraints]]:
        yield from ((words, replace(self, by=rest)) for words, rest in self.by.without_each())
        yield from super().without_each()

    def identity(self) -> Any:
        return super().identity(), self.by.identity()

    def describe(self) -> list[str]:
        return super().describe() + self.by.describe()


class Habits(NamedTuple):
    """What a generator keeps to, where the constraints do not say."""

    keeps_relations: bool = False
    sensible: bool = False
    keeps_to_data: bool = True  # if not, a number may take values that it has never had

    def under(self, constraints: Constraints) -> "Habits":
        sensible = self.sensible if constraints.sensible is None else constraints.sensible
        related = self.keeps_relations or bool(constraints.sensible)
        return self._replace(keeps_relations=related, sensible=sensible)


def options_in(described: Iterable[str]) -> list[str]:
    """Of the lines that `describe` gave."""
    return list(dict.fromkeys(line.partition(":")[0].replace(" ", "_") for line in described))


def as_list(value: Any) -> list[Any]:
    return list(value) if pd.api.types.is_list_like(value) else [value]


def _lasting(value: Any) -> Any:
    """An iterator would be empty after its first use."""
    return list(value) if isinstance(value, Iterator) else value


def _as_lists(value: Any) -> Any:
    if not pd.api.types.is_list_like(value):
        return value
    return list(map(_as_lists, value.items() if isinstance(value, dict) else value))


def _as_tuples(value: Any) -> Any:
    """A column's name may be a tuple, and any list serves as well as one."""
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


def as_mapping(name: str, value: Any) -> dict[Any, Any]:
    if isinstance(value, Mapping | pd.Series):
        return dict(value)
    pairs = [as_list(pair) for pair in as_list(value)]
    if any(len(pair) != 2 for pair in pairs):
        raise CfxError(f"{name} must map columns to values, got {value!r}.")
    return dict(pairs)


def check_range(name: str, bounds: Any) -> None:
    if len(as_list(bounds)) != 2:
        raise CfxError(f"{name} must be (low, high), got {bounds!r}.")
    for bound in bounds:
        if bound is not None:
            check_number(f"Each bound of {name}", bound)
    low, high = bounds
    if low is not None and high is not None and low > high:
        raise CfxError(f"{name} is reversed: {low} is above {high}.")


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{key} ({_text(item)})" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(_text(item) for item in value)
    return spoken(value) if isinstance(value, float) else getattr(value, "__name__", str(value))
