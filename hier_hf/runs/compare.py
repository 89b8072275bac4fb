"""Train every variant of a recipe with every seed, check that they differ only where it says, and report."""

import dataclasses
import json
import logging
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from ..evaluation.results import Evaluation
from ..models.common.base_config import HierConfig
from ..models.common.errors import InputError, check_type, did_you_mean, located, quoted
from ..models.common.migration import FORMAT_VERSION
from ..models.common.records import Record
from ..reports.evaluation_files import write_comparison
from ..tasks.base import Predict, Task
from ..training.arguments import HierTrainingArguments
from . import folder
from .devices import choose_device, on_main
from .evaluate import chosen_metrics, evaluate_with
from .fit import Fit
from .loading import first_weights_at, load_config, load_pipeline
from .notices import silenced
from .recipe import SPLITS, Recipe
from .records import checksum
from .run import DEFAULT_TRAINING, Run, model_settings, resolve_recipe, resolve_run
from .scoring import ResultCache, cached_predictor
from .splits import Split, load_splits, read_splits, save_splits
from .train import train

logger = logging.getLogger("hier_hf")

_ENSEMBLE = "ensemble"
_MAY_VARY = [
    "backbone",
    "model",
    "training",
    "pretraining",
    "data.augment",
    "data.labels_from_end",
    "data.find_conflicts",
]

# A pretrained model may want a shorter warm-up than one with random layers, and these others change no result.
_ALWAYS_FREE = ("training.warmup_steps", "training.long_warmup", "training.disable_tqdm", "training.logging_steps")


def compare(
    recipe: Recipe, out: Path, start_from: str | None = None, device_name: str | None = None, resume: bool = False
) -> str:
    """Train into `out/VARIANT/seed-N`, each a complete model folder, and give the report."""
    device = choose_device(device_name)
    on_main(lambda: folder.check_free(out, resume))
    kept = on_main(lambda: folder.open_started_run(out)).get("data", {})
    recipe, splits = resolve_recipe(recipe.with_settings({"data": kept}), start_from, needs_split=True)
    trained, ensembles = _variants(recipe)
    metrics = chosen_metrics(recipe, device)
    fairness = check_fairness(recipe, trained, start_from)
    if list(splits) == ["train"]:
        raise InputError("compare needs data to score. Pass --test or --validation, or set data.validation_share.")
    shares_data = not recipe.data.streaming and fairness.data == _data_facts(splits)
    as_read = {name: replace(part) for name, part in splits.items()}  # A variant may skip records of its own.
    for name, variant in trained.items():  # A fault of the last one is not left to show after the first has trained.
        with located(f"variant {name}"), silenced(), tempfile.TemporaryDirectory() as scratch:
            Fit(Run(variant, splits, Path(scratch), device, start_from))
    split = "test" if "test" in splits else "validation"

    evaluations: dict[str, list[Evaluation]] = {name: [] for name in recipe.variants}
    records = {name: part.describe() for name, part in splits.items()}
    with folder.claimed(out, {"data": kept, "records": records, "format_version": FORMAT_VERSION}, resume):
        if shares_data:
            on_main(lambda: save_splits(as_read, out / "data"))
        for seed in recipe.seeds:
            folders = {name: out / name / f"seed-{seed}" for name in trained}
            results: dict[str, ResultCache] = {name: {} for name in trained}
            for name, variant in trained.items():
                logger.info("Variant %s, seed %s", name, seed)
                seeded = variant.with_settings({"training.seed": seed})
                data = load_splits(out / "data") if shares_data else None
                train(resolve_run(seeded, folders[name], start_from, device_name, resume, data), results[name])
            for name in recipe.variants:
                members = ensembles.get(name, [name])
                predictors = [
                    cached_predictor(partial(load_pipeline, str(folders[one]), str(device)), results[one])
                    for one in members
                ]
                config = load_config(str(folders[members[0]]))
                predict = _ensemble(recipe.task, predictors, config) if name in ensembles else predictors[0]
                evaluations[name].append(evaluate_with(recipe.task, metrics, predict, splits[split].records, config))
        for evaluation in chain(*evaluations.values()):
            evaluation.set_bootstrap_samples(recipe.bootstrap_samples)
        runs = {name: json.loads((run / "run.json").read_text("utf-8")) for name, run in folders.items()}
        tables = {"fairness": fairness.rows, **_sizes(runs)}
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
            elif not all(_is_under(key, _MAY_VARY) for key, _ in _flatten(changes)):
                raise InputError(
                    "it may change backbone, model, training, pretraining and data.augment only. Variants share data."
                )
            else:
                trained[name] = recipe.with_settings(
                    {**changes, "metrics": None, "variants": None, "may_differ": None, "seeds": None}
                )
    for name, members in ensembles.items():
        for member in members or [""]:
            if member not in trained:
                raise InputError(
                    f"variant {name}: no variant {quoted(member)} is trained. {did_you_mean(member, trained)}"
                )
    return trained, ensembles


