"""The registry. Each named `Task` in this folder gets Auto classes, a pipeline, commands and conformance tests."""

from collections import defaultdict
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import transformers
from transformers.pipelines import PIPELINE_REGISTRY

from ..models.common.base_model import HierModel
from ..models.common.errors import InputError, quoted, suggest
from .base import Task


def _find_tasks() -> dict[str, Task]:
    modules = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
    classes = [value for module in modules for value in vars(module).values() if isinstance(value, type)]
    return {task.name: task() for task in classes if issubclass(task, Task) and hasattr(task, "name")}


TASKS = _find_tasks()


def get_task(architecture: str) -> Task:
    if architecture not in TASKS:
        raise InputError(f"there is no architecture {quoted(architecture)}. {suggest(architecture, TASKS)}")
    return TASKS[architecture]


def model_class_of(config: Any) -> type[HierModel]:
    """The class that has the configuration `config`. Where several share a model type, `architectures` decides."""
    classes = [model for model in _model_classes() if model.config_class.model_type == config.model_type]
    if not classes:
        raise InputError(f"it is a {config.model_type} model, not one of ours. Give a folder that hier-hf trained.")
    return next((model for model in classes if model.__name__ in (config.architectures or [])), classes[0])


def task_of(config: Any) -> Task:
    """The task of the model that has the configuration `config`."""
    for task in TASKS.values():
        if task.model_class is model_class_of(config):
            return task
    raise InputError("this model is pretrained only, and has no task yet. Fine-tune it with `hier-hf train --from`.")


def _model_classes() -> list[type[HierModel]]:
    pretraining = [task.pretraining_class for task in TASKS.values() if task.pretraining_class]
    return [*(task.model_class for task in TASKS.values()), *dict.fromkeys(pretraining)]


def register_with_transformers() -> None:
    heads = defaultdict(list)
    for model in _model_classes():
        config = model.config_class
        transformers.AutoConfig.register(config.model_type, config, exist_ok=True)
        # A saved processor is found by its name among those registered, and a configuration is a key for one only.
        key = model if ("AutoModel", config) in heads else config
        transformers.AutoProcessor.register(key, model.processor_class, exist_ok=True)
        for auto_class in model.auto_classes:
            heads[auto_class, config].append(model)
    for (auto_class, config), models in heads.items():
        getattr(transformers, auto_class).register(config, tuple(models) if models[1:] else models[0], exist_ok=True)
    for task in TASKS.values():
        pipeline = task.model_class.pipeline_class
        PIPELINE_REGISTRY.register_pipeline(pipeline.task_name, pipeline, transformers.AutoModel)
