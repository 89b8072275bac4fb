"""From a stock encoder to an ONNX graph that has been shown to compute the same."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from ..models.common.errors import InputError
from ..models.common.packing import position_limit
from .int8 import quantize
from .onnx_encoder import EMBEDDINGS, TYPE_IDS, open_session

# Model-written texts on which the graph is checked, and from which int8 learns which channels run large. Those
# channels belong to the encoder, and are much the same on any text.
_SAMPLE_TEXTS = (
    "The soup was cold, but our waiter apologised at once and brought another.",
    "Battery life is great (about 11 hours), although the screen looks dim in sunlight!",
    "ok thanks, can you book it for 7 pm on Friday?",
    "Shares in the company fell by 4.2% after it warned that costs would rise again next year.",
    "We measured the samples twice. The difference between the two groups was not significant.",
    "Who founded the town, and when did the railway reach it? It was founded by miners in 1871.",
    "I can't get the driver to load after the update... any ideas?",
    "Das Zimmer war sauber, mais le service était très lent.",
    "No.",
)
_TOLERANCE = 1e-3


class _LastLayer(nn.Module):
    def __init__(self, encoder: PreTrainedModel) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, inputs_embeds: Tensor, token_type_ids: Tensor | None = None) -> Tensor:
        types = {} if token_type_ids is None else {TYPE_IDS: token_type_ids}
        return self.encoder(inputs_embeds=inputs_embeds, **types).last_hidden_state


@torch.inference_mode(False)
@torch.no_grad()
def export_graph(encoder: PreTrainedModel, tokenizer: Any, int8: bool) -> bytes:
    """A graph from embeddings (texts, tokens, width) to the last layer. It takes any shape, and no padding."""
    encoder = deepcopy(encoder).float().eval()
    encoder.set_attn_implementation("eager")
    longest = position_limit(encoder.config)
    texts = [*_SAMPLE_TEXTS, " ".join(_SAMPLE_TEXTS)]
    rows = [torch.tensor([ids]) for ids in tokenizer(texts, truncation=True, max_length=longest)["input_ids"]]
    try:
        graph = _traced(encoder, rows[0].repeat(2, 1))
    except torch.onnx.OnnxExporterError as error:
        raise InputError(
            f"torch cannot export a {encoder.config.model_type} encoder. Use the back end torch."
        ) from error

    session = open_session(graph.SerializeToString())
    samples = [{name: part.numpy() for name, part in _inputs(encoder, ids).items()} for ids in rows]
    for ids, sample in zip(rows, samples, strict=True):
        expected = encoder(input_ids=ids).last_hidden_state.numpy()
        if np.abs(session.run(None, sample)[0] - expected).max() > _TOLERANCE * np.abs(expected).max():
            raise InputError(
                f"a {encoder.config.model_type} encoder computes otherwise in ONNX. Use the back end torch."
            )
    return (quantize(graph, samples) if int8 else graph).SerializeToString()


def _inputs(encoder: PreTrainedModel, token_ids: Tensor) -> dict[str, Tensor]:
    types = {TYPE_IDS: torch.zeros_like(token_ids)} if getattr(encoder.config, "type_vocab_size", 0) > 1 else {}
    return {EMBEDDINGS: encoder.get_input_embeddings()(token_ids), **types}


def _traced(encoder: PreTrainedModel, token_ids: Tensor) -> onnx.ModelProto:
    inputs, any_size = _inputs(encoder, token_ids), torch.export.Dim.AUTO
    with _quietly():
        program: Any = torch.onnx.export(
            _LastLayer(encoder).eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            dynamic_shapes=tuple({0: any_size, 1: any_size} for _ in inputs),
            dynamo=True,
            optimize=True,
            verbose=False,
        )
    graph = program.model_proto
    for node in graph.graph.node:
        node.ClearField("metadata_props")  # They hold stack traces, with the paths of this machine.
    return graph


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own inner workings, and of libraries that no text encoder uses."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logger.setLevel(level)
