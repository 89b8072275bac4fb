"""Articles in XML: JATS, as publishers and PubMed Central write it, and TEI, as GROBID does."""

import re
from collections.abc import Iterator
from typing import Any

from ...models.common.errors import InputError, quoted
from .blocks import Block, text_of
from .reading import LocatedRecord
from .source import Source
from .trees import Role, TreeReader, parse_xml, tag_of

_SKIPPED = "graphic media object-id disp-formula disp-formula-group formula tex-math annotation supplementary-material"
_ROLES = {
    **dict.fromkeys([*_SKIPPED.split(), "label", "ref-list"], Role("skip")),
    **dict.fromkeys(["p", "sec", "div", "list-item", "item", "def-item"], Role("block")),
    **dict.fromkeys(["s", "term", "def", "break", "lb"], Role("inline", text=" ")),
    **dict.fromkeys(
        ["table-wrap", "table-wrap-group", "array", "fig", "fig-group", "figure"], Role("apart", "caption")
    ),
    **dict.fromkeys(["fn", "fn-group", "note"], Role("apart", "note")),
    "table": Role("table"),
    "strike": Role("struck"),
}
_OTHER_ABSTRACT = re.compile(
    r"graphic|visual|video|teaser|\btoc\b|highlight|key.?(point|message|finding)|\blay\b|plain.?language|digest|precis"
    r"|significance|synopsis|editor|\bshort\b|(author|simple|executive|web).{0,3}summary",
    flags=re.IGNORECASE,
)


class _ArticleReader(TreeReader):
    def role_of(self, element: Any) -> Role:
        if (tag := tag_of(element)) in ("title", "head") and tag_of(element.getparent()) in ("sec", "div", "abstract"):
            return Role("block", "heading", max(1, len(list(element.iterancestors("{*}sec", "{*}div")))))
        if tag == "sup" or element.get("rend") == "superscript":
            return Role("raised" if element.find("{*}xref") is None else "skip")
        is_mark = tag == "xref" and (
            element.get("ref-type") in ("fn", "table-fn") or element.find("{*}sup") is not None
        )
        return Role("skip") if is_mark else _ROLES.get(tag, Role("block" if tag in ("title", "head") else "inline"))

    def contents_of(self, element: Any) -> Iterator[Any]:
        if tag_of(element) == "head":
            yield f"{element.get('n', '')} "
        yield from super().contents_of(element)

    def words(self, element: Any) -> str:
        """Without headings, which are the labels of an abstract's parts."""
        blocks = [] if element is None else self.read(element)
        return " ".join(block.text for block in blocks if block.kind == "paragraph")

    def article(self, root: Any) -> list[Block]:
        if tag_of(root) == "article":
            title, bodies = root.find("{*}front//{*}title-group/{*}article-title"), root.iterfind("{*}body")
            abstract = min(root.iterfind("{*}front//{*}abstract"), key=self._distance_from_main, default=None)
        else:
            title, bodies = root.find("{*}teiHeader//{*}titleStmt/{*}title"), root.iterfind("{*}text/{*}body")
            abstract = root.find("{*}teiHeader//{*}abstract")
        front = [Block(self.words(title), "title"), Block(self.words(abstract), "abstract")]
        return [block for block in front if block.text] + [block for body in bodies for block in self.read(body)]

    def _distance_from_main(self, abstract: Any) -> tuple[bool, bool, bool]:
        """A teaser or a lay summary says so in its type or its title. Of the rest, the plainest wins."""
        title = text_of([block for block in self.read(abstract) if block.level][:1])
        kind = f"{abstract.get('abstract-type', '')} {abstract.get('specific-use', '')} {title}"
        has_picture = next(abstract.iter("{*}graphic", "{*}media"), None) is not None
        return bool(_OTHER_ABSTRACT.search(kind)), has_picture, "abstract-type" in abstract.attrib


def is_article(source: Source) -> bool:
    return source.suffix in (".xml", ".nxml") and bool(re.search(r"<(\w+:)?(article|TEI)[\s>]", source.head))


def read_articles(source: Source) -> Iterator[LocatedRecord]:
    """The blocks of each. That of a file which holds only one has no place."""
    root = parse_xml(source)
    if not (articles := list(root.iter("{*}article", "{*}TEI"))):
        raise InputError(f"it is XML of {quoted(tag_of(root))}, without <article> or <TEI>. Give JATS or GROBID's TEI.")
    for article in articles:
        yield f"line {article.sourceline}" if articles[1:] else "", _ArticleReader(source).article(article)
