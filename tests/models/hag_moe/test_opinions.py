"""Finding spans by their probability, and the opinions of a review."""

import math
from itertools import combinations
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hier_hf import HAGMoEConfig, HAGMoEModel, HierTrainer, HierTrainingArguments, record_metrics
from hier_hf.models.common.reviews import check_review
from hier_hf.models.hag_moe.heads import BEGIN, INSIDE, OUTSIDE, likely_spans
from hier_hf.models.hag_moe.words import ReviewExample, find_words, is_whole_phrase
from hier_hf.training.lora import without_wrapper

from ...support import assert_same, pipeline_of, run_without_package, start, with_large_head_weights

SETTINGS = {"find_opinions": True, "head_width": 24, "window_tokens": 64}
REVIEWS = [
    {
        "text": "Great screen, awful battery. Works well.",
        "aspects": [
            {"term": "screen", "label": "positive", "opinions": ["Great"]},
            {"term": "battery", "label": "negative", "opinions": ["awful"]},
        ],
        "implicit": [{"text": "Works well", "label": "positive"}],
    },
    {
        "text": "The soup and the tea were cold and slow.",
        "aspects": [{"term": term, "label": "negative", "opinions": ["cold", "slow"]} for term in ("soup", "tea")],
    },
    {"text": "Never again.", "aspects": [], "implicit": [{"text": "Never again", "label": "negative"}]},
]


@pytest.fixture(scope="module")
def taught(backbone, tmp_path_factory):
    """A pipeline that has learnt the reviews by heart."""
    torch.manual_seed(0)
    model, processor = start(HAGMoEModel, backbone, **SETTINGS)
    folder = str(tmp_path_factory.mktemp("taught"))
    arguments = HierTrainingArguments(folder, max_steps=150, learning_rate=5e-3, save_strategy="no", disable_tqdm=True)
    HierTrainer(model, arguments, None, REVIEWS, None, processor).train()
    return pipeline_of(model.eval(), processor)


@pytest.fixture(scope="module")
def eager(backbones):
    """An untrained pipeline that marks spans wherever it may."""
    model, processor = start(HAGMoEModel, backbones("roberta"), **SETTINGS, span_threshold=0.01, opinion_threshold=0.01)
    return pipeline_of(with_large_head_weights(model), processor)


def test_opinions_go_to_their_aspects_or_are_implicit(taught):
    result = taught(REVIEWS[0]["text"])
    assert [(a["term"], a["label"], a["opinions"]) for a in result["aspects"]] == [
        ("screen", "positive", [{"text": "Great", "start": 0, "end": 5}]),
        ("battery", "negative", [{"text": "awful", "start": 14, "end": 19}]),
    ]
    assert all(0.5 < aspect["span_score"] <= 1 for aspect in result["aspects"])
    score, words = pytest.approx(1, abs=0.1), {"text": "Works well", "start": 29, "end": 39}
    assert result["implicit"] == [{**words, "label": "positive", "score": score, "kind": "praise", "quote": words}]
    figures = record_metrics(taught.model, taught.processor, REVIEWS)
    assert (figures["labelled_span_f1"], figures["triplet_f1"]) == (1, 1)


def test_opinion_about_an_aspect_that_was_not_asked_for_is_left_out(taught):
    result = taught({"text": REVIEWS[0]["text"], "aspects": ["battery"]})
    assert [opinion["text"] for opinion in result["aspects"][0]["opinions"] + result["implicit"]] == [
        "awful",
        "Works well",
    ]
    assert "span_score" not in result["aspects"][0]


def test_opinions_are_the_same_alone_in_a_batch_and_as_remote_code(taught, tmp_path):
    texts = [*(review["text"] for review in REVIEWS), "We sat down. " * 40 + REVIEWS[0]["text"]]
    alone = [taught(text) for text in texts]
    assert_same(taught(texts), alone)
    taught.save_pretrained(tmp_path / "saved")
    code = f"""
import json, transformers
print(json.dumps(transformers.pipeline("aspect-sentiment", model="saved", trust_remote_code=True)({texts!r})))
"""
    assert_same(run_without_package(code, tmp_path), alone)


def test_partial_review_teaches_labels_and_no_finding(taught):
    batch = taught.processor([{**REVIEWS[0], "partial": True}])
    assert batch["labels"].tolist() == [[2, 0]]
    assert (batch["aspect_tags"].max(), batch["opinion_tags"].max()) == (-100, -100)


def test_every_layer_of_the_head_learns_beside_adapters(backbone, tmp_path):
    model, processor = start(HAGMoEModel, backbone, **SETTINGS)
    before = {name: weight.clone() for name, weight in model.state_dict().items() if not name.startswith("backbone.")}
    arguments = HierTrainingArguments(str(tmp_path), max_steps=2, lora_rank=2, disable_tqdm=True)
    trainer = HierTrainer(model, arguments, None, REVIEWS, None, processor)
    trainer.train()
    after = without_wrapper(trainer.model.merge_and_unload()).state_dict()
    assert [name for name, weight in before.items() if torch.equal(weight, after[name])] == []


