"""A run's folder: claiming it, resuming in it, and recording what it was made from."""

import json
import os
import platform
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

from ..evaluation.report import write_json
from ..models.common.errors import InputError

RECIPE_FILE = "recipe.yaml"
CHECKPOINTS = "checkpoints"
PRETRAINING = "pretraining"
KEPT_RESULTS = Path("predictions", ".kept")
_STARTED = Path("logs", "started.json")
_FINISHED = Path("logs", "finished.json")
_LIBRARIES = ("hier-hf", "torch", "transformers", "tokenizers", "accelerate", "datasets")


def require_empty(folder: Path, mend: str = "Choose another --out, or delete it.") -> None:
    if folder.exists() and (not folder.is_dir() or any(path.is_file() for path in folder.rglob("*"))):
        raise InputError(f"{folder} exists and is not empty. {mend}")


def check_free(folder: Path, resume: bool) -> None:
    """Refuse a folder that holds anything but the run that is to be resumed."""
    if not (folder / _STARTED).is_file():
        require_empty(folder)
    elif not resume:
        require_empty(folder, "Pass --resume to go on with that run, or choose another --out.")


def claim(folder: Path, made_from: Mapping[str, Any]) -> None:
    """Note what the run in `folder` is made from. If it was started before, that must be the same."""
    if not (folder / _STARTED).is_file():
        write_json(folder / _STARTED, made_from)
        return
    before = json.loads((folder / _STARTED).read_text(encoding="utf-8"))
    if changes := list(_differences(before, json.loads(json.dumps(made_from)))):
        raise InputError(
            f"{folder} was started with other settings or data: {'; '.join(changes)}. Use those, or a new --out."
        )


def mark_finished(folder: Path) -> None:
    write_json(folder / _FINISHED, {})


def is_finished(folder: Path) -> bool:
    return (folder / _FINISHED).is_file()


def last_checkpoint(folder: Path) -> str | None:
    """The latest checkpoint that was written to its end. Trainer writes its state last."""
    steps = {}
    for state in (folder / CHECKPOINTS).glob("checkpoint-*/trainer_state.json"):
        try:
            steps[json.loads(state.read_text(encoding="utf-8"))["global_step"]] = str(state.parent)
        except json.JSONDecodeError:
            continue
    return steps[max(steps)] if steps else None


def describe_machine(device: torch.device) -> dict[str, Any]:
    threads = torch.get_num_threads()
    hardware = (
        f"{platform.machine()} CPU, {threads} of {os.cpu_count()} threads" if device.type == "cpu" else device.type
    )
    return {
        "hardware": torch.cuda.get_device_name(device) if device.type == "cuda" else hardware,
        "versions": {"python": platform.python_version(), **{name: metadata.version(name) for name in _LIBRARIES}},
    }


def _differences(before: Any, now: Any, key: str = "") -> Iterator[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        for name in {**before, **now}:
            yield from _differences(before.get(name), now.get(name), f"{key}.{name}".lstrip("."))
    elif before != now:
        yield f"{key} was {before} and is now {now}"
