"""The document models against slow, obvious versions."""

import math

import pytest
import torch
from torch.nn import functional
from transformers import AutoConfig, AutoModel

from hier_hf import (
    HierDocumentConfig,
    HierDocumentForQuestionAnswering,
    HierDocumentModel,
    HierTrainer,
    HierTrainingArguments,
)
from hier_hf.models.hier_document.hierarchy import _GATE_PACE, _PLACE_PACE

from ...backbones import KINDS
from ...support import start, with_large_head_weights

PARAGRAPHS = [
    ["The food is great.", "The room is awful and the bed is hard."],
    ["Good view."],
    ["Bad.", "Slow.", "Ok."],
]
LONG = [[" ".join(["the screen is bright"] * 12)], ["Fine."]]


def window_states(model, processor, sentences):
    """Fill windows with whole sentences, and run each alone. Gives the token states of each sentence and window."""
    room, windows = processor.window_tokens - 2, [[]]
    for index, sentence in enumerate(sentences):
        ids = processor.tokenizer(" " + sentence, add_special_tokens=False)["input_ids"]
        while ids:
            piece, ids = ids[:room], ids[room:]
            if len(windows[-1]) + len(piece) > room:
                windows.append([])
            windows[-1] += [(index, token) for token in piece]
    by_sentence, by_window = [[] for _ in sentences], []
    for window in windows:
        ids = [processor.tokenizer.cls_token_id, *(token for _, token in window), processor.tokenizer.sep_token_id]
        by_window.append(model.backbone(torch.tensor([ids])).last_hidden_state[0, 1:-1])
        for (index, _), state in zip(window, by_window[-1], strict=True):
            by_sentence[index].append(state)
    return by_sentence, by_window


def position(table, place):
    return table.weight[min(place, len(table.weight) - 1)]


def project(layers, members):
    return layers[3](layers[1](layers[0](sum(members) / len(members))).relu())


def attend(level, vectors):
    states = torch.stack(vectors)
    attention = torch.nn.MultiheadAttention(states.shape[1], level.num_heads)
    attention.in_proj_weight, attention.in_proj_bias = level.query_key_value.weight, level.query_key_value.bias
    attention.out_proj = level.attention_output
    return list(level.norm(states + attention(states, states, states)[0]))


def slow_logits(model, processor, paragraphs):
    tokens = iter(window_states(model, processor, [s for paragraph in paragraphs for s in paragraph])[0])
    sentences = []
    for paragraph in paragraphs:
        for place in range(len(paragraph)):
            states = [functional.gelu(s + position(model.token_positions, i)) for i, s in enumerate(next(tokens))]
            level = model.sentence_level
            sentences.append(project(level.projection, states) + position(level.positions, place))
    sentences, vectors = iter(attend(model.sentence_level, sentences)), []
    for place, paragraph in enumerate(paragraphs):
        level = model.paragraph_level
        pooled = project(level.projection, [next(sentences) for _ in paragraph])
        vectors.append(pooled + position(level.positions, place) + position(model.document_positions, 0))
    return model.classifier(project(model.document_level, attend(model.paragraph_level, vectors)))


@pytest.mark.parametrize("kind", KINDS)
def test_pooling_equals_a_plain_loop(backbones, kind):
    tables = {"token_positions": 6, "sentence_positions": 2, "paragraph_positions": 2, "gated_levels": False}
    model, processor = start(HierDocumentModel, backbones(kind), window_tokens=24, tokens_per_pass=50, **tables)
    logits = with_large_head_weights(model)(**processor([{"paragraphs": PARAGRAPHS}, {"paragraphs": LONG}])).logits
    expected = torch.stack([slow_logits(model, processor, paragraphs) for paragraphs in (PARAGRAPHS, LONG)])
    torch.testing.assert_close(logits, expected, atol=1e-4, rtol=0)


def scaled(vector):
    return vector / vector.square().mean().sqrt()


