"""From where a PDF's words stand to lines, columns, tables and paragraphs.

Words are taken in the order in which they were set, which mostly keeps columns apart. Where it does not, and in a table
without rules, a gutter runs down between the words of several rows.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from statistics import fmean, median
from typing import Any, NamedTuple

from .blocks import Block, joined, table_rows

Word = dict[str, Any]
Words = list[Word]

_PARAGRAPH_GAP, _DOUBLE_SPACING = 1.7, 3.0
_FULL_LINE, _SHORT_LINE = 0.8, 0.6
_HEADING_PRINT, _SMALL_PRINT, _HEADING_WORDS = 1.12, 0.85, 14
_LIST_MARK = re.compile(r"[^\w\s$£€]|\(?(\d+|[a-z]|[ivx]+)[.)]|\d+(\.\d+)+\.?|\[\d+\]")
_BULLET = re.compile(r"[•◦▪‣●■\uf0a7\uf0b7]\s*")
# NFKC undoes ligatures and presentation forms, and would also make "10⁶" into "106".
_TO_NORMALISE = re.compile(r"[^²³¹\u2070-\u209f¼-¾\u2150-\u215f™]+")


class Line(NamedTuple):
    """`cells` are those of a table's row. `width` is its share of the widest line that starts where it does."""

    text: str
    font: str
    size: float
    top: float
    left: float
    width: float
    is_monospaced: bool
    page: int
    cells: tuple[str, ...] = ()

    @property
    def style(self) -> tuple[str, float]:
        return self.font, self.size


def rows_of(words: Words) -> list[Words]:
    rows: list[Words] = []
    for word in words:
        if not rows or abs(word["bottom"] - rows[-1][0]["bottom"]) > 0.6 * max(word["height"], rows[-1][0]["height"]):
            rows.append([])
        rows[-1].append(word)
    return rows


def text_of_words(words: Words) -> str:
    """Of one row or of several, such as those of a cell."""
    return without_broken_words("\n".join(map(_text_of_row, rows_of(words)))).replace("\n", " ")


def without_broken_words(text: str) -> str:
    return re.sub(r"(?<=[a-z])-\n(?=[a-z])", "", text)


def _text_of_row(row: Words) -> str:
    tallest = max(word["height"] for word in row)
    main = max(row, key=lambda word: (word["height"] > 0.9 * tallest, len(word["text"])))
    pieces = []
    for before, word in pairwise([row[0], *row]):
        is_raised = word["height"] < 0.9 * main["height"] and word["bottom"] < main["bottom"] - 0.2 * main["height"]
        if before is not word and abs(word["x0"] - before["x1"]) > 0.12 * main["height"] and not is_raised:
            pieces.append((" ", False))
        pieces.append((re.sub(r"\(cid:\d+\)", "", word["text"]), is_raised))
    return _TO_NORMALISE.sub(lambda run: unicodedata.normalize("NFKC", run[0]), joined(pieces)).strip()


def line_of(words: Words, page: int, cells: Sequence[str] = ()) -> Line:
    chars = [char for word in words for char in word["chars"]]
    font, size = Counter((char["fontname"], round(char["size"], 1)) for char in chars).most_common(1)[0][0]
    widths = {char["text"]: round(char["width"], 1) for char in chars if char["text"].isalpha()}
    text, left = "  ".join(cells) or text_of_words(words), words[0]["x0"]
    # Chinese and Japanese are of one width too, and a few letters may be so by chance.
    is_monospaced = text.isascii() and len(widths) > 3 and len(set(widths.values())) == 1
    return Line(text, font, size, words[0]["top"], left, words[-1]["x1"] - left, is_monospaced, page, tuple(cells))


