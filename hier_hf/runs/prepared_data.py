"""A comparison's data, saved once as it was read, checked and sampled, so that every variant gets the same."""

import json
from collections.abc import Mapping
from pathlib import Path

from ..models.common.errors import InputError
from ..reports.json_files import write_json, write_json_lines
from .splits import Split

_CHECKSUMS = "checksums.json"


def save_splits(splits: Mapping[str, Split], folder: Path) -> None:
    """The checksums are written last, so a folder that has them is whole. It is not written again."""
    if not (folder / _CHECKSUMS).is_file():
        for split, part in splits.items():
            write_json_lines(folder / f"{split}.jsonl", part.records)
        write_json(folder / _CHECKSUMS, {split: part.describe() for split, part in splits.items()})


def load_splits(folder: Path) -> dict[str, Split]:
    splits = {}
    for split, known in json.loads((folder / _CHECKSUMS).read_bytes()).items():
        path = folder / f"{split}.jsonl"
        try:
            splits[split] = Split(known["name"], list(map(json.loads, path.read_bytes().splitlines())))
        except (FileNotFoundError, ValueError):
            splits[split] = Split(known["name"], [])
        if splits[split].describe() != known:
            raise InputError(f"{path} has changed since it was saved. Delete {folder}, and pass --resume.")
    return splits
