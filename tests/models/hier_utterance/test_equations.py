"""Each step of the model against a slow, obvious version."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional
from torch.testing import assert_close

from hier_hf import HierUtteranceConfig, InputError
from hier_hf.models.common.tensors import causal_windows, sliding_windows

from ...backbones import KINDS
from .conversations import LAYOUTS, SEQUENCE_MODELS, chat, small_pipeline


def slow_vector(pipe, text):
    states = pipe.model.backbone(torch.tensor([pipe.tokenizer(text)["input_ids"]])).last_hidden_state[0]
    vector = states[0] if pipe.model.config.pooling == "cls" else states.mean(0)
    return pipe.model.utterance_norm(pipe.model.projection(vector))


def slow_speakers(embeddings, vectors, names):
    appearance, result = list(dict.fromkeys(names)), []
    for turn, vector in enumerate(vectors):
        if embeddings.order is not None:
            order = min(appearance.index(names[turn]), embeddings.order.num_embeddings - 1)
            vector = vector + 10 * embeddings.order.weight[order]
        if embeddings.change is not None:
            vector = vector + 10 * embeddings.change.weight[int(turn > 0 and names[turn] != names[turn - 1])]
        result.append(vector)
    return torch.stack(result)


def slow_transformer(part, config, states):
    """Through torch's own layer, given our weights. It gives the states and the mean attention."""
    turns, width = states.shape
    wave = [math.sin, math.cos]
    positions = [[wave[i % 2](turn / 10_000 ** (i // 2 * 2 / width)) for i in range(width)] for turn in range(turns)]
    states, attentions = states + 0.3 * torch.tensor(positions), []
    mask = torch.zeros(config.num_heads, turns, turns)
    for turn in range(turns):
        for other in range(turns):
            if config.causal and other > turn:
                mask[:, turn, other] = -math.inf
            elif config.distance_bias:
                mask[:, turn, other] = part.distance_bias.table[:, other - turn + 16]
    for layer in part.layers:
        attend = torch.nn.MultiheadAttention(width, config.num_heads)
        attend.in_proj_weight, attend.in_proj_bias = layer.query_key_value.weight, layer.query_key_value.bias
        attend.out_proj = layer.attention_output
        attended, attention = attend(*[layer.attention_norm(states)] * 3, attn_mask=mask)
        states = states + attended
        states = states + layer.feedforward(states)
        attentions.append(attention)
    return part.norm(states), torch.stack(attentions).mean(0)


def slow_window(pipe, messages):
    config, part = pipe.model.config, pipe.model.sequence_model
    vectors = [slow_vector(pipe, message["text"]) for message in messages]
    if config.sequence_model == "none":
        return torch.stack(vectors), None
    states = slow_speakers(part.speakers, vectors, [message["speaker"] for message in messages])
    if config.sequence_model == "lstm":
        return part.norm(states + part.lstm(states)[0]), None
    return slow_transformer(part, config, states)


def slow_pool(model, states):
    pooling = model.attention_pooling
    weights = torch.stack([pooling.query.weight[0] @ pooling.key(state).tanh() for state in states]).softmax(0)
    return sum(weight * state for weight, state in zip(weights, states, strict=True))


def slow_logits(pipe, messages):
    model, windows = pipe.model, pipe.model.config.windows(len(messages))
    states = [slow_window(pipe, messages[window.start : window.end])[0] for window in windows]
    owned = torch.cat([s[w.own_start - w.start : w.own_end - w.start] for s, w in zip(states, windows, strict=True)])
    if model.config.layout == "window":
        owned = torch.stack([slow_pool(model, window) for window in states])
    elif model.config.layout == "conversation":
        owned = slow_pool(model, owned)
    return model.classifier(functional.gelu(model.pre_classifier(owned)))


SETTINGS = [
    *(
        {"layout": layout, "sequence_model": name, "causal": causal}
        for layout in LAYOUTS
        for name in SEQUENCE_MODELS
        for causal in (False, True)
    ),
    *({"speakers": speakers} for speakers in ("order", "change", "none")),
    {"pooling": "mean", "width": 24, "max_speakers": 2, "distance_bias": False},
]


@pytest.mark.parametrize(("kind", "settings"), [("bert", s) for s in SETTINGS] + [(k, {}) for k in KINDS[1:]], ids=str)
def test_logits_follow_the_equations_and_reach_every_parameter(backbones, kind, settings):
    pipe, messages = small_pipeline(backbones(kind), **settings), chat(11)
    outputs = pipe.model(**pipe.processor({"messages": messages, "label": "y"}))
    expected = slow_logits(pipe, messages)
    assert_close(outputs.logits[0], expected, atol=2e-4, rtol=0)

    labels = {"conversation": ["y"], "utterance": [message["label"] for message in messages]}
    labels["window"] = [messages[last]["label"] for last in (3, 5, 7, 9, 10)]
    targets = torch.tensor(["xyz".index(label) for label in labels[pipe.model.config.layout]])
    assert_close(outputs.loss, functional.cross_entropy(expected.view(-1, 3), targets), atol=2e-4, rtol=0)
    outputs.loss.backward()
    assert [name for name, parameter in pipe.model.named_parameters() if parameter.grad is None] == []


@pytest.mark.parametrize("layout", LAYOUTS)
def test_explained_attention_is_that_of_each_turns_window(backbone, layout):
    pipe, messages = small_pipeline(backbone, layout=layout), chat(11)
    result = pipe(messages, explain=True)
    result = result["windows"][-1] if layout == "window" else result
    start = 7 if layout == "window" else 5
    assert result["attention"][-1]["start"] == start
    assert result["attention"][-1]["weights"] == pytest.approx(
        slow_window(pipe, messages[start:])[1][-1].tolist(), abs=1e-4
    )
    assert len(result["attention"]) == (4 if layout == "window" else 11)
    if layout != "utterance":
        assert len(result["pooling_weights"]) == len(result["attention"])
        assert sum(result["pooling_weights"]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("length", "spans"), [(3, [(0, 3)]), (10, [(0, 10)]), (20, [(0, 10), (5, 15), (10, 20)]), (12, [(0, 10), (2, 12)])]
)
def test_sliding_windows_end_with_the_last_utterance(length, spans):
    assert [window[:2] for window in sliding_windows(length, 10, 5)] == spans


@given(st.integers(1, 200), st.integers(1, 20))
def test_causal_window_of_a_turn_holds_its_past_and_ignores_its_future(length, size):
    def starts(count):
        return [window.start for window in causal_windows(count, size) for _ in range(window.own_start, window.own_end)]

    assert starts(length) == starts(length + 37)[:length]
    assert all(min(turn, size // 2) <= turn - start < size for turn, start in enumerate(starts(length)))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"layout": "turn"}, "Choose from: conversation, utterance, window"),
        ({"window_stride": 11}, "from 1 to 10"),
    ],
)
def test_senseless_setting_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        HierUtteranceConfig(**settings)
