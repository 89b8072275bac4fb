"""Finding an encoder's graph: in the model's own folder or repository, or else in the user's cache.

A file is named after a checksum of the weights that it was made from, so no other weights ever find it.
"""

import hashlib
import json
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from huggingface_hub import cached_assets_path, hf_hub_download
from huggingface_hub.errors import EntryNotFoundError
from transformers import PreTrainedModel

from ..models.common.saving import writing_to
from .onnx_encoder import require

logger = logging.getLogger("hier_hf")

GRAPHS_FOLDER = "onnx"
# Raise it when a graph that was made earlier should no longer be used.
_GRAPH_VERSION = 1
_SETTINGS_WITHOUT_EFFECT = ("_name_or_path", "architectures", "transformers_version")


def graph_file(encoder: PreTrainedModel, tokenizer: Any, int8: bool, saved_at: str) -> Path:
    """It is made if need be, and is there whole or not at all."""
    require("onnxruntime")
    name = f"encoder-{'int8' if int8 else 'float32'}-{_checksum(encoder)}.onnx"
    if (exported := Path(saved_at, GRAPHS_FOLDER, name)).is_file():
        return exported
    path = cached_assets_path("hier_hf", GRAPHS_FOLDER) / name
    if not path.is_file() and not Path(saved_at).exists():
        with suppress(EntryNotFoundError):
            return Path(hf_hub_download(saved_at, name, subfolder=GRAPHS_FOLDER))
    with FileLock(path.with_suffix(".lock")):
        if not path.is_file():
            require("onnxscript")
            from .onnx_export import export_graph

            logger.warning("Exporting the encoder to %s. This happens once.", path)
            graph = export_graph(encoder, tokenizer, int8)
            with writing_to(path):
                path.with_suffix(".partial").write_bytes(graph)
                path.with_suffix(".partial").replace(path)
    return path


def _checksum(encoder: PreTrainedModel) -> str:
    settings = {
        key: value for key, value in encoder.config.to_diff_dict().items() if key not in _SETTINGS_WITHOUT_EFFECT
    }
    digest = hashlib.sha256(json.dumps([_GRAPH_VERSION, settings], sort_keys=True, default=str).encode())
    for weight in encoder.parameters():
        if weight is not encoder.get_input_embeddings().weight:  # The token table is no part of the graph.
            digest.update(weight.detach().contiguous().view(-1).view(torch.uint8).numpy())
    return digest.hexdigest()[:16]
