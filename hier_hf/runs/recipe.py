"""Recipes: finding, parsing, overriding and checking them."""

import copy
import dataclasses
import logging
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

import yaml

from ..data.locations import is_hub_id, paths_at
from ..data.public_data import fetch
from ..data.reading import ReadOptions
from ..data.source import Source
from ..hub.card import CardSettings
from ..models.common.errors import InputError, located, quoted, suggest
from ..models.common.settings import check_names, check_range, check_settings, check_type
from ..tasks import get_task
from ..training.arguments import HierTrainingArguments
from .mixing import SourceSettings

logger = logging.getLogger("hier_hf")

SPLITS = ("train", "validation", "test")
_TIED_TO_DATA = ("data.validation", "data.test", "card.data", "card.data_credit")
_PATH_SETTINGS = ("accelerator_config", "deepspeed", "fsdp_config", "resume_from_checkpoint")
_OUTSIDE_SETTINGS = ("use_liger_kernel", "trackio_space_id")
_PACKAGE = Path(__file__).parents[1]


@dataclass
class DataSettings(ReadOptions):
    """The `data` part of a recipe. `seed` draws the samples and the held-out share, apart from the training seed."""

    train: str | None = None
    validation: str | None = None
    test: str | None = None
    max_train: int | None = None
    max_validation: int | None = None
    max_test: int | None = None
    validation_share: float = 0.1
    seed: int = 0
    sources: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_range(self, "max_train", "max_validation", "max_test", "max_file_bytes", "max_depth", low=1)
        check_range(self, "validation_share", low=0, high=0.9)
        if self.named_sources() and self.streaming:
            raise InputError("data: sources are mixed in memory, and cannot be streamed. Leave out data.streaming.")

    def named_sources(self) -> dict[str, SourceSettings]:
        """The entries of `sources`, checked. One that is set to null is left out."""
        sources = {}
        for name, settings in self.sources.items():
            with located(f"data.sources.{name}"):
                check_type("its settings", settings, dict | None)
                if not re.fullmatch(r"\w[\w.-]*", name):
                    raise InputError("its name goes into the names of files. Use letters, digits and hyphens.")
                if settings is not None:
                    check_settings(settings, SourceSettings)
                    sources[name] = SourceSettings(**settings)
        return sources

    @property
    def has_validation(self) -> bool:
        named = [self.validation, *(source.validation for source in self.named_sources().values())]
        return any(named) or self.validation_share > 0


_PARTS = {
    "data": DataSettings,
    "card": CardSettings,
    "training": HierTrainingArguments,
    "pretraining": HierTrainingArguments,
}


@dataclass
class Recipe:
    architecture: str
    backbone: str | None = None
    data: DataSettings = field(default_factory=DataSettings)
    model: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    pretraining: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, bool | str] = field(default_factory=dict)
    card: CardSettings = field(default_factory=CardSettings)
    variants: dict[str, Any] = field(default_factory=dict)
    may_differ: list[str] = field(default_factory=list)
    seeds: list[int] = field(default_factory=lambda: [42])

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Self:
        settings = {key: value for key, value in settings.items() if value is not None}
        check_names(settings, [part.name for part in dataclasses.fields(cls)])
        if "architecture" not in settings:
            raise InputError("it names no architecture. Copy a recipe from `hier-hf recipes`.")
        for part, owner in _PARTS.items():
            check_type(part, settings.setdefault(part, {}), dict)
            with located(part):
                check_settings(settings[part], owner)
                _check_self_contained(settings[part])
        settings |= {"data": DataSettings(**settings["data"]), "card": CardSettings(**settings["card"])}
        check_settings(settings, cls)
        recipe = cls(**settings)
        task = get_task(recipe.architecture)
        with located("model"):
            task.config_class.from_settings(**recipe.model)
        with located("metrics"):
            if recipe.metrics and not task.model_metrics:
                raise InputError(f"{task.name} has none to ask for. Leave it out.")
            check_names(recipe.metrics, [metric.key for metric in task.model_metrics])
        if recipe.pretraining and task.pretraining_class is None:
            raise InputError(f"pretraining: {task.name} has no such stage. Leave it out.")
        return recipe

    def to_dict(self) -> dict[str, Any]:
        """The settings that differ from leaving them out."""
        settings = dataclasses.asdict(self)
        for part, defaults in [("data", DataSettings()), ("card", CardSettings())]:
            settings[part] = {key: value for key, value in settings[part].items() if value != getattr(defaults, key)}
        return {key: value for key, value in settings.items() if value}

    def with_settings(self, overrides: Mapping[str, Any]) -> Self:
        """A copy under `overrides`, whose keys may be dotted, such as "training.seed"."""
        settings = self.to_dict()
        for key, value in overrides.items():
            _assign(settings, key, copy.deepcopy(value))
        return self.from_dict(settings)


