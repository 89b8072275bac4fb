"""The check, before a comparison trains, that its variants differ only where the recipe says."""

import dataclasses
import json
from collections.abc import Iterator, Mapping
from typing import Any

from ..models.common.errors import InputError, located, quoted
from ..models.common.records import Record
from ..training.arguments import HierTrainingArguments
from .loading import load_config, saved_at
from .notices import silenced
from .preparation import DEFAULT_TRAINING, model_settings
from .recipe import Recipe
from .records import checksum
from .splits import Split, read_splits

# A pretrained model may want a shorter warm-up than one with random layers, and these others change no result.
_ALWAYS_FREE = ("training.warmup_steps", "training.long_warmup", "training.disable_tqdm", "training.logging_steps")


def check_fairness(recipe: Recipe, variants: Mapping[str, Recipe], start_from: str | None) -> list[Record]:
    """The rows of the report's table, or `InputError`.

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
    return rows


def all_read(splits: Mapping[str, Split], rows: list[Record]) -> bool:
    """Whether `check_fairness`, which gave `rows`, found that every variant's settings lead to these very records."""
    return all(
        {"checked": f"data.{name}", "result": f"same: {_data_fact(part)}"} in rows for name, part in splits.items()
    )


def _data_fact(part: Split) -> str:
    return f"{len(part.records):,} records, MD5 {checksum(part.records, 'md5')}"


def _facts(recipe: Recipe, start_from: str | None) -> Record:
    """Everything that a variant is made from, as it will be once the data and the backbone have had their say."""
    task, splits = recipe.task, read_splits(recipe)
    if start_from is None and recipe.backbone is None:
        raise InputError("the recipe names no backbone. Pass --backbone, or --from with a saved model.")
    origin = saved_at(start_from) if start_from else str(recipe.backbone)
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
        "data": {name: _data_fact(part) for name, part in splits.items()},
        "backbone": start_from or origin,
        "tokenizer": "MD5 " + checksum([tokenizer[part] for part in ("normalizer", "pre_tokenizer", "model")], "md5"),
        "model": {key: value for key, value in config.settings().items() if key != "text_config"},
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
