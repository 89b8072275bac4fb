"""From a recipe to a folder that is a complete Hub repository."""

import json
import logging
import shutil
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import torch
import yaml
from transformers import set_seed

from ..data.arrow import to_dataset
from ..data.reading import Reading
from ..evaluation.report import write_json, write_json_lines
from ..models.common.errors import InputError, located, quoted
from ..tasks import get_task
from ..training.arguments import HierTrainingArguments
from ..training.lora import without_wrapper
from . import folder
from .evaluate import chosen_metrics, evaluate_with, record_metrics, run_predictor
from .loading import choose_device, load_config, start_model
from .publish import document_run
from .recipe import SPLITS, Recipe
from .records import Split, read_splits, report_counts
from .trainer import HierTrainer

logger = logging.getLogger("hier_hf")

DEFAULT_TRAINING: dict[str, Any] = {
    "eval_strategy": "epoch",
    "save_total_limit": 1,
    "load_best_model_at_end": True,
    "logging_steps": 50,
    "per_device_eval_batch_size": 32,
    "report_to": "none",
}


def train(
    recipe: Recipe, out: Path, start_from: str | None = None, device_name: str | None = None, resume: bool = False
) -> dict[str, Any]:
    """Train, save into `out`, evaluate what was saved, and give the figures of each split."""
    folder.check_free(out, resume)
    device = choose_device(device_name)
    args = training_arguments(recipe, out, device)
    chosen_metrics(recipe, device)
    splits = read_splits(recipe)
    made_from = {**recipe.to_dict(), "from": start_from, "records": {k: v.describe() for k, v in splits.items()}}
    made_from["data"] = {key: value for key, value in made_from["data"].items() if key not in SPLITS}

    if folder.is_finished(out):
        folder.claim(out, made_from)
        logger.info("%s is already finished.", out)
        return json.loads((out / "metrics.json").read_text(encoding="utf-8"))

    trainer = _prepare(recipe, splits, args, start_from)
    pretrainer = _prepare_pretraining(recipe, splits, out, device, start_from) if recipe.pretraining else None
    folder.claim(out, made_from)
    facts: dict[str, Any] = {}
    if pretrainer is not None:
        facts["pretraining"] = _pretrain(pretrainer, out / folder.PRETRAINING)
        trainer = _prepare(recipe, splits, args, str(out / folder.PRETRAINING))
    facts |= {"steps": _fit(trainer, out), "parameters": without_wrapper(trainer.model).parameter_counts()}
    del trainer, pretrainer

    figures = _report(recipe, splits, out, device, start_from, facts)
    folder.mark_finished(out)
    return figures


def training_arguments(
    recipe: Recipe, out: Path, device: torch.device, part: str = "training"
) -> HierTrainingArguments:
    """The settings of `pretraining` lie over those of `training`, and nothing is evaluated during it."""
    settings = {**DEFAULT_TRAINING, "metric_for_best_model": get_task(recipe.architecture).main_metric}
    settings |= {"use_cpu": device.type == "cpu", **recipe.training}
    if part == "pretraining":
        settings |= {
            "class_weights": None,
            **recipe.pretraining,
            "eval_strategy": "no",
            "early_stopping_patience": None,
        }
    if settings["eval_strategy"] == "no":
        settings = {**settings, "load_best_model_at_end": False, "metric_for_best_model": None}
    settings.setdefault("save_strategy", "epoch" if settings["eval_strategy"] == "no" else settings["eval_strategy"])
    if "eval_steps" in settings:
        settings.setdefault("save_steps", settings["eval_steps"])
    with located(part):
        if "output_dir" in settings:
            raise InputError("output_dir is set by --out. Remove it.")
        if device.index:
            raise InputError("Trainer uses every visible accelerator. Choose one with CUDA_VISIBLE_DEVICES.")
        try:
            return HierTrainingArguments(output_dir=str(out / folder.CHECKPOINTS), **settings)
        except (ValueError, TypeError) as error:
            raise InputError(str(error)) from None


def model_settings(recipe: Recipe, splits: dict[str, Split]) -> dict[str, Any]:
    """The recipe's configuration fields, over those that follow from the data."""
    task, seen = get_task(recipe.architecture), splits["train"].records + splits["validation"].records
    with located(str(recipe.data.train)):
        settings = {**task.settings_from(seen, recipe.model), **recipe.model}
        task.require_targets(seen, task.config_class.from_settings(**settings))
        if len(settings.get("labels", ())) == 1:
            raise InputError(f"every label is {quoted(settings['labels'][0])}. Give two classes or more.")
    return settings


