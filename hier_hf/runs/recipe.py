"""What a recipe holds, with its checks and overrides."""

import copy
import dataclasses
import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from typing_extensions import Self

from ..data.io.reading import ReadOptions
from ..evaluation.intervals import RESAMPLES
from ..hub.card import CardSettings
from ..models.common.errors import InputError, check_names, check_range, check_settings, check_type, located, quoted
from ..models.common.migration import migrate_recipe
from ..models.common.records import Record
from ..tasks import get_task
from ..tasks.base import Augmentation, Task, plain_key

SPLITS = ("train", "validation", "test")
_SAMPLES_KEY = "bootstrap_samples"
_FEWEST_SAMPLES, _MOST_SAMPLES = 100, 100_000
_PATH_SETTINGS = ("accelerator_config", "deepspeed", "fsdp_config", "resume_from_checkpoint")
_OUTSIDE_SETTINGS = ("use_liger_kernel", "trackio_space_id")

_PARTS = ("data", "card", "training", "pretraining")


@dataclass
class SourceSettings:
    """One entry of `data.sources`. A source without `train` only measures the model.

    Args:
        weight: How many times an epoch goes through the source; 0.5 is a random half of it.
        fully_annotated: False where the texts hold more than is marked. Such a source teaches labels, but not what to
            find.
        format, columns, labels, marks, skip_invalid: As under `data`, for this source alone.
    """

    train: str | None = None
    validation: str | None = None
    test: str | None = None
    weight: float = 1.0
    fully_annotated: bool = True
    format: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    labels: dict[Any, Any] = field(default_factory=dict)
    marks: list[str] | None = None
    skip_invalid: bool = False

    def __post_init__(self) -> None:
        check_range(self, "weight", low=0, high=1000)


@dataclass
class DataSettings(ReadOptions):
    """The `data` part of a recipe.

    Args:
        seed: Draws the samples and the held-out share, apart from the training seed.
        augment: The fields of the task's `augmentation_class`.
        split_by_exact_text: Near copies of a text may fall on both sides of a split, as in a run of format 1.
    """

    train: str | None = None
    validation: str | None = None
    test: str | None = None
    max_train: int | None = None
    max_validation: int | None = None
    max_test: int | None = None
    validation_share: float | None = None
    folds: int | None = None
    seed: int = 0
    sources: dict[str, Any] = field(default_factory=dict)
    augment: dict[str, Any] = field(default_factory=dict)
    split_by_exact_text: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self, "max_train", "max_validation", "max_test", "max_file_bytes", "max_depth", low=1)
        check_range(self, "validation_share", low=0, high=0.9)
        check_range(self, "folds", low=2, high=100)
        if self.folds and self.streaming:
            raise InputError("data: folds are dealt in memory, and cannot be streamed. Leave out data.streaming.")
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
    def held_share(self) -> float:
        """A tenth unless it is set. Folds stand in for it."""
        return (0.0 if self.folds else 0.1) if self.validation_share is None else self.validation_share

    @property
    def has_validation(self) -> bool:
        named = [self.validation, *(source.validation for source in self.named_sources().values())]
        return any(named) or self.held_share > 0


def _owner_of(part: str) -> type:
    """The class whose fields are the settings of a part."""
    if part in ("data", "card"):
        return DataSettings if part == "data" else CardSettings
    from ..training.arguments import HierTrainingArguments  # It imports peft, which prediction should not wait for.

    return HierTrainingArguments


