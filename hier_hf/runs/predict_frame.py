"""Prediction from Python, from and to a DataFrame."""

import os
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import datasets
import pandas
import pyarrow
import torch

from ..data.io.locations import Location
from ..data.io.reading import ReadOptions
from ..data.public_data import locate
from ..models.common.base_pipeline import HierPipeline
from ..models.common.errors import InputError
from ..pretrained.catalogue import named_by
from ..reports.tables import arrow_array
from .loading import load_pipeline
from .predict import PredictOptions, open_prediction
from .predict_to_file import check_output, predict_to_file
from .results import Output, ResultTable, predict_table

_last_used = threading.local()


def predict(
    model: str | os.PathLike[str] | HierPipeline,
    data: Any,
    out: str | os.PathLike[str] | None = None,
    *,
    by: str | Sequence[str] | None = None,
    rating: str | None = None,
    overwrite: bool = False,
    resume: bool = False,
    device: str | None = None,
    backend: str = "torch",
    question: str | Sequence[str] = (),
    per: str | None = None,
    labels: str | Sequence[str] | Mapping[Any, Any] | None = None,
    **options: Any,
) -> pandas.DataFrame:
    """The table that `hier-hf predict --out` writes: your columns, `row`, and ours, with a line for each item.

    Args:
        model: A ready-made model's name, a folder, a Hub id, or a pipeline from `load`.
        data: A DataFrame, a Series, a list of texts or records, a `Dataset`, or a path or Hub id. A DataFrame's
            columns keep their types, and each line keeps the index of its row.
        out: A table or an .html report to write as well. `by`, `rating`, `overwrite` and `resume` are as on the
            command line.
        question: One or more to ask of all the texts together, as with `--question`; or with `per="file"`, of each.
        per: With "conversation", a line for each chat; with "thread", for each thread.
        labels: Classes for documents, by their names alone, as with `--labels`.
        options: The pipeline's, such as `categories`; and those for reading, such as `columns` and `skip_invalid`.
    """
    location = _location(data)
    columns = [by] if isinstance(by, str) else list(by or ())
    output = None if out is None else Output(Path(out), columns, resume, overwrite, rating)
    if output:
        check_output(output, location)
    elif columns or rating is not None:
        raise InputError("by and rating are for a report. Give out a name that ends in .html or .xlsx.")
    asked = _predict_options(device, backend, question, per, labels, options)
    prediction = open_prediction(_opened(model, asked), location, asked)
    if output:
        return predict_to_file(prediction, output, ResultTable.to_frame)
    return predict_table(prediction).to_frame()


class BatchPredictor:
    """A callable for `map_batches` of Ray Data. Each worker loads the model once.

    A batch becomes the table of `predict`, as an Arrow table of the same schema every time. It has no `row` and no
    `issue`, and a `category` only under `categories`, since a batch is no whole. Keep a chat within one row.

    Args:
        threads: How many cores the worker may use.
        options: Those of `predict`, such as `backend`, `categories`, `labels`, `columns` and `skip_invalid`.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        threads: int = 1,
        *,
        device: str | None = None,
        backend: str = "torch",
        per: str | None = None,
        labels: str | Sequence[str] | None = None,
        **options: Any,
    ) -> None:
        torch.set_num_threads(threads)
        self._options = _predict_options(device, backend, (), per, labels, options)
        self._pipe = load_pipeline(os.fspath(model), self._options.device, backend)

    def __call__(self, batch: Any) -> pyarrow.Table:
        given = pyarrow.table(batch)
        prediction = open_prediction(self._pipe, datasets.Dataset(given), self._options)
        prediction.source.reading.is_part = True
        table = predict_table(prediction)
        lines, ours = list(table.named_lines()), dict(table.layout.ours)
        numbers = pyarrow.array([line[ours["row"].name] for line in lines], pyarrow.int64())
        added = [column for key, column in ours.items() if key not in ("row", "issue")]
        arrays = {column.name: arrow_array(column, lines) for column in [*table.layout.theirs, *added]}
        return pyarrow.table(
            {name: given[name].take(numbers) if name in given.column_names else one for name, one in arrays.items()}
        )


def _predict_options(
    device: Any, backend: str, question: str | Sequence[str], per: str | None, labels: Any, options: dict[str, Any]
) -> PredictOptions:
    overrides = {f"data.{name}": options.pop(name) for name in options.keys() & vars(ReadOptions())}
    if labels is not None and not isinstance(labels, Mapping):  # A mapping is `data.labels`, and no label is read.
        options["candidate_labels"] = labels
    questions = [question] if isinstance(question, str) else question
    return PredictOptions(None if device is None else str(device), backend, overrides, options, questions, per)


def _opened(model: str | os.PathLike[str] | HierPipeline, options: PredictOptions) -> str | HierPipeline:
    """A ready-made model never changes, so each thread keeps the last one that it used."""
    if isinstance(model, HierPipeline):
        return model
    if not named_by(name := os.fspath(model)):
        return name
    if getattr(_last_used, "key", None) != (key := (name, options.device, options.backend)):
        _last_used.pipe, _last_used.key = load_pipeline(*key), key
        _last_used.pipe.model.name_or_path = name
    return _last_used.pipe


def _location(data: Any) -> Location:
    if isinstance(data, str | os.PathLike):
        return locate(os.fspath(data))
    if isinstance(data, pandas.Series):
        return data.to_frame("text")
    if isinstance(data, list | tuple):
        return pandas.DataFrame([one if isinstance(one, dict) else {"text": one} for one in data], dtype=object)
    if isinstance(data, pandas.DataFrame | datasets.Dataset):
        return data
    raise InputError(f"a {type(data).__name__} cannot be read. Give a DataFrame, a list, a Dataset or a path.")
