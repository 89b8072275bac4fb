"""Papers in PDF, whose title and headings are told by how they are set."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

from ....models.common.records import Record
from ....models.common.sentences import Block, collapse
from ....models.section_led.plain_papers import paper_of_blocks, paper_of_text
from ....models.section_led.roles import plain_heading
from ...io.pdf import Line, pdf_blocks, pdf_pages, without_broken_words, without_running_heads
from ...io.reading import Format, Reading, WithPlace
from ...io.source import Source
from .pdf_abstract import OPENING_HEADINGS, unheaded_abstract

_CAPTION = re.compile(r"(Figure|Fig\.|Table) \d+[:.]")
_SMALL_PRINT, _TITLE_PRINT = 0.85, 1.15
_FRONT_PAGES = 2
# These are often set in another style than the sections' headings.
_OUTER_HEADINGS = ("Abstract", "ABSTRACT", "References", "REFERENCES", "Acknowledgments", "Acknowledgements")


def read_pdf(source: Source, reading: Reading) -> Iterator[WithPlace]:
    pages = pdf_pages(source)
    letters: Counter[tuple[tuple[str, float], bool]] = Counter()
    for line in (line for page in pages for line in page):
        letters[line.style, line.is_monospaced] += len(line.text)
    body, is_typescript = letters.most_common(1)[0][0]
    largest = max((line.size for line in pages[0]), default=0)
    title = [line for line in pages[0] if line.size == largest >= _TITLE_PRINT * body[1]]

    lines = [
        line
        for line in without_running_heads(pages)
        if line not in title and (is_typescript or not line.is_monospaced) and re.search(r"[^\W\d_]{2}", line.text)
    ]
    first_pages = {line for page in pages[:_FRONT_PAGES] for line in page}
    abstract, start = unheaded_abstract(list(takewhile(first_pages.__contains__, lines)), body) or (None, 0)
    paper = _paper_of_lines([line for line in lines[start:] if line.size >= _SMALL_PRINT * body[1]], body)
    if abstract:
        reading.counts["abstracts without a heading, told by their place"] += 1
        paper["summary"] = abstract
    yield "", {"id": source.file_name, **paper, "title": " ".join(line.text for line in title) or paper["title"]}


def _paper_of_lines(lines: list[Line], body: tuple[str, float]) -> Record:
    """Where the introduction's heading has a style of its own, that tells the headings. Elsewhere their words do."""
    openings = (line.style for line in lines if plain_heading(line.text) in OPENING_HEADINGS)
    heading = next((style for style in openings if style != body), None)
    blocks: list[Block] = []
    for level, text in pdf_blocks(lines, lambda line: line.style == heading or line.text in _OUTER_HEADINGS):
        if blocks and not level and re.search(r"[a-z]-$", blocks[-1][1]) and re.match("[a-z]", text):
            blocks[-1] = blocks[-1][0], f"{blocks[-1][1]}\n{text}"
        elif not _CAPTION.match(text):
            blocks.append((level, text))
    blocks = [(level, without_broken_words(text)) for level, text in blocks]
    if heading is None:
        return paper_of_text("\n\n".join(text for _, text in blocks))
    return paper_of_blocks([(level, collapse(text)) for level, text in blocks], title="")


FORMAT = Format("pdf", lambda source, reading: source.container == "pdf", read_pdf, order=-1)
