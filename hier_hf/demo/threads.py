"""The Threads tab: a chat coloured by thread, its reply graph, and the history chosen for a budget of tokens."""

from typing import Any

from ..models.common.records import Record
from .tab import Tab

_SHOWN_MESSAGES = 100


def _view(pipe: Any, conversation: Record, result: Record, budget: float) -> Record:
    messages = conversation["messages"]
    if "links" in result.get("untrained", []):
        return {"first": 0, "threads": None, "chosen": []}
    kept = {id(message) for message in pipe.select_context(messages, int(budget))}
    result["context"] = [index for index, message in enumerate(messages) if id(message) in kept]
    threads = list(dict.fromkeys(message["thread"] for message in result["messages"]))
    return {"first": max(0, len(messages) - _SHOWN_MESSAGES), "threads": threads, "chosen": result["context"]}


TAB = Tab(
    title="Threads",
    pipeline_tasks=("context-ranking",),
    hint='One message a line, as "[14:28] <name> text" or "name: text". A file may also be a table or a chat export.',
    examples=[
        [
            "[14:28] <ida> The wifi is very slow upstairs\n[14:28] <jo> Can someone lend me a charger?\n"
            "[14:29] <eli> ida: is it slow for everyone?\n[14:30] <ann> jo: I have one in my drawer\n"
            "[14:30] <ida> eli: yes, the whole floor\n[14:31] <jo> ann: thanks, coming over\n"
            "[14:32] <eli> ida: I will restart the router",
            30,
        ]
    ],
    typed_as="chat.txt",
    view=_view,
    control=(
        "Slider",
        {"label": "Tokens of history for the last message", "minimum": 0, "maximum": 500, "value": 30, "step": 5},
    ),
)
