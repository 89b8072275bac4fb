"""Word's .docx, in its usual and its strict form, as it reads with all tracked changes accepted."""

import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from ...models.common.errors import InputError
from .blocks import Block, Kind
from .source import Source
from .trees import Cell, Role, TreeReader, span_of, tag_of, xml_root

_PARTS = re.compile(r"word/(document|styles|footnotes|endnotes)\d*\.xml")
_MARKS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_ROLES = {
    **{tag: Role("inline", text=mark) for tag, mark in _MARKS.items()},
    # A text box is stored twice, and the second time as a fallback. The properties hold tab stops, which are no text.
    **dict.fromkeys(["Fallback", "moveFrom", "pPr", "rPr", "sdtPr", "rt"], Role("skip")),
    **dict.fromkeys(["footnoteReference", "endnoteReference"], Role("apart", "note")),
    "txbxContent": Role("apart"),
    "del": Role("struck"),
    "sup": Role("raised"),
    "tbl": Role("table"),
}
_KINDS: dict[Kind, str] = {
    "title": "title",
    "abstract": "abstract",
    "caption": "(image |table )?caption",
    "code": "source code",
    "front": "author|date|toc .*|abstract title",
    "reference": "bibliography",
}
# What the fonts Symbol and Wingdings show for these codes.
_SYMBOLS = {
    "Symbol": {"2D": "\u2212", "6D": "μ", "A3": "≤", "B0": "°", "B1": "±", "B3": "≥", "B4": "\u00d7"},
    "Wingdings": {"6F": "☐", "A8": "☐", "FC": "✓", "FB": "✗", "FD": "☒", "FE": "☒"},
}


class _WordReader(TreeReader):
    def __init__(self, source: Source, parts: dict[str, Any]) -> None:
        super().__init__(source)
        self._styles = {_attribute(style, "styleId"): style for style in parts.get("styles", [])}
        self._notes = {
            (tag_of(one), _attribute(one, "id")): one
            for name in ("footnotes", "endnotes")
            for one in parts.get(name, [])
        }

    def role_of(self, element: Any) -> Role:
        if (tag := tag_of(element)) == "p":
            return self._role_of_paragraph(element)
        if tag == "r":
            return self._role_of_run(element)
        if tag == "sym":
            symbols = _SYMBOLS.get(_attribute(element, "font") or "", {})
            return Role("inline", text=symbols.get((_attribute(element, "char") or "")[-2:].upper(), ""))
        if tag == "checkBox":
            state = next((one for name in ("checked", "default") for one in element.iterfind("{*}" + name)), None)
            return Role("skip", text="☒ " if _is_on(state) else "☐ ")
        return _ROLES.get(tag, Role("inline"))

    def tidied(self, text: str) -> str:
        return text.strip()  # A transcript's tabs and line breaks tell its speakers.

    def contents_of(self, element: Any) -> Iterable[Any]:
        if (tag := tag_of(element)).endswith("noteReference"):
            return self._notes.pop((tag.removesuffix("Reference"), _attribute(element, "id")), [])
        return [element.text or ""] if tag == "t" else element

    def cells_of(self, row: Any) -> Iterable[Cell]:
        is_marked = _is_on(row.find("{*}trPr/{*}tblHeader"))
        for cell in (one for one in row.iter("{*}tc") if next(one.iterancestors(row.tag)) is row):
            runs = [run for run in cell.iterfind("{*}p/{*}r") if run.find("{*}t") is not None]
            is_bold = bool(runs) and all(_is_on(self._property(run, "b")) for run in runs)
            merge, columns = cell.find("{*}tcPr/{*}vMerge"), _attribute(cell.find("{*}tcPr/{*}gridSpan"))
            continues = merge is not None and _attribute(merge) != "restart"
            yield Cell(cell, span_of(columns), is_header=is_marked or is_bold, continues=continues)

    def _role_of_paragraph(self, paragraph: Any) -> Role:
        """A style of the author's own is a heading if the one that it is based on is."""
        for depth, style in enumerate(self._lineage(paragraph.find("{*}pPr/{*}pStyle"))):
            name = (_attribute(style.find("{*}name")) or "").lower()
            if kind := next((kind for kind, names in _KINDS.items() if not depth and re.fullmatch(names, name)), None):
                return Role("block", kind)
            if heading := re.fullmatch(r"heading (\d)", name):
                return Role("block", "heading", int(heading[1]))
        return Role("block")

    def _role_of_run(self, run: Any) -> Role:
        if _is_on(self._property(run, "vanish")):
            return Role("hidden")
        if _is_on(self._property(run, "strike")) or _is_on(self._property(run, "dstrike")):
            return Role("struck")
        return Role("raised" if _attribute(self._property(run, "vertAlign")) == "superscript" else "inline")

    def _property(self, run: Any, name: str) -> Any:
        """As the run sets it, or else its own style, or else that of its paragraph."""
        paragraph = next(run.iterancestors("{*}p"), run)
        owners = [run, *self._lineage(run.find("{*}rPr/{*}rStyle")), *self._lineage(paragraph.find("{*}pPr/{*}pStyle"))]
        return next((found for owner in owners for found in owner.iterfind("{*}rPr/{*}" + name)), None)

    def _lineage(self, reference: Any) -> Iterator[Any]:
        for _ in range(10):
            if reference is None or (style := self._styles.get(_attribute(reference))) is None:
                return
            yield style
            reference = style.find("{*}basedOn")


def _attribute(element: Any, name: str = "val") -> str | None:
    """Attributes have their element's namespace, which differs between the two forms."""
    return None if element is None else element.get(element.tag.removesuffix(tag_of(element)) + name)


def _is_on(switch: Any) -> bool:
    return switch is not None and _attribute(switch) not in ("0", "false", "off")


def word_blocks(source: Source) -> list[Block]:
    try:
        archive = zipfile.ZipFile(source.seekable())
        members = {match[1]: one for one in archive.infolist() if (match := _PARTS.fullmatch(one.filename))}
        source.check_markup(sum(member.file_size for member in members.values()))
        contents = {name: archive.read(member) for name, member in members.items()}
        body = contents["document"]
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError, OSError, UnicodeError) as error:
        raise InputError(f"the Word file is damaged ({type(error).__name__}). Save it again as .docx.") from error
    source.check_markup(0, tags=body.count(b"<") - body.count(b"</"))
    parts = {name: xml_root(content, source) for name, content in contents.items()}
    return _WordReader(source, parts).read(parts["document"])
