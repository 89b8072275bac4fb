"""From a recipe to a folder that is a complete Hub repository."""

import json
import logging
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import torch
import yaml
from transformers import set_seed

from ..data.arrow import to_dataset
from ..data.reading import Reading
from ..evaluation.report import write_evaluations, write_json, write_json_lines
from ..hub.card import write_card
from ..models.common.base_model import HierModel
from ..models.common.errors import InputError, located, quoted
from ..tasks import get_task
from ..training.arguments import HierTrainingArguments
from ..training.trainer import HierTrainer
from . import folder
from .evaluate import evaluate_model, record_metrics
from .loading import choose_device, continue_from, load_model
from .recipe import SPLITS, Recipe
from .records import Split, read_splits, report_counts

logger = logging.getLogger("hier_hf")

_DEFAULT_TRAINING: dict[str, Any] = {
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
    splits = read_splits(recipe)
    made_from = {**recipe.to_dict(), "from": start_from, "records": {k: v.describe() for k, v in splits.items()}}
    made_from["data"] = {key: value for key, value in made_from["data"].items() if key not in SPLITS}

    trainer = None if folder.is_finished(out) else _prepare(recipe, splits, args, start_from)
    folder.claim(out, made_from)
    if trainer is None:
        logger.info("%s is already finished.", out)
        return json.loads((out / "metrics.json").read_text(encoding="utf-8"))

    with redirect_stdout(sys.stderr):
        trainer.train(resume_from_checkpoint=folder.last_checkpoint(out))
    trainer.save_model(str(out))
    (out / "training_args.bin").unlink()  # A pickle, which a Hub repository is better without.
    write_json_lines(out / "logs" / "history.jsonl", trainer.state.log_history)
    steps = trainer.state.global_step
    del trainer

    figures = _report(recipe, splits, out, device, start_from, steps)
    folder.mark_finished(out)
    return figures


def training_arguments(recipe: Recipe, out: Path, device: torch.device) -> HierTrainingArguments:
    settings = {**_DEFAULT_TRAINING, "metric_for_best_model": get_task(recipe.architecture).main_metric}
    settings |= {"use_cpu": device.type == "cpu", **recipe.training}
    if settings["eval_strategy"] == "no":
        settings = {**settings, "load_best_model_at_end": False, "metric_for_best_model": None}
    settings.setdefault("save_strategy", "epoch" if settings["eval_strategy"] == "no" else settings["eval_strategy"])
    if "eval_steps" in settings:
        settings.setdefault("save_steps", settings["eval_steps"])
    with located("training"):
        if "output_dir" in settings:
            raise InputError("output_dir is set by --out. Remove it.")
        if device.index:
            raise InputError("Trainer uses every visible accelerator. Choose one with CUDA_VISIBLE_DEVICES.")
        try:
            return HierTrainingArguments(output_dir=str(out / folder.CHECKPOINTS), **settings)
        except (ValueError, TypeError) as error:
            raise InputError(str(error)) from None


def _prepare(
    recipe: Recipe, splits: dict[str, Split], args: HierTrainingArguments, start_from: str | None
) -> HierTrainer:
    """A trainer that is ready to start. Whatever is wrong with the data or the settings shows here."""
    task = get_task(recipe.architecture)
    seen = splits["train"].records + splits["validation"].records
    settings = {**task.settings_from(seen, recipe.model), **recipe.model}
    with located(str(recipe.data.train)):
        task.require_targets(seen, task.config_class.from_settings(**settings))
    if len(settings.get("labels", ())) == 1:
        raise InputError(
            f"{recipe.data.train}: every label is {quoted(settings['labels'][0])}. Give two classes or more."
        )

    set_seed(args.seed)
    model, origin = _start_model(recipe, settings, start_from)
    processor = model.processor_class.from_backbone(origin, model.config)
    for split, part in splits.items():
        with located(part.name):
            task.require_targets(part.records, model.config)
            for example in processor.encode(part.records):
                if split != "test":  # A class that only the test set has is scored as wrong, with a warning.
                    processor.collate_targets([example])

    known = ["loss", *task.metric_names(splits["validation"].records, model.config)]
    if (args.metric_for_best_model or "loss").removeprefix("eval_") not in known:
        raise InputError(f"training: metric_for_best_model must be one of: {', '.join(known)}.")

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


def _start_model(recipe: Recipe, settings: dict[str, Any], start_from: str | None) -> tuple[HierModel, str]:
    task = get_task(recipe.architecture)
    if start_from is not None:
        return continue_from(start_from, task, settings), start_from
    if recipe.backbone is None:
        raise InputError("the recipe names no backbone. Pass --backbone, or --from with a saved model.")
    return task.model_class.from_backbone(recipe.backbone, **settings), recipe.backbone


def _report(
    recipe: Recipe, splits: dict[str, Split], out: Path, device: torch.device, start_from: str | None, steps: int
) -> dict[str, Any]:
    """Evaluate the model as it was saved, and write the figures, the recipe, the run's facts and the card."""
    task = get_task(recipe.architecture)
    model, processor = load_model(str(out))
    held = {split: part.records for split, part in splits.items() if split != "train"}
    figures = write_evaluations({k: evaluate_model(model.to(device), processor, v) for k, v in held.items()}, out)

    origin = start_from or str(recipe.backbone)
    is_local = Path(origin).exists()
    run = {
        "architecture": task.name,
        "started_from": Path(origin).resolve().name if is_local else origin,
        "base_model": None if is_local else origin,
        "labels": model.config.labels if hasattr(model, "classifier") else [],
        "steps": steps,
        "data": {split: part.describe() for split, part in splits.items()},
        **folder.describe_machine(device),
    }
    write_json(out / "run.json", run)
    resolved = {key: value for key, value in recipe.to_dict().items() if key not in ("variants", "seeds")}
    if start_from is not None:
        resolved.pop("backbone", None)
    (out / folder.RECIPE_FILE).write_text(
        yaml.safe_dump(resolved, sort_keys=False, allow_unicode=True), encoding="utf-8"
    )
    write_card(out, recipe.card, task.description, model.pipeline_class.task_name, run, figures)
    if recipe.card.non_commercial:
        logger.warning(
            "The training data allows no commercial use (%s), and the card says so.", recipe.card.data_license
        )
    return figures
