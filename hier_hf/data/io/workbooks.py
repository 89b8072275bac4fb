"""The sheets of an .xlsx that hold the records."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ...models.common.errors import InputError, quoted, require
from .columns import Columns
from .headers import Grid, NumberedRow
from .reading import LocatedRecord, ReadContext
from .source import Source

_ESCAPE = re.compile(r"_x(00[015][0-9A-F])_")  # As Excel stores a control character, or an underscore.


def read_workbook(source: Source, columns: Columns, reading: ReadContext) -> Iterator[LocatedRecord]:
    """The first visible sheet of those that promise most, and every other that has the same columns."""
    require("reading .xlsx", "openpyxl")
    import openpyxl

    with _readable():
        source.check_size(sum(member.file_size for member in zipfile.ZipFile(source.seekable()).infolist()))
        values, formulas = (
            openpyxl.load_workbook(source.seekable(), read_only=True, data_only=only) for only in (True, False)
        )
    grids = {sheet.title: Grid(_rows(sheet), columns) for sheet in values.worksheets if sheet.sheet_state == "visible"}
    best = max(grids.values(), key=lambda grid: grid.promise, default=None)
    chosen = [name for name, grid in grids.items() if best and grid.layout == best.layout]
    for name in (sheet.title for sheet in values.worksheets if sheet.title not in chosen):
        if name not in grids or grids[name].header:
            reading.counts[
                f"sheets named {quoted(name)} that {'have other columns' if name in grids else 'are hidden'}, not read"
            ] += 1
    for name in chosen:
        _note_lost_results(grids[name], formulas[name], reading)
        yield from grids[name].records(reading, name if len(chosen) > 1 else None)


def _note_lost_results(grid: Grid, with_formulas: Any, reading: ReadContext) -> None:
    """A program that writes formulas may not work them out. The first rows tell that."""
    shown = dict(grid.top)
    for number, cells in _rows(with_formulas, max(shown, default=1)):
        for name, value, formula in zip(grid.header, shown.get(number, []), cells, strict=False):
            if value is None and formula is not None:
                advice = "open the workbook in a spreadsheet program and save it"
                reading.counts[
                    f"sheets whose column {quoted(name)} has formulas without results, read as empty ({advice})"
                ] = 1


def _rows(sheet: Any, last: int | None = None) -> Iterator[NumberedRow]:
    with _readable():
        sheet.reset_dimensions()  # Some programs state too few rows, and the rest would be passed over.
        for number, cells in enumerate(sheet.iter_rows(max_row=last), 1):
            yield number, list(map(_value, cells)) or [None]


def _value(cell: Any) -> Any:
    """A number that is shown with leading zeros, as a postcode may be, becomes that text."""
    if isinstance(cell.value, str):
        return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), cell.value)
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None and cell.data_type == "str" else cell.value


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise.
        raise InputError("it is a zip archive, but no readable .xlsx. Unpack it, or save it again.") from error
