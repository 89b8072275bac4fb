"""Signs of life on stderr: a bar on a terminal, and a plain line now and then in a log."""

import math
import sys
import time
from typing import Any

from tqdm import tqdm

from .devices import is_main_process

_SECONDS_BETWEEN_LINES = 10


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
    """Counts records, of which `done` were finished by an earlier run. With a `total`, it gives the time left."""

    def __init__(self, total: int | None, done: int = 0, shown: bool = True) -> None:
        self._total, self._done_before, self._done = total, done, done
        self._shown = shown and is_main_process()
        self._started = self._last_line = time.monotonic()
        self._done_in_last_line: int | None = None
        hidden = not (self._shown and sys.stderr.isatty())
        self._bar = tqdm(desc="Predicting", total=total, initial=done, unit=" records", leave=False, disable=hidden)

    def advance(self, count: int) -> None:
        self._done += count
        self._bar.update(count)
        if not sys.stderr.isatty() and time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self.print_line()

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
