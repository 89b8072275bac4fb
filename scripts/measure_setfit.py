"""SetFit's accuracy on the draws that `measure_few_labels.py` left, with its classifier of given aspects.

It also takes the files of `text` and `label` that `measure_own_categories.py` leaves.

    hier-hf convert hag-moe absa/semeval14_xml/Laptops_Test_Gold.xml > runs/few/test.jsonl
    python scripts/measure_setfit.py runs/few/test.jsonl runs/few/laptops-50-?.jsonl

SetFit needs transformers 4, so run this in an environment of its own. It does not import this package.
"""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import fmean

from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments


def examples(path: Path) -> Dataset:
    """Each aspect as SetFit's own polarity model writes it: with three words on each side, and then the sentence."""
    rows = []
    for record in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        text = record["text"]
        rows += [{"text": text, "label": record["label"]}] if "label" in record else []
        for aspect in record.get("aspects", []):
            if "label" in aspect:
                around = [*text[: aspect["start"]].split()[-3:], aspect["term"], *text[aspect["end"] :].split()[:3]]
                rows.append({"text": f"{' '.join(around)}:{text}", "label": aspect["label"]})
    return Dataset.from_list(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("test", type=Path)
    parser.add_argument("draws", type=Path, nargs="+")
    parser.add_argument("--backbone", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--steps", type=int, default=60, help="the most contrastive steps, of 16 pairs each")
    parser.add_argument("--tokens", type=int, default=256, help="the most that are read of a text")
    options = parser.parse_args()
    test, accuracies = examples(options.test), []
    for draw in options.draws:
        with tempfile.TemporaryDirectory() as scratch:
            arguments = TrainingArguments(scratch, max_steps=options.steps, save_strategy="no", report_to="none")
            trainer = Trainer(SetFitModel.from_pretrained(options.backbone), arguments, examples(draw))
            trainer.model.model_body.max_seq_length = options.tokens
            trainer.train()
            predicted = trainer.model.predict(list(test["text"]))
        accuracies.append(fmean(found == true for found, true in zip(predicted, test["label"], strict=True)))
        print(f"{draw.name}: {100 * accuracies[-1]:.1f}", flush=True)
    print(f"mean accuracy: {100 * fmean(accuracies):.1f}")


if __name__ == "__main__":
    main()
