"""Finding recipes, and reading them and `--set` as YAML."""

import logging
from collections.abc import Iterable, Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any

from ruamel import yaml

from ..data.io.locations import paths_at
from ..data.io.source import Source
from ..models.common.errors import InputError, did_you_mean, located, quoted
from ..models.common.migration import migrate_run_recipe
from .recipe import SPLITS, Recipe

logger = logging.getLogger("hier_hf")

_TIED_TO_DATA = ("data.validation", "data.test", "card.data", "card.data_credit", "card.data_license", "card.limits")
_RECIPES = Path(__file__).parents[1] / "recipes"

RECIPE_FILE = "recipe.yaml"


def packaged_recipes() -> dict[str, Path]:
    paths = {path.relative_to(_RECIPES).with_suffix("").as_posix(): path for path in _RECIPES.rglob("*.yaml")}
    return dict(sorted(paths.items()))


def find_recipe(name: str) -> Path:
    packaged = packaged_recipes()
    if Path(name).is_file():
        return Path(name)
    if name not in packaged:
        raise InputError(f"{quoted(name, 200)} is neither a file nor a packaged recipe. {did_you_mean(name, packaged)}")
    return packaged[name]


def load_recipe(name: str, without: Iterable[str] = ()) -> Recipe:
    """A packaged recipe or a YAML file. A data path in a file is relative to that file, if it leads anywhere.

    The parts that `without` names are left out, unchecked.
    """
    path = find_recipe(name)
    with located(name), path.open("rb") as stream:
        settings = parse_yaml(Source(name, stream).whole_text())
        if not isinstance(settings, dict):
            raise InputError("it is no recipe. Copy one from `hier-hf recipes`.")
        if path.name == RECIPE_FILE and path.with_name("run.json").is_file():
            settings = migrate_run_recipe(settings)
        recipe = Recipe.from_dict(settings | dict.fromkeys(without))
    for settings in [vars(recipe.data), *filter(None, recipe.data.sources.values())]:
        for split in SPLITS:
            if (location := settings.get(split)) and paths_at(path.parent / location):
                settings[split] = str((path.parent / location).resolve())
    return recipe


def recipe_with(name: str, overrides: Mapping[str, Any]) -> Recipe:
    """The recipe `name` under `overrides`, without the parts that other training data leaves stale."""
    original = load_recipe(name)
    recipe = original.with_settings(overrides)
    if original.data.train not in (None, recipe.data.train):
        before, now = (attrgetter(*_TIED_TO_DATA)(one) for one in (original, recipe))
        stale = [
            key for key, old, new in zip(_TIED_TO_DATA, before, now, strict=True) if old is not None and old == new
        ]
        if stale := [key for key in stale if key not in overrides]:
            logger.warning("The training data is not the recipe's, so these are left out: %s.", ", ".join(stale))
            return recipe.with_settings(dict.fromkeys(stale))
    return recipe


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """The arguments of `--set`, with each value read as YAML."""
    overrides = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        with located(f"--set {assignment}"):
            if not equals:
                raise InputError("give KEY=VALUE, such as training.learning_rate=2e-5.")
            overrides[key.strip()] = value if key.startswith("data.columns.") else parse_yaml(value)
    return overrides


def parse_yaml(text: str) -> Any:
    """Parse YAML 1.2, in which 2e-5 is a number and `no` is a word."""
    try:
        depth = 0
        for event in yaml.YAML(typ="safe", pure=True).parse(text):
            if isinstance(event, yaml.AliasEvent):
                raise InputError("it uses a YAML alias, and those can expand without bound. Write the value out.")
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > 50:  # The parser's time grows with the square of the depth.
                raise yaml.YAMLError("it is nested too deeply")
        return yaml.YAML(typ="safe", pure=True).load(text)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"it is not valid YAML ({' '.join(str(error).split())}). Correct it.") from None
