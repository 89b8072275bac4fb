"""ChatGPT's export, in which a chat is a tree: each edit and each new answer starts a branch."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ....models.common.errors import InputError
from ....models.common.records import Record
from ...io.json_text import has_pattern, read_shaped_json
from ...io.reading import Format, Reading, WithPlace
from ...io.source import Source
from .whole_file import filled_chats


def _text(content: Any) -> str:
    parts = content.get("parts") or [content.get("text") or content.get("result") or ""]
    texts = (
        part if isinstance(part, str) else part.get("text") or f"[{part.get('content_type')}]" for part in parts if part
    )
    return "\n".join(texts).strip()


def _chat(chat: Any, reading: Reading) -> Record:
    """The branch that the user saw last, from its end back to the root."""
    nodes, shown = chat["mapping"], list[Any]()
    key = chat.get("current_node") or next(reversed(nodes), None)
    while key in nodes:
        if len(shown) == len(nodes):
            raise InputError("its messages are each other's parents. Export the chat again.")
        shown.append(nodes[key].get("message"))
        key = nodes[key].get("parent")
    if others := sum(bool(node.get("message")) for node in nodes.values()) - sum(map(bool, shown)):
        reading.counts["messages that were edited or answered anew, left out"] += others
    messages = [
        {"text": text, "role": message["author"]["role"], "time": message.get("create_time")}
        for message in filter(None, reversed(shown))
        if (text := _text(message["content"]))
        and not (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
    ]
    return {"id": chat.get("conversation_id") or chat.get("id") or chat.get("title"), "messages": messages}


def _read_chatgpt(source: Source, reading: Reading) -> Iterator[WithPlace]:
    return filled_chats(read_shaped_json(source, "ChatGPT's export", lambda chat: _chat(chat, reading)), reading)


def _side_files(files: Sequence[Path]) -> set[Path]:
    """Claude's export is laid out alike."""
    chats = {file for file in files if re.fullmatch(r"conversations(-\d+)?\.json", file.name)}
    roots = {file.parent for file in files if file.name in ("chat.html", "user.json", "projects.json")}
    roots &= {chat.parent for chat in chats}
    return {file for file in files if not roots.isdisjoint(file.parents)} - chats


_is_export = has_pattern(r'"mapping"\s*:\s*\{', r'"(parent|author)"\s*:')
FORMAT = Format("chatgpt", _is_export, _read_chatgpt, order=-1, side_files=_side_files)
