"""Faster ways to run a model's stock encoder. Packing and the heads stay in torch.

A back end is an `EncoderBackend` of `models/common/packing.py`, set as an encoder's `backend`.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torch import nn
from transformers import PreTrainedModel

from ..models.common.errors import InputError, quoted, suggest
from .graph_files import graph_file
from .onnx_encoder import OnnxEncoder

TORCH, ONNX, ONNX_INT8 = BACKENDS = ("torch", "onnx", "onnx-int8")


def check_backend(backend: str) -> None:
    if backend not in BACKENDS:
        raise InputError(f"there is no back end {quoted(backend)}. {suggest(backend, BACKENDS)}")


def stock_encoders(model: nn.Module) -> Iterator[PreTrainedModel]:
    """The encoders of transformers inside `model`, wherever they lie. Half of an encoder-decoder does not count."""
    for part in model.children():
        if not isinstance(part, PreTrainedModel):
            yield from stock_encoders(part)
        elif not part.config.is_encoder_decoder:
            yield part


def use_backend(model: PreTrainedModel, tokenizer: Any, backend: str, saved_at: str) -> list[Path]:
    """Have `backend` run the model's stock encoders whenever it predicts, and give the files of their graphs.

    `saved_at` is the model's folder or Hub id, where `export` may have put the graphs.
    """
    check_backend(backend)
    encoders, files = list(stock_encoders(model)), []
    if backend != TORCH and not encoders:
        raise InputError(f"{backend} has nothing to run, since {why_torch_only(model)}. Use the back end {TORCH}.")
    for encoder in encoders:
        encoder.backend = None
        if backend != TORCH:
            files.append(graph_file(encoder, tokenizer, backend == ONNX_INT8, saved_at))
            encoder.backend = OnnxEncoder(encoder, files[-1])
    return files


def why_torch_only(model: PreTrainedModel) -> str:
    if model.can_generate():
        return "this model puts adapters of its own into every layer of its encoder, and decodes a token at a time"
    return "this model has no pretrained encoder"
