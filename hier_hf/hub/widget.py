"""An example with its output, for the widget on a model's page. The Hub runs no custom code, and shows this instead."""

from collections.abc import Mapping, Sequence
from typing import Any

Result = Mapping[str, Any]


def widget_example(hub_task: str, record: Result, result: Result, items: Sequence[Any]) -> dict[str, Any]:
    """From a checked record, the pipeline's result for it, and that result's flat items."""
    if hub_task == "question-answering":
        output = {"answer": result["answer"], "score": round(result["score"], 3)}
        return {"text": record["question"], "context": _text_of(record["context"]), "output": output}
    if hub_task == "summarization":
        return {"text": _text_of(record), "output": {"text": result["summary_text"]}}
    return {"text": _text_of(record), "output": _bars(items)}


def _bars(items: Sequence[Any]) -> list[dict[str, Any]]:
    """The scores of a record's labels; or where it has several items, the label of each."""
    if len(items) == 1 and "scores" in items[0].entry:
        bars = sorted(items[0].entry["scores"].items(), key=lambda bar: -bar[1])[:10]
    else:
        bars = [(_caption(item), 1.0 if item.score is None else item.score) for item in items]
    return [{"label": label, "score": round(score, 3)} for label, score in bars]


def _caption(item: Any) -> str:
    if isinstance(item.label, Mapping):
        label = item.label.get("text", "none")
    elif isinstance(item.label, list):
        label = ", ".join(item.label) or "none"
    else:
        label = f"{item.label:.4g}" if isinstance(item.label, float) else str(item.label)
    if item.turn is not None:
        return f"message {item.turn}{'' if item.kind == 'turn' else f', {item.kind}'}: {label}"
    return f"{item.place.get('term') or item.place.get('category') or item.kind}: {label}"


def _text_of(value: Any) -> str:
    """The texts of a record, a line for each message, section or context."""
    if isinstance(value, list):
        return "\n".join(map(_text_of, value))
    title = next((value[key] for key in ("speaker", "heading", "title") if value.get(key)), None)
    if parts := value.get("messages") or value.get("sections"):
        return "\n".join(filter(None, [title, _text_of(parts)]))
    text = value.get("text") or " ".join(sentence.strip() for sentence in value.get("sentences", []))
    return f"{title}: {text}" if title else text
