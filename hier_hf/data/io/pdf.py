"""What a PDF's pages show: their words, turned upright, with what was typed into a form, and their ruled tables."""

import io
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import groupby
from typing import Any

from ...models.common.errors import InputError, require
from .blocks import Block
from .pdf_layout import (
    Line,
    Word,
    Words,
    blocks_of,
    line_of,
    lines_of,
    text_of_words,
    with_relative_widths,
    without_line_numbers,
)
from .source import Source

_MOST_ON_A_PAGE = 200_000  # pdfplumber holds about 2 kB for each character of a page.
_MOST_RULES = 2000  # More than these make a drawing, and the search for tables is quadratic in them.
_WORDS_IN_A_CELL = 150
_STREAM = re.compile(rb"(?<!end)stream\r?\n")


def pdf_blocks(source: Source) -> list[Block]:
    return list(blocks_of(list(without_running_heads(pdf_pages(source)))))


def pdf_pages(source: Source) -> list[list[Line]]:
    require("reading PDF", "pdfplumber")
    import pdfplumber

    content = source.whole_bytes()
    content = content[max(0, content.find(b"%PDF-", 0, 1024)) :]
    try:
        _check_sizes(content, source)
        with pdfplumber.open(io.BytesIO(content)) as pdf:
            pages = [_lines(_upright(page), source) for page in pdf.pages]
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
        yield from (
            line
            for line in page
            if line.cells or line not in (page[0], page[-1]) or edges[_without_digits(line)] <= often
        )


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


def _upright(page: Any) -> Any:
    """The page, turned so that most of its text runs from left to right."""
    turns = Counter(round(math.atan2(char["matrix"][1], char["matrix"][0]) / (math.pi / 2)) % 4 for char in page.chars)
    if not (turn := max(turns, key=turns.__getitem__, default=0)):
        return page
    page.close()
    page.page_obj.rotate = page.page_obj.attrs["Rotate"] = (page.rotation + 90 * turn) % 360
    return type(page)(page.pdf, page.page_obj, page.page_number)


def _lines(page: Any, source: Source) -> list[Line]:
    found = page.extract_words(use_text_flow=True, x_tolerance_ratio=0.15, return_chars=True, extra_attrs=["size"])
    words = without_line_numbers(_without_struck([word for word in found if word["upright"]], page, source))
    tables = [
        table for table in (page.find_tables() if len(page.edges) < _MOST_RULES else []) if _is_table(table, words)
    ]
    for value in _typed_words(page):
        _insert(value, words, keeps_place=any(_is_inside(value, table.bbox) for table in tables))
    page.close()

    lines: list[Line] = []
    owners = [next((table for table in tables if _is_inside(word, table.bbox)), None) for word in words]
    for table, run in groupby(zip(owners, words, strict=True), key=lambda pair: pair[0]):
        if table is None:
            lines += lines_of([word for _, word in run], page.page_number)
        elif table in tables:
            tables.remove(table)
            inside = [word for owner, word in zip(owners, words, strict=True) if owner is table]
            lines += _ruled_lines(table, inside, page.page_number)
    return with_relative_widths([line for line in lines if line.text.strip()])


def _is_inside(word: Word, box: tuple[float, float, float, float]) -> bool:
    return box[0] <= (word["x0"] + word["x1"]) / 2 < box[2] and box[1] <= (word["top"] + word["bottom"]) / 2 < box[3]


def _is_table(table: Any, words: Words) -> bool:
    """Rules may also frame a page, or a chart."""
    inside = [word for word in words if _is_inside(word, table.bbox)]
    sizes = [sum(_is_inside(word, cell) for word in inside) for cell in table.cells]
    has_grid = len(table.rows) > 1 and len(table.columns) > 1
    return has_grid and max(sizes) < _WORDS_IN_A_CELL and sum(map(bool, sizes)) > max(1, len(sizes) / 4)


