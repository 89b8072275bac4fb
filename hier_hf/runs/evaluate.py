"""The one evaluation that training, `evaluate` and `compare` share, and the workflows on a saved model."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from ..data.reading import Reading
from ..data.sampling import sample
from ..evaluation.model_metrics import ModelMetric
from ..evaluation.report import write_evaluations, write_json
from ..evaluation.results import Evaluation
from ..models.common.backbones import load_backbone_config
from ..models.common.base_model import HierModel
from ..models.common.base_pipeline import HierPipeline
from ..models.common.base_processor import HierProcessor
from ..models.common.errors import InputError, located, quoted
from ..models.common.records import Record
from ..tasks import get_task, task_of
from ..tasks.base import Predict
from .folder import KEPT_RESULTS, RECIPE_FILE, require_empty
from .loading import choose_device, load_config, load_model, make_pipeline
from .recipe import Recipe, load_recipe
from .records import checksum, read_labelled, report_labels, stream_records

logger = logging.getLogger("hier_hf")


def evaluate_model(model: HierModel, processor: HierProcessor, records: Iterable[Any]) -> Evaluation:
    """Score a model on labelled records, through its pipeline. `.summary()` gives the metrics with intervals."""
    checked, was_training = processor.check_all(records), model.training
    try:
        return evaluate_with([], with_progress(make_pipeline(model.eval(), processor)), checked, model.config)
    finally:
        model.train(was_training)


def record_metrics(model: HierModel, processor: HierProcessor, records: Iterable[Any]) -> dict[str, float]:
    """The values of `evaluate_model` alone, for the argument of `HierTrainer` that has this name."""
    return {name: score.value for name, score in evaluate_model(model, processor, records).scores.items()}


def chosen_metrics(recipe: Recipe, device: torch.device) -> list[ModelMetric]:
    """Those that the recipe's `metrics` asks for. A scorer that cannot be found shows here, before any work."""
    asked = [(metric, recipe.metrics.get(metric.key)) for metric in get_task(recipe.architecture).model_metrics]
    metrics = [metric(None if choice is True else str(choice), device) for metric, choice in asked if choice]
    for metric in metrics:
        with located(f"metrics.{metric.key}"):
            load_backbone_config(metric.model_name)
    return metrics


def evaluate_with(
    metrics: Sequence[ModelMetric], predict: Predict, records: Sequence[Record], config: Any
) -> Evaluation:
    task = task_of(config)
    task.require_targets(records, config)
    evaluation = task.evaluate(predict, records, config)
    evaluation.scores |= {metric.key: task.score_with(metric, records, evaluation) for metric in metrics}
    return evaluation


def with_progress(pipe: HierPipeline) -> Predict:
    def predict(records: Sequence[Record], **options: Any) -> list[Record]:
        return list(_progress(pipe(iter(records), **options), len(records)))

    return predict


def run_predictor(folder: Path, device: torch.device) -> Predict:
    """The pipeline of a run's saved model. Its results are kept in the folder, so none is computed twice."""
    pipe = cache(lambda: make_pipeline(*load_model(str(folder)), device))

    def predict(records: Sequence[Record], **options: Any) -> list[Record]:
        kept = folder / KEPT_RESULTS / f"{checksum([options, *records])}.json"
        if not kept.is_file():
            write_json(kept, with_progress(pipe())(records, **options), indent=None)
        return json.loads(kept.read_text(encoding="utf-8"))

    return predict


def evaluate_saved(
    name: str, location: str, overrides: Mapping[str, Any], device: str | None, out: Path | None
) -> Evaluation:
    if out is not None:
        require_empty(out)
    recipe, reading = _reading_for(name, overrides, with_labels=True)
    model, processor = load_model(name, recipe.model)
    task, pipe = task_of(model.config), make_pipeline(model, processor, choose_device(device))
    for label in model.config.labels:
        reading.one_spelling(label)
    records = read_labelled(task, location, reading, model.config, "test")
    records = sample(records, recipe.data.max_test, task.labels_of, recipe.data.seed)
    evaluation = evaluate_with(chosen_metrics(recipe, pipe.device), with_progress(pipe), records, model.config)
    if out is not None:
        write_evaluations({"test": evaluation}, out)
    return evaluation


def predict_saved(
    name: str, location: str, overrides: Mapping[str, Any], device: str | None, explain: bool
) -> Iterator[Record]:
    recipe, reading = _reading_for(name, overrides, with_labels=False)
    model, processor = load_model(name, recipe.model)
    records = stream_records(task_of(model.config), location, reading, model.config, "test")
    results = make_pipeline(model, processor, choose_device(device))(records, explain=explain)
    return results if sys.stdout.isatty() else _progress(results, None)


def convert(architecture: str, location: str, overrides: Mapping[str, Any]) -> list[Record]:
    task = get_task(architecture)
    recipe = _recipe_of_overrides(architecture, overrides)
    config = task.config_class.from_settings(**recipe.model)
    records = list(stream_records(task, location, Reading(recipe.data), config, "train"))
    report_labels(location, task, records)
    return records


def _recipe_of_overrides(architecture: str, overrides: Mapping[str, Any]) -> Recipe:
    for key in overrides:
        if key.partition(".")[0] not in ("data", "model", "metrics"):
            raise InputError(f"--set {quoted(key)} has no effect here. Give a key under data, model or metrics.")
    return Recipe(architecture).with_settings(overrides)


def _reading_for(name: str, overrides: Mapping[str, Any], with_labels: bool) -> tuple[Recipe, Reading]:
    """Files are read with the columns and labels that the model was trained with, unless `overrides` says otherwise."""
    recipe = _recipe_of_overrides(task_of(load_config(name)).name, overrides)
    if not Path(name, RECIPE_FILE).is_file():
        return recipe, Reading(recipe.data, with_labels)
    trained = load_recipe(str(Path(name, RECIPE_FILE))).data
    if with_labels and trained.labels and not any(key.startswith("data.labels") for key in overrides):
        recipe.data.labels = trained.labels
        logger.info("Labels are mapped as in training: %s", trained.labels)
    return recipe, Reading(recipe.data, with_labels, usual_columns=trained.columns)


def _progress(results: Iterator[Record], total: int | None) -> Iterator[Record]:
    return iter(tqdm(results, desc="Predicting", total=total, unit=" records", leave=False, disable=None))