def _prepare(
    recipe: Recipe, splits: dict[str, Split], args: HierTrainingArguments, start_from: str | None
) -> HierTrainer:
    """A trainer that is ready to start. Whatever is wrong with the data or the settings shows here."""
    task, settings = get_task(recipe.architecture), model_settings(recipe, splits)
    set_seed(args.seed)
    model, processor = start_model(task.model_class, settings, recipe.backbone, start_from)
    for split, part in splits.items():
        reading = Reading()
        with located(part.name):
            task.require_targets(part.records, model.config)
            for example in processor.encode_all(part.records):
                reading.counts.update(processor.cuts(example))
                if split != "test":  # A class that only the test set has is scored as wrong, with a warning.
                    processor.collate_targets([example])
        report_counts(split, reading)

    known = ["loss", *task.metric_names(splits["validation"].records, model.config)]
    if (args.metric_for_best_model or "loss").removeprefix("eval_") not in known:
        if "metric_for_best_model" in recipe.training:
            raise InputError(f"training: metric_for_best_model must be one of: {', '.join(known)}.")
        args.metric_for_best_model = known[1]

    reading = Reading()
    train_records = task.training_records(splits["train"].records, reading, model.config)
    report_counts("train", reading)
    return HierTrainer(
        model,
        args,
        train_dataset=to_dataset(train_records),
        eval_dataset=to_dataset(splits["validation"].records),
        processing_class=processor,
        record_metrics=record_metrics,
    )


def _prepare_pretraining(
    recipe: Recipe, splits: dict[str, Split], out: Path, device: torch.device, start_from: str | None
) -> HierTrainer:
    task, args = (
        get_task(recipe.architecture),
        training_arguments(recipe, out / folder.PRETRAINING, device, "pretraining"),
    )
    assert task.pretraining_class is not None
    set_seed(args.seed)
    with located("pretraining"):
        model, processor = start_model(task.pretraining_class, recipe.model, recipe.backbone, start_from)
    records = task.pretraining_records(splits["train"].records)
    return HierTrainer(model, args, train_dataset=records, processing_class=processor)


def _pretrain(trainer: HierTrainer, out: Path) -> dict[str, Any]:
    """Pretrain unless that is done, and give its size."""
    if not folder.is_finished(out):
        steps, processor = _fit(trainer, out), trainer.processing_class
        tokens = sum(
            e.num_tokens for record in trainer.train_dataset for e in processor.encode([processor.check(record)])
        )
        size = {"records": len(trainer.train_dataset), "tokens": tokens, "epochs": trainer.state.epoch, "steps": steps}
        write_json(out / "run.json", size)
        folder.mark_finished(out)
    return json.loads((out / "run.json").read_text(encoding="utf-8"))


def _fit(trainer: HierTrainer, out: Path) -> int:
    """Train from the last checkpoint, save the model, and give the number of steps."""
    with redirect_stdout(sys.stderr):
        trainer.train(resume_from_checkpoint=folder.last_checkpoint(out))
    shutil.rmtree(out / folder.KEPT_RESULTS, ignore_errors=True)
    trainer.save_model(str(out))
    (out / "training_args.bin").unlink()  # A pickle, which a Hub repository is better without.
    write_json_lines(out / "logs" / "history.jsonl", trainer.state.log_history)
    return trainer.state.global_step


def _report(
    recipe: Recipe,
    splits: dict[str, Split],
    out: Path,
    device: torch.device,
    start_from: str | None,
    facts: dict[str, Any],
) -> dict[str, Any]:
    """Evaluate the model as it was saved, and write the figures, the recipe, the run's facts and the card."""
    config, predict, metrics = load_config(str(out)), run_predictor(out, device), chosen_metrics(recipe, device)
    held = {split: part.records for split, part in splits.items() if split != "train"}
    evaluations = {split: evaluate_with(metrics, predict, records, config) for split, records in held.items()}
    facts = {**facts, "data": {split: part.describe() for split, part in splits.items()}}
    resolved = {key: value for key, value in recipe.to_dict().items() if key not in ("variants", "may_differ", "seeds")}
    if start_from is not None:
        resolved.pop("backbone", None)
    (out / folder.RECIPE_FILE).write_text(
        yaml.safe_dump(resolved, sort_keys=False, allow_unicode=True), encoding="utf-8"
    )
    figures = document_run(out, config, recipe.card, start_from or str(recipe.backbone), facts, evaluations, device)
    if recipe.card.non_commercial:
        logger.warning(
            "The training data allows no commercial use (%s), and the card says so.", recipe.card.data_license
        )
    return figures
