"""Resolving a run: from a recipe and its data to every setting that training will use.

A setting comes from the first of these that has it: the recipe; the schedule for few labels; the recipe's `defaults`;
the starting model and the data, for a model's fields, or `DEFAULT_TRAINING`; and the field's own default.
"""

import logging
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import torch
import yaml
from torch import Tensor

from ..data.io.reading import ReadContext
from ..data.record_sets import RecordStream
from ..models.common.errors import InputError, located, quoted
from ..models.common.migration import FORMAT_VERSION
from ..models.common.packing import LRUCache, state_cache
from ..training.arguments import HierTrainingArguments
from . import folder
from .devices import choose_device, mixed_precision, on_main, process_count
from .evaluate import chosen_metrics
from .loading import first_weights_at, load_config
from .recipe import SPLITS, Recipe
from .recipe_files import RECIPE_FILE
from .splits import Split, read_splits

logger = logging.getLogger("hier_hf")

# A tenth of fewer labels than this tells too little, and is missed in training.
_FEWEST_TO_HOLD_OUT = 500
_FEWEST_WITHOUT_FOLDS = 20
# On a smaller validation set, the best checkpoint is mostly the luckiest one.
_FEWEST_TO_CHOOSE_ON = 100
# Whoever sets one of these wants checkpoints to be compared, whatever the data's size.
_CHOOSING = {
    "eval_strategy",
    "eval_steps",
    "early_stopping_patience",
    "metric_for_best_model",
    "load_best_model_at_end",
}
_LAST_CHECKPOINT = {"eval_strategy": "no", "save_strategy": "steps", "save_steps": 100}

DEFAULT_TRAINING: dict[str, Any] = {
    "eval_strategy": "epoch",
    "save_total_limit": 1,
    "load_best_model_at_end": True,
    "logging_steps": 50,
    "per_device_eval_batch_size": 32,
    "report_to": "none",
}


@dataclass(frozen=True)
class Run:
    """One training, with nothing left open.

    Args:
        start_from: The trained model that it goes on from, in place of the recipe's backbone.
        state_cache: The token states of a frozen backbone, which the models of its folds share.
    """

    recipe: Recipe
    splits: dict[str, Split]
    out: Path
    device: torch.device
    start_from: str | None = None
    resume: bool = False
    state_cache: LRUCache[Tensor] = field(default_factory=state_cache)

    @property
    def origin(self) -> str:
        return self.start_from or str(self.recipe.backbone)

    @cached_property
    def data(self) -> dict[str, Any]:
        """The name, size and checksum of each split."""
        return {split: part.describe() for split, part in self.splits.items()}

    def note(self) -> dict[str, Any]:
        """What it is made from, which must be the same when it is resumed. The data counts by its records."""
        settings = self.recipe.to_dict()
        settings["data"] = {key: value for key, value in settings.get("data", {}).items() if key not in SPLITS}
        facts = {"from": self.start_from, "records": self.data, "processes": process_count()}
        return {**settings, **facts, "format_version": FORMAT_VERSION}

    def write_recipe(self) -> None:
        """Write `recipe.yaml`, from which the run can be made again."""
        left_out = {"variants", "may_differ", "seeds"} | ({"backbone"} if self.start_from else set())
        settings = {key: value for key, value in self.recipe.to_dict().items() if key not in left_out}
        text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
        (self.out / RECIPE_FILE).write_text(text, encoding="utf-8")


def resolve_run(
    recipe: Recipe,
    out: Path,
    start_from: str | None = None,
    device_name: str | None = None,
    resume: bool = False,
    splits: dict[str, Split] | None = None,
) -> Run:
    """Read the data, unless `splits` has it, and fill in the recipe. A run that has begun keeps the choices it made."""
    device = choose_device(device_name)
    on_main(lambda: folder.check_free(out, resume))
    training_arguments(recipe.with_defaults(), out, device)  # These two show a fault before any data is read.
    chosen_metrics(recipe, device)
    if started := on_main(lambda: folder.open_started_run(out)):
        recipe = recipe.with_defaults(started)
        splits = splits or read_splits(recipe)
    elif splits is None:
        recipe, splits = resolve_recipe(recipe, start_from)
    return Run(recipe, splits, out, device, start_from, resume)


