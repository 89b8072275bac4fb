import math

import pytest

from hier_hf import ConversationGNNConfig, ExactF1, LinkF1, OneToOne, VariationOfInformation
from hier_hf.data.io.reading import ReadContext
from hier_hf.tasks import TASKS

from ..support import reader

TASK, CONFIG = TASKS["conversation-gnn"], ConversationGNNConfig()
read = reader("conversation-gnn")


def figures(records, results):
    evaluation = TASK.evaluate(lambda _: results, records, CONFIG)
    return evaluation.n, {name: round(100 * score.value, 1) for name, score in evaluation.scores.items()}


def previous_message(record):
    """Each message links to the last one that is no system line, and a system line to itself."""
    results, last = [], None
    for index, message in enumerate(record["messages"]):
        is_system = message.get("role") == "system"
        results.append({"parents": [{"index": index if is_system or last is None else last, "score": 1.0}]})
        last = last if is_system else index
    return {"messages": results}


def test_previous_message_baseline_gives_the_published_figures(real_data):
    logs, _ = read(real_data / "links/irc/test")
    expected = {"link_f1": 35.0, "vi": 66.1, "one_to_one": 27.6, "exact_f1": 0.0}
    assert figures(logs, list(map(previous_message, logs))) == (5000, expected)


def test_previous_unit_baseline_on_stac(real_data):
    dialogues, counts = read(real_data / "links/stac/test_data.json")
    assert counts["links to a later message, not learned from and scored as missed"] == 8
    n, scores = figures(dialogues, list(map(previous_message, dialogues)))
    assert (n, scores["link_f1"]) == (1156, pytest.approx(60.6, abs=0.15))


def test_nearest_mention_baseline_on_mudoco(real_data):
    def nearest_mention(record):
        mentions = sorted(tuple(mention.values()) for cluster in record["coreference"] for mention in cluster)
        results = [{"pronouns": []} for _ in record["messages"]]
        for message, start, end in mentions:
            if earlier := [mention for mention in mentions if mention[0] < message]:
                antecedent = dict(zip(("message", "start", "end"), earlier[-1], strict=True))
                results[message]["pronouns"].append(
                    {"start": start, "end": end, "antecedent": antecedent, "score": 1.0}
                )
        return {"messages": results}

    dialogues, _ = read(real_data / "links/mudoco/*.test.jsonlines")
    n, scores = figures(dialogues, list(map(nearest_mention, dialogues)))
    assert (len(dialogues), n, scores["pronoun_accuracy"]) == (749, 832, pytest.approx(54.8, abs=0.15))


def test_thread_metrics_on_a_case_worked_by_hand():
    threads = {"predictions": [[0, 0, 0, 0], [5, 5, 6, 7]], "references": [[0, 0, 1, 1], [1, 1, 2, 3]]}
    assert VariationOfInformation().compute(**threads) == {"vi": pytest.approx(1 - 0.5 / math.log2(8))}
    assert OneToOne().compute(**threads) == {"one_to_one": 6 / 8}
    assert ExactF1().compute(**threads) == {"exact_f1": 2 * 1 / (2 + 3)}
    assert LinkF1().compute(predictions=[[[1, 0], [2, 1]]], references=[[[1, 0], [2, 0], [2, 1]]]) == {"link_f1": 0.8}


def test_message_with_known_links_is_not_scored():
    messages = [
        {"text": "a", "links": [0]},
        {"text": "b", "links": [1], "known_links": [1]},
        {"text": "c", "links": [1]},
    ]
    n, scores = figures([{"messages": messages}], [previous_message({"messages": messages})])
    assert (n, scores["link_f1"], scores["vi"]) == (2, 100, 100)


def test_pieces_of_a_long_log_hold_each_target_once_after_a_window_of_context():
    messages = [{"text": str(index), **({"links": [index - index % 4]} if index >= 30 else {})} for index in range(70)]
    pieces = TASK.training_records([{"messages": messages}], ReadContext(), ConversationGNNConfig(window=5))
    found = [
        (int(message["text"]), int(piece["messages"][link]["text"]))
        for piece in pieces
        for message in piece["messages"]
        for link in message.get("links", [])
    ]
    assert found == [(index, index - index % 4) for index in range(30, 70)]
    assert [(piece["messages"][0]["text"], len(piece["messages"])) for piece in pieces] == [
        ("25", 20),
        ("40", 20),
        ("55", 15),
    ]
