"""Measure `hier-utterance` on talk that it never learnt from: Switchboard, DailyDialog and a domain of MultiDoGO.

    python scripts/measure_turns.py

Each figure is the mean F1 of the labels that a set shares with us. A turn whose act has no safe match is context only.
What context adds is measured against the same model, given each turn as a chat of its own.
"""

import argparse
from collections.abc import Mapping, Sequence
from typing import Any

from prepare_turns import OUT

import hier_hf
from hier_hf.evaluation.intervals import paired_difference
from hier_hf.hub.card import interval_text
from hier_hf.models.common.packing import state_cache
from hier_hf.models.common.records import Record, label_list
from hier_hf.runs.records import convert
from hier_hf.tasks import TASKS

NAME = "hier-utterance"
SWDA = {
    **dict.fromkeys(["qy", "qw", "qo", "qy^d", "qw^d", "qrr"], "asks"),
    **{"sd": "informs", "sv": "informs", "b": "acknowledges", "bk": "acknowledges", "ny": "confirms", "nn": "says_no"},
    **{"fp": "greets", "fc": "ends_chat", "ft": "thanks", "fa": "apologises", "ad": "suggests"},
}
DAILY_DIALOG = {"question": "asks", "inform": "informs", "directive": "suggests"}
MULTIDOGO = ["greets", "thanks", "confirms", "says_no", "states_goal", "reports_problem"]
# Switchboard's test calls hold few greetings, thanks and apologies, so some of its training calls are measured too.
FURTHER_CALLS = 30


def mapped(chats: Sequence[Record], ours: Mapping[str, str]) -> list[Record]:
    def turn(message: Record) -> Record:
        labels = [ours[act] for act in label_list(message.pop("label", None)) if act in ours]
        return message | ({"label": labels, "marks": sorted(set(ours.values()))} if labels else {})

    return [{"messages": list(map(turn, chat["messages"]))} for chat in chats]


def narrowed(chats: Sequence[Record], kept: Sequence[str]) -> list[Record]:
    for message in (message for chat in chats for message in chat["messages"] if "label" in message):
        message |= {key: [label for label in message[key] if label in kept] for key in ("label", "marks")}
    return list(chats)


def data_sets(split: str) -> dict[str, list[Record]]:
    calls = convert(NAME, f"dialogue/swda/{'test' if split == 'test' else 'val'}", {})
    calls += convert(NAME, "dialogue/swda/train", {})[:FURTHER_CALLS] if split == "test" else []
    return {
        "SwDA": mapped(calls, SWDA),
        "DailyDialog": mapped(convert(NAME, f"dialogue/dailydialog/{split}.jsonl.gz", {}), DAILY_DIALOG),
        "MultiDoGO": narrowed(convert(NAME, str(OUT / f"multidogo-{split}.jsonl"), {}), MULTIDOGO),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", nargs="?", default=NAME)
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    options = parser.parse_args()
    pipe = hier_hf.load(options.model, "cpu")
    pipe.model.backbone.state_cache = state_cache()

    def turn_by_turn(chats: Sequence[Record], **_: Any) -> list[Record]:
        return [
            {"messages": [one["messages"][0] for one in pipe([[turn] for turn in chat["messages"]])]} for chat in chats
        ]

    for name, chats in data_sets(options.split).items():
        ours, alone = (TASKS[NAME].evaluate(predict, chats, pipe.model.config) for predict in (pipe, turn_by_turn))
        gain = paired_difference([ours.scores["macro_f1"]], [alone.scores["macro_f1"]])
        print(f"{name}, {ours.n:,} turns: {interval_text(ours.scores['macro_f1'].interval())}")
        print(
            "  " + ", ".join(f"{row['label']} {row['f1']:.0%} of {row['support']}" for row in ours.tables["per class"])
        )
        print(f"  context adds {interval_text(gain, signed=True)}", flush=True)


if __name__ == "__main__":
    main()
