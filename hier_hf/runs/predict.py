"""The one way to predict: from located records to outcomes. The command, Python, the demo and the server share it."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

from ..backends import faster_backend
from ..data.io.locations import Location
from ..data.io.reading import Blank, LocatedRecord, Place, ReadContext, Row, rows_at
from ..models.common.base_config import HierConfig
from ..models.common.base_pipeline import HierPipeline, content_key, in_chunks
from ..models.common.base_processor import UNKNOWN_TEXT, unknown_text_notice
from ..models.common.errors import InputError, at_place, did_you_mean, located, quoted
from ..models.common.packing import LRUCache
from ..models.common.records import Record, identity
from ..tasks import task_of, task_reading
from ..tasks.base import Predict, Task
from .devices import autocast, split_among_processes
from .loading import load_pipeline
from .notices import Progress, report_counts
from .records import read_context

# A few seconds' work on a CPU. Progress is shown, and a long job is saved, after each chunk of this size.
CHUNK_CHARACTERS = 60_000
# The results of this many short records are kept for those that repeat them.
_KEPT_RESULTS, _LONGEST_KEPT = 5000, 500
_TABLE_IN_PLACE = re.compile(r"(?i)(.+?\.(csv|tsv|xlsx|parquet)), ")
_UNITS = ("file", "conversation", "thread")


@dataclass(frozen=True)
class PredictOptions:
    """What a user asks of a prediction.

    Args:
        overrides: Dotted settings under `data` and `model`, as `--set` gives them.
        pipeline: The pipeline's own options, such as `explain`. One that is None or False is not set.
        questions: Each is put to all of the input's texts together.
        per: With "file", each question is put to each text by itself. With "conversation" or "thread", a table
            has a line for each of those.
    """

    device: str | None = None
    backend: str = "torch"
    overrides: Mapping[str, Any] = field(default_factory=dict)
    pipeline: Mapping[str, Any] = field(default_factory=dict)
    questions: Sequence[str] = ()
    per: str | None = None

    def __post_init__(self) -> None:
        if self.per not in (None, *_UNITS):
            raise InputError(f"--per cannot be {quoted(self.per)}. {did_you_mean(str(self.per), _UNITS)}")
        if self.per == "file" and not self.questions:
            raise InputError("--per file asks each question of each file. Give one or more with --question.")


class Outcome(NamedTuple):
    """A record and its result. A `Blank` has an empty result, and an `InputError` that was skipped has an `error`."""

    place: Place
    record: Any
    result: Record

    @property
    def is_answered(self) -> bool:
        return isinstance(self.record, dict) and "error" not in self.result


@dataclass
class PredictionInput:
    """What is to be predicted. `reading` holds the options for reading it, and gains the counts."""

    task: Task[Any]
    config: HierConfig
    location: Location
    reading: ReadContext
    questions: Sequence[str] = ()
    per: str | None = None

    def __post_init__(self) -> None:
        if self.per and self.per != "file":
            self.task = self.task.summing_up(self.per, self.config)
        self.reading = replace(
            self.reading,
            with_labels=False,
            keeps_rows=True,
            reads_notes=self.task.record_kind in ("documents", "questions"),
        )

    @property
    def name(self) -> str:
        if not isinstance(self.location, str):
            return "a table"
        return "standard input" if self.location == "-" else Path(self.location).resolve().name

    def read(self) -> Iterator[LocatedRecord]:
        if self.questions:
            return self._read_questions()
        return self.task.read_with_places(self.location, self.reading, self.config, "test")

    def rows_of(self, place: Place, record: Any) -> Sequence[Row]:
        """The rows that a record's results are put beside. Those of a folder's tables say which `file` they are in."""
        rows = rows_at(place)
        if isinstance(record, dict):
            rows = self.task.shown_rows(record, rows, self.config, self.reading.options.columns)
        if self._is_folder and (table := _TABLE_IN_PLACE.match(self.place_within(place))):
            return [row._replace(cells={"file": table[1], **row.cells}) for row in rows]
        return rows

    @cached_property
    def _is_folder(self) -> bool:
        return isinstance(self.location, str) and ("*" in self.location or Path(self.location).is_dir())

    def place_within(self, place: Place) -> str:
        """Such as "row 14", without the path that the user gave."""
        given, within = self.location, str(place)
        if isinstance(given, str):
            folder = str(Path(given.partition("*")[0] + "_").parent) if "*" in given else str(Path(given))
            within = within.removeprefix(folder).lstrip(",/\\ ")
        return within or self.name

    def count_remarks(self, outcome: Outcome) -> None:
        """Count what the user should hear of a result without reading it."""
        if outcome.is_answered:
            self.reading.counts.update(self.task.remarks(outcome.result))
            _count_unknown_text(outcome, self.config, self.reading)

    def _read_questions(self) -> Iterator[LocatedRecord]:
        self.task.asking("", {}, self.config)  # A model for another job says so before any file is read.
        return self._asked_of_each() if self.per else self._asked_of_all()

    def _documents(self) -> Iterator[tuple[str, str, Any]]:
        """The input as documents, each with its place and its title: its name or id, or else its place."""
        reading = replace(self.reading, finds_parts=True)  # It shares the counts, and numbers its rows apart.
        for place, document in task_reading("documents").read_with_places(self.location, reading, self.config, "test"):
            name = str(place).removeprefix(f"{Path(str(self.location)).parent}{os.sep}")
            yield name, str(document.get("id", name) if isinstance(document, dict) else name), document

    def _asked_of_each(self) -> Iterator[LocatedRecord]:
        for place, title, document in self._documents():
            records: Iterable[Any] = repeat(document)
            if isinstance(document, dict):
                records = [record | {"id": title} for record in self._asked({title: document}, title)]
            for question, record in zip(self.questions, records, strict=False):
                yield self.reading.with_row(place, {"file": title, "question": question}), record

    def _asked_of_all(self) -> Iterator[LocatedRecord]:
        documents: dict[str, Record] = {}
        for place, title, document in self._documents():
            if isinstance(document, dict):
                documents[place if title in documents else title] = document
        for number, record in enumerate(self._asked(documents, self.name), 1):
            yield self.reading.with_row(f"question {number}", {"question": record["question"]}), record

    def _asked(self, documents: Mapping[str, Record], name: str) -> list[Record]:
        with located(name):
            first = self.task.check(
                self.task.asking(self.questions[0], documents, self.config), self.reading, self.config
            )
            return [self.task.check(first | {"question": one}, self.reading, self.config) for one in self.questions]


class KnownResults:
    """The results of recent short records. Real sheets are full of "Great" and "No problems"."""

    def __init__(self) -> None:
        self._results = LRUCache[Record](_KEPT_RESULTS, lambda result: 1)

    def get(self, record: Record) -> Record | None:
        result = self._results.get(content_key(record))
        return None if result is None else {**identity(record), **result}

    def put(self, record: Record, result: Record) -> None:
        if len(key := content_key(record)) <= _LONGEST_KEPT:
            self._results.put(key, {name: value for name, value in result.items() if name != "id"})


@dataclass
class Prediction:
    """One model over one input. `options` are the pipeline's, checked."""

    model_name: str
    pipe: HierPipeline
    source: PredictionInput
    options: Record
    known: KnownResults = field(default_factory=KnownResults)

    def outcomes(
        self, records: Iterable[LocatedRecord], on_progress: Callable[[int], None] | None = None
    ) -> Iterator[Outcome]:
        return predict_records(self.pipe, records, self.options, self.source.reading, on_progress, known=self.known)

    def progress(self, total: int | None, done: int = 0, shown: bool = True) -> closing[Progress]:
        return closing(Progress(total, done, shown, faster_backend(self.pipe)))


