"""Records for a trainer: as a `datasets.Dataset`, or as a stream that is read anew at each pass."""

import random
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import datasets
import pyarrow
from torch.utils.data import IterableDataset

from ..models.common.errors import InputError, printable
from ..models.common.records import Record, label_list

_EXACT_IN_A_FLOAT = 2**53

BLOCK_RECORDS = 10_000


class _Large:
    """Stands for the type of a whole number that a float cannot hold."""


def to_dataset(records: Sequence[Record]) -> datasets.Dataset:
    """A data set with a column for every key; `Dataset.from_list` would keep those of the first record only.

    A column has one type, so a key that is a number here and a string there, as ids can be, becomes a string.
    A label that is a list here and a name there becomes a list.
    """
    types: dict[str, set[type]] = defaultdict(set)
    _collect_types(list(records), "", types)
    if list in types["label[]"]:
        records = _with_label_lists(list(records))
    if mixed := {key for key, kinds in types.items() if len(kinds) > 1 and kinds not in ({int, float}, {int, _Large})}:
        records = _as_strings(list(records), "", mixed)
    try:
        return datasets.Dataset(pyarrow.Table.from_struct_array(pyarrow.array(records)))
    except (pyarrow.ArrowException, UnicodeError) as error:
        raise InputError(
            f"the records do not fit a Dataset ({printable(str(error))}). Give each a plain text or number as its id."
        ) from None


def _collect_types(value: Any, key: str, types: dict[str, set[type]]) -> None:
    if isinstance(value, dict):
        for name, item in value.items():
            _collect_types(item, name, types)
    elif isinstance(value, list):
        types[f"{key}[]"].add(list)
        for item in value:
            _collect_types(item, key, types)
    elif type(value) is int and abs(value) > _EXACT_IN_A_FLOAT:
        types[key] |= {_Large} if abs(value) < 2**63 else {_Large, str}
    else:
        types[key].add(type(value))


def _with_label_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: label_list(item) if name == "label" else _with_label_lists(item) for name, item in value.items()}
    return list(map(_with_label_lists, value)) if isinstance(value, list) else value


def _as_strings(value: Any, key: str, keys: Collection[str]) -> Any:
    if isinstance(value, dict):
        return {name: _as_strings(item, name, keys) for name, item in value.items()}
    if isinstance(value, list):
        return [_as_strings(item, key, keys) for item in value]
    return str(value) if key in keys else value


class RecordStream(IterableDataset[Record]):
    """`read()` gives the records from the start. With a `seed`, each block of them is shuffled, anew each epoch."""

    def __init__(self, read: Callable[[], Iterable[Record]], seed: int | None = None) -> None:
        self._read, self._seed, self._epoch = read, seed, 0

    def __iter__(self) -> Iterator[Record]:
        shuffler = random.Random(f"{self._seed} {self._epoch}")
        for block in self._blocks():
            if self._seed is not None:
                shuffler.shuffle(block)
            yield from block

    def __len__(self) -> int:
        return self._length

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def by_block(self, change: Callable[[list[Record]], Iterable[Record]], seed: int | None = None) -> "RecordStream":
        """The stream of what `change` makes of each block of this one."""
        return RecordStream(lambda: (record for block in self._blocks() for record in change(block)), seed)

    @cached_property
    def _length(self) -> int:
        return sum(1 for _ in self._read())

    def _blocks(self) -> Iterator[list[Record]]:
        remaining = iter(self._read())
        while block := list(islice(remaining, BLOCK_RECORDS)):
            yield block
