"""Papers in PDF, whose title, abstract and headings are told by where they stand and how they are set."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

from ....models.common.papers import paper_of_blocks, paper_of_text, plain_heading
from ....models.common.records import Record
from ....models.common.sentences import Block, collapse
from ...io.pdf import pdf_pages, without_running_heads
from ...io.pdf_layout import Line, blocks_of, paragraphs_of, without_broken_words
from ...io.reading import Format, LocatedRecord, ReadContext
from ...io.source import Source
from .text import tables_of

OPENING_HEADINGS = ("introduction", "background")
_HEADED = re.compile(r"\s*(Abstract|ABSTRACT)\s*($|[:.\u2013\u2014-])")
_OTHER_HEADING = re.compile(r"(summary|a ?b ?s ?t ?r ?a ?c ?t)[:.]?", re.IGNORECASE)
_OTHER_OPENING = re.compile(r"(Summary|SUMMARY)[:.]\s+|(Abstract|ABSTRACT)\s+(?=[A-Z])")
_NOTICE = re.compile(
    r"\u00a9|\bcopyright\b|creative commons|permission to (make|copy)|correspond(ence to|ing author)|\w@\w|^key ?words",
    re.IGNORECASE,
)
_FEWEST_WORDS, _MOST_WORDS = 25, 600
_LOWER_CASE_SHARE = 0.6

_CAPTION = re.compile(r"(Figure|Fig\.|Table) \d+[:.]")
_SMALL_PRINT, _TITLE_PRINT = 0.85, 1.15
_FRONT_PAGES = 2
# These are often set in another style than the sections' headings.
_OUTER_HEADINGS = ("Abstract", "ABSTRACT", "References", "REFERENCES", "Acknowledgments", "Acknowledgements")


def unheaded_abstract(lines: list[Line], body: tuple[str, float]) -> tuple[str, int] | None:
    """Among the lines of the first pages, the abstract and the index of the line with which the body starts.

    Before a heading such as "Introduction", it is the prose that is set like the longest paragraph there. Where the
    body opens without a heading, it is the first prose, if that is set otherwise than the body.
    """
    opening = next((index for index, line in enumerate(lines) if plain_heading(line.text) in OPENING_HEADINGS), None)
    front = lines[:opening]
    if not front or any(_HEADED.match(line.text) for line in front):
        return None
    paragraphs, end = [], 0
    for members in paragraphs_of(front, lambda line: bool(_OTHER_HEADING.fullmatch(line.text))):
        end += len(members)
        if opening is None:  # A bold abstract may lie close above the body, and have its size.
            count = next((index for index, line in enumerate(members) if line.style == body), len(members)) or None
            members, last = members[:count], end - len(members) + len(members[:count])
        else:
            last = opening
        words = collapse(without_broken_words("\n".join(line.text for line in members)))
        if _is_prose(words):
            paragraphs.append((words, members[len(members) // 2].style, last))
    if not paragraphs:
        return None
    if opening is None:
        kept = [paragraphs[0]] if paragraphs[0][1] != body else []
    else:
        _, style, _ = max(paragraphs, key=lambda paragraph: len(paragraph[0]))
        kept = [paragraph for paragraph in paragraphs if paragraph[1] == style]
    abstract = " ".join(words for words, _, _ in kept)
    label = _OTHER_OPENING.match(abstract)
    return (abstract[label.end() if label else 0 :], kept[0][2]) if 0 < len(abstract.split()) <= _MOST_WORDS else None


def _is_prose(text: str) -> bool:
    """Authors and addresses are mostly capitals. A notice may also close an abstract, so only its start counts."""
    words = text.split()
    is_running = sum(word[0].islower() for word in words) >= _LOWER_CASE_SHARE * len(words)
    return len(words) >= _FEWEST_WORDS and is_running and not _NOTICE.search(text[: len(text) // 2])


def read_pdf(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    pages = pdf_pages(source)
    letters: Counter[tuple[tuple[str, float], bool]] = Counter()
    for line in (line for page in pages for line in page):
        letters[line.style, line.is_monospaced] += len(line.text)
    body, is_typescript = letters.most_common(1)[0][0]
    largest = max((line.size for line in pages[0]), default=0)
    title = [line for line in pages[0] if line.size == largest >= _TITLE_PRINT * body[1]]

    kept = list(without_running_heads(pages))
    lines = [
        line
        for line in kept
        if line not in title
        and not line.cells
        and (is_typescript or not line.is_monospaced)
        and re.search(r"[^\W\d_]{2}", line.text)
    ]
    first_pages = {line for page in pages[:_FRONT_PAGES] for line in page}
    abstract, start = unheaded_abstract(list(takewhile(first_pages.__contains__, lines)), body) or (None, 0)
    paper = _paper_of_lines([line for line in lines[start:] if line.size >= _SMALL_PRINT * body[1]], body)
    paper |= tables_of(list(blocks_of(kept)))
    if abstract:
        reading.counts["abstracts without a heading, told by their place"] += 1
        paper["summary"] = abstract
    yield "", {"id": source.file_name, **paper, "title": " ".join(line.text for line in title) or paper["title"]}


def _paper_of_lines(lines: list[Line], body: tuple[str, float]) -> Record:
    """Where the introduction's heading has a style of its own, that tells the headings. Elsewhere their words do."""
    openings = (line.style for line in lines if plain_heading(line.text) in OPENING_HEADINGS)
    heading = next((style for style in openings if style != body), None)
    blocks: list[Block] = []

    def is_heading(line: Line) -> bool:
        return line.style == heading or line.text in _OUTER_HEADINGS

    for members in paragraphs_of(lines, is_heading):
        level, text = int(is_heading(members[0])), "\n".join(line.text for line in members)
        if blocks and not level and re.search(r"[a-z]-$", blocks[-1][1]) and re.match("[a-z]", text):
            blocks[-1] = blocks[-1][0], f"{blocks[-1][1]}\n{text}"
        elif not _CAPTION.match(text):
            blocks.append((level, text))
    blocks = [(level, without_broken_words(text)) for level, text in blocks]
    if heading is None:
        return paper_of_text("\n\n".join(text for _, text in blocks))
    return paper_of_blocks([(level, collapse(text)) for level, text in blocks], title="")


PDF = Format("pdf", lambda source, reading: source.container == "pdf", read_pdf, order=-1)
