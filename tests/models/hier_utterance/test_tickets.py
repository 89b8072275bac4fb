"""The outcome, the reason and the marks of a source, against slow and obvious versions."""

import math

import pytest
import torch

from hier_hf import InputError
from hier_hf.models.hier_utterance.tickets import outcome_loss

from ...support import assert_same
from .conversations import chat, small_pipeline

TICKETS = {"layout": "utterance", "causal": True, "outcomes": ["resolved", "unknown", "unresolved"]}
TICKETS |= {"problem_type": "multi_label_classification", "labels": ["x", "y", "upset"]}


def plain(turns, seed=0):
    return [{key: message[key] for key in ("text", "speaker")} for message in chat(turns, seed)]


def test_outcome_loss_is_that_of_one_softmax_over_turns_and_outcomes():
    logits, evidence = torch.randn(3, 4, 2), torch.tensor([[0, 1, 0, 1], [0, 0, 0, 0], [1, 0, 0, 0]]).bool()
    chances = logits.exp() / logits.exp().sum((1, 2), keepdim=True)
    expected = -(math.log(chances[0, 1, 1] + chances[0, 3, 1]) + math.log(chances[1, :, 0].sum())) / 2
    assert outcome_loss(logits, torch.tensor([1, 0, -100]), evidence).item() == pytest.approx(expected)


def test_ticket_quotes_its_turns_and_is_the_same_beside_a_longer_chat(backbone):
    pipe, chats = small_pipeline(backbone, **TICKETS), [plain(turns, turns) for turns in (1, 5, 9, 20)]
    for messages, ticket in zip(chats, pipe(chats), strict=True):
        assert_same(pipe(messages), ticket)
        assert ticket["reason"] == ("" if ticket["reason_turn"] is None else messages[ticket["reason_turn"]]["text"])
        assert all(quote["text"] == messages[quote["turn"]]["text"] for quote in ticket["evidence"])
        assert ticket["outcome"] == max(ticket["outcome_scores"], key=ticket["outcome_scores"].get)
        assert ticket["upset"] == any("upset" in turn["label"] for turn in ticket["messages"])
        assert [quote["shows"] for quote in ticket["evidence"]] == ["outcome", *["upset"] * ticket["upset"]]


def test_label_that_a_turn_does_not_mark_gets_no_gradient(backbone):
    pipe = small_pipeline(backbone, **TICKETS)
    pipe.model(**pipe.processor([[{"text": "tea", "label": ["upset"], "marks": ["y"]}]])).loss.backward()
    assert pipe.model.classifier.bias.grad.sign().tolist() == [0, 1, -1]


@pytest.mark.parametrize(("flags", "target"), [([False, True], 2), ([False, False], 0), ([None, False], -100)])
def test_no_reason_is_taught_only_where_every_turn_says_so(backbone, flags, target):
    record = {"outcome": "unknown", "messages": [{"text": "tea", "is_reason": flag} for flag in flags]}
    assert small_pipeline(backbone, **TICKETS).processor([record])["reasons"].tolist() == [target]


def test_outcome_that_both_models_have_keeps_its_weights(backbone):
    start = small_pipeline(backbone, **TICKETS).model
    model = small_pipeline(backbone, **TICKETS | {"outcomes": ["refunded", "unresolved"]}).model
    old = start.outcome_head.classes.weight
    assert torch.equal(
        model.inherited_weights(start)["outcome_head.classes.weight"], torch.stack([old.mean(0), old[2]])
    )


def test_categories_need_a_model_that_gives_tickets(backbone):
    with pytest.raises(InputError, match="categories are for the reasons of tickets"):
        small_pipeline(backbone)(plain(2), categories="price")
