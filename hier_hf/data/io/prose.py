"""Markup to plain text: XML without entities or the network, Markdown, HTML, and captions in WebVTT and SRT."""

import html
import re
from collections.abc import Iterator
from html.entities import html5
from typing import Any

import regex
import webvtt
from lxml import etree
from markdown_it import MarkdownIt
from webvtt.errors import MalformedCaptionError, MalformedFileError

from ...models.common.errors import InputError
from ...models.common.records import Record
from ...models.common.sentences import Block, collapse
from ...models.common.transcripts import split_speaker
from .source import Source

_ENTITY = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(\w{1,32};)", flags=re.DOTALL)

_FRONT_MATTER = regex.compile(r"---[ \t]*\r?\n\w+:.{0,5000}?\n---[ \t]*\r?\n", flags=regex.DOTALL)
_DISPLAYED_FORMULA = regex.compile(r"(?m)^[ \t]*+\$\$(?:[^$]|\$(?!\$)){0,5000}+\$\$")
_EMBEDDED_FILE = regex.compile(r"data:[\w/+.-]{1,60};base64,[\w+/=]++")
_UNSEEN = frozenset({"head", "script", "style", "template", "noscript", "svg", "nav"})
_NOT_PROSE = frozenset({"table", "figure", "pre"})
_INLINE = regex.compile(
    r"a|abbr|b|bd[io]|big|cite|code|data|del|dfn|em|font|i|img|ins|kbd|label|mark|q|s|samp|small|span|strike|strong"
    r"|su[bp]|time|tt|u|var|wbr"
)

_TIMING = re.compile(r"\s*\d+:\d\d?(:\d\d?)?[.,]\d+\s*-->")
_VOICE = re.compile(r"<v(?:\.[\w.-]{1,100})?[ \t]([^<>]{1,200})>")
_TAG = re.compile(r"</?(?:[A-Za-z]|\d\d:)[^<>]{0,200}>|\{\\[^{}]{0,100}\}")
_BRACKETED_SPEAKER = re.compile(r"\[([^\[\]]{1,40})\]:")


def is_xml(source: Source) -> bool:
    return bool(re.match(r"\s*<(\?xml|!--|!DOCTYPE|[A-Za-z][\w:.-]*(\s[^<>]*)?>\s*<)", source.head))


def parse_xml(source: Source) -> Any:
    """The root element. Look for tags as "{*}name", so that a namespace does not matter."""
    # The text layer has decoded it already, so the declared encoding no longer holds.
    text = re.sub(r"^\s*<\?xml[^>]*\?>", "", source.whole_text())
    text = _ENTITY.sub(_as_characters, text)
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(text, parser)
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
    return "".join(f"&#{ord(character)};" for character in html5[match[1]]) if match[1] in html5 else match[0]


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


def is_captions(source: Source) -> bool:
    top = [line for line in source.head_lines[:4] if not line.startswith("```")]
    return any(line.lstrip().startswith("WEBVTT") for line in top[:1]) or any(map(_TIMING.match, top[:2]))


def caption_messages(source: Source) -> list[Record]:
    """A message for each cue, or for each voice in it. Its time is in seconds from the start."""
    lines = [line.rstrip() for _, line in source.record_lines() if not line.startswith("```")]
    del lines[: next((index for index, line in enumerate(lines) if line), 0)]
    timings = sum("-->" in line for line in lines)
    if not lines or not lines[0].startswith("WEBVTT"):
        # With a point in its timings, an SRT file is WebVTT, whose cues may do without their numbers.
        lines = ["WEBVTT", "", *(line.replace(",", ".") if _TIMING.match(line) else line for line in lines)]
    try:
        cues = webvtt.from_buffer(lines).captions
    except (MalformedCaptionError, MalformedFileError) as error:
        raise InputError(f"the captions are damaged ({error}). Correct that, or export them again.") from None
    if timings > len(cues):
        source.counts["captions whose timing cannot be read, skipped"] += timings - len(cues)

    messages, shown_before = list[Record](), list[str]()
    rolls = any("<c>" in cue.raw_text for cue in cues)  # YouTube shows each line again above the next.
    for cue in cues:
        for voice, text in _voices(cue.raw_text):
            shown = [line.strip() for line in text.split("\n") if line.strip()]
            if new := [line for line in shown if not (rolls and line in shown_before)]:
                time = cue.start_time.in_milliseconds() / 1000
                messages.append({"text": "\n".join(new), "speaker": voice, "time": time})
            shown_before = shown
    return _with_named_speakers(messages)


def _voices(payload: str) -> Iterator[tuple[str | None, str]]:
    parts = _VOICE.split(payload)
    for voice, text in zip([None, *parts[1::2]], parts[0::2], strict=True):
        yield voice and html.unescape(voice).strip(), html.unescape(_TAG.sub("", text))


def _with_named_speakers(messages: list[Record]) -> list[Record]:
    """Zoom writes the name before a colon. In a file with voices, or with a rare colon, that is part of the text."""
    if any(message["speaker"] for message in messages):
        return messages
    texts = (_BRACKETED_SPEAKER.sub(r"\1:", message["text"].removeprefix(">>"), count=1) for message in messages)
    split = list(map(split_speaker, texts))
    names = [name for name, _ in split if name]
    if 4 * len(names) < len(messages) and len(names) < max(4, 2 * len(set(names))):
        return messages
    pairs = zip(messages, split, strict=True)
    return [message | ({"speaker": name, "text": text} if name else {}) for message, (name, text) in pairs]
