"""The Conversation tab: each turn with its labels, and which turns the model looked at."""

from typing import Any

from ..models.common.records import Record
from ..tasks.hier_utterance import attention_matrix
from .tab import Request, Tab, Typed, example_text, one_job

_PICTURED_TURNS = 60


def _view(pipe: Any, conversation: Record, result: Record, request: Request) -> Record:
    answers = dict(enumerate(result.get("messages", []))) | {
        part["end"] - 1: part for part in result.get("windows", [])
    }
    return {
        "answers": [answers.get(index) for index in range(len(conversation["messages"]))],
        "labels": pipe.model.config.labels,
        "attention": attention_matrix(result, _PICTURED_TURNS),
    }


TAB = Tab(
    title="Conversation",
    pipeline_tasks=("conversation-classification",),
    hint='Paste a chat, with each turn after its speaker, as in "Agent: Hello".',
    file_hint="Or upload an export of a chat",
    examples={"Booking a table": Request(example_text("booking.txt"))},
    plan=one_job("conversation"),
    typed=lambda request: Typed("conversation.txt", request.text),
    view=_view,
    columns=["text", "speaker"],
)
