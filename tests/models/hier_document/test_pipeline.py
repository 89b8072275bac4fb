import math

import pytest
import torch
from transformers import AutoModel, AutoProcessor

from hier_hf import HierDocumentForQuestionAnswering, HierDocumentModel, HierDocumentQuestionProcessor, InputError

from ...support import assert_same, pipeline_of, start, with_large_head_weights

TEXT = "The food is great. The room is awful.\n\nThe view is good. The bed is hard. The staff are slow."
QUESTION = {
    "question": "Is the food good?",
    "context": [
        {"title": "Food", "sentences": ["The food is great.", "", " The tea is cold. " * 9]},
        {"title": "Room", "sentences": ["The café is awful."]},
    ],
}


def sharp(model_class, backbone, **settings):
    model, processor = start(model_class, backbone, **settings)
    return pipeline_of(with_large_head_weights(model), processor)


@pytest.fixture
def pipe(backbone):
    return sharp(HierDocumentModel, backbone, labels=["bad", "good"])


def test_two_words_give_a_result(pipe):
    assert pipe("Great film.").keys() == {"label", "score", "scores"}


def test_last_paragraph_of_12000_words_moves_the_scores(pipe):
    body = "\n\n".join([" ".join(["The food is very good."] * 8)] * 290 + ["The view is not bad. " * 80])
    assert len(body.split()) == 12_000
    results = pipe([f"{body}\n\n{end}" for end in ("It was great.", "It was awful.", "It was great.")])
    assert results[0] == results[2]
    assert abs(results[0]["score"] - results[1]["score"]) > 1e-6


def test_sentence_of_3000_words_is_split_over_windows_whole(pipe):
    text = " ".join(["the food is good"] * 750)
    batch = pipe.processor(text)
    assert batch["paragraph_ids"].tolist() == [[0]]
    assert batch["window_lengths"].max() == pipe.model.config.window_tokens
    ids = pipe.processor.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]
    assert batch["input_ids"][batch["sentence_ids"] == 0].tolist() == ids


@pytest.mark.parametrize("gap", ["\r\n\r\n", "<br /><br />", "  \n\n"])
def test_spelling_of_breaks_changes_only_the_offsets(backbones, gap):
    pipe, text = sharp(HierDocumentModel, backbones("roberta")), TEXT.replace("\n\n", gap) + " "
    plain, other = pipe([TEXT, text], explain=True)
    assert all(text[part["start"] : part["end"]] == part["text"] for part in other["sentences"])
    for part in plain["sentences"] + other["sentences"]:
        del part["start"], part["end"]
    assert_same(other, plain, 1e-6)


@pytest.mark.parametrize("empty", ["", " \n\t", "<br /><br />", {"paragraphs": [[" "]]}])
def test_empty_document_is_an_error_that_names_it(pipe, empty):
    with pytest.raises(InputError, match="record 1: the document is empty"):
        pipe(["Fine.", empty])


def test_own_segmentation_is_used_and_must_cover_the_text(pipe):
    document = {"text": "One. Two. Three.", "paragraphs": [["One. Two."], ["Three."]]}
    assert pipe.processor(document)["paragraph_ids"].tolist() == [[0, 1]]
    assert {(part["start"], part["end"]) for part in pipe(document, explain=True)["sentences"]} == {(0, 9), (10, 16)}
    for paragraphs in ([["One."], ["Three."]], [["One. Two."]]):
        with pytest.raises(InputError, match="leave out text"):
            pipe({**document, "paragraphs": paragraphs})


def test_first_tokens_baseline_says_what_it_left_out(backbone):
    pipe = sharp(HierDocumentModel, backbone, first_tokens=7)
    whole, start_only = pipe([TEXT, "The food is great. The room"])
    assert whole.pop("truncated") == {"tokens": len(pipe.processor.tokenizer.tokenize(TEXT)), "tokens_read": 7}
    assert_same(whole, start_only)


def test_token_limit_holds_on_both_sides(backbone):
    pipe = sharp(HierDocumentModel, backbone, max_tokens=3)
    assert "label" in pipe("food is great")
    with pytest.raises(InputError, match=r'starts "the food is great".*limit is 3.*max_tokens'):
        pipe("the food is great")


def test_effect_is_what_the_log_odds_lose_without_the_sentence(backbone, monkeypatch):
    pipe = sharp(HierDocumentModel, backbone)
    paragraphs = [["The food is great.", "The room is cold."], ["We left."], ["Bad tea.", "Good view."]]

    def explain(kept, **options):
        return pipe({"paragraphs": list(filter(None, kept))}, explain=True, **options)

    result = explain(paragraphs)

    def log_odds(other):
        return math.log(other["scores"][result["label"]] / (1 - other["scores"][result["label"]]))

    effects = [abs(part["effect"]) for part in result["sentences"]]
    assert (len(effects), effects) == (5, sorted(effects, reverse=True))
    for part in result["sentences"]:
        without = explain([[text for text in paragraph if text != part["text"]] for paragraph in paragraphs])
        assert part["effect"] == pytest.approx(log_odds(result) - log_odds(without), abs=1e-4)

    monkeypatch.setattr("hier_hf.models.hier_document.pipeline_hier_document._TRIED_SENTENCES", 1)
    by_text = {part["text"]: part for part in result["sentences"]}
    shortlisted = explain(paragraphs, top_sentences=2)["sentences"]
    assert_same(shortlisted, [by_text[part["text"]] for part in shortlisted])
    assert len(shortlisted) == 2


