"""`hier-hf predict`: from a model's name and a location to JSON lines, to a file, or to a table to read."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..data.io.rows import Row
from ..data.public_data import locate
from ..models.common.base_pipeline import HierPipeline
from ..models.common.records import Record
from ..reports.columns import Layout
from ..reports.tables import lines_to_read
from .asking import QuestionsOnFiles
from .devices import choose_device, is_main_process
from .loading import device_for, load_pipeline
from .predict import checked_options, predict_lines
from .predict_to_file import Output, Prediction
from .prediction_input import PredictionInput
from .progress import Status
from .trained_reading import reading_for


def predict_saved(
    name: str,
    location: str,
    overrides: Mapping[str, Any],
    device: str | None,
    options: Record,
    output: Output | None,
    backend: str = "torch",
    questions: Sequence[str] = (),
) -> Iterator[Record]:
    """The results as they come; or with `output`, none, once that is written. `questions` are put to the files."""
    pipe, source, options = _prepared(name, location, overrides, device, options, output, backend, questions)
    if output is None:
        return predict_lines(pipe, source, options)
    Prediction(name, pipe, source, options).write(output)
    return iter(())


def predict_to_read(
    name: str,
    location: str,
    overrides: Mapping[str, Any],
    device: str | None,
    options: Record,
    backend: str,
    questions: Sequence[str],
) -> list[dict[str, str]]:
    """The lines of the table, made short enough for a terminal."""

    def collect(layout: Layout, lines: Iterator[tuple[Row, Record]]) -> list[dict[str, str]]:
        return lines_to_read(layout, ((row.cells, cells) for row, cells in lines))

    with tempfile.TemporaryDirectory() as scratch:
        output = Output(Path(scratch, "table.jsonl"))
        prepared = _prepared(name, location, overrides, device, options, output, backend, questions)
        return Prediction(name, *prepared).write(output, collect)


def _prepared(
    name: str,
    location: str,
    overrides: Mapping[str, Any],
    device: str | None,
    options: Record,
    output: Output | None,
    backend: str,
    questions: Sequence[str],
) -> tuple[HierPipeline, PredictionInput, Record]:
    recipe, reading = reading_for(name, overrides, with_labels=False)
    found = locate(location)
    choose_device(device_for(backend, device))  # It joins the processes, of which only the first checks the output.
    if output is not None:
        output.check_free(found)
    pipe = load_pipeline(name, device, backend, recipe.model)
    pipe.tell_progress = Status() if is_main_process() else None
    given, options = (recipe.task, pipe.model.config, found, reading), checked_options(pipe, options)
    return pipe, QuestionsOnFiles(*given, questions) if questions else PredictionInput(*given), options
