import copy
from itertools import pairwise
from random import Random

import pytest

from hier_hf import HierUtteranceConfig
from hier_hf.models.common.errors import InputError
from hier_hf.tasks import TASKS
from hier_hf.tasks.hier_utterance.augmentation import UntidyChats, untidy_chat
from hier_hf.tasks.retyping import hasty_text

TASK = TASKS["hier-utterance"]
# No word is long enough for a slip, so that a turn can be known by its words.
TURNS = [
    ("Ann", "Hi. I need a bus to Rome.", ["goal"]),
    ("Bo", "When do you go?", ["asks"]),
    ("Ann", "At 7:30. Is it far?", ["asks", "informs"]),
    ("Bo", "It's not far.", ["informs"]),
    ("Ann", "Hm.", []),
    ("Bo", "Bye!", ["ends"]),
]
CHAT = {"messages": [{"role": role, "text": text, "label": label} for role, text, label in TURNS]}
COPIES = [untidy_chat(CHAT, Random(seed))["messages"] for seed in range(200)]


def words(text):
    return " ".join(text.lower().translate(str.maketrans("", "", ".?!'")).split())


def test_every_label_stays_with_the_words_that_earn_it():
    labels = {words(text): label for _, text, label in TURNS}
    labels |= {"hi": None, "i need a bus to rome": ["goal"], "at 7:30": None, "is it far": None}
    made = [(words(turn["text"]), turn.get("label")) for turns in COPIES for turn in turns]
    assert {text for text, _ in made} == labels.keys()
    assert all(label == labels[text] for text, label in made)


def test_copies_lose_their_speakers_change_them_start_late_and_come_in_bursts():
    speakers = [[turn.get("speaker") for turn in turns] for turns in COPIES]
    assert {frozenset(names) for names in speakers} >= {
        frozenset(names) for names in [[None], ["Ann", "Bo"], ["Ann", "Bo", "Bo 2"], ["Ann", "Ann 2", "Bo"]]
    }
    assert {names[0] for names in speakers} >= {"Ann", "Bo"}
    assert any(pair == ("Ann", "Ann") for names in speakers for pair in pairwise(names))
    whole = words(" ".join(text for _, text, _ in TURNS))
    assert all(whole.endswith(words(" ".join(turn["text"] for turn in turns))) for turns in COPIES)


def test_hasty_text_loses_marks_and_slips_but_keeps_numbers():
    made = {" ".join(hasty_text("Table, it's 7:30. $1,000.50?", Random(seed)).split()) for seed in range(400)}
    assert {"table its 7:30 $1,000.50", "TABLE, IT'S 7:30. $1,000.50"} <= made
    assert all("7:30" in text and text.endswith("$1,000.50") for text in made)
    firsts = {text.split()[0].lower().rstrip(",") for text in made}
    assert firsts == {"table", "tble", "tale", "tabe", "tbale", "talbe", "tabel"}


@pytest.mark.parametrize("text", ["", "?", "..."])
def test_text_of_marks_alone_is_kept(text):
    assert {hasty_text(text, Random(seed)) for seed in range(20)} == {text}


@pytest.mark.parametrize("layout", ["utterance", "window"])
def test_training_keeps_the_originals_and_adds_copies_that_have_a_target(layout):
    first_only = {"messages": [{"text": "a", "label": "x"}, *[{"text": "b"}] * (layout == "utterance")]}
    records = copy.deepcopy([CHAT, first_only])
    config = HierUtteranceConfig(layout=layout)
    made = UntidyChats(copies=20).apply(TASK, records, config, Random(0))
    assert made[:2] == [CHAT, first_only]
    assert 22 < len(made) <= 42
    assert all(TASK.targets_of(record, config) for record in made)
    assert UntidyChats().apply(TASK, records, config, Random(0)) == records


def test_copy_of_a_labelled_conversation_keeps_its_label_and_its_start():
    repeated = {"messages": [message | {"label": "x"} for message in CHAT["messages"]]}
    config = HierUtteranceConfig()
    made = UntidyChats(copies=30).apply(TASK, [repeated], config, Random(0))
    assert [TASK.targets_of(record, config) for record in made] == [["x"]] * 31
    assert all(record["messages"][0]["text"].lower().startswith("hi") for record in made)


def test_negative_copies_are_refused():
    with pytest.raises(InputError, match="copies"):
        UntidyChats(copies=-1)
