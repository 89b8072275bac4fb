"""Faults of a training set as a whole, which no single record shows."""

import logging
from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any

from ..models.common.errors import InputError, quoted
from ..models.common.records import Record
from ..tasks.base import Task

logger = logging.getLogger("hier_hf")

_FEW_CLASSES, _LONGEST_NAME = 20, 40


def require_classes(task: Task[Any], records: Sequence[Record]) -> None:
    """Refuse labels that are texts or ids. They would become class names, which are published with the model."""
    counts = task.count_labels(records)
    if not task.has_classes or sum(count == 1 for count in counts.values()) <= 0.75 * counts.total():
        return
    if len(counts) >= _FEW_CLASSES or median(map(len, counts)) > _LONGEST_NAME:
        raise InputError(
            f"nearly every record has a class of its own: {counts.total():,} labels make {len(counts):,} classes, such "
            f"as {quoted(next(iter(counts)))}. The label column may hold texts or ids. Name the right columns with "
            "--set data.columns.text=NAME and --set data.columns.label=NAME, or list the classes in model.labels."
        )


def held_warnings(
    task: Task[Any], train: Sequence[Record], held: Mapping[str, Sequence[Record]]
) -> dict[str, list[str]]:
    """What makes each held-out set's figures mislead. It is logged at once, and belongs in the card as well."""
    held_keys = {task.text_key(record) for records in held.values() for record in records}
    shared, seen = held_keys.intersection(map(task.text_key, train)), task.count_labels(train)
    warnings: dict[str, list[str]] = {split: [] for split in held}
    for split, records in held.items():
        if count := sum(task.text_key(record) in shared for record in records):
            warnings[split].append(
                f"{count:,} of the {len(records):,} {split} records are also in the training data, so these figures "
                "are too high."
            )
        if task.has_classes and (unseen := sorted(task.count_labels(records).keys() - seen.keys())):
            names = ", ".join(map(quoted, unseen[:_FEW_CLASSES])) + ", ..." * (len(unseen) > _FEW_CLASSES)
            warnings[split].append(f"The {split} data has classes that training never sees: {names}.")
        for warning in warnings[split]:
            logger.warning("Warning: %s", warning)
    return warnings
