"""Dates and times as chat programs write them, in the spellings of many locales."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, timezone
from itertools import pairwise

from .errors import InputError, quoted

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_MORNING = (
    r"a\.? ?m\.?|vorm\.|vormittags|morgens|nachts|da manhã|da madrugada|in the morning|öö|π\.μ\.|ص|पूर्वाह्न"
    r"|上午|早上|凌晨|清晨|午前|오전"
)
_AFTERNOON = (
    r"p\.? ?m\.?|nachm\.|nachmittags|mittags|abends|da tarde|da noite|in the afternoon|in the evening|ös|μ\.μ\.|م"
    r"|अपराह्न|下午|中午|傍晚|晚上|午後|오후"
)
_HALF_OF_DAY = f"(?:{_MORNING}|{_AFTERNOON})"
_DATE = (
    r"(?:\d{1,4}[./-] ?\d\d?[./-] ?\d{1,4}(?!\d)\.?(?: г\.)?|\d{4}年\d\d?月\d\d?日"  # noqa: RUF001
    rf"|\d\d?[ -]{_MONTH},?[ -]\d{{2,4}}(?![\d:])|{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}})"
)
_NEAR_DAY = rf"(?:today|yesterday|heute|gestern|hoy|ayer|hoje|ontem|hier|aujourd.hui|[a-z]{{3,6}}day|{_MONTH} \d\d?\w*)"
_GAP = r"(?:[,\u060c]? (?:(?:at|um|à|às|a las?|klo|kl\.?|-) )?|[T,])"
_ZONE = r"(?:Z|[+-]\d\d:?\d\d| UTC| GMT)?"
_DATE_IN_STAMP = re.compile(rf"^{_DATE}|(?<= ){_DATE}$", flags=re.IGNORECASE)
_CLOCK_IN_STAMP = re.compile(r"(\d\d?)(?:[:.]| h )(\d\d)(?:[:.](\d\d)(?!\d))?")
_HALF_IN_STAMP = re.compile(rf"(?<![^\W\d])(?:({_MORNING})|{_AFTERNOON})(?![^\W\d])", flags=re.IGNORECASE)
_SPACES_AND_MARKS = str.maketrans("\xa0\u202f\u2009", "   ", "\u200e\u200f\u202a\u202b\u202c\u2066\u2068\u2069\ufeff")

_TIME_OF_DAY = re.compile(r"(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?", flags=re.IGNORECASE)
# 01/02/2024 is not among them, since it is January in one country and February in the next.
_LAYOUTS = [f"{day} {clock}" for day in ("%Y/%m/%d", "%d.%m.%Y", "%d %b %Y") for clock in ("%H:%M:%S", "%H:%M")]
SECONDS_IN_HOUR, SECONDS_IN_DAY = 3600, 86_400


def _clock(marks: str) -> str:
    digits = rf"\d\d?(?:{marks})\d\d(?:[:.]\d\d)?(?:[.,]\d{{1,6}})?(?!\d)"
    return rf"(?:{_HALF_OF_DAY} ?{digits}|{digits}(?: ?(?:{_HALF_OF_DAY}|uhr)(?!\w))?)"


_CLOCK, _CLOCK_AFTER_DATE = _clock(":"), _clock("[:.]| h ")
# For use inside other patterns, on text that went through `plain_spaces`.
STAMP = rf"(?i:{_DATE}{_GAP}{_CLOCK_AFTER_DATE}{_ZONE}|(?:{_NEAR_DAY}{_GAP})?{_CLOCK}(?:,? {_DATE})?)"


def plain_spaces(text: str) -> str:
    """`text` with ordinary spaces, and without the unseen marks of direction that phones put round times and names."""
    return text if text.isascii() else text.translate(_SPACES_AND_MARKS)


def has_date(stamp: str) -> bool:
    return bool(_DATE_IN_STAMP.search(stamp))


def read_stamps(stamps: Sequence[str], day_first: bool | None = None) -> tuple[list[str], bool | None]:
    """One conversation's stamps as ISO 8601, or as times of day where they have no date.

    The second value is None unless the order of day and month had to be guessed, and then says if the day came first.
    """
    found = [_DATE_IN_STAMP.search(stamp) for stamp in stamps]
    dates = [match[0] if match else "" for match in found]
    clocks = _clocks([stamp.replace(day, " ") if day else stamp for stamp, day in zip(stamps, dates, strict=True)])
    written, guess = list(dict.fromkeys(filter(None, dates))), None
    days = {order: [_day(text, order) for text in written] for order in (True, False)}
    if day_first is None:
        misfits = {order: days[order].count(None) for order in days}
        day_first = misfits[True] <= misfits[False]
        if misfits[True] == misfits[False] and days[True] != days[False]:
            # A chat's days lie close together. Where that does not tell, AM and PM are a sign of the United States.
            is_american = bool(re.search(r"[AP]M", stamps[0]))
            day_first = guess = min([not is_american, is_american], key=lambda order: _days_travelled(days[order]))
    day_of = dict(zip(written, days[day_first], strict=True))
    return [f"{day_of.get(text) or text} {clock}".lstrip() for text, clock in zip(dates, clocks, strict=True)], guess


def _clocks(texts: Sequence[str]) -> list[str]:
    """On a 24-hour clock. Slack leaves AM or PM off a speaker's further messages, so those keep the last."""
    clocks, is_afternoon = [], False
    for text in texts:
        clock, half = _CLOCK_IN_STAMP.search(text), _HALF_IN_STAMP.search(text)
        assert clock is not None
        hours = int(clock[1])
        is_afternoon = not half[1] if half else is_afternoon
        if hours <= 12 and (half or is_afternoon):
            hours = hours % 12 + 12 * is_afternoon
        clocks.append(":".join(f"{int(part):02}" for part in (hours, *clock.groups()[1:]) if part is not None))
    return clocks


