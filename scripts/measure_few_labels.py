"""Train on five seeded draws of a few labelled records, with default settings, and print the mean test figures.

    python scripts/measure_few_labels.py laptops 50 --from hag-moe --out runs/few
    python scripts/measure_few_labels.py laptops 200 --from hag-moe --suggest --out runs/few
    python scripts/measure_few_labels.py textbooks 8 --out runs/few
    python scripts/measure_few_labels.py chats 20 --out runs/few

Each draw stays in --out as JSON lines, where `measure_setfit.py` finds it. Documents and chats are set beside logistic
regression on the same backbone's frozen vectors.
"""

import argparse
import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import pandas
from sentence_vectors import SMALL_BACKBONE, DocumentVectors, FrozenVectors
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from hier_hf.evaluation.intervals import Score, mean_interval, paired_difference
from hier_hf.hub.card import interval_text
from hier_hf.models.common.classification import decision
from hier_hf.models.common.packing import state_cache
from hier_hf.models.common.records import Record, label_list
from hier_hf.reports.json_files import write_json_lines
from hier_hf.runs.loading import load_pipeline
from hier_hf.runs.predict import PredictOptions, predictor
from hier_hf.runs.recipe_files import recipe_with
from hier_hf.runs.records import convert
from hier_hf.runs.run import resolve_run
from hier_hf.runs.suggest import write_sheet
from hier_hf.runs.train import train
from hier_hf.tasks.base import Predict


class DataSet(NamedTuple):
    recipe: str
    backbone: str | None
    train: str
    test: str


DATA_SETS = {
    "laptops": DataSet(
        "hag-moe", None, "absa/semeval14_xml/Laptop_Train_v2.xml", "absa/semeval14_xml/Laptops_Test_Gold.xml"
    ),
    "textbooks": DataSet(
        "hier-document/cpu",
        SMALL_BACKBONE,
        "documents/textbook_subjects/train.jsonl.gz",
        "documents/textbook_subjects/test.jsonl.gz",
    ),
    "chats": DataSet("hier-utterance", SMALL_BACKBONE, "dialogue/sgd/train.jsonl.gz", "dialogue/sgd/test.jsonl.gz"),
}


def draw(name: str, records: Sequence[Record], size: int, seed: int) -> list[Record]:
    """Of documents, `size` is for each class."""
    generator = Random(seed)
    if name != "textbooks":
        return generator.sample(records, size)
    classes = sorted({record["label"] for record in records})
    return [one for label in classes for one in generator.sample([r for r in records if r["label"] == label], size)]


def suggested(model: str, records: Sequence[Record], size: int, seed: int, out: Path) -> list[Record]:
    """What `suggest` picks from the bare texts of 1,000 records, with their true labels."""
    pool = Random(seed).sample(records, 1000)
    write_json_lines(out / "pool.jsonl", ({"text": record["text"]} for record in pool))
    (out / "sheet.csv").unlink(missing_ok=True)
    write_sheet(model, str(out / "pool.jsonl"), out / "sheet.csv", size, [], PredictOptions())
    return [pool[row] for row in pandas.read_csv(out / "sheet.csv")["row"].unique()]


def logistic_regression(vectors: FrozenVectors | DocumentVectors, records: Sequence[Record], config: Any) -> Predict:
    """On both validation sets, its C of 100 was within a point of the best of 1, 10, 100 and 1,000."""

    def parts(record: Record) -> list[Record]:
        return record.get("messages", [record])

    examples = [part for record in records for part in parts(record)]
    inputs, model = vectors.of([part["text"] for part in examples]), LogisticRegression(C=100, max_iter=2000)
    if config.is_multi_label:
        model = OneVsRestClassifier(model)
        model.fit(inputs, np.array([np.isin(config.labels, label_list(part["label"])) for part in examples]))
    else:
        model.fit(inputs, [config.label2id[part["label"]] for part in examples])

    def predict(records: Sequence[Record], **options: Any) -> list[Record]:
        every = iter(model.predict_proba(vectors.of([part["text"] for one in records for part in parts(one)])).tolist())
        results = []
        for record in records:
            rows = [next(every) for _ in parts(record)]
            decided = [decision(dict(zip(config.labels, row, strict=True)), config) for row in rows]
            results.append({"messages": decided} if "messages" in record else decided[0])
        return results

    return predict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", choices=DATA_SETS)
    parser.add_argument("size", type=int, help="records in a draw; of textbooks, in each class")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--from", dest="start_from")
    parser.add_argument("--suggest", action="store_true", help="let the model choose the records")
    parser.add_argument("--no-folds", action="store_true", help="the same weights in a third of the time, uncalibrated")
    options = parser.parse_args()
    data = DATA_SETS[options.data]
    task = recipe_with(data.recipe, {}).task
    pool, test = (convert(task.name, location, {}) for location in (data.train, data.test))
    pool = list(filter(task.labels_of, pool))

    scores: dict[str, dict[str, list[Score]]] = {"ours": {}, "frozen": {}}
    errors, sizes, memory = [], [], state_cache() if data.backbone else None  # Those backbones stay frozen.
    vectors = DocumentVectors(memory) if options.data == "textbooks" else FrozenVectors()
    for seed in range(5):
        name = f"{options.data}-{options.size}{'-suggested' * options.suggest}-{seed}"
        if options.suggest:
            records = suggested(options.start_from, pool, options.size, seed, options.out)
        else:
            records = draw(options.data, pool, options.size, seed)
        write_json_lines(file := options.out / f"{name}.jsonl", records)
        settings: dict[str, Any] = {"data.train": str(file), **({"backbone": data.backbone} if data.backbone else {})}
        settings |= {"data.validation_share": 0} if options.no_folds else {}
        run = options.out / f"{name}-{options.start_from or 'backbone'}"
        train(resolve_run(recipe_with(data.recipe, settings), run, options.start_from, resume=True))
        shutil.rmtree(run / "checkpoints", ignore_errors=True)

        pipe = load_pipeline(str(run), "cpu")
        pipe.model.backbone.state_cache, config = memory, pipe.model.config
        evaluations = {"ours": task.evaluate(predictor(pipe), test, config)}
        errors.append((evaluations["ours"].reliability or {})["error"])
        sizes.append(task.count_targets(records))
        if data.backbone:
            config.label_thresholds = None
            evaluations["frozen"] = task.evaluate(logistic_regression(vectors, records, config), test, config)
        for system, evaluation in evaluations.items():
            for metric, score in evaluation.scores.items():
                scores[system].setdefault(metric, []).append(score)
        print(
            seed, json.dumps({metric: round(runs[-1].value, 3) for metric, runs in scores["ours"].items()}), flush=True
        )

    print(f"labels in a draw: {fmean(sizes):.0f}; calibration error: {fmean(errors):.3f}")
    for metric, runs in scores["ours"].items():
        line = f"{metric}: {interval_text(mean_interval(runs))}"
        if frozen := scores["frozen"].get(metric):
            gain = interval_text(paired_difference(runs, frozen), signed=True)
            line += f"; logistic regression {interval_text(mean_interval(frozen))}; gain {gain}"
        print(line)


if __name__ == "__main__":
    main()
