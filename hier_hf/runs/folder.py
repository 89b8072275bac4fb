"""A run's folder: claiming it, resuming in it, and recording what it was made from."""

import json
import os
import platform
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from ..models.common.errors import InputError
from ..reports.json_files import partial_path, write_json
from .devices import on_main, process_count

RECIPE_FILE = "recipe.yaml"
CHECKPOINTS = "checkpoints"
PRETRAINING = "pretraining"
KEPT_RESULTS = Path("predictions", ".kept")
_STARTED = Path("logs", "started.json")
_LOCK = Path("logs", "lock")
_FINISHED = Path("logs", "finished.json")
_LIBRARIES = ("hier-hf", "torch", "transformers", "tokenizers", "accelerate", "datasets")


def require_empty(folder: Path, mend: str = "Choose another --out, or delete it.") -> None:
    own = {folder / _LOCK, partial_path(folder / _STARTED)}  # All that a run leaves if it dies as it starts.
    if folder.exists() and (not folder.is_dir() or any(path.is_file() for path in set(folder.rglob("*")) - own)):
        raise InputError(f"{folder} exists and is not empty. {mend}")


def check_free(folder: Path, resume: bool) -> None:
    """Refuse a folder that is in use, or that holds anything but the run that is to be resumed."""
    require_unlocked(folder)
    _check_contents(folder, resume)


def require_unlocked(folder: Path) -> None:
    if (folder / _LOCK).is_file():
        with _locked(folder):
            pass


@contextmanager
def claimed(folder: Path, made_from: Mapping[str, Any], resume: bool) -> Iterator[None]:
    """Keep other runs out of `folder`, and note what this one is made from. A resumed run must be made of the same."""
    with ExitStack() as stack:

        def claim() -> None:
            stack.enter_context(_locked(folder))
            _check_contents(folder, resume)
            _note_or_compare(folder, made_from)

        on_main(claim)
        yield


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system frees the lock when its process ends, however it does."""
    (folder / _LOCK).parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another run is using {folder}. Wait for it to end, or choose another --out.") from None
    with held:
        yield


def _check_contents(folder: Path, resume: bool) -> None:
    if not (folder / _STARTED).is_file():
        require_empty(folder)
    elif not resume:
        require_empty(folder, "Pass --resume to go on with that run, or choose another --out.")


def _note_or_compare(folder: Path, made_from: Mapping[str, Any]) -> None:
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
    """The latest checkpoint that was written to its end. What an interrupted save left behind is cleared away."""
    steps = {}
    for checkpoint in (folder / CHECKPOINTS).glob("checkpoint-*"):
        try:  # Trainer writes its state last.
            steps[json.loads((checkpoint / "trainer_state.json").read_bytes())["global_step"]] = str(checkpoint)
        except (FileNotFoundError, json.JSONDecodeError):
            shutil.rmtree(checkpoint)
    for stage in folder.glob(".saving-*"):
        shutil.rmtree(stage)
    return steps[max(steps)] if steps else None


def describe_machine(device: torch.device) -> dict[str, Any]:
    threads = torch.get_num_threads()
    hardware = (
        f"{platform.machine()} CPU, {threads} of {os.cpu_count()} threads" if device.type == "cpu" else device.type
    )
    return {
        "hardware": torch.cuda.get_device_name(device) if device.type == "cuda" else hardware,
        "processes": process_count(),
        "versions": {"python": platform.python_version(), **{name: metadata.version(name) for name in _LIBRARIES}},
    }


def _differences(before: Any, now: Any, key: str = "") -> Iterator[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        for name in {**before, **now}:
            yield from _differences(before.get(name), now.get(name), f"{key}.{name}".lstrip("."))
    elif before != now:
        yield f"{key} was {before} and is now {now}"
