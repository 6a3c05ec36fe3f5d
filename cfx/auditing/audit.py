"""`cfx.audit`, and the Audit that it returns."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cfx.auditing.actions import GroupActions
from cfx.auditing.applying import effort_of
from cfx.auditing.conditions import Conditions
from cfx.auditing.decisions import are_declined, flips_with
from cfx.auditing.findings import findings_of
from cfx.auditing.gaps import gaps_between, widest_subgroups
from cfx.auditing.groups import groupings
from cfx.auditing.reasons import principal_reasons
from cfx.constraints.consequences import Consequences
from cfx.constraints.declared import Constraints, as_list, as_mapping
from cfx.engine.batch import Batch
from cfx.engine.budget import Budget
from cfx.errors import CfxError, check_number, listing
from cfx.explainer import Explainer, labels_of, setup_of, with_generator
from cfx.files.whole import write_whole
from cfx.files.writing import write_table
from cfx.generators import Frontier
from cfx.problem.target import Target, targets_for
from cfx.result import Result
from cfx.result.wording import Wording
from cfx.table.distance import differs
from cfx.table.frames import as_frame, conform
from cfx.table.labels import find, printable, spoken

MOST_ACTIONS = 20
ANSWERS = 3
FLIP_ROWS = 20_000
SEED_BUDGET = Budget(rows=3_000)


def audit(
    explainer: Explainer,
    rows: Any,
    target: Any,
    *,
    actions: int = 4,
    by: Iterable[Hashable] | None = None,
    bands: Mapping[Hashable, Any] | None = None,
    constraints: Constraints | None = None,
    sample: int | None = 1000,
    seed: int = 0,
    budget: Budget | None = None,
    n_jobs: int | str = 1,
    progress: Callable[[int, int], None] | None = None,
) -> "Audit":
    """What would help most of the declined rows, who has it harder, and why each was declined.

    Parameters
    ----------
    rows
        Everyone the model decides on, declined or not. They may hold columns that it does not take.
    target
        The wanted outcome, one for all rows.
    actions
        How many actions to choose.
    by, bands
        The protected columns, which no advice changes, and where a number's bands start.
    sample
        How many declined rows get a search of their own, for effort and reasons. None is all.

    Examples
    --------
    >>> cfx.audit(explainer, applicants, "approved", by=["sex"]).to_html("audit.html")
    """
    if not isinstance(explainer, Explainer):
        raise CfxError(f"audit needs a cfx.Explainer, got {type(explainer).__name__}.")
    check_number("actions", actions, 1, MOST_ACTIONS, whole=True)
    check_number("seed", seed, 0, whole=True)
    if sample is not None:
        check_number("sample", sample, 1, whole=True)
    setup = setup_of(explainer)
    frame = as_frame(rows, "rows", setup.given_columns)
    if frame.empty:
        raise CfxError("There are no rows to audit.")
    (wish,) = targets_for(target, 1, setup.box.regression)
    if wish.label is None and not setup.box.regression:
        raise CfxError(
            f"An audit needs the wanted class as its target: {listing(setup.box.classes)}."
        )

    def column(name: Any, option: str) -> Hashable:
        return frame.columns[find(name, list(frame), f"column in {option}:")]

    protected = list(
        dict.fromkeys(column(name, "by") for name in as_list(() if by is None else by))
    )
    edges = {column(name, "bands"): its for name, its in as_mapping("bands", bands or {}).items()}
    search = {"seed": seed, "budget": budget, "n_jobs": n_jobs, "progress": progress}
    return Audit(
        explainer,
        frame,
        wish,
        actions,
        protected,
        edges,
        constraints or Constraints(),
        sample,
        search,
    )


class Audit:
    """Each table is worked out when it is first asked for. See docs/audit.md."""

    def __init__(
        self,
        explainer: Explainer,
        rows: pd.DataFrame,
        target: Target,
        actions: int,
        by: list[Hashable],
        bands: Mapping[Hashable, Any],
        constraints: Constraints,
        sample: int | None,
        search: dict[str, Any],
    ) -> None:
        self._explainer, self._setup, self._rows = explainer, setup_of(explainer), rows
        self._target, self._count, self._by, self._search = target, actions, by, search
        self._schema = self._setup.training(constraints.blocks, constraints.codes).schema
        self._protected = [self._schema.position(name, "by", list(rows)) for name in by]
        self.constraints = self._with_protected_fixed(constraints)
        self.words = Wording({"labels": labels_of(explainer)})
        self._groupings = groupings(rows, by, bands, self.words)
        self._inputs, self._box = conform(rows, self._schema, "the rows"), self._setup.box.metered()
        self.declined = are_declined(self._box, self._inputs, target)
        if not self.declined.any():
            raise CfxError("Every row already meets the target, so there is nothing to audit.")
        self._order = np.random.default_rng(search["seed"]).permutation(len(rows))
        self._shuffled = self._order[self.declined[self._order]]
        self._searched = np.sort(self._shuffled[:sample])
        self._pose(self._searched[:1])  # so that bad constraints are refused now

    def _with_protected_fixed(self, constraints: Constraints) -> Constraints:
        fixed = [self._schema.names[j] for j in self._protected if j is not None]
        limits = self._setup.pose(self._rows[:1], self._target, constraints).limits
        mechanisms = limits.consequences.mechanisms if limits.consequences else []
        if moved := [
            self._schema.names[m.effect] for m in mechanisms if m.effect in self._protected
        ]:
            raise CfxError(
                f"{moved[0]!r} cannot be in `by`: it follows from features that advice changes."
            )
        self._formulas = Consequences(self._schema, [m for m in mechanisms if not m.fitted])
        changeable = constraints.changeable and [
            name for name in constraints.changeable
            if self._schema.position(name, "changeable", list(self._rows)) not in self._protected
        ]  # fmt: skip
        return replace(
            constraints,
            fixed=list(dict.fromkeys([*(constraints.fixed or ()), *fixed])),
            changeable=changeable,
        )

    def _pose(self, positions: np.ndarray) -> Batch:
        return self._setup.pose(
            self._rows.iloc[positions],
            self._target,
            self.constraints,
            keep_relations=self._explainer.generator.keeps_relations,
        )

    def _own_changes(self, result: Result) -> np.ndarray:
        """A result's answers as a matrix, without what merely follows from their changes."""
        rows, starts = (
            self._schema.encode(result.counterfactuals),
            self._schema.encode(result.queries),
        )
        for row, name in result.details.loc[
            result.details["consequence"], ["row", "feature"]
        ].to_numpy():
            j = self._schema.names.index(name)
            rows[row, j] = starts[result.owners[row], j]
        return rows

    @cached_property
    def _for_everyone(self) -> GroupActions:
        quick = with_generator(
            self._explainer, Frontier(robustness=0, plausible=False, ask_exact=False)
        )

        def closest(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            options: dict[str, Any] = {
                "constraints": self.constraints,
                "ranges": False,
                "budget": SEED_BUDGET,
            }
            result = quick.explain(self._rows.iloc[positions], self._target, k=2, **options)
            return self._own_changes(result), result.owners

        return GroupActions(
            self._shuffled, self._count, self._pose, closest, self.words, self._search["seed"]
        )

    @cached_property
    def actions(self) -> pd.DataFrame:
        """A row for each part of each action: a number's shift, or a level."""
        return self._for_everyone.parts()

    @cached_property
    def action_summary(self) -> pd.DataFrame:
        """A row for each action: in words, whom it helps, and whom it suits."""
        return self._for_everyone.summary()

    @cached_property
    def curve(self) -> pd.DataFrame:
        """The best 1 to n actions: the share that they cover, and at what effort."""
        return self._for_everyone.curve()

    @cached_property
    def effort_curve(self) -> pd.DataFrame:
        """The share that the actions cover within each effort."""
        return self._for_everyone.by_effort()

    @cached_property
    def result(self) -> Result:
        """The best answers of the declined rows that were searched."""
        options: dict[str, Any] = {"k": ANSWERS, "constraints": self.constraints, "ranges": False}
        return self._explainer.explain(
            self._rows.iloc[self._searched], self._target, **options, **self._search
        )

    @cached_property
    def _answers(self) -> np.ndarray:
        return self._own_changes(self.result)

    @cached_property
    def _batch(self) -> Batch:
        return self._pose(self._searched)

    @cached_property
    def _measures(self) -> pd.DataFrame:
        """For every row, blank where it was not measured. Effort is its cheapest answer's."""
        answers, owners = self._answers, self.result.owners
        starts = self._batch.decoder.matrix[owners]
        each = pd.DataFrame(
            {
                "effort": effort_of(self._batch, answers, starts),
                "changes": differs(answers, starts).sum(axis=1),
            },
            self._searched[owners],
        )
        cheapest = each.sort_values("effort", kind="stable").groupby(level=0).first()
        summary = self.result.summary.set_axis(self._searched)
        searched = pd.DataFrame(
            {"recourse": summary["found"] > 0, "impossible": summary["proof"] == "impossible"},
            dtype=float,
        )
        return pd.DataFrame({"declined": self.declined}, dtype=float).join([searched, cheapest])

    @cached_property
    def groups(self) -> pd.DataFrame:
        """A row for each group, or one for everyone if `by` is empty."""
        parts, flips = [], dict(zip(self._groupings, self._protected, strict=False))
        everyone = {"everyone": pd.Categorical(np.full(len(self._rows), "everyone"))}
        for by, groups in (self._groupings or everyone).items():
            flipped = self._flips(flips[by], groups) if by in flips else np.nan
            within = self._measures.assign(flipped=flipped).groupby(groups, observed=True)
            counts = {"rows": within.size(), "searched": within["recourse"].count()}
            parts.append(
                pd.DataFrame({"by": by, "group": within.size().index.astype(str), **counts}).join(
                    within.mean()
                )
            )
        return pd.concat(parts, ignore_index=True)

    def _flips(self, j: int | None, groups: pd.Categorical) -> np.ndarray:
        """Blank for a column that the model does not take, and for rows outside the sample."""
        flipped, some = np.full(len(self._rows), np.nan), np.sort(self._order[:FLIP_ROWS])
        if j is not None and not self._target.is_move:
            rows = self._inputs.iloc[some]
            flipped[some] = flips_with(
                j, self._formulas, groups[some], rows, self._box, self._target
            )
        return flipped

    @cached_property
    def gaps(self) -> pd.DataFrame:
        """Each group against the largest, in the shares declined and with recourse, and effort."""
        return gaps_between(self._groupings, self._measures[["declined", "recourse", "effort"]])

    @cached_property
    def subgroups(self) -> pd.DataFrame:
        """Where the gaps are widest, measured on rows that did not find them."""
        without = {j for j in self._protected if j is not None}
        conditions = Conditions.of(self._schema, self._batch.decoder.matrix, self.words, without)
        single = dict(list(self._groupings.items())[: len(self._by)])
        return widest_subgroups(single, self._measures, conditions, self._search["seed"])

    @cached_property
    def _reasons(self) -> pd.DataFrame:
        return principal_reasons(self._batch, self._answers, self.result.owners)

    @cached_property
    def reasons(self) -> pd.DataFrame:
        """For each searched row, up to four features whose change would do most for it."""
        return self._labelled(self._reasons)

    def _labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        table = table.copy()
        table.insert(0, "query", self.result.summary.index[table.pop("position")])
        return table

    @property
    def wanted(self) -> str:
        label = self._target.label
        if label is None:
            return "the target"
        return self.words.label(self._box.classes[find(label, self._box.classes, "target")]) + (
            ""
            if self._target.probability is None
            else f" with a chance of {spoken(100 * self._target.probability)}%"
        )

    @cached_property
    def notes(self) -> list[str]:
        """How the figures were made, and where rows were sampled."""
        notes = [self._for_everyone.method()]
        if len(self._searched) < len(self._shuffled):
            notes.append(
                "Recourse, effort and reasons are from a random sample of "
                f"{len(self._searched):,} of "
                f"the {len(self._shuffled):,} declined rows. `sample` sets its size."
            )
        if self._by and len(self._rows) > FLIP_ROWS:
            notes.append(f"Flipped decisions are from a random sample of {FLIP_ROWS:,} rows.")
        return notes

    @cached_property
    def findings(self) -> list[str]:
        """The audit in plain sentences."""
        return findings_of(self)

    def to_file(self, path: str | PathLike[str]) -> None:
        """Write the reasons, with a row of blanks for a searched row that has no way out."""
        everyone = pd.DataFrame({"position": np.arange(len(self._searched))})
        table = everyone.merge(self._reasons.astype({"rank": "Int64"}), "left")
        write_table(self._labelled(table), Path(path))

    def to_html(
        self, path: str | PathLike[str] | None = None, *, title: str = "", rows: bool = False
    ) -> str:
        """A self-contained report. Only with `rows` does it hold any individual's reasons."""
        from cfx.auditing.page import render_audit  # Matplotlib is slow to import

        page = render_audit(self, title or "Audit of recourse", rows)
        if path is not None:
            write_whole(Path(path), page)
        return page

    def __repr__(self) -> str:
        return "\n".join(printable(line) for line in (*self.findings, *self.notes))
