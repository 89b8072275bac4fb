"""Reading checked records, by a recipe's settings or as a saved model's training data was read."""

import hashlib
import json
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import datasets
import pandas

from ..data.io.locations import Location
from ..data.io.reading import Place, ReadContext, ReadOptions, rows_at
from ..data.public_data import locate
from ..data.record_sets import to_dataset
from ..evaluation.items import ORIGIN
from ..models.common.base_config import HierConfig
from ..models.common.errors import InputError, check_settings, located, quoted
from ..models.common.records import Record
from ..tasks import get_task, task_of
from ..tasks.base import Task
from .loading import load_config
from .notices import report_counts, report_labels
from .recipe import DataSettings, Recipe
from .recipe_files import RECIPE_FILE, load_recipe

logger = logging.getLogger("hier_hf")


def checksum(records: Iterable[Any], algorithm: str = "sha256") -> str:
    """A digest of the records themselves, so it does not depend on how their file was saved."""
    digest = hashlib.new(algorithm, usedforsecurity=False)
    for record in records:
        content = {key: value for key, value in record.items() if key != ORIGIN} if isinstance(record, dict) else record
        digest.update(json.dumps(content, sort_keys=True, default=str).encode())
    return digest.hexdigest()


def read_records(
    architecture: str,
    location: Location,
    *,
    split: str = "train",
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    labels: Mapping[Any, Any] | None = None,
    **options: Any,
) -> datasets.Dataset:
    """The checked records of a file, a folder, a Hub data set, a `Dataset` or a DataFrame.

    `columns` maps our names to yours, and `labels` yours to ours. `split` is for a Hub id that names none. `options`
    are the other reading settings, such as `encoding` and `skip_invalid`. What was dropped is logged, with its count.
    The rows of one review become one record.
    """
    task = get_task(architecture)
    if not isinstance(location, str | os.PathLike | datasets.Dataset | pandas.DataFrame):
        raise InputError(
            f'a {type(location).__name__} cannot be read. Give a path, a DataFrame, or one Dataset such as ds["train"].'
        )
    check_settings(options, ReadOptions)
    reading = ReadContext(ReadOptions(format, dict(columns or {}), dict(labels or {}), **options))
    config = task.config_class()
    return to_dataset(task.merged(list(stream_records(task, location, reading, config, split)), config))


def stream_records(
    task: Task[Any], location: Location, reading: ReadContext, config: HierConfig, split: str
) -> Iterator[Record]:
    name = str(location) if isinstance(location, str | os.PathLike) else "the data set"
    yield from task.read(locate(location) if isinstance(location, str) else location, reading, config, split)
    report_counts(name, reading)


def read_labelled(task: Task[Any], location: str, reading: ReadContext, config: HierConfig, split: str) -> list[Record]:
    """Each record has its `ORIGIN`."""
    reading.numbers_rows = True
    placed = task.read_with_places(locate(location), reading, config, split)
    records = [record | {ORIGIN: _origin(place)} for place, record in placed if isinstance(record, dict)]
    report_counts(location, reading)
    with located(location):
        task.require_labels(records)
    return records


def _origin(place: Place) -> Record:
    rows = rows_at(place)
    by_message = {} if rows[0].turn is None else {"rows": [row.number for row in rows]}
    return {"row": rows[0].number, "place": str(place), **by_message}


def convert(architecture: str, location: str, overrides: Mapping[str, Any]) -> list[Record]:
    task = (recipe := recipe_of_overrides(architecture, overrides)).task
    config = task.config_class.from_settings(**recipe.model)
    records = list(stream_records(task, location, ReadContext(recipe.data), config, "train"))
    report_labels(location, task, records)
    return records


def recipe_of_overrides(architecture: str, overrides: Mapping[str, Any]) -> Recipe:
    for key in overrides:
        if key.partition(".")[0] not in ("data", "model", "metrics"):
            raise InputError(f"--set {quoted(key)} has no effect here. Give a key under data, model or metrics.")
    return Recipe(architecture).with_settings(overrides)


def read_context(
    name: str, overrides: Mapping[str, Any], with_labels: bool, config: HierConfig | None = None
) -> tuple[Recipe, ReadContext]:
    """`overrides` as a recipe, and how to read files for the model `name`: as in training, but for those."""
    recipe = recipe_of_overrides(task_of(config or load_config(name)).name, overrides)
    trained = trained_with(name)
    if (
        with_labels
        and trained.labels
        and not any(key.startswith("data.labels.") or key == "data.labels" for key in overrides)
    ):
        recipe.data.labels = trained.labels
        logger.info("Labels are mapped as in training: %s", trained.labels)
    recipe.data.labels_from_end = recipe.data.labels_from_end or trained.labels_from_end
    return recipe, ReadContext(recipe.data, with_labels, usual_columns=trained.columns)


def read_as_trained(recipe: Recipe, name: str) -> Recipe:
    """`recipe` with the columns and labels of the model `name`, where it sets no columns and its data has those."""
    trained, location = trained_with(name), recipe.data.train
    if recipe.data.columns or not trained.columns or location in (None, "-"):
        return recipe
    same = recipe.with_settings({"data.columns": trained.columns, "data.labels": recipe.data.labels or trained.labels})
    task = recipe.task
    try:
        next(task.read(locate(str(location)), ReadContext(same.data), task.config_class.from_settings(**same.model)))
    except InputError:
        return recipe
    logger.info("Columns and labels are read as in the training of %s: %s %s", name, trained.columns, same.data.labels)
    return same


def trained_with(name: str) -> DataSettings:
    path = Path(name, RECIPE_FILE)
    return (
        load_recipe(str(path), without=("training", "pretraining", "defaults")).data
        if path.is_file()
        else DataSettings()
    )
