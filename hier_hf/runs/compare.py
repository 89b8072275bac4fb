"""Train every variant of a recipe with every seed, and write one report."""

import json
import logging
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from ..evaluation.results import Evaluation
from ..models.common.base_config import HierConfig
from ..models.common.errors import InputError, located, quoted, suggest
from ..models.common.records import Record
from ..models.common.settings import check_type
from ..reports.comparison import write_comparison
from ..tasks.base import Predict, Task
from . import folder
from .devices import choose_device, on_main
from .evaluate import chosen_metrics, evaluate_with
from .fairness import all_read, check_fairness
from .fit import Fit
from .loading import load_config
from .notices import silenced
from .predict import run_predictor
from .prepared_data import save_splits
from .recipe import Recipe
from .sizing import as_started, sized
from .train import train

logger = logging.getLogger("hier_hf")

_ENSEMBLE = "ensemble"


def compare(
    recipe: Recipe, out: Path, start_from: str | None = None, device_name: str | None = None, resume: bool = False
) -> str:
    """Train into `out/VARIANT/seed-N`, each a complete model folder, and give the report."""
    device = choose_device(device_name)
    on_main(lambda: folder.check_free(out, resume))
    recipe, is_sized = as_started(recipe, out)
    recipe, splits = sized(recipe, start_from, needs_split=True)
    trained, ensembles = _variants(recipe)
    metrics = chosen_metrics(recipe, device)
    fairness = check_fairness(recipe, trained, start_from)
    if list(splits) == ["train"]:
        raise InputError("compare needs data to score. Pass --test or --validation, or set data.validation_share.")
    prepared = out / "data" if not recipe.data.streaming and all_read(splits, fairness) else None
    as_read = {name: replace(part) for name, part in splits.items()}  # A variant may skip records of its own.
    for name, variant in trained.items():  # A fault of the last one is not left to show after the first has trained.
        with located(f"variant {name}"), silenced(), tempfile.TemporaryDirectory() as scratch:
            Fit(variant, splits, Path(scratch), device, start_from)
    split = "test" if "test" in splits else "validation"

    evaluations: dict[str, list[Evaluation]] = {name: [] for name in recipe.variants}
    with folder.claimed(out, {**is_sized, "records": {name: part.describe() for name, part in splits.items()}}, resume):
        if prepared:
            on_main(lambda: save_splits(as_read, prepared))
        for seed in recipe.seeds:
            folders = {name: out / name / f"seed-{seed}" for name in trained}
            for name, variant in trained.items():
                logger.info("Variant %s, seed %s", name, seed)
                seeded = variant.with_settings({"training.seed": seed})
                train(seeded, folders[name], start_from, device_name, resume, prepared)
            for name in recipe.variants:
                members = [folders[member] for member in ensembles.get(name, [name])]
                predictors = [run_predictor(member, device) for member in members]
                config = load_config(str(members[0]))
                predict = _ensemble(recipe.task, predictors, config) if name in ensembles else predictors[0]
                evaluations[name].append(evaluate_with(recipe.task, metrics, predict, splits[split].records, config))
        for evaluation in chain(*evaluations.values()):
            evaluation.draw(recipe.bootstrap_samples)
        runs = {name: json.loads((run / "run.json").read_text("utf-8")) for name, run in folders.items()}
        tables = {"fairness": fairness, **_sizes(runs)}
        return on_main(lambda: write_comparison(evaluations, split, recipe.seeds, tables, out))


def _sizes(runs: Mapping[str, Record]) -> dict[str, list[Record]]:
    def rows(key: str) -> list[Record]:
        known = {name: run[key] for name, run in runs.items() if key in run}
        return [{"variant": name, **{k: f"{v:,.10g}" for k, v in part.items()}} for name, part in known.items()]

    return {title: rows(title) for title in ("parameters", "pretraining") if rows(title)}


def _variants(recipe: Recipe) -> tuple[dict[str, Recipe], dict[str, list[str]]]:
    """The recipe of each variant that is trained, and the members of each that averages others."""
    if not recipe.variants or not recipe.seeds or len(set(recipe.seeds)) < len(recipe.seeds):
        raise InputError("compare needs variants and distinct seeds, such as variants: {base: {model: {mode: base}}}.")
    trained, ensembles = {}, {}
    for name, changes in recipe.variants.items():
        with located(f"variant {name}"):
            check_type("its settings", changes := changes or {}, dict)
            if not re.fullmatch(r"\w[\w.-]*", name) or name in ("logs", "plots"):
                raise InputError("its name becomes a folder. Use letters, digits and hyphens, and not logs or plots.")
            if _ENSEMBLE in changes:
                check_type(_ENSEMBLE, changes[_ENSEMBLE], list[str])
                ensembles[name] = changes[_ENSEMBLE]
            elif any(key.partition(".")[0] not in ("backbone", "model", "training", "pretraining") for key in changes):
                raise InputError(
                    "it may change backbone, model, training and pretraining only: variants share their data."
                )
            else:
                trained[name] = recipe.with_settings(
                    {**changes, "metrics": None, "variants": None, "may_differ": None, "seeds": None}
                )
    for name, members in ensembles.items():
        for member in members or [""]:
            if member not in trained:
                raise InputError(f"variant {name}: no variant {quoted(member)} is trained. {suggest(member, trained)}")
    return trained, ensembles


def _ensemble(task: Task[Any], predictors: Sequence[Predict], config: HierConfig) -> Predict:
    def predict(records: Sequence[Record], **options: Any) -> list[Record]:
        by_record = zip(records, *(member(records) for member in predictors), strict=True)
        return [task.ensemble(record, results, config) for record, *results in by_record]

    return predict
