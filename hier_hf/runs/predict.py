"""Running a pipeline over records: shared among processes, in the device's precision, and streamed."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from ..data.io.reading import Reading, WithPlace
from ..data.public_data import locate
from ..models.common.base_pipeline import HierPipeline, in_chunks
from ..models.common.errors import InputError, at_place
from ..models.common.records import Record
from ..reports.json_files import write_json
from ..tasks.base import Predict
from .devices import autocast, choose_device, is_main_process, on_main, split_among_processes
from .folder import KEPT_RESULTS
from .loading import load_model, make_pipeline
from .notices import report_counts
from .records import checksum
from .trained_reading import reading_for


def predict_saved(
    name: str, location: str, overrides: Mapping[str, Any], device: str | None, explain: bool
) -> Iterator[Record]:
    """A result for each record. One that is skipped as invalid gets `{"error": ...}`."""
    recipe, reading = reading_for(name, overrides, with_labels=False)
    pipe = make_pipeline(*load_model(name, recipe.model), choose_device(device))
    task = recipe.task
    records = task.read_with_places(locate(location), reading, pipe.model.config, "test")
    results = _results(pipe, records, reading, {"explain": explain})
    for result in results if sys.stdout.isatty() else _progress(results, None):
        reading.counts.update([] if "error" in result else task.remarks(result))
        yield result
    report_counts(location, reading)


def predictor(pipe: HierPipeline) -> Predict:
    def predict(records: Sequence[Record], **options: Any) -> list[Record]:
        placed = [(f"record {index}", record) for index, record in enumerate(records)]
        return list(_progress(_results(pipe, placed, Reading(), options), len(records)))

    return predict


def run_predictor(folder: Path, device: torch.device) -> Predict:
    """The pipeline of a run's saved model. Its results are kept in the folder, so none is computed twice."""
    afresh = cache(lambda: predictor(make_pipeline(*load_model(str(folder)), device)))

    def predict(records: Sequence[Record], **options: Any) -> list[Record]:
        kept = folder / KEPT_RESULTS / f"{checksum([options, *records])}.json"
        if not on_main(kept.is_file):
            results = afresh()(records, **options)
            on_main(lambda: write_json(kept, results, indent=None))
        return on_main(lambda: json.loads(kept.read_text(encoding="utf-8")))

    return predict


def _results(pipe: HierPipeline, records: Iterable[WithPlace], reading: Reading, options: Record) -> Iterator[Record]:
    for chunk in in_chunks(records):
        valid = [record for _, record in chunk if not isinstance(record, InputError)]
        results = iter(split_among_processes(lambda share: _attempt(pipe, share, options), valid))
        for place, record in chunk:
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


def _progress(results: Iterator[Record], total: int | None) -> Iterator[Record]:
    hidden = None if is_main_process() else True
    return iter(tqdm(results, desc="Predicting", total=total, unit=" records", leave=False, disable=hidden))
