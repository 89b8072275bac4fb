"""Seeded samples that keep the class balance."""

import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from ..models.common.records import Record

LabelsOf = Callable[[Record], list[str]]


def sample(records: Sequence[Record], count: int | None, labels_of: LabelsOf, seed: int) -> list[Record]:
    """At most `count` of the records, in their order."""
    if count is None or count >= len(records):
        return list(records)
    return [records[index] for index in sorted(_choose([labels_of(record) for record in records], count, seed))]


def hold_out(
    records: Sequence[Record], share: float, group_of: Callable[[Record], Hashable], labels_of: LabelsOf, seed: int
) -> tuple[list[Record], list[Record]]:
    """The records that stay, and about `share` of them held out. A group is never on both sides."""
    labels: dict[Hashable, list[str]] = defaultdict(list)
    keys = [group_of(record) for record in records]
    for key, record in zip(keys, records, strict=True):
        labels[key] += labels_of(record)
    groups = list(labels)
    count = min(max(1, round(share * len(groups))), len(groups) - 1)
    held = {groups[index] for index in _choose(list(labels.values()), count, seed)}
    sides: tuple[list[Record], list[Record]] = ([], [])
    for key, record in zip(keys, records, strict=True):
        sides[key in held].append(record)
    return sides


def _choose(labels: Sequence[list[str]], count: int, seed: int) -> list[int]:
    """Indices at even steps through the items, shuffled and then sorted by the classes that they hold."""
    order = random.Random(seed).sample(range(len(labels)), len(labels))
    order.sort(key=lambda index: sorted(set(labels[index])))
    return [order[(2 * step + 1) * len(order) // (2 * count)] for step in range(count)]
