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
    labels = _labels_by_group(records, group_of, labels_of)
    groups = list(labels)
    count = min(max(1, round(share * len(groups))), len(groups) - 1)
    held = {groups[index] for index in _choose(list(labels.values()), count, seed)}
    sides: tuple[list[Record], list[Record]] = ([], [])
    for record in records:
        sides[group_of(record) in held].append(record)
    return sides


def deal_folds(
    records: Sequence[Record], count: int, group_of: Callable[[Record], Hashable], labels_of: LabelsOf, seed: int
) -> dict[Hashable, int]:
    """The fold of each group. Every class is spread over the folds as evenly as it can be."""
    labels = _labels_by_group(records, group_of, labels_of)
    groups = list(labels)
    return {groups[index]: place % count for place, index in enumerate(_by_class(list(labels.values()), seed))}


def _labels_by_group(
    records: Sequence[Record], group_of: Callable[[Record], Hashable], labels_of: LabelsOf
) -> dict[Hashable, list[str]]:
    labels: dict[Hashable, list[str]] = defaultdict(list)
    for record in records:
        labels[group_of(record)] += labels_of(record)
    return labels


def _by_class(labels: Sequence[list[str]], seed: int) -> list[int]:
    """The items' indices, shuffled and then sorted by the classes that they hold."""
    return sorted(random.Random(seed).sample(range(len(labels)), len(labels)), key=lambda i: sorted(set(labels[i])))


def _choose(labels: Sequence[list[str]], count: int, seed: int) -> list[int]:
    """Indices at even steps through the classes."""
    order = _by_class(labels, seed)
    return [order[(2 * step + 1) * len(order) // (2 * count)] for step in range(count)]
