"""From a recipe to a folder that is a complete Hub repository."""

import json
import logging
from pathlib import Path
from typing import Any

import torch

from ..models.common.state_memory import StateMemory
from ..training.freezing import keeps_states
from . import folder
from .calibrating import calibrate
from .data_checks import held_warnings
from .devices import choose_device, on_main, process_count
from .evaluate import chosen_metrics
from .fit import Fit
from .folds import Folds
from .predict import run_predictor
from .preparation import training_arguments
from .prepared_data import load_splits
from .recipe import SPLITS, Recipe
from .scoring import Scoring, held_sets
from .sizing import as_started, sized
from .splits import Split

logger = logging.getLogger("hier_hf")


def train(
    recipe: Recipe,
    out: Path,
    start_from: str | None = None,
    device_name: str | None = None,
    resume: bool = False,
    prepared: Path | None = None,
) -> dict[str, Any]:
    """Train, save into `out`, evaluate what was saved, and give the figures of each split.

    `prepared` is a folder in which a comparison has saved the recipe's data.
    """
    device = choose_device(device_name)
    on_main(lambda: folder.check_free(out, resume))
    training_arguments(recipe.with_defaults(), out, device)  # These two show a fault before any data is read.
    chosen_metrics(recipe, device)
    recipe, marks = as_started(recipe, out)
    recipe, splits = (recipe, load_splits(prepared)) if prepared else sized(recipe, start_from)
    data = {split: part.describe() for split, part in splits.items()}
    made_from = {**recipe.to_dict(), **marks, "from": start_from, "records": data, "processes": process_count()}
    made_from["data"] = {
        key: value for key, value in made_from["data"].items() if key not in (*SPLITS, "split_as_format_1")
    }
    if "apart" not in marks:  # Today's readers keep more of a record than those of format 1, so its checksum differs.
        begun = on_main(lambda: folder.started_with(out, {})["records"])
        made_from["records"] = {
            split: part | {"sha256": begun.get(split, part)["sha256"]} for split, part in data.items()
        }

    if folder.is_finished(out):
        with folder.claimed(out, made_from, resume):
            logger.info("%s is already finished.", out)
            return json.loads((out / "metrics.json").read_text(encoding="utf-8"))

    fit = Fit(recipe, splits, out, device, start_from)
    memory = fit.memory = StateMemory() if keeps_states(fit.model, fit.args) and not recipe.pretraining else None
    folds = Folds(recipe, splits, out, device, memory) if recipe.data.folds else None
    warnings = held_warnings(recipe.task, splits["train"].records, held_sets(splits))
    with folder.claimed(out, made_from, resume):
        if folds:
            folds.train(start_from)
            logger.info("Training on all of the data")
        facts = {"data": data, **fit.run()}
        del fit  # The saved model is loaded next, and the two need not be in memory at once.
        facts |= _fit_on_held(recipe, splits, out, device, folds, memory)
        figures = Scoring(recipe, splits, out, device, start_from, memory).report(facts, warnings, folds)
        on_main(lambda: folder.mark_finished(out))
        if folds:
            folds.clear()
    return figures


def _fit_on_held(
    recipe: Recipe,
    splits: dict[str, Split],
    out: Path,
    device: torch.device,
    folds: Folds | None,
    memory: StateMemory | None,
) -> dict[str, Any]:
    """Calibrate on the validation set, or else on the folds, and give the entry of `run.json` that says so."""
    models = [out, *out.glob(folder.ADAPTER), *(folds.folders if folds else [])]
    if "validation" in splits:
        fitted = calibrate(recipe, models, run_predictor(out, device, memory), splits["validation"].records)
    else:
        fitted = calibrate(recipe, models, folds.predict, folds.records) if folds else {}
    return {"calibration": fitted} if fitted else {}
