"""Turning a graph's products with weights into int8, with a scale for each token.

ONNX Runtime's own quantiser takes one scale for the whole batch, which makes a text's result depend on its neighbours.

A few channels of an encoder's states run far larger than the others, and would use up a token's 256 levels. So each
channel is first centred and shrunk, and the weights and the bias undo that, as in SmoothQuant (Xiao et al., 2023).
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .onnx_encoder import open_session

_RUNTIME_DOMAIN = "com.microsoft"
# The power of a channel's excess size that is moved into the weights.
_SMOOTHING = 0.75
_SMALLEST_SCALE = 1e-12


class _Ranges(NamedTuple):
    """For the input of a product: each channel's `centre` and `size`, and the level from 0 to 255 that means zero."""

    centre: np.ndarray
    size: np.ndarray
    zero: int


class _Builder:
    """The new list of a graph's nodes."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.graph = graph
        self.nodes: list[onnx.NodeProto] = []

    def add(self, kind: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Add a node, and give the name of its output. An input is such a name, or a constant."""
        output = output or f"int8_{len(self.nodes)}"
        names = [
            given if isinstance(given, str) else f"{output}_constant_{place}" for place, given in enumerate(inputs)
        ]
        for name, given in zip(names, inputs, strict=True):
            if not isinstance(given, str):
                self.graph.initializer.append(numpy_helper.from_array(np.asarray(given), name))
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output


def quantize(model: onnx.ModelProto, samples: Sequence[Mapping[str, np.ndarray]]) -> onnx.ModelProto:
    """`model`, changed in place. `samples` are inputs of the graph, on which its channels are measured."""
    graph = model.graph
    constants = {constant.name: numpy_helper.to_array(constant) for constant in graph.initializer}
    matrices = {name for name, constant in constants.items() if constant.ndim == 2}
    products = [node for node in graph.node if node.op_type == "MatMul" and node.input[1] in matrices]
    ranges = _measure(model, sorted({node.input[0] for node in products}), samples)

    builder, quantized, absorbed = _Builder(graph), {}, set()
    for node in graph.node:
        if node in products:
            source = node.input[0]
            if source not in quantized:  # The query, the key and the value share theirs.
                quantized[source] = _quantize_tokens(builder, source, ranges[source])
            bias, output = _bias_after(node, graph, constants)
            _multiply(builder, *quantized[source], ranges[source], constants[node.input[1]], bias, output)
            absorbed.add(output)
        elif node.output[0] not in absorbed:
            builder.nodes.append(deepcopy(node))

    used = {name for node in builder.nodes for name in node.input}
    kept = [deepcopy(constant) for constant in graph.initializer if constant.name in used]
    for field in ("node", "initializer", "value_info"):
        graph.ClearField(field)
    graph.node.extend(builder.nodes)
    graph.initializer.extend(kept)
    model.opset_import.append(helper.make_opsetid(_RUNTIME_DOMAIN, 1))
    return model


def _measure(
    model: onnx.ModelProto, names: list[str], samples: Sequence[Mapping[str, np.ndarray]]
) -> dict[str, _Ranges]:
    probed = deepcopy(model)
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = open_session(probed.SerializeToString())
    runs = [session.run(None, sample) for sample in samples]
    last_layer, *tokens = (
        np.concatenate([one.reshape(-1, one.shape[-1]) for one in found]) for found in zip(*runs, strict=True)
    )
    return {name: _ranges(values, last_layer.shape[1]) for name, values in zip(names, tokens, strict=True)}


def _ranges(values: np.ndarray, encoder_width: int) -> _Ranges:
    """From `values` (tokens, channels). The wide layer of a feed-forward block is sparse, and is best left as it is."""
    centre, size = np.zeros_like(values[0]), np.ones_like(values[0])
    if values.shape[1] <= encoder_width:
        centre, spread = values.mean(0), values.std(0) + _SMALLEST_SCALE
        size = np.maximum(spread / np.median(spread), 1) ** _SMOOTHING
    smooth = (values - centre) / size
    below, above = np.median(-smooth.min(1)), np.median(smooth.max(1))
    return _Ranges(centre, size, int(np.clip(255 * below / (below + above + _SMALLEST_SCALE), 16, 239)))


def _quantize_tokens(builder: _Builder, states: str, ranges: _Ranges) -> tuple[str, str]:
    """The levels (..., channels) as bytes, and the scale of each token (..., 1)."""
    add, last_axis = builder.add, np.array([-1])
    if ranges.centre.any() or (ranges.size != 1).any():
        states = add("Mul", add("Sub", states, ranges.centre), 1 / ranges.size)
    above = add("Mul", add("ReduceMax", states, last_axis), np.float32(1 / (255 - ranges.zero)))
    below = add("Mul", add("ReduceMin", states, last_axis), np.float32(-1 / ranges.zero))
    scale = add("Max", above, below, np.float32(_SMALLEST_SCALE))
    scaled = add("Mul", states, add("Reciprocal", scale))
    return add("QuantizeLinear", scaled, np.float32(1), np.uint8(ranges.zero)), scale


def _multiply(
    builder: _Builder, levels: str, scale: str, ranges: _Ranges, weight: np.ndarray, bias: Any, output: str
) -> None:
    """`weight` is (channels, outputs). Each of its columns has a scale of its own."""
    grown = weight * ranges.size[:, None]
    column_scales = np.maximum(np.abs(grown).max(0) / 127, _SMALLEST_SCALE).astype(np.float32)
    inputs = (
        levels,
        np.round(grown / column_scales).astype(np.int8),
        np.float32(1),
        column_scales,
        np.uint8(ranges.zero),
    )
    product = builder.add("MatMulIntegerToFloat", *inputs, domain=_RUNTIME_DOMAIN)
    builder.add("Add", builder.add("Mul", product, scale), bias + ranges.centre @ weight, output=output)


def _bias_after(
    product: onnx.NodeProto, graph: onnx.GraphProto, constants: Mapping[str, np.ndarray]
) -> tuple[Any, str]:
    """The bias that is added to a product, or 0, and the name of their sum."""
    users = [node for node in graph.node if product.output[0] in node.input]
    if len(users) == 1 and users[0].op_type == "Add" and users[0].input[1] in constants:
        return constants[users[0].input[1]], users[0].output[0]
    return 0, product.output[0]
