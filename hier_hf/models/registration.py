"""Making the models known to transformers' Auto classes and `pipeline`. It imports no more than that needs."""

from collections import defaultdict
from functools import cache
from importlib import import_module
from pathlib import Path

import transformers
from transformers.pipelines import PIPELINE_REGISTRY

from .common.base_model import HierModel
from .common.errors import InputError


@cache
def model_classes() -> list[type[HierModel]]:
    """Every model that a `modeling_` file defines. Of several with one configuration, the first is the default."""
    paths = sorted(Path(__file__).parent.glob("*/modeling_*.py"))
    modules = [import_module(f"{__package__}.{path.parent.name}.{path.stem}") for path in paths]
    classes = [value for module in modules for value in vars(module).values() if isinstance(value, type)]
    return list(
        dict.fromkeys(model for model in classes if issubclass(model, HierModel) and "processor_class" in vars(model))
    )


def model_class_of(config: transformers.PreTrainedConfig) -> type[HierModel]:
    """The class that has the configuration `config`. Where several share a model type, `architectures` decides."""
    classes = [model for model in model_classes() if model.config_class.model_type == config.model_type]
    if not classes:
        raise InputError(f"it is a {config.model_type} model, not one of ours. Give a folder that hier-hf trained.")
    return next((model for model in classes if model.__name__ in (config.architectures or [])), classes[0])


def register_with_transformers() -> None:
    heads = defaultdict(list)
    for model in model_classes():
        config = model.config_class
        transformers.AutoConfig.register(config.model_type, config, exist_ok=True)
        # A saved processor is found by its name among those registered, and a configuration is a key for one only.
        key = model if ("AutoModel", config) in heads else config
        transformers.AutoProcessor.register(key, model.processor_class, exist_ok=True)
        for auto_class in model.auto_classes:
            heads[auto_class, config].append(model)
    for (auto_class, config), models in heads.items():
        getattr(transformers, auto_class).register(config, tuple(models) if models[1:] else models[0], exist_ok=True)
    for pipeline in (model.pipeline_class for model in model_classes() if hasattr(model, "pipeline_class")):
        PIPELINE_REGISTRY.register_pipeline(pipeline.task_name, pipeline, transformers.AutoModel)
