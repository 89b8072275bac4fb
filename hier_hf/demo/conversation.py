"""The Conversation tab: a label on each turn, the class probabilities along the transcript, and the attention."""

from typing import Any

from ..models.common.records import Record
from .tab import Tab

_PICTURED_TURNS = 30


def _view(pipe: Any, conversation: Record, result: Record, _: Any) -> Record:
    turns = len(conversation["messages"])
    answers = dict(enumerate(result.get("messages", []))) | {
        part["end"] - 1: part for part in result.get("windows", [])
    }
    rows = result.get("windows", [result])[0].get("attention", [])[:_PICTURED_TURNS]
    return {
        "answers": [answers.get(index) for index in range(turns)],
        "labels": pipe.model.config.labels,
        "attention": [([0.0] * row["start"] + row["weights"] + [0.0] * len(rows))[: len(rows)] for row in rows],
    }


TAB = Tab(
    title="Conversation",
    pipeline_tasks=("conversation-classification",),
    hint='One turn a line, as "Speaker: text". A file may also be a table or JSON.',
    examples=[
        [
            "Customer: Hello.\nAgent: Hi, how can I help?\nCustomer: My printer will not connect.\n"
            "Agent: Is the blue light on?\nCustomer: No.\nAgent: Hold the power button for ten seconds."
        ]
    ],
    typed_as="conversation.txt",
    view=_view,
)