def lines_of(words: Words, page: int) -> Iterator[Line]:
    """The lines of words that are in no ruled table."""
    rows, start = list(map(_segments, rows_of(words))), 0
    while start < len(rows):
        end, edges = _grid_from(rows, start)
        grid = [
            [[w for part in row if left <= part[0]["x0"] <= right for w in part] for left, right in edges]
            for row in rows[start:end]
        ]
        last_wide = max((at for at, row in enumerate(rows[start:end], 1) if len(row) > 1), default=0)
        if last_wide > 2 and _is_prose(grid):
            yield from (line_of(cell, page) for column in zip(*grid, strict=True) for cell in column if cell)
        elif last_wide > 2 or (last_wide > 1 and len(edges) > 2):
            end = start + last_wide
            yield from _table_lines(grid[:last_wide], page)
        else:
            end, row = start + 1, [word for part in rows[start] for word in part]
            yield line_of(row, page, [text_of_words(row)] if any("typed" in word for word in row) else ())
        start = end


def _segments(row: Words) -> list[Words]:
    """A row's words, parted at wide gaps. The gap after the mark of a list, or before a form's value, is none."""
    parts = [[row[0]]]
    for before, word in pairwise(row):
        follows_mark = before is row[0] and _LIST_MARK.fullmatch(before["text"])
        if word["x0"] - before["x1"] > 1.1 * word["height"] and not (follows_mark or "typed" in word):
            parts.append([])
        parts[-1].append(word)
    return parts


def _grid_from(rows: Sequence[list[Words]], start: int) -> tuple[int, list[tuple[float, float]]]:
    """Where the rows end that share gutters with the one at `start`, and the edges of their columns."""
    edges: list[tuple[float, float]] = []
    for end in range(start, len(rows)):
        merged: list[tuple[float, float]] = []
        for left, right in sorted([*edges, *((part[0]["x0"], part[-1]["x1"]) for part in rows[end])]):
            overlaps = merged and left < merged[-1][1] + 2
            merged.append((merged[-1][0], max(right, merged.pop()[1])) if overlaps else (left, right))
        word = rows[end][0][0]
        is_below = end == start or 0 < word["top"] - rows[end - 1][0][0]["top"] < _DOUBLE_SPACING * word["height"]
        if len(merged) < max(2, len(edges)) or not is_below:
            return end, edges
        edges = merged
    return len(rows), edges


def _is_prose(grid: Sequence[Sequence[Words]]) -> bool:
    """In columns of prose, the lines are long, and many start in the middle of a sentence."""
    columns = [list(filter(None, column)) for column in zip(*grid, strict=True)]
    return all(
        own and fmean(map(len, own)) > 3.5 and fmean(cell[0]["text"][0].islower() for cell in own) > 0.3
        for own in columns
    )


def _table_lines(grid: Sequence[Sequence[Words]], page: int) -> Iterator[Line]:
    """A row whose first cell is empty goes on with the cells above it."""
    rows: list[list[Words]] = []
    for row in grid:
        rows.append([a + b for a, b in zip(rows.pop(), row, strict=True)] if rows and not row[0] else list(row))
    return (line_of([word for cell in row for word in cell], page, list(map(text_of_words, row))) for row in rows)


def without_line_numbers(words: Words) -> Words:
    """Numbers that count up in the left margin: beside nearly every line, or beside every fifth."""
    margin = min((word["x0"] for word in words if not word["text"].isdecimal()), default=0)
    numbers = sorted(
        (w for w in words if w["text"].isdecimal() and w["x1"] < margin and len(w["text"]) < 7), key=lambda w: w["top"]
    )
    steps = {int(below["text"]) - int(above["text"]) for above, below in pairwise(numbers)}
    if len(numbers) < 3 or steps not in ({1}, {5}):
        return words
    known = set(map(id, numbers))
    rest = [word for word in words if id(word) not in known]
    rows = rows_of(rest)
    is_table = median(len(_segments(row)) for row in rows) > 1 and not _is_prose([[row] for row in rows])
    return rest if len(numbers) * max(steps) > 0.8 * len(rows) and not is_table else words


