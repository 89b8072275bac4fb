"""Fetching a ready-made model's base from the Hub, and checking that it is the one that we trained on."""

import hashlib
import logging
from pathlib import Path

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
from tqdm.auto import tqdm

from ..models.common.errors import InputError
from .catalogue import BaseFile, ReadyMade

logger = logging.getLogger("hier_hf")

_MODEL_FILES = (
    *("config.json", "generation_config.json", "model.safetensors"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"),
    *("vocab.txt", "vocab.json", "merges.txt", "sentencepiece.bpe.model", "spiece.model"),
)


def describe_base(base: str) -> tuple[str, dict[str, BaseFile]]:
    """The commit of the Hub model `base` that training fetched, and the size and checksum of each of its files."""
    paths = _cached(base, _MODEL_FILES, "main")
    if "model.safetensors" not in paths:
        raise InputError(f"the cache holds no model.safetensors of {base}. A ready-made model needs a base on the Hub.")
    files: dict[str, BaseFile] = {name: {"bytes": path.stat().st_size} for name, path in paths.items()}
    for name in (name for name in paths if not name.endswith(("config.json", "map.json"))):
        files[name]["sha256"] = sha256(paths[name])
    return paths["model.safetensors"].parent.name, files


def fetch_base(model: ReadyMade) -> Path:
    """The folder of the base, with its files checked. Those that the Hub's cache holds are not asked for again."""
    paths = _cached(model.base, tuple(model.base_files), model.revisions[model.base])
    if missing := [name for name in model.base_files if name not in paths]:
        paths |= _download(model, missing)
    for name, known in model.base_files.items():
        if "sha256" in known and sha256(paths[name]) != known["sha256"]:
            raise InputError(
                f"{name} of {model.base} is not the file that {model.name} was trained on: its checksum differs. "
                f"Delete {paths[name].resolve()} and try again."
            )
    return paths["model.safetensors"].parent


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


def _cached(base: str, names: tuple[str, ...], revision: str) -> dict[str, Path]:
    found = {name: try_to_load_from_cache(base, name, revision=revision) for name in names}
    return {name: Path(path) for name, path in found.items() if isinstance(path, str) and Path(path).is_file()}


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()
