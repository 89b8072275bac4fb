"""Each stage and loss of the model against a slow, obvious version."""

import math

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from hier_hf import ConversationGNNConfig, ConversationGNNModel
from hier_hf.models.conversation_gnn import objectives
from hier_hf.models.conversation_gnn.scorers import antecedent_class
from hier_hf.models.conversation_gnn.turns import Kind

from .channels import channel, small_pipeline


def slow_graph_layer(layer, nodes, neighbours):
    """`neighbours[i]` maps each node that i attends to, to that edge's features."""
    conv, result = layer.attention, []
    projected = [conv.lin(node).view(conv.heads, -1) for node in nodes]
    for index, edges in enumerate(neighbours):
        scores = []
        for other, features in edges.items():
            score = (conv.att_src[0] * projected[other] + conv.att_dst[0] * projected[index]).sum(-1)
            if features is not None:
                score = score + (conv.att_edge[0] * conv.lin_edge(features).view(conv.heads, -1)).sum(-1)
            scores.append(functional.leaky_relu(score, 0.2))
        weights = torch.stack(scores).softmax(0)
        heads = sum(weight[:, None] * projected[other] for weight, other in zip(weights, edges, strict=True))
        result.append(
            layer.norm(layer.residual(nodes[index]) + layer.project(functional.elu(heads.flatten() + conv.bias)))
        )
    return torch.stack(result)


def slow_tokens(encoder, turn):
    count, ends = len(turn.ids), {0, len(turn.ids) - 1}
    content = {place for place, kind in enumerate(turn.kinds) if kind not in (Kind.SPECIAL, Kind.PUNCTUATION)}
    states = encoder.token_embeddings.weight[turn.ids] + encoder.position_embeddings.weight[:count]
    states = encoder.norm(states + encoder.role_embeddings.weight[turn.role])
    neighbours = [
        {j: None for j in range(count) if abs(i - j) <= 2 or ({i, j} & ends and {i, j} & content)} for i in range(count)
    ]
    for layer in encoder.layers:
        states = slow_graph_layer(layer, states, neighbours)
    return states


def slow_cross_attention(part, tokens, index, earlier, known):
    if not earlier:
        return part.norm(tokens[index])
    keys, values = part.key_value(torch.cat([tokens[other] for other in earlier])).chunk(2, -1)
    weights = torch.tensor([1.0 if other in known else 0.1 for other in earlier for _ in tokens[other]])
    heads = []
    for query, key, value in zip(
        *(x.chunk(part.num_heads, -1) for x in (part.query(tokens[index]), keys, values)), strict=True
    ):
        attention = (query @ key.T / math.sqrt(key.shape[1])).softmax(-1) * weights
        heads.append(attention / attention.sum(-1, keepdim=True) @ value)
    return part.norm(tokens[index] + part.project(torch.cat(heads, -1)))


def slow_model(pipe, messages):
    """The logits of each message by distance, and each message's tokens."""
    model, [example] = pipe.model, pipe.processor.encode([pipe.processor.check(messages)])
    batch, config = pipe.processor.collate([example]), pipe.model.config
    earlier = [list(range(max(0, index - config.window), index)) for index in range(len(messages))]
    known = [message.get("known_links", []) for message in messages]
    tokens = [slow_tokens(model.backbone, turn) for turn in example.turns]
    if config.cross_attention:
        tokens = [
            slow_cross_attention(model.cross_attention, tokens, i, earlier[i], known[i]) for i in range(len(tokens))
        ]

    vectors, neighbours = [], []
    for index, (states, turn) in enumerate(zip(tokens, example.turns, strict=True)):
        weights = (model.pooling.key(states) @ model.pooling.query(states.mean(0)) / config.message_width**0.5).softmax(
            0
        )
        vector = model.pooling.project(weights @ model.pooling.value(states)) + model.role_embeddings.weight[turn.role]
        vectors.append(model.message_norm(vector + model.position_embeddings.weight[turn.since_own.bit_length()]))
        types = {
            j: [*batch["edges"][0, index, index - j].tolist(), j in known[index]] for j in [*earlier[index], index]
        }
        neighbours.append(
            {j: torch.tensor([*t, math.log1p(index - j)]) for j, t in types.items() if any(t) or j == index}
        )
    for layer in model.message_layers:
        vectors = slow_graph_layer(layer, vectors, neighbours)

    def score(index, other):
        left, right = vectors[index], vectors[other]
        features = [batch["pair_features"][0, index, index - other]] if config.pair_features else []
        text = torch.cat([(left @ right)[None] / len(left), (left - right).abs(), left * right])
        return model.scorer.mlp(torch.cat([0.15 * text, *features]))

    return [torch.cat([score(i, j) for j in [i, *earlier[i][::-1]]]) for i in range(len(messages))], tokens


@pytest.mark.parametrize(
    "settings",
    [{}, {"head_width": 3, "tokens_per_pass": 20}, {"cross_attention": False}, {"pair_features": False}],
    ids=str,
)
def test_logits_and_relevance_loss_follow_the_equations(backbone, settings):
    pipe, messages = small_pipeline(backbone, scorer="joint", **settings), channel(40 if not settings else 9)
    messages[6]["known_links"], messages[7]["links"], messages[3]["role"] = [3], [4, 6], "system"
    outputs = pipe.model(**pipe.processor(messages), temperature=2.0, relevance_weight=1.5)
    expected = [logits / 2 for logits in slow_model(pipe, messages)[0]]
    for row, logits in zip(outputs.logits[0], expected, strict=True):
        assert_close(row[: len(logits)], logits, atol=2e-4, rtol=1e-4)
        assert row.softmax(0)[len(logits) :].sum() == 0

    divergences = [
        sum(
            math.log(1 / len(message["links"])) - expected[index].log_softmax(0)[index - link]
            for link in message["links"]
        )
        / len(message["links"])
        for index, message in enumerate(messages)
        if index != 6
    ]
    assert_close(outputs.loss_terms["relevance"], 1.5 * torch.stack(divergences).mean(), atol=2e-4, rtol=1e-4)


