"""What was saved with a release goes on opening."""

import json
import shutil
from pathlib import Path

import pytest
from transformers import AutoModel, pipeline

from hier_hf import InputError, load
from hier_hf.tasks import TASKS

from ..support import ON_OLDER_VERSIONS, assert_same, hier_hf, json_lines, run_without_package

HERE = Path(__file__).parent
RUNS = sorted(HERE.glob("format-*/run.zip"))
MODELS = sorted(path for path in HERE.glob("format-*/*.zip") if path.stem in TASKS)


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    """Unpack an archive into the working folder, and give its records and their expected results."""

    def unpacked(archive):
        shutil.unpack_archive(archive, tmp_path)
        monkeypatch.chdir(tmp_path)
        return json_lines(Path("records.jsonl").read_text()), json.loads(Path("expected.json").read_text())

    return unpacked


def name_of(archive):
    return f"{archive.parent.name}/{archive.stem}"


def with_first_parents_in_their_threads(result):
    """A folder's own code can show a message that starts a thread as answering one in another."""
    messages = [
        one | {"parents": sorted(one["parents"], key=lambda parent: parent["index"] != at)}
        if one.get("thread") == at
        else one
        for at, one in enumerate(result.get("messages", []))
    ]
    return result | {"messages": messages} if messages else result


@pytest.mark.parametrize("archive", MODELS, ids=name_of)
def test_stored_model_gives_its_results_with_the_installed_code_and_with_its_own(archive, unpack, tmp_path):
    records, expected = unpack(archive)
    # The folder's own code cuts one answer inside a word, and the installed code does not.
    today = [one | {"answer": "The salt"} if one.get("answer") == "The s" else one for one in expected]
    today = list(map(with_first_parents_in_their_threads, today))
    task = TASKS[archive.stem].model_class.pipeline_class.task_name
    assert json_lines(hier_hf("convert", archive.stem, "records.jsonl").stdout) == records
    for folder in filter(Path.exists, map(Path, ["model", "adapters"])):
        assert_same(load(folder)(records, explain=True), today, more_keys=True)
        if ON_OLDER_VERSIONS and archive.parent.name == "format-1":
            continue  # The code inside these folders needs transformers 5.27.
        assert_same(
            pipeline(task, model=str(folder), trust_remote_code=True)(records, explain=True), today, more_keys=True
        )
        code = f"""
import json, transformers
pipe = transformers.pipeline({task!r}, model={str(folder)!r}, trust_remote_code=True)
print(json.dumps(pipe({records!r}, explain=True)))
"""
        assert_same(run_without_package(code, tmp_path), expected)


@pytest.mark.parametrize("archive", RUNS, ids=name_of)
def test_stored_recipe_resumes_from_its_checkpoint(archive, unpack):
    _, expected = unpack(archive)
    assert hier_hf("train", "recipe.yaml", "--out", "run", "--resume").stderr.count("'eval_loss'") == 1
    assert_same(json_lines(hier_hf("predict", "run", "records.jsonl").stdout), expected, 2e-3, more_keys=True)


def test_adapters_of_a_newer_format_are_refused(unpack):
    unpack(HERE / "format-1" / "section-led.zip")
    config = Path("adapters/config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"format_version": 99, "rank": "later"}))
    with pytest.raises(InputError, match="Upgrade hier-hf"):
        AutoModel.from_pretrained("adapters")
