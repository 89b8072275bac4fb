"""Word's .docx to headings and paragraphs, as they read with all tracked changes accepted."""

import re
import zipfile
from collections.abc import Iterator
from typing import Any, NamedTuple

import docx
from docx.oxml.ns import qn
from lxml import etree

from ...models.common.errors import InputError
from .source import Source

_MARKS = {qn("w:tab"): "\t", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
# A text box is stored twice, and the second time as a fallback. The properties hold tab stops, which are no text.
_UNSEEN = {
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
    *map(qn, ["w:moveFrom", "w:del", "w:pPr"]),
}
_PARAGRAPH, _TEXT, _TABLE, _VALUE = map(qn, ["w:p", "w:t", "w:tbl", "w:val"])
_NOTES = {qn("w:footnoteReference"), qn("w:endnoteReference")}
_STYLE = f"{qn('w:pPr')}/{qn('w:pStyle')}"
_NOT_XML = re.compile(r"word/(media|embeddings|fonts)/")


class Paragraph(NamedTuple):
    """`style` is its name in lower case, and `level` a heading's depth from 1, or 0."""

    text: str
    style: str
    level: int
    in_table: bool


def word_paragraphs(source: Source) -> list[Paragraph]:
    try:
        _check_sizes(zipfile.ZipFile(source.seekable()), source)
        document = docx.Document(source.seekable())
        styles = {style.style_id: ((style.name or "").lower(), _level(style)) for style in document.styles}
        return list(_paragraphs(document.element.body, styles, source))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # python-docx lets through whatever its zip and XML parsers raise.
        raise InputError(f"the Word file is damaged ({type(error).__name__}). Save it again as .docx.") from error


def _check_sizes(archive: zipfile.ZipFile, source: Source) -> None:
    """python-docx holds every part, and over a hundred bytes for each element."""
    source.check_size(sum(member.file_size for member in archive.infolist()))
    parts = [member for member in archive.infolist() if not _NOT_XML.match(member.filename)]
    source.check_markup(sum(part.file_size for part in parts))
    source.check_markup(0, tags=sum(xml.count(b"<") - xml.count(b"</") for xml in map(archive.read, parts)))


def _level(style: Any) -> int:
    """A style of the author's own is a heading if the one that it is based on is."""
    for _ in range(10):
        if heading := re.fullmatch(r"heading (\d)", (style.name or "").lower()):
            return int(heading[1])
        if (style := getattr(style, "base_style", None)) is None:
            break
    return 0


def _paragraphs(body: Any, styles: dict[str, tuple[str, int]], source: Source) -> Iterator[Paragraph]:
    opened: list[list[str]] = [[]]
    tables = size = 0
    walk = etree.iterwalk(body, events=("start", "end"))
    for event, element in walk:
        tag, starts = element.tag, event == "start"
        if tag == _TABLE:
            tables += 1 if starts else -1
        elif tag == _PARAGRAPH and starts:
            opened.append([])
        elif tag == _PARAGRAPH:
            if text := "".join(opened.pop()).strip():
                source.check_characters(size := size + len(text))
                style = element.find(_STYLE)
                yield Paragraph(text, *styles.get("" if style is None else style.get(_VALUE), ("", 0)), tables > 0)
        elif starts and tag in _UNSEEN:
            walk.skip_subtree()
        elif starts and tag in _NOTES:
            source.counts["footnotes and endnotes, not read"] += 1
        elif starts:
            opened[-1].append(element.text or "" if tag == _TEXT else _MARKS.get(tag, ""))
