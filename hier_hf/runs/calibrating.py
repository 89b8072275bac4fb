"""Fitting a saved model's temperature and thresholds on predictions of records that it did not learn from."""

import json
import logging
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..evaluation.calibration import FEWEST_LABELS, fitted_settings
from ..models.common.records import Record
from ..reports.json_files import write_json
from ..tasks.base import Predict
from .devices import on_main
from .folder import KEPT_RESULTS
from .loading import load_config
from .recipe import Recipe

logger = logging.getLogger("hier_hf")

_UNCALIBRATED = {"score_temperature": 1.0, "label_thresholds": None}


def calibrate(recipe: Recipe, folders: Sequence[Path], predict: Predict, records: Sequence[Record]) -> Record:
    """Write the fitted settings into the models in `folders`, and give them. `predict` runs some of those models."""
    config = load_config(str(folders[0]))
    labels = recipe.task.class_names(config)
    if not (recipe.calibrate and labels) or "score_temperature" in recipe.model:
        return {}
    open_settings = {name: value for name, value in _UNCALIBRATED.items() if name not in recipe.model}
    _write(folders, open_settings)
    items = [item for item in recipe.task.evaluate(predict, records, config).items if "scores" in item.entry]
    if len(items) < FEWEST_LABELS:
        logger.warning("%s held-out labels are too few to calibrate on, so scores may be too sure.", len(items))
        return {}
    fitted = {name: value for name, value in fitted_settings(items, labels).items() if name in open_settings}
    _write(folders, fitted)
    logger.info(
        "Scores are calibrated on %s held-out labels: temperature %.2f.", len(items), fitted["score_temperature"]
    )
    return {"labels": len(items), **fitted}


def _write(folders: Sequence[Path], settings: dict[str, Any]) -> None:
    """Results that were kept under other settings go."""

    def write() -> None:
        for folder in folders:
            config = json.loads((folder / "config.json").read_bytes())
            if config | settings != config:
                shutil.rmtree(folder / KEPT_RESULTS, ignore_errors=True)
                write_json(folder / "config.json", config | settings)

    on_main(write)
