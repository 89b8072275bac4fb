"""A key that carries input or labels is used or refused, and a pipeline takes what pandas and datasets hand it."""

import datasets
import pandas
import pytest
import torch

from hier_hf import InputError
from hier_hf.models.common.conversations import check_conversation
from hier_hf.models.common.documents import check_document
from hier_hf.models.common.papers import check_paper
from hier_hf.models.common.questions import check_question
from hier_hf.models.common.reviews import check_review
from hier_hf.tasks import TASKS

from ...subjects import Subject
from ...support import assert_same, pipeline_of

SOUP = "The soup was cold but the staff were kind."
TABLE = {"text": ["Lunch service was slow, dinner service was quick.", SOUP], "span": ["service", "staff"]}
TABLE |= {"ordinal": [1, 0]}
CHECKS = {
    "review": check_review,
    "conversation": lambda record: check_conversation(record, 100, 1000),
    "document": lambda record: check_document(record, None, 1000),
    "question": lambda record: check_question(record, "en", 1000),
    "paper": lambda record: check_paper(record, 1000),
}


@pytest.fixture(scope="module")
def pipe(backbone):
    return Subject(TASKS["hag-moe"], backbone).decisive_pipeline()


def spans(result):
    return [(aspect["term"], aspect["start"], aspect["end"]) for aspect in result["aspects"]]


@pytest.mark.parametrize("form", [pandas.DataFrame, datasets.Dataset.from_dict, dict])
def test_span_and_ordinal_of_a_table_choose_the_aspect(pipe, form):
    assert list(map(spans, pipe(form(TABLE)))) == [[("service", 31, 38)], [("staff", 26, 31)]]


@pytest.mark.parametrize(
    "record",
    [
        *({"text": SOUP, key: "staff"} for key in ("text_pair", "aspect", "term", "target")),
        {"text": SOUP, "start": 26, "end": 31},
        SOUP.replace("staff", "[B-ASP]staff[E-ASP]"),
    ],
)
def test_other_ways_to_name_an_aspect_are_used(pipe, record):
    assert spans(pipe(record)) == [("staff", 26, 31)]


@pytest.mark.parametrize(
    ("kind", "record", "key", "value"),
    [
        ("document", {"text": "a", "labels": ["x", "y"]}, "label", ["x", "y"]),
        ("document", {"text": "a", "cats": {"x": 0.0, "y": 1.0}}, "label", "y"),
        ("conversation", {"messages": ["a"], "labels": "x"}, "label", "x"),
        ("conversation", {"messages": ["a"], "labels": ["x"]}, "messages", [{"text": "a", "label": "x"}]),
        ("conversation", [{"text": "a", "speaker": float("nan")}], "messages", [{"text": "a"}]),
        ("conversation", [{"from": "gpt", "value": "a"}], "messages", [{"text": "a", "role": "assistant"}]),
        ("question", {"question": "a", "context": "b", "answers": {"text": ["b"], "answer_start": [0]}}, "answer", "b"),
        ("paper", {"article": "It grew.", "abstract": "Growth."}, "summary", "Growth."),
    ],
)
def test_usual_other_keys_are_used(kind, record, key, value):
    assert CHECKS[kind](record)[key] == value


@pytest.mark.parametrize(
    ("kind", "record", "message"),
    [
        ("review", {"text": SOUP, "labels": [[4, 8, "negative"]]}, "read_records"),
        ("review", {"text": SOUP, "span": [4, 8]}, "words of one aspect"),
        ("review", {"text": "😀 Cold soup here", "aspects": [{"term": "soup", "start": 8, "end": 12}]}, "UTF-16"),
        ("document", {"text": "a", "text_pair": "b"}, "text_pair"),
        ("document", {"text": "a", "label": {"name": "repair", "id": 3}}, "must be one name"),
        ("document", {"text": "a", "label": "\ud83d"}, "surrogate"),
        ("conversation", {"messages": ["a", "b"], "labels": ["x"]}, "1 labels for 2 messages"),
        ("conversation", {"text": "a", "speaker": "Ann"}, "row for each message"),
        ("question", {"question": "a", "context": "b", "text_pair": "c"}, "text_pair"),
        ("paper", {"sections": ["a"], "labels": "b"}, 'Give "summary"'),
    ],
)
def test_key_that_cannot_be_used_is_refused(kind, record, message):
    with pytest.raises(InputError, match=message):
        CHECKS[kind](record)


