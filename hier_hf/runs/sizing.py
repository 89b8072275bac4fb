"""Filling in what a recipe leaves open, from the size of its data. Only one with `defaults` does."""

import logging
from pathlib import Path
from typing import Any

from ..data.io.reading import Reading
from ..models.common.errors import InputError
from .devices import on_main
from .folder import started_with
from .loading import load_config
from .recipe import Recipe
from .splits import Split, read_splits

logger = logging.getLogger("hier_hf")

# A tenth of fewer labels than this tells too little, and is missed in training.
_FEWEST_TO_HOLD_OUT = 500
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


def as_started(recipe: Recipe, out: Path) -> tuple[Recipe, dict[str, bool]]:
    """The recipe for a run in `out`, and the marks that the run notes of how it was begun.

    One without "sized" began with defaults that were the same for any data, and one without "apart" with a split by
    exact texts. Each goes on as it began.
    """
    marks = {"sized": True, "apart": True}
    marks = {key: True for key in marks if key in on_main(lambda: started_with(out, default=marks))}
    if "apart" not in marks:
        recipe = recipe.with_settings({"data.split_as_format_1": True})
    if recipe.defaults and "sized" in marks:
        return recipe, marks
    return recipe.with_defaults(), dict.fromkeys(marks.keys() - {"sized"}, True)


def sized(recipe: Recipe, start_from: str | None, needs_split: bool = False) -> tuple[Recipe, dict[str, Split]]:
    """The recipe with nothing left open, and its data. With `needs_split`, a share is held out of any amount."""
    data, rule = recipe.data, recipe.task.few_labels
    if not recipe.defaults or data.streaming or data.sources:
        return (recipe := recipe.with_defaults()), read_splits(recipe)
    wants_choice = bool(_CHOOSING & recipe.training.keys())
    is_open = not (needs_split or wants_choice) and data.validation is data.validation_share is data.folds is None
    splits = read_splits(recipe, hold_out_from=(_FEWEST_TO_HOLD_OUT if rule.folds else 20) * is_open)
    labels = {split: recipe.task.count_targets(part.records) for split, part in splits.items()}

    chosen: dict[str, dict[str, Any]] = {"model": {}, "training": {}, "data": {}}
    if labels["train"] < rule.below:
        schedule = rule.from_model if start_from else rule.from_backbone
        chosen["training"] = schedule.training(_count_records(recipe, splits), _count_layers(recipe, start_from))
        chosen["model"] = dict(schedule.model)
        if recipe.training.get("lora_rank"):  # Adapters are the user's own choice of what to train.
            chosen["training"].pop("frozen_layers", None)
        if "learning_rate" in recipe.training and not recipe.training["learning_rate"]:
            chosen["training"].pop("learning_rates")
    if is_open and "validation" not in splits:
        groups = {recipe.group_of(one) for one in splits["train"].records if recipe.task.labels_of(one)}
        chosen["data"] = {"validation_share": 0.0} | (
            {"folds": rule.folds} if 0 < 2 * (rule.folds or 0) <= len(groups) else {}
        )
    if not wants_choice and labels.get("validation", 0) < _FEWEST_TO_CHOOSE_ON:
        chosen["training"] |= {**_LAST_CHECKPOINT, "early_stopping_patience": None}

    resolved = recipe.with_defaults(chosen)
    _tell(recipe, resolved, labels)
    return resolved, splits


def _count_records(recipe: Recipe, splits: dict[str, Split]) -> int:
    """As the trainer will get them: rows of one review merged, and long conversations cut."""
    task, records = recipe.task, splits["train"].records
    settings = {**task.settings_from(records, recipe.model), **recipe.model}
    return len(task.training_records(records, Reading(), task.config_class.from_settings(**settings))) or 1


def _count_layers(recipe: Recipe, start_from: str | None) -> int:
    if start_from is not None:
        return load_config(start_from).backbone_depth
    if recipe.backbone is None:
        raise InputError("the recipe names no backbone. Pass --backbone, or --from with a saved model.")
    config_class = recipe.task.config_class
    config = config_class.from_settings(text_config=config_class.backbone_config(recipe.backbone), **recipe.model)
    return recipe.model.get("backbone_layers") or config.backbone_depth


def _tell(given: Recipe, resolved: Recipe, labels: dict[str, int]) -> None:
    filled = [
        f"{part}.{key}={value}"
        for part in ("training", "model")
        for key, value in getattr(resolved, part).items()
        if key not in getattr(given, part) and not key.startswith(("save_", "eval_"))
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
