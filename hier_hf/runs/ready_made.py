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
from .calibrating import calibrate
from .devices import choose_device
from .folder import RECIPE_FILE
from .loading import load_model
from .predict import run_predictor
from .recipe import Recipe
from .scoring import Scoring
from .splits import read_splits


def pack(run: Path, recipe: Recipe, out: Path, job: str, headlines: Mapping[str, str]) -> ReadyMade:
    """Write into `out` what the model in `run` adds to its base, with its entry in the catalogue and its card.

    `headlines` gives a name to each figure that `hier-hf models` shows, which is written as SPLIT/METRIC.
    """
    base = str(recipe.backbone)
    model, _ = load_model(str(run), recipe.model)
    changes = changes_between(untrained_model(model.config, base).state_dict(), model.state_dict())
    described = {name: describe_base(name) for name in [base, *model.config.companions]}
    revisions = {name: revision for name, (revision, _) in described.items()}
    files = {name: own for name, (_, own) in described.items()}
    with tempfile.TemporaryDirectory() as scratch:
        licence = str(recipe.card.license)
        staged = ReadyMade(Path(scratch, out.name), job, licence, base, files.pop(base), {}, revisions, files)
        model.config.save_pretrained(staged.folder)
        save_file(changes, staged.folder / CHANGES_FILE)
        shutil.copyfile(run / "run.json", staged.folder / "run.json")
        entry = measure(staged, recipe, headlines)
        shutil.copytree(staged.folder, out, copy_function=shutil.copyfile, dirs_exist_ok=True)
    return dataclasses.replace(entry, folder=out)


def measure(model: ReadyMade, recipe: Recipe, headlines: Mapping[str, str]) -> ReadyMade:
    """Write a ready-made model's calibration, figures, card and entry. Its weights stay as they are.

    It is assembled as a user's would be. That copy is calibrated on the recipe's validation data, and scored on its
    test data.
    """
    trained, device, splits = (
        json.loads((model.folder / "run.json").read_bytes()),
        choose_device(None),
        read_splits(recipe),
    )
    with tempfile.TemporaryDirectory() as scratch:
        write_model(model, fetch_base(model), assembled := Path(scratch, model.name))
        facts = {key: trained[key] for key in ("steps", "parameters")}
        facts["data"] = {split: part.describe() for split, part in splits.items()}
        held = splits["validation"].records if "validation" in splits else []
        if fitted := held and calibrate(recipe, [assembled], run_predictor(assembled, device), held):
            facts["calibration"] = fitted
            config = json.loads((model.folder / "config.json").read_bytes())
            write_json(
                model.folder / "config.json", config | {key: fitted[key] for key in fitted.keys() & config.keys()}
            )
        splits.pop("validation", None)
        figures = Scoring(recipe, splits, assembled, device).report(facts, {})

        for path in (
            path for name in ("README.md", "run.json", "metrics.json", PLOTS) for path in assembled.glob(name)
        ):
            (copy := model.folder / path.relative_to(assembled)).parent.mkdir(exist_ok=True)
            shutil.copyfile(path, copy)
        settings = without_local_paths(yaml.safe_load((assembled / RECIPE_FILE).read_bytes()))
    (model.folder / RECIPE_FILE).write_text(yaml.safe_dump(settings, sort_keys=False), encoding="utf-8")
    entry = dataclasses.replace(model, figures=_headline_figures(figures, headlines))
    write_json(model.folder / ENTRY_FILE, {key: value for key, value in vars(entry).items() if key != "folder"})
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
