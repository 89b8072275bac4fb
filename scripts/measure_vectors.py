"""A contrastive document model beside its own base on the first 256 tokens, and on the mean over windows.

    python scripts/measure_vectors.py hier-document

Each abstract of ScisummNet has to find its body among 300, and textbook sections are put under their subjects' names.
The baselines get the same wordings of those names. With --validation, the papers are the 100 of that split.
"""

import argparse

import torch

import hier_hf
from hier_hf.evaluation.intervals import paired_difference
from hier_hf.hub.card import interval_text
from hier_hf.models.common.packing import state_cache
from hier_hf.runs.loading import make_pipeline, start_model
from hier_hf.runs.predict import predictor
from hier_hf.runs.records import convert
from hier_hf.tasks import get_task

BASELINES = {
    "first window": {"first_tokens": 254, "window_tokens": 256},
    "window mean": {},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--validation", action="store_true")
    options = parser.parse_args()
    task, pipes, memory = get_task("hier-document"), {"ours": hier_hf.load(options.model)}, state_cache()
    config = pipes["ours"].model.config
    for name, own in BASELINES.items():
        settings = {"contrastive": True, "aggregation": "windows", "window_tokens": config.window_tokens, **own}
        model, processor = start_model(task.model_class, settings, config.text_config.name_or_path, None)
        pipes[name] = make_pipeline(model.eval(), processor, torch.device("cpu"))

    def papers(split: str) -> list[dict]:
        columns = {"data.columns": {"paragraphs": "sections", "query": "abstract_text"}}
        return convert(task.name, f"papers/acl_scisummnet/{split}.jsonl.gz", columns)

    split = "validation" if options.validation else "test"
    sets = {
        "recall_at_1": papers(split) + ([] if options.validation else papers("train")[:200]),
        "accuracy": convert(task.name, f"documents/textbook_subjects/{split}.jsonl.gz", {}),
    }
    for metric, records in sets.items():
        scores = {}
        for name, pipe in pipes.items():
            pipe.model.backbone.state_cache = memory  # The base is the same in all three.
            evaluation = task.evaluate(predictor(pipe), records, pipe.model.config)
            scores[name] = evaluation.scores[metric]
            gain = interval_text(paired_difference([scores["ours"]], [scores[name]]), signed=True)
            error = f"; calibration error {evaluation.reliability['error']:.3f}" if evaluation.reliability else ""
            print(f"{metric}, {name}: {interval_text(scores[name].interval())}; our gain {gain}{error}", flush=True)


if __name__ == "__main__":
    main()
