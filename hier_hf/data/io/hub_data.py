"""Data sets on the Hub, named as OWNER/NAME[@REVISION][:CONFIG][:SPLIT]."""

import re
from pathlib import Path
from typing import Any

import datasets

from ...models.common.errors import InputError, quoted

_SPLIT = r"[\w.-]+(?:\[[^\]]*\])?(?:\([\w]+\))?"
_HUB_ID = re.compile(
    r"(?P<repo>[\w.-]+/[\w.-]+)(@(?P<revision>[^:\s]+))?(:(?P<config>[^:\[\]]+)(?=:))?"
    rf"(:(?P<last>{_SPLIT}(?:\+{_SPLIT})*|[^:]+))?"
)
_USUAL_SPLIT = re.compile(r"train|test|validation|.*[\[+].*")
_SLICE = re.compile(r"(?P<split>[\w.-]+)\[(?P<start>\d*):(?P<stop>\d*)\]")
_FILE_SUFFIX = re.compile(
    r".*\.(csv|tsv|txt|jsonl?|xml|xlsx|parquet|gz|seg|raw|gold|md|html?|nxml|tex|pdf|docx|eml|mbox|vtt|srt|log|zip)",
    flags=re.IGNORECASE,
)


def is_hub_id(name: str) -> bool:
    """Whether `name` reads as a Hub id, and not as a path, even a mistyped one."""
    match = _HUB_ID.fullmatch(name)
    return bool(match and not Path(match["repo"]).parent.exists() and not _FILE_SUFFIX.fullmatch(name))


def load_from_hub(name: str, split: str, streaming: bool) -> Any:
    """One name after the id is a configuration if the data set has one of that name, and otherwise a split."""
    match = _HUB_ID.fullmatch(name)
    assert match is not None
    repo, revision, config, last = match.group("repo", "revision", "config", "last")
    try:
        may_be_config = last and not config and not _USUAL_SPLIT.fullmatch(last)
        if may_be_config and _is_config(last, repo, revision):
            config, last = last, None
        split = last or split
        if not streaming or "[" not in split:
            return datasets.load_dataset(repo, config, split=split, streaming=streaming, revision=revision)
        if not (part := _SLICE.fullmatch(split)):
            raise InputError("a streamed split can be sliced by counts only, as in train[:100]. Give such a slice.")
        rows = datasets.load_dataset(repo, config, split=part["split"], streaming=True, revision=revision)
        return (rows.take(int(part["stop"])) if part["stop"] else rows).skip(int(part["start"] or 0))
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"there is no such file, and no such Hub data set could be loaded ({' '.join(str(error).split())[:400]}). "
            "Give a path, or OWNER/NAME[:CONFIG][:SPLIT]. "
            f"For one that is a loading script, try {repo}@refs/convert/parquet."
        ) from error


def _is_config(name: str, repo: str, revision: str | None) -> bool:
    if name in (configs := datasets.get_dataset_config_names(repo, revision=revision)):
        return True
    has_default = datasets.get_dataset_default_config_name(repo, revision=revision) is not None
    splits = datasets.get_dataset_split_names(repo, revision=revision) if has_default else []
    if name in splits or name == "all":
        return False
    choices = {"configurations": configs, "splits": splits}
    listed = " ".join(f"Its {kind} are {', '.join(sorted(names)[:25])}." for kind, names in choices.items() if names)
    raise InputError(f"{quoted(name)} is neither a configuration nor a split. {listed}")
