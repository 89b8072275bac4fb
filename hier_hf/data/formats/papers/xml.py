"""Papers in XML: JATS, as publishers and PubMed Central write it, and TEI, as GROBID does."""

import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

from ....models.common.errors import InputError, quoted
from ....models.common.papers import paper_of_blocks
from ....models.common.records import Record
from ....models.common.sentences import Block, collapse
from ...io.prose import is_xml, parse_xml
from ...io.reading import Format, LocatedRecord, ReadContext
from ...io.source import Source

_DROPPED = frozenset(
    {"table-wrap", "table-wrap-group", "table", "array", "fig", "fig-group", "figure", "graphic", "media", "object-id"}
    | {"disp-formula", "disp-formula-group", "formula", "tex-math", "annotation", "supplementary-material"}
    | {"fn", "fn-group", "note", "label", "ref-list"}
)
_APART = frozenset({"p", "s", "list-item", "item", "title", "term", "def", "break", "lb"})
_OTHER_ABSTRACT = re.compile(
    r"graphic|visual|video|teaser|\btoc\b|highlight|key.?(point|message|finding)|\blay\b|plain.?language|digest|precis"
    r"|significance|synopsis|editor|\bshort\b|(author|simple|executive|web).{0,3}summary",
    flags=re.IGNORECASE,
)


def read_paper_xml(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    """A file may hold one paper, or a set of them."""
    root = parse_xml(source)
    papers = list(root.iter("{*}article", "{*}TEI"))
    if not papers:
        raise InputError(f"it is XML of {quoted(_tag(root))}, without <article> or <TEI>. Give JATS or GROBID's TEI.")
    for paper in papers:
        fields = _from_jats(paper) if _tag(paper) == "article" else _from_tei(paper)
        yield (f"line {paper.sourceline}", fields) if papers[1:] else ("", {"id": source.file_name, **fields})


def _from_jats(article: Any) -> Record:
    # The labels of an abstract's parts are not its text.
    abstracts = sorted(article.iterfind("{*}front//{*}abstract"), key=_distance_from_main_abstract)
    summary = " ".join(text for level, text in _jats_blocks(abstracts[0], 0) if not level) if abstracts else None
    blocks = [block for body in article.iterfind("{*}body") for block in _jats_blocks(body, 0)]
    title = _text(article.find("{*}front//{*}title-group/{*}article-title"))
    return paper_of_blocks(blocks, title, summary)


def _distance_from_main_abstract(abstract: Any) -> tuple[bool, bool, bool]:
    """A teaser or a lay summary says so in its type or its title. Of the rest, the plainest wins."""
    kind = f"{abstract.get('abstract-type', '')} {abstract.get('specific-use', '')}"
    title = _text(abstract.find("{*}title")) or _text(abstract.find("{*}sec/{*}title"))
    has_picture = next(abstract.iter("{*}graphic", "{*}media"), None) is not None
    return bool(_OTHER_ABSTRACT.search(f"{kind} {title}")), has_picture, "abstract-type" in abstract.attrib


def _jats_blocks(parent: Any, depth: int) -> Iterator[Block]:
    for child in parent:
        if _tag(child) == "sec":
            yield from _jats_blocks(child, depth + 1)
        elif _tag(child) == "title":
            yield max(depth, 1), _text(child)
        elif _tag(child) not in _DROPPED:
            yield 0, _text(child)


def _from_tei(tei: Any) -> Record:
    blocks = []
    for division in tei.iterfind("{*}text/{*}body//{*}div"):
        depth = 1 + sum(_tag(ancestor) == "div" for ancestor in division.iterancestors())
        for child in division:
            if _tag(child) == "head":
                blocks.append((depth, f"{child.get('n', '')} {_text(child)}".strip()))
            elif _tag(child) not in (*_DROPPED, "div"):
                blocks.append((0, _text(child)))
    abstract = tei.find("{*}teiHeader//{*}abstract")
    summary = None if abstract is None else " ".join(map(_text, abstract.iter("{*}p"))) or _text(abstract)
    return paper_of_blocks(blocks, _text(tei.find("{*}teiHeader//{*}titleStmt/{*}title")), summary)


def _tag(element: Any) -> str:
    return etree.QName(element).localname


def _text(element: Any) -> str:
    return "" if element is None else collapse("".join(_pieces(element)))


def _pieces(element: Any) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        gap = " " if _tag(child) in _APART else ""
        yield from [" "] if _tag(child) in _DROPPED else [gap, *_pieces(child), gap]
        yield child.tail or ""


FORMAT = Format("xml", lambda source, reading: is_xml(source), read_paper_xml)
