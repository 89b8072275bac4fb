"""Running a pipeline over records: shared among processes, in the device's precision, and streamed."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

import torch

from ..data.io.reading import Blank, Reading, WithPlace
from ..models.common.base_pipeline import HierPipeline, in_chunks
from ..models.common.errors import InputError, at_place, quoted, suggest
from ..models.common.records import Record
from ..models.common.state_memory import StateMemory
from ..reports.json_files import write_json
from ..tasks.base import Predict
from .devices import autocast, on_main, split_among_processes
from .folder import KEPT_RESULTS
from .loading import load_model, make_pipeline
from .notices import report_counts
from .prediction_input import PredictionInput
from .progress import Progress
from .records import checksum

# A few seconds' work on a CPU. Progress is shown, and a long job is saved, after each chunk of this size.
CHUNK_CHARACTERS = 60_000


def checked_options(pipe: HierPipeline, options: Mapping[str, Any]) -> Record:
    """Those that are set. One that this pipeline does not take, or that makes no sense, is refused before any work."""
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    for name in given.keys() - pipe.options:
        raise InputError(f"{pipe.task_name} has no option {quoted(name)}. {suggest(name, pipe.options)}")
    pipe([], **given)
    return given


def predict_lines(pipe: HierPipeline, source: PredictionInput, options: Record) -> Iterator[Record]:
    """A result for each record, as it comes. One that is skipped as invalid gets `{"error": ...}`."""
    reading = source.fresh_reading()
    with closing(Progress(None, shown=not sys.stdout.isatty())) as progress:
        for chunk in in_chunks(source.read(reading), CHUNK_CHARACTERS):
            for (_, record), result in zip(chunk, chunk_results(pipe, chunk, reading, options), strict=True):
                reading.counts.update(source.remarks(record, result))
                yield result
            progress.advance(len(chunk))
    report_counts(str(source.location), reading)


def predictor(pipe: HierPipeline) -> Predict:
    def predict(records: Sequence[Record], **options: Any) -> list[Record]:
        results, reading = list[Record](), Reading()
        with closing(Progress(len(records))) as progress:
            for chunk in in_chunks([(f"record {index}", record) for index, record in enumerate(records)]):
                results += chunk_results(pipe, chunk, reading, options)
                progress.advance(len(chunk))
        report_counts("the records to score", reading)
        return results

    return predict


def run_predictor(folder: Path, device: torch.device, memory: StateMemory | None = None) -> Predict:
    """The pipeline of a run's saved model. Its results are kept in the folder, so none is computed twice."""

    @cache
    def afresh() -> Predict:
        model, processor = load_model(str(folder))
        model.backbone.state_memory = memory
        return predictor(make_pipeline(model, processor, device))

    def predict(records: Sequence[Record], **options: Any) -> list[Record]:
        kept = folder / KEPT_RESULTS / f"{checksum([options, *records])}.json"
        if not on_main(kept.is_file):
            results = afresh()(records, **options)
            on_main(lambda: write_json(kept, results, indent=None))
        return on_main(lambda: json.loads(kept.read_text(encoding="utf-8")))

    return predict


def chunk_results(
    pipe: HierPipeline, chunk: Sequence[WithPlace], reading: Reading, options: Record
) -> Iterator[Record]:
    valid = [record for _, record in chunk if not isinstance(record, InputError | Blank)]
    reading.counts.update(notice for record in valid for notice in pipe.processor.unknown_text(record))
    results = iter(split_among_processes(lambda share: _attempt(pipe, share, options), valid))
    for place, record in chunk:
        if isinstance(record, Blank):
            yield {**record.identity, **pipe.empty_result()}
            continue
        result = record if isinstance(record, InputError) else next(results)
        if isinstance(result, InputError) and result is not record:
            reading.reject(result := at_place(place, result))
        yield {"error": str(result)} if isinstance(result, InputError) else result


def _attempt(pipe: HierPipeline, records: Sequence[Record], options: Record) -> list[Record | InputError]:
    """Some faults show only once a record is tokenised. Halving finds the records that have them."""
    try:
        with autocast(pipe.device):
            return pipe(list(records), **options)
    except InputError as error:
        if (half := len(records) // 2) == 0:
            return [error]
    return _attempt(pipe, records[:half], options) + _attempt(pipe, records[half:], options)
