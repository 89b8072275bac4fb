"""Data sets as the Hub holds them, served by the stand-in hub. Their rows are model-written, in each set's shape."""

import io
import re

import datasets
import pytest

from hier_hf import InputError, read_records

from ..stand_in_hub import Repo
from ..support import reader
from .test_chat_exports import EXPORTS, assert_counts, chats

TABLES = EXPORTS / "hub-tables"
CARD = b"""---
configs:
- config_name: en
  data_files: [{split: train, path: en.csv}, {split: extra, path: extra.csv}]
  default: true
- config_name: de
  data_files: [{split: train, path: de.csv}, {split: test, path: extra.csv}]
---
"""
FILES = {"README.md": CARD, "en.csv": b"text\na\nb\nc\nd\n", "de.csv": b"text\nx\ny\n", "extra.csv": b"text\nz\n"}


@pytest.fixture(autouse=True)
def only_the_stand_in(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    # The client would also ask a second host, made up from the endpoint's name, for a Parquet export.
    monkeypatch.setattr(datasets.config, "USE_PARQUET_EXPORT", False)


def texts(name, **options):
    return "".join(read_records("hier-document", name, **options)["text"])


def publish(hub, name, dataset):
    dataset.to_parquet(file := io.BytesIO())
    hub.repos[name] = Repo({"train.parquet": file.getvalue()})
    return name


@pytest.mark.parametrize(
    ("end", "options", "expected"),
    [
        (":de", {}, "xy"),
        (":de", {"split": "test"}, "z"),
        (":extra", {}, "z"),
        (":de:test", {}, "z"),
        (":train[:2]", {}, "ab"),
        (":en:train[50%:]+extra", {}, "cdz"),
        ("@main:de:train[1:]", {}, "y"),
        (":train[1:3]", {"streaming": True}, "bc"),
    ],
)
def test_name_chooses_the_configuration_the_split_and_a_slice(hub, end, options, expected):
    hub.repos["cafe/letters"] = Repo(FILES)
    assert texts(f"cafe/letters{end}", **options) == expected


def test_name_that_cannot_be_served_says_what_can(hub):
    hub.repos["cafe/letters"] = Repo(FILES)
    with pytest.raises(InputError, match=r'"fr" is neither a configuration nor a split.*de, en.*extra, train'):
        texts("cafe/letters:fr")
    with pytest.raises(InputError, match=r"as in train\[:100\]"):
        texts("cafe/letters:train[:50%]", streaming=True)
    assert texts("cafe/letters:train[:100]", streaming=True) == "abcd"


def test_set_that_is_only_a_script_says_so_and_its_converted_revision_is_read(hub):
    hub.repos["cafe/old"] = Repo({"old.py": b"raise SystemExit('this is never run')"})
    with pytest.raises(InputError, match=r"scripts are no longer.*cafe/old@refs/convert/parquet") as refusal:
        texts("cafe/old")
    publish(hub, "cafe/old", datasets.Dataset.from_dict({"text": ["a"]}))
    assert texts(re.search(r"try (\S+)\.", str(refusal.value))[1]) == "a"
    assert any("refs/convert/parquet" in request for request in hub.requests)


def test_lists_of_class_numbers_become_names(hub):
    classes = datasets.List(datasets.ClassLabel(names=["inform", "question"]))
    documents = datasets.Dataset.from_dict({"text": ["a", "b"], "labels": [[1, 0], []]}).cast_column("labels", classes)
    for location in (documents, publish(hub, "cafe/tags", documents)):
        assert list(read_records("hier-document", location)["label"]) == [["question", "inform"], []]
    turns = datasets.Dataset.from_dict({"dialog": [["Open?", "Yes."]], "act": [[1, 0]]}).cast_column("act", classes)
    [record] = read_records("hier-utterance", publish(hub, "cafe/dialogs", turns))
    assert [message["label"] for message in record["messages"]] == ["question", "inform"]


def test_silicone_has_its_classes_and_its_conversations(hub):
    classes = datasets.ClassLabel(names=["commissive", "directive", "inform", "question"])
    rows = datasets.Dataset.from_json(str(TABLES / "silicone.jsonl")).cast_column("Label", classes)
    records, _ = reader("hier-utterance")(publish(hub, "cafe/silicone", rows.add_column("Conv_ID", ["7", "7", "8"])))
    assert [[one["label"] for one in record["messages"]] for record in records] == [
        ["question", "inform"],
        ["directive"],
    ]


def test_fullwiki_keeps_the_facts_that_its_search_found():
    (first, unanswered), counts = reader("hier-document-qa")(TABLES / "hotpot_fullwiki.jsonl")
    assert (first["answer"], first["supporting_facts"]) == ("larch", [["Shed", 1]])
    assert unanswered.keys() == {"id", "question", "context"}
    assert_counts(counts, {"not among the contexts": 1, "no context was found": 1})


def test_irc_rows_become_a_log_for_each_day_with_links_to_earlier_lines():
    assert chats(TABLES / "irc_disentangle.jsonl") == (
        [
            ["ana|32460.0|the hose leaks>0", "system||cy has joined #allotment", "bo|32520.0|ana: I can mend it>0"],
            ["cy|36000.0|who has the key?>0", "ana|36060.0|cy: I do>0"],
        ],
        {},
    )


def test_paper_without_sections_is_read_as_one():
    records, counts = reader("section-led")(TABLES / "papers_without_sections.jsonl")
    section = {"heading": "", "text": "basil grew in shade . it was lighter ."}
    assert records == [{"sections": [section], "summary": "shade made basil lighter ."}] * 2
    assert_counts(counts, {"without sections": 2})
