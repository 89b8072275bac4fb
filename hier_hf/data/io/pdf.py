"""A PDF's lines and paragraphs. Text is taken in the order in which it was set, which keeps columns apart."""

import io
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from ...models.common.errors import InputError, require
from ...models.common.sentences import Block
from .source import Source

_PARAGRAPH_GAP = 1.7
_MOST_ON_A_PAGE = 200_000  # pdfplumber holds about 2 kB for each character of a page.
_STREAM = re.compile(rb"(?<!end)stream\r?\n")


class Line(NamedTuple):
    text: str
    font: str
    size: float
    top: float
    is_monospaced: bool

    @property
    def style(self) -> tuple[str, float]:
        return self.font, self.size


def pdf_pages(source: Source) -> list[list[Line]]:
    require("reading PDF", "pdfplumber")
    import pdfplumber

    content = source.whole_bytes()
    try:
        _check_sizes(content, source)
        with pdfplumber.open(io.BytesIO(content)) as pdf:
            pages = [list(_lines(page)) for page in pdf.pages]
    except (InputError, MemoryError):
        raise
    except Exception as error:  # On a damaged file, pdfminer raises errors of every kind.
        raise InputError(f"the PDF is damaged or locked ({error}). Save it again, without a password.") from None
    if not any(pages):
        raise InputError("the PDF holds no text, and may be a scan. Run text recognition on it first.")
    if blank := pages.count([]):
        source.counts["pages of a PDF without text, which may be scans"] += blank
    return pages


def without_running_heads(pages: list[list[Line]]) -> Iterator[Line]:
    """Running heads and page numbers stand first or last on a page, and recur but for their digits."""
    edges = Counter(_without_digits(line) for page in pages for line in {*page[:1], *page[-1:]})
    often = max(1, len(pages) // 3) if pages[1:] else 2
    for page in pages:
        yield from (line for line in page if line not in (page[0], page[-1]) or edges[_without_digits(line)] <= often)


def pdf_blocks(lines: list[Line], is_heading: Callable[[Line], bool] = lambda line: False) -> Iterator[Block]:
    """A block ends where a heading starts or ends, the size changes, or the next line does not follow closely below."""
    numbers = [0]
    for above, line in pairwise(lines):
        follows = line.size == above.size and 0 < line.top - above.top < _PARAGRAPH_GAP * line.size
        numbers.append(numbers[-1] + (not follows or is_heading(line) != is_heading(above)))
    for _, group in groupby(zip(numbers, lines, strict=False), key=lambda pair: pair[0]):
        members = [line for _, line in group]
        yield int(is_heading(members[0])), "\n".join(line.text for line in members)


def without_broken_words(text: str) -> str:
    return re.sub(r"(?<=[a-z])-\n(?=[a-z])", "", text)


def _check_sizes(content: bytes, source: Source) -> None:
    """pdfplumber is slow and holds what it unpacks. So zlib measures the streams first, and PDFium the text."""
    import pypdfium2

    size = 0
    for match in _STREAM.finditer(content):
        if b"/Image" in content[max(0, match.start() - 400) : match.start()].rpartition(b" obj")[2]:
            continue
        stream = zlib.decompressobj()
        with suppress(zlib.error):
            for start in range(match.end(), len(content), 4096):
                source.check_markup(size := size + len(stream.decompress(content[start : start + 4096])))
                if stream.eof:
                    break
    characters = 0
    with suppress(pypdfium2.PdfiumError), closing(pypdfium2.PdfDocument(content)) as pdf:
        for number, page in enumerate(pdf, 1):
            if (count := page.get_textpage().count_chars()) > _MOST_ON_A_PAGE:
                raise InputError(f"page {number} of the PDF has {count:,} characters. Save its text as a text file.")
            source.check_characters(characters := characters + count)
            page.close()


def _lines(page: Any) -> Iterator[Line]:
    words = page.extract_words(use_text_flow=True, x_tolerance_ratio=0.15, return_chars=True)
    page.close()
    rows: list[list[Any]] = []
    for word in (word for word in words if word["upright"]):
        if not rows or abs(word["bottom"] - rows[-1][0]["bottom"]) > 0.6 * max(word["height"], rows[-1][0]["height"]):
            rows.append([])
        rows[-1].append(word)
    for row in rows:
        chars = [char for word in row for char in word["chars"]]
        font, size = Counter((char["fontname"], round(char["size"], 1)) for char in chars).most_common(1)[0][0]
        widths = {char["text"]: round(char["width"], 1) for char in chars if char["text"].isalpha()}
        text = unicodedata.normalize("NFKC", re.sub(r"\(cid:\d+\)", "", " ".join(word["text"] for word in row)))
        # Chinese and Japanese are of one width too, and a few letters may be so by chance.
        is_monospaced = text.isascii() and len(widths) > 3 and len(set(widths.values())) == 1
        yield Line(text, font, size, row[0]["top"], is_monospaced)


def _without_digits(line: Line) -> str:
    return re.sub(r"\d", "", line.text)
