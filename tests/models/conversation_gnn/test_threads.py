"""The gated scorer, its threads, and the options around it."""

import math
from random import Random

import pytest
import torch
from torch.testing import assert_close

from hier_hf import ConversationGNNConfig, ConversationGNNModel, InputError
from hier_hf.models.conversation_gnn import graph as cross_attention
from hier_hf.models.conversation_gnn import objectives
from hier_hf.models.conversation_gnn.graph import GraphState
from hier_hf.models.conversation_gnn.results import likeliest_thread
from hier_hf.models.conversation_gnn.scorers import ThreadContext
from hier_hf.models.conversation_gnn.turns import find_entities
from hier_hf.tasks.conversation_gnn.augmentation import plainer_chats

from .channels import channel, small_pipeline, without


def band_of(parents, size=4):
    return torch.eye(size)[[index - parent for index, parent in enumerate(parents)]]


def test_certain_links_give_the_threads_replies_and_parents_of_each_candidate():
    links = band_of([0, 0, 2, 1, 2], size=5)
    context, odds = ThreadContext(4)(torch.zeros(5, 5, 8), links, GraphState())
    assert odds[4].sigmoid().round().tolist() == [1, 0, 1, 0, 0]
    assert odds[3].sigmoid().round().tolist() == [1, 0, 1, 1, 0]
    replies, parents, later, earlier = context[4, 1:, 9:40:10].sinh().round().T.tolist()
    # The candidates are messages 3, 2, 1 and 0. The message that is being scored counts in no sum.
    assert (replies, parents, later, earlier) == ([0, 0, 1, 1], [1, 0, 1, 0], [0, 0, 1, 2], [2, 0, 1, 0])


def test_doubt_about_a_parent_passes_down_the_thread():
    links = torch.tensor([[1, 0, 0], [0.25, 0.75, 0], [0.2, 0.8, 0]])
    _, odds = ThreadContext(4)(torch.zeros(3, 3, 8), links, GraphState())
    assert_close(odds[2, 1:].sigmoid(), torch.tensor([0.8, 0.8 * 0.75]))


def test_several_likely_parents_outvote_a_likelier_one():
    relevance = [1, 0.5, 0.5, 0.5]
    assert likeliest_thread([0, 0, 2], [0.05, 0.35, 0.3, 0.3], relevance, 0.3) == 0
    assert likeliest_thread([0, 0, 2], [0.05, 0.55, 0.2, 0.2], relevance, 0.3) == 2
    assert likeliest_thread([0, 0, 2], [0.7, 0.1, 0.1, 0.1], relevance, 0.3) == 3


def test_thread_loss_leaves_out_pairs_that_may_join_before_the_labels_start():
    links, candidates = band_of([0, 1, 0, 1, 4]).bool(), torch.arange(4) <= torch.arange(5)[:, None]
    links[:2] = False
    logits = torch.zeros(5, 4, requires_grad=True)
    loss = objectives.thread_loss(logits, links, torch.tensor([0, 1, 0, 1, 4]), candidates)
    loss.backward()
    assert loss.item() == pytest.approx(math.log(2))
    assert logits.grad.sign().tolist() == [[0] * 4, [0] * 4, [0, 0, -1, 0], [0, 0, -1, 0], [0, 1, 1, 0]]


def test_medium_negatives_come_from_the_most_similar_other_thread():
    threads = torch.tensor([0, 0, 2, 2, 4, 4])
    vectors = torch.tensor([[1.0, 0], [0, 1], [1, 0.1]]).repeat_interleave(2, 0)
    related = objectives.related_threads(vectors, threads)
    assert related.tolist() == [4, 4, 4, 4, 0, 0]
    links, candidates = band_of([0, 0, 2, 2, 4, 4]).bool(), torch.arange(4) <= torch.arange(6)[:, None] % 2
    _, _, negatives, _ = objectives.draw_examples(links, threads, candidates, [0, 40, 0], None, related)
    assert [row.unique().tolist() for row in negatives] == [[4, 5], [4, 5], [0, 1]]
    assert objectives.related_threads(vectors, threads * 0).tolist() == [-1] * 6


def test_output_has_a_sigmoid_relevance_and_the_ranking(backbone):
    pipe, messages = small_pipeline(backbone), without(channel(9), "links")
    outputs, parents = pipe.model(**pipe.processor(messages)), pipe(messages)["messages"][8]["parents"]
    assert ((outputs.relevance >= 0) & (outputs.relevance <= 1)).all()
    assert outputs.relevance[0, 1, 2:].sum() == 0
    assert torch.equal(outputs.logits.gather(-1, outputs.ranking), outputs.logits.sort(descending=True).values)
    assert max(parents, key=lambda parent: parent["score"])["index"] == 8 - outputs.ranking[0, 8, 0]


def test_without_pair_features_distance_and_the_ranking_head_still_count(backbone):
    pipe = small_pipeline(backbone, pair_features=False)
    loss = pipe.model(**pipe.processor(channel(9))).loss_terms["relevance"]
    parts = [pipe.model.scorer.distances, pipe.model.place_embeddings, pipe.model.ranking_head]
    assert all(gradient.abs().sum() > 0 for gradient in torch.autograd.grad(loss, [part.weight for part in parts]))


