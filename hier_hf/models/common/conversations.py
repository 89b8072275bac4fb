"""The conversation record."""

from collections.abc import Mapping
from typing import Any, NotRequired, TypedDict

from .errors import InputError, located, quoted
from .records import Record, check_size, identity, index_field, list_field, plain_text, present_fields, text_field

MAX_MESSAGES = 100_000


class Message(TypedDict):
    text: str
    speaker: NotRequired[str]
    role: NotRequired[str]
    time: NotRequired[str | float]
    label: NotRequired[str]
    links: NotRequired[list[int]]
    known_links: NotRequired[list[int]]


class Conversation(TypedDict):
    id: NotRequired[str | int]
    messages: list[Message]
    label: NotRequired[str]
    coreference: NotRequired[list[Any]]


def is_conversation(value: object) -> bool:
    """Whether a list holds the messages of one conversation, as against several conversations."""
    if not isinstance(value, list | tuple) or not value:
        return False
    return isinstance(value[0], str) or (isinstance(value[0], Mapping) and "messages" not in value[0])


def check_conversation(value: object, max_messages: int, max_characters: int) -> Record:
    """A `Conversation`, from a record, a list of messages, or the text of a single message."""
    if isinstance(value, str | list | tuple):
        value = {"messages": [value] if isinstance(value, str) else value}
    fields = present_fields(value, "a conversation")
    items = list_field(fields, "messages")
    if not items:
        raise InputError("the conversation has no messages. Add one, or remove the record.")
    check_size(len(items), max_messages, "messages")

    messages = []
    for index, item in enumerate(items):
        with located(f"message {index}"):
            messages.append(check_message(item, len(items)))
    check_size(sum(len(message["text"]) for message in messages), max_characters, "characters")
    coreference = {"coreference": list_field(fields, "coreference")} if "coreference" in fields else {}
    return {**identity(fields), "messages": messages, **_names(fields, "label"), **coreference}


def check_message(value: object, num_messages: int) -> Record:
    """A `Message`, from a record, a string, or a chat message with `role` and `content`."""
    fields = present_fields({"text": value} if isinstance(value, str) else value, "a message")
    if "text" not in fields and fields.keys() & {"content", "tool_calls"}:
        fields = {"speaker": fields.get("name", ""), **fields, "text": _chat_text(fields.get("content", ""))}
    message = {"text": text_field(fields, "text"), **_names(fields, "speaker", "role", "label")}
    if "time" in fields:
        message["time"] = fields["time"]
    for key in ("links", "known_links"):
        if key in fields:
            message[key] = [index_field({key: link}, key) for link in list_field(fields, key)]
            if any(link >= num_messages for link in message[key]):
                raise InputError(f"{quoted(key)} names message {max(message[key])}, of {num_messages} counted from 0.")
    return message


def speaker_of(message: Record) -> str | None:
    return message.get("speaker", message.get("role"))


def _names(fields: Mapping[str, Any], *keys: str) -> dict[str, str]:
    for key in keys:
        if isinstance(fields.get(key), list | dict):
            raise InputError(f"{quoted(key)} must be one name, but is {quoted(fields[key])}.")
    return {key: plain_text(fields[key]) for key in keys if plain_text(fields.get(key, ""))}


def _chat_text(content: Any) -> Any:
    """Content may be a list of parts. One that is not text, such as an image, is named by its type."""
    if not isinstance(content, list):
        return content
    parts = [(part.get("text") or f"[{part.get('type')}]") if isinstance(part, Mapping) else part for part in content]
    return "\n".join(map(str, parts))
