"""The Conversation tab: a label on each turn, the class probabilities along the transcript, and the attention."""

from typing import Any

from ..models.common.records import Record
from ..tasks.hier_utterance import attention_matrix
from .tab import Tab

_PICTURED_TURNS = 30


def _view(pipe: Any, conversation: Record, result: Record, _: Any) -> Record:
    turns = len(conversation["messages"])
    answers = dict(enumerate(result.get("messages", []))) | {
        part["end"] - 1: part for part in result.get("windows", [])
    }
    return {
        "answers": [answers.get(index) for index in range(turns)],
        "labels": pipe.model.config.labels,
        "attention": attention_matrix(result, _PICTURED_TURNS),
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
