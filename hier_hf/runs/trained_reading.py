"""Reading new files as a saved model's training data was read: with its columns and its labels."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..data.io.reading import Reading
from ..data.public_data import locate
from ..models.common.errors import InputError
from ..tasks import task_of
from .folder import RECIPE_FILE
from .loading import load_config
from .recipe import DataSettings, Recipe
from .recipe_files import load_recipe
from .records import recipe_of_overrides

logger = logging.getLogger("hier_hf")


def reading_for(name: str, overrides: Mapping[str, Any], with_labels: bool) -> tuple[Recipe, Reading]:
    """Files are read with the columns and labels that the model was trained with, unless `overrides` says otherwise."""
    recipe = recipe_of_overrides(task_of(load_config(name)).name, overrides)
    trained = trained_with(name)
    if with_labels and trained.labels and not any(key.startswith("data.labels") for key in overrides):
        recipe.data.labels = trained.labels
        logger.info("Labels are mapped as in training: %s", trained.labels)
    return recipe, Reading(recipe.data, with_labels, usual_columns=trained.columns)


def read_as_trained(recipe: Recipe, name: str) -> Recipe:
    """`recipe` with the columns and labels of the model `name`, where it sets no columns and its data has those."""
    trained, location = trained_with(name), recipe.data.train
    if recipe.data.columns or not trained.columns or location in (None, "-"):
        return recipe
    same = recipe.with_settings({"data.columns": trained.columns, "data.labels": recipe.data.labels or trained.labels})
    task = recipe.task
    try:
        next(task.read(locate(str(location)), Reading(same.data), task.config_class.from_settings(**same.model)))
    except InputError:
        return recipe
    logger.info("Columns and labels are read as in the training of %s: %s %s", name, trained.columns, same.data.labels)
    return same


def trained_with(name: str) -> DataSettings:
    path = Path(name, RECIPE_FILE)
    return (
        load_recipe(str(path), without=("training", "pretraining", "defaults")).data
        if path.is_file()
        else DataSettings()
    )
