"""Handing rows to the user's model as it wants them, and finding the rows on which it fails."""

import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from cfx.blackbox.adapters.base import Adapter, Method
from cfx.blackbox.fitting import in_training_dtypes
from cfx.blackbox.probing import unlike_rows
from cfx.errors import MODEL_FAILED, CfxError, ModelDown, ModelFailure, quoting
from cfx.interrupts import raise_if_interrupted
from cfx.table.columns import dense

CELLS_PER_CALL = 2_000_000
COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3
CONTROL_ROWS = 4  # training rows that show whether a failing model still works at all
CONTROLS_TRIED = 16
INDEX_PROBE_ROWS = 200

Item = TypeVar("Item")
Answer = TypeVar("Answer")


@dataclass
class Meter:
    rows: int = 0
    seconds: float = 0.0


class Caller:
    def __init__(
        self,
        adapter: Adapter,
        table: pd.DataFrame,
        handover: Callable[[pd.DataFrame], Any] | None,
        columns: list[Hashable] | None,
    ) -> None:
        self.columns = None if columns == list(table) else columns  # None for all, in their order
        self.adapter, self._predict = adapter, adapter.predict
        self._score: Method | None = None
        self._convert, self._handover = adapter.converter(self._own_part(table)), handover
        self._dtypes = {name: dense(dtype) for name, dtype in table.dtypes.items()}
        self._control = table.iloc[:CONTROL_ROWS]
        self.index_names, self._takes_repeated_labels = table.index.names, True
        self.reads_index = False
        self.meter: Meter | None = Meter()

    def _first_outputs(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the rows that the model takes, and its outputs. It must take most."""

        def predict(positions: Sequence[int]) -> np.ndarray:
            return self._call(self._predict, rows.iloc[list(positions)])

        self._control = rows.iloc[:CONTROL_ROWS]
        try:
            return np.arange(len(rows)), self._call(self._predict, rows)
        except ModelFailure:
            for i in range(min(len(rows), CONTROLS_TRIED)):
                with suppress(ModelFailure):
                    predict([i])
                    self._control = rows.iloc[[i]]
                    break
            else:
                raise
            answered, _ = self.in_pieces(predict, self._not_blank(rows))
            if 2 * sum(len(its) for its, _ in answered) < len(rows):
                raise
        positions, outputs = zip(*answered, strict=True)
        return np.concatenate(positions), np.concatenate(outputs)

    def _not_blank(self, rows: pd.DataFrame) -> Sequence[int]:
        """The positions of the rows that get no NaN, if any do. Halving would find them slowly."""

        def blanks(given: Any) -> np.ndarray:
            output = np.asarray(self._predict(given))
            return pd.isna(output).reshape(len(output), -1).any(axis=1)

        try:
            return np.flatnonzero(~self._call(blanks, rows)).tolist() or range(len(rows))
        except ModelFailure:
            return range(len(rows))

    def _learn_use_of_index(self, rows: pd.DataFrame, outputs: np.ndarray) -> None:
        """Candidates carry their query's label. A model that joins on it needs each one once."""
        rows, outputs = rows.iloc[:INDEX_PROBE_ROWS], outputs[:INDEX_PROBE_ROWS]

        def unchanged(frame: pd.DataFrame, expected: np.ndarray) -> bool:
            try:
                return not unlike_rows(expected, self._call(self._predict, frame), outputs).any()
            except CfxError:
                return False

        self.reads_index = not unchanged(rows.reset_index(drop=True), outputs)
        twice = np.arange(len(rows)).repeat(2)
        self._takes_repeated_labels = unchanged(rows.iloc[twice], outputs[twice])

    def index_for(self, labels: pd.Index) -> pd.Index:
        """A result's labels of queries, in the shape of the training table's index."""
        names = self.index_names
        if len(names) > 1 and all(
            isinstance(its, tuple) and len(its) == len(names) for its in labels
        ):
            return pd.MultiIndex.from_tuples(labels, names=names)
        return labels.rename(names[0])

    def in_pieces(
        self, attempt: Callable[[Sequence[Item]], Answer], items: Sequence[Item]
    ) -> tuple[list[tuple[Sequence[Item], Answer]], list[tuple[Item, ModelFailure]]]:
        """What `attempt` gives for stretches of the items, and the items on which the model fails.

        Items are tried all at once. Only after a failure are they halved, again and again.
        """
        try:
            return [(items, attempt(items))], []
        except ModelFailure:
            self._check_is_up()
        answered, failed = [], []
        waiting = _halves(items)
        while waiting:
            stretch = waiting.pop()
            try:
                answered.append((stretch, attempt(stretch)))
            except ModelFailure as failure:
                if len(stretch) > 1:
                    waiting += _halves(stretch)
                else:
                    failed.append((stretch[0], failure))
        self._check_is_up()
        return answered, failed

    def _check_is_up(self) -> None:
        try:
            self._call(self._predict, self._control)
            if self._score:
                self._call(self._score, self._control)
        except ModelFailure as failure:
            raise ModelDown(f"Even training rows get no answer now. {failure}") from failure

    def input_for(self, frame: pd.DataFrame) -> Any:
        """The rows as the model takes them. Whatever it does to them leaves `frame` alone."""
        frame = self._own_part(frame)
        frame = self._convert(frame) if self._convert else frame
        return self._handover(frame) if self._handover else frame.copy(deep=not COPIES_ON_WRITE)

    def _own_part(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame[[its for its in self.columns if its in frame]] if self.columns else frame

    def _call(self, method: Method, frame: pd.DataFrame) -> np.ndarray:
        """One output for each row, from as few calls as the model allows."""
        if frame.dtypes.tolist() == list(self._dtypes.values()):
            return self._call_by_label(method, frame)
        groups = in_training_dtypes(frame, self._dtypes)
        return _in_order([(at, self._call_by_label(method, rows)) for at, rows in groups])

    def _call_by_label(self, method: Method, frame: pd.DataFrame) -> np.ndarray:
        if self._takes_repeated_labels or frame.index.is_unique:
            return self._call_once(method, frame)
        if not self.reads_index:
            return self._call_once(method, frame.reset_index(drop=True))
        labels = pd.Series(frame.index.factorize()[0])
        turns = labels.groupby(labels.groupby(labels).cumcount()).indices.values()
        return _in_order([(at, self._call_once(method, frame.iloc[at])) for at in turns])

    def _call_once(self, method: Method, frame: pd.DataFrame) -> np.ndarray:
        size = max(1, CELLS_PER_CALL // frame.shape[1])
        if len(frame) > size:
            parts = (frame.iloc[i : i + size] for i in range(0, len(frame), size))
            return np.concatenate([self._call_once(method, part) for part in parts])
        start = time.perf_counter()
        try:
            output = np.asarray(method(self.input_for(frame)))
        except Exception as error:
            raise_if_interrupted(error)
            raise ModelFailure(quoting(MODEL_FAILED, error)) from error
        finally:
            if self.meter:
                self.meter.rows += len(frame)
                self.meter.seconds += time.perf_counter() - start
        if output.ndim not in (1, 2) or len(output) != len(frame):
            raise CfxError(f"The model returned shape {output.shape} for {len(frame)} rows.")
        if pd.isna(output).any() or (output.dtype.kind == "f" and np.isinf(output).any()):
            raise ModelFailure(f"{MODEL_FAILED}: it returned NaN or infinity.")
        return output[:, 0] if output.shape[1:] == (1,) else output


def _halves(items: Sequence[Item]) -> list[Sequence[Item]]:
    """The first half last. A single item gets a second try."""
    return [half for half in (items[len(items) // 2 :], items[: len(items) // 2]) if len(half)]


def _in_order(outputs: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Groups of outputs, each with its rows' positions, as one array."""
    positions, values = (np.concatenate(its) for its in zip(*outputs, strict=True))
    return values[np.argsort(positions)]
