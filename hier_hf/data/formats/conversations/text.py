"""A conversation as text: a transcript, a meeting's captions, e-mails, or a message on each line."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path, PurePath
from typing import Any

from ....models.common.errors import InputError
from ....models.common.records import Record
from ....models.common.transcripts import is_transcript, read_transcript, split_lines
from ...io.captions import caption_messages, is_captions
from ...io.json_text import is_json
from ...io.mail import Mail, is_mail, read_mail
from ...io.pdf import pdf_pages, without_running_heads
from ...io.reading import FALLBACK, Format, LocatedRecord, ReadContext, converted, note_plain_lines
from ...io.source import Source
from ...io.times import may_be_days
from ...io.trees import is_xml
from ...io.web import is_html
from ...io.word import word_blocks
from ..column_names import columns_of

EMPTY_CHATS = "chats without messages, left out"
LOST_PARENTS = "replies to a message that the export lacks, left without a link"

BEFORE_FIRST_SPEAKER = "lines before the first speaker, skipped"
_CHAT_SUFFIXES = (".txt", ".json", ".jsonl", ".log", ".vtt", ".srt")


def of_one_file(source: Source, messages: list[Any]) -> Iterator[LocatedRecord]:
    """The conversation that a whole file holds, named after it."""
    if messages:
        yield "", {"id": PurePath(source.name).name.removesuffix(".gz").rsplit(".", 1)[0], "messages": messages}


def filled_chats(chats: Iterable[LocatedRecord], reading: ReadContext) -> Iterator[LocatedRecord]:
    """An export also lists the chats in which nobody wrote."""
    for place, chat in chats:
        if isinstance(chat, dict) and not chat["messages"]:
            reading.counts[EMPTY_CHATS] += 1
        else:
            yield place, chat


def stated_reply(index: int, parent: int, reading: ReadContext) -> Record:
    """A reply that a file states is a label to learn from. In prediction, the model is told of it."""
    return {"links": [parent]} | ({"known_links": [parent]} if parent < index and not reading.with_labels else {})


def linked_by_keys(messages: list[Record], reading: ReadContext) -> list[Record]:
    """Turn each message's `parent`, which is another's `key`, into a link.

    A message that used no reply button stays unannotated: it may well answer something all the same.
    """
    indices = {message["key"]: index for index, message in enumerate(messages)}
    for index, message in enumerate(messages):
        if message["parent"] and message["parent"] in indices:
            message |= stated_reply(index, indices[message["parent"]], reading)
        elif message["parent"]:
            reading.counts[LOST_PARENTS] += 1
    return messages


def _is_transcript(source: Source, reading: ReadContext) -> bool:
    if is_json(source) or source.suffix in (".csv", ".tsv") or not source.head_lines:
        return False
    has_header = (
        columns_of("conversations", reading).count_known(re.split(r'[,;|\t"]', source.head_lines[0][:2000])) > 1
    )
    return not has_header and is_transcript(split_lines(source.head))


def transcript_messages(lines: Sequence[str], reading: ReadContext) -> list[dict[str, object]]:
    day_first = {"day-first": True, "month-first": False}.get(reading.options.time_format or "")
    messages, preamble, notes = read_transcript(lines, day_first)
    reading.counts += notes + Counter({BEFORE_FIRST_SPEAKER: len(preamble)})
    return messages


def _read_transcript(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    return of_one_file(source, transcript_messages([line for _, line in source.record_lines()], reading))


def _read_document(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    """Teams, Meet and Otter save a meeting's transcript for Word, or as PDF."""
    if source.container == "word":
        lines = [line for block in word_blocks(source) for line in split_lines(block.text)]
    else:
        lines = [line.text for line in without_running_heads(pdf_pages(source))]
    if not is_transcript(lines):
        raise InputError(
            'it is a document in which no speakers were found. Start each message with its speaker, as in "Ann: hi".'
        )
    return of_one_file(source, transcript_messages(lines, reading))


def _whatsapp_attachments(files: Sequence[Path]) -> set[Path]:
    folders = {file.parent for file in files if re.fullmatch(r"(_chat|.*WhatsApp.*)\.txt", file.name)}
    return {file for file in files if file.parent in folders and file.suffix not in _CHAT_SUFFIXES}


TRANSCRIPT = Format("transcript", _is_transcript, _read_transcript, order=3, side_files=_whatsapp_attachments)
WORD = Format("word", lambda source, reading: source.container == "word", _read_document)
PDF = Format("pdf", lambda source, reading: source.container == "pdf", _read_document)


def _read_captions(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    """Seconds that could be taken for a spreadsheet's days are written as a clock."""
    messages = caption_messages(source)
    if messages and may_be_days([message["time"] for message in messages]):
        messages = [message | {"time": str(timedelta(seconds=message["time"]))} for message in messages]
    return of_one_file(source, messages)


CAPTIONS = Format("captions", lambda source, reading: is_captions(source), _read_captions, order=-1)


def _mail_message(mail: Mail, reading: ReadContext) -> Record:
    own = [line for line in mail.body.split("\n") if not line.startswith(">")]
    if quoted := mail.body.count("\n") + 1 - len(own):
        reading.counts["quoted lines of e-mails, left out"] += quoted
    text = "\n".join(own if mail.parent else [mail.subject, *own]).strip()
    return {"text": text, "speaker": mail.sender, "time": mail.time, "key": mail.key, "parent": mail.parent}


def _read_mails(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    return converted(read_mail(source), lambda mail: _mail_message(mail, reading), Mail)


def _join_mails(folder: str, messages: list[Record], reading: ReadContext) -> Record:
    if all(message["time"] for message in messages):
        messages.sort(key=lambda message: datetime.fromisoformat(message["time"]).timestamp())
    return {"id": folder, "messages": linked_by_keys(messages, reading)}


MAIL = Format("email", lambda source, reading: is_mail(source), _read_mails, order=-1, join=_join_mails)


def _read_lines(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    note_plain_lines(source, reading, "a message without speaker or time")
    return of_one_file(source, [line for _, line in source.record_lines() if line.strip()])


def _refuse_page(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    raise InputError(
        "it is an HTML page or XML, and no chat is read from those. Export the chat as JSON, which Telegram, Messenger "
        "and DiscordChatExporter all offer, or copy its text into a text file."
    )


LINES = Format("lines", lambda source, reading: True, _read_lines, order=FALLBACK)
PAGE = Format(
    "html", lambda source, _: is_html(source) or (is_xml(source) and "<?xml" in source.head[:100]), _refuse_page, -1
)
