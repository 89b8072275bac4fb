from random import Random

import pytest

from hier_hf import HAGMoEConfig
from hier_hf.data.io.reading import ReadContext
from hier_hf.models.common.reviews import check_review
from hier_hf.tasks import TASKS
from hier_hf.tasks.hag_moe.augmentation import ReviewAugmentation

TASK = TASKS["hag-moe"]


def review(text, **labels):
    return check_review({"text": text, "aspects": [{"term": term, "label": label} for term, label in labels.items()]})


ROWS = [review("good tea, bad cake", tea="pos"), review("we left"), review("good tea, bad cake", cake="neg")]
ROWS += [review("nice view", view="pos"), {"text": "not annotated"}]


def test_rows_of_one_text_are_trained_on_together():
    merged = review("good tea, bad cake", tea="pos", cake="neg")
    assert TASK.training_records(ROWS, ReadContext(), HAGMoEConfig()) == [merged, ROWS[3], ROWS[1]]
    assert TASK.training_records(ROWS, ReadContext(), HAGMoEConfig(find_aspects=False)) == [merged, ROWS[3]]


def test_joined_reviews_pair_different_polarities():
    records = TASK.training_records(ROWS, ReadContext(), HAGMoEConfig())
    joined = ReviewAugmentation(joined_reviews=3).apply(TASK, records, HAGMoEConfig(), Random(0))[3:]
    assert len(joined) == 6
    assert all(check_review(record) == record and len(record["aspects"]) == 3 for record in joined)


def test_evaluation_scores_given_aspects_and_finds_aspects_in_bare_text():
    routing = {"groups": {"negative": 0.5, "neutral": 0.0, "positive": 0.5}, "score": 1.0, "label": "positive"}

    def predict(records, explain=False):
        if "aspects" not in records[0]:
            return [{"aspects": [{"start": 5, "end": 8}]} for _ in records]
        experts = [dict.fromkeys(routing["groups"], shares) for shares in ([1.0, 0.0], [1.0, 0.0], [0.25, 0.75])]
        return [
            {"aspects": [{**r["aspects"][0], **routing, "experts": e}]} for r, e in zip(records, experts, strict=True)
        ]

    evaluation = TASK.evaluate(predict, ROWS, HAGMoEConfig())
    assert (evaluation.n, evaluation.scores["accuracy"].value) == (3, pytest.approx(2 / 3))
    assert evaluation.scores["span_f1"].value == pytest.approx(2 * 1 / (3 + 3))
    assert [mistake["term"] for mistake in evaluation.mistakes] == ["cake"]
    assert evaluation.tables["expert use"][2] == {"group": "positive", "expert 0": 0.75, "expert 1": 0.25}
