"""HTML and Markdown, as a reader of the page sees them."""

import html
from typing import Any

import regex
from lxml import etree
from markdown_it import MarkdownIt

from ...models.common.errors import InputError
from .blocks import Block
from .source import Source
from .trees import Role, TreeReader

_INLINE = "a abbr b bdi bdo big cite code data dfn em font i img ins kbd label mark q samp small span strong sub time"
_ROLES = {
    **dict.fromkeys([*_INLINE.split(), "tt", "u", "var", "wbr"], Role("inline")),
    **dict.fromkeys(["head", "script", "style", "template", "noscript", "svg", "nav", "annotation"], Role("skip")),
    **dict.fromkeys(["del", "s", "strike"], Role("struck")),
    **dict.fromkeys(["figure", "figcaption"], Role("block", "caption")),
    **{f"h{level}": Role("block", "heading", level) for level in range(1, 7)},
    "sup": Role("raised"),
    "pre": Role("block", "code"),
    "table": Role("table"),
}
_STYLES = {
    r"display\s*:\s*none|visibility\s*:\s*hidden|mso-hide\s*:\s*all": Role("hidden"),
    r"line-through": Role("struck"),
    r"vertical-align\s*:\s*super": Role("raised"),
}
_CONDITIONAL_RULES = regex.compile(r"@media[^{}]*+\{(?:[^{}]*+\{[^{}]*+\})*+")
_CLASS_RULE = regex.compile(r"(?<=^|[{},])\s*+\w*+\.([\w-]++)\s*+(?:,[^{}]{0,500}+)?\{([^{}]*+)\}")

_FRONT_MATTER = regex.compile(r"---[ \t]*\r?\n\w+:.{0,5000}?\n---[ \t]*\r?\n", flags=regex.DOTALL)
_DISPLAYED_FORMULA = regex.compile(r"(?m)^[ \t]*+\$\$((?:[^$]|\$(?!\$)){0,5000}+)\$\$")
_EMBEDDED_FILE = regex.compile(r"data:[\w/+.-]{1,60};base64,[\w+/=]++")
_NOTE_MARK = regex.compile(r"(?m)^(\[\^[\w-]{1,40}\]:)|\[\^[\w-]{1,40}\]")
_TASK = regex.compile(r"(?m)(?<=^\s{0,12}[-*+] )\[([ xX])\]")


class _PageReader(TreeReader):
    def __init__(self, source: Source, root: Any) -> None:
        super().__init__(source)
        sheet = _CONDITIONAL_RULES.sub("", "".join(style.text or "" for style in root.iter("style")))
        self._of_class = dict(_CLASS_RULE.findall(sheet, overlapped=True))

    def role_of(self, element: Any) -> Role:
        role, classes = _ROLES.get(element.tag, Role("block")), element.get("class", "").split()
        style = ";".join([element.get("style", ""), *(self._of_class.get(name, "") for name in classes)])
        if role.flow == "skip" or (role.flow == "raised" and element.find("a") is not None):
            return Role("skip")
        if "hidden" in element.attrib:
            return Role("hidden")
        if element.tag == "input":
            return Role("inline", text=_typed_into(element))
        if element.tag == "br" and element.getparent().tag in ("h1", "h2", "h3", "h4", "h5", "h6"):
            return Role("inline", text=" ")
        if style and element.tag not in ("html", "body"):
            role = next((own for rule, own in _STYLES.items() if regex.search(rule, style, regex.IGNORECASE)), role)
        return Role("block", "note") if role == Role("block") and {"footnotes", "footnote"} & set(classes) else role


def _typed_into(field: Any) -> str:
    if (kind := field.get("type", "text").lower()) in ("checkbox", "radio"):
        return "☒ " if "checked" in field.attrib else "☐ "
    return f" {field.get('value', '')} " if kind in ("text", "number", "date", "email", "tel") else ""


def is_html(source: Source) -> bool:
    starts_so = regex.match(r"\s*(<\?xml[^>]*>\s*)?<(!doctype html|html\b)", source.head, flags=regex.IGNORECASE)
    return source.suffix in (".html", ".htm", ".xhtml") or bool(starts_so)


def is_markdown(source: Source) -> bool:
    return source.suffix in (".md", ".markdown")


def markdown_blocks(source: Source) -> list[Block]:
    text = _EMBEDDED_FILE.sub("", source.whole_text()).replace("#\xa0", "# ")
    source.check_characters(len(text))
    front_matter = _FRONT_MATTER.match(text)
    text = _NOTE_MARK.sub(lambda mark: "\n" if mark[1] else "", text[front_matter.end() if front_matter else 0 :])
    text = _TASK.sub(lambda box: "☐" if box[1] == " " else "☒", text)
    text = _DISPLAYED_FORMULA.sub(lambda formula: f"\n<pre>{html.escape(formula[1])}</pre>\n", text)
    return html_blocks(source, MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text))


def html_blocks(source: Source, page: str | None = None) -> list[Block]:
    """Of the source, or of a `page` that it holds."""
    page = source.whole_text() if page is None else page
    source.check_markup(len(page), tags=page.count("<"))
    parser = etree.HTMLParser(encoding="utf-8", no_network=True, remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(page.encode(), parser) if page.strip() else None
    source.check_depth([] if root is None else [root], iter)
    if any(error.level == etree.ErrorLevels.FATAL for error in parser.error_log):
        raise InputError(f"the HTML cannot be read to its end ({parser.error_log.last_error.message}). Correct it.")
    return [] if root is None else _PageReader(source, root).read(root)
