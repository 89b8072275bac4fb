"""Dates as people and spreadsheets write them, to the forms that a model reads."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

from dateutil import parser

from ...models.common.errors import InputError, quoted
from ...models.common.times import read_time

_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d{1,2})([/-])(\d{1,2})\2\d{2,4}(?!\d)")
_NUMBER = re.compile(r"\d{1,14}([.,]\d*)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_SPREADSHEET_DAYS = (25_569, 73_051)  # 1970 to 2100.


def readable_times(times: Sequence[Any], time_format: str | None) -> list[Any]:
    """The times of one conversation. Those that a model reads stay as they are, and the others become ISO 8601."""
    texts = [str(time).strip() for time in times]
    if texts and all(map(_NUMBER.fullmatch, texts)):
        return _numbers(times, [float(text.replace(",", ".")) for text in texts], time_format)
    day_first = _is_day_first(texts) if time_format is None else time_format == "day-first"
    return [time if is_readable(time) else _iso(text, day_first) for time, text in zip(times, texts, strict=True)]


def times_fall(times: Sequence[Any], time_format: str | None) -> bool:
    """Whether one of a conversation's times lies over a minute before the last. Times of day start anew each night."""
    with suppress(InputError):
        read = map(read_time, readable_times(times, time_format))
        return any(later < earlier - 60 for earlier, later in pairwise(time for time, dateless in read if not dateless))
    return False


def clear_day(cell: Any) -> str | None:
    """The day of a cell that stands beside a time of day, unless its day and month could be mistaken for each other."""
    day = re.sub(r"[T ]\d\d?:\d\d.*", "", str(cell).strip()[:100])
    if re.fullmatch(r"\d{5}(\.0*)?", day) and may_be_days([float(day)]):
        return str((_SPREADSHEET_EPOCH + timedelta(days=float(day))).date())
    return day if is_readable(f"{day} 00:00") else None


def may_be_days(numbers: Sequence[float]) -> bool:
    """Whether they could be a spreadsheet's dates, or its times of day."""
    return all(_SPREADSHEET_DAYS[0] <= number < _SPREADSHEET_DAYS[1] for number in numbers) or 0 < max(numbers) < 1


def _numbers(times: Sequence[Any], numbers: list[float], time_format: str | None) -> list[Any]:
    if time_format is None and may_be_days(numbers):
        raise InputError(
            f"the time {quoted(times[0])} may count seconds, or days as a spreadsheet does. "
            "Set data.time_format to seconds or to spreadsheet."
        )
    if time_format != "spreadsheet":
        return [time if is_readable(time) else number for time, number in zip(times, numbers, strict=True)]
    if max(numbers) >= _SPREADSHEET_DAYS[1]:
        raise InputError(f"the time {max(numbers):.0f} is no day of a spreadsheet. Leave out data.time_format.")
    moments = [_SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400)) for number in numbers]
    return [str(moment.time() if max(numbers) < 1 else moment) for moment in moments]


def _is_day_first(texts: Sequence[str]) -> bool:
    """One number above 12 settles it for the conversation."""
    dates = {text: (int(date[1]), int(date[3])) for text in texts if (date := _DAY_AND_MONTH.search(text))}
    orders = {first > 12 for first, second in dates.values() if max(first, second) > 12}
    unclear = [text for text, (first, second) in dates.items() if first != second]
    if len(orders) != 1 and unclear:
        raise InputError(
            f"in {quoted(unclear[0])}, the day or the month may come first. "
            "Set data.time_format to day-first or to month-first."
        )
    return True in orders


def is_readable(time: Any) -> bool:
    with suppress(InputError):
        read_time(time)
        return True
    return False


def _iso(text: str, day_first: bool) -> str:
    """A text that names no year stays, and the model's own check refuses it."""
    day_first = (day_first and bool(_DAY_AND_MONTH.search(text))) or bool(re.match(r"\d\d?\.\d\d?\.\d", text))
    with suppress(ValueError, ArithmeticError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of a zone's name that is not known. Only the gaps between times count.
        if (moment := parser.parse(text[:100], dayfirst=day_first, default=datetime.min)).year > 1:
            return str(moment)
    return text