def test_results_of_the_other_heads(backbone):
    pipe = sharp(HierDocumentModel, backbone, problem_type="multi_label_classification", labels=list("abcdef"))
    pipe.model.classifier.bias.data.zero_()
    several = pipe(TEXT)
    assert several["label"] == [label for label, score in several["scores"].items() if score > 0.5]
    assert sum(several["scores"].values()) > 1
    number = sharp(HierDocumentModel, backbone, problem_type="regression")(TEXT, explain=True, top_sentences=2)
    assert (type(number["label"]), len(number["sentences"])) == (float, 2)


def test_every_window_sees_the_question_and_holds_one_context(backbone):
    _, processor = start(HierDocumentForQuestionAnswering, backbone, window_tokens=24, reader="apart")
    batch = processor(QUESTION)
    opening, lengths = processor.tokenizer(QUESTION["question"])["input_ids"], batch["window_lengths"][0].tolist()
    assert len(lengths) > 3
    for ids, types, sentences in zip(
        *(batch[k][0].split(lengths) for k in ("input_ids", "token_type_ids", "sentence_ids")), strict=True
    ):
        assert ids[: len(opening)].tolist() == opening
        assert types.tolist() == [0] * len(opening) + [1] * (len(ids) - len(opening))
        assert len(batch["paragraph_ids"][0, sentences[sentences >= 0]].unique()) == 1
    assert batch["document_ids"].tolist() == [[0, 1]]


@pytest.mark.parametrize("kind", ["bert", "roberta", "modernbert"])
def test_predicting_the_targets_gives_the_answer_back(backbones, kind):
    pipe = sharp(HierDocumentForQuestionAnswering, backbones(kind))
    question = {**QUESTION, "answer": "café is", "supporting_facts": [["Food", 2], ["Room", 0]]}
    batch = pipe.processor(question)

    def answer_with_targets(module, inputs, outputs):
        outputs.logits[:] = torch.tensor([30.0, 0, 0])
        outputs.start_logits[0, batch["answer_starts"][0]] = outputs.end_logits[0, batch["answer_ends"][0]] = 99
        outputs.support_logits[:] = batch["support_targets"] - 0.5

    pipe.model.register_forward_hook(answer_with_targets)
    result = pipe(QUESTION)
    assert [(quote["title"], quote["text"][:16]) for quote in result.pop("evidence")] == [
        ("Food", "The tea is cold."),
        ("Room", "The café is awfu"),
    ]
    assert_same(result, {"answer": "café is", "score": 1.0, "supporting_facts": question["supporting_facts"]})
    explained = pipe(QUESTION, explain=True)
    assert (explained["source"], list(map(len, explained["support"]))) == ({"context": 1, "sentence": 0}, [3, 1])


@pytest.mark.parametrize(("contexts", "facts"), [(None, 1), (2, 2)])
def test_an_answer_always_has_its_supporting_facts(backbone, contexts, facts):
    pipe = sharp(HierDocumentForQuestionAnswering, backbone, supporting_contexts=contexts)
    pipe.model.support_head.bias.data[:] = -40
    assert len(dict(pipe(QUESTION)["supporting_facts"])) == facts


def test_long_question_is_reported_and_plain_contexts_are_split(backbone):
    pipe = sharp(HierDocumentForQuestionAnswering, backbone, window_tokens=16)
    result = pipe({"question": "is the food good " * 5, "context": "It is. It is not."}, explain=True)
    assert (result["truncated"], len(result["support"][0])) == ({"tokens": 20, "tokens_read": 8}, 2)


def test_saved_subclass_loads_with_the_head_that_it_had(backbone, tmp_path):
    class Mine(HierDocumentForQuestionAnswering):
        pass

    with pytest.warns(UserWarning, match="not of its subclass"):
        pipeline_of(*start(Mine, backbone)).save_pretrained(tmp_path)
    assert type(AutoModel.from_pretrained(tmp_path)) is HierDocumentForQuestionAnswering
    assert type(AutoProcessor.from_pretrained(tmp_path)) is HierDocumentQuestionProcessor


def test_name_of_a_file_is_refused_unless_it_is_plainly_text(backbone):
    pipe = pipeline_of(*start(HierDocumentModel, backbone))
    with pytest.raises(InputError, match=r"Use hier_hf\.predict"):
        pipe("letters/first.txt")
    assert pipe(["letters/first.txt"]) == [pipe({"text": "letters/first.txt"})]
