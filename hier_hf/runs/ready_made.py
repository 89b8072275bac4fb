"""Turning a finished run into a ready-made model of the package."""

import dataclasses
import json
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import yaml
from safetensors.torch import save_file

from ..hub.repository import PLOTS, without_local_paths
from ..models.common.errors import InputError, quoted, suggest
from ..pretrained.assembly import untrained_model, write_model
from ..pretrained.base_files import describe_base, fetch_base
from ..pretrained.catalogue import CHANGES_FILE, ENTRY_FILE, ReadyMade
from ..pretrained.changes import changes_between
from ..reports.json_files import write_json
from .devices import choose_device
from .folder import RECIPE_FILE
from .loading import load_model
from .recipe import Recipe
from .splits import read_splits
from .train import report


def pack(run: Path, recipe: Recipe, out: Path, job: str, headlines: Mapping[str, str]) -> ReadyMade:
    """Write into `out` what the model in `run` adds to its base, with its entry in the catalogue and its card.

    The model takes the settings of `recipe` that need no training, such as thresholds. It is then assembled as a
    user's would be, and that copy is scored on the recipe's test data. `headlines` gives a name to each figure that
    `hier-hf models` shows, which is written as SPLIT/METRIC.
    """
    base = str(recipe.backbone)
    model, _ = load_model(str(run), recipe.model)
    changes = changes_between(untrained_model(model.config, base).state_dict(), model.state_dict())
    others = {name: describe_base(name) for name in model.config.companions if name != base}
    facts = json.loads((run / "run.json").read_bytes())

    with tempfile.TemporaryDirectory() as scratch:
        staged = ReadyMade(Path(scratch, "packed"), job, str(recipe.card.license), base, describe_base(base), {})
        model.config.save_pretrained(staged.folder)
        save_file(changes, staged.folder / CHANGES_FILE)
        write_model(staged, fetch_base(staged), assembled := Path(scratch, out.name))

        splits = read_splits(recipe)
        tests = {split: part for split, part in splits.items() if split == "test"}
        facts = {key: facts[key] for key in ("steps", "parameters")}
        facts["data"] = {split: part.describe() for split, part in splits.items()}
        figures = report(recipe, tests, assembled, choose_device(None), None, facts)
        entry = dataclasses.replace(
            staged, folder=out, figures=_headline_figures(figures, headlines), companions=others
        )

        for path in (
            path for name in ("README.md", "run.json", "metrics.json", PLOTS) for path in assembled.glob(name)
        ):
            (copy := staged.folder / path.relative_to(assembled)).parent.mkdir(exist_ok=True)
            shutil.copyfile(path, copy)
        settings = without_local_paths(yaml.safe_load((assembled / RECIPE_FILE).read_bytes()))
        (staged.folder / RECIPE_FILE).write_text(yaml.safe_dump(settings, sort_keys=False), encoding="utf-8")
        write_json(staged.folder / ENTRY_FILE, {key: value for key, value in vars(entry).items() if key != "folder"})
        shutil.copytree(staged.folder, out, copy_function=shutil.copyfile, dirs_exist_ok=True)
    return entry


def _headline_figures(figures: Mapping[str, Mapping], headlines: Mapping[str, str]) -> dict[str, float]:
    values = {
        f"{split}/{metric}": interval["value"]
        for split, evaluation in figures.items()
        for metric, interval in evaluation["metrics"].items()
    }
    for figure in headlines.values():
        if figure not in values:
            raise InputError(f"there is no figure {quoted(figure)}. {suggest(figure, values)}")
    return {title: values[figure] for title, figure in headlines.items()}
