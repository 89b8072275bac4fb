"""Discord's messages, as its API and DiscordChatExporter give them."""

from collections.abc import Iterator
from typing import Any

from ....models.common.errors import InputError
from ....models.common.records import Record
from ...io.json_text import has_keys, read_shaped_json
from ...io.reading import Format, Reading, WithPlace
from ...io.source import Source
from .whole_file import linked_by_keys, of_one_file


def _discord_messages(item: Any) -> list[Record]:
    return [
        {
            "text": message["content"],
            "speaker": message["author"].get("nickname")
            or message["author"].get("name")
            or message["author"].get("username"),
            "time": str(message["timestamp"]),
            "key": str(message["id"]),
            "parent": reference and str(reference.get("messageId") or reference.get("message_id")),
        }
        for message in item.get("messages", [item])
        for reference in [message.get("reference") or message.get("message_reference")]
    ]


def _read_discord(source: Source, reading: Reading) -> Iterator[WithPlace]:
    messages = []
    for place, part in read_shaped_json(source, "a Discord export", _discord_messages):
        if isinstance(part, InputError):
            yield place, part
        else:
            messages += part
    if messages and messages[0]["time"] > messages[-1]["time"]:
        messages.reverse()  # Discord's own interface lists the newest first.
    yield from of_one_file(source, linked_by_keys(messages, reading))


FORMAT = Format("discord", has_keys(r'author"\s*:\s*\{\s*"\w+', "timestamp", "content"), _read_discord, order=2)
