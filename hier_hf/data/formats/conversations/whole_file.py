"""What the layouts share in which a file is one conversation."""

from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

from ....models.common.records import Record
from ...io.reading import Reading, WithPlace
from ...io.source import Source

EMPTY_CHATS = "chats without messages, left out"
LOST_PARENTS = "replies to a message that the export lacks, left without a link"


def of_one_file(source: Source, messages: list[Any]) -> Iterator[WithPlace]:
    """The conversation that a whole file holds, named after it."""
    if messages:
        yield "", {"id": PurePath(source.name).name.removesuffix(".gz").rsplit(".", 1)[0], "messages": messages}


def filled_chats(chats: Iterable[WithPlace], reading: Reading) -> Iterator[WithPlace]:
    """An export also lists the chats in which nobody wrote."""
    for place, chat in chats:
        if isinstance(chat, dict) and not chat["messages"]:
            reading.counts[EMPTY_CHATS] += 1
        else:
            yield place, chat


def linked_by_keys(messages: list[Record], reading: Reading) -> list[Record]:
    """Turn each message's `parent`, which is another's `key`, into a link.

    A message that used no reply button stays unannotated: it may well answer something all the same.
    """
    indices = {message["key"]: index for index, message in enumerate(messages)}
    for message in messages:
        if message["parent"] and message["parent"] in indices:
            message["links"] = [indices[message["parent"]]]
        elif message["parent"]:
            reading.counts[LOST_PARENTS] += 1
    return messages
