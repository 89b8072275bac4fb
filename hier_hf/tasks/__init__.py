"""The registry. Each named `Task` in a file `NAME/task*.py` gets the commands and the conformance tests."""

from importlib import import_module
from pathlib import Path
from typing import Any

from ..models.common.base_config import HierConfig
from ..models.common.errors import InputError, did_you_mean, quoted
from ..models.registration import model_class_of
from .base import Task


def _find_tasks() -> dict[str, Task[Any]]:
    paths = sorted(Path(__file__).parent.glob("*/task*.py"))
    modules = [import_module(f"{__name__}.{path.parent.name}.{path.stem}") for path in paths]
    classes = [value for module in modules for value in vars(module).values() if Task in getattr(value, "__mro__", ())]
    return {task.name: task() for task in classes if hasattr(task, "name")}


TASKS = _find_tasks()


def get_task(architecture: str) -> Task[Any]:
    if architecture not in TASKS:
        raise InputError(f"there is no architecture {quoted(architecture)}. {did_you_mean(architecture, TASKS)}")
    return TASKS[architecture]


def task_of(config: HierConfig) -> Task[Any]:
    """The task of the model that has the configuration `config`."""
    for task in TASKS.values():
        if task.model_class is model_class_of(config):
            return task
    raise InputError("this model is pretrained only, and has no task yet. Fine-tune it with `hier-hf train --from`.")


def task_reading(record_kind: str) -> Task[Any]:
    """The first task whose records are of that kind."""
    return next(task for task in TASKS.values() if task.record_kind == record_kind)
