"""Each ready-made model gives its answer through every way out, and stays above a floor on labelled records."""

import json
from pathlib import Path

import pytest

from hier_hf.pretrained.catalogue import ready_made_models

from ..support import assert_same

HERE = Path(__file__).parent
CHAT = [("Ann", "Which city are you in?"), ("Bo", "I am in Leeds.")]
TRANSCRIPT = "\n".join(f"{speaker}: {text}" for speaker, text in CHAT)
MESSAGES = [{"speaker": speaker, "text": text} for speaker, text in CHAT]
CHAT_FORMS = [TRANSCRIPT, MESSAGES, {"messages": MESSAGES}]
LETTER, QUESTION = "The boiler stopped on Monday.", "When did the boiler stop?"
PAPER = "Shade and basil\n1 Introduction\nWe grew basil.\n2 Results\nShaded plants were 21% lighter."


def case(text, column, values, shown, forms=None, options=None, parameters=None, settings=None):
    """`values` is what a table holds under `column`, and `shown` what every page and printout must hold."""
    given = {"forms": forms or [text, {"text": text}], "options": options or {}, "parameters": parameters or {}}
    return {"text": text, "column": column, "settings": settings or {}, **given}, values, shown


CASES = {
    "hag-moe": case("The soup was cold.", "kind", ["problem"], "soup"),
    "hag-moe-multilingual": case("La soupe était froide.", "label", ["negative"], "soupe"),
    "hier-utterance": case(TRANSCRIPT, "label", ["asks", "informs"], "informs", CHAT_FORMS),
    "conversation-gnn": case(TRANSCRIPT, "thread", [0, 0], "thread", CHAT_FORMS, settings={"budget": 60}),
    "hier-document": case(
        LETTER,
        "label",
        ["heating"],
        "heating",
        options={"labels": "heating,sport"},
        parameters={"candidate_labels": ["heating", "sport"]},
        settings={"names": "heating,sport"},
    ),
    "hier-document-qa": case(
        LETTER,
        "answer",
        ["Monday"],
        "Monday",
        [{"question": QUESTION, "context": LETTER}, {"question": QUESTION, "context": [LETTER]}],
        options={"question": QUESTION},
        settings={"question": QUESTION},
    ),
    "section-led": case(PAPER, "title", ["Shade and basil"], "21%"),
    "section-led-writer": case(PAPER, "title", ["Shade and basil"], "21%"),
}


@pytest.mark.parametrize("name", ready_made_models())
@pytest.mark.slow
def test_every_way_out_gives_the_answer(name, as_a_user):
    given, values, shown = CASES[name]
    found = json.loads(as_a_user(HERE / "ways_out.py", json.dumps({"name": name, **given})))
    assert found["columns"] == dict.fromkeys(["predict", ".csv", ".xlsx", ".parquet", ".jsonl"], values)
    assert [way for way, text in found["texts"].items() if shown not in text] == []
    assert found["downloads"], found["texts"]["demo"]
    assert_same([*found["served"], *found["handled"]], [found["pipeline"]] * (len(given["forms"]) + 1))


# Each floor lies a few points under what the model gets.
FLOORS = {
    "hag-moe": 0.72,
    "hag-moe-multilingual": 0.91,
    "hier-utterance": 0.82,
    "conversation-gnn": 0.92,
    "hier-document": 0.85,
    "hier-document-qa": 0.76,  # Every one of those questions has an answer, so each that it doubts costs.
    "section-led": 0.25,
    "section-led-writer": 0.13,
}


@pytest.mark.parametrize("name", ready_made_models())
def test_main_metric_stays_above_its_floor(name, as_a_user):
    assert float(as_a_user(HERE / "main_metric.py", name, *["4"] * (name == "section-led-writer"))) >= FLOORS[name]
