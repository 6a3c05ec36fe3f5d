"""Each factor's Shapley value against some reference rows, in the quickest way that is right."""

from functools import cached_property, partial

import numpy as np
import pandas as pd

from cfx.blackbox.box import BlackBox
from cfx.blackbox.forms.form import Form
from cfx.errors import ModelFailure
from cfx.problem.training import Training
from cfx.reasoning.exact import exact_values, is_within_reach
from cfx.reasoning.mixing import Mixer, OnTheForm, OnTheModel, factors_of, fingerprints
from cfx.reasoning.sampling import Values, Walks, main_effects
from cfx.reasoning.scale import Scale
from cfx.table.frames import conform


class Comparison:
    """What depends only on the reference rows is worked out once."""

    def __init__(
        self,
        training: Training,
        box: BlackBox,
        scale: Scale,
        positions: np.ndarray,
        form: Form | None,
    ) -> None:
        self.scale, self._box, self._form, self._schema = scale, box, form, training.schema
        self.factors = factors_of(training.schema, box if form is None else None)
        self.rows = conform(training.table.iloc[positions], training.schema, "the training rows")
        is_exact = form and is_within_reach(form, len(positions))
        self._weights = scale.weights(form.link) if form and is_exact else None

    @cached_property
    def _inputs(self) -> np.ndarray:
        assert self._form is not None
        return self._form.inputs_of(self.rows)

    @cached_property
    def _prints(self) -> np.ndarray:
        return fingerprints(self.rows, self.factors)

    @cached_property
    def _effects(self) -> np.ndarray:
        try:
            return main_effects(self._mixer(), self._prints)
        except ModelFailure:  # they only make the draws more precise
            return np.zeros(self._prints.shape)

    def _mixer(self, *queries: pd.DataFrame) -> Mixer:
        if self._form:
            return OnTheForm(
                self._form, self.scale, self._inputs, *map(self._form.inputs_of, queries)
            )
        rows = conform(pd.concat([self.rows, *queries]), self._schema, "the rows")
        return OnTheModel(self._box, self.scale, self.factors, rows)

    def values(self, queries: pd.DataFrame, groups: np.ndarray, deadline: float) -> Values:
        """Blank for a query on whose mixes the model fails. `groups` is as in `Walks`."""
        errors = np.zeros((len(queries), groups.shape[1]))
        if self._form and self._weights is not None:
            inputs = self._form.inputs_of(queries)
            return Values(exact_values(self._form, self._weights, inputs, self._inputs), errors)
        prints = np.vstack([self._prints, fingerprints(queries, self.factors)])
        walks = Walks(self._mixer(queries), prints, self._effects, groups)
        measure = partial(walks.values, better=self.scale.better, deadline=deadline)
        factors = np.full((len(queries), len(groups)), np.nan)
        answered, _ = self._box.in_pieces(
            lambda some: measure(np.array(some) + len(self.rows)), range(len(queries))
        )
        for some, values in answered:
            factors[list(some)], errors[list(some)] = values
        return Values(factors, errors)
