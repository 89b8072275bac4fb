"""Which files of a model's folder make its Hub repository."""

import json
import re
from pathlib import Path, PurePath
from typing import Any

import yaml

from ..models.common.errors import InputError
from ..models.common.remote_code import source_files

# Only what is named here is published, so nothing else that lies in the folder can be by mistake.
WEIGHTS = ("model.safetensors", "model-*.safetensors", "model.safetensors.index.json")
PLOTS = "plots/*.png"
_REQUIRED = ("config.json", "processor_config.json", "tokenizer.json", "tokenizer_config.json")
_OPTIONAL = ("generation_config.json", "README.md", "LICENSE", "recipe.yaml", "run.json", "metrics.json", PLOTS)
_FOR_SERVING = ("handler.py", "requirements.txt", "onnx/encoder-*.onnx", "onnx/check.json")
_PATH_SETTING = re.compile(r"_name_or_path|base_name|backbone|train|validation|test|bertscore|factuality|\w+_dir")

# The content of each file, by its path in the repository.
Files = dict[str, Path | bytes]


def repository_files(folder: Path) -> Files:
    """The code, processor, weights, card and plots: no checkpoints, logs, predictions or files of the user's own."""
    for name in _REQUIRED:
        if not (folder / name).is_file():
            raise InputError(f"{folder} holds no {name}. Give a folder with a saved model and its processor.")
    if not any(any(folder.glob(pattern)) for pattern in WEIGHTS):
        raise InputError(f"{folder} holds no weights. Give the folder that `hier-hf train` finished.")
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    if config.get("adapters_only") and PurePath(config["base_name"]).is_absolute():
        raise InputError(f"{folder} holds adapters for a base on this machine, which others lack. Save it whole.")
    if "AutoModel" not in config.get("auto_map", {}):
        raise InputError(f"{folder} is not one of our models. Give the folder that `hier-hf train` finished.")
    try:
        code = source_files(folder / (PurePath(config["auto_map"]["AutoModel"]).stem + ".py"))
    except FileNotFoundError as error:
        raise InputError(f"{error.filename} is missing. Load the model and save it again.") from None

    paths = [
        *code,
        *(path for pattern in (*_REQUIRED, *WEIGHTS, *_OPTIONAL, *_FOR_SERVING) for path in folder.glob(pattern)),
    ]
    files: Files = {path.relative_to(folder).as_posix(): path for path in sorted(paths)}
    files["config.json"] = (json.dumps(without_local_paths(config), indent=2) + "\n").encode()
    if "recipe.yaml" in files:
        recipe = without_local_paths(yaml.safe_load((folder / "recipe.yaml").read_bytes()))
        files["recipe.yaml"] = yaml.safe_dump(recipe, sort_keys=False, allow_unicode=True).encode()
    return files


def size_of(content: Path | bytes) -> int:
    return content.stat().st_size if isinstance(content, Path) else len(content)


def without_local_paths(value: Any, key: object = None) -> Any:
    """A path tells of its owner's machine, and is of no use on another. Its last part stays."""
    if isinstance(value, dict):
        return {name: without_local_paths(item, name) for name, item in value.items()}
    is_path = isinstance(value, str) and _PATH_SETTING.fullmatch(str(key)) and PurePath(value).is_absolute()
    return PurePath(value).name if is_path else value