def slow_gated_vector(model, processor, paragraphs):
    def gated(level, given, made):
        return given + _GATE_PACE * model.gates[level].strength * made

    def level_of(name, means, places):
        level = getattr(model, f"{name}_level")
        made = attend(
            level, [project(level.projection, [mean]) + place for mean, place in zip(means, places, strict=True)]
        )
        return [gated(name, mean, level.widen(one)) for mean, one in zip(means, made, strict=True)]

    def weighted(pairs):
        return sum(weight * vector for weight, vector in pairs) / sum(weight for weight, _ in pairs)

    tokens = window_states(model, processor, [s for paragraph in paragraphs for s in paragraph])[0]
    means = [
        sum(gated("token", s, functional.gelu(s + position(model.token_positions, i))) for i, s in enumerate(own))
        / len(own)
        for own in tokens
    ]
    places = [position(model.sentence_level.positions, i) for paragraph in paragraphs for i in range(len(paragraph))]
    pairs = []
    for index, vector in enumerate(level_of("sentence", means, places)):
        steps = [int(math.log2(count)) for count in (index + 1, len(means) - index)]
        logit = _PLACE_PACE * sum(model.salience.of_place[side, step] for side, step in enumerate(steps))
        logit = logit + _GATE_PACE * scaled(vector) @ model.salience.of_content
        pairs.append((len(tokens[index]) * (4 * (logit / 4).tanh()).exp(), vector))
    groups = [[pairs.pop(0) for _ in paragraph] for paragraph in paragraphs]
    first = position(model.document_positions, 0)
    places = [position(model.paragraph_level.positions, place) + first for place in range(len(groups))]
    vectors = level_of("paragraph", list(map(weighted, groups)), places)
    mean = weighted([(sum(weight for weight, _ in group), one) for group, one in zip(groups, vectors, strict=True)])
    return gated("document", mean, project(model.document_level, [mean]))


@pytest.mark.parametrize("level_width", [None, 8])
def test_gated_levels_equal_a_plain_loop(backbone, level_width):
    model, processor = start(HierDocumentModel, backbone, window_tokens=24, level_width=level_width)
    outputs = with_large_head_weights(model)(**processor([{"paragraphs": PARAGRAPHS}, {"paragraphs": LONG}]))
    vectors = [slow_gated_vector(model, processor, paragraphs) for paragraphs in (PARAGRAPHS, LONG)]
    torch.testing.assert_close(outputs.embeddings, functional.normalize(torch.stack(vectors)), atol=1e-5, rtol=0)
    torch.testing.assert_close(
        outputs.logits, model.classifier(torch.stack(list(map(scaled, vectors)))), atol=1e-4, rtol=0
    )


def test_new_model_starts_as_the_mean_of_all_its_tokens(backbone):
    model, processor = start(HierDocumentModel, backbone, window_tokens=24)
    _, windows = window_states(model, processor, [s for paragraph in LONG for s in paragraph])
    expected = functional.normalize(torch.cat(windows).mean(0), dim=0)
    torch.testing.assert_close(model(**processor({"paragraphs": LONG})).embeddings[0], expected)


def test_contrast_is_a_cross_entropy_both_ways_in_the_space_of_the_documents(backbone):
    model, processor = start(HierDocumentModel, backbone, contrastive=True)
    texts, queries = ["The food is great.\n\nGood view.", "Bad.", "Slow staff."], ["Food. Is it good?", "bad", "staff"]
    records = [{"text": text, "query": query} for text, query in zip(texts, queries, strict=True)]
    loss = with_large_head_weights(model)(**processor(records)).loss
    logits = 20 * model(**processor(queries)).embeddings @ model(**processor(texts)).embeddings.T
    torch.testing.assert_close(loss, -(logits.log_softmax(0).diag() + logits.log_softmax(1).diag()).mean() / 2)


def test_window_baseline_is_the_mean_of_window_means(backbone):
    model, processor = start(HierDocumentModel, backbone, window_tokens=16, aggregation="windows")
    _, windows = window_states(model, processor, [s for paragraph in PARAGRAPHS for s in paragraph])
    expected = with_large_head_weights(model).classifier(scaled(torch.stack([one.mean(0) for one in windows]).mean(0)))
    torch.testing.assert_close(model(**processor({"paragraphs": PARAGRAPHS})).logits[0], expected)
    assert list(model.parameter_counts()) == ["backbone", "classifier"]


