"""Finding an encoder's graph, beside its model or in the user's cache, and running it in ONNX Runtime.

A file is named after a checksum of the weights that it was made from, so no other weights ever find it.

Only texts of one length go through it together, each in a row of its own. So there is no padding and no mask, and a
text's states are the same to the last bit in any batch. That matters in int8, where the least difference can tip a
rounding, and then grows from layer to layer.
"""

import hashlib
import json
import logging
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from huggingface_hub import cached_assets_path, hf_hub_download
from huggingface_hub.errors import EntryNotFoundError
from torch import Tensor
from transformers import PreTrainedModel

from ..models.common.errors import InputError, require
from ..models.common.saving import writing_to

logger = logging.getLogger("hier_hf")

GRAPHS_FOLDER = "onnx"
# Raise it when a graph that was made earlier should no longer be used.
_GRAPH_VERSION = 1
_SETTINGS_WITHOUT_EFFECT = ("_name_or_path", "architectures", "transformers_version")

EMBEDDINGS, TYPE_IDS = "inputs_embeds", "token_type_ids"
# The states of a larger run leave the processor's cache.
_TOKENS_IN_A_RUN = 256
_PRODUCT = """<ir_version: 8, opset_import: ["": 18]>
product (uint8[4, 4] levels, int8[4, 4] weights) => (int32[4, 4] sums) { sums = MatMulInteger(levels, weights) }"""


def graph_file(encoder: PreTrainedModel, tokenizer: Any, int8: bool, saved_at: str) -> Path:
    """The path of an encoder's graph. It is made if need be, and is there whole or not at all."""
    import_onnx("onnxruntime")
    name = f"encoder-{'int8' if int8 else 'float32'}-{_checksum(encoder)}.onnx"
    if (exported := Path(saved_at, GRAPHS_FOLDER, name)).is_file():
        return exported
    path = cached_assets_path("hier_hf", GRAPHS_FOLDER) / name
    if not path.is_file() and not Path(saved_at).exists():
        with suppress(EntryNotFoundError):
            return Path(hf_hub_download(saved_at, name, subfolder=GRAPHS_FOLDER))
    with FileLock(path.with_suffix(".lock")):
        if not path.is_file():
            import_onnx("onnxscript")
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


def import_onnx(package: str) -> Any:
    """Import one of the packages of the extra `onnx`."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    require("this back end", package, "onnxruntime onnx onnxscript")
    return import_module(package)


def open_session(graph: Path | bytes) -> Any:
    """A session on one thread. Several runs side by side use the cores better than one run that is split up."""
    runtime = import_onnx("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    if _int8_overflows():
        options.add_session_config_entry("session.x64quantprecision", "1")  # It picks exact but slower products.
    return runtime.InferenceSession(
        graph,
        options,
        providers=["CPUExecutionProvider"],
        disabled_optimizers=["SkipLayerNormFusion"],  # The fused step is several times slower than its two parts.
    )


@cache
def _int8_overflows() -> bool:
    """Whether this processor caps the sums of ONNX Runtime's usual int8 products, as one with AVX2 but no VNNI does."""
    graph = import_onnx("onnx.parser").parse_model(_PRODUCT).SerializeToString()
    session = import_onnx("onnxruntime").InferenceSession(graph, providers=["CPUExecutionProvider"])
    [sums] = session.run(None, {"levels": np.full((4, 4), 255, np.uint8), "weights": np.full((4, 4), 127, np.int8)})
    return bool((sums != 4 * 255 * 127).any())


class OnnxEncoder:
    """An `EncoderBackend`. The graph starts after the token table, which would be most of its size."""

    def __init__(self, encoder: PreTrainedModel, graph: Path) -> None:
        self.graph, self._table = graph, encoder.get_input_embeddings()
        try:
            self._session = open_session(graph)
        except InputError:
            raise
        except Exception as error:  # ONNX Runtime's errors have no base class of their own.
            raise InputError(f"{graph} could not be opened. Delete it, and it is made again. ({error})") from error
        self._names = [given.name for given in self._session.get_inputs()]

    def __call__(self, token_ids: Tensor, lengths: Tensor, type_ids: Tensor) -> Tensor:
        threads = torch.get_num_threads()
        inputs = {EMBEDDINGS: self._table(token_ids).float().numpy(), TYPE_IDS: type_ids.numpy()}

        def run(block: tuple[int, int, int]) -> Tensor:
            start, rows, width = block
            parts = {name: inputs[name][start : start + rows * width] for name in self._names}
            grids = {name: part.reshape(rows, width, *part.shape[1:]) for name, part in parts.items()}
            return torch.from_numpy(self._session.run(None, grids)[0].reshape(rows * width, -1))

        blocks = list(_blocks(lengths, min(_TOKENS_IN_A_RUN, len(token_ids) // threads)))
        if threads == 1 or len(blocks) == 1:
            return torch.cat(list(map(run, blocks)))
        with ThreadPoolExecutor(threads) as pool:
            return torch.cat(list(pool.map(run, blocks)))


def _blocks(lengths: Tensor, budget: int) -> Iterator[tuple[int, int, int]]:
    """The first token, the rows and the width of each run of neighbours that have one length."""
    start = 0
    for width, count in torch.stack(lengths.unique_consecutive(return_counts=True), dim=1).tolist():
        most = max(1, budget // width)
        for done in range(0, count, most):
            rows = min(most, count - done)
            yield start, rows, width
            start += rows * width