def _ensemble(task: Task[Any], predictors: Sequence[Predict], config: HierConfig) -> Predict:
    def predict(records: Sequence[Record], **options: Any) -> list[Record]:
        by_record = zip(records, *(member(records) for member in predictors), strict=True)
        return [task.ensemble(record, results, config) for record, *results in by_record]

    return predict


class Fairness(NamedTuple):
    """The rows of the report's table, and the facts of each split that is the same for all variants."""

    rows: list[Record]
    data: dict[str, str]


def check_fairness(recipe: Recipe, variants: Mapping[str, Recipe], start_from: str | None) -> Fairness:
    """Refuse variants that differ in more than they may.

    What may differ is the recipe's `may_differ`; without that, whatever a variant sets in so many words.
    """
    declared = recipe.may_differ or [key for name in variants for key, _ in _flatten(recipe.variants[name] or {})]
    facts = {}
    for name, variant in variants.items():
        with located(f"variant {name}"), silenced():
            facts[name] = dict(_flatten(_facts(variant, start_from)))
    values = {
        key: [str(known.get(key)) for known in facts.values()]
        for key in dict.fromkeys(key for known in facts.values() for key in known)
    }
    differing = [key for key in values if len(set(values[key])) > 1]

    if undeclared := [key for key in differing if not _is_under(key, [*declared, *_ALWAYS_FREE])]:
        shown = [
            f"{key} ({', '.join(f'{name} {quoted(value)}' for name, value in zip(facts, values[key], strict=True))})"
            for key in undeclared
        ]
        raise InputError(
            f"the comparison would not be fair. The variants differ in {'; '.join(shown)}. "
            f"Make them equal, or declare it with may_differ: [{', '.join(dict.fromkeys([*declared, *undeclared]))}]."
        )
    rows = [
        {"checked": key, "result": "differs, as allowed", **dict(zip(facts, values[key], strict=True))}
        for key in differing
    ]
    the_same = {key: alike[0] for key, alike in values.items() if key not in differing}
    rows += [
        {"checked": key, "result": f"same: {the_same[key]}"}
        for key in the_same
        if not _is_under(key, ["model", "training"])
    ]
    for group in ("model", "training"):
        count = sum(_is_under(key, [group]) for key in the_same)
        rows.append({"checked": f"{count} other {group} settings", "result": "same"})
    return Fairness(rows, {split: the_same[f"data.{split}"] for split in SPLITS if f"data.{split}" in the_same})


def _data_facts(splits: Mapping[str, Split]) -> dict[str, str]:
    return {
        name: f"{len(part.records):,} records, MD5 {checksum(part.records, 'md5')}" for name, part in splits.items()
    }


def _facts(recipe: Recipe, start_from: str | None) -> Record:
    """Everything that a variant is made from, as it will be once the data and the backbone have had their say."""
    task, splits = recipe.task, read_splits(recipe)
    origin = first_weights_at(recipe.backbone, start_from)
    given = load_config(origin).settings() if start_from else {"text_config": task.config_class.backbone_config(origin)}
    config = task.config_class.from_settings(**{**given, **model_settings(recipe, splits)})
    tokenizer = json.loads(
        task.model_class.processor_class.from_backbone(origin, config).tokenizer.backend_tokenizer.to_str()
    )
    fields = dataclasses.fields(HierTrainingArguments)
    defaults = {
        field.name: field.default for field in fields if field.init and field.default is not dataclasses.MISSING
    }
    return {
        "data": _data_facts(splits) | {f"augment.{key}": value for key, value in vars(recipe.augmentation).items()},
        "backbone": start_from or origin,
        "tokenizer": "MD5 " + checksum([tokenizer[part] for part in ("normalizer", "pre_tokenizer", "model")], "md5"),
        "model": config.own_settings(),
        "training": {**defaults, **DEFAULT_TRAINING, **recipe.training},
        "pretraining": recipe.pretraining,
    }


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping) and not prefix:
            yield from _flatten(value, f"{key}.")
        else:
            yield f"{prefix}{key}", sorted(value.items()) if isinstance(value, Mapping) else value


def _is_under(key: str, names: list[str]) -> bool:
    """Whether `key` is one of `names`, a part of one, or holds one as a part."""
    return any(f"{key}.".startswith(f"{name}.") or name.startswith(f"{key}.") for name in names)
