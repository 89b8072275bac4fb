"""Reviews with opinions: reading them, and making more of them."""

import json
from random import Random

import pytest

from hier_hf import InputError
from hier_hf.data.formats.reviews.corpora import as_typed
from hier_hf.models.common.reviews import check_review
from hier_hf.tasks.hag_moe.augmentation import excerpts, plain_mentions, retyped

from ..support import reader

read = reader("hag-moe")

LINES = (
    "The lid isn 't tight . Works great ! I keep the lid in a drawer .####"
    "[([1], [2, 4], 'NEG'), ([-1], [6, 7], 'POS')]####Home\n"
    "A neat but flimsy lid . Nice colour .####[([4], [1], 'POS'), ([4], [3], 'NEG'), ([7], [6], 'POS')]####Home\n"
    "I like the lid . It is solid .####[([3], [1], 'POS'), ([3], [7], 'POS')]####Home\n"
)


@pytest.fixture
def reviews(write):
    return read(write("triplets.txt", LINES))[0]


@pytest.mark.parametrize(
    ("tokenised", "typed"),
    [
        ("I haven 't , and it 's fine . . .really", "I haven't, and it's fine...really"),
        (
            'a "curious " anti -glare car /usb plug ( for $ 5 ) - wow !',
            'a "curious" anti-glare car/usb plug (for $5) - wow!',
        ),
        ("the 'best ' one (ever ) , 100 %", "the 'best' one (ever), 100%"),
    ],
)
def test_tokens_are_joined_as_they_were_typed(tokenised, typed):
    text, spans = as_typed(tokenised.split())
    assert (text, [text[start:end] for start, end in spans]) == (typed, tokenised.split())


def test_triplets_become_aspects_with_opinions_and_implicit_ones(reviews):
    opinion = {"text": "isn't tight", "start": 8, "end": 19, "label": "negative"}
    assert reviews[0] == {
        "text": "The lid isn't tight. Works great! I keep the lid in a drawer.",
        "aspects": [{"term": "lid", "start": 4, "end": 7, "label": "negative", "opinions": [opinion]}],
        "implicit": [{"text": "Works great", "start": 21, "end": 32, "label": "positive"}],
    }
    mixed = reviews[1]["aspects"][0]
    assert ("label" in mixed, [one["label"] for one in mixed["opinions"]]) == (False, ["positive", "negative"])


def test_converted_triplets_read_back_the_same(reviews, write):
    assert read(write("again.jsonl", "\n".join(map(json.dumps, reviews))))[0] == reviews


def test_span_beyond_the_text_is_refused(write):
    with pytest.raises(InputError, match=r"line 1: a span covers tokens \[9\], of 2"):
        read(write("bad.txt", "good tea####[([1], [9], 'POS')]####Home"))


def test_conflict_is_kept_without_a_label_where_the_model_finds_those(write):
    path = write("r.csv", "text,aspect,label\nTasty but dear tea.,tea,conflict\n")
    assert read(path, find_conflicts=False)[0][0]["aspects"] == []
    assert read(path)[0][0]["aspects"] == [{"term": "tea", "start": 15, "end": 18}]


def test_cell_may_map_each_term_to_its_label(write):
    [review], _ = read(write("r.csv", "text,aspects\nAcme up,{'Acme': 'positive'}\n"))
    assert review["aspects"] == [{"term": "Acme", "start": 0, "end": 4, "label": "positive"}]


def test_excerpts_keep_their_offsets_and_never_part_an_opinion_from_its_aspect(reviews):
    made = excerpts(reviews, 60, Random(0))
    assert all(check_review(review) == review for review in made)
    alone = {review["text"] for review in made[:30]}
    assert alone == {"The lid isn't tight.", "Works great!", "A neat but flimsy lid.", "Nice colour."}
    for review in made[30:]:
        assert {one.get("label") for one in review["aspects"] + review["implicit"]} >= {"negative", "positive"}


def test_common_aspect_without_an_opinion_is_neutral(reviews):
    aspect = {"term": "lid", "start": 11, "end": 14, "label": "neutral"}
    expected = {"text": "I keep the lid in a drawer.", "aspects": [aspect], "partial": True}
    assert plain_mentions(reviews, 5, Random(0)) == [expected]


def test_retyped_review_keeps_every_mark(reviews):
    odd = [check_review({"text": "Straße. Fine.", "aspects": [], "implicit": [mark]}) for mark in (".", "Fine")]
    made = [retyped(review, Random(seed)) for seed in range(30) for review in reviews + odd]
    assert all(check_review(review) == review for review in made)
    assert {reviews[2]["text"].upper(), "I like the lid\n\nIt is solid."} < {review["text"] for review in made}


@pytest.mark.parametrize(("split", "count", "implicit"), [("train", 3831, 6183), ("test", 1099, 1789)])
def test_dmaste_has_its_published_counts(real_data, split, count, implicit):
    records, _ = read(real_data / "absa" / "dmaste" / "*" / f"{split}.txt")
    assert (len(records), sum(len(record["implicit"]) for record in records)) == (count, implicit)
