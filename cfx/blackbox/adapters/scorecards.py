"""optbinning's scorecards and InterpretML's explainable boosting machines."""

from collections.abc import Hashable, Sequence
from typing import Any

from cfx.blackbox.adapters.base import Adapter, Coding, Method


class Scorecard(Adapter):
    """Also serves a binning as a step of a pipeline."""

    @property
    def _process(self) -> Any:
        return getattr(self.model, "binning_process_", self.model)

    @property
    def _scoring(self) -> Adapter:
        return self.adapt(getattr(self.model, "estimator_", None))

    @property
    def columns(self) -> list[str] | None:
        names = getattr(self._process, "variable_names", None)
        return None if names is None else list(map(str, names))

    @property
    def classes(self) -> list[Any] | None:
        return self._scoring.classes

    @property
    def task(self) -> str | None:
        return self._scoring.task

    @property
    def probabilities(self) -> Method | None:
        return self._scoring.probabilities and self.model.predict_proba

    @property
    def decision_values(self) -> Method | None:
        return self._scoring.decision_values and self.model.decision_function

    def codings(self, columns: Sequence[Hashable]) -> dict[Hashable, Coding]:
        coded = getattr(self._process, "categorical_variables", None)
        pairs = zip(columns, self.columns or (), strict=False)
        return {name: Coding() for name, own in pairs if coded is not None and own in coded}


class Explainable(Adapter):
    @property
    def columns(self) -> list[str] | None:
        names = super().columns
        made_up = names == [f"feature_{i:04}" for i in range(len(names or ()))]
        return None if made_up else names

    @property
    def task(self) -> str | None:
        return super().task or "regression"

    def is_category(self, j: int) -> bool:
        return self.model.feature_types_in_[j] in ("nominal", "ordinal")

    def codings(self, columns: Sequence[Hashable]) -> dict[Hashable, Coding]:
        if not hasattr(self.model, "bins_") or len(columns) != len(self.model.bins_):
            return {}
        return {name: Coding() for j, name in enumerate(columns) if self.is_category(j)}
