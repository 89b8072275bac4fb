"""Each step of the model against a slow, obvious version."""

import itertools
import math

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from hier_hf import HAGMoEConfig, HAGMoEModel, InputError
from hier_hf.models.hag_moe.experts import EXPERTS, balance_loss, expert_overlap
from hier_hf.models.hag_moe.fusion import FUSIONS

from ...backbones import KINDS, WIDTH
from ...support import start, with_large_head_weights

GROUPS = ["negative", "neutral", "positive"]
REVIEW = {
    "text": "Great screen, awful battery life.",
    "aspects": [{"term": "screen", "label": "positive"}, {"term": "battery life", "label": "negative"}],
}


def slow_fusion(name, layer, s, a, o):
    if name == "concat":
        return layer.project(torch.cat([s, a, o]))
    if name == "additive":
        return s + a + o
    if name == "multiplicative":
        return a * (1 + layer.sentence_scale(s)) * (1 + layer.opinion_scale(o))
    if name == "cross_attention":
        weights = torch.stack([layer.query(a) @ layer.key(x) / math.sqrt(WIDTH) for x in (s, a, o)]).softmax(0)
        return a + sum(weight * layer.value(x) for weight, x in zip(weights, (s, a, o), strict=True))
    if name == "bilinear":
        left, right = layer.aspect_factor(a), layer.context_factor(torch.cat([s, o]))
        return a + layer.project.bias + sum(layer.project.weight[:, r] * left[r] * right[r] for r in range(len(left)))
    if name == "gated":
        gates = layer.gate(torch.cat([s, a, o])).sigmoid().split(WIDTH)
        return gates[0] * s + gates[1] * a + gates[2] * o
    weights = layer.select(torch.cat([s, a, o])).softmax(0)
    members = zip(weights, FUSIONS, layer.fusions, strict=True)
    return sum(weight * slow_fusion(member, part, s, a, o) for weight, member, part in members)


def slow_expert(model, index, f):
    bank = model.experts.bank
    if model.config.expert_type == "shift":
        return bank.shift[index]
    inner = bank.first[index] @ f
    return bank.second[index] @ (functional.gelu(inner) if model.config.expert_type == "ffn" else inner)


def slow_aspect(model, tokenizer, text, term):
    """The logits of one aspect, its group probabilities, and its experts' probabilities and outputs."""
    config, encoding = model.config, tokenizer(text, return_offsets_mapping=True)
    H = model.backbone(torch.tensor([encoding["input_ids"]])).last_hidden_state[0]
    first, last = text.index(term), text.index(term) + len(term)
    span = [k for k, (left, right) in enumerate(encoding["offset_mapping"]) if left < last and right > first]
    s, a = H[0], H[span].mean(0)
    others = [k for k in range(1, len(H) - 1) if k not in span]
    weights = torch.stack([(model.opinion_query.weight.T @ H[k]) @ a / math.sqrt(WIDTH) for k in others]).softmax(0)
    o = sum(weight * H[k] for weight, k in zip(weights, others, strict=True))
    f = slow_fusion(config.fusion, model.fusion, s, a, o)
    if config.mode == "base":
        return model.classifier(f), None, None, None

    count, groups = config.experts_per_group, model.group_router.score(f).softmax(0)
    scores = model.expert_router.score(model.expert_router.condition(torch.cat([f, a])))
    experts = [(scores[g * count : (g + 1) * count] / config.router_temperature).softmax(0) for g in range(3)]
    outputs = [[slow_expert(model, g * count + e, f) for e in range(count)] for g in range(3)]
    m = sum(groups[g] * experts[g][e] * outputs[g][e] for g in range(3) for e in range(count))
    return model.classifier(f + m if config.merge == "residual" else m), groups, experts, outputs


SETTINGS = [
    *({"fusion": name} for name in [*FUSIONS, "selector"]),
    *({"expert_type": name, "merge": merge} for name in EXPERTS for merge in ("residual", "replace")),
    {"router_temperature": 0.3, "experts_per_group": 2},
    {"mode": "base"},
]


@pytest.mark.parametrize(("kind", "settings"), [("bert", s) for s in SETTINGS] + [(k, {}) for k in KINDS[1:]], ids=str)
def test_logits_follow_the_equations_and_reach_every_parameter(backbones, kind, settings):
    model, processor = start(HAGMoEModel, backbones(kind), **settings)
    outputs = with_large_head_weights(model)(**processor(REVIEW))
    expected = [slow_aspect(model, processor.tokenizer, REVIEW["text"], a["term"])[0] for a in REVIEW["aspects"]]
    assert_close(outputs.logits[0], torch.stack(expected), atol=2e-4, rtol=1e-4)
    outputs.loss.backward()
    assert [name for name, parameter in model.named_parameters() if parameter.grad is None] == []


