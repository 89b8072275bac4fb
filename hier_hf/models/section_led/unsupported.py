"""The numbers and names in a summary that its paper lacks."""

import re
import unicodedata
from decimal import Decimal

from ..common.papers import sentence_spans
from ..common.records import Span

# Digits that follow a letter, as in "CD4" or "PM2.5", are part of a name.
_NUMBER = re.compile(r"(?<![\w.\u00b7])(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:[.\u00b7]\d+)?|\.\d+)")
# In the paper they count wherever they stand. "12,345" may be two numbers, and so may the citation in "shown.3".
_ANY_NUMBER = re.compile(r"\d+(?:[.\u00b7]\d+)?")
_NAME = re.compile(r"(?<!\w)[^\W\d_][^\W_]*")
_UNITS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"),
    *("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_VALUES = {word: value for value, word in enumerate(_UNITS)} | {word: 10 * n for n, word in enumerate(_TENS, 2)}
_DIGIT_WORD = "|".join(_UNITS[1:10])
_BELOW_100 = rf"(?:(?:{'|'.join(_TENS)})(?:[- ](?:{_DIGIT_WORD})\b)?|{'|'.join(_UNITS)})\b"
_SPELT = re.compile(
    rf"\b(?:(?:{_DIGIT_WORD})[- ]hundred\b(?:(?: and)?[- ]{_BELOW_100})?|{_BELOW_100})", flags=re.IGNORECASE
)
# A smaller one that is spelt out, as in "the two groups", mostly counts what the paper lists.
_SMALLEST_SPELT = 10


def unsupported(summary: str, source: str) -> list[str]:
    """Each number and name once, as `summary` writes it and in its order."""
    matches = sorted([*_lacking_numbers(summary, source), *_lacking_names(summary, source)], key=re.Match.start)
    return list(dict.fromkeys(match[0] for match in matches))


def unsupported_numbers(summary: str, source: str) -> list[str]:
    """Numbers are compared by value, so "1,200" is "1200", ".50" is "0.5", and "Forty" is "40". Signs do not count."""
    return [match[0] for match in _lacking_numbers(summary, source)]


def numbers_in(text: str) -> list[tuple[Decimal, Span]]:
    """The value and the place of each number that is written in digits."""
    return [(_value(match[0]), match.span()) for match in _NUMBER.finditer(text)]


def supported_sentences(summary: str, source: str) -> str:
    """`summary` without the sentences that hold a number, or a name with a digit, which `source` lacks."""
    codes = [match for match in _lacking_names(summary, source) if any(map(str.isdigit, match[0]))]
    places = [match.start() for match in [*_lacking_numbers(summary, source), *codes]]
    spans = sentence_spans(summary)
    return " ".join(summary[start:end] for start, end in spans if not any(start <= place < end for place in places))


def _lacking_numbers(summary: str, source: str) -> list[re.Match[str]]:
    known = {_value(number) for pattern in (_NUMBER, _ANY_NUMBER, _SPELT) for number in pattern.findall(source)}
    spelt = [match for match in _SPELT.finditer(summary) if _value(match[0]) >= _SMALLEST_SPELT]
    return [match for match in [*_NUMBER.finditer(summary), *spelt] if _value(match[0]) not in known]


def _value(number: str) -> Decimal:
    if not number[0].isalpha():
        return Decimal(number.replace(",", "").replace("\u00b7", "."))
    total = 0
    for word in re.split("[- ]", number.lower()):
        total = 100 * total if word == "hundred" else total + _VALUES.get(word, 0)
    return Decimal(total)


def _lacking_names(summary: str, source: str) -> list[re.Match[str]]:
    """A name is a word with a digit or a capital, unless that capital only opens a sentence or follows a colon."""
    known = set(map(_plain, _NAME.findall(source)))
    openings = {start for start, _ in sentence_spans(summary)}
    openings |= {match.end() for match in re.finditer(r"[.:!?]\s+", summary)}
    return [
        match
        for match in _NAME.finditer(summary)
        if any(letter.isupper() or letter.isdigit() for letter in match[0][match.start() in openings :])
        and _plain(match[0]) not in known
    ]


def _plain(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold().removesuffix("s")
