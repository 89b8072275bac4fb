"""From a recipe and its data to a trainer that is ready to start."""

from itertools import chain
from pathlib import Path
from typing import Any

import torch
from transformers import set_seed

from ..data.io.arrow import to_dataset
from ..data.io.reading import Reading
from ..data.record_stream import RecordStream
from ..models.common.base_config import HierConfig
from ..models.common.errors import InputError, located, quoted
from ..training.arguments import HierTrainingArguments
from . import folder
from .devices import mixed_precision, process_count
from .evaluate import record_metrics
from .loading import load_config, load_pipeline, start_model
from .mixing import weighted_records
from .notices import report_counts
from .recipe import Recipe
from .splits import Split, check_tokenised
from .trainer import HierTrainer

DEFAULT_TRAINING: dict[str, Any] = {
    "eval_strategy": "epoch",
    "save_total_limit": 1,
    "load_best_model_at_end": True,
    "logging_steps": 50,
    "per_device_eval_batch_size": 32,
    "report_to": "none",
}


def training_arguments(
    recipe: Recipe, out: Path, device: torch.device, part: str = "training"
) -> HierTrainingArguments:
    """The settings of `pretraining` lie over those of `training`, and nothing is evaluated during it."""
    settings = {**DEFAULT_TRAINING, "metric_for_best_model": recipe.task.main_metric}
    precision = {} if recipe.training.keys() & {"bf16", "fp16"} else mixed_precision(device)
    settings |= {"use_cpu": device.type == "cpu", **precision, **recipe.training}
    if part == "pretraining":
        settings |= {
            "class_weights": None,
            **recipe.pretraining,
            "eval_strategy": "no",
            "early_stopping_patience": None,
        }
    if not recipe.data.has_validation:
        settings |= {"eval_strategy": "no", "early_stopping_patience": None}
    if settings["eval_strategy"] == "no":
        settings = {**settings, "load_best_model_at_end": False, "metric_for_best_model": None}
    settings.setdefault("save_strategy", "epoch" if settings["eval_strategy"] == "no" else settings["eval_strategy"])
    if "eval_steps" in settings:
        settings.setdefault("save_steps", settings["eval_steps"])
    with located(part):
        if "output_dir" in settings:
            raise InputError("output_dir is set by --out. Remove it.")
        if device.index and process_count() == 1:
            raise InputError("Trainer uses every visible accelerator. Choose one with CUDA_VISIBLE_DEVICES.")
        by_length = settings.get("train_sampling_strategy") == "group_by_length"
        if recipe.data.streaming and (by_length or settings.get("dataloader_num_workers")):
            raise InputError(
                "data.streaming has one reader, in the file's order. Leave out workers and group_by_length."
            )
        try:
            return HierTrainingArguments(output_dir=str(out / folder.CHECKPOINTS), **settings)
        except (ValueError, TypeError) as error:
            raise InputError(str(error)) from None


def model_settings(recipe: Recipe, splits: dict[str, Split], start_from: str | None = None) -> dict[str, Any]:
    """The recipe's configuration fields, over those that follow from the starting model and from the data."""
    task, start = recipe.task, start_from and load_config(start_from)
    kept = task.kept_settings(start, recipe.model) if isinstance(start, task.config_class) else {}
    seen: Any = RecordStream(lambda: chain(*(part.records for split, part in splits.items() if split != "test")))
    with located(str(recipe.data.train)):
        settings = {**task.settings_from(seen, recipe.model), **kept, **recipe.model}
        task.require_targets(seen, task.config_class.from_settings(**settings))
        if len(settings.get("labels", ())) == 1:
            raise InputError(f"every label is {quoted(settings['labels'][0])}. Give two classes or more.")
    return settings


def _as_begun(config_class: type[HierConfig], checkpoints: Path) -> dict[str, Any]:
    """A run goes on with the model that it began with, whatever a later release would make of its recipe."""
    for saved in checkpoints.glob("checkpoint-*/config.json"):
        if saved.with_name("trainer_state.json").exists():
            begun = config_class.from_pretrained(saved.parent).settings()
            return {name: value for name, value in begun.items() if name != "text_config"}
    return {}


def prepare_trainer(
    recipe: Recipe, splits: dict[str, Split], args: HierTrainingArguments, start_from: str | None
) -> HierTrainer:
    """A trainer that is ready to start. Whatever is wrong with the data or the settings shows here."""
    task = recipe.task
    settings = model_settings(recipe, splits, start_from) | _as_begun(task.config_class, Path(args.output_dir or ""))
    set_seed(args.seed)
    model, processor = start_model(task.model_class, settings, recipe.backbone, start_from)
    for split, part in splits.items():
        check_tokenised(split, part, task, processor, model.config, recipe.data)

    validation = splits["validation"].records if "validation" in splits else []
    known = ["loss", *task.metric_names(validation, model.config)]
    if (args.metric_for_best_model or "loss").removeprefix("eval_") not in known:
        if "metric_for_best_model" in recipe.training:
            raise InputError(f"training: metric_for_best_model must be one of: {', '.join(known)}.")
        args.metric_for_best_model = known[1]

    reading, records = Reading(), splits["train"].records
    if recipe.data.streaming:
        records = records.by_block(lambda block: weighted_records(task, block, {}, reading, model.config), args.seed)
        len(records)  # This pass makes the counts.
    else:
        if start_from:
            records = task.rehearsed(records, model.config, lambda: load_pipeline(start_from, args.device.type))
        records = to_dataset(weighted_records(task, records, recipe.data.named_sources(), reading, model.config))
    report_counts("train", reading)
    return HierTrainer(
        model,
        args,
        train_dataset=records,
        eval_dataset=to_dataset(validation) if validation else None,
        processing_class=processor,
        record_metrics=record_metrics,
    )


def prepare_pretrainer(
    recipe: Recipe, splits: dict[str, Split], out: Path, device: torch.device, start_from: str | None
) -> HierTrainer:
    task = recipe.task
    args = training_arguments(recipe, out / folder.PRETRAINING, device, "pretraining")
    assert task.pretraining_class is not None
    set_seed(args.seed)
    with located("pretraining"):
        model, processor = start_model(task.pretraining_class, recipe.model, recipe.backbone, start_from)
    records = splits["train"].records
    records = (
        records.by_block(task.pretraining_records, args.seed)
        if recipe.data.streaming
        else task.pretraining_records(records)
    )
    return HierTrainer(model, args, train_dataset=records, processing_class=processor)
