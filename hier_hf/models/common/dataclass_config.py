"""A base class whose subclasses declare their settings as typed fields, in every transformers from 5.0 on."""

import dataclasses
from typing import Any

from transformers import PreTrainedConfig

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
