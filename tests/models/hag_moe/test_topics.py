"""Categories: without training, by the meaning of phrases; and with it, by a head of their own."""

import json
from pathlib import Path

import pytest
import torch
from torch.nn.functional import normalize

from hier_hf import HAGMoEModel, InputError
from hier_hf.models.common.sentence_encoder import load_sentence_encoder
from hier_hf.models.hag_moe.heads import POLARITY_GAIN, RELEVANCE_GAIN, CategoryHead
from hier_hf.models.hag_moe.topics import Topics, read_categories

from ...stand_in_hub import Repo
from ...support import (
    assert_same,
    contents,
    hier_hf,
    json_lines,
    pipeline_of,
    reader,
    run_without_package,
    settings,
    start,
    train,
)

MEANINGS = [("price", "prices", "cost", "overpriced"), ("food", "soup"), ("battery",), ("thing", "great"), ("parking",)]
ACSA = """<sentences><sentence><text>Fine soup, rude staff.</text><aspectCategories>
<aspectCategory category="food" polarity="positive"/><aspectCategory category="staff" polarity="negative"/>
</aspectCategories></sentence><sentence><text>We came on a Monday.</text></sentence>
<sentence><text>The soup was cold.</text><Opinions><Opinion category="food" polarity="negative"/></Opinions></sentence>
</sentences>"""
TABLE = """text,category,label
"Fine soup, rude staff.",food,pos
"Fine soup, rude staff.",staff,neg
We came on a Monday.,,
The soup was cold.,Food,neg
"""


class KnownMeanings:
    """A phrase means what its words of `MEANINGS` do."""

    def embed(self, phrases):
        counts = [[sum(word in phrase.lower().split() for word in words) for words in MEANINGS] for phrase in phrases]
        return normalize(torch.tensor(counts).float())

    def similarity(self, vectors, others):
        return vectors @ others.T


def test_categories_are_read_from_every_form():
    expected = {"price": ("cheap", "costly"), "after sales": ()}
    for given in ("price:cheap costly, after sales", ["price: cheap|costly", "after sales"], expected):
        assert read_categories(given) == expected
    for given in ([], ["a", "a"], ",", "a,:b"):
        with pytest.raises(InputError, match="categories"):
            read_categories(given)


def test_opinion_goes_by_its_term_or_its_words_or_under_none():
    text = "Soup, parking, great, overpriced"
    aspects = [{"term": "Soup", "start": 0, "end": 4}, {"term": "parking", "start": 6, "end": 13}]
    implicit = [{"text": "great", "start": 15, "end": 20}, {"text": "overpriced", "start": 22, "end": 32}]
    for entry in aspects + implicit:
        entry["quote"] = {"text": text[entry["start"] : entry["end"]]}
    topics = Topics(KnownMeanings())
    topics.assign([{"aspects": aspects, "implicit": implicit}], read_categories("food,price"))
    assert [entry.get("category") for entry in aspects + implicit] == ["food", None, None, "price"]
    topics.assign([{"aspects": aspects}], read_categories("food,access:parking"))
    assert aspects[1]["category"] == "access"


def test_terms_are_grouped_under_their_commonest():
    counts = {"cost": 4, "Price": 3, "prices": 2, "batteries": 1, "the battery": 1, "battery": 2, "glass": 1}
    groups = Topics(KnownMeanings()).group(counts)
    assert list(groups.values()) == ["price"] * 3 + ["battery"] * 3 + ["glass"]
    assert Topics(KnownMeanings()).group({}) == {}


def test_categories_work_as_remote_code_and_in_any_batch(backbone, backbones, tmp_path):
    pipe = pipeline_of(*start(HAGMoEModel, backbone, topic_encoder=backbones("roberta")))
    pipe.save_pretrained(tmp_path / "saved")
    reviews = [{"text": "Fine soup, rude staff.", "aspects": [term]} for term in ("soup", "staff")]
    expected = [pipe(review, categories=["soup", "staff"]) for review in reviews]
    assert [result["aspects"][0]["category"] for result in expected] == ["soup", "staff"]
    code = f"""
import json, transformers
pipe = transformers.pipeline("aspect-sentiment", model="saved", trust_remote_code=True, categories=["soup", "staff"])
print(json.dumps(pipe({reviews!r})))
"""
    assert_same(run_without_package(code, tmp_path), expected)


def test_missing_topic_encoder_is_one_clear_error(backbone, hub):
    pipe = pipeline_of(*start(HAGMoEModel, backbone, topic_encoder="nobody/nothing"))
    with pytest.raises(InputError, match=r'^the sentence encoder "nobody/nothing" could not be loaded'):
        pipe({"text": "Fine soup.", "aspects": ["soup"]}, categories="soup")


def test_topic_encoder_in_the_cache_is_not_asked_for_again(backbone, hub):
    hub.repos["org/topics"] = Repo(contents(Path(backbone)))
    load_sentence_encoder("org/topics", "cpu")
    hub.requests.clear()
    load_sentence_encoder("org/topics", "cpu")
    assert hub.requests == []


def test_category_head_equals_a_plain_loop():
    head, states, mask = CategoryHead(4, 2, 3, 0.0), torch.randn(1, 5, 4), torch.tensor([[0, 1, 1, 1, 0]])
    presence, logits = head(states, mask)
    for category in range(2):
        scores = RELEVANCE_GAIN * head.relevance(states[0, 1:4])[:, category]
        torch.testing.assert_close(presence[0, category], scores.softmax(0) @ scores)
        torch.testing.assert_close(
            logits[0, category], POLARITY_GAIN * head.polarity(scores.softmax(0) @ states[0, 1:4])
        )


def test_column_of_product_categories_is_no_annotation(write):
    for name, content in [
        ("a.csv", "text,category,aspect,label\nFine soup.,Groceries,soup,pos\n"),
        ("b.jsonl", json.dumps({"text": "Fine soup.", "categories": ["Groceries"], "category": "Groceries"})),
    ]:
        assert "categories" not in reader("hag-moe")(write(name, content))[0][0]


@pytest.mark.parametrize(("name", "content"), [("acsa.xml", ACSA), ("acsa.csv", TABLE)])
def test_file_labelled_by_category_is_evaluated_and_learnt(run, backbone, write, tmp_path, name, content):
    path, out = write(name, content), tmp_path / "model"
    untrained = json.loads(hier_hf("evaluate", run, path, "--json").stdout)
    assert (untrained["n"], list(untrained["metrics"])[-2:]) == (3, ["category_f1", "labelled_category_f1"])

    long = settings("training.num_train_epochs=40", "training.learning_rates.head=1e-2", "training.eval_strategy=no")
    long += settings("training.save_strategy=no", "data.validation_share=0", "model.retyped_share=0.5")
    train("hag-moe", backbone, out, "--train", path, *long)
    assert {
        one["value"] for one in json.loads(hier_hf("evaluate", out, path, "--json").stdout)["metrics"].values()
    } == {1}
    hier_hf("predict", out, write("new.txt", "Fine soup, rude staff.\n"), "--out", tmp_path / "out.jsonl")
    lines = json_lines((tmp_path / "out.jsonl").read_text())
    assert [(line["category"], line["label"]) for line in lines] == [("food", "positive"), ("staff", "negative")]
