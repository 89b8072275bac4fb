"""Each ready-made model gives its answer through every way out, and stays above a floor on labelled records."""

import json
from pathlib import Path

import pytest

from hier_hf.pretrained.catalogue import ready_made_models

from ..support import ROOT, assert_same

HERE, SAMPLES = Path(__file__).parent, ROOT / "hier_hf" / "samples"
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
    "hag-moe": case("The soup was cold.", "kind", ["problem"], "The soup was cold"),
    "hag-moe-multilingual": case("La soupe était froide.", "label", ["negative"], "soupe"),
    "hier-utterance": case(TRANSCRIPT, "label", ["asks", "informs"], "informs", CHAT_FORMS),
    "conversation-gnn": case(TRANSCRIPT, "thread", [0, 0], "hread", CHAT_FORMS),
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
}


@pytest.mark.parametrize("name", ready_made_models())
def test_every_way_out_gives_the_answer(name, as_a_user):
    given, values, shown = CASES[name]
    found = json.loads(as_a_user(HERE / "ways_out.py", json.dumps({"name": name, **given})))
    assert found["columns"] == dict.fromkeys(["predict", ".csv", ".xlsx", ".parquet", ".jsonl"], values)
    assert [way for way, text in found["texts"].items() if shown not in text] == []
    assert found["downloads"], found["texts"]["demo"]
    assert_same([*found["served"], *found["handled"]], [found["pipeline"]] * (len(given["forms"]) + 1))


def evaluated(metric, *files, most=None):
    return f"""
records = [one for file in {list(map(str, files))!r} for one in hier_hf.read_records(task_of(pipe.model.config).name, file)]
print(hier_hf.evaluate_model(pipe.model, pipe.processor, records[:{most}]).scores[{metric!r}].value)"""


HARD_CASES = f"""
sys.path.insert(0, {str(ROOT / "scripts")!r})
print(__import__("measure_complaints").hard_cases(pipe, "validation")["hard cases"])"""
LETTERS = """
letters = [one for file in ("train", "test") for one in hier_hf.read_records("hier-document", f"sample:letters_{file}.jsonl")]
names = sorted({one["label"] for one in letters})
results = pipe([one["text"] for one in letters], candidate_labels=names)
print(sum(one["label"] == result["label"] for one, result in zip(letters, results)) / len(letters))"""
PAPERS = HERE / "labelled/trials.jsonl", SAMPLES / "papers_test.jsonl", SAMPLES / "papers_train.jsonl"
# Each floor lies a few points under what the model gets. All 50 papers take minutes, so they are for `make stress`.
FLOORS = {
    "hag-moe": (HARD_CASES, 0.99),
    "hag-moe-multilingual": (evaluated("accuracy", HERE / "labelled/languages.csv"), 0.99),
    "hier-utterance": (evaluated("micro_f1", HERE / "labelled/turns.jsonl"), 0.99),
    "conversation-gnn": (evaluated("link_f1", SAMPLES / "channels_test.jsonl"), 0.99),
    "hier-document": (LETTERS, 0.99),
    "hier-document-qa": (
        evaluated("answer_f1", SAMPLES / "notices_test.jsonl", SAMPLES / "questions_test.jsonl"),
        0.99,
    ),
    "section-led": (evaluated("rouge1", *PAPERS, most=4), 0.99),
}
FLOORS["section-led, all"] = evaluated("rouge1", *PAPERS), 0.99


@pytest.mark.parametrize("name", [*ready_made_models(), pytest.param("section-led, all", marks=pytest.mark.stress)])
def test_main_metric_stays_above_its_floor(name, as_a_user):
    code, floor = FLOORS[name]
    start = f"import sys, hier_hf; from hier_hf.tasks import task_of; pipe = hier_hf.load({name.partition(',')[0]!r}, 'cpu')"
    assert float(as_a_user("-c", start + code)) >= floor
