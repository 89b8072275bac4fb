"""Prediction from Python, from and to a DataFrame."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import datasets
import pandas

from ..data.io.locations import Location
from ..data.io.reading import ReadOptions
from ..data.public_data import locate
from ..models.common.base_pipeline import HierPipeline
from ..models.common.errors import InputError
from .predict import PredictOptions, open_prediction
from .predict_to_file import check_output, predict_to_file
from .results import Output, ResultTable, predict_table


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
    overrides = {f"data.{name}": options.pop(name) for name in options.keys() & vars(ReadOptions())}
    if labels is not None and not isinstance(labels, Mapping):  # A mapping is `data.labels`, and no label is read.
        options["candidate_labels"] = labels
    questions = [question] if isinstance(question, str) else question
    asked = PredictOptions(None if device is None else str(device), backend, overrides, options, questions, per)
    prediction = open_prediction(model if isinstance(model, HierPipeline) else os.fspath(model), location, asked)
    if output:
        return predict_to_file(prediction, output, ResultTable.to_frame)
    return predict_table(prediction).to_frame()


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
