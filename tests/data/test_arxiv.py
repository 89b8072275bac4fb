"""The recipe for arXiv, on invented papers in the layouts of armanc/scientific_papers."""

import hashlib
import io
import json
import zipfile
from dataclasses import replace

import pandas
import pytest

from hier_hf.data.public_data import PUBLIC_DATA

from ..stand_in_hub import Repo
from ..support import hier_hf, reader, settings, train

FOLDER = "papers/arxiv-dataset"


def row(number):
    sections = [[f"we ask why pot {number} cools @xcite ."], ["it fell by @xmath0 .", "then it stayed ."]]
    return {
        "article_id": f"0000.{number:04}",
        "article_text": [sentence for section in sections for sentence in section],
        "abstract_text": [f"<S> pot {number} cools . </S>", "<S> slowly . </S>"],
        "labels": None,
        "section_names": ["introduction", "results"],
        "sections": sections,
    }


@pytest.fixture
def archive(hub, monkeypatch, tmp_path):
    """The files of the stand-in hub, which serves the archive."""
    empty = {**row(0), "article_text": [""], "section_names": [""], "sections": [[""]]}
    splits = {"train": [*map(row, range(1, 9)), empty], "val": [row(10), row(11)], "test": [row(20), row(21)]}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as zipped:
        for name, rows in splits.items():
            zipped.writestr(f"arxiv-dataset/{name}.txt", "\n".join(map(json.dumps, rows)))
    hub.repos["files/papers"] = Repo({"arxiv-dataset.zip": buffer.getvalue()})
    source = (f"{hub.url}/files/papers/resolve/main/arxiv-dataset.zip", hashlib.sha256(buffer.getvalue()).hexdigest())
    monkeypatch.setitem(PUBLIC_DATA, FOLDER, replace(PUBLIC_DATA[FOLDER], in_archive=source))
    monkeypatch.delenv("HIER_HF_DATA", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return hub.repos["files/papers"].files


def test_recipe_fetches_the_files_once_and_trains_on_their_sections(archive, backbone_for, tmp_path):
    options = settings("model.summary_tokens=6", "training.logging_steps=1")
    told = train("section-led/arxiv", backbone_for("section-led"), tmp_path / "run", *options).stderr
    assert told.count("Its licence: each paper's own") == 1
    data = json.loads((tmp_path / "run/run.json").read_text())["data"]
    assert {split: part["records"] for split, part in data.items()} == {"train": 8, "validation": 2, "test": 2}
    assert json.loads((tmp_path / "run/logs/history.jsonl").read_text().splitlines()[0])["tokens_role_results"] > 0
    assert [path.name for path in (tmp_path / "cache/hier_hf/papers").iterdir()] == ["arxiv-dataset"]


def test_changed_archive_is_refused_and_leaves_nothing(archive, tmp_path):
    archive["arxiv-dataset.zip"] += b"\0"
    assert "not the file that we know" in hier_hf("convert", "section-led", f"{FOLDER}/val.txt", status=2).stderr
    assert not list((tmp_path / "cache/hier_hf/papers").iterdir())


def test_rows_of_the_data_set_itself_are_one_section_each(tmp_path):
    cells = {"article": "we ask why .\nit fell .", "abstract": " tea cools . \n slowly . ", "section_names": "a\nb"}
    pandas.DataFrame([cells]).to_parquet(tmp_path / "train.parquet")
    records, counts = reader("section-led")(tmp_path / "train.parquet")
    assert records == [{"summary": "tea cools . slowly .", "sections": [{"heading": "", "text": cells["article"]}]}]
    assert counts == {"papers without sections, read as one": 1}
