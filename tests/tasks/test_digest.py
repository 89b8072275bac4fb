"""The title and the open question of a thread."""

import pytest

from hier_hf.tasks.conversation_gnn.digest import digest


def thread(*lines):
    messages = [dict(zip(["speaker", "text"], line.split(": ", 1), strict=True)) for line in lines]
    [found] = digest(messages, [0] * len(messages))
    return found


@pytest.mark.parametrize(
    ("lines", "question"),
    [
        (["a: Morning. Who has the van keys?"], "Who has the van keys?"),
        (["a: anyone know the door code"], "anyone know the door code"),
        (["a: Who has the van keys?", "a: I need them by ten"], "Who has the van keys?"),
        (["a: Who has the van keys?", "b: no idea", "c: Which van is that?"], "Who has the van keys?"),
        (["a: Who has the van keys?", "b: Hung by the door", "a: Is the tank full?"], "Is the tank full?"),
        (["a: Who has the van keys?", "b: Hung by the door"], None),
        (["a: Who has the van keys?", "a: nvm, found them"], None),
        (["a: I renamed it to `is_empty?`", "b: really?"], None),
    ],
)
def test_question_is_open_until_someone_else_answers_or_its_asker_settles_it(lines, question):
    assert thread(*lines)["open_question"] == question


def test_title_is_the_telling_sentence_of_the_opening_and_is_cut_after_a_word():
    assert (
        thread("a: Hi all! The boiler leaks again.", "b: I will ring about the boiler")["title"]
        == "The boiler leaks again."
    )
    assert thread("a: " + "boiler " * 40)["title"] == " ".join(["boiler"] * 17)


def test_notice_is_in_no_thread():
    assert digest([{"text": "Ann joined", "role": "system", "time": 1}], [0]) == []


def test_title_names_its_subject_and_not_a_pronoun():
    [line] = digest([{"text": "Is the wifi down for anyone else? It drops every few minutes."}], [0])
    assert line["title"] == "Is the wifi down for anyone else?"