def open_prediction(model: str | HierPipeline, location: Location, options: PredictOptions) -> Prediction:
    """Load the model, unless a pipeline is given, and check the options. Nothing is read yet."""
    if isinstance(model, HierPipeline):
        name, pipe = model.model.name_or_path, model
        _, reading = read_context(name, options.overrides, with_labels=False, config=pipe.model.config)
    else:
        name = model
        recipe, reading = read_context(name, options.overrides, with_labels=False)
        pipe = load_pipeline(name, options.device, options.backend, recipe.model)
    config = pipe.model.config
    source = PredictionInput(task_of(config), config, location, reading, options.questions, options.per)
    return Prediction(name, pipe, source, checked_options(pipe, options.pipeline))


def checked_options(pipe: HierPipeline, options: Mapping[str, Any]) -> Record:
    """The options that are set. One that the pipeline does not take, or that makes no sense, is refused at once."""
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    for name in given.keys() - pipe.options:
        raise InputError(f"{pipe.task_name} has no option {quoted(name)}. {did_you_mean(name, pipe.options)}")
    pipe([], **given)
    return given


def predict_records(
    pipe: HierPipeline,
    records: Iterable[LocatedRecord],
    options: Record,
    reading: ReadContext,
    on_progress: Callable[[int], None] | None = None,
    chunk_characters: int | None = None,
    known: KnownResults | None = None,
) -> Iterator[Outcome]:
    """The outcome of each record, in order, a chunk at a time. Where there are several processes, they share the work.

    `reading` decides whether a record that the model refuses ends the work, or is counted and skipped. `on_progress`
    hears of the number of records in each finished chunk. What is `known` is not computed, and it gains the rest.
    """
    for chunk in chunks_of(records, chunk_characters or CHUNK_CHARACTERS):
        valid = [record for _, record in chunk if not isinstance(record, InputError | Blank)]
        found = [known.get(record) if known else None for record in valid]
        new = [record for record, result in zip(valid, found, strict=True) if result is None]
        computed = iter(split_among_processes(lambda share: _results_or_errors(pipe, share, options), new))
        results = (next(computed) if result is None else result for result in found)
        for place, record in chunk:
            if isinstance(record, Blank):
                yield Outcome(place, record, {**record.identity, **pipe.empty_result()})
            elif isinstance(record, InputError):
                yield Outcome(place, record, {"error": str(record)})
            elif isinstance(result := next(results), InputError):
                error = at_place(place, result)
                reading.reject(error)
                yield Outcome(place, record, {"error": str(error)})
            else:
                if known:
                    known.put(record, result)
                yield Outcome(place, record, result)
        if on_progress:
            on_progress(len(chunk))


