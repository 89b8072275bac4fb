"""All that was stored in format 1, in today's format: configurations, processors, recipes and the notes of a run."""

from collections.abc import Mapping
from typing import Any

from .errors import InputError

FORMAT_VERSION = 2

# The settings of the training data that format 1 kept in a configuration, each with its key in a recipe.
MOVED_TO_DATA = {
    "excerpts": "data.augment.excerpts",
    "find_conflicts": "data.find_conflicts",
    "joined_reviews": "data.augment.joined_reviews",
    "labels_from_end": "data.labels_from_end",
    "name_examples": "data.augment.name_examples",
    "plain_mentions": "data.augment.plain_mentions",
    "plainer_copies": "data.augment.copies",
    "retyped_share": "data.augment.retyped_share",
    "unanswerable_share": "data.augment.unanswerable_share",
    "untidy_copies": "data.augment.copies",
}
_DELETED = ("list_unsupported",)
# What a file of format 1 meant by leaving a key out, by model type.
_FORMAT_1_DEFAULTS: dict[str, dict[str, Any]] = {
    "conversation_gnn": {
        "scorer": "joint",
        "capitalised_names": False,
        "long_gaps": False,
        "related_negatives": False,
        "history_weights": None,
        "relevance_vote": 0.3,
        "subject_cost": None,
    },
    "hag_moe": {"span_threshold": None},
    "hier_document": {"gated_levels": False, "reader": "apart", "passages_read": None, "null_span": False},
    "section_led": {
        "read_back_matter": True,
        "word_weights": None,
        "checks_sentences": False,
        "supported_targets": False,
    },
}


def migrate_config(saved: dict[str, Any], model_type: str) -> dict[str, Any]:
    """The content of a `config.json`. A dictionary without a format was not saved by us, and stays as it is."""
    version = saved.get("format_version", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"this model is saved in format {version}, and this release reads up to format {FORMAT_VERSION}. "
            "Upgrade hier-hf."
        )
    if version != 1:
        return saved
    config = {name: value for name, value in saved.items() if name not in (*MOVED_TO_DATA, *_DELETED)}
    if saved.get("unanswerable_share"):
        config["can_abstain"] = True
    return {**_FORMAT_1_DEFAULTS.get(model_type, {}), **config, "format_version": FORMAT_VERSION}


def migrate_processor(saved: dict[str, Any], model_type: str) -> dict[str, Any]:
    """The content of a `processor_config.json`. In format 1, its settings lie at the top level."""
    if "settings" in saved:
        return saved
    return {"auto_map": saved["auto_map"], "settings": _FORMAT_1_DEFAULTS.get(model_type, {}) | saved}


def migrate_recipe(saved: Mapping[str, Any]) -> dict[str, Any]:
    """A recipe, or a part of one that has the same shape: its `defaults`, or a variant."""
    recipe = {MOVED_TO_DATA.get(key.removeprefix("model."), key): value for key, value in saved.items()}
    if isinstance(model := recipe.get("model"), dict):
        recipe["model"] = {name: value for name, value in model.items() if name not in (*MOVED_TO_DATA, *_DELETED)}
        for name in model.keys() & MOVED_TO_DATA.keys():
            recipe = _with_value(recipe, MOVED_TO_DATA[name].split("."), model[name])
    if isinstance(recipe.get("defaults"), dict):
        recipe["defaults"] = migrate_recipe(recipe["defaults"])
    if isinstance(variants := recipe.get("variants"), dict):
        recipe["variants"] = {
            name: migrate_recipe(changes) if isinstance(changes, dict) else changes
            for name, changes in variants.items()
        }
    if isinstance(keys := recipe.get("may_differ"), list):
        recipe["may_differ"] = [MOVED_TO_DATA.get(str(key).removeprefix("model."), key) for key in keys]
    return recipe


def migrate_run_recipe(saved: Mapping[str, Any]) -> dict[str, Any]:
    """The recipe that a run wrote into its folder. In format 1, a run that did not calibrate may not say so."""
    return {"calibrate": False, **saved}


def migrate_run(started: Mapping[str, Any], checkpoint_config: Mapping[str, Any]) -> dict[str, Any]:
    """A run's note of what it was started with, such that it goes on as it began.

    A run of format 1 split its data by exact texts, and its checkpoints' configuration says what it did to that data.
    Its checksums are dropped, since today's readers keep more of a record.
    """
    if "format_version" in started:
        return dict(started)
    run = migrate_recipe({key: value for key, value in started.items() if key != "sized"})
    run = _with_value(run, ["data", "split_by_exact_text"], True)
    if checkpoint_config.get("model_type") == "hag_moe" and not checkpoint_config.get("find_conflicts"):
        run = _with_value(run, ["data", "find_conflicts"], False)
    for name, key in MOVED_TO_DATA.items():
        if checkpoint_config.get(name):
            run = _with_value(run, key.split("."), checkpoint_config[name])
    if run["data"].get("find_conflicts"):  # It is the default, which a note leaves out.
        del run["data"]["find_conflicts"]
    records = {split: {**part, "sha256": None} for split, part in run["records"].items()}
    return {**run, "records": records, "format_version": FORMAT_VERSION}


def _with_value(settings: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    return {**(settings or {}), path[0]: _with_value((settings or {}).get(path[0]), path[1:], value)}
