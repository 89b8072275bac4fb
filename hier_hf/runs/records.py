"""Reading records, and telling the user what was read."""

import hashlib
import json
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import datasets

from ..data.arrow import to_dataset
from ..data.locations import Location
from ..data.reading import Reading, ReadOptions
from ..models.common.errors import InputError, located, quoted
from ..models.common.records import Record
from ..models.common.settings import check_settings
from ..tasks import get_task, task_of
from ..tasks.base import Task
from .folder import RECIPE_FILE
from .loading import load_config
from .recipe import DataSettings, Recipe, load_recipe, locate

logger = logging.getLogger("hier_hf")


def checksum(records: Iterable[Any], algorithm: str = "sha256") -> str:
    """It is of the records, so it does not depend on how their file was saved."""
    digest = hashlib.new(algorithm, usedforsecurity=False)
    for record in records:
        digest.update(json.dumps(record, sort_keys=True, default=str).encode())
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
    """The checked records of a file, a folder, a Hub data set or a `Dataset`.

    `columns` maps our names to yours, and `labels` yours to ours. `split` is for a Hub id that names none. `options`
    are the other reading settings, such as `encoding` and `skip_invalid`. What was dropped is logged, with its count.
    """
    task = get_task(architecture)
    if not isinstance(location, str | os.PathLike | datasets.Dataset):
        raise InputError(
            f'a {type(location).__name__} cannot be read. Give a path, or one Dataset such as ds["train"].'
        )
    check_settings(options, ReadOptions)
    reading = Reading(ReadOptions(format, dict(columns or {}), dict(labels or {}), **options))
    return to_dataset(list(stream_records(task, location, reading, task.config_class(), split)))


def stream_records(task: Task, location: Location, reading: Reading, config: Any, split: str) -> Iterator[Record]:
    name = "the data set" if isinstance(location, datasets.Dataset) else str(location)
    yield from task.read(locate(location) if isinstance(location, str) else location, reading, config, split)
    report_counts(name, reading)


@contextmanager
def silenced() -> Iterator[None]:
    """For reading data once more, without telling the same counts again."""
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


def report_counts(name: str, reading: Reading) -> None:
    for message in reading.invalid:
        logger.warning("Skipped: %s", message)
    for what, count in reading.counts.items():
        logger.warning("%s: %s: %s", name, what, f"{count:,}")


def report_labels(name: str, task: Task, records: Sequence[Record]) -> None:
    labels = task.count_labels(records)
    common = ", ".join(f"{label} {count:,}" for label, count in labels.most_common(8))
    rest = f", and {len(labels) - 8} more classes" if len(labels) > 8 else ""
    logger.info(
        "%s: %s records, %s labels%s", name, f"{len(records):,}", f"{labels.total():,}", common and f" ({common}{rest})"
    )


def read_labelled(task: Task, location: str, reading: Reading, config: Any, split: str) -> list[Record]:
    records = list(stream_records(task, location, reading, config, split))
    with located(location):
        task.require_labels(records)
    return records


def convert(architecture: str, location: str, overrides: Mapping[str, Any]) -> list[Record]:
    task = get_task(architecture)
    recipe = _recipe_of_overrides(architecture, overrides)
    config = task.config_class.from_settings(**recipe.model)
    records = list(stream_records(task, location, Reading(recipe.data), config, "train"))
    report_labels(location, task, records)
    return records


def _recipe_of_overrides(architecture: str, overrides: Mapping[str, Any]) -> Recipe:
    for key in overrides:
        if key.partition(".")[0] not in ("data", "model", "metrics"):
            raise InputError(f"--set {quoted(key)} has no effect here. Give a key under data, model or metrics.")
    return Recipe(architecture).with_settings(overrides)


def reading_for(name: str, overrides: Mapping[str, Any], with_labels: bool) -> tuple[Recipe, Reading]:
    """Files are read with the columns and labels that the model was trained with, unless `overrides` says otherwise."""
    recipe = _recipe_of_overrides(task_of(load_config(name)).name, overrides)
    trained = _trained_with(name)
    if with_labels and trained.labels and not any(key.startswith("data.labels") for key in overrides):
        recipe.data.labels = trained.labels
        logger.info("Labels are mapped as in training: %s", trained.labels)
    return recipe, Reading(recipe.data, with_labels, usual_columns=trained.columns)


def read_as_trained(recipe: Recipe, name: str) -> Recipe:
    """`recipe` with the columns and labels of the model `name`, where it sets no columns and its data has those."""
    trained, location = _trained_with(name), recipe.data.train
    if recipe.data.columns or not trained.columns or location in (None, "-"):
        return recipe
    same = recipe.with_settings({"data.columns": trained.columns, "data.labels": recipe.data.labels or trained.labels})
    task = get_task(recipe.architecture)
    try:
        next(task.read(locate(str(location)), Reading(same.data), task.config_class.from_settings(**same.model)))
    except InputError:
        return recipe
    logger.info("Columns and labels are read as in the training of %s: %s %s", name, trained.columns, same.data.labels)
    return same


def _trained_with(name: str) -> DataSettings:
    path = Path(name, RECIPE_FILE)
    return load_recipe(str(path)).data if path.is_file() else DataSettings()
