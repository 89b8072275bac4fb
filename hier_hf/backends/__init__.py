"""Faster ways to run a model's stock encoder. Packing and the heads stay in torch.

A back end is an `EncoderBackend` of `models/common/packing.py`, set as an encoder's `backend`.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torch import nn
from transformers import PreTrainedModel

from ..models.common.errors import InputError, did_you_mean, quoted
from .onnx_encoder import OnnxEncoder, graph_file

TORCH, ONNX, ONNX_INT8 = BACKENDS = ("torch", "onnx", "onnx-int8")


def check_backend(backend: str) -> None:
    if backend not in BACKENDS:
        raise InputError(f"there is no back end {quoted(backend)}. {did_you_mean(backend, BACKENDS)}")


def stock_encoders(model: nn.Module) -> Iterator[PreTrainedModel]:
    """The encoders of transformers inside `model`, wherever they lie. Half of an encoder-decoder does not count."""
    for part in model.children():
        if not isinstance(part, PreTrainedModel):
            yield from stock_encoders(part)
        elif not part.config.is_encoder_decoder:
            yield part


def use_backend(model: PreTrainedModel, tokenizer: Any, backend: str, saved_at: str) -> list[Path]:
    """Have an ONNX back end run the model's stock encoders whenever it predicts, and give the files of their graphs.

    `saved_at` is the model's folder or Hub id, where `export` may have put the graphs.
    """
    if not (encoders := list(stock_encoders(model))):
        raise InputError(f"{backend} has nothing to run, since {_why_torch_only(model)}. Use the back end {TORCH}.")
    files = [graph_file(encoder, tokenizer, backend == ONNX_INT8, saved_at) for encoder in encoders]
    for encoder, file in zip(encoders, files, strict=True):
        encoder.backend = OnnxEncoder(encoder, file)
    return files


def graphs_in_use(model: nn.Module) -> list[str]:
    """The names of their files, which tell the back end too. On torch there are none."""
    return [encoder.backend.graph.name for encoder in stock_encoders(model) if hasattr(encoder, "backend")]


def _why_torch_only(model: PreTrainedModel) -> str:
    if model.can_generate():
        return "this model puts adapters of its own into every layer of its encoder, and decodes a token at a time"
    return "this model has no pretrained encoder"
