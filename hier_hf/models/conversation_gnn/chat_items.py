"""The messages of chat APIs: all the text that one holds, and which tool call it makes or answers.

OpenAI's chat and Responses, Anthropic, Bedrock, Gemini and Vercel's AI SDK each nest these in their own way.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

# About the most that the large chat models charge for one picture.
_IMAGE_TOKENS = 1600
_BODY = ("content", "parts", "tool_calls", "function_call", "reasoning", "reasoning_content", "thinking", "refusal")
_CALL_IDS = ("tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "call_id")
_UNREAD = {"id", "type", "status", "signature", "cache_control", *_CALL_IDS}
_WRAPPERS = {"text", "content", "function", "name", "toolName", "arguments", "input", "output", "value", "thinking"}
_CALLS, _RESULTS = ("toolUse", "functionCall"), ("toolResult", "functionResponse")


def plain_message(item: Any) -> Any:
    """A message whose text is all that `item` holds, whatever the kinds of its parts. A plain one stays as it is."""
    if not isinstance(item, Mapping) or "text" in item:
        return item
    body = [item[key] for key in _BODY if item.get(key) is not None]
    if "type" in item and "role" not in item:
        body = [item]
    if not body:
        return item
    return {"speaker": item.get("name") if "role" in item else None, **item, "role": role_of(item), "text": _text(body)}


def role_of(item: Any) -> Any:
    """An item of a type but no role, such as a call, is the assistant's doing."""
    role = _field(item, "role") or (_field(item, "type") and "assistant")
    return "assistant" if role == "model" else role


def image_tokens(item: Any) -> int:
    return _IMAGE_TOKENS * sum(map(_is_image, _nested(item)))


def tool_links(items: Sequence[Any]) -> list[tuple[int, int]]:
    """Each tool result with its call: by id where it has one, and otherwise with the message before it."""
    calls: dict[str, int] = {}
    links = []
    for index, item in enumerate(items):
        for piece, is_result in _pieces(item):
            call = next((str(piece[key]) for key in (*_CALL_IDS, "id") if piece.get(key) is not None), None)
            if is_result and index:
                links.append((calls.get(call or "", index - 1), index))
            elif call:
                calls[call] = index
        if _field(item, "type") == "reasoning" and index + 1 < len(items):  # It is refused without what follows it.
            links.append((index, index + 1))
    return links


def _pieces(item: Any) -> Iterator[tuple[Mapping[str, Any], bool]]:
    """The item and its parts, each with whether it is a tool's result."""
    parts = [part for key in _BODY if isinstance(_field(item, key), list) for part in item[key]]
    has_result_part = any(map(_is_result, parts))
    for piece in [item, *parts]:
        if isinstance(piece, Mapping) and not (piece is item and has_result_part):
            inner = next((piece[key] for key in _CALLS + _RESULTS if isinstance(piece.get(key), Mapping)), piece)
            yield inner, _is_result(piece)


def _is_result(piece: Any) -> bool:
    is_typed = str(_field(piece, "type")).endswith(("tool_result", "tool-result", "call_output"))
    return is_typed or _field(piece, "role") in ("tool", "function") or any(_field(piece, key) for key in _RESULTS)


def _is_image(value: Any) -> bool:
    return _field(value, "type") in ("image", "image_url", "input_image") or isinstance(_field(value, "image"), Mapping)


def _text(value: Any, is_payload: bool = False) -> str:
    """Within a tool's input or output, every key and value is the tool's own, and so all of them count."""
    if isinstance(value, list | tuple):
        return "\n".join(filter(None, (_text(member, is_payload) for member in value)))
    if not isinstance(value, Mapping):
        return "" if value is None else str(value)
    if _is_image(value):
        return "[image]"
    texts = []
    for key, member in value.items():
        if is_payload or key not in _UNREAD:
            text = _text(member, is_payload or key in ("input", "output", "args", "arguments", "json", "response"))
            texts.append(text if key in _WRAPPERS and not is_payload else f"{key}: {text}")
    return " ".join(filter(None, texts))


def _nested(value: Any) -> Iterator[Any]:
    yield value
    for member in value.values() if isinstance(value, Mapping) else value if isinstance(value, list) else ():
        if isinstance(member, Mapping | list):
            yield from _nested(member)


def _field(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, Mapping) else None