def with_relative_widths(lines: Sequence[Line]) -> list[Line]:
    widest: dict[int, float] = {}
    for line in lines:
        column = int(line.left // 50)
        widest[column] = max(widest.get(column, 1.0), line.width)
    return [
        line._replace(width=line.width / max(widest.get(int(line.left // 50) - at, 1.0) for at in (0, 1)))
        for line in lines
    ]


def paragraphs_of(lines: Sequence[Line], is_heading: Callable[[Line], bool]) -> list[list[Line]]:
    """A heading's lines, a paragraph's, or the rows of one table."""
    gaps = Counter(round(line.top - above.top) for above, line in pairwise(lines) if above.width > _FULL_LINE)
    usual_gap, paragraphs = max(gaps, key=gaps.__getitem__, default=0), [[line] for line in lines[:1]]
    for above, line in pairwise(lines):
        if above.cells or line.cells:
            goes_on = len(above.cells) == len(line.cells) > 1 and line.top - above.top < 12 * line.size
        else:
            goes_on = (
                line.size == above.size and is_heading(line) == is_heading(above) and _follows(above, line, usual_gap)
            )
        if not goes_on:
            paragraphs.append([])
        paragraphs[-1].append(line)
    return paragraphs


def _follows(above: Line, line: Line, usual_gap: float) -> bool:
    gap, is_unfinished = line.top - above.top, not re.search(r"[.!?:]\W?$", above.text)
    if _BULLET.match(line.text) or (above.width < _SHORT_LINE and not line.text[:1].islower()):
        return False
    if 0 < gap < _PARAGRAPH_GAP * line.size:
        return True
    if is_unfinished and line.text[:1].islower() and gap <= 0:  # It goes on in the next column, or on the next page.
        return True
    is_double_spaced = 0 < gap < min(usual_gap + 2, _DOUBLE_SPACING * line.size) and line.left <= above.left + 1
    return is_double_spaced and above.width > _FULL_LINE and is_unfinished


def blocks_of(lines: Sequence[Line]) -> Iterator[Block]:
    """A heading is larger than the body, or bold where that is not. Its level is the rank of its size."""
    letters = Counter[tuple[str, float]]()
    for line in lines:
        letters[line.style] += len(line.text) * (0 if line.cells else 1)
    body_font, body_size = max(letters, key=letters.__getitem__, default=("", 0.0))

    def is_heading(line: Line) -> bool:
        is_bold = "bold" in line.font.lower() and "bold" not in body_font.lower() and line.size >= body_size
        stands_out = is_bold or line.size > _HEADING_PRINT * body_size
        return (
            stands_out and not line.cells and len(line.text.split()) <= _HEADING_WORDS and line.text[-1:] not in ".,;"
        )

    sizes = sorted({line.size for line in lines if is_heading(line)}, reverse=True)
    for own in paragraphs_of(lines, is_heading):
        first = own[0]
        text = without_broken_words("\n".join(line.text for line in own)).replace("\n", " ")
        if len(first.cells) > 1:
            yield from _row_blocks(own)
        elif is_heading(first) and len(own) < 4:
            yield Block(text, "heading", sizes.index(first.size) + 1, first.page)
        elif text := _BULLET.sub("", text, count=1) if _BULLET.match(text) else text:
            yield Block(text, "note" if first.size < _SMALL_PRINT * body_size else "paragraph", 0, first.page)


def _row_blocks(lines: Sequence[Line]) -> Iterator[Block]:
    """A table that runs over several pages keeps its header, whether or not each page repeats that."""
    first = lines[0]
    rows = [line for line in lines if line is first or line.cells != first.cells]
    headers = next((count for count, row in enumerate(rows) if "bold" not in row.font.lower()), 0)
    texts = list(table_rows([row.cells for row in rows], headers))
    return (Block(text, "row", 0, row.page) for text, row in zip(texts, rows[-len(texts) :], strict=False) if text)
