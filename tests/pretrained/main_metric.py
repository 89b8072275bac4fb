"""Print a ready-made model's main metric on labelled, model-written records, with default settings.

`test_ways_out.py` starts it as a script, so that it has the user's own Hub.
"""

import sys
from importlib import import_module
from pathlib import Path
from statistics import fmean

import hier_hf
from hier_hf.tasks import task_of

LABELLED = Path(__file__).parent / "labelled"
EVALUATED = {
    "hag-moe-multilingual": ("accuracy", [LABELLED / "languages.csv"]),
    "hier-utterance": ("outcome_accuracy", [Path(__file__).parents[2] / "scripts/data/chats/validation.jsonl"]),
    "conversation-gnn": ("link_f1", ["sample:channels_test.jsonl"]),
    "hier-document-qa": ("answer_f1", ["sample:notices_test.jsonl", "sample:questions_test.jsonl"]),
    **dict.fromkeys(
        ["section-led", "section-led-writer"], ("rouge1", [LABELLED / "trials.jsonl", "sample:papers_*.jsonl"])
    ),
}


def main_metric(name, most=None):
    pipe = hier_hf.load(name, "cpu")
    if name == "hag-moe":
        sys.path.insert(0, str(Path(__file__).parents[2] / "scripts"))
        return import_module("measure_complaints").hard_cases(pipe, "validation")["hard cases"]
    if name == "hier-document":
        letters = hier_hf.read_records(name, "sample:letters_*.jsonl")
        results = pipe(list(letters["text"]), candidate_labels=sorted(set(letters["label"])))
        return fmean(label == result["label"] for label, result in zip(letters["label"], results, strict=True))
    metric, files = EVALUATED[name]
    records = [one for file in files for one in hier_hf.read_records(task_of(pipe.model.config).name, str(file))]
    return hier_hf.evaluate_model(pipe.model, pipe.processor, records[:most]).scores[metric].value


if __name__ == "__main__":
    print(main_metric(sys.argv[1], *map(int, sys.argv[2:])))
