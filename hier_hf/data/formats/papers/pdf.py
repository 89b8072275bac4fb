"""Papers in PDF. Text is taken in the order in which it was set, which keeps columns apart."""

import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from ....models.common.errors import InputError
from ....models.common.records import Record
from ....models.common.sentences import Block, collapse
from ....models.section_led.plain_papers import paper_of_blocks, paper_of_text
from ....models.section_led.roles import plain_heading
from ...io.reading import Format, Reading, WithPlace
from ...io.source import Source

_CAPTION = re.compile(r"(Figure|Fig\.|Table) \d+[:.]")
_SMALL_PRINT, _TITLE_PRINT = 0.85, 1.15
_PARAGRAPH_GAP = 1.7
_OPENING_HEADINGS = ("introduction", "background")
# These are often set in another style than the sections' headings.
_OUTER_HEADINGS = ("Abstract", "ABSTRACT", "References", "REFERENCES", "Acknowledgments", "Acknowledgements")


class _Line(NamedTuple):
    text: str
    font: str
    size: float
    top: float
    is_monospaced: bool

    @property
    def style(self) -> tuple[str, float]:
        return self.font, self.size


def read_pdf(source: Source, reading: Reading) -> Iterator[WithPlace]:
    pages = _pages(source.whole_bytes())
    letters: Counter[tuple[tuple[str, float], bool]] = Counter()
    for line in (line for page in pages for line in page):
        letters[line.style, line.is_monospaced] += len(line.text)
    if not letters:
        raise InputError("the PDF holds no text, and may be a scan. Run text recognition on it first.")
    body, is_typescript = letters.most_common(1)[0][0]
    largest = max((line.size for line in pages[0]), default=0)
    title = [line for line in pages[0] if line.size == largest >= _TITLE_PRINT * body[1]]

    # Running heads and page numbers stand first or last on a page, and recur but for their digits.
    edges = Counter(_without_digits(line) for page in pages for line in {*page[:1], *page[-1:]})
    lines = [
        line
        for page in pages
        for line in page
        if line not in title
        and line.size >= _SMALL_PRINT * body[1]
        and (is_typescript or not line.is_monospaced)
        and re.search(r"[^\W\d_]{2}", line.text)
        and not (line in (page[0], page[-1]) and edges[_without_digits(line)] > max(1, len(pages) // 3))
    ]
    paper = _paper_of_lines(lines, body)
    yield "", {"id": source.file_name, **paper, "title": " ".join(line.text for line in title) or paper["title"]}


def _paper_of_lines(lines: list[_Line], body: tuple[str, float]) -> Record:
    """Where the introduction's heading has a style of its own, that tells the headings. Elsewhere their words do."""
    openings = (line.style for line in lines if plain_heading(line.text) in _OPENING_HEADINGS)
    heading = next((style for style in openings if style != body), None)
    blocks: list[Block] = []
    for level, text in _blocks(lines, heading):
        if blocks and not level and re.search(r"[a-z]-$", blocks[-1][1]) and re.match("[a-z]", text):
            blocks[-1] = blocks[-1][0], f"{blocks[-1][1]}\n{text}"
        elif not _CAPTION.match(text):
            blocks.append((level, text))
    blocks = [(level, re.sub(r"(?<=[a-z])-\n(?=[a-z])", "", text)) for level, text in blocks]
    if heading is None:
        return paper_of_text("\n\n".join(text for _, text in blocks))
    return paper_of_blocks([(level, collapse(text)) for level, text in blocks], title="")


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
        chars = [char for word in row for char in word["chars"]]
        font, size = Counter((char["fontname"], round(char["size"], 1)) for char in chars).most_common(1)[0][0]
        widths = {char["text"]: round(char["width"], 1) for char in chars if char["text"].isalpha()}
        text = unicodedata.normalize("NFKC", re.sub(r"\(cid:\d+\)", "", " ".join(word["text"] for word in row)))
        # Chinese and Japanese are of one width too, and a few letters may be so by chance.
        is_monospaced = text.isascii() and len(widths) > 3 and len(set(widths.values())) == 1
        yield _Line(text, font, size, row[0]["top"], is_monospaced)


def _blocks(lines: list[_Line], heading: tuple[str, float] | None) -> Iterator[Block]:
    """A block ends where a heading starts or ends, the size changes, or the next line does not follow closely below."""

    def level(line: _Line) -> int:
        return int(line.style == heading or line.text in _OUTER_HEADINGS)

    numbers = [0]
    for above, line in pairwise(lines):
        follows = line.size == above.size and 0 < line.top - above.top < _PARAGRAPH_GAP * line.size
        numbers.append(numbers[-1] + (not follows or level(line) != level(above)))
    for _, group in groupby(zip(numbers, lines, strict=False), key=lambda pair: pair[0]):
        members = [line for _, line in group]
        yield level(members[0]), "\n".join(line.text for line in members)


def _without_digits(line: _Line) -> str:
    return re.sub(r"\d", "", line.text)


FORMAT = Format("pdf", lambda source, reading: source.is_pdf, read_pdf, order=-1)