def test_saved_configuration_without_a_threshold_gives_no_span_score(eager, monkeypatch):
    assert HAGMoEConfig.from_dict({"format_version": 1}).span_threshold is None
    monkeypatch.setattr(eager.model.config, "span_threshold", None)
    aspects = eager("Great screen, awful battery, and a fine case.")["aspects"]
    assert aspects
    assert not any("span_score" in aspect for aspect in aspects)


def test_backbone_keeps_its_lowest_layers(backbone):
    whole, cut = (start(HAGMoEModel, backbone, backbone_layers=layers)[0].backbone for layers in (None, 1))
    assert len(cut.encoder.layer) == cut.config.num_hidden_layers == 1
    torch.testing.assert_close(cut.encoder.layer[0].state_dict(), whole.encoder.layer[0].state_dict())
    with pytest.raises(ValueError, match="from 1 to 2"):
        start(HAGMoEModel, backbone, backbone_layers=3)


def test_group_loss_follows_class_weights_and_smoothing(backbone):
    model, _ = start(HAGMoEModel, backbone, class_weights={"negative": 3.0}, label_smoothing=0.3, group_loss_weight=1.0)
    groups, experts = torch.tensor([[0.5, 0.3, 0.2]]), torch.full((1, 3, 4), 0.25)
    terms = model.compute_aux_losses(groups, experts, torch.randn(1, 3, 4, 8), torch.tensor([0]))
    assert terms["group"].item() == pytest.approx(
        -3 * (0.8 * math.log(0.5) + 0.1 * math.log(0.3) + 0.1 * math.log(0.2))
    )


def test_span_probability_is_the_product_of_its_three_parts():
    tags = torch.randn(7, 3).mul(2).softmax(-1).tolist()
    words = [(index, index + 1) for index in range(7)]
    for first, end in combinations(range(8), 2):
        begins = tags[first][BEGIN] + tags[first][INSIDE] * (tags[first - 1][OUTSIDE] if first else 1)
        goes_on = math.prod(tags[index][INSIDE] for index in range(first + 1, end))
        ends = 1 - tags[end][INSIDE] if end < 7 else 1
        assert likely_spans(words, tags, 0, (first, end).__eq__) == {
            (first, end): pytest.approx(begins * goes_on * ends)
        }


@pytest.mark.parametrize(
    ("marked", "is_whole"),
    [
        ("the «battery life» is", True),
        ("«Moody»'s rose", True),
        ('a «15" screen» here', True),
        ("«$5»!", True),
        ("«C++» is", True),
        ("我觉得«服务»很好", True),
        ("«किताब» है", True),
        ("good--«price»", True),
        ("«screen)» is", False),
        ('the «screen"» is', False),
        ("«lens (kit» one)", False),
        ("«batter»y", False),
        ("Wi-«Fi» is", False),
        ("it «don»'t", False),
        ("«कित»ाब है", False),
        ("«screen\nbattery»", False),
        ("a «...» b", False),
    ],
)
def test_whole_phrase_cuts_no_word_and_has_no_bracket_or_outer_mark(marked, is_whole):
    text = marked.replace("«", "").replace("»", "")
    assert is_whole_phrase(text, marked.index("«"), marked.index("»") - 1) is is_whole


def test_french_article_is_no_part_of_its_noun():
    assert is_whole_phrase("mais l'écran", 7, 12)
    assert not is_whole_phrase("six o'clock", 6, 11)


def test_neighbours_in_a_script_without_spaces_make_one_span_whatever_the_mark_before_them():
    encoding = SimpleNamespace(offsets=[(0, 1), (0, 2), (2, 3), (3, 4)], word_ids=[0] * 4)
    example = ReviewExample({"text": "服务员差"}, encoding, encoding.offsets)
    tags = example.for_unspaced_scripts([(1.0, 0.0, 0.0), (0.1, 0.9, 0.0), (0.1, 0.9, 0.0), (1.0, 0.0, 0.0)])
    assert likely_spans(example.words, tags, 0.4, example.is_phrase) == {(0, 3): pytest.approx(0.81)}


def test_each_token_of_a_script_without_spaces_is_a_word():
    offsets = [(0, 2), (2, 3), (3, 4), (4, 6), (6, 8)]
    assert find_words("服务很好wifi", offsets, [0] * 5) == [(0, 1), (1, 2), (2, 3), (3, 5)]


@given(st.lists(st.sampled_from(["screen", "café", " ", "(", ")", '"', "<a href='tea'>", "<br />", "&amp;", "\n"])))
def test_nothing_found_lies_in_markup_or_ends_in_a_mark(eager, pieces):
    text = "good " + "".join(pieces)
    result = eager(text)
    for one in [*result["aspects"], *result["implicit"], *(o for a in result["aspects"] for o in a["opinions"])]:
        phrase = text[one["start"] : one["end"]]
        assert phrase == one.get("term", one.get("text"))
        assert set(phrase.replace('"', " ").replace("screen", " ").replace("café", " ").split()) <= {"good"}
        assert phrase[0].isalpha() and phrase[-1].isalpha()
        assert not text[one["end"] : one["end"] + 1].isalpha()


def test_opinion_that_is_not_in_the_text_is_refused():
    with pytest.raises(ValueError, match=r'an opinion.*"superb" is not in the text'):
        check_review({"text": "Good tea.", "implicit": ["superb"]})
