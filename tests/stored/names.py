"""The public names, as a set of lines. A change that breaks a caller takes a line away."""

import dataclasses
import inspect
from ast import literal_eval

import typer

import hier_hf
from hier_hf.cli import app
from hier_hf.demo.app import TABS
from hier_hf.hub.card import CardSettings
from hier_hf.runs.recipe import DataSettings, Recipe
from hier_hf.runs.recipe_files import packaged_recipes
from hier_hf.tasks import TASKS

METHODS = """__init__ __call__ forward from_backbone from_pretrained save_pretrained save_adapters generate push_to_hub
stream embed forget_chats select_context compute_opinion build_fusion route_group
route_expert apply_experts merge compute_aux_losses"""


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
        lines.add(f"hier-hf {name} requires {[part.opts[0] for part in command.params if part.required]}")
        lines |= {f"hier-hf {name} {flag}" for part in command.params for flag in part.opts if flag.startswith("-")}
    lines |= {f"demo route /{tab.title.lower()}" for tab in TABS}
    return lines | {f"recipe {name}" for name in packaged_recipes()}


def asks_less_now(line, current):
    """Whether a stored line is gone only because an argument that was required has gained a default."""
    name, found, required = line.partition(" requires ")
    if found:
        now = [other.partition(" requires ")[2] for other in current if other.startswith(name + found)]
        return any(set(literal_eval(one)) <= set(literal_eval(required)) for one in now)
    return " takes " in line and "=" not in line and any(other.startswith(f"{line}=") for other in current)


def _describe(name, value):
    if inspect.isfunction(value):
        yield from _signature(name, value)
        return
    ours = [owner for owner in value.__mro__ if owner.__module__.startswith("hier_hf.")]
    has_fields = dataclasses.is_dataclass(value)
    for field in dataclasses.fields(value) if has_fields else []:
        if any(field.name in inspect.get_annotations(owner) for owner in ours):
            default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
            yield f"{name}.{field.name}" + f" = {default!r}" * (field.name != "format_version")
    for method in [] if has_fields else METHODS.split():
        if owner := next((owner for owner in ours if method in vars(owner)), None):
            yield from _signature(f"{name}.{method}", getattr(owner, method))


def _signature(name, function):
    parameters = [part for part in inspect.signature(function).parameters.values() if part.name != "self"]
    named = [part for part in parameters if part.kind not in (part.VAR_POSITIONAL, part.VAR_KEYWORD)]
    yield f"{name} requires {[part.name for part in named if part.default is part.empty]}"
    for place, part in enumerate(parameters):
        where = place if part.kind is part.POSITIONAL_OR_KEYWORD else part.kind.description
        yield f"{name} takes {where}: {part.replace(annotation=part.empty)}"
