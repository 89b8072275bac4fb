"""Answers in the shapes that the methods of `huggingface_hub.InferenceClient` insist on."""

from typing import Any

from fastapi import Request

from ..evaluation.items import Item
from ..models.common.records import Record


def is_hub_client(request: Request) -> bool:
    return "hf_hub/" in request.headers.get("user-agent", "")


def as_hub_answer(result: Record, items: list[Item], options: Record) -> Any:
    """The answer to one plain text, as `text_classification`, `zero_shot_classification` or `summarization` reads it.

    A result with one decision gives its labels, best first. One with several, such as aspects, gives each of those.
    """
    if "summary_text" in result:
        return [result]
    if "scores" not in result:
        return [[item.entry for item in items]]
    rest = {key: value for key, value in result.items() if key not in ("label", "score", "scores")}
    ranked = sorted(result["scores"].items(), key=lambda pair: -pair[1])
    labels = [{"label": label, "score": score, **rest} for label, score in ranked]
    return labels if "candidate_labels" in options else [labels]
