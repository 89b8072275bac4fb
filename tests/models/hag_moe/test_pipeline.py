import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hier_hf import HAGMoEModel, InputError
from hier_hf.models.common.base_pipeline import FILE_NAME
from hier_hf.models.common.reviews import check_review
from hier_hf.tasks.hag_moe.augmentation import join_reviews

from ...backbones import KINDS
from ...support import assert_same, pipeline_of, start, with_large_head_weights

LUNCH = "Lunch service was slow, dinner service was quick."
FILLER = "we sat by the window and had tea " * 75


@pytest.fixture(scope="module")
def pipe(backbone):
    model, processor = start(HAGMoEModel, backbone)
    return pipeline_of(with_large_head_weights(model), processor)


def spans(result):
    return [(aspect["start"], aspect["end"]) for aspect in result["aspects"]]


def test_second_mention_is_scored_when_offsets_point_to_it(pipe):
    first, second = (pipe({"text": LUNCH, "aspects": [{"start": s, "end": s + 7}]})["aspects"][0] for s in (6, 31))
    assert (second["term"], second["start"], second["end"]) == ("service", 31, 38)
    assert second["scores"] != pytest.approx(first["scores"], abs=1e-3)
    assert pipe({"text": LUNCH, "aspects": [{"term": "service", "ordinal": 1}]})["aspects"] == [second]


@pytest.mark.parametrize(
    ("text", "aspects", "expected"),
    [
        (LUNCH, ["service"], [(6, 13)]),
        (LUNCH, ["service", "service"], [(6, 13), (31, 38)]),
        ("The seafood is good food.", ["food"], [(20, 24)]),
        ("The seafood is good.", ["food"], [(7, 11)]),
        ("Food is food.", ["food"], [(8, 12)]),
        ("Food is good.", ["food"], [(0, 4)]),
        ("Le cafe\u0301 est bon.", ["caf\u00e9"], [(3, 8)]),
    ],
)
def test_bare_term_is_its_first_free_whole_word_occurrence(pipe, text, aspects, expected):
    assert spans(pipe({"text": text, "aspects": aspects})) == expected


@pytest.mark.parametrize("sentence_pair", [False, True])
def test_aspect_after_600_words_is_scored_in_its_own_context(backbone, sentence_pair):
    model, processor = start(HAGMoEModel, backbone, sentence_pair=sentence_pair)
    pipe = pipeline_of(with_large_head_weights(model), processor)
    texts = [FILLER + "the battery died", FILLER + "the battery lasts", "bad" + FILLER[2:] + "the battery died"]
    died, lasts, far_change = (
        pipe({"text": text, "aspects": ["battery"]}, explain=True)["aspects"][0] for text in texts
    )
    assert died["scores"] != pytest.approx(lasts["scores"], abs=1e-4)
    assert died["scores"] == pytest.approx(far_change["scores"], abs=1e-5)
    assert all(texts[0][word["start"] : word["end"]] == word["word"] for word in died["opinion_words"])
    assert min(word["start"] for word in died["opinion_words"]) > len(FILLER) - 400


def test_aspect_that_straddles_windows_gets_its_own_and_one_too_long_is_refused(pipe):
    long_aspect = {"start": 33 * 4, "end": 33 * 10 - 1}
    batch = pipe.processor({"text": FILLER, "aspects": [long_aspect]})
    window, first, end = batch["aspect_spans"][0, 0]
    decoded = pipe.processor.tokenizer.decode(batch["input_ids"][0, window, first:end])
    assert decoded == FILLER[long_aspect["start"] : long_aspect["end"]]
    with pytest.raises(InputError, match="does not fit a window"):
        pipe({"text": FILLER, "aspects": [{"start": 0, "end": 900}]})


def test_300_rows_with_duplicates_give_300_results_in_order(pipe):
    distinct = [{"text": f"The food was {'very ' * count}good.", "aspects": ["food"]} for count in range(7)]
    alone = [pipe(review) for review in distinct]
    results = pipe([{"id": row, **distinct[row * 3 % 7]} for row in range(300)], batch_size=128)
    assert_same(results, [{"id": row, **alone[row * 3 % 7]} for row in range(300)])


