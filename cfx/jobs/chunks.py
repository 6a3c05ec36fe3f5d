"""A batch too large to hold: written chunk by chunk, so that a kill loses little."""

import hashlib
import json
import shutil
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np

from cfx.call import Call, Part, Progress
from cfx.engine.refusals import MostRowsFailed, Tally
from cfx.errors import CfxError, cause_of
from cfx.explainer import call_of
from cfx.files.joining import join_tables
from cfx.files.whole import write_whole
from cfx.files.writing import with_dates_as_text, write_table
from cfx.jobs.cache import versions
from cfx.jobs.outputs import chunk_folder
from cfx.jobs.query_file import QueryFile
from cfx.jobs.reasons import add_reasons, reasons_table
from cfx.jobs.settings import Settings
from cfx.jobs.task import Task
from cfx.result import Result

FEWEST_KEPT = 1_000  # queries for the report, the store and the metrics; or else a chunk's worth
OWNER_ONLY = 0o700


class Chunks:
    """Finished chunks wait in a folder beside `out`, under the identity of their job."""

    def __init__(self, settings: Settings, file: QueryFile, identity: str) -> None:
        self._settings, self._file, self._out = settings, file, Path(str(settings.out)).expanduser()
        further = settings.reasons, settings.letters, settings.letter_template
        made_by = hashlib.sha256(repr((identity, further, versions())).encode()).hexdigest()[:24]
        self._folder = chunk_folder(self._out, made_by)
        self._numbers = range(file.chunk_count)
        drawn = np.random.default_rng(settings.seed).permutation(file.count)
        sampled = drawn < max(FEWEST_KEPT, settings.queries.chunk)
        self._sampled = np.split(sampled, np.cumsum(file.chunk_sizes)[:-1])
        self._samples: dict[int, Result] = {}
        self._letters = settings.letter_writer() if settings.letters else None

    def explain(self, task: Task, progress: Progress) -> tuple[Result, Tally]:
        """Writes `out`. Gives the result of a random sample of the queries, and a count of all."""
        call = call_of(task.explainer, **self._settings.explain_options())
        try:
            tally = self._explain(call, task, progress)
            join_tables([self._table(number) for number in self._numbers], self._out)
            if reasons := self._settings.reasons.out:
                join_tables(list(map(self._reasons, self._numbers)), Path(reasons).expanduser())
            sample = self._sample().attach(call.source)
        except (Exception, KeyboardInterrupt) as error:
            error.result = None  # type: ignore[union-attr]  # the chunks keep the answers
            if isinstance(error, MostRowsFailed) or not any(map(self._is_done, self._numbers)):
                shutil.rmtree(self._folder, ignore_errors=True)
            elif isinstance(error, CfxError | OSError):
                kept = f"Finished chunks are kept in {self._folder}; resume=true does the rest."
                raise CfxError(f"{cause_of(error).rstrip('.')}. {kept}") from error
            raise
        if len(sample.summary) < tally.total:
            sample.about["part_of"] = {"queries": tally.total, "file": self._out.name}
        return sample, tally

    def _explain(self, call: Call, task: Task, progress: Progress) -> Tally:
        settings, tally = self._settings, Tally(self._file.count)
        if not settings.resume:
            shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir(OWNER_ONLY, parents=True, exist_ok=True)
        missing = [number for number in self._numbers if not self._is_done(number)]
        for number in filter(self._is_done, self._numbers):
            counts, failure = json.loads(self._marker(number).read_text(encoding="utf-8"))
            tally.add(Tally(counts["queries"], Counter(counts), failure))
        progress(tally.counts["queries"], tally.total)
        if self._letters and 0 < len(missing) < len(self._numbers):  # an ID may come again
            for _, rows in self._file.chunks(set(self._numbers) - set(missing)):
                self._letters.name(task.labelled(rows).index)
        chunks = self._file.chunks(set(missing))
        parts = (Part(task.labelled(rows), task.target) for _, rows in chunks)
        first = Part(task.queries, task.target)
        with closing(call.in_parts(first, parts, tally, settings.n_jobs)) as results:
            for number, result in zip(missing, results, strict=True):
                self._keep(number, result)
                progress(tally.counts["queries"], tally.total)
        return tally

    def _keep(self, number: int, result: Result) -> None:
        table = result.table()
        # One blank or fraction makes floats of a whole run's column, in every chunk.
        whole = table.select_dtypes("integer").columns.intersection(list(self._file.not_whole))
        table = table.astype(dict.fromkeys(whole, float))
        if self._out.suffix.lower() in (".csv", ".tsv"):
            table = with_dates_as_text(table, self._file.date_units)
        write_table(table, self._table(number))
        settings = self._settings
        if settings.letters or settings.reasons.out:
            add_reasons(result, settings, is_stored=False)
        if settings.reasons.out:
            write_table(reasons_table(result), self._reasons(number))
        if self._letters:
            self._letters.write(result)
        if self._sampled[number].any():
            self._samples[number] = result.select(self._sampled[number])
            self._samples[number].save(self._path(number, ".cfx"), reasons=False)
        its = Tally.of(result)
        write_whole(self._marker(number), json.dumps([its.counts, its.first_failure]))

    def _sample(self) -> Result:
        return Result.joined([
            self._samples.get(number) or Result.load(self._path(number, ".cfx"))
            for number in self._numbers
            if self._sampled[number].any()
        ])  # fmt: skip

    def _is_done(self, number: int) -> bool:
        return self._marker(number).exists()

    def _marker(self, number: int) -> Path:
        """It is written last, and holds the chunk's counts."""
        return self._path(number, ".json")

    def _table(self, number: int) -> Path:
        return self._path(number, f".table{self._out.suffix}")

    def _reasons(self, number: int) -> Path:
        return self._path(number, f".reasons{Path(str(self._settings.reasons.out)).suffix}")

    def _path(self, number: int, suffix: str) -> Path:
        return self._folder / f"{number:06}{suffix}"