@pytest.mark.parametrize("architecture", TASKS)
def test_records_from_pandas_batches_and_keywords_give_the_same_results(backbone_for, architecture):
    subject = Subject(TASKS[architecture], backbone_for(architecture))
    pipe = subject.decisive_pipeline()
    records = [{k: v for k, v in record.items() if k != "supporting_facts"} for record in subject.records[:2]]
    expected, dataset = pipe(records), datasets.Dataset.from_list(records)
    assert_same(pipe(dataset.to_pandas().to_dict("records")), expected)
    found = []
    dataset.map(lambda batch: found.extend(pipe(batch)), batched=True, new_fingerprint="new")
    assert_same(found, expected)
    keys = records[0].keys() & {"text", "aspects", "messages", "question", "context", "title", "sections"}
    assert_same(pipe(**{key: records[0][key] for key in keys}), pipe({key: records[0][key] for key in keys}))


def test_results_before_a_bad_record_of_an_iterator_are_given(pipe):
    results = []
    with pytest.raises(InputError, match="record 50"):
        results.extend(pipe(iter([SOUP] * 50 + [7])))
    assert len(results) == 50


@pytest.mark.parametrize("text", ["อาหารอร่อยมาก พนักงานใจดี", "ምግቡ ጣፋጭ ነበር", "\u200b\u200b"])
def test_text_that_the_tokenizer_cannot_read_is_said(pipe, text):
    assert ["notice" in result for result in pipe([text, f"{SOUP} 😀", SOUP])] == [True, False, False]


def test_weights_that_hold_nan_are_refused(backbone):
    model, processor = Subject(TASKS["hag-moe"], backbone).start()
    with torch.no_grad():
        model.classifier.weight[0, 0] = torch.nan
    with pytest.raises(InputError, match=r'"classifier\.weight" hold NaN'):
        pipeline_of(model, processor)


def test_repeats_of_a_term_take_its_occurrences_in_turn():
    review = check_review({"text": "Tea, teapot, tea. " * 1000, "aspects": ["tea"] * 2001})
    starts = [aspect["start"] for aspect in review["aspects"]]
    assert starts == [*range(13, 18_000, 18), *range(0, 18_000, 18), 13]


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ({"role": "assistant", "content": None, "refusal": "No."}, "No."),
        ({"role": "assistant", "function_call": {"name": "sky", "arguments": "{}"}}, "sky({})"),
        ({"type": "function_call", "call_id": "1", "name": "sky", "arguments": "{}"}, "sky({})"),
        ({"type": "function_call_output", "call_id": "1", "output": "dry"}, "dry"),
        ({"role": "user", "content": [{"toolResult": {"toolUseId": "1", "content": [{"text": "dry"}]}}]}, "dry"),
        ({"role": "assistant", "content": [{"type": "tool-call", "toolName": "sky", "input": "x"}]}, "sky(x)"),
        ({"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm", "signature": "x"}]}, "Hm"),
        ({"role": "model", "parts": [{"text": "Look"}, {"inlineData": {"data": "AAAA"}}]}, "Look\n[inlineData]"),
        ({"role": "user", "content": [{"type": "new", "words": "a b"}]}, '{"type": "new", "words": "a b"}'),
    ],
)
def test_chat_apis_messages_keep_all_their_words(message, text):
    assert CHECKS["conversation"]([message])["messages"][0]["text"] == text
