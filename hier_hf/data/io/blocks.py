"""The one model of a document: blocks of plain text, in the order in which a person reads them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import PurePath
from typing import Literal, NamedTuple

from ...models.common.documents import Part
from ...models.common.sentences import collapse

Kind = Literal["title", "heading", "abstract", "paragraph", "row", "note", "caption", "code", "front", "reference"]

_AS_SUPERSCRIPT = str.maketrans("0123456789+-\u2212\u2013n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻ⁿ")
_JOINS = re.compile(r"st|nd|rd|th|e|er|re|[oaºª°®™©]|TM")
_BASE = re.compile(
    r"(?<![\d.,$£€¥])\d{1,2}$|(?<![^\W\d_])([kcdmnµμ]?m|ft|yd|[a-zA-Z\u03b1-\u03c9]|kg)$|\w\)$(?<=[\dxy]\))"
)
_POWER = re.compile(r"\d+(\.\d+)?|[a-z]")
_SIGNED = re.compile(r"[-+\u2212\u2013]\s?[\d.]+|\d?[-+\u2212]")
_UNPUNCTUATED = re.compile(r"[^\n]{1,80}(?<![.!;,\"'\u201d\u3002])")
_PLAIN_HEADING = re.compile(r"(\d+(\.\d+)*\.? )?[^\W\d_a-z][^:$£€%|\t]*")
_UNDERLINED = re.compile(r"\n[=-]{3,}[ \t]*(?=\n|$)")
_REFERENCES = re.compile(r"(?i)[\d. ]*(references?( list)?|bibliography|works cited|literature cited)[.:]?")
_YEAR = re.compile(r"\b(1[89]|20)\d\d[a-z]?\b")
_HEADING_WORDS, _HEADINGS_IN_A_PATH, _LONGEST_HEADER = 9, 3, 80


class Block(NamedTuple):
    """`level` is a heading's depth, from 1. A "row" is a table's, and "front" an author, a date or the contents."""

    text: str
    kind: Kind = "paragraph"
    level: int = 0
    page: int | None = None


def text_of(blocks: Iterable[Block]) -> str:
    return "\n\n".join(block.text for block in blocks)


def joined(pieces: Iterable[tuple[str, bool]]) -> str:
    """The text of pieces, each with whether it is raised. A power stays one, and the mark of a note goes."""
    parts = [""]
    for is_raised, run in groupby(pieces, key=itemgetter(1)):
        text = "".join(piece for piece, _ in run)
        parts.append(_raised(parts[-1][-12:], text.strip()) + text[len(text.rstrip()) :] if is_raised else text)
    return "".join(parts)


def _raised(before: str, mark: str) -> str:
    """After a word, a price or a year, a raised number is a note's mark. After a unit or a small number, a power."""
    if len(mark) > 12 or (_JOINS.fullmatch(mark) and (before[-1:].isdigit() or not mark.isalpha() or mark == "TM")):
        return mark
    if not (_SIGNED.fullmatch(mark) or (_POWER.fullmatch(mark) and _BASE.search(before))):
        return ""
    power = mark.replace(" ", "").translate(_AS_SUPERSCRIPT)
    return f"^{mark}" if re.search("[a-z.]", power) else power


def table_rows(rows: Sequence[Sequence[str]], headers: int = 0) -> Iterator[str]:
    """Each row as "Van: Granite; Deposit: £400". `headers` is how many are marked as such; of none, that is guessed."""
    if not 0 < headers < len(rows):
        captions = next((index for index, row in enumerate(rows) if len(set(row)) > 1), 0)
        yield from (row[0] for row in rows[:captions])
        rows = rows[captions:]
        headers = int(_has_header(rows))
    names = [
        " ".join(dict.fromkeys(filter(None, column)))[:_LONGEST_HEADER] for column in zip(*rows[:headers], strict=False)
    ]
    for row in rows[headers:]:
        if not headers or (len(row) > 1 and len(set(row)) == 1):
            label, *values = [cell for cell, _ in groupby(row) if cell] or [""]
            yield f"{label.removesuffix(':')}: {'; '.join(values)}" if values else label
        elif row != rows[0]:
            pairs = dict.fromkeys(zip([*names, *[""] * (len(row) - len(names))], row, strict=False))
            yield "; ".join(f"{name.removesuffix(':')}: {cell}" if name else cell for name, cell in pairs if cell)


