"""Telling the user what was read, and what was dropped."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ..data.io.reading import Reading
from ..models.common.records import Record
from ..tasks.base import Task

logger = logging.getLogger("hier_hf")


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


def report_labels(name: str, task: Task[Any], records: Sequence[Record]) -> None:
    labels = task.count_labels(records)
    common = ", ".join(f"{label} {count:,}" for label, count in labels.most_common(8))
    rest = f", and {len(labels) - 8} more classes" if len(labels) > 8 else ""
    logger.info(
        "%s: %s records, %s labels%s", name, f"{len(records):,}", f"{labels.total():,}", common and f" ({common}{rest})"
    )