def test_reference_logits_and_loss_follow_the_equations(backbone):
    messages = [{"text": text} for text in ("the battery , great laptop", "was it great", "it was")]
    mentions = [{"message": 0, "start": 14, "end": 26}, {"message": 1, "start": 4, "end": 6}]
    pipe = small_pipeline(backbone, scorer="joint")
    outputs = pipe.model(**pipe.processor({"messages": messages, "coreference": [mentions]}))
    head, turns = pipe.model.reference_head, pipe.processor.encode([pipe.processor.check(messages)])[0].turns
    kinds = torch.tensor([kind for turn in turns for kind in turn.kinds])
    states = torch.cat(slow_model(pipe, messages)[1]) + 25 * head.kind_embeddings(kinds)

    # Tokens: [CLS] the battery , great laptop [SEP] [CLS] was it ...; "it" is token 9, and "great laptop" 4 to 6.
    start_query, end_query = head.query(states[9]).chunk(2)
    opening = head.border(torch.cat([states[3], states[4]])).chunk(2)[0] + head.distance_embeddings.weight[1]
    closing = head.border(torch.cat([states[5], states[6]])).chunk(2)[1] + head.length_embeddings.weight[1]
    first, second = outputs.reference_logits[0]
    assert_close(first[antecedent_class(5, 2)], start_query @ opening + end_query @ closing, atol=1e-3, rtol=1e-4)
    # No antecedent, 5 + 4 + 2 + 1 spans that start with a word of the first message, and "was".
    assert (first > -1e4).sum() == 1 + 12 + 1
    expected = -(first.log_softmax(0)[antecedent_class(5, 2)] + second.log_softmax(0)[0]) / 2
    assert_close(outputs.loss_terms["reference"], expected)


def test_losses_on_negatives_follow_their_equations():
    arguments = torch.tensor([0.5]), torch.tensor([[0.4, -0.2, 0.9]]), torch.tensor([[True, True, False]])
    contrastive = -math.log(math.exp(5) / (math.exp(5) + math.exp(4) + math.exp(-2)))
    assert objectives.contrastive_loss(*arguments).item() == pytest.approx(contrastive, rel=1e-5)
    ranking = (math.log(1 + math.exp(-0.1)) + math.log(1 + math.exp(-0.7))) / 2
    assert objectives.ranking_loss(*arguments).item() == pytest.approx(ranking, rel=1e-5)
    assert objectives.triplet_loss(*arguments).item() == pytest.approx(0.1 / 2, rel=1e-5)


def test_terms_on_negatives_have_their_weights(backbone):
    def terms(**weights):
        torch.manual_seed(0)
        pipe = small_pipeline(backbone, **weights)
        return pipe.model(**pipe.processor(channel(12))).loss_terms

    default, whole = terms(), terms(contrastive_weight=1, ranking_weight=1, triplet_weight=1, thread_weight=2)
    ratios = {name: (default[name] / whole[name]).item() for name in whole}
    assert ratios == pytest.approx(
        {"relevance": 1, "contrastive": 0.1, "ranking": 0.1, "triplet": 0.05, "stages": 1, "thread": 0.5}
    )


def test_negatives_are_four_hard_four_medium_and_two_easy():
    count, window = 300, 10
    threads, links = torch.arange(count) % 2, torch.zeros(count, window + 1, dtype=torch.bool)
    links[20:, 2] = True
    candidates = torch.arange(window + 1) <= torch.arange(count)[:, None]
    anchors, parents, negatives, holds = objectives.draw_examples(links, threads, candidates, [4, 4, 2], None)
    distances = anchors[:, None] - negatives
    assert (anchors.tolist(), (anchors - parents).unique().tolist()) == (list(range(20, count)), [2])
    assert distances[:, :4].unique().tolist() == [4, 6, 8, 10]
    assert distances[:, 4:8].unique().tolist() == [1, 3, 5, 7, 9]
    assert (distances[:, 8:].abs() > window).float().mean() > 0.8
    assert torch.equal(holds, (distances != 0) & (distances != 2))


@pytest.mark.parametrize(("head_width", "millions"), [(None, 11), (32, 9)])
def test_default_sizes_are_those_of_the_design(head_width, millions):
    model = ConversationGNNModel(ConversationGNNConfig(head_width=head_width, scorer="joint", long_gaps=False))
    assert model.num_parameters() // 1_000_000 == millions
    assert model.scorer.mlp[0].in_features == 387


@pytest.mark.parametrize("term", ["contrastive", "ranking", "triplet"])
def test_term_enters_the_loss_times_its_weight(backbone, monkeypatch, term):
    pipe = small_pipeline(backbone, **{f"{term}_weight": 0.25})
    monkeypatch.setattr(objectives, f"{term}_loss", lambda *_: torch.tensor(2.0))
    assert pipe.model(**pipe.processor(channel(12))).loss_terms[term] == 0.5


def test_message_whose_links_are_given_is_no_target(backbone):
    pipe = small_pipeline(backbone)
    batch = dict(pipe.processor(channel(12)))
    assert pipe.model(**batch).loss_terms["relevance"] > 0
    assert pipe.model(**batch | {"known_links": batch["labels"]}).loss_terms["relevance"] == 0
