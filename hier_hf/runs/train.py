"""From a recipe to a folder that is a complete Hub repository."""

import json
import logging
from pathlib import Path
from typing import Any

import torch
import yaml

from . import folder
from .devices import choose_device, on_main, process_count
from .evaluate import chosen_metrics, evaluate_with
from .fit import Fit
from .loading import load_config
from .mixing import by_source
from .predict import run_predictor
from .preparation import training_arguments
from .publish import document_run
from .recipe import SPLITS, Recipe
from .splits import Split, read_splits

logger = logging.getLogger("hier_hf")


def train(
    recipe: Recipe, out: Path, start_from: str | None = None, device_name: str | None = None, resume: bool = False
) -> dict[str, Any]:
    """Train, save into `out`, evaluate what was saved, and give the figures of each split."""
    device = choose_device(device_name)
    on_main(lambda: folder.check_free(out, resume))
    training_arguments(recipe, out, device)  # These two show a fault of the settings before any data is read.
    chosen_metrics(recipe, device)
    splits = read_splits(recipe)
    data = {split: part.describe() for split, part in splits.items()}
    made_from = {**recipe.to_dict(), "from": start_from, "records": data, "processes": process_count()}
    made_from["data"] = {key: value for key, value in made_from["data"].items() if key not in SPLITS}

    if folder.is_finished(out):
        with folder.claimed(out, made_from, resume):
            logger.info("%s is already finished.", out)
            return json.loads((out / "metrics.json").read_text(encoding="utf-8"))

    fit = Fit(recipe, splits, out, device, start_from)
    with folder.claimed(out, made_from, resume):
        facts = {"data": data, **fit.run()}
        del fit  # The saved model is loaded next, and the two need not be in memory at once.
        figures = report(recipe, splits, out, device, start_from, facts)
        on_main(lambda: folder.mark_finished(out))
    return figures


def report(
    recipe: Recipe,
    splits: dict[str, Split],
    out: Path,
    device: torch.device,
    start_from: str | None,
    facts: dict[str, Any],
) -> dict[str, Any]:
    """Evaluate the model as it was saved, and write the figures, the recipe, the run's facts and the card."""
    config, predict, metrics = load_config(str(out)), run_predictor(out, device), chosen_metrics(recipe, device)
    held = {
        f"{split}-{source}" if source else split: records
        for split, part in splits.items()
        if split != "train"
        for source, records in by_source(part.records).items()
    }
    evaluations = {
        split: evaluate_with(recipe.task, metrics, predict, records, config) for split, records in held.items()
    }
    resolved = {key: value for key, value in recipe.to_dict().items() if key not in ("variants", "may_differ", "seeds")}
    if start_from is not None:
        resolved.pop("backbone", None)
    text, origin = yaml.safe_dump(resolved, sort_keys=False, allow_unicode=True), start_from or str(recipe.backbone)
    on_main(lambda: (out / folder.RECIPE_FILE).write_text(text, encoding="utf-8"))
    figures = on_main(lambda: document_run(out, recipe.task, config, recipe.card, origin, facts, evaluations, device))
    if recipe.card.non_commercial:
        logger.warning(
            "The training data allows no commercial use (%s), and the card says so.", recipe.card.data_license
        )
    return figures