def test_text_that_is_only_the_aspect_has_no_opinion_and_finite_gradients(backbone):
    model, processor = start(HAGMoEModel, backbone)
    outputs = model(**processor({"text": "Service", "aspects": [{"term": "Service", "label": "neutral"}]}))
    outputs.loss.backward()
    assert outputs.logits.isfinite().all()
    assert not outputs.opinion_weights.any()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_batch_without_aspects_trains_the_tagger(backbone):
    model, processor = start(HAGMoEModel, backbone)
    outputs = model(**processor([{"text": "We will come back.", "aspects": []}]))
    outputs.loss.backward()
    assert outputs.loss == outputs.loss_terms["tagging"] > 0
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_review_is_encoded_once_for_finding_and_scoring_its_aspects(backbone):
    model, processor = start(HAGMoEModel, backbone, span_threshold=0.1)
    pipe, calls = pipeline_of(with_large_head_weights(model), processor), []
    model.tagger.score.bias.data = torch.tensor([0.0, 20.0, -20.0])  # Every word begins a span.
    model.backbone.register_forward_hook(lambda *_: calls.append(1))
    found = pipe(LUNCH)
    assert len(calls) == 1
    assert len(found["aspects"]) > 1
    assert all(aspect.pop("span_score") >= 0.1 for aspect in found["aspects"])
    assert_same(pipe({"text": LUNCH, "aspects": [{"start": s, "end": e} for s, e in spans(found)]}), found)


@pytest.mark.parametrize("kind", KINDS)
def test_perfect_tags_give_back_the_aspects_across_windows(backbones, kind):
    model, processor = start(HAGMoEModel, backbones(kind))
    text = f"Awful touchscreen, {FILLER}great battery life fan."
    terms = ["touchscreen", "battery life", "fan"]
    review = processor.check({"text": text, "aspects": [{"term": term, "label": "neutral"} for term in terms]})
    tags = 10 * torch.nn.functional.one_hot(processor(review)["aspect_tags"].clamp(min=0), 3).float()
    model.tagger.register_forward_hook(lambda *_: tags)
    assert spans(pipeline_of(model, processor)(text)) == spans(review)


def test_model_without_a_tagger_asks_for_aspects(backbone):
    with pytest.raises(InputError, match="cannot find them"):
        pipeline_of(*start(HAGMoEModel, backbone, find_aspects=False))(LUNCH)


def test_explanation_holds_other_words_and_both_routers(pipe):
    aspect = pipe({"text": "Great screen here", "aspects": ["screen"]}, explain=True)["aspects"][0]
    assert {word["word"] for word in aspect["opinion_words"]} == {"Great", "here"}
    assert sum(word["weight"] for word in aspect["opinion_words"]) == pytest.approx(1)
    assert sum(aspect["groups"].values()) == pytest.approx(1)
    assert {group: sum(experts) for group, experts in aspect["experts"].items()} == pytest.approx(
        {"negative": 1, "neutral": 1, "positive": 1}
    )


def test_span_covers_every_piece_that_it_overlaps(pipe):
    batch = pipe.processor({"text": "the battery life", "aspects": [{"start": 6, "end": 13}]})
    assert batch["aspect_spans"].tolist() == [[[0, 2, 4]]]


def test_typed_special_token_stays_text(pipe):
    ids = pipe.processor("good [SEP] food")["input_ids"].flatten().tolist()
    assert ids.count(pipe.processor.tokenizer.sep_token_id) == 1


@pytest.mark.parametrize(
    ("review", "message"),
    [
        ({"text": "We paid far too much.", "aspects": ["price"]}, 'record 1: aspect "price" is not in the text'),
        ({"text": "good food", "aspects": [{"term": "food", "start": 0, "end": 4}]}, 'mark "good", not aspect'),
        ({"text": "good food", "aspects": [{"start": 5, "end": 40}]}, "mark no words"),
        ({"text": "good food", "aspects": [{"term": "food", "ordinal": 1}]}, "Ordinals count from 0"),
        ({"text": "good food", "aspects": "food"}, "must be a list"),
        ({"text": "good food", "aspect": ["food"]}, 'Give "aspects"'),
        ({"text": "good \u200b", "aspects": ["\u200b"]}, "no character that the tokenizer reads"),
        ({"review": "good food"}, '"text" is missing'),
        ("  ", "the text is empty"),
        (7, "must be a dictionary"),
    ],
)
def test_bad_review_gets_a_clear_error(pipe, review, message):
    with pytest.raises(InputError, match=message):
        pipe(["fine", review])


@given(st.text(min_size=1, max_size=200).filter(lambda text: text.strip() and not FILE_NAME.fullmatch(text)))
def test_offsets_point_at_their_text_for_any_unicode(pipe, text):
    for aspect in pipe(text, explain=True)["aspects"]:
        assert text[aspect["start"] : aspect["end"]] == aspect["term"] != ""
        assert all(text[word["start"] : word["end"]] == word["word"] for word in aspect["opinion_words"])


@pytest.mark.parametrize(("run_on", "text"), [(False, "Good food! Bad wine."), (True, "Good food, Bad wine.")])
def test_joined_reviews_keep_their_offsets(run_on, text):
    first, second = (
        check_review({"text": t, "aspects": [a]}) for t, a in [("Good food!", "food"), ("Bad wine.", "wine")]
    )
    assert join_reviews(first, second, run_on) == check_review({"text": text, "aspects": ["food", "wine"]})