@dataclass
class Recipe:
    """The settings of a run. `defaults` has those for plenty of data; with it, the data's size may choose others."""

    architecture: str
    backbone: str | None = None
    data: DataSettings = field(default_factory=DataSettings)
    model: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    pretraining: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, bool | int | str] = field(default_factory=dict)
    card: CardSettings = field(default_factory=CardSettings)
    variants: dict[str, Any] = field(default_factory=dict)
    may_differ: list[str] = field(default_factory=list)
    seeds: list[int] = field(default_factory=lambda: [42])
    defaults: dict[str, Any] = field(default_factory=dict)
    calibrate: bool = True

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Self:
        settings = {key: value for key, value in migrate_recipe(settings).items() if value is not None}
        check_names(settings, [part.name for part in dataclasses.fields(cls)])
        if "architecture" not in settings:
            raise InputError("it names no architecture. Copy a recipe from `hier-hf recipes`.")
        for part in _PARTS:
            check_type(part, settings.setdefault(part, {}), dict)
            with located(part):
                if settings[part]:
                    check_settings(settings[part], _owner_of(part))
                _check_self_contained(settings[part])
        settings |= {"data": DataSettings(**settings["data"]), "card": CardSettings(**settings["card"])}
        check_settings(settings, cls)
        recipe = cls(**settings)
        task = recipe.task
        if recipe.defaults:
            with located("defaults"):
                check_names(recipe.defaults, ("data", "model", "training"))
                for part, values in recipe.defaults.items():
                    check_type(part, values, dict)
            recipe.with_defaults()
        with located("data.augment"):
            check_settings(recipe.data.augment, task.augmentation_class)
            _ = recipe.augmentation
        with located("model"):
            task.config_class.from_settings(**recipe.model)
        with located("metrics"):
            if recipe.metrics.keys() - {_SAMPLES_KEY} and not task.model_metrics:
                raise InputError(f"{task.name} has none to ask for. Leave it out, or give {_SAMPLES_KEY} alone.")
            check_names(recipe.metrics, [*(metric.key for metric in task.model_metrics), _SAMPLES_KEY])
            check_type(_SAMPLES_KEY, recipe.bootstrap_samples, int)
            check_range(recipe, _SAMPLES_KEY, low=_FEWEST_SAMPLES, high=_MOST_SAMPLES)
        if recipe.pretraining and task.pretraining_class is None:
            raise InputError(f"pretraining: {task.name} has no such stage. Leave it out.")
        return recipe

    @cached_property
    def task(self) -> Task[Any]:
        return get_task(self.architecture)

    @property
    def augmentation(self) -> Augmentation:
        return self.task.augmentation_class(**self.data.augment)

    @property
    def bootstrap_samples(self) -> Any:
        return self.metrics.get(_SAMPLES_KEY, RESAMPLES)

    def group_of(self, record: Record) -> Hashable:
        """Records with the same value stay on one side of a split."""
        return self.task.group_of(record) if self.data.split_by_exact_text else plain_key(self.task.group_of(record))

    def to_dict(self) -> dict[str, Any]:
        """The settings that differ from leaving them out."""
        settings = dataclasses.asdict(self)
        for part, defaults in [("data", DataSettings()), ("card", CardSettings())]:
            settings[part] = {key: value for key, value in settings[part].items() if value != getattr(defaults, key)}
        return {key: value for key, value in settings.items() if value or key == "calibrate"}

    def with_defaults(self, chosen: Mapping[str, Mapping[str, Any]] | None = None) -> Self:
        """A copy with nothing left open. The recipe's own settings win over `chosen`, and those over `defaults`."""
        settings = self.to_dict()
        defaults = settings.pop("defaults", {})
        for part in ("data", "model", "training"):
            filled = {**defaults.get(part, {}), **(chosen or {}).get(part, {})}
            own = settings.get(part, {})
            settings[part] = {key: value for key, value in filled.items() if value is not None} | own
            for key in filter(own.get, ("learning_rates", "augment")):  # Setting one entry leaves the others alone.
                settings[part][key] = {**(filled.get(key) or {}), **own[key]}
        return self.from_dict(settings)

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


def _assign(settings: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key. A mapping given for one of the recipe's parts is merged into it; anything else replaces."""
    *parents, last = key.split(".")
    for parent in parents:
        if not isinstance(settings.setdefault(parent, {}), dict):
            raise InputError(f"{quoted(key)}: {parent} has no parts. Set it whole.")
        settings = settings[parent]
    if not parents and last in (*_PARTS, "model") and isinstance(value, dict):
        earlier = settings.get(last, {})
        if isinstance(value.get("augment"), dict):
            value["augment"] = earlier.get("augment", {}) | value["augment"]
        value = earlier | value
    settings[last] = value
