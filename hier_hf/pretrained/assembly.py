"""Merging a ready-made model's changes and its base into an ordinary saved folder in the user's cache."""

import hashlib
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
from .base_files import fetch_base
from .catalogue import CHANGES_FILE, ENTRY_FILE, ReadyMade
from .changes import apply_changes

logger = logging.getLogger("hier_hf")

_MODEL_CODE = Path(__file__).parents[1] / "models"


def assembled(model: ReadyMade) -> Path:
    """The model's folder, which is made if need be. It is there whole or not at all, whatever happens meanwhile."""
    folder = cached_assets_path("hier_hf", model.name, _fingerprint(model)) / model.name
    if folder.is_dir():
        return folder
    with FileLock(folder.with_name("lock")):
        if not folder.is_dir():  # Another process may have made it while this one waited.
            partial = folder.with_name("partial")
            shutil.rmtree(partial, ignore_errors=True)
            base = fetch_base(model)
            for name, files in model.companions.items():
                fetch_base(replace(model, base=name, base_files=files))
            logger.warning("Assembling %s in %s. This happens once.", model.name, folder)
            with writing_to(folder):
                write_model(model, base, partial)
                partial.rename(folder)
    return folder


def write_model(model: ReadyMade, base: Path, out: Path) -> None:
    """Save the model that `model` makes of the base in the folder `base`, with its processor and its card."""
    config = AutoConfig.from_pretrained(model.folder)
    merged = untrained_model(config, base)
    apply_changes(merged.state_dict(), load_file(model.folder / CHANGES_FILE))
    merged.config.text_config.name_or_path = model.base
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
