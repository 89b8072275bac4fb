"""The registry. A task that is listed here has its Auto classes, pipeline, commands and conformance tests."""

from typing import Any

import transformers
from transformers.pipelines import PIPELINE_REGISTRY

from ..models.common.errors import InputError, quoted, suggest
from .base import Task
from .conversation_gnn import ContextRankingTask
from .hag_moe import AspectSentimentTask
from .hier_utterance import ConversationClassificationTask

TASKS: dict[str, Task] = {
    task.name: task for task in [AspectSentimentTask(), ConversationClassificationTask(), ContextRankingTask()]
}


def get_task(architecture: str) -> Task:
    if architecture not in TASKS:
        raise InputError(f"there is no architecture {quoted(architecture)}. {suggest(architecture, TASKS)}")
    return TASKS[architecture]


def task_of(config: Any) -> Task:
    """The task of the model that has the configuration `config`."""
    for task in TASKS.values():
        if task.config_class.model_type == config.model_type:
            return task
    raise InputError(f"it is a {config.model_type} model, not one of ours. Give a folder that hier-hf trained.")


def register_with_transformers() -> None:
    for task in TASKS.values():
        model, config = task.model_class, task.config_class
        transformers.AutoConfig.register(config.model_type, config, exist_ok=True)
        transformers.AutoProcessor.register(config, model.processor_class, exist_ok=True)
        for auto_class in model.auto_classes:
            getattr(transformers, auto_class).register(config, model, exist_ok=True)
        PIPELINE_REGISTRY.register_pipeline(
            model.pipeline_class.task_name, model.pipeline_class, transformers.AutoModel
        )
