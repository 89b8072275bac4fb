"""The Conversation tab: each turn with its labels, and which turns the model looked at."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...models.common.records import Record
from ..tab import SAMPLES, Job, Plan, Request, Tab, TabModel, TypedInput, example_text

_PICTURED_TURNS = 60


def attention_matrix(result: Record, most_turns: int) -> list[list[float]]:
    """Among the first turns of an explained result, or those of its first window. Empty for a model without any."""
    rows = result.get("windows", [result])[0].get("attention", [])[:most_turns]
    return [([0.0] * row["start"] + row["weights"] + [0.0] * len(rows))[: len(rows)] for row in rows]


def _plan(models: Sequence[TabModel], request: Request) -> Plan:
    return Plan([Job("conversation", models[0], per="conversation" if models[0].config.outcomes else None)])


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
    position=1,
    folder=Path(__file__).parent,
    pipeline_tasks=("conversation-classification",),
    hint='Paste a chat, with each turn after its speaker, as in "Agent: Hello".',
    file_hint="Or upload chats",
    examples={
        "A support chat": Request(example_text("support.txt")),
        "A spring's support chats": Request(files=[str(SAMPLES / "support.csv")]),
    },
    plan=_plan,
    typed=lambda request: TypedInput("your chat", request.text),
    view=_view,
    columns=["text", "speaker"],
    shown_records=1,
)
