"""From a tree of markup to blocks. Each format says only what its elements mean."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from html.entities import html5
from typing import Any, Literal, NamedTuple

from lxml import etree

from ...models.common.errors import InputError
from ...models.common.sentences import collapse
from .blocks import Block, Kind, joined, table_rows, text_of
from .source import Source

_ENTITY = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(\w{1,32});", flags=re.DOTALL)
_WIDEST_SPAN = 100
_GAP = "\0"  # Where text was left out, until the space before it is seen to. No markup can hold this character.


class Role(NamedTuple):
    """What an element means.

    Args:
        flow: "inline" and "raised" go on with a block, and "block" and "table" start one. "apart" is read after the
            block that it stands in. "struck" and "hidden" are left out with a count, and "skip" without.
        kind, level: Those of its blocks. Without a kind, they are of the one around it.
        text: What it shows, where that is not its own text.
    """

    flow: Literal["inline", "raised", "block", "table", "apart", "struck", "hidden", "skip"]
    kind: Kind | None = None
    level: int = 0
    text: str = ""


class Cell(NamedTuple):
    """A cell that `continues` the one above it is part of that."""

    element: Any
    columns: int = 1
    rows: int = 1
    is_header: bool = False
    continues: bool = False


class TreeReader(ABC):
    def __init__(self, source: Source) -> None:
        self.source, self._size = source, 0
        self._blocks: list[Block] = []
        self._apart: list[Block] = []
        self._pieces: list[tuple[str, bool]] = []

    @abstractmethod
    def role_of(self, element: Any) -> Role: ...

    def tidied(self, text: str) -> str:
        return collapse(text)

    def contents_of(self, element: Any) -> Iterable[Any]:
        """Its texts and its children, in order."""
        yield element.text or ""
        for child in element:
            yield from (child, child.tail or "")

    def cells_of(self, row: Any) -> Iterable[Cell]:
        for cell in (one for one in row if tag_of(one) in ("td", "th", "cell")):
            is_header = tag_of(cell) == "th" or tag_of(row.getparent()) == "thead"
            yield Cell(cell, span_of(cell.get("colspan")), span_of(cell.get("rowspan")), is_header)

    def read(self, element: Any, role: Role | None = None) -> list[Block]:
        """The blocks inside `element`, apart from any that are being read around it."""
        outer = self._blocks, self._apart, self._pieces
        self._blocks, self._apart, self._pieces = [], [], []
        self._read_contents(element, role := role or Role("block", "paragraph"), is_raised=False)
        self._close(role)
        blocks, (self._blocks, self._apart, self._pieces) = self._blocks, outer
        return blocks

    def _read_contents(self, element: Any, block: Role, is_raised: bool) -> None:
        for item in self.contents_of(element):
            if isinstance(item, str):
                self._pieces += [(item, is_raised)] if item else []
                continue
            role = self.role_of(item)
            self._pieces += [(role.text, is_raised)] if role.text else []
            if role.flow in ("inline", "raised"):
                self._read_contents(item, block, is_raised or role.flow == "raised")
            elif role.flow == "apart":
                self._apart += self.read(item, role)
            elif role.flow in ("struck", "hidden") and "".join(item.itertext()).strip():
                self.source.counts[f"pieces of {role.flow} text, left out"] += 1
                self._pieces += [(_GAP, is_raised)]
            elif role.flow in ("block", "table"):
                self._close(block)
                self._blocks += (
                    self._read_table(item) if role.flow == "table" else self.read(item, role if role.kind else block)
                )

    def _close(self, role: Role) -> None:
        if text := self.tidied(re.sub(f" {_GAP}+(?=[ .,;])|{_GAP}", "", joined(self._pieces))):
            self._blocks.append(self._counted(Block(text, role.kind or "paragraph", role.level)))
        self._blocks += self._apart
        self._apart, self._pieces = [], []

    def _counted(self, block: Block) -> Block:
        self._size += len(block.text)
        self.source.check_characters(self._size)
        return block

    def _read_table(self, table: Any) -> list[Block]:
        """A table that only lays a page out is read cell by cell."""
        size, rows, headers, inside = self._size, list[list[str]](), 0, list[Block]()
        hanging: dict[int, int] = {}  # The row in which a column is free again.
        for element in table.iter("{*}tr", "{*}row"):
            if next(element.iterancestors(table.tag)) is not table or not self._is_shown(element):
                continue
            row, cells, above = list[str](), list(self.cells_of(element)), rows[-1] if rows else []
            for cell in [*cells, None]:
                while hanging.get(len(row), 0) > len(rows) and len(row) < len(above):
                    row.append(above[len(row)])
                if cell:
                    inside += (own := self.read(cell.element) if self._is_shown(cell.element) else [])
                    text = collapse(text_of(block for block in own if block.kind != "note"))
                    hanging |= dict.fromkeys(range(len(row), len(row) + cell.columns), len(rows) + cell.rows)
                    row += ["".join(above[len(row) : len(row) + 1]) if cell.continues else text] * cell.columns
            if any(row):
                marks = [cell.is_header for cell, text in zip(cells, row, strict=False) if text]
                headers += headers == len(rows) and all(marks)
                rows.append(row)
        captions = [block for one in table.iterfind("{*}caption") for block in self.read(one, Role("block", "caption"))]
        if any(block.kind in ("heading", "row") for block in inside):
            return captions + inside
        if max(map(len, rows), default=0) < 2:
            return captions + [block._replace(kind="row") for block in inside]
        self._size = size
        texts = filter(None, table_rows(rows, headers))
        return [
            *captions,
            *(self._counted(Block(text, "row")) for text in texts),
            *(b for b in inside if b.kind == "note"),
        ]

    def _is_shown(self, element: Any) -> bool:
        if (flow := self.role_of(element).flow) in ("struck", "hidden"):
            self.source.counts[f"pieces of {flow} text, left out"] += 1
        return flow not in ("struck", "hidden")


def tag_of(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def span_of(value: str | None) -> int:
    return min(max(1, int(value)), _WIDEST_SPAN) if value and value.isdecimal() and len(value) < 6 else 1


def is_xml(source: Source) -> bool:
    return bool(re.match(r"\s*<(\?xml|!--|!DOCTYPE|[A-Za-z][\w:.-]*(\s[^<>]*)?>\s*<)", source.head))


def parse_xml(source: Source) -> Any:
    """The root element. Look for tags as "{*}name", so that a namespace does not matter."""
    # The text layer has decoded it already, so the declared encoding no longer holds.
    text = re.sub(r"^\s*<\?xml[^>]*\?>", "", source.whole_text())
    return xml_root(_ENTITY.sub(_as_characters, text), source)


def xml_root(content: str | bytes, source: Source) -> Any:
    """Without entities or the network."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(content, parser)
    except (etree.XMLSyntaxError, ValueError) as error:
        raise InputError(f"the XML is not well formed ({getattr(error, 'msg', error)}). Correct it.") from None
    source.check_depth([root], iter)
    for entity in root.iter(etree.Entity):
        raise InputError(
            f"line {entity.sourceline} uses the entity {entity.text}, and those are not expanded. Write it out."
        )
    return root


def _as_characters(match: re.Match[str]) -> str:
    """The usual names of characters, such as &ndash;, are defined in a DTD that we do not fetch."""
    name = f"{match[1]};"
    return "".join(f"&#{ord(character)};" for character in html5[name]) if name in html5 else match[0]
