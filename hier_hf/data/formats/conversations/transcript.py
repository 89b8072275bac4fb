"""A conversation as text: "Speaker: text" lines, WhatsApp's export, or what was copied out of a chat's window."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ....models.common.errors import InputError
from ....models.common.transcripts import is_transcript, read_transcript, split_lines
from ...io.json_text import is_json
from ...io.pdf import pdf_pages, without_running_heads
from ...io.reading import Format, Reading, WithPlace
from ...io.source import Source
from ...io.word import word_paragraphs
from ..column_names import columns_of
from .whole_file import of_one_file

BEFORE_FIRST_SPEAKER = "lines before the first speaker, skipped"
_CHAT_SUFFIXES = (".txt", ".json", ".jsonl", ".log", ".vtt", ".srt")


def _is_transcript(source: Source, reading: Reading) -> bool:
    if is_json(source) or source.suffix in (".csv", ".tsv") or not source.head_lines:
        return False
    has_header = (
        columns_of("conversations", reading).count_known(re.split(r'[,;|\t"]', source.head_lines[0][:2000])) > 1
    )
    return not has_header and is_transcript(split_lines(source.head))


def transcript_messages(lines: Sequence[str], reading: Reading) -> list[dict[str, object]]:
    day_first = {"day-first": True, "month-first": False}.get(reading.options.time_format or "")
    messages, preamble, notes = read_transcript(lines, day_first)
    reading.counts += notes + Counter({BEFORE_FIRST_SPEAKER: len(preamble)})
    return messages


def _read_transcript(source: Source, reading: Reading) -> Iterator[WithPlace]:
    return of_one_file(source, transcript_messages([line for _, line in source.record_lines()], reading))


def _read_document(source: Source, reading: Reading) -> Iterator[WithPlace]:
    """Teams, Meet and Otter save a meeting's transcript for Word, or as PDF."""
    if source.container == "word":
        lines = [line for paragraph in word_paragraphs(source) for line in split_lines(paragraph.text)]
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


FORMAT = Format("transcript", _is_transcript, _read_transcript, order=3, side_files=_whatsapp_attachments)
WORD = Format("word", lambda source, reading: source.container == "word", _read_document)
PDF = Format("pdf", lambda source, reading: source.container == "pdf", _read_document)