def _has_header(rows: Sequence[Sequence[str]]) -> bool:
    """Two columns may be labels and their values. Those are told by values that are of unlike sorts."""
    if len(rows) < 2 or any(cell.endswith(":") for cell in rows[0]):
        return False
    if len(rows[0]) > 2:
        return not any(re.fullmatch(r"[\W\d]*\d\W*", cell) and not _YEAR.match(cell) for cell in rows[0])
    first, *others = (bool(re.search(r"\d", row[-1])) for row in rows)
    return not first and all(others)


def plain_blocks(text: str) -> list[Block]:
    """The paragraphs of a text file. A short first line over a much longer one stands apart."""
    blocks: list[Block] = []
    for paragraph in re.split(r"\n\s*\n", _UNDERLINED.sub("\n", "\n".join(text.splitlines()))):
        first, _, rest = paragraph.strip().partition("\n")
        stands_apart = _may_be_heading(first.strip()) and len(first) < 0.6 * len(rest.partition("\n")[0])
        blocks += map(Block, [first.strip(), rest] if stands_apart and not rest[0].islower() else [paragraph.strip()])
    return [block for block in blocks if block.text]


def parts_of(blocks: Sequence[Block], file_name: str) -> list[Part]:
    """What questions read: the text under each heading and on each page, without headings, contents or references."""
    name, path, placed = re.sub(r"[_\s-]+", " ", PurePath(file_name).name.partition(".")[0]), dict[int, str](), []
    for block in _with_references(blocks if any(block.level for block in blocks) else _with_headings(blocks)):
        if block.kind in ("title", "heading"):
            path = {level: text for level, text in path.items() if level < block.level}
            path[block.level] = collapse(block.text)
        elif block.kind not in ("front", "reference"):
            placed.append(((tuple(path.values()), block.page), block.text))
    return [
        {
            "text": "\n\n".join(text for _, text in own),
            "heading": headings[-1] if headings else "",
            "subject": _subject(name, headings),
            "page": page or 0,
        }
        for (headings, page), own in groupby(placed, key=itemgetter(0))
    ]


def _subject(name: str, headings: Sequence[str]) -> str:
    """The headings above a text, after the file's name if that adds a word."""
    path = [*headings[:1], *headings[1:][1 - _HEADINGS_IN_A_PATH :]]
    adds_a_word = any(word not in " ".join(path).casefold() for word in re.findall(r"[^\W\d_]{3,}", name.casefold()))
    return ": ".join([name, *path] if adds_a_word else path)[-200:]


def _may_be_heading(text: str) -> bool:
    return (
        bool(_UNPUNCTUATED.fullmatch(text) and _PLAIN_HEADING.fullmatch(text)) and len(text.split()) <= _HEADING_WORDS
    )


def _with_headings(blocks: Sequence[Block]) -> Iterator[Block]:
    """Where none is marked, a heading is a short line before a sentence. Several such lines in a row are a list."""
    short = [block.kind == "paragraph" and _may_be_heading(block.text) for block in blocks]
    for index, block in enumerate(blocks):
        opens = index + 1 < len(blocks) and not _UNPUNCTUATED.fullmatch(blocks[index + 1].text)
        if short[index] and opens and (index < 2 or not short[index - 1]):
            yield block._replace(kind="heading", level=1 + bool(index))
        elif index == 0 and short[:2] == [True, True] and short[2:3] == [False]:
            yield block._replace(kind="title")
        else:
            yield block


def _with_references(blocks: Iterable[Block]) -> Iterator[Block]:
    """A section of that name holds references if it is full of years. In a staff handbook, it may be about referees."""
    follows_name = False
    for is_heading, run in groupby(blocks, key=lambda block: block.kind == "heading"):
        own = list(run)
        cites = follows_name and len(_YEAR.findall(text := text_of(own))) > len(text) / 600
        yield from (block._replace(kind="reference") if cites else block for block in own)
        follows_name = is_heading and bool(_REFERENCES.fullmatch(own[-1].text))
