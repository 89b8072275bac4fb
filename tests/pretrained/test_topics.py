"""Topics, issues and categories, on the real sentence encoder."""

from collections import Counter
from random import Random

import pandas
import pytest

import hier_hf
from hier_hf.models.common.reviews import findings_in
from hier_hf.models.hag_moe.categories import CategoryMatcher
from hier_hf.pretrained.catalogue import ready_made_models
from hier_hf.reports import topics
from hier_hf.reports.topics import Remark, find_topics

pytestmark = pytest.mark.slow

DELIVERY = [
    *("The courier left it in the rain.", "My parcel arrived a week late.", "Dispatch took ten days."),
    *("Delivery was very slow.", "The driver never came.", "It arrived late.", "Shipping took forever."),
]
BATTERY = ["The battery drains in an hour.", "The battery dies quickly.", "It will not hold a charge."]
CRASHES = ["The app keeps crashing.", "Zentrix crashes on start.", "The app crashes every time I open it."]
GENERAL = ["Terrible app.", "I hate this product.", "I love Zentrix.", "Great app.", "I really like Zentrix."]
REVIEWS = [*DELIVERY, *BATTERY, *CRASHES, *GENERAL]


@pytest.fixture(scope="module")
def pipe(real_model):
    return real_model("hag-moe")


def test_problems_are_grouped_whatever_their_nouns_and_the_product_is_no_topic(pipe):
    table = hier_hf.predict(pipe, REVIEWS).drop_duplicates("text").set_index("text")
    assert table["category"][DELIVERY].tolist() == ["delivery"] * len(DELIVERY)
    assert set(table["category"][BATTERY]) == {"battery"}
    assert set(table["category"][CRASHES]) <= {"crashes", "crashing"}
    assert table["issue"][CRASHES].nunique(dropna=False) == 1
    assert table["issue"][CRASHES[0]] in set(table["quote"])
    assert table["category"][GENERAL].isna().all()


def test_groups_do_not_depend_on_the_order_and_reach_beyond_the_sample(pipe, monkeypatch):
    monkeypatch.setattr(topics, "_SAMPLE", 30)
    remarks = [
        Remark(f"{text} {more}") for text in DELIVERY + BATTERY for more in ("", "Sadly.", "Again.", "Why?", "Hm.")
    ]
    found = find_topics(Counter(remarks), pipe.theme_space)
    assert found == find_topics(Counter(Random(0).sample(remarks, len(remarks))), pipe.theme_space)
    assert Counter(group.topic for group in found.values())["battery"] == 5 * len(BATTERY)


def test_opposite_complaints_are_two_issues(pipe):
    texts = ["they were too small", "these are too small", "they were too big", "these are too big"]
    found = find_topics(Counter(map(Remark, texts)), pipe.theme_space)
    assert [found[Remark(text)].issue.split()[-1] for text in texts] == ["small", "small", "big", "big"]


@pytest.mark.parametrize("texts", [[], ["Great."], ["The lid leaks."], ["?", "The lid leaks."]])
def test_too_few_texts_make_no_group(pipe, texts):
    found = find_topics(Counter(map(Remark, texts)), pipe.theme_space)
    assert [group[:2] for group in found.values()] == [(None, None)] * len(texts)


def test_named_category_goes_by_the_clause(pipe):
    texts = ["I love this app.", "They keep ringing me to sell things.", "It boots in seconds.", "The soup was cold."]
    results = pipe(texts, categories="spam calls,performance")
    found = [{one.get("category") for one in findings_in(result)} for result in results]
    assert found == [{None}, {"spam calls"}, {"performance"}, {None}]


def test_own_categories_are_learnt_without_keeping_a_word_of_the_reviews(pipe, monkeypatch):
    monkeypatch.setattr(pipe.model.config, "category_weights", None)
    monkeypatch.setattr(pipe.model.config, "category_context", 0.0)
    teams = {"team A": DELIVERY[:5], "team B": BATTERY[:2] + CRASHES[:2], "": GENERAL[:4]}
    findings = [(text, {"quote": {"text": text}, "category": name}) for name, own in teams.items() for text in own]
    CategoryMatcher(pipe.theme_space, pipe.model.config).learn(findings)
    table = hier_hf.predict(pipe, [DELIVERY[-1], BATTERY[-1], CRASHES[-1], "Terrible product."])
    assert [None if pandas.isna(name) else name for name in table["category"]] == ["team A", "team B", "team B", None]
    assert "courier" not in pipe.model.config.to_json_string()


def test_topic_within_a_theme_takes_its_name_and_not_one_customers_word(pipe):
    texts = ["the beep wakes the house", "so loud", "it hums all night", "a bit noisy", "it squeaks", "it rattles"]
    found = find_topics(Counter(Remark(text, "beep" * ("beep" in text)) for text in texts), pipe.theme_space)
    assert {group.topic for group in found.values()} - {None} == {"noise"}


def test_word_that_most_of_a_topic_shares_beats_the_themes_name(pipe):
    texts = ["the showers were cold", "lukewarm shower", "weak showers", "the shower ran cold", "the showers are tiny"]
    found = find_topics(Counter(map(Remark, texts)), pipe.theme_space)
    assert {group.topic for group in found.values()} - {None} <= {"shower", "showers"}


def test_categories_go_by_their_names_where_a_sheet_teaches_no_better(pipe, monkeypatch):
    monkeypatch.setattr(pipe.model.config, "category_weights", None)
    monkeypatch.setattr(pipe.model.config, "category_context", 0.0)
    named = {"delivery": DELIVERY[:4], "battery": BATTERY[:2]}
    findings = [(text, {"quote": {"text": text}, "category": name}) for name, own in named.items() for text in own]
    CategoryMatcher(pipe.theme_space, pipe.model.config).learn(findings)
    assert pipe.model.config.category_weights == {"battery": [], "delivery": []}
    assert hier_hf.predict(pipe, [DELIVERY[-1], BATTERY[-1]])["category"].tolist() == ["delivery", "battery"]


def test_topic_encoder_that_is_also_the_base_is_pinned(real_model):
    model = ready_made_models()["hag-moe-multilingual"]
    assert real_model(model.name).model.config.auxiliary_revisions == {model.base: model.revisions[model.base]}
