"""A recipe with several sources."""

import json
from collections import Counter

import pytest

from hier_hf import HAGMoEConfig, InputError
from hier_hf.data.io.reading import ReadContext
from hier_hf.runs.recipe_files import load_recipe
from hier_hf.runs.splits import read_splits, weighted_records

from ..support import settings, train

RECIPE = """
architecture: hag-moe
data:
  validation_share: 0
  sources:
    shop: {train: shop.csv, weight: 2.5}
    news: {train: news.csv, test: news_test.csv, columns: {aspect: who}, labels: {1: negative}, fully_annotated: false}
    other: {test: other.csv}
"""


@pytest.fixture
def recipe(write):
    write("shop.csv", "text,aspect,label\n" + "".join(f"Good tea {number}.,tea,positive\n" for number in range(5)))
    write("news.csv", "text,who,label\nAcme fell.,Acme,1\n")
    write("news_test.csv", "text,who,label\nAcme sank.,Acme,1\n")
    write("other.csv", "text,aspect,label\ngood  tea 4 !,tea,positive\n")
    return write("mix.yaml", RECIPE)


def test_each_source_has_its_reader_and_weight_and_no_test_text_is_trained_on(recipe):
    recipe = load_recipe(recipe)
    records = read_splits(recipe)["train"].records
    mixed = weighted_records(recipe, records, ReadContext(), HAGMoEConfig())
    times = Counter(record["text"] for record in mixed)
    assert (times.pop("Acme fell."), "Good tea 4." in times, sorted(times.values())) == (1, False, [2, 2, 3, 3])
    assert [record["text"] for record in mixed if record.get("partial")] == ["Acme fell."]


def test_each_source_is_scored_on_its_own_and_nothing_need_be_held_out(recipe, backbone, tmp_path):
    said = train(recipe, backbone, tmp_path / "out", *settings("training.early_stopping_patience=2")).stderr
    assert "also in a validation or test set, left out: 1" in said
    figures = json.loads((tmp_path / "out" / "metrics.json").read_text())
    assert {name: "span_f1" in part["metrics"] for name, part in figures.items()} == {
        "test-news": False,
        "test-other": True,
    }


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"data.sources.shop.wieght": 1}, 'data.sources.shop: .*Did you mean "weight"'),
        ({"data.sources.shop.weight": -1}, "weight cannot be -1"),
        ({"data.sources.a/b.weight": 1}, "Use letters, digits and hyphens"),
        ({"data.streaming": True}, "cannot be streamed"),
        ({"data.sources.shop": None, "data.sources.news.weight": 0}, "names no training data"),
    ],
)
def test_bad_source_is_refused(recipe, overrides, message):
    with pytest.raises(InputError, match=message):
        read_splits(load_recipe(recipe).with_settings(overrides))
