"""Finding the structure of a paper: in a run of headings and paragraphs, and in plain text."""

import re
from collections.abc import Iterable, Iterator

from ..common.records import Record
from ..common.sentences import Block
from .roles import BOILERPLATE_PATTERN, plain_heading

_NUMBER = re.compile(r"(?:(?P<top>\d{1,2})|[A-Z](?=\.\d))(?P<rest>(?:\.\d{1,2})*)\.?\s+(?=\S)|(?P<roman>[IVX]+)\.\s+")
_USUAL_HEADING = re.compile(
    r"(?:(?:abstract|introduction|background|methods?|methodology|materials|patients|results?|findings|discussion"
    r"|conclusions?|summary|experiments?|evaluation|limitations|appendix|(?:related|future) work)(?: and | & |/|$))+"
)
_RUN_IN_ABSTRACT = re.compile(r"(?:Abstract|ABSTRACT)\s*[:.\u2013\u2014-]\s*(?=\S)")
_APPENDIX = re.compile(r"Appendi|[A-Z]\.? [A-Z]")
_UNDERLINE = re.compile(r"={3,}|-{3,}")
_HEADING_WORDS = 12
_TITLE_WORDS = 30


def paper_of_blocks(blocks: Iterable[Block], title: str | None = None, summary: str | None = None) -> Record:
    """Sections are the headings of the top level. A deeper heading becomes a line of its section's text.

    Where sections are numbered, as in much that was converted from PDF, the numbers tell the depth. Without a `title`,
    a heading that comes first and is no usual one is the title. What stands between it and an abstract is left out.
    """
    blocks = [(level, text) for level, text in _with_abstract_headed(blocks) if text]
    if title is None and blocks and blocks[0][0] and not _is_usual(blocks[0][1]) and not _NUMBER.match(blocks[0][1]):
        title = blocks.pop(0)[1]
    headings = [(index, plain_heading(text)) for index, (level, text) in enumerate(blocks) if level]
    first_usual = next(((index, plain) for index, plain in headings if _is_usual(plain)), (0, ""))
    if first_usual[1] == "abstract":
        del blocks[: first_usual[0]]

    sections: list[tuple[str, list[str]]] = []
    for opens_section, text in _top_headings(blocks):
        if opens_section:
            sections.append((text, []))
        elif sections:
            sections[-1][1].append(text)
        else:
            sections.append(("", [text]))
    body = []
    for heading, paragraphs in sections:
        if plain_heading(heading) == "abstract" and not summary:
            summary = " ".join(paragraphs)
        elif paragraphs:
            body.append({"heading": heading, "text": "\n\n".join(paragraphs)})
    return {"title": title, "sections": body, "summary": summary}


def paper_of_text(text: str) -> Record:
    """A heading is a short line that is a usual one, is numbered in turn, is underlined, or starts with "#"."""
    blocks = list(_blocks_of_lines(text.splitlines()))
    has_headings = any(level for level, _ in blocks)
    if has_headings and not blocks[0][0] and len(blocks[0][1].split()) <= _TITLE_WORDS and blocks[0][1][-1] != ".":
        return paper_of_blocks(blocks[1:], title=blocks[0][1])
    return paper_of_blocks(blocks)


def _is_usual(heading: str) -> bool:
    plain = plain_heading(heading)
    return bool(_USUAL_HEADING.fullmatch(plain) or (len(plain.split()) <= 4 and re.search(BOILERPLATE_PATTERN, plain)))


def _with_abstract_headed(blocks: Iterable[Block]) -> Iterator[Block]:
    for level, text in blocks:
        if match := _RUN_IN_ABSTRACT.match(text):
            yield from [(level or 1, "Abstract"), (0, text[match.end() :])]
        else:
            yield level, text


def _top_headings(blocks: list[Block]) -> Iterator[tuple[bool, str]]:
    """Each block's text, and whether it opens a section."""
    top = min((level for level, text in blocks if level and plain_heading(text) != "abstract"), default=1)
    numbers = [_NUMBER.match(text) if level else None for level, text in blocks]
    is_flat = any(
        number and number["rest"] and level == top for number, (level, _) in zip(numbers, blocks, strict=True)
    )
    reached, in_back_matter = 0, False
    for number, (level, text) in zip(numbers, blocks, strict=True):
        opens = 0 < level <= top or (level > 0 and plain_heading(text) == "abstract")
        if opens and is_flat and number and number["top"]:
            # A section whose own heading was lost opens with that of its first part.
            opens = not in_back_matter and int(number["top"]) > reached
            reached = max(reached, int(number["top"]))
        elif opens and is_flat and reached:
            is_boilerplate = bool(re.search(BOILERPLATE_PATTERN, plain_heading(text)))
            opens = is_boilerplate or bool(_APPENDIX.match(text) if in_back_matter else _is_usual(text))
            in_back_matter |= is_boilerplate
        yield opens, text


def _blocks_of_lines(lines: list[str]) -> Iterator[Block]:
    paragraph: list[str] = []
    reached = 0
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        line = " ".join(line.split())
        level = _heading_level(line, following.strip(), reached)
        if level or not line or _UNDERLINE.fullmatch(line) or _RUN_IN_ABSTRACT.match(line):
            if paragraph:
                yield 0, " ".join(paragraph)
            paragraph = []
        if level:
            number = _NUMBER.match(line := line.lstrip("# "))
            reached = int(number["top"]) if number and number["top"] else reached
            yield level, line
        elif line and not _UNDERLINE.fullmatch(line):
            paragraph.append(line)
    if paragraph:
        yield 0, " ".join(paragraph)


def _heading_level(line: str, following: str, reached: int) -> int:
    """`reached` is the number of the section so far, which tells a heading from a line that starts with a figure."""
    if marks := re.match(r"#{1,6}(?= \S)", line):
        return len(marks[0])
    if not line or len(line.split()) > _HEADING_WORDS:
        return 0
    number = _NUMBER.match(line)
    words = line[number.end() if number else 0 :]
    if not words[:1].isupper():
        return 0
    if number and not line.endswith((".", ",")) and (not number["top"] or 0 <= int(number["top"]) - reached <= 1):
        is_part = bool(number["rest"])
        return 2 if is_part else int(not number["top"] or int(number["top"]) > reached)
    return int(_is_usual(line) or bool(_UNDERLINE.fullmatch(following)))
