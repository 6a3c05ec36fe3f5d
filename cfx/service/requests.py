"""What a request may say, and its limits. None of it names a file or code."""

from collections.abc import Hashable
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt, StrictStr

from cfx.errors import CfxError
from cfx.files.values import json_value
from cfx.problem.target import Target
from cfx.table.frames import as_frame
from cfx.table.labels import as_number, same_level
from cfx.table.schema import Schema

MAX_BYTES, MAX_ROWS, MAX_K = 1_000_000, 100, 20
MAX_RULES, MAX_RULE_LENGTH = 50, 500

Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Text = Annotated[
    str, Field(strict=True, pattern=r"^[\s\S]*$")
]  # the pattern refuses broken Unicode
Scalar = StrictBool | Annotated[StrictInt, Field(gt=-(2**63), lt=2**63)] | Number | Text
Cell = Scalar | list[Scalar] | None  # a model may take a column of lists
Amount = Number | StrictStr


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class TargetOptions(Strict):
    label: Scalar | None = None
    probability: Number | None = None
    at_most: Number | None = None
    low: Number | None = None
    high: Number | None = None
    higher_by: Amount | tuple[Amount, Amount] | None = None
    lower_by: Amount | tuple[Amount, Amount] | None = None


class Tightening(Strict):
    """These apply as well as the server's own constraints."""

    fixed: list[Text] = []
    changeable: list[Text] | None = None
    increase_only: list[Text] = []
    decrease_only: list[Text] = []
    ranges: dict[Text, tuple[Number | None, Number | None]] = {}
    allowed: dict[Text, list[Scalar]] = {}
    steps: dict[Text, Number] = {}
    costs: dict[Text, Number] = {}
    max_changes: Annotated[StrictInt, Field(ge=1)] | None = None
    rules: Annotated[
        list[Annotated[Text, Field(max_length=MAX_RULE_LENGTH)]], Field(max_length=MAX_RULES)
    ] = []


class Rows(Strict):
    rows: Annotated[list[dict[Text, Cell]], Field(min_length=1, max_length=MAX_ROWS)]
    target: Scalar | tuple[Number | None, Number | None] | TargetOptions | None = None

    @property
    def wish(self) -> Any:
        given = self.target
        return Target(**given.model_dump()) if isinstance(given, TargetOptions) else given

    def frame(self, schema: Schema, index: dict[str, Any], *, with_rules: bool) -> pd.DataFrame:
        """A blank is written null. A missing column, or a value of no use, is refused.

        A rule may read any further column, and a row that left it out would escape the rule.
        For a model that reads its index, `index` has the key and the name of each level.
        """
        names = {str(name): name for name in schema.dtypes}
        keys = list(dict.fromkeys([*names, *(key for row in self.rows for key in row)]))
        for number, row in enumerate(self.rows):
            if missing := [key for key in (keys if with_rules else names) if key not in row]:
                raise CfxError(f"rows[{number}].{missing[0]} is missing. Write null for a blank.")
        columns = {names.get(key, key): [row.get(key) for row in self.rows] for key in keys}
        for feature in schema.features:
            levels = feature.levels if len(feature.columns) == 1 else []
            for name in feature.columns:
                columns[name] = _checked(columns[name], name, levels)
        frame = as_frame(columns, "rows", list(schema.dtypes))
        if index:
            labels = pd.MultiIndex.from_arrays(
                list(map(self._labels, index)), names=[*index.values()]
            )
            frame.index = labels if len(index) > 1 else labels.get_level_values(0)
        return frame

    def _labels(self, key: str) -> list[Any]:
        for number, row in enumerate(self.rows):
            if row.get(key) is None or isinstance(row[key], list):
                raise CfxError(f"rows[{number}].{key} needs a value: the model reads its index.")
        return [row[key] for row in self.rows]


def _checked(cells: list[Any], name: Hashable, levels: list[Any]) -> list[Any]:
    """A feature's cells. A level that JSON has no form for, such as an interval, comes as text."""
    spelled = {level_in_json(level): level for level in levels}
    for number, cell in enumerate(cells):
        where = f"rows[{number}].{name}"
        if isinstance(cell, list):
            raise CfxError(f"{where} must be one value, not a list.")
        if cell is None or cell in spelled:
            continue
        if levels and same_level(cell, levels) not in levels:
            raise CfxError(f"{where} is a level that the training rows never have.")
        if not levels and not abs(as_number(cell)) < float("inf"):
            raise CfxError(f"{where} must be a number.")
    return [spelled.get(cell, cell) for cell in cells]


def level_in_json(level: Any) -> Any:
    written = json_value(level)
    return str(level) if isinstance(written, list) else written


class Question(Rows):
    k: Annotated[StrictInt, Field(ge=1, le=MAX_K)] | None = None
    constraints: Tightening | None = None
    seconds: Annotated[Number, Field(gt=0)] | None = None  # a deadline sooner than the server's


class WhyQuestion(Rows):
    n: Annotated[StrictInt, Field(ge=1)] = 4
    reference: Literal["near_pass", "all"] = "near_pass"


class Trial(Rows):
    rows: Annotated[list[dict[Text, Cell]], Field(min_length=1, max_length=1)]
    start: dict[Text, Cell] | None = None  # the row before it was edited


class Answer(BaseModel):
    table: list[dict[str, Any]]
