"""How much one query may cost."""

from dataclasses import dataclass

from cfx.errors import check_number


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Limits for each query; None lifts one.

    `rows` counts every row the model is given, verification included, and is never exceeded.
    A model call is made smaller where it would outlast `seconds`.
    """

    rows: int | None = None
    seconds: float | None = 60.0

    def __post_init__(self) -> None:
        if self.rows is not None:
            check_number("budget.rows", self.rows, 2, whole=True)
        if self.seconds is not None:
            check_number("budget.seconds", self.seconds, 0, above=True)

    @property
    def rows_ran_out(self) -> str:
        return f"the budget of {self.rows} model rows ran out"
