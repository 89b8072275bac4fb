"""An ensemble listens to every member, whatever the task decides."""

import pytest

from hier_hf.tasks import TASKS

from ..support import assert_same


def ensemble(architecture, record, results, **settings):
    task = TASKS[architecture]
    return task.ensemble(record, results, task.config_class(**settings))


def test_classes_are_decided_by_mean_probability():
    members = [
        {"id": 4, "messages": [{"label": "a", "score": 0.6, "scores": {"a": 0.6, "b": 0.4}}]},
        {"id": 4, "messages": [{"label": "b", "score": 0.9, "scores": {"b": 0.9, "a": 0.1}}]},
    ]
    merged = ensemble("hier-utterance", {"messages": [{"text": "Hi"}]}, members)
    assert_same(merged, {"id": 4, "messages": [{"label": "b", "score": 0.65, "scores": {"a": 0.35, "b": 0.65}}]})
    assert members[0]["messages"][0]["label"] == "a"


def test_numbers_are_averaged():
    members = [{"label": 1.0}, {"label": 2.0}, {"label": 6.0}]
    assert ensemble("hier-document", {"text": "Hi"}, members, problem_type="regression") == {"label": 3.0}


def test_several_labels_stay_a_list():
    members = [
        {"label": ["a"], "scores": {"a": 0.9, "b": 0.4, "c": 0.1}},
        {"label": ["b", "c"], "scores": {"a": 0.3, "b": 0.8, "c": 0.6}},
    ]
    settings = {"problem_type": "multi_label_classification", "labels": ["a", "b", "c"]}
    merged = ensemble("hier-document", {"text": "Hi"}, members, **settings)
    assert_same(merged, {"label": ["a", "b"], "scores": {"a": 0.6, "b": 0.6, "c": 0.35}})


def test_links_are_ranked_by_mean_score_and_threads_follow():
    def member(to_first):
        parents = [{"index": 0, "score": to_first}, {"index": 1, "score": 1 - to_first}]
        second = {"parents": sorted(parents, key=lambda parent: -parent["score"]), "thread": int(to_first < 0.5)}
        return {"messages": [{"parents": [{"index": 0, "score": 1.0}], "thread": 0}, second]}

    record = {"messages": [{"text": "Hi"}, {"text": "Lunch?"}]}
    assert_same(ensemble("conversation-gnn", record, [member(0.6), member(0.1), member(0.2)]), member(0.3))


def test_answers_that_agree_add_up():
    members = [
        {"answer": "Alderby", "score": 0.7, "supporting_facts": [["Town", 0]]},
        {"answer": "the Wend", "score": 0.5, "supporting_facts": [["River", 0]]},
        {"answer": "Wend", "score": 0.4, "supporting_facts": [["River", 0]]},
    ]
    merged = ensemble("hier-document-qa", {"question": "Which river?"}, members)
    assert merged == {"answer": "the Wend", "score": pytest.approx(0.3), "supporting_facts": [["River", 0]]}


def test_summary_is_the_one_most_like_the_others():
    members = [{"summary_text": text} for text in ("Cats purr.", "Shade slows basil.", "Shade slows growth.")]
    assert ensemble("section-led", {}, members) == {"summary_text": "Shade slows basil."}
