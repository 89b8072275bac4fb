"""Papers in PDF. Text is taken in the order in which it was set, which keeps columns apart."""

import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from ..models.common.errors import InputError
from ..models.section_led.plain_papers import paper_of_text
from .reading import Placed, Reading
from .source import Source

_CAPTION = re.compile(r"(Figure|Fig\.|Table) \d+[:.]")
_SMALL_PRINT, _TITLE_PRINT = 0.85, 1.15
_PARAGRAPH_GAP = 1.7


class _Line(NamedTuple):
    text: str
    size: float
    top: float


def read_pdf(source: Source, reading: Reading) -> Iterator[Placed]:
    pages = _pages(source.whole_bytes())
    sizes: Counter[float] = Counter()
    for line in (line for page in pages for line in page):
        sizes[line.size] += len(line.text)
    if not sizes:
        raise InputError("the PDF holds no text, and may be a scan. Run text recognition on it first.")
    usual, largest = sizes.most_common(1)[0][0], max((line.size for line in pages[0]), default=0)
    title = [line for line in pages[0] if line.size == largest >= _TITLE_PRINT * usual]

    # Running heads and page numbers stand first or last on a page, and recur but for their digits.
    edges = Counter(_without_digits(line) for page in pages for line in {*page[:1], *page[-1:]})
    lines = [
        line
        for page in pages
        for line in page
        if line not in title
        and line.size >= _SMALL_PRINT * usual
        and re.search(r"[^\W\d_]{2}", line.text)
        and not (line in (page[0], page[-1]) and edges[_without_digits(line)] > max(1, len(pages) // 3))
    ]
    paragraphs = [text for text in _paragraphs(lines) if not _CAPTION.match(text)]
    paper = paper_of_text(re.sub(r"(?<=[a-z])-\n+(?=[a-z])", "", "\n\n".join(paragraphs)))
    yield "", {"id": source.file_name, **paper, "title": " ".join(line.text for line in title) or paper["title"]}


def _pages(content: bytes) -> list[list[_Line]]:
    try:
        import pdfplumber
        from pdfplumber.utils.exceptions import MalformedPDFException, PdfminerException
    except ImportError:
        raise InputError("reading PDF needs pdfplumber. Run: pip install pdfplumber") from None
    try:
        with pdfplumber.open(io.BytesIO(content)) as pdf:
            return [list(_lines(page)) for page in pdf.pages]
    except (PdfminerException, MalformedPDFException) as error:
        raise InputError(f"the PDF is damaged or locked ({error}). Save it again, without a password.") from None


def _lines(page: Any) -> Iterator[_Line]:
    words = page.extract_words(use_text_flow=True, x_tolerance_ratio=0.15, return_chars=True)
    page.close()
    rows: list[list[Any]] = []
    for word in (word for word in words if word["upright"]):
        if not rows or abs(word["bottom"] - rows[-1][0]["bottom"]) > 0.6 * max(word["height"], rows[-1][0]["height"]):
            rows.append([])
        rows[-1].append(word)
    for row in rows:
        size = Counter(round(char["size"], 1) for word in row for char in word["chars"]).most_common(1)[0][0]
        text = re.sub(r"\(cid:\d+\)", "", " ".join(word["text"] for word in row))
        yield _Line(unicodedata.normalize("NFKC", text), size, row[0]["top"])


def _paragraphs(lines: list[_Line]) -> Iterator[str]:
    """A paragraph ends where the print changes size, or the next line does not follow closely below."""
    numbers = [0]
    for above, line in pairwise(lines):
        follows = line.size == above.size and 0 < line.top - above.top < _PARAGRAPH_GAP * line.size
        numbers.append(numbers[-1] + (not follows))
    for _, group in groupby(zip(numbers, lines, strict=False), key=lambda pair: pair[0]):
        yield "\n".join(line.text for _, line in group)


def _without_digits(line: _Line) -> str:
    return re.sub(r"\d", "", line.text)
