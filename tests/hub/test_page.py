"""A model's page on the Hub: its card is accepted, and what it offers runs."""

import json
import shutil

import pytest
import torch
from huggingface_hub import ModelCard
from hypothesis import given
from hypothesis import strategies as st

import hier_hf as package
from hier_hf.hub.card import CardSettings, with_accepted_metadata, write_card
from hier_hf.hub.metadata import valid_hub_metadata
from hier_hf.runs.publish import document_run
from hier_hf.runs.recipe_files import load_recipe, packaged_recipes
from hier_hf.tasks import TASKS

from ..card_rules import card_faults
from ..support import assert_same, hier_hf, run_without_package

TASK = TASKS["hag-moe"]


@pytest.fixture
def card_of(run, tmp_path):
    """The front matter of the trained model's card under other settings, or with another name for its data."""
    facts, figures = (json.loads((run / name).read_text()) for name in ("run.json", "metrics.json"))

    def card(source="reviews.csv", **settings):
        facts["data"]["train"]["name"] = source
        write_card(tmp_path, "tea", CardSettings(**settings), TASK.description, "aspect-sentiment", facts, figures)
        assert card_faults((tmp_path / "README.md").read_text()) == []
        return ModelCard.load(tmp_path / "README.md").data

    return card


@pytest.mark.parametrize("architecture", TASKS)
def test_what_use_this_model_offers_runs(architecture, trained, hub, tmp_path):
    hier_hf("push", trained(architecture), "org/page")
    tag = ModelCard(hub.repos["org/page"].files["README.md"].decode()).data.pipeline_tag
    example = TASKS[architecture].description.example
    code = f"""
import json
from transformers import pipeline
pipes = [pipeline(task, model="org/page", trust_remote_code=True) for task in ({tag!r}, None)]
print(json.dumps([pipe({example!r}) for pipe in pipes]))
"""
    expected = package.load(trained(architecture))(example)
    assert_same(run_without_package(code, tmp_path, offline=False), [expected] * 2)


@pytest.mark.parametrize("architecture", TASKS)
def test_widget_shows_the_models_own_output(architecture, trained):
    card, task, pipe = (
        ModelCard.load(trained(architecture) / "README.md").data,
        TASKS[architecture],
        package.load(trained(architecture)),
    )
    (shown,), result = card.widget, pipe(record := pipe.processor.check(task.description.example))
    assert len(shown["text"]) > 20
    if card.pipeline_tag == "summarization":
        assert shown["output"] == {"text": result["summary_text"]}
    elif card.pipeline_tag == "question-answering":
        assert shown["output"] == {"answer": result["answer"], "score": pytest.approx(result["score"], abs=1e-3)}
        assert record["context"][0]["sentences"][0] in shown["context"]
    else:
        first, bar = task.items(record, result)[0], shown["output"][0]
        assert bar["label"].endswith(str(first.label))
        assert bar["score"] == pytest.approx(first.score, abs=1e-3)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"license": "MIT"}, ("mit", None)),
        ({"license": "Apache-2.0"}, ("apache-2.0", None)),
        ({"license": "Apache License 2.0"}, ("apache-2.0", None)),
        ({"license": "CC BY-NC 4.0"}, ("cc-by-nc-4.0", None)),
        ({"license": "GPLv3"}, ("gpl-3.0", None)),
        ({"license": "other"}, ("other", "custom")),
        ({"license": "Other", "license_name": "Tea Terms 1.0"}, ("other", "tea-terms-1.0")),
        ({"license": "Proprietary"}, ("other", "proprietary")),
    ],
)
def test_licence_is_spelt_as_on_the_hub(card_of, settings, expected):
    card = card_of(**settings)
    assert (card.license, card.license_name) == expected


def test_language_is_a_code_or_is_left_out_with_a_warning(card_of, caplog):
    card = card_of(language=["EN", "pt-BR", "no", "German"])
    assert (card.language, card.language_bcp47) == (["en", "pt", "no"], ["pt-BR"])
    assert 'leaves out the language "German"' in caplog.text


@pytest.mark.parametrize(
    ("source", "kind", "on_hub"),
    [
        ("stanfordnlp/imdb", "stanfordnlp/imdb", True),
        ("hotpotqa/hotpot_qa:fullwiki:train[:100]", "hotpotqa/hotpot_qa", True),
        ("Café reviews (May).csv", "cafe-reviews-may-csv", False),
        ("评论", "custom", False),
        ("long " * 40, "long-" * 19 + "l", False),
    ],
)
def test_data_set_has_its_id_or_a_name_that_looks_like_one(card_of, source, kind, on_hub):
    card = card_of(source)
    assert (card.eval_results[0].dataset_type, card.datasets) == (kind, [kind] if on_hub else None)


@pytest.mark.parametrize("origin", ["/gone/private/bert", "../gone/bert", "C:\\models\\bert", "a saved model"])
def test_origin_that_is_no_id_is_no_base_model(run, tmp_path, origin):
    folder, facts = shutil.copytree(run, tmp_path / "run"), json.loads((run / "run.json").read_text())
    facts = {key: facts[key] for key in ("steps", "data")}
    document_run(folder, CardSettings(), origin, facts, {}, torch.device("cpu"))
    assert ModelCard.load(folder / "README.md").data.base_model is None
    assert "gone" not in (folder / "README.md").read_text() + (folder / "run.json").read_text()


@given(st.text(), st.text(), st.lists(st.text(), max_size=2))
def test_any_text_gives_metadata_that_is_accepted(name, licence, names):
    results = [{"results": [{"dataset": {"type": name}}]}]
    metadata = {"base_model": name, "datasets": names, "language": names, "model-index": results}
    metadata |= {"license": "other", "license_name": licence, "widget": [{"text": f"a\n---\n{name}"}]}
    card = with_accepted_metadata(f"---\n{json.dumps(metadata)}\n---\nText".encode(), "org/a")
    assert card_faults(card.decode()) == []
    assert with_accepted_metadata(card, "org/a") == card


def test_packaged_recipes_name_licences_that_the_hub_lists():
    licences = {load_recipe(name).card.license for name in packaged_recipes()} - {None}
    assert {valid_hub_metadata({"license": licence})["license"] for licence in licences} == licences


def test_card_of_an_earlier_release_is_mended_as_it_is_pushed(run, hub, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    card = "---\nlicense: Apache-2.0\nbase_model: /home/me/bert\ntags: [tea]\n---\n\n# Mine\n\n---\nMore\n"
    (folder / "README.md").write_text(card)
    hier_hf("push", folder, "org/a")
    sent = ModelCard(hub.repos["org/a"].files["README.md"].decode())
    assert (sent.data.to_dict(), sent.text) == ({"license": "apache-2.0", "tags": ["tea"]}, ModelCard(card).text)
    assert (folder / "README.md").read_text() == card

    (folder / "README.md").write_text("---\nlicense: [\n---\n")
    assert "README.md: its front matter is no YAML" in hier_hf("push", folder, "org/a", status=2).stderr
