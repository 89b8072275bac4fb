"""The conversation record."""

import warnings
from collections.abc import Mapping
from typing import Any

from typing_extensions import NotRequired, TypedDict

from .errors import EmptyRecord, InputError, located, quoted
from .irc_lines import is_log, log_messages
from .records import Record, check_size, identity, index_field, list_field, plain_text, present_fields, text_field
from .transcripts import is_transcript, read_transcript, split_lines

MAX_MESSAGES = 100_000


class Message(TypedDict):
    text: str
    speaker: NotRequired[str]
    role: NotRequired[str]
    time: NotRequired[str | float]
    label: NotRequired[str | list[str]]
    links: NotRequired[list[int]]
    known_links: NotRequired[list[int]]


class Mention(TypedDict):
    message: int
    start: int
    end: int


class Conversation(TypedDict):
    id: NotRequired[str | int]
    messages: list[Message]
    label: NotRequired[str | list[str]]
    coreference: NotRequired[list[list[Mention]]]


def is_conversation(value: object) -> bool:
    """Whether a list holds the messages of one conversation, as against several conversations."""
    if not isinstance(value, list | tuple) or not value:
        return False
    return isinstance(value[0], str) or (isinstance(value[0], Mapping) and "messages" not in value[0])


def check_conversation(value: object, max_messages: int, max_characters: int) -> Record:
    """A `Conversation`, from a record, a list of messages, or a string: a transcript, or a single message."""
    fields = present_fields({"messages": value} if isinstance(value, str | list | tuple) else value, "a conversation")
    if isinstance(fields.get("messages"), str):
        check_size(len(fields["messages"]), max_characters, "characters")
        fields["messages"] = pasted_messages(fields["messages"])
    items = list_field(fields, "messages")
    if not items:
        raise EmptyRecord("the conversation has no messages. Add one, or remove the record.")
    check_size(len(items), max_messages, "messages")

    messages = []
    for index, item in enumerate(items):
        with located(f"message {index}"):
            messages.append(check_message(item, len(items)))
    check_size(sum(len(message["text"]) for message in messages), max_characters, "characters")
    coreference = {"coreference": _clusters(fields, messages)} if "coreference" in fields else {}
    return {**identity(fields), "messages": messages, **_label(fields), **coreference}


def pasted_messages(text: str) -> list[Any]:
    """The messages of a transcript or an IRC log. Any other text is one message, and so is "Note: buy milk" alone."""
    lines = split_lines(text)
    filled = [line for line in lines if line.strip()]
    if len(filled) > 1 and is_log(filled):
        return log_messages(filled)[0]
    if is_transcript(lines):
        messages, preamble, notes = read_transcript(lines)
        if len(messages) > 1 or (messages[0]["time"] and messages[0]["text"] and not preamble):
            for note, count in notes.items():
                warnings.warn(f"In a transcript that was given as text: {note}: {count:,}", stacklevel=2)
            return ["\n".join(preamble), *messages] if preamble else messages
    if len(filled) > 2:
        advice = 'Start each message with its speaker, as in "Ann: hi", or give a list of messages.'
        warnings.warn(f"A text of several lines without speakers is read as one message. {advice}", stacklevel=2)
    return [text]


def check_message(value: object, num_messages: int) -> Record:
    """A `Message`, from a record, a string, or a chat message with `role` and `content`."""
    fields = present_fields({"text": value} if isinstance(value, str) else value, "a message")
    if "text" not in fields and fields.keys() & {"content", "tool_calls"}:
        fields = {"speaker": fields.get("name", ""), **fields, "text": _chat_text(fields)}
    message: Record = {"text": text_field(fields, "text"), **_names(fields, "speaker", "role"), **_label(fields)}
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


def _label(fields: Mapping[str, Any]) -> Record:
    if isinstance(names := fields.get("label"), list) and not any(isinstance(name, list | dict) for name in names):
        return {"label": sorted(set(map(plain_text, names)))}
    return dict(_names(fields, "label"))


def _names(fields: Mapping[str, Any], *keys: str) -> dict[str, str]:
    for key in keys:
        if isinstance(fields.get(key), list | dict):
            raise InputError(f"{quoted(key)} must be one name, but is {quoted(fields[key])}.")
    return {key: plain_text(fields[key]) for key in keys if plain_text(fields.get(key, ""))}


def _clusters(fields: Mapping[str, Any], messages: list[Record]) -> list[list[Record]]:
    clusters = []
    for cluster in list_field(fields, "coreference"):
        mentions = [present_fields(item, "a mention") for item in list_field({"a cluster": cluster}, "a cluster")]
        clusters.append([{key: index_field(item, key) for key in ("message", "start", "end")} for item in mentions])
        for mention in clusters[-1]:
            index, start, end = mention.values()
            if index >= len(messages) or not start < end <= len(messages[index]["text"]):
                raise InputError(f"the mention {mention} marks no text. Offsets count characters of its message.")
    return clusters


def _chat_text(fields: Mapping[str, Any]) -> Any:
    """A chat message's content, which may be a list of parts, and then its tool calls."""
    content, calls = fields.get("content", ""), list_field(fields, "tool_calls") if "tool_calls" in fields else []
    if not calls and not isinstance(content, list):
        return content
    return "\n".join(filter(None, map(_part_text, [*(content if isinstance(content, list) else [content]), *calls])))


def _part_text(part: Any) -> str:
    """A call reads `name(arguments)`. A part without text, such as an image, is named by its type."""
    if not isinstance(part, Mapping):
        return str(part)
    call = part["function"] if isinstance(part.get("function"), Mapping) else part
    if call.get("name"):
        return f"{call['name']}({call.get('arguments') or call.get('input') or ''})"
    return str(part.get("text") or _chat_text({"content": part.get("content") or ""}) or f"[{part.get('type')}]")
