"""Faster ways to run a model's stock encoder. Packing and the heads stay in torch.

A back end is an `EncoderBackend` of `models/common/packing.py`, set as an encoder's `backend`.
"""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from torch import nn
from transformers import PreTrainedModel

from ..models.common.base_pipeline import HierPipeline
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


def has_encoders(model: PreTrainedModel) -> bool:
    """Whether an ONNX back end has anything to run: an encoder of the model, or one that its pipeline loads."""
    return any(stock_encoders(model)) or bool(model.config.auxiliary_model_ids)


def use_backend(pipe: HierPipeline, backend: str, saved_at: str) -> list[Path]:
    """Have an ONNX back end run a pipeline's stock encoders, and give the files of the graphs of the model's own.

    `saved_at` is the model's folder or Hub id, where `export` may have put the graphs.
    """
    if not has_encoders(pipe.model):
        reason = _why_torch_only(pipe.model)
        raise InputError(f"{backend} has nothing to run, since {reason}. Use the back end {TORCH}.")
    pipe.on_load = partial(_attach, backend == ONNX_INT8, saved_at)
    for encoder in stock_encoders(pipe.model):
        pipe.on_load(encoder, pipe.processor.tokenizer)
    return [encoder.backend.graph for encoder in stock_encoders(pipe.model)]


def _attach(int8: bool, saved_at: str, encoder: PreTrainedModel, tokenizer: Any) -> None:
    encoder.backend = OnnxEncoder(encoder, graph_file(encoder, tokenizer, int8, saved_at))


def faster_backend(pipe: HierPipeline) -> str | None:
    """The back end that would speed a pipeline up, if it is installed."""
    is_plain = pipe.device.type == "cpu" and pipe.on_load is None and any(stock_encoders(pipe.model))
    return ONNX_INT8 if is_plain and all(map(find_spec, ("onnxruntime", "onnxscript"))) else None


def graphs_in_use(model: nn.Module) -> list[str]:
    """The names of their files, which tell the back end too. On torch there are none."""
    return [encoder.backend.graph.name for encoder in stock_encoders(model) if hasattr(encoder, "backend")]


def _why_torch_only(model: PreTrainedModel) -> str:
    if getattr(model.config, "writes", False):
        return "this model puts adapters of its own into every layer of its encoder, and decodes a token at a time"
    return "this model has no pretrained encoder"
