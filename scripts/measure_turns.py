"""Measure the ready-made `hier-utterance` beyond its test score: on unseen services, on untidy chats, on small talk.

    python scripts/measure_turns.py --without-context runs/alone

`--without-context` names a model of the same labels with `sequence_model: none`, for a paired comparison.
"""

import argparse
import re
from collections import Counter
from collections.abc import Callable, Sequence

import pandas

import hier_hf
from hier_hf.data.public_data import locate
from hier_hf.evaluation.intervals import Score, paired_difference
from hier_hf.hub.card import interval_text
from hier_hf.models.common.base_pipeline import HierPipeline
from hier_hf.models.common.packing import state_cache
from hier_hf.models.common.records import Record
from hier_hf.runs.predict import predictor
from hier_hf.runs.recipe_files import load_recipe
from hier_hf.runs.records import convert

RECIPE = load_recipe("hier-utterance/pretrained")
CHANGES: dict[str, Callable[[list[Record]], list[Record]]] = {
    "without speakers": lambda turns: [{"text": turn["text"], "label": turn["label"]} for turn in turns],
    "from the second turn on": lambda turns: turns[1:],
    "without speakers, capitals or punctuation": lambda turns: [
        {"text": re.sub(r"[^\w\s]", "", turn["text"].lower()), "label": turn["label"]} for turn in turns
    ],
}
SWDA_ACTS = {
    "qy": "yes-no question",
    "qw": "wh-question",
    "sd": "statement",
    "sv": "opinion",
    "b": "backchannel",
    "aa": "agreement",
    "ny": "yes",
    "nn": "no",
    "fc": "closing",
}


def micro_f1(pipe: HierPipeline, chats: Sequence[Record]) -> Score:
    return RECIPE.task.evaluate(predictor(pipe), chats, pipe.model.config).scores["micro_f1"]


def slices() -> dict[str, list[int]]:
    """The places of test dialogues, by whether training had their services. Records do not keep that field."""
    train, test = (
        pandas.read_json(locate(str(file)), lines=True)["services"] for file in (RECIPE.data.train, RECIPE.data.test)
    )
    seen = set(train.explode())
    return {
        "all": list(range(len(test))),
        "only unseen services": [index for index, services in enumerate(test) if seen.isdisjoint(services)],
        "only seen services": [index for index, services in enumerate(test) if seen.issuperset(services)],
    }


def print_small_talk(pipe: HierPipeline) -> None:
    """For some of Switchboard's acts, the labels that its turns get most often."""
    calls = convert("hier-utterance", "dialogue/swda/test", {})
    given: dict[str, list[list[str]]] = {}
    for call, result in zip(calls, predictor(pipe)(calls), strict=True):
        for message, answer in zip(call["messages"], result["messages"], strict=True):
            given.setdefault(message["label"], []).append(answer["label"] or ["none"])
    for act, name in SWDA_ACTS.items():
        commonest = Counter(label for labels in given[act] for label in labels).most_common(4)
        shares = ", ".join(f"{label} {count / len(given[act]):.0%}" for label, count in commonest)
        print(f"SwDA, {name} ({len(given[act])}): {shares}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", nargs="?", default="hier-utterance")
    parser.add_argument("--without-context", required=True)
    options = parser.parse_args()
    pipe = hier_hf.load(options.model, "cpu")
    pipe.model.backbone.state_cache = state_cache()
    chats = convert("hier-utterance", str(RECIPE.data.test), {"data.labels": RECIPE.data.labels})

    scores = micro_f1(pipe, chats), micro_f1(hier_hf.load(options.without_context, "cpu"), chats)
    for name, places in slices().items():
        ours, alone = (score.of_units(places) for score in scores)
        gain = interval_text(paired_difference([ours], [alone]), signed=True)
        print(
            f"{name} ({len(places)}): {interval_text(ours.interval())}; "
            f"without context {interval_text(alone.interval())}; gain {gain}"
        )
    for name, change in CHANGES.items():
        changed = [{"messages": change(chat["messages"])} for chat in chats]
        print(f"{name}: {interval_text(micro_f1(pipe, changed).interval())}")
    print_small_talk(pipe)


if __name__ == "__main__":
    main()
