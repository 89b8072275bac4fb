"""Chats and captions are no papers. A summariser that is given one invents a paper."""

from collections.abc import Iterator

from ....models.common.errors import InputError
from ...io.reading import Format, Reading, WithPlace
from ...io.source import Source
from ..conversations import captions, chatgpt, discord, messenger, slack, telegram

NO_PAPER = (
    "it holds a conversation, and section-led summarises papers. Use conversation-gnn for its threads, "
    "hier-utterance for its turns, or hier-document-qa with --question."
)


def _is_chat(source: Source, reading: Reading) -> bool:
    layouts = (captions, chatgpt, discord, messenger, slack, telegram)
    return any(layout.FORMAT.recognises(source, reading) for layout in layouts)


def _refuse(source: Source, reading: Reading) -> Iterator[WithPlace]:
    raise InputError(NO_PAPER)


FORMAT = Format("chat", _is_chat, _refuse, side_files=slack.FORMAT.side_files)
