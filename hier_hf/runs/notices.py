"""Telling the user on stderr what was read, what was dropped, and how far the work has come."""

import logging
import math
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from ..data.io.reading import ReadContext
from ..models.common.records import Record
from ..tasks.base import Task
from .devices import is_main_process

logger = logging.getLogger("hier_hf")

_SECONDS_BETWEEN_LINES = 10
_LONG_JOB_SECONDS = 60


@contextmanager
def silenced() -> Iterator[None]:
    """For reading data once more, without telling the same counts again."""
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


def report_counts(name: str, reading: ReadContext) -> None:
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


class Status:
    """What a pipeline is doing within a record: one line that is written over, or in a log, a line now and then."""

    def __init__(self) -> None:
        self._line: Any = None
        self._last_line = -math.inf

    def __call__(self, text: str) -> None:
        """An empty `text` clears the line, so that a result can be printed."""
        if not sys.stderr.isatty():
            if text and time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
                self._last_line = time.monotonic()
                print(f"{text}.", file=sys.stderr, flush=True)
        elif text:
            self._line = tqdm(bar_format="{desc} [{elapsed}]", leave=False) if self._line is None else self._line
            self._line.set_description_str(text)
        elif self._line is not None:
            self._line.close()
            self._line = None


class Progress:
    """Counts records, of which `done` were finished by an earlier run. With a `total`, it gives the time left.

    `faster` is a back end that it names once, if the job turns out to be long.
    """

    def __init__(self, total: int | None, done: int = 0, shown: bool = True, faster: str | None = None) -> None:
        self._faster = faster
        self._total, self._done_before, self._done = total, done, done
        self._shown = shown and is_main_process()
        self._started = self._last_line = time.monotonic()
        self._done_in_last_line: int | None = None
        hidden = not (self._shown and sys.stderr.isatty())
        self._bar = tqdm(desc="Predicting", total=total, initial=done, unit=" records", leave=False, disable=hidden)

    def advance(self, count: int) -> None:
        self._done += count
        self._bar.update(count)
        self._advise()
        if not sys.stderr.isatty() and time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self.print_line()

    def _advise(self) -> None:
        seconds = time.monotonic() - self._started
        if self._total:
            seconds *= (self._total - self._done_before) / max(1, self._done - self._done_before)
        if self._faster and seconds > _LONG_JOB_SECONDS and self._done != self._total and is_main_process():
            tqdm.write(f"This takes over a minute. --backend {self._faster} is faster.", file=sys.stderr)
            self._faster = None

    def print_line(self) -> None:
        if self._done == self._done_in_last_line:
            return
        self._last_line, self._done_in_last_line = time.monotonic(), self._done
        rate = (self._done - self._done_before) / max(self._last_line - self._started, 1e-6)
        line = f"Predicted {self._done:,}{f' of {self._total:,}' if self._total else ''} records"
        if rate:
            line += f", {rate:,.{1 if rate >= 1 else 3}f} a second"
        if rate and self._total:
            line += f", {tqdm.format_interval((self._total - self._done) / rate)} left"
        if self._shown:
            print(f"{line}.", file=sys.stderr, flush=True)

    def close(self) -> None:
        self._bar.close()