def test_easy_message_stops_after_the_features(backbone):
    pipe, scored = small_pipeline(backbone), []
    pipe.model.scorer.threads.register_forward_hook(lambda _, inputs, output: scored.append(len(output)))
    batch, logits = pipe.processor(without(channel(20), "links")), []
    for confidence in (None, 0.6, 0.01):
        pipe.model.config.exit_confidence = confidence
        logits.append(pipe.model(**batch).logits[0])
    assert scored[0] > scored[1] > scored[2] == 0
    is_easy = logits[2].softmax(-1).amax(-1) >= 0.6
    assert_close(logits[1][is_easy], logits[2][is_easy])
    assert not torch.allclose(logits[0][is_easy], logits[2][is_easy])


def test_pretrained_encoder_reads_a_message_without_its_addressee(backbone):
    pipe = small_pipeline(backbone, message_encoder="pretrained")
    messages = [{"speaker": "quix", "text": "the food"}, {"speaker": "zorblat", "text": "quix: the food"}]
    first, second = pipe.model(**pipe.processor(messages)).meanings[0]
    alone = (
        pipe.model.backbone(**pipe.processor.tokenizer("the food", return_tensors="pt")).last_hidden_state[0].mean(0)
    )
    assert_close(first, second)
    assert_close(first, alone / alone.norm())


def test_no_row_of_cross_attention_is_masked_whole(backbone, monkeypatch):
    pipe, attend = small_pipeline(backbone), torch.nn.functional.scaled_dot_product_attention
    batch = pipe.processor([channel(5), channel(3)])
    expected = pipe.model(**batch).logits

    def plain_softmax(queries, keys, values, bias):
        return attend(queries, keys, values, bias) + 0 * bias.softmax(-1).sum(-1, keepdim=True)

    monkeypatch.setattr(cross_attention.functional, "scaled_dot_product_attention", plain_softmax)
    assert_close(pipe.model(**batch).logits, expected)


def test_cross_attention_is_computed_again_under_checkpointing(backbone):
    pipe, calls = small_pipeline(backbone), []
    pipe.model.cross_attention.query.register_forward_pre_hook(lambda *_: calls.append(1))
    pipe.model.train().gradient_checkpointing_enable()
    pipe.model(**pipe.processor(channel(5))).loss.backward()
    assert len(calls) == 2


def test_parse_joins_words_only_where_it_is_asked_for(backbone):
    plain = [{"text": "tea"}, {"text": "the food it was great"}]
    parsed = [plain[0], plain[1] | {"dependencies": [[4, 16], [16, 16]]}]
    pipe = small_pipeline(backbone, dependency_edges=True)
    assert pipe.processor(parsed)["head_offsets"].tolist() == [[0, 0, 0, 0, 0, 3, 0, 0, 0, 0]]
    assert pipe(parsed, explain=True) != pipe(plain, explain=True)
    pipe = small_pipeline(backbone)
    assert pipe(parsed, explain=True) == pipe(plain, explain=True)


@pytest.mark.parametrize(
    ("text", "entities"),
    [
        ("Try Redis. It works, and I like it", {"redis"}),
        ("GRUB fails on sda1, see #14 and /etc/app.conf", {"grub", "sda1", "#14", "etc/app.conf"}),
        ("Well, it is 5 or 6 by 3pm, e.g. a well-known time", set()),
    ],
)
def test_entities_are_found_by_their_spelling(text, entities):
    assert find_entities(text, []) == entities


def test_entity_is_followed_as_an_edge_and_in_the_explanation(backbone):
    pipe = small_pipeline(backbone, edge_types=["entity"])
    last = pipe(["we use Redis", "tea", "is Redis down", "restart Redis"], explain=True)["messages"][3]
    assert last["edges"] == [{"index": 2, "type": "entity"}, {"index": 0, "type": "entity"}]
    assert last["entities"] == [{"text": "redis", "messages": [2, 0]}]


@pytest.mark.parametrize(
    "settings",
    [
        {"exit_confidence": 0.9, "scorer": "joint"},
        {"message_encoder": "pretrained", "dependency_edges": True},
        {"history_weights": {"x": 1}},
    ],
)
def test_option_that_would_do_nothing_is_refused(settings):
    with pytest.raises(InputError):
        ConversationGNNModel(ConversationGNNConfig(**settings))


def test_plainer_chats_keep_their_links_and_lose_mentions_times_and_speakers():
    messages = [message | {"text": f"{message['text']} {index}"} for index, message in enumerate(channel(200))]
    chats = [chat["messages"] for seed in range(9) for chat in plainer_chats({"messages": messages}, Random(seed))]
    for chat in chats:
        origins = [int(message["text"].split()[-1]) for message in chat]
        assert [[origins[link] for link in m["links"]] for m in chat] == [messages[at]["links"] for at in origins]
    assert {"time" in chat[0] for chat in chats} == {"speaker" in chat[0] for chat in chats} == {True, False}
    assert {any(":" in message["text"] for message in chat) for chat in chats if len(chat) > 9} == {True, False}
