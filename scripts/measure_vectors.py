"""A contrastive document model beside its own base on the first 256 tokens, and on the mean over windows.

    python scripts/measure_vectors.py hier-document

Each abstract of ScisummNet has to find its body among 300. With --validation, the papers are the 100 of that split.
"""

import argparse

import torch

import hier_hf
from hier_hf.hub.card import interval_text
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
    task, pipes = get_task("hier-document"), {"ours": hier_hf.load(options.model)}
    config = pipes["ours"].model.config
    for name, own in BASELINES.items():
        settings = {"contrastive": True, "aggregation": "windows", "window_tokens": config.window_tokens, **own}
        model, processor = start_model(task.model_class, settings, config.text_config.name_or_path, None)
        pipes[name] = make_pipeline(model.eval(), processor, torch.device("cpu"))

    def papers(split: str) -> list[dict]:
        columns = {"data.columns": {"paragraphs": "sections", "query": "abstract_text"}}
        return convert(task.name, f"papers/acl_scisummnet/{split}.jsonl.gz", columns)

    records = papers("validation") if options.validation else papers("test") + papers("train")[:200]
    for name, pipe in pipes.items():
        score = task.evaluate(predictor(pipe), records, pipe.model.config).scores["recall_at_1"]
        print(f"{name}: {interval_text(score.interval())}", flush=True)


if __name__ == "__main__":
    main()
