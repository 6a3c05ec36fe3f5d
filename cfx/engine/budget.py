"""How much one query may cost."""

from dataclasses import dataclass

from cfx.errors import check_number


@dataclass(frozen=True, kw_only=True)
class Budget:
    """What the search for each query may use. None lifts a limit.

    A search that is cut short gives its best answers so far, and says so in the `reason` and
    `cut_short` of the result's `summary`.

    Parameters
    ----------
    rows
        Rows given to the model, verification included. It is never exceeded, except to find the
        row on which a model failed.
    seconds
        A model call's time is shared among the queries by their rows, and a call is made smaller
        where it would outlast the budget.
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