def _ruled_lines(table: Any, words: Words, page: int) -> Iterator[Line]:
    """A merged cell stands in each of the places that it covers."""
    held = {cell: [word for word in words if _is_inside(word, cell)] for cell in table.cells}
    lefts = sorted({cell[0] for cell in held})
    for top in sorted({cell[1] for cell in held}):
        level = [cell for cell in held if cell[1] <= top < cell[3]]
        row = [next((held[cell] for cell in level if cell[0] <= left < cell[2]), []) for left in lefts]
        if any(row):
            yield line_of([word for cell in row for word in cell], page, list(map(text_of_words, row)))


def _without_struck(words: Words, page: Any, source: Source) -> Words:
    """A word is struck where a thin line, about as long as the text under it, runs through its middle."""
    strokes = [one for one in [*page.lines, *page.rects][:_MOST_RULES] if one["height"] < 1.5 and one["width"] > 3]
    for mark in (one for one in page.annots if _name(one["data"].get("Subtype")) == "StrikeOut"):
        strokes += [mark] if mark["height"] < 30 else []
    struck = set[int]()
    for stroke in strokes:
        middle = (stroke["top"] + stroke["bottom"]) / 2
        crossed = [
            word
            for word in words
            if 0.3 < (middle - word["top"]) / (word["height"] or 1) < 0.7
            and stroke["x0"] - 2 < word["x0"] < word["x1"] < stroke["x1"] + word["height"] / 2
        ]
        if crossed and sum(word["width"] for word in crossed) > 0.6 * stroke["width"]:
            source.counts["pieces of struck text, left out"] += 1
            struck.update(map(id, crossed))
    return [word for word in words if id(word) not in struck]


def _typed_words(page: Any) -> Iterator[Word]:
    """The values of a form's fields, and text that was typed onto the page."""
    from pdfminer.pdftypes import resolve1
    from pdfminer.utils import decode_text

    for annotation in page.annots:
        field = (resolve1(annotation["data"].get("Parent")) or {}) | annotation["data"]
        value = resolve1(field.get("Contents" if _name(field.get("Subtype")) == "FreeText" else "V"))
        if _name(field.get("FT")) == "Btn" and not field.get("Ff", 0) & 1 << 16:  # That bit marks a push button.
            value = "☐" if _name(field.get("AS", value)) in ("Off", None) else "☒"
        text = " ".join(
            (decode_text(value) if isinstance(value, bytes) else value if isinstance(value, str) else "").split()
        )
        if text and not field.get("F", 0) & 2:  # That bit hides it.
            char = {"text": "", "fontname": "", "size": 10, "width": 0}
            yield {**annotation, "text": text, "height": min(annotation["height"], 10), "chars": [char], "typed": True}


def _name(value: Any) -> str | None:
    return getattr(value, "name", None)


def _insert(value: Word, words: Words, keeps_place: bool) -> None:
    """Put a value beside its label: a check box before the words on its right, and any other after those before it."""
    beside = [word for word in words if value["top"] - 2 < (word["top"] + word["bottom"]) / 2 < value["bottom"] + 2]
    right = [word for word in beside if 0 < word["x0"] - value["x0"] < value["width"] + 25]
    left = [word for word in beside if word["x0"] < value["x0"]]
    above = [
        word for word in words if 0 < value["top"] - word["top"] < 40 and value["x0"] - 20 < word["x0"] < value["x1"]
    ]
    if is_box := bool(value["text"] in "☐☒" and right):
        label = min(right, key=lambda word: word["x0"])
    elif left or above:
        label = max(left or above, key=lambda word: (0 if left else round(word["top"]), word["x0"]))
    else:
        words.append(value)
        return
    if not keeps_place:
        x = label["x0"] - 3 if is_box else label["x1"] + 3
        value |= {"x0": x, "x1": x, **{key: label[key] for key in ("top", "bottom", "height", "chars")}}
    words.insert(next(at for at, word in enumerate(words) if word is label) + (not is_box), value)


def _without_digits(line: Line) -> str:
    return re.sub(r"\d", "", line.text)
