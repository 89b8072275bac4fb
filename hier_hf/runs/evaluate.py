"""The one evaluation that training, `evaluate` and `compare` share."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch

from ..data.sampling import sample
from ..evaluation.items import ORIGIN, origin_of
from ..evaluation.results import Evaluation
from ..evaluation.summary_metrics import ModelMetric
from ..models.common.backbones import load_backbone_config
from ..models.common.base_config import HierConfig
from ..models.common.base_model import HierModel
from ..models.common.base_processor import HierProcessor
from ..models.common.errors import InputError, located, quoted
from ..models.common.records import Record
from ..reports.evaluation_files import write_evaluations
from ..tasks import task_of
from ..tasks.base import NO_LABEL, Predict, Task
from .devices import choose_device, on_main
from .folder import require_empty
from .loading import device_for, load_model, make_pipeline, put_on_backend
from .predict import predictor
from .recipe import Recipe
from .records import read_context, read_labelled
from .splits import Split, check_tokenised

# A bootstrap cannot draw the mistakes that a small sample happens to lack.
_FEW_ITEMS = 20
_TEXT_KEYS = ("text", "question", "title")


def evaluate_model(model: HierModel, processor: HierProcessor, records: Iterable[Any]) -> Evaluation:
    """Score a model on labelled records, through its pipeline. `.summary()` gives the metrics with intervals.

    Where there are several processes, each must call it. They share the records, and all get the whole result.
    """
    checked, was_training = processor.check_all(records), model.training
    try:
        return evaluate_with(
            task_of(model.config), [], predictor(make_pipeline(model.eval(), processor)), checked, model.config
        )
    finally:
        model.train(was_training)


def record_metrics(model: HierModel, processor: HierProcessor, records: Iterable[Any]) -> dict[str, float]:
    """The values of `evaluate_model` alone, for the argument of `HierTrainer` that has this name."""
    return {name: score.value for name, score in evaluate_model(model, processor, records).scores.items()}


def chosen_metrics(recipe: Recipe, device: torch.device) -> list[ModelMetric]:
    """The metrics that the recipe asks for. A scorer that cannot be found shows here, before any work."""
    asked = [(metric, recipe.metrics.get(metric.key)) for metric in recipe.task.model_metrics]
    metrics = [metric(None if choice is True else str(choice), device) for metric, choice in asked if choice]
    for metric in metrics:
        with located(f"metrics.{metric.key}"):
            load_backbone_config(metric.model_name)
    return metrics


def evaluate_with(
    task: Task[Any], metrics: Sequence[ModelMetric], predict: Predict, records: Sequence[Record], config: HierConfig
) -> Evaluation:
    task.require_targets(records, config)
    records = [record | {ORIGIN: {"row": index, **record.get(ORIGIN, {})}} for index, record in enumerate(records)]
    evaluation = task.evaluate(predict, records, config)
    evaluation.lines = _saved_lines(task, records, evaluation)
    evaluation.scores |= {metric.key: task.score_with(metric, records, evaluation) for metric in metrics}
    if evaluation.n < _FEW_ITEMS:
        evaluation.warnings.append(f"With {evaluation.n} labelled items, the intervals are too narrow to rely on.")
    return evaluation


def _saved_lines(task: Task[Any], records: Sequence[Record], evaluation: Evaluation) -> list[Record]:
    lines = {
        id(record[ORIGIN]): origin_of(record) | {key: record[key] for key in _TEXT_KEYS if key in record}
        for record in records
    }
    for record, result in zip(evaluation.predicted, deepcopy(evaluation.predictions), strict=True):
        for item in task.items(record, result):
            if item.turn is not None and item.kind != "pronoun":
                item.entry |= {"text": item.place["text"], "row": origin_of(record, item.turn)["row"]}
            if item.gold is not None:
                item.entry["gold"] = item.gold
        lines[id(record[ORIGIN])] |= result
    return list(lines.values())


def evaluate_saved(
    name: str, location: str, overrides: Mapping[str, Any], device: str | None, out: Path | None, backend: str = "torch"
) -> Evaluation:
    where = choose_device(device_for(backend, device))
    if out is not None:
        on_main(lambda: require_empty(out))
    recipe, reading = read_context(name, overrides, with_labels=True)
    model, processor = load_model(name, recipe.model)
    task, pipe = recipe.task, make_pipeline(model, processor, where)
    put_on_backend(pipe, name, backend)
    for label in model.config.labels:
        reading.one_spelling(label)
    records = read_labelled(task, location, reading, model.config, "test")
    known, found = task.class_names(model.config), task.count_labels(records).keys() - {NO_LABEL}
    if known and found and found.isdisjoint(known):
        raise InputError(
            f"{location} has none of the model's labels. It has {quoted(sorted(found), 300)}, and the model has "
            f"{quoted(known, 300)}. Map them with --set 'data.labels={{YOURS: OURS}}', or train on this data."
        )
    test = Split(location, sample(records, recipe.data.max_test, task.labels_of, recipe.data.seed))
    if recipe.data.skip_invalid:
        check_tokenised("test", test, task, processor, model.config, recipe.data)
    evaluation = evaluate_with(task, chosen_metrics(recipe, pipe.device), predictor(pipe), test.records, model.config)
    evaluation.set_bootstrap_samples(recipe.bootstrap_samples)
    if out is not None:
        on_main(lambda: write_evaluations({"test": evaluation}, out))
    return evaluation
