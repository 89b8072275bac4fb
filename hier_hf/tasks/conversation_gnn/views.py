"""The Threads tab: the history that is chosen for a question, with the reasons, and the chat sorted into threads."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from ...models.common.records import Record
from ..tab import Control, Job, Plan, Request, Tab, TypedInput, example_text

_SHOWN_MESSAGES = 300
# The parts of a message's score that are worth naming. The others are named by the words or the replies behind them.
_REASONS = {"meaning": "is close in meaning", "neighbours": "stands beside a match", "speaker": "is by someone named"}
_LEAST_PART = 0.5


def _reasons(entry: Record) -> list[str]:
    shared, parts = [*entry["shared_names"], *entry["shared_words"]], entry["score_parts"]
    reasons = ["shares " + ", ".join(f"“{word}”" for word in dict.fromkeys(shared))] if shared else []
    reasons += [reason for name, reason in _REASONS.items() if parts.get(name, 0) > _LEAST_PART]
    if entry["reply_chain"]:
        reasons.append("is in the chain of replies")
    if entry["kept_with"]:
        reasons.append("belongs with a message that was chosen")
    return ["is always kept"] if entry["required"] else reasons or ["fills the room that was left"]


def _view(pipe: Any, conversation: Record, result: Record, request: Request) -> Record:
    if "links" in result.get("untrained", []):
        return {"threads": None}
    messages, question = conversation["messages"], request.typed("question")
    asked = [*messages, {"text": question}] if question else messages
    chosen = pipe.select_context(asked, int(request.settings["budget"] or 0), explain=True)
    result["context"] = [entry["index"] for entry in chosen]
    for index, entry in enumerate(result["messages"]):
        entry["in_history"] = index in result["context"]
    tokens = sum(map(pipe.processor.size_of, pipe.processor.tokenize_texts([entry["message"] for entry in chosen])))

    first, threads = max(0, len(messages) - _SHOWN_MESSAGES), defaultdict(list)
    for index, entry in enumerate(result["messages"][first:], first):
        threads[entry["thread"]].append(index)
    history = {entry["index"]: _reasons(entry) for entry in chosen}
    return {
        "first": first,
        "threads": list(threads.values()),
        "question": asked[-1]["text"],
        "history": history,
        "tokens": tokens,
        "earlier": len(asked) - 1,
    }


TAB = Tab(
    title="Threads",
    position=2,
    folder=Path(__file__).parent,
    pipeline_tasks=("context-ranking",),
    hint='Paste a group chat, with lines such as "[14:28] <name> text" or "name: text".',
    file_hint="Or upload a chat's export",
    examples={
        "An office channel": Request(
            example_text("office.txt"), settings={"question": "What fixed the wifi upstairs?", "budget": 60}
        )
    },
    plan=lambda models, request: Plan([Job("threads", models[0], per="thread", further={"in_history": bool})]),
    typed=lambda request: TypedInput("your chat", request.text),
    view=_view,
    controls=[
        Control("budget", "Tokens of history", slider=(0, 2000, 5)),
        Control("question", "Question", "The history is chosen for it. Left empty, the last message is the question."),
    ],
    columns=["text", "speaker"],
)
