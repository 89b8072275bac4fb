"""Data that is fetched: from the stand-in hub through the real client, and from a server on loopback."""

import hashlib

import datasets
import pytest

from hier_hf.data import public_data
from hier_hf.data.io.hub_data import is_hub_id
from hier_hf.runs.recipe import SPLITS
from hier_hf.runs.recipe_files import load_recipe, packaged_recipes

from ..stand_in_hub import Repo
from ..support import ROOT, hier_hf, json_lines

TRAIN = b"text,span,label,ordinal\nGood tea,tea,positive,0\n"
TEST = b"text,span,label,ordinal\nThis tea beats that tea,tea,negative,1\n"


@pytest.fixture(autouse=True)
def no_data_at_hand(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HIER_HF_DATA", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    # The client would also ask a second host, made up from the endpoint's name, for a Parquet export.
    monkeypatch.setattr(datasets.config, "USE_PARQUET_EXPORT", False)


@pytest.fixture
def github(hub, monkeypatch, write):
    """The files of a stand-in for MAMS at its pinned commit. The stand-in hub serves them."""
    monkeypatch.setattr(public_data, "GITHUB", f"{hub.url}/git/hub/resolve/main")
    monkeypatch.setattr(public_data, "_CHECKSUMS", public_data.Path.cwd())
    write("mams_atsa.txt", f"train.xml {hashlib.sha256(TRAIN).hexdigest()}\n")
    hub.repos["git/hub"] = Repo({f"{public_data.PUBLIC_DATA['absa/mams_atsa'].on_github}/train.xml": TRAIN})
    return hub.repos["git/hub"].files


def test_hub_data_set_is_read_by_its_id_and_split(hub):
    hub.repos["cafe/reviews"] = Repo({"train.csv": TRAIN, "test.csv": TEST})
    aspect = {"term": "tea", "start": 20, "end": 23, "label": "negative"}
    records = json_lines(hier_hf("convert", "hag-moe", "cafe/reviews:test").stdout)
    assert records == [{"text": "This tea beats that tea", "aspects": [aspect]}]


def test_streamed_hub_data_set_is_not_prepared_on_disk_first(hub, monkeypatch):
    hub.repos["cafe/streamed"] = Repo({"train.csv": TRAIN, "test.csv": TEST})
    monkeypatch.delattr("datasets.DatasetBuilder.download_and_prepare")
    records = json_lines(hier_hf("convert", "hag-moe", "cafe/streamed:test", "--set", "data.streaming=true").stdout)
    assert [record["text"] for record in records] == ["This tea beats that tea"]


def test_public_data_comes_from_the_hub_with_its_licence(hub):
    hub.repos["stanfordnlp/imdb"] = Repo({"train.csv": b"text,label\nDull.,0\n", "test.csv": b"text,label\nFine.,1\n"})
    result = hier_hf("convert", "hier-document", "documents/imdb/test.jsonl.gz")
    assert json_lines(result.stdout) == [{"text": "Fine.", "label": "1"}]
    assert "research only" in result.stderr


def test_public_data_is_fetched_once_with_its_licence(github):
    first = hier_hf("convert", "hag-moe", "absa/mams_atsa/train.xml")
    assert json_lines(first.stdout)[0]["text"] == "Good tea"
    assert "Its licence: Apache-2.0" in first.stderr
    github.clear()
    assert hier_hf("convert", "hag-moe", "absa/mams_atsa/train.xml").stdout == first.stdout


def test_changed_or_missing_file_is_refused(github):
    github[next(iter(github))] = TEST
    assert "not the file that we know" in hier_hf("convert", "hag-moe", "absa/mams_atsa/train.xml", status=2).stderr
    github.clear()
    assert "could not be fetched" in hier_hf("convert", "hag-moe", "absa/mams_atsa/train.xml", status=2).stderr


def test_data_that_cannot_be_fetched_says_where_to_get_it():
    message = hier_hf("train", "hag-moe/rest14", "--out", "out", status=2).stderr
    assert "from SemEval-2014 Task 4. Put that in absa/semeval14_xml" in message


@pytest.mark.parametrize("name", packaged_recipes())
def test_every_packaged_recipes_data_has_a_known_source(name):
    data = load_recipe(name).data
    paths = [
        path for part in [data, *data.named_sources().values()] for split in SPLITS if (path := getattr(part, split))
    ]
    prepared = {f"runs/{script.stem.removeprefix('prepare_')}" for script in ROOT.glob("scripts/prepare_*.py")}
    known = {*public_data.PUBLIC_DATA, *prepared}
    assert {"/".join(path.split("/")[:2]) for path in paths if "sample:" not in path} <= known


@pytest.mark.parametrize("folder", [name for name, data in public_data.PUBLIC_DATA.items() if data.on_github])
def test_checksums_are_those_of_the_real_files(real_data, folder):
    listed = (public_data._CHECKSUMS / f"{folder.split('/')[1]}.txt").read_text().splitlines()
    for name, checksum in map(str.split, listed):
        assert hashlib.sha256((real_data / folder / name).read_bytes()).hexdigest() == checksum


def test_mistyped_path_is_not_taken_for_a_hub_id(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    assert all(map(is_hub_id, ["cafe/reviews", "cafe/reviews:test", "cafe/reviews:english:train"]))
    assert not any(map(is_hub_id, ["data/reviews", "dtaa/reviews.csv", "reviews", "a/b/c"]))
