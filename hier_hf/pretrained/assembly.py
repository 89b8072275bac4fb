"""Merging a ready-made model's changes and its base into an ordinary saved folder in the user's cache."""

import hashlib
import json
import logging
import shutil
from dataclasses import replace
from importlib import metadata
from pathlib import Path

import torch
from filelock import FileLock
from huggingface_hub import cached_assets_path
from safetensors.torch import load_file
from transformers import AutoConfig

from ..models.common.base_config import HierConfig
from ..models.common.base_model import HierModel
from ..models.common.saving import writing_to
from ..models.registration import model_class_of
from .base_files import fetch_base, sha256
from .catalogue import CHANGES_FILE, ENTRY_FILE, ReadyMade
from .changes import apply_changes

logger = logging.getLogger("hier_hf")

_MODEL_CODE = Path(__file__).parents[1] / "models"
_CONTENTS_FILE = "contents.json"


def assembled(model: ReadyMade) -> Path:
    """The model's folder, which is made if it is missing or damaged. It is there whole or not at all."""
    folder = cached_assets_path("hier_hf", model.name, _fingerprint(model)) / model.name
    if _is_whole(folder):
        return folder
    with FileLock(folder.with_name("lock")):
        if not _is_whole(folder):  # Another process may have made it while this one waited.
            base, partial = fetch_base(model), folder.with_name("partial")
            companions = [
                fetch_base(replace(model, base=name, base_files=own)) for name, own in model.companions.items()
            ]
            reason = "It was damaged." if folder.exists() else "This happens once."
            logger.warning("Assembling %s in %s. %s", model.name, folder, reason)
            with writing_to(folder):
                for old in (partial, folder):
                    shutil.rmtree(old, ignore_errors=True)
                write_model(model, base, partial)
                contents = {str(path.relative_to(partial)): _stamp(path) for path in partial.rglob("*.*")}
                contents |= {
                    str(path): _stamp(path) for one in companions for path in one.glob("*.*") if path.is_file()
                }
                folder.with_name(_CONTENTS_FILE).write_text(json.dumps(contents), encoding="utf-8")
                partial.rename(folder)
    return folder


def _stamp(path: Path) -> tuple[int, str]:
    return path.stat().st_mtime_ns, sha256(path)


def _is_whole(folder: Path) -> bool:
    """Only a file that was written since the folder was made is read again."""
    try:
        contents = json.loads(folder.with_name(_CONTENTS_FILE).read_bytes())
        return all(
            (folder / name).stat().st_mtime_ns == written or sha256(folder / name) == checksum
            for name, (written, checksum) in contents.items()
        )
    except (OSError, ValueError):
        return False


def write_model(model: ReadyMade, base: Path, out: Path) -> None:
    """Save the model that `model` makes of the base in the folder `base`, with its processor and its card."""
    config = AutoConfig.from_pretrained(model.folder)
    merged = untrained_model(config, base)
    apply_changes(merged.state_dict(), load_file(model.folder / CHANGES_FILE))
    merged.config.text_config.name_or_path = model.base
    merged.config.companion_revisions = {name: model.revisions[name] for name in config.companions} or None
    shutil.copytree(
        model.folder, out, ignore=shutil.ignore_patterns(CHANGES_FILE, ENTRY_FILE), copy_function=shutil.copyfile
    )
    merged.save_pretrained(out)
    merged.processor_class.from_backbone(base, merged.config).save_pretrained(out)


def untrained_model(config: HierConfig, base: Path | str) -> HierModel:
    """The model of configuration `config` as it starts from `base`. The caller's random state is left as it was."""
    settings = {name: value for name, value in config.settings().items() if name != "text_config"}
    with torch.random.fork_rng(devices=[]):
        return model_class_of(config).from_backbone(base, **settings)


def _fingerprint(model: ReadyMade) -> str:
    """It covers all that goes into the folder, so that another release never finds this one's copy."""
    digest = hashlib.sha256(metadata.version("hier-hf").encode())
    for path in [*sorted(model.folder.rglob("*.*")), *sorted(_MODEL_CODE.rglob("*.py"))]:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
