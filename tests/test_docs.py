"""The examples of the README, the docs and the cards, run as they stand. The stand-in hub serves tiny backbones."""

import re
import runpy
import shlex
import shutil
from itertools import pairwise, takewhile
from pathlib import Path

import pandas
import pytest
from huggingface_hub import ModelCard

import hier_hf as package
from hier_hf.pretrained.catalogue import ready_made_models
from hier_hf.runs.recipe_files import load_recipe, parse_overrides
from hier_hf.tasks import TASKS

from .backbones import SAMPLES
from .stand_in_hub import Repo
from .support import ROOT, contents, hier_hf, pipeline_of, settings, start

pytestmark = pytest.mark.slow

GUIDES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CARDS = sorted(ROOT.glob("model_cards/*.md"))
ENCODERS = ["sentence-transformers/all-MiniLM-L6-v2", "google-bert/bert-base-uncased", "FacebookAI/roberta-base"]
SUMMARISERS = ["allenai/led-base-16384", "facebook/bart-large-cnn"]
SHORT = settings("training.max_steps=2", "training.disable_tqdm=true", "data.max_train=20")


def examples(page):
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), flags=re.DOTALL)


def commands(code):
    lines = [shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines()]
    return [list(takewhile(lambda word: word not in ">|", words[1:])) for words in lines if words[:1] == ["hier-hf"]]


@pytest.fixture
def workplace(hub, backbones, run, trained, write, tmp_path, monkeypatch):
    """A working folder with the files that the examples name."""
    monkeypatch.chdir(tmp_path)
    for name, kind in {**dict.fromkeys(ENCODERS, "bert"), **dict.fromkeys(SUMMARISERS, "bart")}.items():
        hub.repos[name] = Repo(contents(Path(backbones(kind))))
    write("papers/some.jsonl", (SAMPLES / "papers_test.jsonl").read_bytes())
    write("reviews.txt", (SAMPLES / "reviews_raw.txt").read_bytes())
    pandas.read_csv(SAMPLES / "reviews_train.csv").to_excel("corrected.xlsx", index=False)
    write("mine.csv", "Remark,About,Stars\nThe lid is flimsy.,lid,1\n")
    shutil.copytree(run, "hag-moe")  # A folder wins over the ready-made model of its name.
    for name in ("conversation-gnn", "section-led", "hier-document-qa"):
        shutil.copytree(trained(name), name)
    pipeline_of(*start(package.HierDocumentModel, backbones("bert"), contrastive=True)).save_pretrained("hier-document")
    tickets = {"layout": "utterance", "causal": True, "problem_type": "multi_label_classification", "num_layers": 1}
    tickets |= {"labels": ["asks", "upset"], "outcomes": ["resolved", "unknown"], "num_heads": 2}
    pipeline_of(*start(package.HierUtteranceModel, backbones("bert"), **tickets)).save_pretrained("hier-utterance")
    monkeypatch.setattr(package, "pretrained", str)


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.name)
def test_guides_examples_run(page, workplace):
    names = {"__name__": "__main__"}
    for language, code in examples(page):
        if language == "python":
            exec(code, names)
        for words in commands(code) if language == "sh" else []:
            if words[0] not in ("demo", "serve"):  # They do not return, and have tests of their own.
                assert hier_hf(*words, *SHORT * (words[0] == "train")).stdout


@pytest.mark.parametrize("page", CARDS, ids=lambda page: page.name)
def test_card_is_valid_and_current_and_its_examples_run(page, trained, capsys):
    card, updated = ModelCard.load(page), runpy.run_path(str(ROOT / "scripts/write_cards.py"))["updated"]
    assert (card.data.library_name, card.data.license) == ("transformers", "apache-2.0")
    assert card.data.pipeline_tag == TASKS[page.stem].description.hub_task
    assert updated(page.read_text()) == page.read_text()
    assert ("We publish no weights" in " ".join(card.text.split())) == (page.stem not in ready_made_models())

    architectures = re.findall(r"<!-- about (\S+):", card.text)
    usages = [code for language, code in examples(page) if language == "python"]
    assert architectures[0] == page.stem
    for architecture, code in zip(architectures, usages, strict=True):
        exec(code, {"MODEL": str(trained(architecture))})
        assert re.search("'(score|summary_text)'", capsys.readouterr().out)
    for words in [words for _, code in examples(page) for words in commands(code) if words[0] != "evaluate"]:
        given = [value for flag, value in pairwise(words) if flag == "--set"]
        assert load_recipe(words[1]).with_settings(parse_overrides(given)).architecture.startswith(page.stem)


@pytest.mark.parametrize(
    "page", [*GUIDES, *CARDS, ROOT / "CONTRIBUTING.md"], ids=lambda page: str(page.relative_to(ROOT))
)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        # GitHub makes an anchor of a heading without its punctuation.
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"(?m)^#+ (.*)", target.read_text())
        ]


def test_reference_names_all_that_is_public():
    named = set(re.findall(r"`(\w+)", (ROOT / "docs/reference.md").read_text()))
    assert set(package.__all__) - named == set()
    assert all(getattr(package, name).__name__ == name for name in package.__all__)
