"""A parent lies in its message's thread, long gaps are seen, and a long thread falls into its subjects."""

import random

import pytest

from hier_hf.models.conversation_gnn.subjects import subject_starts

from .channels import channel, small_pipeline, without

SUBJECTS = [
    ["budget", "cost", "euro", "price", "profit", "market", "sales", "cheap"],
    ["button", "screen", "colour", "rubber", "shape", "logo", "case", "yellow"],
    ["battery", "solar", "charge", "power", "kinetic", "cell", "energy", "dock"],
]


def meeting(subjects, turns=80):
    draw = random.Random(0)
    return [f"yeah so the {' '.join(draw.sample(words, 4))}" for words in subjects for _ in range(turns)]


def assert_parents_agree_with_threads(entries):
    for index, entry in enumerate(entries):
        parent = entry["parents"][0]["index"]
        assert entry["thread"] == entries[parent]["thread"]
        assert (parent == index) == (entry["thread"] == index)


def test_cuts_fall_where_the_words_change_and_nowhere_else():
    assert subject_starts(meeting(SUBJECTS), cost=13) == [80, 160]
    assert subject_starts(meeting(SUBJECTS[:1], 240), cost=13) == subject_starts(meeting(SUBJECTS, 3), cost=0) == []


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("top_k", [1, 5])
def test_first_parent_lies_in_the_messages_thread(backbone, seed, top_k):
    entries = small_pipeline(backbone)(without(channel(60, seed), "links"), top_k=top_k)["messages"]
    assert_parents_agree_with_threads(entries)


@pytest.mark.parametrize(("stated", "threads"), [(False, [0, 80, 160]), (True, [0])])
def test_meeting_falls_into_subjects_unless_its_replies_are_stated(backbone, monkeypatch, stated, threads):
    monkeypatch.setattr("hier_hf.models.conversation_gnn.results.likeliest_thread", lambda *_: 0)
    messages = [{"text": text} for text in meeting(SUBJECTS)]
    messages[41] |= {"known_links": [39]} if stated else {}
    entries = small_pipeline(backbone)(messages)["messages"]
    assert sorted({entry["thread"] for entry in entries}) == threads
    assert_parents_agree_with_threads(entries)


def test_gaps_of_hours_and_of_days_differ(backbone):
    processor = small_pipeline(backbone).processor
    times = ["2024-03-04 09:00", "2024-03-04 13:00", "2024-03-09 13:00"]
    features = processor([[{"text": "tea", "time": time} for time in times]])["pair_features"][0, :, 1]
    columns = [processor.pair_feature_names.index(f"hours apart >= {hours}") for hours in (3, 72)]
    assert features[:, columns].tolist() == [[False, False], [True, False], [True, True]]