def chunks_of(
    records: Iterable[LocatedRecord], characters: int, grows: bool | None = None
) -> Iterator[list[LocatedRecord]]:
    """Neither a place nor an error's message counts towards the size, since those hold the path as it was typed."""
    return in_chunks(records, characters, lambda pair: len(str(pair[1])) if isinstance(pair[1], dict) else 0, grows)


def stream_results(prediction: Prediction) -> Iterator[Record]:
    """The result of each record as it comes, with progress and then the counts on stderr."""
    source = prediction.source
    with prediction.progress(None, shown=not sys.stdout.isatty()) as progress:
        for outcome in prediction.outcomes(source.read(), progress.advance):
            source.count_remarks(outcome)
            yield outcome.result
    report_counts(str(source.location), source.reading)


def predictor(pipe: HierPipeline) -> Predict:
    """The function through which an evaluation gets the results of checked records."""

    def predict(records: Sequence[Record], **options: Any) -> list[Record]:
        numbered, reading = [(f"record {index}", record) for index, record in enumerate(records)], ReadContext()
        with closing(Progress(len(records))) as progress:
            outcomes = list(predict_records(pipe, numbered, options, reading, progress.advance))
        for outcome in outcomes:
            _count_unknown_text(outcome, pipe.model.config, reading)
        report_counts("the records to score", reading)
        return [outcome.result for outcome in outcomes]

    return predict


def _count_unknown_text(outcome: Outcome, config: HierConfig, reading: ReadContext) -> None:
    if outcome.result.get("notice") == UNKNOWN_TEXT:
        reading.counts[unknown_text_notice(type(config))] += 1


def _results_or_errors(pipe: HierPipeline, records: Sequence[Record], options: Record) -> list[Record | InputError]:
    """Some faults show only once a record is tokenised. Halving finds the records that have them."""
    try:
        with autocast(pipe.device):
            return pipe(list(records), **options)
    except InputError as error:
        if len(records) < 2:
            return [error]
    half = len(records) // 2
    return _results_or_errors(pipe, records[:half], options) + _results_or_errors(pipe, records[half:], options)
