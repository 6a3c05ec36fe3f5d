"""What a result can still ask of the explainer that made it."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cfx.meaning.personal import personal_traits
from cfx.problem.target import Target
from cfx.reasoning.ranking import Reasoner
from cfx.result.tables import Tables
from cfx.table.spread import spread_of


@dataclass(frozen=True)
class LiveSource:
    reasoner: Reasoner
    has_reasons: bool = True

    def without_reasons(self) -> "LiveSource":
        return replace(self, has_reasons=False)

    def reasons(self, result: Tables, **options: Any) -> pd.DataFrame | None:
        if not self.has_reasons:
            return None
        declined = np.flatnonzero(result.declined)
        targets = [Target.of_record(its) for its in result.target_records]
        reasoner = replace(self.reasoner, **options)
        table = reasoner.find(result.queries.iloc[declined], [targets[i] for i in declined]).table
        return table.assign(position=declined[table["position"]])

    def spreads(self, result: Tables) -> dict[str, dict[str, Any]]:
        setup = self.reasoner.setup.for_columns(result.queries)
        training = setup.training_for(self.reasoner.constraints)
        return {
            str(feature.name): spread_of(feature, column)
            for feature, column in zip(training.schema.features, training.rows.T, strict=True)
            if not feature.is_wait
        }

    def personal_features(self) -> set[Hashable]:
        training = self.reasoner.setup.training()
        traits = personal_traits(training.schema, training.rows)
        return {training.schema.names[j] for its in traits for j in its.features}
