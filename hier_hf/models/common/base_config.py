"""The settings that every architecture has, as typed fields in every transformers from 5.0 on."""

import dataclasses
from typing import Any, ClassVar

from transformers import AutoConfig, PreTrainedConfig

from .backbones import load_backbone_config, refuse_hub_kernel
from .errors import InputError, check_names, check_range, check_type, did_you_mean, quoted
from .migration import FORMAT_VERSION, MOVED_TO_DATA, migrate_config
from .packing import position_limit
from .records import MAX_CHARACTERS, MULTI_LABEL
from .saving import CustomPipelines, ShipsOwnCode

_with_fields = dataclasses.dataclass(init=False, repr=False, eq=False)


if dataclasses.is_dataclass(PreTrainedConfig):
    DataclassConfig: Any = PreTrainedConfig
else:

    @_with_fields
    class DataclassConfig(PreTrainedConfig):  # type: ignore[no-redef]
        """What later versions of `PreTrainedConfig` do themselves. The fields are those that subclasses read early."""

        id2label: dict[int, str] | None = None
        problem_type: str | None = None
        is_encoder_decoder: bool = False

        def __init_subclass__(cls) -> None:
            _with_fields(cls)

        def __init__(self, **settings: Any) -> None:
            for field in dataclasses.fields(self):
                default = field.default_factory() if callable(field.default_factory) else field.default
                setattr(self, field.name, settings.pop(field.name, default))
            self.__post_init__(**settings)

        def __post_init__(self, **settings: Any) -> None:
            inherited = {field.name: getattr(self, field.name) for field in dataclasses.fields(DataclassConfig)}
            super().__init__(**inherited, **settings)


class HierConfig(ShipsOwnCode, DataclassConfig):
    """Base of our configurations.

    Args:
        text_config: The backbone's configuration.
        labels: The class names in order; a short way to give `id2label` and `label2id`.
        class_weights: The weight in the loss of each class, by name. A class left out has weight 1.
        label_smoothing: The share of each target that is spread evenly over the classes.
        dropout: Dropout in the layers above the backbone.
        tokens_per_pass: The most tokens that go through the backbone at once. It bounds memory, not results.
        max_characters: A longer record is refused.
        score_temperature: Divides the labels' logits before they become the scores of a result. Above 1, it makes
            the scores less sure. Training does not use it.
        label_thresholds: Where a record may have several labels, the score above which each is given; 0.5 by default.
        label_biases: Added to the labels' logits before they become scores, by name. It corrects for a class that
            is commoner in the training data than in use. Training does not use it.
        auxiliary_revisions: The commit of each of `auxiliary_model_ids`, by its Hub id; the latest by default.
    """

    sub_configs = {"text_config": AutoConfig}
    for_other_languages = "a model trained with --backbone FacebookAI/xlm-roberta-base"
    keys_to_ignore_at_inference = ["loss_terms"]
    default_backbone_type: ClassVar[str] = "bert"
    default_labels: ClassVar[tuple[str, ...]] = ()
    # The fields of transformers' own configuration that count as settings of this one.
    inherited_settings: ClassVar[tuple[str, ...]] = ()

    text_config: Any = None
    format_version: int = FORMAT_VERSION
    class_weights: dict[str, float] | None = None
    label_smoothing: float = 0.0
    dropout: float = 0.1
    tokens_per_pass: int = 2048
    max_characters: int = MAX_CHARACTERS
    score_temperature: float = 1.0
    label_thresholds: dict[str, float] | None = None
    label_biases: dict[str, float] | None = None
    auxiliary_revisions: dict[str, str] | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        if isinstance(self.text_config, dict):
            self.text_config = AutoConfig.for_model(**self.text_config)
        elif self.text_config is None:
            self.text_config = AutoConfig.for_model(self.default_backbone_type)
        # The parent hands its own choice down to the backbone, which would otherwise lose the one it has.
        kwargs.setdefault("attn_implementation", self.text_config._attn_implementation)
        if kwargs.get("custom_pipelines"):
            kwargs["custom_pipelines"] = CustomPipelines(kwargs["custom_pipelines"])

        labels = kwargs.pop("labels", None)
        if labels is None and self.id2label is None and "num_labels" not in kwargs:  # type: ignore[has-type]
            labels = self.default_labels
        if labels:
            self.id2label = dict(enumerate(labels))
        super().__post_init__(**kwargs)
        self.label2id = {label: index for index, label in self.id2label.items()}

        for field in self._own_fields():
            check_type(field.name, getattr(self, field.name), field.type)
        self.check()

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        return super().from_dict(migrate_config(config_dict, cls.model_type), **kwargs)

    @classmethod
    def _own_fields(cls) -> list[dataclasses.Field[Any]]:
        inherited = {field.name for field in dataclasses.fields(DataclassConfig)} - set(cls.inherited_settings)
        return [field for field in dataclasses.fields(cls) if field.name not in inherited]

    @classmethod
    def field_names(cls) -> list[str]:
        return [field.name for field in cls._own_fields()]

    @classmethod
    def from_settings(cls, **settings: Any) -> Any:
        """As the constructor, but a misspelt name is an error, where transformers would store it."""
        for name in settings.keys() & MOVED_TO_DATA.keys():
            key = MOVED_TO_DATA[name]
            raise InputError(f"{name} is a setting of the training data. Give it in a recipe, as {key}.")
        check_names(
            settings, [*cls.field_names(), "labels", "id2label", "label2id", "num_labels", "attn_implementation"]
        )
        return cls(**settings)

    @classmethod
    def backbone_config(cls, name: str) -> Any:
        """The `text_config` that a model has when it starts from the backbone `name`."""
        return load_backbone_config(name)

    def settings(self) -> dict[str, Any]:
        """What `from_settings` needs to make this configuration again."""
        return {"labels": self.labels, **{name: getattr(self, name) for name in self.field_names()}}

    def own_settings(self) -> dict[str, Any]:
        """The `settings` without the backbone's configuration, as `from_backbone` takes them."""
        return {name: value for name, value in self.settings().items() if name != "text_config"}

    @property
    def labels(self) -> list[str]:
        return [self.id2label[index] for index in range(len(self.id2label))]

    @property
    def is_multi_label(self) -> bool:
        return self.problem_type == MULTI_LABEL

    @property
    def backbone_depth(self) -> int:
        """The layers that `frozen_layers` can freeze."""
        return self.text_config.num_hidden_layers

    @property
    def auxiliary_model_ids(self) -> list[str]:
        """Other models that some options of the pipeline load, by their Hub ids."""
        return []

    def within_backbone(self, tokens: int) -> int:
        """`tokens`, or the most that the backbone can read in one text if that is less."""
        return min(tokens, position_limit(self.text_config))

    def check(self) -> None:
        """Raise `InputError` for values that have the right type but make no sense."""
        refuse_hub_kernel(self._attn_implementation)
        check_range(self, "dropout", "label_smoothing", low=0, high=1)
        check_range(self, "tokens_per_pass", "max_characters", low=1)
        check_range(self, "score_temperature", low=0.001)
        if len(set(self.id2label.values())) != len(self.id2label):
            raise InputError(f"labels must differ from each other, but are {self.labels}.")
        for setting in ("class_weights", "label_thresholds", "label_biases"):
            for label in getattr(self, setting) or {}:
                if label not in self.label2id:
                    raise InputError(
                        f"{setting} names {quoted(label)}, which is no label. {did_you_mean(label, self.labels)}"
                    )
