"""Turning a finished run into a ready-made model of the package."""

import dataclasses
import json
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import torch
import yaml
from safetensors.torch import save_file
from torch import Tensor

from hier_hf.hub.pushing import PLOTS, without_local_paths
from hier_hf.models.common.backbones import read_config
from hier_hf.models.common.errors import InputError, did_you_mean, quoted
from hier_hf.pretrained.assembly import (
    LEFT_FACTOR,
    RIGHT_FACTOR,
    cached_files,
    fetch_base,
    sha256,
    untrained_model,
    write_model,
)
from hier_hf.pretrained.catalogue import CHANGES_FILE, ENTRY_FILE, BaseFile, ReadyMade
from hier_hf.reports.json_files import write_json
from hier_hf.runs.devices import choose_device
from hier_hf.runs.loading import load_model, load_pipeline
from hier_hf.runs.recipe import Recipe
from hier_hf.runs.recipe_files import RECIPE_FILE
from hier_hf.runs.run import Run
from hier_hf.runs.scoring import score, write_report
from hier_hf.runs.splits import read_splits
from hier_hf.runs.train import calibrate

_MODEL_FILES = (
    *("config.json", "generation_config.json", "model.safetensors"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"),
    *("vocab.txt", "vocab.json", "merges.txt", "sentencepiece.bpe.model", "spiece.model"),
)
_HIGHEST_RANK = 64
# Merging an adapter in float32 leaves errors far below this, and training moves weights by far more.
_NOISE = 1e-5


def pack(run: Path, recipe: Recipe, out: Path, job: str, headlines: Mapping[str, str]) -> ReadyMade:
    """Write into `out` what the model in `run` adds to its base, with its entry in the catalogue and its card.

    `headlines` gives a name to each figure that `hier-hf models` shows, which is written as SPLIT/METRIC.
    """
    base = str(recipe.backbone)
    model, _ = load_model(str(run), recipe.model)
    changes = changes_between(untrained_model(model.config, base).state_dict(), model.state_dict())
    described = {name: describe_base(name) for name in model.config.auxiliary_model_ids}
    described[base] = describe_base(base, with_weights=getattr(model.config, "writes", True))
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
    trained = json.loads((model.folder / "run.json").read_bytes())
    with tempfile.TemporaryDirectory() as scratch:
        assembled = Path(scratch, model.name)
        write_model(model, fetch_base(model), assembled)
        run = Run(recipe, read_splits(recipe), assembled, choose_device(None))
        pipe = load_pipeline(str(assembled), str(run.device))
        facts = {key: trained[key] for key in ("steps", "parameters")} | {"data": run.data} | calibrate(run, pipe)
        for folder in (assembled, model.folder):
            config = read_config(folder)
            config.update({name: value for name, value in facts.get("calibration", {}).items() if name != "labels"})
            config.save_pretrained(folder)
        run.splits.pop("validation", None)
        run.write_recipe()
        figures = write_report(run, score(run, pipe), {}, facts)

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
            raise InputError(f"there is no figure {quoted(figure)}. {did_you_mean(figure, values)}")
    return {title: values[figure] for title, figure in headlines.items()}


def describe_base(base: str, with_weights: bool = True) -> tuple[str, dict[str, BaseFile]]:
    """The commit of the Hub model `base` that training fetched, and the size and checksum of each of its files."""
    paths = cached_files(
        base, tuple(name for name in _MODEL_FILES if with_weights or name != "model.safetensors"), "main"
    )
    if with_weights and "model.safetensors" not in paths:
        raise InputError(f"the cache holds no model.safetensors of {base}. A ready-made model needs a base on the Hub.")
    files: dict[str, BaseFile] = {name: {"bytes": path.stat().st_size} for name, path in paths.items()}
    for name in (name for name in paths if not name.endswith(("config.json", "map.json"))):
        files[name]["sha256"] = sha256(paths[name])
    return paths["config.json"].parent.name, files


def changes_between(start: Mapping[str, Tensor], trained: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """What `apply_changes` needs to turn `start` into `trained`, rounded to float16."""
    changes = {}
    for name, weight in trained.items():
        if torch.equal(weight, start[name]):
            continue
        if weight.ndim == 2 and (factors := _thin_factors(weight - start[name])):
            changes[name + LEFT_FACTOR], changes[name + RIGHT_FACTOR] = factors
        else:
            changes[name] = weight
    return {name: (part.half() if part.is_floating_point() else part).contiguous() for name, part in changes.items()}


def _thin_factors(difference: Tensor) -> tuple[Tensor, Tensor] | None:
    """Two matrices whose product is `difference`, if there are such that are smaller than it."""
    left, strengths, right = torch.svd_lowrank(difference, q=min(2 * _HIGHEST_RANK, *difference.shape))
    rank = int((strengths > 10 * _NOISE).sum())
    scale = strengths[:rank].sqrt()
    left, right = left[:, :rank] * scale, (right[:, :rank] * scale).T
    is_exact = (left @ right - difference).abs().max() < _NOISE
    return (left, right) if is_exact and left.numel() + right.numel() < difference.numel() else None
