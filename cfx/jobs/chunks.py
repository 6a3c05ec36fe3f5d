"""A batch too large to hold: explained and written chunk by chunk, so that a kill loses little."""

import json
import shutil
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from cfx.engine.workers import spread
from cfx.errors import CfxError
from cfx.explainer import Explainer, explain_part
from cfx.files.joining import join_tables
from cfx.files.whole import whole_file
from cfx.files.writing import write_table
from cfx.jobs.inputs import Inputs
from cfx.jobs.settings import Settings
from cfx.jobs.task import Task
from cfx.result import Result
from cfx.terminal import activity


class Chunks:
    """Finished chunks wait in a folder beside `out`, under the identity of their job."""

    def __init__(self, settings: Settings, identity: str) -> None:
        self._settings, self._out = settings, Path(str(settings.out)).expanduser()
        self._folder = self._out.with_name(f"{self._out.name}.chunks-{identity}")

    def explain(self, inputs: Inputs, task: Task) -> tuple[Result, dict[str, float]]:
        """The first chunk's result, and figures of the whole batch."""
        self._folder.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self._folder / "lock", timeout=0):
                result, counts = self._explain(inputs, task)
                shutil.rmtree(self._folder)
        except Timeout:
            raise CfxError(f"The same job is already writing {self._out}.") from None
        except (CfxError, OSError) as error:
            kept = f"Finished chunks are kept in {self._folder}; resume=true does the rest."
            raise CfxError(f"{str(error).rstrip('.')}. {kept}") from error
        result.about["notes"].append(
            f"{self._out.name} holds all {counts['queries']:,} queries, and the batch_ "
            "metrics count "
            "them. The other figures, the report and the store hold the first "
            f"{len(result.summary):,}."
        )
        return result, {f"batch_{name}": float(count) for name, count in counts.items()}

    def _explain(self, inputs: Inputs, task: Task) -> tuple[Result, Counter[str]]:
        assert inputs.query_file is not None
        settings, file = self._settings, inputs.query_file
        numbers = range(file.chunk_count)
        missing = {n for n in numbers if not (settings.resume and self._file(n, ".json").exists())}
        options = settings.explain_options()
        pending = deque[int]()

        def parts() -> Iterator[tuple[pd.DataFrame, Any, dict[str, Any]]]:
            for number, rows in file.chunks(missing):
                pending.append(number)
                yield task.labelled(rows), task.target, options

        done = sum(self._counts(n)["queries"] for n in numbers if n not in missing)
        with activity("Explaining") as progress:
            progress(done, file.count)
            for result in spread(_explain_chunk, task.explainer, parts(), settings.n_jobs):
                self._keep(pending.popleft(), *result)
                done += len(result[0].summary)
                progress(done, file.count)
        join_tables([self._file(n, f".table{self._out.suffix}") for n in numbers], self._out)
        counts = Counter[str]()
        for number in numbers:
            counts.update(self._counts(number))
        return Result.load(self._folder / "first.cfx"), counts

    def _keep(self, number: int, result: Result, table: pd.DataFrame) -> None:
        if not number:
            result.save(self._folder / "first.cfx")
        write_table(table, self._file(number, f".table{self._out.suffix}"))
        counts = Counter(result.summary["status"])
        counts.update(queries=len(result.summary), counterfactuals=len(result.scores))
        with whole_file(
            self._file(number, ".json")
        ) as draft:  # written last: it marks the chunk done
            draft.write_text(json.dumps(counts))

    def _counts(self, number: int) -> dict[str, int]:
        return json.loads(self._file(number, ".json").read_text())

    def _file(self, number: int, suffix: str) -> Path:
        return self._folder / f"{number:06}{suffix}"


def _explain_chunk(explainer: Explainer, part: Any) -> tuple[Result, pd.DataFrame]:
    result = explain_part(explainer, part)
    return result, result.table()
