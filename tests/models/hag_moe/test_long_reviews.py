import pytest

from hier_hf.models.hag_moe import results as long_reviews
from hier_hf.tasks import TASKS

from ...subjects import Subject

TEXT = "The soup was cold but the staff were kind. " * 200


@pytest.fixture
def pipe(backbone, monkeypatch):
    monkeypatch.setattr(long_reviews, "PART_CHARACTERS", 1500)
    return Subject(TASKS["hag-moe"], backbone).decisive_pipeline()


def test_given_aspects_keep_their_order_and_only_a_part_is_encoded_at_once(pipe, monkeypatch):
    encode, sizes = pipe.processor.encode, []
    monkeypatch.setattr(
        pipe.processor, "encode", lambda some: sizes.extend(len(one["text"]) for one in some) or encode(some)
    )
    given = [{"start": at, "end": at + 4} for at in range(4, len(TEXT), 43 * 7)][::-1]
    aspects = pipe({"text": TEXT, "aspects": given}, explain=True)["aspects"]
    assert [(one["term"], one["start"], "label" in one) for one in aspects] == [
        ("soup", one["start"], True) for one in given
    ]
    words = [word for one in aspects for word in one["opinion_words"]]
    assert words and all(TEXT[word["start"] : word["end"]] == word["word"] for word in words)
    assert max(sizes) < 3700


def test_what_the_parts_find_is_given_once_at_its_place_in_the_whole():
    def find_soup(review):
        starts = [at for at in range(len(review["text"])) if review["text"].startswith("soup", at)]
        return {"aspects": [{"start": at, "end": at + 4} for at in starts], "implicit": []}

    review = {"text": TEXT * 20}
    results = [find_soup(part.review) for part in long_reviews.split_review(review)]
    assert len(results) > 1
    assert long_reviews.join_results(review, results) == find_soup(review)