def _day(text: str, day_first: bool) -> date | None:
    numbers = list(map(int, re.findall(r"\d+", text)))
    if name := re.search(_MONTH, text, flags=re.IGNORECASE | re.ASCII):
        day, month, year = numbers[0], _MONTHS.index(name[0][:3].lower()) + 1, numbers[1]
    elif len(numbers) < 3:
        return None
    elif numbers[0] > 31:
        year, month, day = numbers
    elif day_first or "." in text:
        day, month, year = numbers
    else:
        month, day, year = numbers
    with suppress(ValueError):
        return date(year + 2000 * (year < 100), month, day)
    return None


def _days_travelled(days: Sequence[date | None]) -> int:
    return sum(abs((later - earlier).days) for earlier, later in pairwise(filter(None, days)))


# The ISO times that Python 3.10's `fromisoformat` refuses: those that end in Z, or have an unusual number of decimals.
_LAYOUTS += [f"%Y-%m-%d{gap}%H:%M{end}" for gap in "T " for end in ("%z", ":%S%z", ":%S.%f%z", ":%S.%f")]


def read_time(value: object) -> tuple[float, bool]:
    """Seconds, and whether they count from midnight of an unknown day."""
    text = str(value).strip()
    if clock := _TIME_OF_DAY.fullmatch(text):
        hours = int(clock[1]) % 12 + 12 * (clock[4].lower() == "p") if clock[4] else int(clock[1])
        return hours * SECONDS_IN_HOUR + int(clock[2]) * 60 + float((clock[3] or "0").replace(",", ".")), True
    if re.fullmatch(r"\d{1,14}(\.\d*)?", text):
        # No chat dates from the year 5000, so a larger number counts milliseconds.
        return float(text) / (1000 if float(text) > 1e11 else 1), False
    for layout in (None, *_LAYOUTS):
        with suppress(ValueError):
            moment = datetime.strptime(text, layout) if layout else datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp(), False
    raise InputError(
        f"the time {quoted(value)} cannot be read. Write it as 2024-03-31 14:05:00, as 14:05, or in seconds."
    )