@pytest.mark.parametrize("labels", [GROUPS, ["positive", "negative", "neutral"], ["positive", "negative"]])
@pytest.mark.parametrize("gamma", [0, 2])
def test_loss_terms_follow_the_equations_whatever_the_order_of_labels(backbone, labels, gamma):
    model, processor = start(HAGMoEModel, backbone, labels=labels, loss="focal" if gamma else "cross_entropy")
    terms = with_large_head_weights(model)(**processor(REVIEW)).loss_terms
    slow = [slow_aspect(model, processor.tokenizer, REVIEW["text"], a["term"]) for a in REVIEW["aspects"]]

    sentiment = group = diversity = balance = 0
    for aspect, (logits, groups, _, outputs) in zip(REVIEW["aspects"], slow, strict=True):
        right = logits.softmax(0)[labels.index(aspect["label"])]
        sentiment -= (1 - right) ** gamma * right.log() / 2
        group -= groups[GROUPS.index(aspect["label"])].log() / 2
        pairs = [pair for members in outputs for pair in itertools.combinations(members, 2)]
        diversity += sum(functional.cosine_similarity(*pair, dim=0) ** 2 for pair in pairs) / len(pairs) / 2
    for g in range(3):
        use = sum(groups[g] * experts[g] for _, groups, experts, _ in slow) / sum(groups[g] for _, groups, _, _ in slow)
        balance += (4 * (use**2).sum() - 1) / 3

    expected = {"sentiment": sentiment, "group": 0.5 * group, "balance": 0.01 * balance, "diversity": 0.1 * diversity}
    assert_close({name: terms[name] for name in expected}, expected, atol=1e-5, rtol=1e-3)


def test_balance_is_zero_for_even_use_and_largest_for_collapse():
    groups, one_each = torch.full((4, 3), 1 / 3), torch.eye(4)[:, None].expand(4, 3, 4)
    assert balance_loss(groups, one_each).item() == pytest.approx(0)
    assert balance_loss(groups, one_each[:1].expand(4, 3, 4)).item() == pytest.approx(3)


def test_balance_cannot_be_lowered_by_routing_to_another_polarity():
    groups, experts = torch.rand(4, 3, requires_grad=True), torch.rand(4, 3, 4, requires_grad=True)
    balance_loss(groups, experts).backward()
    assert groups.grad is None
    assert experts.grad.any()


def test_overlap_is_zero_for_orthogonal_experts_and_one_for_equal_ones():
    assert expert_overlap(torch.eye(4).expand(1, 3, 4, 4)).item() == 0
    assert expert_overlap(torch.ones(1, 3, 4, 4)).item() == pytest.approx(1)


def test_one_groups_experts_can_be_routed_alone(backbone):
    model, condition = start(HAGMoEModel, backbone)[0], torch.randn(5, WIDTH)
    assert_close(model.route_expert(condition, 2), model.route_expert(condition)[:, 2])
    assert_close(model.route_expert(condition, 2).sum(-1), torch.ones(5))


def test_no_expert_setting_changes_the_base_mode(backbone):
    outputs = []
    for settings in [{}, {"merge": "replace", "expert_type": "shift", "experts_per_group": 7, "group_loss_weight": 9}]:
        torch.manual_seed(0)
        model, processor = start(HAGMoEModel, backbone, mode="base", **settings)
        outputs.append(model(**processor(REVIEW)))
    assert torch.equal(outputs[0].logits, outputs[1].logits)
    assert outputs[0].loss == outputs[1].loss
    assert list(outputs[1].loss_terms) == ["sentiment", "tagging"]


@pytest.mark.parametrize("kind", KINDS)
def test_sentence_pair_input_is_the_tokenizers_own(backbones, kind):
    model, processor = start(HAGMoEModel, backbones(kind), sentence_pair=True)
    batch = processor({"text": "Great screen, awful battery.", "aspects": ["Great", "battery"]})
    pair = processor.tokenizer("Great screen, awful battery.", "Great", return_token_type_ids=True)
    real = batch["attention_mask"][0, 0].bool()
    assert batch["input_ids"][0, 0, real].tolist() == pair["input_ids"]
    assert batch["token_type_ids"][0, 0, real].tolist() == pair["token_type_ids"]
    assert batch["text_mask"][0, 0, real].tolist() == [int(side == 0) for side in pair.sequence_ids()]

    types = {"token_type_ids": torch.tensor([pair["token_type_ids"]])} if kind == "bert" else {}
    expected = model.backbone(torch.tensor([pair["input_ids"]]), **types).last_hidden_state[0]
    states = model.encode(batch["input_ids"], batch["attention_mask"], batch["token_type_ids"])
    assert_close(states[0, 0, real], expected, atol=1e-4, rtol=0)
    assert model(**batch).logits.shape == (1, 2, 3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fusion": "gatde"}, 'Did you mean "gated"'),
        ({"mode": "none"}, "mode cannot be"),
        ({"experts_per_group": 0}, "at least 1"),
        ({"experts_per_group": "four"}, "type int"),
        ({"labels": ["good", "bad"]}, "a label cannot be"),
        ({"sentence_pair": True, "find_aspects": True}, "find_aspects=false"),
        ({"class_weights": {"positve": 2}}, 'Did you mean "positive"'),
    ],
)
def test_senseless_setting_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        HAGMoEConfig(**settings)
