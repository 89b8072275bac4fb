"""What the commands print, and how they end on a user's mistake."""

import io
import logging
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import typer

_PAGE_WIDTH = 120


@contextmanager
def user_errors(after_interrupt: str = "") -> Iterator[None]:
    """Send the package's messages to stderr, and end a user's mistake with its message and status 2.

    Of several processes, only the first prints.
    """
    from transformers.utils.logging import disable_progress_bar

    from hier_hf.models.common.errors import InputError, printable

    class Printable(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return printable(super().format(record))

    disable_progress_bar()
    for stream in (sys.stdout, sys.stderr):
        # Windows gives a redirected stream the locale's code page, which lacks most letters.
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    is_main = os.environ.get("RANK", "0") == "0"
    logger, handler = logging.getLogger("hier_hf"), logging.StreamHandler()
    handler.setFormatter(Printable())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO if is_main else logging.ERROR)
    logger.propagate = False  # A library may have given the root logger a handler of its own.
    try:
        with (
            Path(os.devnull).open("w", encoding="utf-8") as nowhere,
            redirect_stdout(sys.stdout if is_main else nowhere),
        ):
            yield
            sys.stdout.flush()
    except BrokenPipeError:
        # The reader has gone, as after `| head`. Python would fail once more in flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt as interrupt:
        logger.warning("%s %s", str(interrupt) or "Stopped.", after_interrupt)
        raise typer.Exit(getattr(interrupt, "status", 130)) from None
    except (InputError, OSError) as error:
        logger.error("Error: %s", error)
        raise typer.Exit(2) from None
    finally:
        logger.removeHandler(handler)
        logger.propagate = True


def print_lines(values: Iterable[Any]) -> None:
    from hier_hf.reports.json_files import json_line

    for value in values:
        sys.stdout.buffer.write(json_line(value).encode())
        sys.stdout.buffer.flush()


def print_metrics(name: str, figures: Mapping[str, Any]) -> None:
    warn(figures["warnings"])
    slices = {f"{title}: {key}": value for title, part in figures["slices"].items() for key, value in part.items()}
    baselines = figures.get("baselines", {})
    rows = [
        {"metric": metric, **interval}
        | {title: scores[metric]["value"] if metric in scores else "" for title, scores in baselines.items()}
        for metric, interval in (figures["metrics"] | slices).items()
    ]
    print_table(f"{name}: {figures['n']:,} labelled items, in percent, with 95% intervals", rows)
    if reliability := figures.get("reliability"):
        shares = [
            " At {accuracy:.0%} accuracy, {share:.0%} can be taken unchecked (threshold={threshold}).".format(**one)
            for one in reliability["unchecked"]
            if one["share"]
        ]
        print(f"The calibration error is {reliability['error']:.3f}.{''.join(shares)}\n")


def print_table(title: str, rows: list[dict[str, Any]]) -> None:
    from rich.console import Console
    from rich.table import Table

    from hier_hf.hub.card import figure_text

    table = Table(*map(figure_text, rows[0]), box=None)
    for row in rows:
        table.add_row(*map(figure_text, row.values()))
    print(title)
    Console(markup=False, emoji=False, highlight=False).print(table, "")


def print_results(rows: list[dict[str, str]]) -> None:
    """Long cells wrap, to fit the terminal or else a page."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from hier_hf.models.common.errors import printable

    table = Table(box=None, pad_edge=False)
    for name in rows[0] if rows else []:
        table.add_column(Text(printable(name)), overflow="fold")
    for row in rows:
        table.add_row(*(Text("\n".join(map(printable, cell.splitlines()))) for cell in row.values()))
    console = Console(width=None if sys.stdout.isatty() else _PAGE_WIDTH)
    with console.capture() as drawn:
        console.print(table)
    print(*(line.rstrip() for line in drawn.get().splitlines()), sep="\n")


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)
