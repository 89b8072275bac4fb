"""Answers from many texts: a base's own head, retrieval, evidence, and no answer."""

import copy
from random import Random

import pandas
import pytest
import torch
from transformers import AutoModelForQuestionAnswering, AutoModelForSequenceClassification, AutoTokenizer

from hier_hf import HierDocumentForQuestionAnswering, predict
from hier_hf.models.common.questions import check_question
from hier_hf.models.common.sentence_encoder import SentenceEncoder
from hier_hf.models.hier_document import retrieval
from hier_hf.models.hier_document.confidence import as_statement, asks_yes_or_no
from hier_hf.models.hier_document.retrieval import PassageIndex, Retrieval, passages_of
from hier_hf.tasks.hier_document.augmentation import as_read

from ...support import assert_same, hier_hf, json_lines, pipeline_of, start, with_large_head_weights

TOWNS = [
    {"title": "Mill", "sentences": ["The mill grinds wheat."]},
    {"title": "Alderby", "sentences": ["It has a market.", "The Wend flows past it."]},
    {"title": "Ferry", "sentences": ["A ferry leaves every hour."]},
    {"title": "Glass museum", "sentences": ["The glass museum stands in Alderby."]},
    {"title": "Orchard", "sentences": ["Pears grow in an orchard."]},
]
ASKED = {"question": "Which river is near the glass museum?", "context": TOWNS}


def reader(backbone, **settings):
    model, processor = start(HierDocumentForQuestionAnswering, backbone, **settings)
    with_large_head_weights(model).type_head.bias.data[0] = 50
    return pipeline_of(model, processor)


def test_base_that_answers_already_gives_its_own_answer_before_training(backbone, tmp_path):
    base, tokenizer = AutoModelForQuestionAnswering.from_pretrained(backbone), AutoTokenizer.from_pretrained(backbone)
    base.qa_outputs.weight.data.normal_()
    base.save_pretrained(tmp_path), tokenizer.save_pretrained(tmp_path)
    question, text = "Is the food good?", "The  food is great and the\nroom is awful"
    pair = tokenizer(question, text, return_tensors="pt", return_token_type_ids=True)
    outputs, inside = base.eval()(**pair), [at for at, side in enumerate(pair.sequence_ids()) if side == 1]
    spans = [(first, last) for first in inside for last in inside if first <= last]
    first, last = max(spans, key=lambda span: outputs.start_logits[0, span[0]] + outputs.end_logits[0, span[1]])
    begin, end = pair.token_to_chars(first).start, pair.token_to_chars(last).end

    pipe = pipeline_of(*start(HierDocumentForQuestionAnswering, str(tmp_path)))
    result = pipe(question=question, context=text)
    assert (result["answer"], result["start"], result["end"]) == (text[begin:end], begin, end)
    assert_same(pipe(question=[question] * 2, context=text), [result] * 2)


def test_contexts_share_a_window_and_a_files_name_is_not_read(backbone):
    _, processor = start(HierDocumentForQuestionAnswering, backbone)
    named = [{"title": title, "text": "The food is great."} for title in ("room/view.md", "7", "Staff")]
    [read] = processor.tokenizer.batch_decode(processor({"question": "Good?", "context": named})["input_ids"])
    assert read == "[CLS] good? [SEP] the food is great. the food is great. staff the food is great. [SEP]"


def test_passages_cover_a_context_and_end_before_a_heading():
    sentences = ["Leave", *["A sentence of some forty letters or so."] * 3, "Sickness", *["Another of those."] * 60]
    runs = [passage.sentences for passage in passages_of({"title": "0", "sentences": sentences})]
    assert (runs[0], len(runs), [index for run in runs for index in run]) == (range(4), 3, list(range(65)))


@pytest.mark.parametrize("titled", [True, False])
def test_second_hop_finds_the_text_that_the_first_one_names(titled):
    untitled = [{"title": str(n), "sentences": [f"{one['title']}.", *one["sentences"]]} for n, one in enumerate(TOWNS)]
    chances = Retrieval({**ASKED, "context": TOWNS if titled else untitled}, PassageIndex()).passage_probabilities()
    assert (chances.topk(2).indices.tolist(), float(chances.sum())) == ([3, 1], pytest.approx(2))


def test_evidence_and_support_count_as_in_the_whole_question(backbone):
    pipe = reader(backbone, passages_read=2)
    pipe.model.support_head.bias.data[:] = 50
    result = pipe(ASKED, explain=True)
    assert result["passages"] == {"found": 5, "read": 2}
    assert result["supporting_facts"] == [["Alderby", 0], ["Alderby", 1], ["Glass museum", 0]]
    assert {quote["text"] for quote in result["evidence"]} == {*TOWNS[1]["sentences"], *TOWNS[3]["sentences"]}
    assert_same(result["support"], [[0.0], [1.0, 1.0], [0.0], [1.0], [0.0]])
    source = TOWNS[result["source"]["context"]]
    assert result["answer"] in [*source["sentences"], source["title"]][result["source"]["sentence"]]


