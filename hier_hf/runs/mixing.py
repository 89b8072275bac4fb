"""Training on several sources at once. Each of their records carries its source's name under `source`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

from ..data.io.reading import Reading
from ..data.record_stream import RecordStream
from ..models.common.base_config import HierConfig
from ..models.common.records import Record
from ..models.common.settings import check_range
from ..tasks.base import Task

logger = logging.getLogger("hier_hf")


@dataclass
class SourceSettings:
    """One entry of `data.sources`. A source without `train` only measures the model.

    Args:
        weight: How many times an epoch goes through the source; 0.5 is a random half of it.
        fully_annotated: False where the texts hold more than is marked. Such a source teaches labels, but not what to
            find.
        format, columns, labels, skip_invalid: As under `data`, for this source alone.
    """

    train: str | None = None
    validation: str | None = None
    test: str | None = None
    weight: float = 1.0
    fully_annotated: bool = True
    format: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    labels: dict[Any, Any] = field(default_factory=dict)
    skip_invalid: bool = False

    def __post_init__(self) -> None:
        check_range(self, "weight", low=0, high=1000)


def by_source(records: Sequence[Record]) -> dict[str, list[Record]]:
    """The records of each source. Those of a recipe's own `data.train`, `validation` or `test` are under ""."""
    groups: dict[str, list[Record]] = {}
    for record in records:
        groups.setdefault(record.get("source", ""), []).append(record)
    return groups


def without_held_texts(task: Task[Any], train: Any, held: Sequence[Record]) -> Any:
    """`train`, a list or a stream, less the texts that are also in `held`, whatever their case and punctuation.

    Where all of it is, the user is scoring on the training data on purpose. It stays, and the figures get a warning.
    """
    held_keys = set(map(task.text_key, held))

    def others(records: Sequence[Record]) -> list[Record]:
        return [record for record in records if task.text_key(record) not in held_keys]

    kept = train.by_block(others) if isinstance(train, RecordStream) else others(train)
    if not any(map(task.labels_of, kept)):
        return train
    if removed := len(train) - len(kept):
        logger.warning("train: records that are also in a validation or test set, left out: %s", f"{removed:,}")
    return kept


def weighted_records(
    task: Task[Any],
    records: Sequence[Record],
    sources: Mapping[str, SourceSettings],
    reading: Reading,
    config: HierConfig,
) -> list[Record]:
    """What the trainer gets. Each pass through a source has augmentations of its own."""
    mixed = []
    for name, members in by_source(records).items():
        passes, share = divmod(sources[name].weight if name else 1, 1)
        for index in range(int(passes) + (share > 0)):
            prepared = task.training_records(members, reading if index == 0 else Reading(), config)
            prepared = task.augmented_records(prepared, config, Random(index))
            mixed += prepared if index < passes else Random(0).sample(prepared, round(share * len(prepared)))
    return mixed
