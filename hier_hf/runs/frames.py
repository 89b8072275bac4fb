"""Prediction from Python, from and to a DataFrame."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import pandas

from ..data.io.reading import Reading, ReadOptions
from ..data.io.rows import Row, distinct_names
from ..data.public_data import locate
from ..models.common.base_pipeline import HierPipeline
from ..models.common.errors import InputError
from ..models.common.records import Record
from ..models.common.settings import check_settings
from ..reports.columns import Layout
from ..tasks import task_of
from .asking import QuestionsOnFiles
from .loading import load
from .predict import checked_options
from .predict_to_file import Output, Prediction
from .prediction_input import PredictionInput
from .trained_reading import trained_with

_NULLABLE_TYPES = {"int64": "Int64", "double": "float64"}


def predict(
    model: str | os.PathLike[str] | HierPipeline,
    data: Any,
    out: str | os.PathLike[str] | None = None,
    *,
    by: str | None = None,
    overwrite: bool = False,
    resume: bool = False,
    device: str | None = None,
    backend: str = "torch",
    question: str | Sequence[str] = (),
    labels: str | Sequence[str] | Mapping[Any, Any] | None = None,
    **options: Any,
) -> pandas.DataFrame:
    """The table that `hier-hf predict --out` writes: your columns, `row`, and ours, with a line for each item.

    Args:
        model: A ready-made model's name, a folder, a Hub id, or a pipeline from `load`.
        data: A DataFrame, a Series, a list of texts or records, a `Dataset`, or a path or Hub id. A DataFrame's
            columns keep their types, and each line keeps the index of its row.
        out: A table or an .html report to write as well. `by`, `overwrite` and `resume` are as on the command line.
        question: One or more to ask of all the texts together, as with `--question`.
        labels: Classes for documents, by their names alone, as with `--labels`.
        options: The pipeline's, such as `categories`; and those for reading, such as `columns` and `skip_invalid`.
    """
    location = _location(data)
    with tempfile.TemporaryDirectory() as scratch:
        output = Output(Path(scratch, "table.jsonl") if out is None else Path(out), by, resume, overwrite)
        output.check_free(location)
        pipe = model if isinstance(model, HierPipeline) else load(model, device, backend)
        name = pipe.model.name_or_path if isinstance(model, HierPipeline) else os.fspath(model)
        settings = {key: options.pop(key) for key in options.keys() & vars(ReadOptions())}
        check_settings(settings, ReadOptions)
        if labels is not None and not isinstance(labels, Mapping):  # A mapping is `data.labels`, and no label is read.
            options["candidate_labels"] = labels
        reading = Reading(ReadOptions(**settings), usual_columns=trained_with(name).columns)
        given = task_of(pipe.model.config), pipe.model.config, location, reading
        questions = [question] if isinstance(question, str) else question
        source = QuestionsOnFiles(*given, questions) if questions else PredictionInput(*given)
        prediction = Prediction(name, pipe, source, checked_options(pipe, options))
        return prediction.write(output, collect=partial(_frame, None if questions else location))


def _location(data: Any) -> Any:
    if isinstance(data, str | os.PathLike):
        return locate(os.fspath(data))
    if isinstance(data, pandas.Series):
        return data.to_frame("text")
    if isinstance(data, list | tuple):
        return pandas.DataFrame([one if isinstance(one, dict) else {"text": one} for one in data], dtype=object)
    if isinstance(data, pandas.DataFrame | datasets.Dataset):
        return data
    raise InputError(f"a {type(data).__name__} cannot be read. Give a DataFrame, a list, a Dataset or a path.")


def _frame(location: Any, layout: Layout, found: Iterator[tuple[Row, Record]]) -> pandas.DataFrame:
    lines = [layout.line(row.cells, cells) for row, cells in found]
    numbers = [line[layout.ours["row"].name] for line in lines]
    given, columns = {}, {}
    if isinstance(location, pandas.DataFrame):
        taken = location.iloc[numbers]
        given = {name: taken.iloc[:, index] for index, name in enumerate(distinct_names(location.columns))}
    for column in layout.columns:
        if column.name in given:
            columns[column.name] = given[column.name].reset_index(drop=True)
        else:
            dtype = _NULLABLE_TYPES.get(str(column.arrow_type))
            columns[column.name] = pandas.Series([line.get(column.name) for line in lines], dtype=dtype)
    frame = pandas.DataFrame(columns)
    return frame.set_axis(location.index[numbers]) if given else frame