def test_texts_are_encoded_once_for_many_questions(backbone, monkeypatch):
    pipe, seen, embed = reader(backbone, passages_read=2, passage_encoder=str(backbone)), [], SentenceEncoder.embed
    first = pipe(ASKED)
    monkeypatch.setattr(SentenceEncoder, "embed", lambda self, texts, most: seen.extend(texts) or embed(self, texts))
    assert_same(pipe(copy.deepcopy(ASKED)), first)
    pipe({"question": "Who?", "context": [*TOWNS, "New."]})
    assert seen == ["Who?", "New."]


def test_memory_lets_go_of_older_texts_but_never_of_the_questions_own(monkeypatch):
    monkeypatch.setattr(retrieval, "_CACHED_PASSAGES", 2)
    memory = PassageIndex()
    assert Retrieval(ASKED, memory).found == 5
    assert len(memory._passages) == 2


@pytest.mark.parametrize(("bias", "answers"), [(-99, False), (99, True)])
def test_no_answer_comes_with_the_nearest_passages(backbone, bias, answers):
    pipe = reader(backbone, can_abstain=True)
    pipe.model.answerable_head.bias.data[:] = bias
    result = pipe(ASKED)
    assert [bool(result[key]) for key in ("answer", "supporting_facts", "evidence")] == [answers, answers, True]
    assert answers or "It has a market. The Wend flows past it." in [quote["text"] for quote in result["evidence"]]


@pytest.mark.parametrize(
    ("question", "settings", "answers", "missing"),
    [
        ("Did the Orchards of Fenwick close in 1962?", {"missing_name_penalty": 9.0}, False, ["Fenwick", "1962"]),
        ("Did the Orchards of Fenwick close in 1962?", {}, True, None),
        ("Is the glass museum near Alderby, for 600 people?", {"missing_name_penalty": 9.0}, True, None),
        ("Which River Is Near Fenwick?", {"missing_name_penalty": 9.0}, True, None),
        ("Which river is near?", {"retrieval_penalty": 9.0}, False, None),
    ],
)
def test_penalties_speak_against_an_answer_only_where_retrieval_chose(backbone, question, settings, answers, missing):
    pipe = reader(backbone, can_abstain=True, null_span=False, passages_read=2, **settings)
    pipe.model.answerable_head.weight.data[:], pipe.model.answerable_head.bias.data[:] = 0, 3
    result = pipe({"question": question, "context": TOWNS})
    assert (bool(result["answer"]), result.get("missing_names")) == (answers, missing)
    assert pipe({"question": question, "context": TOWNS[:2]})["answer"]


def test_question_without_an_answer_teaches_that_and_no_span(backbone):
    pipe = reader(backbone, can_abstain=True)
    outputs = pipe.model(**pipe.processor({**ASKED, "answerable": False}))
    torch.testing.assert_close(
        outputs.loss_terms["answerable"], torch.nn.functional.softplus(outputs.answerable_logits[0])
    )
    assert outputs.loss_terms["span"] == outputs.loss_terms["answer_type"] == 0


def test_training_keeps_the_evidence_among_a_few_passages_or_takes_it_all_away():
    facts = [["Alderby", 1], ["Glass museum", 0]]
    alone = {"question": "What grows?", "context": "Figs grow here. It is warm.", "answer": "Figs"}
    questions = [
        check_question(one, "en", 999) for one in ({**ASKED, "answer": "Wend", "supporting_facts": facts}, alone)
    ]
    for seed in range(10):
        read = list(as_read(questions, 3, 1.0, Random(seed)))
        assert read == [check_question(one, "en", 999) for one in read]
        assert [sorted(one["supporting_facts"]) for one in read[::2]] == [facts, [["0", 0]]]
        assert all(len(one["context"]) <= 3 for one in read)
        for one, gone in zip(read[1::2], ["Alderby", "Figs"], strict=True):
            assert (one["answer"], gone in str(one["context"])) == ("", False)


def test_questions_are_put_to_a_folder_and_quote_its_files(backbone, tmp_path):
    reader(backbone, passages_read=2).save_pretrained(model := tmp_path / "model")
    (folder := tmp_path / "texts").mkdir()
    for one in TOWNS:
        (folder / f"{one['title']}.md").write_text(" ".join(one["sentences"]))
    questions = ["--question", ASKED["question"], "--question", "=Where do pears grow?"]
    results = json_lines(hier_hf("predict", model, folder, *questions).stdout)
    assert [result["passages"] for result in results] == [{"found": 5, "read": 2}] * 2
    assert all(quote["text"] in (folder / quote["title"]).read_text() for one in results for quote in one["evidence"])

    hier_hf("predict", model, folder, *questions, "--out", tmp_path / "answers.parquet")
    table = pandas.read_parquet(tmp_path / "answers.parquet")
    assert (list(table["question"]), list(table["answer"])) == (questions[1::2], [one["answer"] for one in results])
    assert "question is empty" in hier_hf("predict", model, folder, "--question", " ", status=2).stderr


