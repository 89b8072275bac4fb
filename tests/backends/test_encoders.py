"""A back end gives what the stock encoder gives, and the same for a text whatever its neighbours."""

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from hier_hf.backends import onnx_encoder, stock_encoders
from hier_hf.backends.onnx_encoder import OnnxEncoder, graph_file, open_session
from hier_hf.models.common.packing import encode_tokens

from ..backbones import KINDS

pytestmark = pytest.mark.slow

onnx = pytest.importorskip("onnx")

LENGTHS = torch.tensor([7, 1, 12, 7, 60, 2, 7, 12, 33])


def on_backend(folder, int8):
    encoder = AutoModel.from_pretrained(folder)
    encoder.pooler = None
    encoder.backend = OnnxEncoder(encoder, graph_file(encoder, AutoTokenizer.from_pretrained(folder), int8, folder))
    return encoder


def some_texts():
    return torch.randint(5, 100, (int(LENGTHS.sum()),)), torch.randint(2, (int(LENGTHS.sum()),))


@torch.no_grad()
def one_at_a_time(encoder, ids, types):
    has_types = getattr(encoder.config, "type_vocab_size", 0) > 1
    texts = zip(ids.split(LENGTHS.tolist()), types.split(LENGTHS.tolist()), strict=True)
    inputs = [{"input_ids": one[None]} | ({"token_type_ids": kind[None]} if has_types else {}) for one, kind in texts]
    return torch.cat([encoder(**one).last_hidden_state[0] for one in inputs])


@pytest.mark.parametrize(("kind", "int8"), [("bert", False), *((kind, True) for kind in KINDS)])
def test_states_are_those_of_the_stock_encoder(backbones, kind, int8):
    encoder, (ids, types) = on_backend(backbones(kind), int8), some_texts()
    expected = one_at_a_time(encoder, ids, types)
    encoder.forward = None
    with torch.no_grad():
        states = encode_tokens(encoder, ids, LENGTHS, 40, types)
    if int8:
        assert 0.99 < torch.cosine_similarity(states, expected).min() < 1
    else:
        torch.testing.assert_close(states, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("threads", [1, 3])
@torch.no_grad()
def test_int8_states_are_the_same_to_the_last_bit_alone_and_in_a_batch(backbone, monkeypatch, threads):
    encoder, (ids, _) = on_backend(backbone, True), some_texts()
    alone = [encode_tokens(encoder, text, torch.tensor([len(text)]), 2048) for text in ids.split(LENGTHS.tolist())]
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    assert torch.equal(encode_tokens(encoder, ids, LENGTHS, 2048), torch.cat(alone))


@torch.no_grad()
def test_products_for_processors_without_vnni_give_the_same_states(backbone, monkeypatch):
    ids, _ = some_texts()
    usual = encode_tokens(on_backend(backbone, True), ids, LENGTHS, 2048)
    monkeypatch.setattr(onnx_encoder, "_int8_overflows", lambda: True)
    assert torch.equal(encode_tokens(on_backend(backbone, True), ids, LENGTHS, 2048), usual)


def test_gradients_go_through_torch(backbone):
    encoder, (ids, _) = on_backend(backbone, True), some_texts()
    encode_tokens(encoder, ids, LENGTHS, 2048).square().sum().backward()
    assert all(weight.grad is not None for weight in encoder.parameters())


def test_a_few_large_channels_do_not_use_up_the_levels():
    from hier_hf.backends.int8 import quantize

    generator, sizes = np.random.default_rng(0), np.array([50] * 2 + [1] * 30, np.float32)
    weight = generator.normal(size=(32, 32)).astype(np.float32) / sizes[:, None]
    sample, states = (generator.normal(size=(2, 1, 200, 32)).astype(np.float32) + 3) * sizes
    graph = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 18]> g (float[1, N, 32] x) => (float[1, N, 32] y) { y = MatMul(x, w) }'
    )
    graph.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    [found] = open_session(quantize(graph, [{"x": sample}]).SerializeToString()).run(None, {"x": states})
    assert np.abs(found - states @ weight).mean() < 0.02 * (states @ weight).std(1).mean()


def test_encoder_is_found_wherever_it_lies(backbones):
    encoder, summariser = (AutoModel.from_pretrained(backbones(kind)) for kind in ("bert", "bart"))
    model = torch.nn.ModuleDict({"own": torch.nn.Linear(2, 2), "deep": torch.nn.Sequential(encoder), "led": summariser})
    assert list(stock_encoders(model)) == [encoder]