def resolve_recipe(
    recipe: Recipe, start_from: str | None, needs_split: bool = False
) -> tuple[Recipe, dict[str, Split]]:
    """The recipe with nothing left open, and its data. With `needs_split`, a share is held out of any amount."""
    data, rule = recipe.data, recipe.task.few_labels
    if not recipe.defaults or data.streaming or data.sources:
        return (recipe := recipe.with_defaults()), read_splits(recipe)
    wants_choice = bool(_CHOOSING & recipe.training.keys())
    sets_split = any(setting is not None for setting in (data.validation, data.validation_share, data.folds))
    is_open = not (needs_split or wants_choice or sets_split)
    fewest = _FEWEST_TO_HOLD_OUT if rule.folds else _FEWEST_WITHOUT_FOLDS
    splits = read_splits(recipe, hold_out_from=fewest if is_open else 0)
    labels = {split: recipe.task.count_targets(part.records) for split, part in splits.items()}

    chosen: dict[str, dict[str, Any]] = {"model": {}, "training": {}, "data": {}}
    if labels["train"] < rule.below:
        schedule = rule.from_model if start_from else rule.from_backbone
        chosen["training"] = schedule.training(_count_records(recipe, splits), _count_layers(recipe, start_from))
        chosen["model"] = dict(schedule.model)
        chosen["data"] = {"augment": dict(schedule.augment)} if schedule.augment else {}
        if recipe.training.get("lora_rank"):  # Adapters are the user's own choice of what to train.
            chosen["training"].pop("frozen_layers", None)
        if "learning_rate" in recipe.training and not recipe.training["learning_rate"]:
            chosen["training"].pop("learning_rates")
    if is_open and "validation" not in splits:
        groups = {recipe.group_of(one) for one in splits["train"].records if recipe.task.labels_of(one)}
        chosen["data"]["validation_share"] = 0.0
        if rule.folds and 2 * rule.folds <= len(groups):
            chosen["data"]["folds"] = rule.folds
    if not wants_choice and labels.get("validation", 0) < _FEWEST_TO_CHOOSE_ON:
        chosen["training"] |= {**_LAST_CHECKPOINT, "early_stopping_patience": None}

    resolved = recipe.with_defaults(chosen)
    _report_choices(recipe, resolved, labels)
    return resolved, splits


def _count_records(recipe: Recipe, splits: dict[str, Split]) -> int:
    """How many the trainer will get, with the rows of one review merged and long conversations cut."""
    task, records = recipe.task, splits["train"].records
    settings = {**task.settings_from(records, recipe.model), **recipe.model}
    prepared = task.training_records(records, ReadContext(recipe.data), task.config_class.from_settings(**settings))
    return recipe.augmentation.count(task, prepared) or 1


def _count_layers(recipe: Recipe, start_from: str | None) -> int:
    if start_from is not None:
        return load_config(start_from).backbone_depth
    config_class = recipe.task.config_class
    config = config_class.from_settings(
        text_config=config_class.backbone_config(first_weights_at(recipe.backbone)), **recipe.model
    )
    return recipe.model.get("backbone_layers") or config.backbone_depth


def _report_choices(given: Recipe, resolved: Recipe, labels: dict[str, int]) -> None:
    filled = [
        f"{part}.{key}={value}"
        for part in ("training", "model")
        for key, value in getattr(resolved, part).items()
        if key not in getattr(given, part) and not key.startswith(("save_", "eval_"))
    ]
    filled += [
        f"data.augment.{key}={value}" for key, value in resolved.data.augment.items() if key not in given.data.augment
    ]
    logger.info(
        "For %s labels, this run chose: %s. --set changes any of them.", f"{labels['train']:,}", ", ".join(filled)
    )
    if resolved.data.folds and not given.data.folds:
        logger.info(
            "That is too few to hold some out. The score comes from %s folds, and the model then learns from all.",
            resolved.data.folds,
        )
    elif (
        "validation" in labels
        and resolved.training.get("eval_strategy") == "no"
        and not given.training.keys() & _CHOOSING
    ):
        logger.info(
            "%s validation labels are too few to choose a checkpoint on. The last is kept.", labels["validation"]
        )


def training_arguments(
    recipe: Recipe, out: Path, device: torch.device, part: str = "training"
) -> HierTrainingArguments:
    """The arguments of one `part`. Those of "pretraining" override "training", and nothing is evaluated during it."""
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
    seen: Any = RecordStream(lambda: chain(*(part.records for split, part in splits.items() if split != "test")))
    kept = task.kept_settings(start, seen, recipe.model) if isinstance(start, task.config_class) else {}
    with located(str(recipe.data.train)):
        settings = {
            **task.settings_from(seen, recipe.model),
            **kept,
            **recipe.augmentation.model_settings(),
            **recipe.model,
        }
        task.require_targets(seen, task.config_class.from_settings(**settings))
        if len(settings.get("labels", ())) == 1:
            raise InputError(f"every label is {quoted(settings['labels'][0])}. Give two classes or more.")
    return settings
