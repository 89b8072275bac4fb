"""Categories: without training, by the meaning of phrases; and with it, by a head of their own."""

import json
from pathlib import Path

import pytest
import torch

from hier_hf import HAGMoEModel, InputError
from hier_hf.models.common.named_categories import read_categories
from hier_hf.models.common.sentence_encoder import load_sentence_encoder
from hier_hf.models.hag_moe.heads import POLARITY_GAIN, RELEVANCE_GAIN, CategoryHead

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


def test_categories_are_read_from_every_form():
    expected = {"price": ("cheap", "costly"), "after sales": ()}
    for given in ("price:cheap costly, after sales", ["price: cheap|costly", "after sales"], expected):
        assert read_categories(given) == expected
    for given in ([], ["a", "a"], ",", "a,:b"):
        with pytest.raises(InputError, match="categories"):
            read_categories(given)


def test_categories_work_as_remote_code_and_in_any_batch(backbone, backbones, tmp_path):
    pipe = pipeline_of(*start(HAGMoEModel, backbone, topic_encoder=backbones("roberta")))
    pipe.matcher.learn([(term, {"term": term, "category": term}) for term in ("soup", "staff")])
    pipe.save_pretrained(tmp_path / "saved")
    reviews = [{"text": term, "aspects": [term]} for term in ("soup", "staff")]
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


SHEET = """text,quote,aspect,category,kind,label,confirmed,suggested
"Cold soup, and it came late.",Cold soup,soup,Food,problem,negative,,soup = problem = negative
"Cold soup, and it came late.",it came late,,delivery,,,,
Add a dark mode.,Add a dark mode,,,request,positive,,praise = positive
Fine soup.,Fine soup,soup,food,praise,positive,,soup = food = praise = positive
Nobody answered.,,,support,problem,,,
"""


def test_sheet_gives_quotes_their_categories_and_kinds(write):
    records, _ = reader("hag-moe")(write("sheet.csv", SHEET))
    found = [[*one["aspects"], *one.get("implicit", [])] for one in records]
    said = [[(e["quote"]["text"], e["category"], e.get("kind"), e.get("label")) for e in own] for own in found]
    assert said == [
        [("Cold soup", "Food", "problem", "negative")],
        [("it came late", "delivery", None, None)],
        [("Add a dark mode", "", "request", "negative")],
        [],
        [("Nobody answered.", "support", "problem", "negative")],
    ]
    assert ["partial" in one for one in records] == [False, False, False, True, True]


def test_quote_that_is_not_in_the_review_names_its_row(write):
    with pytest.raises(InputError, match=r'row 3: .*"it was late"'):
        reader("hag-moe")(write("sheet.csv", SHEET.replace(",it came late,", ",it was late,")))