def test_each_question_is_asked_of_each_file_and_no_heading_is_an_answer(backbone, tmp_path):
    (tmp_path / "a.md").write_text("# Great food\n\nThe soup is fine.\n\n# References\n\nOak (2019). Soup.")
    (tmp_path / "b.html").write_text("<h1>Awful room</h1><p>The staff is rude.</p>")
    pipe = reader(backbone)
    table = predict(pipe, tmp_path, question=["What is fine?", "Who?"], per="file")
    assert list(zip(table["file"], table["question"], strict=True)) == [
        (file, question) for file in ("a.md", "b.html") for question in ("What is fine?", "Who?")
    ]
    assert list(table["evidence"][::2]) == [
        "a.md, Great food: The soup is fine.",
        "b.html, Awful room: The staff is rude.",
    ]
    assert all(
        answer in line.partition(": ")[2] for answer, line in zip(table["answer"], table["evidence"], strict=True)
    )


def test_span_is_scored_against_the_first_token_of_its_own_window(backbone):
    model, processor = start(HierDocumentForQuestionAnswering, backbone, can_abstain=True, window_tokens=32)
    model.span_sentence_head.weight.data.zero_()
    inputs = processor(ASKED)
    lengths, expected = inputs["window_lengths"][0].tolist(), []
    for ids, types in zip(*(inputs[name].split(lengths, 1) for name in ("input_ids", "token_type_ids")), strict=True):
        logits = model.eval().span_head(model.backbone(input_ids=ids, token_type_ids=types).last_hidden_state)[0, :, 0]
        expected.append(logits - logits[0])
    inside = inputs["sentence_ids"][0] >= 0
    assert len(lengths) > 1
    torch.testing.assert_close(model(**inputs).start_logits[0, inside], torch.cat(expected)[inside], atol=1e-4, rtol=0)


def test_question_of_yes_or_no_gets_no_span(backbone):
    pipe = reader(backbone, can_abstain=True, answer_threshold=0.0)
    assert pipe({**ASKED, "question": "Does a river flow there?"})["answer"] in ("yes", "no")
    assert all(map(asks_yes_or_no, ["can't I park here", "Is it free or not?"]))
    assert not any(map(asks_yes_or_no, ["Is it red or blue?", "Can you tell me when?", "Island ferries leave when?"]))


def test_second_opinion_on_a_yes_or_no_reads_the_evidence_and_a_statement(backbone, tmp_path):
    judge = AutoModelForSequenceClassification.from_pretrained(backbone, id2label={0: "entailment", 1: "contradiction"})
    AutoTokenizer.from_pretrained(backbone).save_pretrained(tmp_path)
    for bias, answer in [(9.0, "yes"), (-9.0, "no")]:
        judge.classifier.bias.data[0] = bias
        judge.save_pretrained(tmp_path)
        pipe = reader(
            backbone,
            can_abstain=True,
            entailment_model=str(tmp_path),
            answer_calibration={"bias": 9.0, "entailment": 1.0},
        )
        assert pipe({**ASKED, "question": "Does a river flow there?"})["answer"] == answer
    assert as_statement("I am ill. Can my dog stay? ") == "I am ill. my dog can stay."


def test_doubtful_answer_is_not_given_though_the_texts_hold_one(backbone):
    weights = {"bias": 9.0, "span bias": -2.0}
    pipe = reader(backbone, can_abstain=True, answer_calibration=weights)
    assert_same([pipe(ASKED)[key] for key in ("answer", "score")], ["", 0.0001])
    pipe.model.config.answer_threshold = 0.1
    assert pipe(ASKED)["score"] == pytest.approx(0.119, abs=1e-3)


def test_of_many_passages_only_a_shortlist_is_encoded_and_reranked(backbone, tmp_path, monkeypatch):
    AutoModelForSequenceClassification.from_pretrained(backbone, num_labels=1).save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(backbone).save_pretrained(tmp_path)
    monkeypatch.setattr(retrieval, "SHORTLIST", 5)
    monkeypatch.setattr(retrieval, "_ENCODED_WHOLE", 50)
    pipe = reader(backbone, passages_read=2, passage_encoder=str(backbone), reranker=str(tmp_path))
    result = pipe({**ASKED, "context": [*(f"Lot {number} was sold." for number in range(50)), *TOWNS]}, explain=True)
    assert (result["passages"]["found"], len(pipe.passage_index._vectors)) == (55, 6)
    assert [bool(any(own)) for own in result["support"][50:]] == [False, True, False, True, False]
    assert isinstance(result["signals"]["relevance"], float)
