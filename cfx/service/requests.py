"""What a request may say, and its limits. None of it names a file or code."""

from typing import Annotated, Any

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt, StrictStr

from cfx.errors import CfxError
from cfx.problem.target import Target
from cfx.table.labels import as_number, same_level
from cfx.table.schema import Schema

MAX_BYTES, MAX_ROWS, MAX_K = 1_000_000, 100, 20
MAX_RULES, MAX_RULE_LENGTH = 50, 500

Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Text = Annotated[
    str, Field(strict=True, pattern=r"^[\s\S]*$")
]  # the pattern refuses broken Unicode
Scalar = StrictBool | Annotated[StrictInt, Field(gt=-(2**63), lt=2**63)] | Number | Text
Amount = Number | StrictStr


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class TargetOptions(Strict):
    label: Scalar | None = None
    probability: Number | None = None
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
    rows: Annotated[list[dict[Text, Scalar | None]], Field(min_length=1, max_length=MAX_ROWS)]
    target: Scalar | tuple[Number | None, Number | None] | TargetOptions | None = None

    def wish(self, otherwise: Any) -> Any:
        if isinstance(self.target, TargetOptions):
            return Target(**self.target.model_dump())
        return otherwise if self.target is None else self.target

    def frame(self, schema: Schema) -> pd.DataFrame:
        """A blank is written null. A missing column, or a value of no use, is refused."""
        names = {str(name): name for name in schema.dtypes}
        features = {name: f for f in schema.features for name in f.columns}
        for number, row in enumerate(self.rows):
            for key, name in names.items():
                if key not in row:
                    raise CfxError(f"rows[{number}].{key} is missing. Write null for a blank.")
                if (value := row[key]) is None or name not in features:
                    continue
                levels = features[name].levels if len(features[name].columns) == 1 else []
                if levels and value not in levels and same_level(value, levels) not in levels:
                    raise CfxError(
                        f"rows[{number}].{key} is a level that the training rows never have."
                    )
                if (
                    not levels
                    and not isinstance(value, bool)
                    and not abs(as_number(value)) < float("inf")
                ):
                    raise CfxError(f"rows[{number}].{key} must be a number.")
        keys = dict.fromkeys(key for row in self.rows for key in row)
        return pd.DataFrame(
            {names.get(key, key): [row.get(key) for row in self.rows] for key in keys}
        )


class Question(Rows):
    k: Annotated[StrictInt, Field(ge=1, le=MAX_K)] | None = None
    constraints: Tightening | None = None
    seconds: Annotated[Number, Field(gt=0)] | None = None  # a deadline sooner than the server's


class Answer(BaseModel):
    table: list[dict[str, Any]]
