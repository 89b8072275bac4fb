"""Fetching a ready-made model's base, and merging its changes into an ordinary saved folder in the user's cache.

A weight that training left alone is not stored. One that LoRA changed is stored as two thin factors, found here from
the merged weight, so that using a ready-made model needs no adapter library. Any other is stored whole.
"""

import hashlib
import json
import logging
import shutil
from collections.abc import Mapping
from dataclasses import replace
from importlib import metadata
from pathlib import Path

import torch
from filelock import FileLock
from huggingface_hub import (
    cached_assets_path,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from safetensors.torch import load_file
from torch import Tensor
from tqdm.auto import tqdm
from transformers import AutoConfig

from ..models.common.base_config import HierConfig
from ..models.common.base_model import HierModel
from ..models.common.errors import InputError
from ..models.common.saving import writing_to
from ..models.registration import model_class_of
from .catalogue import CHANGES_FILE, ENTRY_FILE, ReadyMade

logger = logging.getLogger("hier_hf")

_CONTENTS_FILE = "contents.json"

LEFT_FACTOR, RIGHT_FACTOR = ":left", ":right"


def fetch_base(model: ReadyMade) -> Path:
    """The folder of the base, with its files checked. Those that the Hub's cache holds are not asked for again."""
    paths = cached_files(model.base, tuple(model.base_files), model.revisions[model.base])
    if missing := [name for name in model.base_files if name not in paths]:
        paths |= _download(model, missing)
    for name, known in model.base_files.items():
        if "sha256" in known and sha256(paths[name]) != known["sha256"]:
            raise InputError(
                f"{name} of {model.base} is not the file that {model.name} was trained on: its checksum differs. "
                f"Delete {paths[name].resolve()} and try again."
            )
    return paths["config.json"].parent


def _download(model: ReadyMade, names: list[str]) -> dict[str, Path]:
    size = f"{sum(model.base_files[name]['bytes'] for name in names) / 1e6:,.0f} MB"
    revision = model.revisions[model.base]
    try:
        get_hf_file_metadata(hf_hub_url(model.base, names[0], revision=revision))  # A download would retry for long.
        logger.warning("First use of %s: downloading %s (%s).", model.name, model.base, size)
        return {name: Path(hf_hub_download(model.base, name, revision=revision, tqdm_class=tqdm)) for name in names}
    except Exception as error:  # The Hub's client raises errors of the network, the disk and its own, with no one base.
        raise InputError(
            f"{model.name} needs {model.base} ({size}), which is not in the cache and could not be "
            f"downloaded ({str(error).strip().partition(chr(10))[0]}). Run this once with a connection to the Hub and "
            f'HF_HUB_OFFLINE unset, or copy the folder of hier_hf.pretrained("{model.name}") from another machine.'
        ) from error


def cached_files(base: str, names: tuple[str, ...], revision: str) -> dict[str, Path]:
    found = {name: try_to_load_from_cache(base, name, revision=revision) for name in names}
    return {name: Path(path) for name, path in found.items() if isinstance(path, str) and Path(path).is_file()}


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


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
    merged.config.auxiliary_revisions = {name: model.revisions[name] for name in config.auxiliary_model_ids} or None
    shutil.copytree(
        model.folder, out, ignore=shutil.ignore_patterns(CHANGES_FILE, ENTRY_FILE), copy_function=shutil.copyfile
    )
    merged.save_pretrained(out)
    merged.processor_class.from_backbone(base, merged.config).save_pretrained(out)


def untrained_model(config: HierConfig, base: Path | str) -> HierModel:
    """The model of configuration `config` as it starts from `base`. The caller's random state is left as it was."""
    with torch.random.fork_rng(devices=[]):
        return model_class_of(config).from_backbone(base, **config.own_settings())


def _fingerprint(model: ReadyMade) -> str:
    """A digest of the release and the model's own files, so that another release never finds this one's copy."""
    digest = hashlib.sha256(metadata.version("hier-hf").encode())
    for path in sorted(model.folder.rglob("*.*")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def apply_changes(weights: Mapping[str, Tensor], changes: Mapping[str, Tensor]) -> None:
    """Change `weights`, a model's `state_dict`, in place."""
    for key, change in changes.items():
        if key.endswith(LEFT_FACTOR):
            name = key.removesuffix(LEFT_FACTOR)
            weights[name].add_(change.double() @ changes[name + RIGHT_FACTOR].double())
        elif not key.endswith(RIGHT_FACTOR):
            weights[key].copy_(change)
