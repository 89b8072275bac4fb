"""Reading checked records."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import datasets
import pandas

from ..data.io.arrow import to_dataset
from ..data.io.locations import Location
from ..data.io.reading import Reading, ReadOptions
from ..data.io.rows import rows_at
from ..data.public_data import locate
from ..evaluation.items import ORIGIN
from ..models.common.base_config import HierConfig
from ..models.common.errors import InputError, located, quoted
from ..models.common.records import Record
from ..models.common.settings import check_settings
from ..tasks import get_task
from ..tasks.base import Task
from .notices import report_counts, report_labels
from .recipe import Recipe


def checksum(records: Iterable[Any], algorithm: str = "sha256") -> str:
    """It is of the records, so it does not depend on how their file was saved."""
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
    reading = Reading(ReadOptions(format, dict(columns or {}), dict(labels or {}), **options))
    config = task.config_class()
    return to_dataset(task.merged(list(stream_records(task, location, reading, config, split)), config))


def stream_records(
    task: Task[Any], location: Location, reading: Reading, config: HierConfig, split: str
) -> Iterator[Record]:
    name = str(location) if isinstance(location, str | os.PathLike) else "the data set"
    yield from task.read(locate(location) if isinstance(location, str) else location, reading, config, split)
    report_counts(name, reading)


def read_labelled(task: Task[Any], location: str, reading: Reading, config: HierConfig, split: str) -> list[Record]:
    """Each record has its `ORIGIN`."""
    reading.numbers_rows = True
    placed = task.read_with_places(locate(location), reading, config, split)
    records = [record | {ORIGIN: _origin(place)} for place, record in placed if isinstance(record, dict)]
    report_counts(location, reading)
    with located(location):
        task.require_labels(records)
    return records


def _origin(place: str) -> Record:
    rows = rows_at(place)
    by_message = {} if rows[0].turn is None else {"rows": [row.number for row in rows]}
    return {"row": rows[0].number, "place": str(place), **by_message}


def convert(architecture: str, location: str, overrides: Mapping[str, Any]) -> list[Record]:
    task = (recipe := recipe_of_overrides(architecture, overrides)).task
    config = task.config_class.from_settings(**recipe.model)
    records = list(stream_records(task, location, Reading(recipe.data), config, "train"))
    report_labels(location, task, records)
    return records


def recipe_of_overrides(architecture: str, overrides: Mapping[str, Any]) -> Recipe:
    for key in overrides:
        if key.partition(".")[0] not in ("data", "model", "metrics"):
            raise InputError(f"--set {quoted(key)} has no effect here. Give a key under data, model or metrics.")
    return Recipe(architecture).with_settings(overrides)
