"""Markdown and HTML to headings and paragraphs of plain text."""

from collections.abc import Iterator
from typing import Any

import regex  # For possessive quantifiers, which `re` has only from Python 3.11.
from lxml import etree
from markdown_it import MarkdownIt

from ...models.common.errors import InputError
from ...models.common.sentences import Block, collapse
from .source import Source

_FRONT_MATTER = regex.compile(r"---[ \t]*\r?\n\w+:.{0,5000}?\n---[ \t]*\r?\n", flags=regex.DOTALL)
_DISPLAYED_FORMULA = regex.compile(r"(?m)^[ \t]*+\$\$(?:[^$]|\$(?!\$)){0,5000}+\$\$")
_EMBEDDED_FILE = regex.compile(r"data:[\w/+.-]{1,60};base64,[\w+/=]++")
_UNSEEN = frozenset({"head", "script", "style", "template", "noscript", "svg", "nav"})
_NOT_PROSE = frozenset({"table", "figure", "pre"})
_INLINE = regex.compile(
    r"a|abbr|b|bd[io]|big|cite|code|data|del|dfn|em|font|i|img|ins|kbd|label|mark|q|s|samp|small|span|strike|strong"
    r"|su[bp]|time|tt|u|var|wbr"
)


def is_html(source: Source) -> bool:
    starts_so = regex.match(r"\s*(<\?xml[^>]*>\s*)?<(!doctype html|html\b)", source.head, flags=regex.IGNORECASE)
    return source.suffix in (".html", ".htm", ".xhtml") or bool(starts_so)


def is_markdown(source: Source) -> bool:
    return source.suffix in (".md", ".markdown")


def markdown_blocks(source: Source, prose_only: bool = False) -> list[Block]:
    """`prose_only` leaves out tables, figures, code and displayed formulas."""
    text = _EMBEDDED_FILE.sub("", source.whole_text())
    source.check_characters(len(text))
    text = _DISPLAYED_FORMULA.sub("", text) if prose_only else text
    front_matter = _FRONT_MATTER.match(text)
    html = (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .render(text[front_matter.end() if front_matter else 0 :])
    )
    return seen_blocks(html, source, prose_only)


def html_blocks(source: Source, prose_only: bool = False) -> list[Block]:
    """What a reader of the page sees. `prose_only` leaves out tables, figures and code."""
    return seen_blocks(source.whole_text(), source, prose_only)


def seen_blocks(html: str, source: Source, prose_only: bool = False) -> list[Block]:
    source.check_markup(len(html), tags=html.count("<"))
    parser = etree.HTMLParser(encoding="utf-8", no_network=True, remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(html.encode(), parser) if html.strip() else None
    source.check_depth([] if root is None else [root], iter)
    if any(error.level == etree.ErrorLevels.FATAL for error in parser.error_log):
        raise InputError(f"the HTML cannot be read to its end ({parser.error_log.last_error.message}). Correct it.")
    blocks = [] if root is None else _blocks(root, _UNSEEN | _NOT_PROSE if prose_only else _UNSEEN)
    return [(level, text) for level, text in blocks if text]


def _blocks(root: Any, skipped: frozenset[str]) -> Iterator[Block]:
    pieces: list[str] = []
    level = 0
    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        tag = str(element.tag)
        if tag in ("td", "th") or (tag == "br" and level):
            pieces.append(" ")
        elif not _INLINE.fullmatch(tag):
            yield level, collapse("".join(pieces))
            pieces, level = [], int(tag[1]) if event == "start" and regex.fullmatch("h[1-6]", tag) else 0
        if event == "end":
            pieces.append(element.tail or "")
        elif tag in skipped:
            walk.skip_subtree()
        else:
            pieces.append(element.text or "")
    yield 0, collapse("".join(pieces))
