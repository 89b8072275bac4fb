"""Set a conversation model's links and threads against "the previous message", paired, on each test set of its recipe.

    python scripts/measure_links.py conversation-gnn --features-alone runs/features

`--features-alone` names a model with `reads_text: false`, which shows what the text and the graph add.
"""

import argparse
from collections.abc import Sequence

import hier_hf
from hier_hf.evaluation.intervals import paired_difference
from hier_hf.hub.card import interval_text
from hier_hf.models.common.records import Record
from hier_hf.runs.predict import predictor
from hier_hf.runs.recipe_files import load_recipe
from hier_hf.runs.records import convert

RECIPE = load_recipe("conversation-gnn/pretrained")
# These have no validation part of their own in the recipe. Of each, the first so many records choose settings.
FOR_CHOOSING = {"stac": ("links/stac/train_data.json", 150), "ami": ("links/ami_replies/validation.jsonl.gz", 4)}


def previous_message(records: Sequence[Record]) -> list[Record]:
    """The last one by a person. A system message answers none."""
    results = []
    for record in records:
        parents, last = [], None
        for index, message in enumerate(record["messages"]):
            is_system = message.get("role") == "system"
            parents.append({"parents": [{"index": index if is_system or last is None else last, "score": 1.0}]})
            last = last if is_system else index
        results.append({"messages": parents})
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--features-alone")
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--sources", nargs="*", help="all by default")
    options = parser.parse_args()
    pipe = hier_hf.load(options.model, "cpu")
    peers = {"the previous message": previous_message}
    peers |= (
        {"features alone": predictor(hier_hf.load(options.features_alone, "cpu"))} if options.features_alone else {}
    )
    for name, source in RECIPE.data.named_sources().items():
        path, count = (
            (getattr(source, options.split), None)
            if getattr(source, options.split)
            else FOR_CHOOSING.get(name, (None, 0))
        )
        if not path or (options.sources and name not in options.sources):
            continue
        records = convert(RECIPE.architecture, path, {})[:count]
        ours = RECIPE.task.evaluate(predictor(pipe), records, pipe.model.config).scores
        print(f"{name}: " + "; ".join(f"{key} {interval_text(score.interval())}" for key, score in ours.items()))
        for peer, predict in peers.items():
            theirs = RECIPE.task.evaluate(predict, records, pipe.model.config).scores
            for key in ("link_f1", "one_to_one"):
                gain = interval_text(paired_difference([ours[key]], [theirs[key]]), signed=True)
                print(f"  {peer}: {key} {100 * theirs[key].value:.1f}, and ours gains {gain}", flush=True)


if __name__ == "__main__":
    main()
