"""What the model is shown: times, names, edges and pair features."""

import math

import pytest
import torch

from hier_hf import InputError
from hier_hf.models.conversation_gnn.pair_features import Pairs, count_pair_features
from hier_hf.models.conversation_gnn.turns import Clock

from .channels import channel, small_pipeline

TALK = [
    {"speaker": "zorblat_7", "text": "my laptop is broken"},
    {"speaker": "quix", "text": "anyone for tea"},
    {"speaker": "vex", "text": "zorblat: since when?"},
    {"speaker": "zorblat_7", "text": "since monday @vex"},
    {"speaker": "quix", "text": "I have a spare laptop"},
    {"speaker": "vex", "text": "zorblat_7, ask quix"},
]


@pytest.fixture(scope="module")
def processor(backbone):
    return small_pipeline(backbone, window=5).processor


@pytest.mark.parametrize(
    ("times", "elapsed"),
    [
        ([None, None], [math.nan, math.nan]),
        (["23:58", None, "00:03", "00:03"], [0, 0, 300, 300]),
        (["12:59", "01:01"], [0, 120]),
        (["10:05", "10:04", "10:06"], [0, 0, 120]),
        (["11:59 PM", "12:01 am"], [0, 120]),
        (["09:00:50", "09:01:05"], [0, 15]),
        (["2024-03-31 23:59:30", "2024-04-02 00:00:00"], [0, 86_430]),
        (["2024-03-31T12:00:00+02:00", "2024-03-31T10:01:00Z"], [0, 60]),
        (["2024/03/25 14:05", "25.03.2024 14:06:00", "25 Mar 2024 14:08"], [0, 60, 180]),
        ([1700000000, "1700000090.000200", 1700000100000], [0, 90, 100]),
    ],
)
def test_gaps_are_right_and_never_negative(times, elapsed):
    assert list(map(Clock(resolution=1).elapsed, times)) == pytest.approx(elapsed, nan_ok=True)


def test_ambiguous_date_is_refused(processor):
    with pytest.raises(InputError, match='message 0: the time "01/02/2024 10:00" cannot be read'):
        processor([{"text": "hi", "time": "01/02/2024 10:00"}])


def test_edges_come_from_what_can_be_seen(processor):
    edges = processor(TALK)["edges"][0]
    found = {
        name: [(later, later - distance) for later, distance in edges[..., kind].nonzero().tolist()]
        for kind, name in enumerate(processor.edge_types)
    }
    assert found == {
        "temporal": [(1, 0), (2, 1), (3, 2), (4, 3), (5, 4)],
        "topic": [(2, 0), (3, 2), (4, 0), (5, 4), (5, 3)],
        "continuation": [(3, 0), (4, 1), (5, 2)],
        "clarification": [(2, 1)],
    }


def test_name_becomes_one_token_but_a_word_that_is_a_name_stays_a_word(processor):
    messages = [{"speaker": "battery", "text": "hi"}, {"speaker": "quix", "text": "battery: the battery is great"}]
    [example] = processor.encode([processor.check(messages)])
    assert processor.tokenizer.decode(example.turns[1].ids) == "[CLS] [MASK] : the battery is great [SEP]"


def test_counts_over_the_band_equal_plain_loops(processor):
    turns = processor.encode([processor.check(channel(30))])[0].turns
    pairs = Pairs(turns, 0, 5)
    addressees = pairs.sides(pairs.named[:, 0])[1]
    for i, d in zip(*pairs.is_earlier.nonzero(), strict=True):
        later, earlier, between, window = turns[i], turns[i - d], turns[i - d + 1 : i], turns[max(0, i - 5) : i]
        assert pairs.their_later_messages[i, d] == sum(turn.speaker == earlier.speaker for turn in between)
        assert pairs.between(pairs.same_speaker)[i, d] == sum(turn.speaker == later.speaker for turn in between)
        assert pairs.by_their_speaker(pairs.names_me)[i, d] == sum(
            turn.speaker == earlier.speaker and later.speaker in turn.named for turn in window
        )
        assert pairs.about_their_speaker(addressees, pairs.exists, only_between=True)[i, d] == sum(
            turn.named[:1] == [earlier.speaker] for turn in between
        )
        assert pairs.in_common("words")[i, d] == len(later.words & earlier.words)


def test_long_log_has_the_same_features_wherever_it_is_cut(processor):
    messages = channel(1100)
    whole, tail = (processor([{**m, "links": None} for m in part]) for part in (messages, messages[1000:]))
    assert whole["pair_features"].shape[-1] == count_pair_features(long_gaps=True)
    assert torch.equal(whole["pair_features"][0, 1020:], tail["pair_features"][0, 20:])


def test_each_pair_feature_has_a_name_that_says_what_it_marks(processor):
    names, features = processor.pair_feature_names, processor([{"messages": TALK}])["pair_features"][0]
    assert len(set(names)) == len(names) == count_pair_features(long_gaps=True)
    assert features[..., names.index("same speaker")].nonzero().tolist() == [[3, 3], [4, 3], [5, 3]]
    assert features[2, :, names.index("I name them")].nonzero().tolist() == [[2]]