def _check_self_contained(settings: Mapping[str, Any]) -> None:
    """Recipes are passed round. One holds no token, and makes Trainer open no connection and no file of its choice."""
    for key, value in settings.items():
        if key.startswith("hub_") or key == "push_to_hub":
            raise InputError("a recipe is published, and holds no Hub settings. Train, then run `hier-hf push`.")
        reports = key == "report_to" and value not in ("none", "tensorboard", [], ["tensorboard"])
        if reports or (key in _PATH_SETTINGS and isinstance(value, str)) or key in _OUTSIDE_SETTINGS:
            raise InputError(
                f"{key} would reach beyond the recipe, to a file or a service. Set it in a script, on HierTrainer."
            )


def packaged_recipes() -> dict[str, Path]:
    folder = _PACKAGE / "recipes"
    paths = {path.relative_to(folder).with_suffix("").as_posix(): path for path in folder.rglob("*.yaml")}
    return dict(sorted(paths.items()))


def find_recipe(name: str) -> Path:
    packaged = packaged_recipes()
    if Path(name).is_file():
        return Path(name)
    if name not in packaged:
        raise InputError(f"{quoted(name, 200)} is neither a file nor a packaged recipe. {suggest(name, packaged)}")
    return packaged[name]


def load_recipe(name: str) -> Recipe:
    """A packaged recipe or a YAML file. A data path in a file is relative to that file, if it leads anywhere."""
    path = find_recipe(name)
    with located(name), path.open("rb") as stream:
        settings = parse_yaml(Source(name, stream).whole_text())
        if not isinstance(settings, dict):
            raise InputError("it is no recipe. Copy one from `hier-hf recipes`.")
        recipe = Recipe.from_dict(settings)
    for settings in [vars(recipe.data), *filter(None, recipe.data.sources.values())]:
        for split in SPLITS:
            if (location := settings.get(split)) and paths_at(path.parent / location):
                settings[split] = str((path.parent / location).resolve())
    return recipe


def recipe_with(name: str, overrides: Mapping[str, Any]) -> Recipe:
    """The recipe `name` under `overrides`, with a warning where other training data leaves parts of it stale."""
    original = load_recipe(name)
    recipe = original.with_settings(overrides)
    if original.data.train not in (None, recipe.data.train):
        before, now = (attrgetter(*_TIED_TO_DATA)(one) for one in (original, recipe))
        stale = [
            key for key, old, new in zip(_TIED_TO_DATA, before, now, strict=True) if old is not None and old == new
        ]
        if stale:
            logger.warning(
                "The training data is not the recipe's, but these still are: %s. Set them, or unset one with "
                "--set %s=null.",
                ", ".join(stale),
                stale[0],
            )
    return recipe


def locate(location: str) -> str:
    """Where a data path leads: to a bundled sample, to itself, into `HIER_HF_DATA`, to public data or the Hub."""
    if location.startswith("sample:"):
        return str(_PACKAGE / "samples" / location.removeprefix("sample:"))
    path, root = Path(location).expanduser(), os.environ.get("HIER_HF_DATA")
    for candidate in [path, root / path] if root else [path]:
        if paths_at(candidate):
            return str(candidate)
    if (fetched := fetch(location)) is not None:
        return fetched
    if location == "-" or is_hub_id(location) or path.parent.is_dir():
        return location
    inside = f"nor in HIER_HF_DATA ({root})" if root else "and HIER_HF_DATA is not set"
    raise InputError(f"{location} is not here, {inside}. Give the data's path, or set HIER_HF_DATA to its folder.")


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


def _assign(settings: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key. A mapping given for one of the recipe's parts is merged into it; anything else replaces."""
    *parents, last = key.split(".")
    for parent in parents:
        if not isinstance(settings.setdefault(parent, {}), dict):
            raise InputError(f"{quoted(key)}: {parent} has no parts. Set it whole.")
        settings = settings[parent]
    if not parents and last in (*_PARTS, "model") and isinstance(value, dict):
        value = {**settings.get(last, {}), **value}
    settings[last] = value


class _Loader(yaml.SafeLoader):
    """YAML as version 1.2 reads it, where 2e-5 is a number and `no` is a word."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if not tag.endswith((":bool", ":timestamp"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise InputError("it uses a YAML alias, and those can expand without bound. Write the value out.")
        return super().compose_node(parent, index)


_Loader.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile(r"(?i:true|false)$"), list("tTfF"))
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), list("-+0123456789")
)


def parse_yaml(text: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"it is not valid YAML ({' '.join(str(error).split())}). Correct it.") from None
