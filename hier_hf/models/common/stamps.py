"""The dates and times that chat programs write beside a message, in the spellings of many locales."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from itertools import pairwise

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


def _clock(marks: str) -> str:
    digits = rf"\d\d?(?:{marks})\d\d(?:[:.]\d\d)?(?:[.,]\d{{1,6}})?(?!\d)"
    return rf"(?:{_HALF_OF_DAY} ?{digits}|{digits}(?: ?(?:{_HALF_OF_DAY}|uhr)(?!\w))?)"


_CLOCK, _CLOCK_AFTER_DATE = _clock(":"), _clock("[:.]| h ")
_ZONE = r"(?:Z|[+-]\d\d:?\d\d| UTC| GMT)?"
# For use inside other patterns, on text that went through `plain_spaces`.
STAMP = rf"(?i:{_DATE}{_GAP}{_CLOCK_AFTER_DATE}{_ZONE}|(?:{_NEAR_DAY}{_GAP})?{_CLOCK}(?:,? {_DATE})?)"
_DATE_IN_STAMP = re.compile(rf"^{_DATE}|(?<= ){_DATE}$", flags=re.IGNORECASE)
_CLOCK_IN_STAMP = re.compile(r"(\d\d?)(?:[:.]| h )(\d\d)(?:[:.](\d\d)(?!\d))?")
_HALF_IN_STAMP = re.compile(rf"(?<![^\W\d])(?:({_MORNING})|{_AFTERNOON})(?![^\W\d])", flags=re.IGNORECASE)
_SPACES_AND_MARKS = str.maketrans("\xa0\u202f\u2009", "   ", "\u200e\u200f\u202a\u202b\u202c\u2066\u2068\u2069\ufeff")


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
