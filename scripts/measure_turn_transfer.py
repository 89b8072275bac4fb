"""Whether `--from hier-utterance` beats its bare backbone on few labels of another set, with default settings.

    python scripts/measure_turn_transfer.py swda --out runs/transfer

Each of three seeded draws has 20 chats. Of Switchboard, whose calls are long, each is an excerpt of 20 turns.
"""

import argparse
import shutil
from collections.abc import Sequence
from pathlib import Path
from random import Random

from hier_hf.evaluation.intervals import Score, mean_interval, paired_difference
from hier_hf.hub.card import interval_text
from hier_hf.models.common.packing import state_cache
from hier_hf.models.common.records import Record
from hier_hf.pretrained.catalogue import find_ready_made
from hier_hf.reports.json_files import write_json_lines
from hier_hf.runs.loading import load_pipeline
from hier_hf.runs.predict import predictor
from hier_hf.runs.recipe_files import recipe_with
from hier_hf.runs.records import convert
from hier_hf.runs.run import resolve_run
from hier_hf.runs.train import train

NAME, DRAWS, CHATS, TURNS = "hier-utterance", 3, 20, 20
DATA_SETS = {
    "swda": {"train": "swda/train", "validation": "swda/val", "test": "swda/test"},
    "deal": {split: f"deal_or_no_deal/{split}.jsonl" for split in ("train", "validation", "test")},
}


def excerpts(calls: Sequence[Record], generator: Random) -> list[Record]:
    chosen = [call["messages"] for call in generator.sample(calls, CHATS)]
    return [{"messages": turns[generator.randrange(len(turns) - TURNS) :][:TURNS]} for turns in chosen]


def scores_of_draws(files: Sequence[Path], start_from: str | None, held: Sequence[Record]) -> list[dict[str, Score]]:
    """The encoder stays frozen, so it reads `held` once for all draws."""
    scores, memory = [], state_cache()
    for file in files:
        recipe = recipe_with(
            NAME, {"backbone": find_ready_made(NAME).base, "data.train": str(file), "data.validation_share": 0}
        )
        run = file.with_name(f"{file.stem}-{'ready-made' if start_from else 'backbone'}")
        train(resolve_run(recipe, run, start_from, resume=True))
        shutil.rmtree(run / "checkpoints", ignore_errors=True)
        pipe = load_pipeline(str(run), "cpu")
        pipe.model.backbone.state_cache = memory
        scores.append(recipe.task.evaluate(predictor(pipe), held, pipe.model.config).scores)
        print(run.name, f"{scores[-1]['accuracy'].value:.3f}", flush=True)
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", choices=DATA_SETS)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    options = parser.parse_args()
    paths = DATA_SETS[options.data]
    pool, held = (convert(NAME, f"dialogue/{paths[split]}", {}) for split in ("train", options.split))
    files = [options.out / options.data / f"draw-{seed}.jsonl" for seed in range(DRAWS)]
    for seed, file in enumerate(files):
        write_json_lines(
            file, excerpts(pool, Random(seed)) if options.data == "swda" else Random(seed).sample(pool, CHATS)
        )

    systems = [scores_of_draws(files, start_from, held) for start_from in (NAME, None)]
    for metric in ("accuracy", "macro_f1"):
        ours, bare = ([scores[metric] for scores in draws] for draws in systems)
        print(
            f"{metric}: {interval_text(mean_interval(ours))}; from the backbone {interval_text(mean_interval(bare))}; "
            f"gain {interval_text(paired_difference(ours, bare), signed=True)}"
        )


if __name__ == "__main__":
    main()
