"""Gathering the requests for one model into batches."""

import asyncio
import math
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any

from torch import nn

from ..data.io.reading import ReadContext
from ..models.common.base_pipeline import HierPipeline, in_chunks
from ..models.common.errors import InputError
from ..models.common.records import Record, identity
from ..runs.predict import checked_options, predict_records
from .bodies import Refusal

# About a second's work on a CPU. A larger request goes to the back of the queue after each piece of this size, so
# that others do not wait for all of it, and so that the rest can be dropped if its client goes.
_BATCH_CHARACTERS = 20_000
# How long a batch may wait for further requests, as a share of the time that the last batch took, and at most.
_WAITING_SHARE, _LONGEST_WAIT = 0.25, 0.05


@dataclass(eq=False)
class _Piece:
    """Some of the checked records of one request."""

    records: list[Record]
    options: Record
    answer: asyncio.Future[list[Record]] = field(default_factory=asyncio.Future)

    @property
    def size(self) -> int:
        return len(str(self.records)) + 100 * len(self.records)


class Batcher:
    """The pipeline runs on a thread of its own, since it blocks, and since a tokenizer cannot be shared.

    `on_batch` is told the number of records in each batch.
    """

    def __init__(self, pipe: HierPipeline, queue_limit: int, on_batch: Callable[[int], None]) -> None:
        self.pipe, self.open_requests = pipe, 0
        self._limit, self._on_batch = queue_limit, on_batch
        self._waiting: list[_Piece] = []
        self._thread = ThreadPoolExecutor(1)
        self._working: asyncio.Task[None] | None = None
        self._arrival = asyncio.Event()
        self._last_seconds, self._last_count = 0.0, 1

    def require_room(self) -> None:
        if self.open_requests >= self._limit:
            seconds = max(1, math.ceil(self.open_requests * self._last_seconds / self._last_count))
            message = f"the queue is full, with {self.open_requests:,} open requests. Try again in {seconds} s."
            raise Refusal(429, message, {"Retry-After": str(seconds)})

    async def predict(self, records: Sequence[Any], options: Record) -> list[Record]:
        """A result for each record. Cancelling it takes its work out of the queue."""
        self.require_room()
        self.open_requests += 1
        try:
            results: list[Record] = []
            for chunk in in_chunks(records, _BATCH_CHARACTERS):
                checked = self.pipe.processor.check_all(chunk, len(results))
                # Only the last record of a chunk can be long.
                if not (parts := self.pipe.parts_of(last := checked[-1])):
                    results += await self._answer(_Piece(checked, options))
                    continue
                results += await self._answer(_Piece(checked[:-1], options)) if checked[:-1] else []
                found = [(await self._answer(_Piece([part], options)))[0] for part in parts]
                results.append({**identity(last), **self.pipe.joined(last, found)})
            return results
        finally:
            self.open_requests -= 1

    async def _answer(self, piece: _Piece) -> list[Record]:
        self._waiting.append(piece)
        self._arrival.set()
        if self._working is None or self._working.done():
            self._working = asyncio.create_task(self._work())
        try:
            return await piece.answer
        finally:
            if piece in self._waiting:
                self._waiting.remove(piece)

    async def _work(self) -> None:
        while self._waiting:
            if not (batch := self._take()):
                continue
            began = time.perf_counter()
            outcomes = await asyncio.get_running_loop().run_in_executor(self._thread, self._outcomes, batch)
            self._last_seconds, self._last_count = time.perf_counter() - began, len(batch)
            self._on_batch(sum(len(piece.records) for piece in batch))
            for piece, outcome in zip(batch, outcomes, strict=True):
                if piece.answer.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    piece.answer.set_exception(outcome)
                else:
                    piece.answer.set_result(outcome)
            # Clients that were just answered often ask again at once, and one full batch costs less than two halves.
            patience = min(_LONGEST_WAIT, _WAITING_SHARE * self._last_seconds)
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._until_waiting(len(batch) + len(self._waiting)), patience)

    async def _until_waiting(self, count: int) -> None:
        while len(self._waiting) < count:
            self._arrival.clear()
            await self._arrival.wait()

    def _take(self) -> list[_Piece]:
        """The piece that has waited longest, and as many with the same options as fit."""
        batch: list[_Piece] = []
        size = 0
        for piece in self._waiting:
            if size < _BATCH_CHARACTERS and piece.options == self._waiting[0].options:
                batch.append(piece)
                size += piece.size
        self._waiting = [piece for piece in self._waiting if piece not in batch]
        return batch

    def _outcomes(self, batch: Sequence[_Piece]) -> list[list[Record] | Exception]:
        """For each piece, its results or its own error. Once all its clients have gone, the next encoder pass stops."""

        def stop_if_abandoned(*_: Any) -> None:
            if all(piece.answer.cancelled() for piece in batch):
                raise ConnectionAbortedError

        with ExitStack() as hooks:
            for table in (module for module in self.pipe.model.modules() if isinstance(module, nn.Embedding)):
                hooks.enter_context(table.register_forward_pre_hook(stop_if_abandoned))
            return self._attempt(batch)

    def _attempt(self, batch: Sequence[_Piece]) -> list[list[Record] | Exception]:
        """If the batch fails, each of its pieces is tried alone, so that one client's fault reaches no other."""
        records = [("", record) for piece in batch for record in piece.records]
        try:
            options = checked_options(self.pipe, batch[0].options)
            outcomes = predict_records(self.pipe, records, options, ReadContext(), chunk_characters=sys.maxsize)
            return [[next(outcomes).result for _ in piece.records] for piece in batch]
        except Exception as error:
            if len(batch) == 1:
                return [_blaming_options(error, batch[0].options)]
        return [self._attempt([piece])[0] for piece in batch]


def _blaming_options(error: Exception, options: Record) -> Exception:
    """An option of the wrong type may get as far as a library, which refuses it in its own way."""
    if options and isinstance(error, TypeError | ValueError) and not isinstance(error, InputError):
        return InputError(f"one of the parameters {', '.join(options)} has a value that cannot be used ({error}).")
    return error
