"""Records that are read anew at each pass, so that memory does not grow with their number."""

import random
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice

from torch.utils.data import IterableDataset

from ..models.common.records import Record

BLOCK_RECORDS = 10_000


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
