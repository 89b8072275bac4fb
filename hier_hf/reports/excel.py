"""Writing a table as .xlsx, within Excel's limits."""

import logging
import math
import re
from collections.abc import Mapping, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from ..models.common.errors import InputError, quoted
from .tables import Column, Lines, cell_text, is_missing

logger = logging.getLogger("hier_hf")

SUMMARY_SHEET = "summary"
ROWS_IN_A_SHEET = 1_048_575  # Below the header.
_COLUMNS_IN_A_SHEET = 16_384
_CHARACTERS_IN_A_CELL = 32_767
_EXACT_DIGITS = 15
# Characters that XML cannot hold, and text that already looks like Excel's escape for one.
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_OTHER_FORMATS = "Write .csv, .parquet or .jsonl, which have no such limit."


def check_fits(number: int, cells: Mapping[str, Any]) -> None:
    """Refuse a row of the input that no sheet can hold."""
    if number >= ROWS_IN_A_SHEET:
        raise InputError(f"the input has more than the {ROWS_IN_A_SHEET:,} rows of an Excel sheet. {_OTHER_FORMATS}")
    if len(cells) > _COLUMNS_IN_A_SHEET - 20:
        raise InputError(f"it has more columns than an Excel sheet can take beside ours. {_OTHER_FORMATS}")
    for name, value in cells.items():
        if (length := _length(_escaped(cell_text(value)))) > _CHARACTERS_IN_A_CELL:
            raise InputError(
                f"its {quoted(name)} has {length:,} characters, and a cell of Excel holds {_CHARACTERS_IN_A_CELL:,}. "
                + _OTHER_FORMATS
            )


def write_xlsx(path: Path, columns: Sequence[Column], lines: Lines, summary: Sequence[Sequence[Any]] = ()) -> None:
    """Lines that a sheet has no room for go on in the next sheet. The rows of `summary` get a last sheet."""
    from openpyxl import Workbook

    book, names = Workbook(write_only=True), [column.name for column in columns]
    sheet = _new_sheet(book, names)
    for count, line in enumerate(lines):
        if count and count % ROWS_IN_A_SHEET == 0:
            sheet = _new_sheet(book, names)
            logger.warning("A sheet holds %s rows, so the results go on in %s.", f"{ROWS_IN_A_SHEET:,}", sheet.title)
        sheet.append([_cell(sheet, line.get(name)) for name in names])
    if summary:
        sheet = book.create_sheet(SUMMARY_SHEET)
        for letter, width in zip("ABC", (12, 22, 45), strict=True):
            sheet.column_dimensions[letter].width = width
        for row in summary:
            sheet.append([_cell(sheet, value) for value in row])
    book.save(path)


def _new_sheet(book: Any, names: Sequence[str]) -> Any:
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    sheet = book.create_sheet(f"results {len(book.worksheets) + 1}" if book.worksheets else "results")
    sheet.freeze_panes = "A2"
    for number in range(1, len(names) + 1):
        sheet.column_dimensions[get_column_letter(number)].width = 20  # Wide enough for a date with its time.
    header = [_cell(sheet, name) for name in names]
    for cell in filter(None, header):
        cell.font = Font(bold=True)
    sheet.append(header)
    return sheet


def _cell(sheet: Any, value: Any) -> Any:
    from openpyxl.cell import WriteOnlyCell

    if is_missing(value) or value == "":
        return None
    if _is_native(value):
        return value
    if _length(text := _escaped(cell_text(value))) > _CHARACTERS_IN_A_CELL:
        logger.warning("A result is too long for a cell of Excel, and is cut: %s. %s", quoted(text), _OTHER_FORMATS)
        text = text[: _CHARACTERS_IN_A_CELL // 2] + "..."
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"  # openpyxl would take "=1+1" for a formula, and "#N/A" for an error.
    if text[0] in "=+-@":
        cell.quotePrefix = True  # It stays text even when someone edits the cell.
    return cell


def _is_native(value: Any) -> bool:
    """Whether Excel has a type that holds the value exactly."""
    if isinstance(value, int | Decimal):
        return len(Decimal(value).as_tuple().digits) <= _EXACT_DIGITS
    if isinstance(value, date | time):
        return getattr(value, "tzinfo", None) is None and getattr(value, "year", 1900) >= 1900
    return isinstance(value, timedelta) or (isinstance(value, float) and math.isfinite(value))


def _escaped(text: str) -> str:
    return _TO_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def _length(text: str) -> int:
    """Excel counts an emoji as two characters."""
    return len(text.encode("utf-16-le")) // 2
