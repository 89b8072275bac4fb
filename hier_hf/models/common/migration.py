"""Settings that were saved in an earlier format, in today's."""

from collections.abc import Iterable
from typing import Any

from .errors import InputError

FORMAT_VERSION = 2

# What a file of format 1 meant by leaving a key out, by model type.
_FORMAT_1_DEFAULTS: dict[str, dict[str, Any]] = {
    "conversation_gnn": {
        "scorer": "joint",
        "capitalised_names": False,
        "related_negatives": False,
        "history_weights": None,
    },
    "hag_moe": {"span_threshold": None, "find_conflicts": False},
    "hier_document": {"gated_levels": False, "reader": "apart", "passages_read": None},
    "section_led": {"read_back_matter": True, "list_unsupported": False},
}


def migrate_config(saved: dict[str, Any], model_type: str) -> dict[str, Any]:
    """A dictionary without a format was not saved by us, and stays as it is."""
    version = saved.get("format_version", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"this model is saved in format {version}, and this release reads up to format {FORMAT_VERSION}. "
            "Upgrade hier-hf."
        )
    if version != 1:
        return saved
    return {**_FORMAT_1_DEFAULTS.get(model_type, {}), **saved, "format_version": FORMAT_VERSION}


def migrate_processor(saved: dict[str, Any], model_type: str, settings: Iterable[str]) -> dict[str, Any]:
    """A processor saves all of its `settings`, so one that is missing did not exist yet."""
    old = _FORMAT_1_DEFAULTS.get(model_type, {})
    return {name: old[name] for name in settings if name in old} | saved
