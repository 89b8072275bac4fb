"""A run's folder: claiming it, resuming in it, and recording what it was made from."""

import json
import logging
import os
import platform
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open

from ..models.common.errors import InputError
from ..models.common.migration import migrate_run
from ..pretrained.catalogue import format_1_backbone
from ..reports.json_files import partial_path, write_json
from .devices import on_main, process_count

logger = logging.getLogger("hier_hf")

ADAPTER = "adapter"
CHECKPOINTS = "checkpoints"
PRETRAINING = "pretraining"
FOLDS = "folds"

_STARTED = Path("logs", "started.json")
_LOCK = Path("logs", "lock")
_FORMAT_1 = "began-in-format-1"
FINISHED = Path("logs", "finished.json")
# These parts of a recipe do not reach the weights, so a run may go on with others.
_FREE_TO_CHANGE = dict.fromkeys(["card", "calibrate"])
_LIBRARIES = ("hier-hf", "torch", "transformers", "tokenizers", "accelerate", "datasets")


def require_empty(folder: Path, hint: str = "Choose another --out, or delete it.") -> None:
    own = {folder / _LOCK, partial_path(folder / _STARTED)}  # All that a run leaves if it dies as it starts.
    if folder.exists() and (not folder.is_dir() or any(path.is_file() for path in set(folder.rglob("*")) - own)):
        raise InputError(f"{folder} exists and is not empty. {hint}")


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


def note_start(folder: Path, made_from: Mapping[str, Any]) -> None:
    write_json(folder / _STARTED, made_from)


def _note_or_compare(folder: Path, made_from: Mapping[str, Any]) -> None:
    if not (folder / _STARTED).is_file():
        note_start(folder, made_from)
        return
    before, now = started_with(folder, {}), json.loads(json.dumps(made_from))
    if changes := list(_differences(before | _FREE_TO_CHANGE, now | _FREE_TO_CHANGE)):
        raise InputError(
            f"{folder} was started with other settings or data: {'; '.join(changes)}. Use those, or a new --out."
        )


def started_with(folder: Path, default: dict[str, Any]) -> dict[str, Any]:
    """What the run in `folder` was made from, if one has begun there."""
    return json.loads((folder / _STARTED).read_bytes()) if (folder / _STARTED).is_file() else default


def open_started_run(folder: Path) -> dict[str, Any]:
    """The note of the run that has begun in `folder`, brought into today's format. It is empty if none has."""
    if started := started_with(folder, {}):
        config = checkpoint_config(folder)
        if config is None and (backbone := format_1_backbone(started.get("from") or "")):  # LoRA's checkpoints lack it.
            config = backbone.folder / "config.json"
        migrated = migrate_run(started, json.loads(config.read_bytes()) if config else {})
        if migrated != started:
            for checkpoints in {path.parent for path in folder.glob(f"**/{CHECKPOINTS}/checkpoint-*")}:
                (checkpoints / _FORMAT_1).touch()
            note_start(folder, migrated)
        return migrated
    return {}


def began_in_format_1(folder: Path) -> bool:
    """Whether the checkpoints in `folder` go back to one that 0.1.0 wrote."""
    return (folder / CHECKPOINTS / _FORMAT_1).exists()


def checkpoint_config(folder: Path) -> Path | None:
    """The `config.json` of any of a run's whole checkpoints."""
    configs = (folder / CHECKPOINTS).glob("checkpoint-*/config.json")
    return next((path for path in configs if path.with_name("trainer_state.json").exists()), None)


def mark_finished(folder: Path, keep_checkpoints: bool = True) -> None:
    write_json(folder / FINISHED, {})
    if not keep_checkpoints:
        shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)


def is_finished(folder: Path) -> bool:
    return (folder / FINISHED).is_file()


def last_checkpoint(folder: Path) -> str | None:
    """The latest checkpoint that was written to its end. What an interrupted save left behind is cleared away."""
    steps = {}
    for checkpoint in (folder / CHECKPOINTS).glob("checkpoint-*"):
        try:  # Trainer writes its state last.
            step = json.loads((checkpoint / "trainer_state.json").read_bytes())["global_step"]
            _open_weights(checkpoint)
            steps[step] = str(checkpoint)
        except (FileNotFoundError, ValueError, SafetensorError, zipfile.BadZipFile):
            logger.warning(
                "%s is incomplete. Training goes on from the checkpoint before it, or the start.", checkpoint
            )
            shutil.rmtree(checkpoint)
    for stage in folder.glob(".saving-*"):
        shutil.rmtree(stage)
    return steps[max(steps)] if steps else None


def _open_weights(checkpoint: Path) -> None:
    """Both kinds of file tell their own length, so opening one shows whether it was cut short."""
    if not (weights := list(checkpoint.glob("*.safetensors"))):
        raise FileNotFoundError(checkpoint)
    for path in weights:
        safe_open(path, "pt")
    for path in checkpoint.glob("*.pt*"):
        zipfile.ZipFile(path).close()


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
    elif before != now and not (before is None and key.endswith(".sha256")):
        yield f"{key} was {before} and is now {now}"
