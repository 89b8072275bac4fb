"""A paper in Word, HTML, Markdown, an e-mail or plain text. Chats are refused: a summariser would invent a paper."""

import re
from collections.abc import Callable, Iterator

from ....models.common.errors import InputError
from ....models.common.papers import paper_of_blocks, paper_of_text
from ....models.common.records import Record
from ....models.common.sentences import Block, collapse
from ...io.prose import html_blocks, is_html, is_markdown, markdown_blocks
from ...io.reading import FALLBACK, Format, LocatedRecord, ReadContext
from ...io.source import Source
from ...io.word import word_paragraphs
from ..conversations import exports
from ..conversations import text as chat_text
from ..running_text import text_format

EMAIL = text_format("email", lambda text, *_: paper_of_text(text))

_NOT_PROSE = re.compile(r"title|author|date|(image |table )?caption|toc .*|source code|abstract title")

NO_PAPER = (
    "it holds a conversation, and section-led summarises papers. Use conversation-gnn for its threads, "
    "hier-utterance for its turns, or hier-document-qa with --question."
)


def _whole_file(paper_of: Callable[[Source], Record]) -> Callable[[Source, ReadContext], Iterator[LocatedRecord]]:
    return lambda source, reading: iter([("", {"id": source.file_name, **paper_of(source)})])


def _prose(blocks_of: Callable[..., list[Block]]) -> Callable[[Source], Record]:
    return lambda source: paper_of_blocks(blocks_of(source, prose_only=True))


HTML = Format("html", lambda source, reading: is_html(source), _whole_file(_prose(html_blocks)))
MARKDOWN = Format("markdown", lambda source, reading: is_markdown(source), _whole_file(_prose(markdown_blocks)))
TEXT = Format("text", lambda *_: True, _whole_file(lambda source: paper_of_text(source.record_text())), order=FALLBACK)


def _read_word(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    paragraphs = word_paragraphs(source)
    title, summary = (
        " ".join(collapse(one.text) for one in paragraphs if one.style == name) for name in ("title", "abstract")
    )
    prose = [
        one for one in paragraphs if not (one.in_table or one.style == "abstract" or _NOT_PROSE.fullmatch(one.style))
    ]
    if any(one.level for one in prose):
        paper = paper_of_blocks([(one.level, collapse(one.text)) for one in prose], title or None)
    else:
        paper = paper_of_text("\n\n".join(one.text for one in prose))
    yield (
        "",
        {"id": source.file_name, **paper, "title": title or paper["title"], "summary": summary or paper["summary"]},
    )


WORD = Format("word", lambda source, reading: source.container == "word", _read_word, order=-1)


def _is_chat(source: Source, reading: ReadContext) -> bool:
    layouts = (chat_text.CAPTIONS, exports.CHATGPT, exports.DISCORD, exports.MESSENGER, exports.SLACK, exports.TELEGRAM)
    return any(layout.recognises(source, reading) for layout in layouts)


def _refuse(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    raise InputError(NO_PAPER)


CHATS = Format("chat", _is_chat, _refuse, side_files=exports.SLACK.side_files)
