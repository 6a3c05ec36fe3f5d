"""Whose decision turns on a protected column alone."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np
import pandas as pd

from cfx.auditing.decisions import are_declined
from cfx.auditing.groups import MOST_LEVELS
from cfx.auditing.sampling import sample_by_group
from cfx.auditing.subject import Subject
from cfx.table.columns import columns_of
from cfx.table.frames import Decoder
from cfx.table.kinds import holds_numbers

FLIP_ROWS, TRAIT_ROWS = 20_000, 1_000
TRAIT_VALUES = 6


class Flips:
    """For each protected column that the model takes, `flipped` is 1 or 0 for each row.

    It is blank for a row outside the sample, and where the model's failure leaves it open.
    """

    def __init__(self, subject: Subject) -> None:
        self._subject, groupings = subject, subject.groupings
        self.weights = sample_by_group(subject.scored, groupings.values(), FLIP_ROWS, subject.seed)
        self._drawn = np.flatnonzero(self.weights)
        self.flipped: dict[str, np.ndarray] = {}
        for name, (by, groups) in zip(subject.protected, groupings.items(), strict=False):
            taken = subject.protected[name] is not None or name in subject.inputs
            compared = len(groups[subject.scored].unique()) > 1
            if taken and compared and not subject.target.is_move:
                self.flipped[by] = self._flips_with(name, groups)

    @cached_property
    def by_trait(self) -> dict[str, float]:
        """For each personal feature outside `by`, the share of decisions that it alone flips."""
        subject = self._subject
        scored = np.random.default_rng(subject.seed).permutation(np.flatnonzero(subject.scored))
        drawn, shares = scored[:TRAIT_ROWS], {}
        for trait in () if subject.target.is_move else subject.traits:
            columns = [name for j in trait.features for name in subject.schema.features[j].columns]
            cells = subject.inputs[columns].reset_index(drop=True).iloc[drawn]
            flipped = np.zeros(len(drawn), bool)
            for donor in _usual_donors(cells):
                after, _ = are_declined(
                    subject.box, self._given(drawn, columns, donor), subject.target
                )
                flipped |= after == 1 - subject.decisions[drawn]
            shares[subject.words.feature(trait.name)] = float(flipped.mean())
        return shares

    def _flips_with(self, name: Hashable, groups: pd.Categorical) -> np.ndarray:
        subject, j = self._subject, self._subject.protected[name]
        columns = [name] if j is None else subject.schema.features[j].columns
        levels = j is not None and subject.schema.categorical[j]
        cells = subject.inputs[columns].reset_index(drop=True)
        flipped, failed = np.zeros((2, len(groups)), bool)
        for group in groups[subject.scored].unique():
            members = cells[(groups == group) & subject.scored]
            others = self._drawn[groups[self._drawn] != group]
            for donor in _donors(members, levels) if len(others) else ():
                after, _ = are_declined(
                    subject.box, self._given(others, columns, donor), subject.target
                )
                failed[others] |= np.isnan(after)
                flipped[others] |= after == 1 - subject.decisions[others]
        return np.where((self.weights > 0) & (flipped | ~failed), flipped, np.nan)

    def _given(self, positions: np.ndarray, columns: list[Hashable], donor: int) -> pd.DataFrame:
        """Some rows with the donor's cells in these columns, and whatever follows by formula."""
        inputs, schema = self._subject.inputs, self._subject.schema
        formulas = self._subject.formulas
        rows = inputs.iloc[positions]
        changed = rows.copy()
        for name in columns:
            changed[name] = inputs[name].iloc[np.full(len(rows), donor)].set_axis(rows.index)
        if not formulas.effects:
            return changed
        whole = formulas.completed(schema.encode(changed), schema.encode(rows))
        decoder = Decoder(schema, columns_of(changed), rows.index)
        return decoder.decode(whole, np.arange(len(rows)))


def _donors(members: pd.DataFrame, levels: bool) -> pd.Index:
    """The rows whose values stand for a group: one for each of its levels, or its middle one."""
    if levels:  # "0" in one column of a one-hot block is several levels
        return members.drop_duplicates().index[:MOST_LEVELS]
    return members.iloc[:, 0].sort_values(kind="stable").index[[len(members) // 2]]


def _usual_donors(cells: pd.DataFrame) -> pd.Index:
    """Rows with the commonest values or, for a number with many, the middles of its quarters."""
    column = cells.iloc[:, 0].dropna()
    if holds_numbers(column) and column.nunique() > TRAIT_VALUES:
        return column.sort_values(kind="stable").index[len(column) * np.arange(1, 8, 2) // 8]
    kinds = pd.util.hash_pandas_object(cells, index=False)
    commonest = kinds.value_counts().index[:TRAIT_VALUES]
    return kinds[kinds.isin(commonest)].drop_duplicates().index
