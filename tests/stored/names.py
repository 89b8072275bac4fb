"""The names that a program can use, as a set of lines. `names.txt` has those that the released manual shows."""

import dataclasses
import inspect

import typer

import hier_hf
from hier_hf.cli import app
from hier_hf.demo.app import TABS
from hier_hf.hub.card import CardSettings
from hier_hf.runs.recipe import DataSettings, Recipe
from hier_hf.runs.recipe_files import packaged_recipes
from hier_hf.tasks import TASKS

METHODS = "from_backbone save_adapters stream embed select_context"


def public_names():
    lines = set(hier_hf.__all__)
    for name in hier_hf.__all__:
        lines |= set(_describe(name, getattr(hier_hf, name)))
    for task in TASKS.values():
        pipeline = task.model_class.pipeline_class
        lines |= {f"{pipeline.task_name} option {option}" for option in pipeline.options}
        lines |= set(_describe(pipeline.task_name, pipeline))
        lines |= {f"{task.name} format {layout.name}" for layout in task.formats}
    for part, owner in {"": Recipe, "data.": DataSettings, "card.": CardSettings}.items():
        lines |= {f"recipe key {part}{field.name}" for field in dataclasses.fields(owner)}
    for name, command in typer.main.get_command(app).commands.items():
        lines |= {f"hier-hf {name} {flag}" for part in command.params for flag in part.opts if flag.startswith("-")}
    lines |= {f"demo route /{tab.title.lower()}" for tab in TABS}
    return lines | {f"recipe {name}" for name in packaged_recipes()}


def _describe(name, value):
    if inspect.isfunction(value):
        yield from _signature(name, value)
        return
    ours = [owner for owner in value.__mro__ if owner.__module__.startswith("hier_hf.")]
    has_fields = dataclasses.is_dataclass(value)
    for field in dataclasses.fields(value) if has_fields else []:
        if any(field.name in inspect.get_annotations(owner) for owner in ours):
            yield f"{name}.{field.name}"
    for method in [] if has_fields else METHODS.split():
        if owner := next((owner for owner in ours if method in vars(owner)), None):
            yield from _signature(f"{name}.{method}", getattr(owner, method))


def _signature(name, function):
    return (f"{name} takes {part}" for part in inspect.signature(function).parameters)
