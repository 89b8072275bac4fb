"""A paper in Word, HTML, Markdown, XML, an e-mail or plain text. Chats are refused, since a paper would be invented."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from ....models.common.errors import InputError
from ....models.common.papers import paper_of_blocks, paper_of_text
from ....models.common.records import Record
from ....models.common.sentences import collapse
from ...io.blocks import Block, text_of
from ...io.reading import FALLBACK, Format, LocatedRecord, ReadContext
from ...io.source import Source
from ...io.trees import is_xml
from ..conversations import exports
from ..conversations import text as chat_text
from ..running_text import text_format

NO_PAPER = (
    "it holds a conversation, and section-led summarises papers. Use conversation-gnn for its threads, "
    "hier-utterance for its turns, or hier-document-qa for questions."
)


def paper_of(blocks: list[Block], has_own_title: bool = False) -> Record:
    """Of the prose and the tables. Where no heading is marked, and the layout marks no title, the words tell those."""
    title, summary = (collapse(text_of(one for one in blocks if one.kind == kind)) for kind in ("title", "abstract"))
    prose = [block for block in blocks if block.kind in ("heading", "paragraph")]
    if has_own_title or any(block.level for block in prose):
        levelled = [(block.level, collapse(block.text)) for block in prose]
        return paper_of_blocks(levelled, title or ("" if has_own_title else None), summary or None) | tables_of(blocks)
    paper = paper_of_text(text_of(prose))
    return paper | {"title": title or paper["title"], "summary": summary or paper["summary"]} | tables_of(blocks)


def tables_of(blocks: Sequence[Block]) -> Record:
    """A paper's `tables`: each run of rows, under the caption before it."""
    tables, caption = [], ""
    for is_row, run in groupby(blocks, key=lambda block: block.kind == "row"):
        members = list(run)
        if is_row:
            tables.append({"heading": caption, "text": "\n".join(collapse(row.text) for row in members)})
        elif members[-1].kind == "caption" or members[-1].text.lower().startswith("table"):
            caption = collapse(members[-1].text)
        else:
            caption = "Table"
    return {"tables": tables} if tables else {}


def _read_text(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    yield "", {"id": source.file_name, **paper_of_text(source.record_text())}


EMAIL, HTML, MARKDOWN = (
    text_format(name, lambda blocks, *_: paper_of(blocks)) for name in ("email", "html", "markdown")
)
WORD = text_format("word", lambda blocks, *_: paper_of(blocks), order=-1)
XML = replace(
    text_format("xml", lambda blocks, *_: paper_of(blocks, has_own_title=True)),
    recognises=lambda source, _: is_xml(source),
)
TEXT = Format("text", lambda *_: True, _read_text, order=FALLBACK)


def _is_chat(source: Source, reading: ReadContext) -> bool:
    layouts = (chat_text.CAPTIONS, exports.CHATGPT, exports.DISCORD, exports.MESSENGER, exports.SLACK, exports.TELEGRAM)
    return any(layout.recognises(source, reading) for layout in layouts)


def _refuse(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    raise InputError(NO_PAPER)


CHATS = Format("chat", _is_chat, _refuse, side_files=exports.SLACK.side_files)
