"""Reading a run's data, and telling the user what was read."""

import hashlib
import json
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import datasets

from ..data.arrow import to_dataset
from ..data.locations import Location, is_hub_id
from ..data.reading import Reading, ReadOptions
from ..data.sampling import hold_out, sample
from ..models.common.errors import InputError, located
from ..models.common.records import Record
from ..tasks import get_task
from ..tasks.base import Task
from .recipe import SPLITS, Recipe, locate

logger = logging.getLogger("hier_hf")


@dataclass
class Split:
    name: str
    records: list[Record]

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, "records": len(self.records), "sha256": checksum(self.records)}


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
    encoding: str | None = None,
) -> datasets.Dataset:
    """The checked records of a file, a folder, a Hub data set or a `Dataset`.

    `columns` maps our names to yours, and `labels` yours to ours. `split` is for a Hub id that names none. What was
    dropped is logged as a warning, with its count.
    """
    task = get_task(architecture)
    reading = Reading(ReadOptions(format, dict(columns or {}), dict(labels or {}), encoding))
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


def read_splits(recipe: Recipe) -> dict[str, Split]:
    """The recipe's data, sampled as it asks, with a share of training held out where it names no validation set."""
    task, data = get_task(recipe.architecture), recipe.data
    if data.train is None:
        raise InputError("the recipe names no training data. Pass --train with a file, a folder or a Hub data set id.")
    config = task.config_class.from_settings(**recipe.model)
    splits, spellings = {}, dict[str, str]()
    for split in SPLITS:
        if (location := getattr(data, split)) is not None:
            location = locate(location)
            name = location if is_hub_id(location) else Path(location).resolve().name
            splits[split] = Split(
                name, read_labelled(task, location, Reading(data, spellings=spellings), config, split)
            )

    splits["train"].records = sample(splits["train"].records, data.max_train, task.labels_of, data.seed)
    if "validation" not in splits:
        train = splits["train"]
        train.records, held = hold_out(train.records, data.validation_share, task.group_of, task.labels_of, data.seed)
        if not task.count_labels(held) or not task.count_labels(train.records):
            raise InputError(
                f"{data.train}: too few labelled records to hold some out. Add more, or pass --validation."
            )
        splits["validation"] = Split(f"held out from {train.name}", held)
    for split in SPLITS[1:]:
        if split in splits:
            splits[split].records = sample(
                splits[split].records, getattr(data, f"max_{split}"), task.labels_of, data.seed
            )

    splits = {split: splits[split] for split in SPLITS if split in splits}
    for split, part in splits.items():
        report_labels(split, task, part.records)
    return splits