@pytest.mark.parametrize("width", [384, 768])
def test_widths_follow_the_backbone_and_levels_are_a_small_share(width):
    sizes = {"hidden_size": width, "intermediate_size": 4 * width}
    with torch.device("meta"):
        model = HierDocumentModel(HierDocumentConfig(text_config=AutoConfig.for_model("roberta", **sizes)))
    assert model.sentence_level.projection[0].weight.shape == (width // 2, width)
    assert all(width in p.shape for name, p in model.named_parameters() if p.ndim > 1 and ".of_" not in name)
    if width == 768:
        counts = model.parameter_counts()
        assert sum(counts.values()) == pytest.approx(130e6, rel=0.02)
        assert 0.05 < 1 - counts["backbone"] / sum(counts.values()) < 0.1


def test_pooling_layers_start_kaiming_normal():
    text = AutoConfig.for_model("bert", hidden_size=384, num_hidden_layers=1, vocab_size=9, intermediate_size=8)
    model = HierDocumentModel(HierDocumentConfig(text_config=text))
    for layers in (model.sentence_level.projection, model.paragraph_level.projection, model.document_level):
        for linear in (layers[0], layers[3]):
            assert linear.weight.std().item() == pytest.approx(math.sqrt(2 / linear.out_features), rel=0.03)
            assert not linear.bias.any()


def test_three_learning_rates_and_the_long_warmup(backbone, tmp_path):
    model, processor = start(HierDocumentModel, backbone)
    rates = {"hierarchy": 5e-4, "head": 1e-3}
    arguments = HierTrainingArguments(str(tmp_path), learning_rate=2e-5, learning_rates=rates, long_warmup=True)
    trainer = HierTrainer(model, arguments, train_dataset=["a"] * 20_000, processing_class=processor)
    rate_of = {p: group["lr"] for group in trainer.create_optimizer().param_groups for p in group["params"]}
    parts = {
        name: {rate_of[p] for p in part.parameters()} for name, part in model.named_children() if name != "dropout"
    }
    assert (parts.pop("backbone"), parts.pop("classifier")) == ({2e-5}, {1e-3})
    assert list(parts.values()) == [{5e-4}] * 7
    assert trainer.args.warmup_steps == 2000


def test_several_labels_use_binary_cross_entropy_and_pass_over_unlabelled_documents(backbone):
    model, processor = start(HierDocumentModel, backbone, problem_type="multi_label_classification", labels=["a", "b"])
    outputs = with_large_head_weights(model)(
        **processor([{"text": "Good.", "label": ["b"]}, {"text": "Bad.", "label": []}, "Ok."])
    )
    expected = functional.binary_cross_entropy_with_logits(outputs.logits[:2], torch.tensor([[0.0, 1], [0, 0]]))
    torch.testing.assert_close(outputs.loss, expected)


def test_regression_uses_the_squared_error_in_standard_units(backbone, tmp_path):
    model, processor = start(HierDocumentModel, backbone, problem_type="regression", target_mean=50, target_scale=10)
    batch = processor([{"text": "Good.", "label": -100}, "Ok."])
    model.classifier.weight.data[:], model.classifier.bias.data[:] = 0, 0.5
    outputs = model(**batch)
    assert outputs.logits[0, 0].item() == 55
    torch.testing.assert_close(outputs.loss, ((outputs.logits[0, 0] + 100) / 10) ** 2)
    model.save_pretrained(tmp_path)
    torch.testing.assert_close(AutoModel.from_pretrained(tmp_path)(**batch).loss, outputs.loss)


def test_answer_losses_are_the_three_stated(backbone):
    model, processor = start(HierDocumentForQuestionAnswering, backbone)
    context = [["A", ["The food is great.", "The room is great, great."]], ["B", ["No view."]]]
    batch = processor({"question": "How?", "context": context, "answer": "great", "supporting_facts": [["A", 1]]})
    outputs = with_large_head_weights(model)(**batch)
    mentions = (batch["input_ids"][0] == processor.tokenizer.convert_tokens_to_ids("great")).nonzero()[1:, 0]
    together = (outputs.start_logits[0].softmax(0)[mentions] * outputs.end_logits[0].softmax(0)[mentions]).sum()
    support = functional.binary_cross_entropy_with_logits(
        outputs.support_logits[0, [1, 2, 4]], torch.tensor([0.0, 1, 0])
    )
    expected = {
        "answer_type": -outputs.logits[0].log_softmax(0)[0],
        "span": -together.log() / 2,
        "support": 10 * support,
    }
    torch.testing.assert_close(outputs.loss_terms, expected)


TWO_CONTEXTS = {
    "question": "Is the food good?",
    "context": [{"title": "Food", "sentences": PARAGRAPHS[0]}, {"title": "View", "sentences": PARAGRAPHS[1]}],
}


def test_each_context_has_the_position_of_its_document(backbone):
    model, processor = start(HierDocumentForQuestionAnswering, backbone)
    with_large_head_weights(model)(**processor(TWO_CONTEXTS)).logits.sum().backward()
    assert model.document_positions.weight.grad.any(1).nonzero().flatten().tolist() == [0, 1]


def test_span_has_no_probability_on_the_question_or_on_special_tokens(backbone):
    model, processor = start(HierDocumentForQuestionAnswering, backbone)
    batch = processor(TWO_CONTEXTS)
    outputs = with_large_head_weights(model)(**batch)
    for logits in (outputs.start_logits, outputs.end_logits):
        assert torch.equal(logits.softmax(-1) > 0, batch["sentence_ids"] >= 0)
