"""The text of a chat model's message, as the usual APIs write it: with parts, tool calls and their results."""

import json
from collections.abc import Mapping
from typing import Any

from .records import Record, list_field

# ShareGPT's names for the roles.
_ROLES = {
    **dict.fromkeys(["human", "user"], "user"),
    **dict.fromkeys(["gpt", "chatgpt", "assistant", "bing", "bard", "model", "function_call"], "assistant"),
    **dict.fromkeys(["observation", "tool", "function"], "tool"),
    "system": "system",
}
_CONTENT_KEYS = ("content", "parts", "refusal", "function_call", "tool_calls")
_MEDIA = ("image", "audio", "video", "file", "document", "inline", "redacted", "step", "source")


def is_chat_message(fields: Mapping[str, Any]) -> bool:
    if "text" in fields:
        return False
    is_item = str(fields.get("type")).endswith(("_call", "_call_output", "reasoning"))
    return is_item or any(key in fields for key in _CONTENT_KEYS) or {"from", "value"} <= fields.keys()


def chat_fields(fields: Record) -> Record:
    """`fields` with our `text`, and with `role` and `speaker` where they go by other names."""
    if "value" in fields and "from" in fields:
        role = _ROLES.get(str(fields["from"]).strip().casefold())
        others = {key: value for key, value in fields.items() if key != "speaker" or value != fields["from"]}
        return {"role" if role else "speaker": role or fields["from"], **others, "text": fields["value"]}
    if "role" not in fields and str(fields.get("type")).endswith(("_call", "_call_output", "reasoning")):
        # OpenAI's Responses API lists calls, their results and reasoning beside the messages.
        role = "tool" if fields["type"].endswith("_output") else "assistant"
        return {**fields, "role": role, "text": _part_text(fields)}
    return {"speaker": fields.get("name", ""), **fields, "text": _message_text(fields)}


def _message_text(fields: Mapping[str, Any]) -> Any:
    """The content, which may be a list of parts, and then any refusal and tool calls."""
    parts: list[Any] = []
    for key in filter(fields.__contains__, _CONTENT_KEYS):
        is_list = key == "tool_calls" or isinstance(fields[key], list | tuple) or hasattr(fields[key], "ndim")
        parts += list_field(fields, key) if is_list else [fields[key]]
    if len(parts) == 1 and not isinstance(parts[0], Mapping):
        return parts[0]
    return "\n".join(filter(None, map(_part_text, parts)))


def _part_text(part: Any) -> str:
    """A call reads `name(arguments)`, and a picture is named by its type. A part of an unknown kind is given whole."""
    if isinstance(part, list):
        return "\n".join(filter(None, map(_part_text, part)))
    if not isinstance(part, Mapping):
        return str(part)
    part = {key: value for key, value in part.items() if value is not None}
    for key in ("function", "toolUse", "functionCall", "toolResult", "functionResponse", "toolInvocation"):
        if isinstance(part.get(key), Mapping):
            return _part_text(part[key])
    kind = str(part.get("type") or next(iter(part), ""))
    if not part.get("text") and any(word in kind for word in _MEDIA) and "tool" not in kind and "call" not in kind:
        return f"[{kind}]"
    keys = ("text", "content", "thinking", "refusal", "summary", "output", "result", "response", "value")
    given = next((_part_text(part[key]) for key in keys if part.get(key)), "")
    arguments = next((part[key] for key in ("arguments", "input", "args") if part.get(key)), "")
    if (name := part.get("name") or part.get("toolName")) and (arguments or not given):
        return f"{name}({arguments})\n{given}".rstrip()
    if given or "text" in part:
        return f"{arguments}\n{given}".lstrip() if arguments else given
    return f"[{kind}]" if part.keys() <= {"type", "id", *keys} else json.dumps(part, ensure_ascii=False, default=str)
