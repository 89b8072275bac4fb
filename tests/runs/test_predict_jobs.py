"""A long prediction shows its progress, survives a kill or a full disk, and destroys nothing."""

import os
import re
import resource
import signal

import pytest

from hier_hf.runs.predict_to_file import Journal

from ..backbones import SAMPLES
from ..support import forked, hier_hf, settings

REVIEWS = SAMPLES / "reviews_train.csv"


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("hier_hf.runs.predict_to_file.CHUNK_CHARACTERS", 4000)


def killed(run, source, out, *arguments):
    """Killed halfway through writing its sixth chunk."""

    def arrange():
        stock, calls = Journal.append, []

        def append(journal, results):
            calls.append(stock(journal, results))
            if len(calls) == 6:
                path = journal.folder / "results.jsonl"
                os.truncate(path, path.stat().st_size - 9)
                os.kill(os.getpid(), signal.SIGKILL)

        Journal.append = append

    status, _ = forked(out.parent, "predict", run, source, "--out", out, *arguments, before=arrange)
    assert (status, out.exists()) == (-signal.SIGKILL, "--overwrite" in arguments)


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".html"])
def test_killed_run_resumes_to_the_same_file(run, tmp_path, suffix):
    whole, out = tmp_path / f"whole{suffix}", tmp_path / f"out{suffix}"
    hier_hf("predict", run, REVIEWS, "--out", whole)
    killed(run, REVIEWS, out)
    assert "--resume" in hier_hf("predict", run, REVIEWS, "--out", out, status=2).stderr
    hier_hf("predict", run, REVIEWS, "--out", out, "--resume")
    assert out.read_bytes() == whole.read_bytes()
    assert not list(tmp_path.glob(".*"))


def test_resumed_run_predicts_only_what_is_left_and_says_how_long_it_takes(run, tmp_path, monkeypatch):
    killed(run, REVIEWS, tmp_path / "out.csv")
    monkeypatch.setattr("hier_hf.runs.notices._SECONDS_BETWEEN_LINES", 0)
    fresh, resumed = (
        re.findall(r"(?m)^Predicted (\d+) of 172 records, [\d,.]+ a second, \d+:\d\d left\.$", result.stderr)
        for name in ("fresh.csv", "out.csv")
        for result in [hier_hf("predict", run, REVIEWS, "--out", tmp_path / name, "--resume")]
    )
    assert resumed == fresh[5:]
    assert resumed[-1] == "172"


def test_resuming_is_refused_where_the_input_model_or_options_changed(run, write, tmp_path):
    source, out = write("in.csv", REVIEWS.read_bytes()), tmp_path / "out.csv"
    killed(run, source, out)
    other = write(
        "other.csv", REVIEWS.read_text().replace("e", "a", 40).replace("taxt,aspact,labal", "text,aspect,label")
    )
    for changed, arguments in [
        ("the input has changed", [other, "--skip-invalid"]),
        ("the model has changed", [source, *settings("model.score_temperature=2")]),
        ("categories was None", [source, "--categories", "food"]),
    ]:
        assert changed in hier_hf("predict", run, *arguments, "--out", out, "--resume", status=2).stderr
    hier_hf("predict", run, source, "--out", out, "--categories", "food", "--overwrite")


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
@pytest.mark.parametrize("stage", ["predicting", "writing"])
def test_full_disk_names_the_file_and_resume_and_loses_nothing(run, tmp_path, suffix, stage):
    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    def arrange():
        step = "draft" if stage == "writing" else "count_finished"
        stock = getattr(Journal, step)
        setattr(Journal, step, lambda journal: fill_disk() or stock(journal))

    out = tmp_path / f"out{suffix}"
    status, said = forked(tmp_path, "predict", run, REVIEWS, "--out", out, before=arrange)
    assert (status, out.exists()) == (2, False)
    assert f"{out} could not be written" in said
    assert "--resume" in said
    assert "Traceback" not in said
    said = hier_hf("predict", run, REVIEWS, "--out", out, "--resume").stderr
    assert ("a second" in said, out.exists()) == (stage == "predicting", True)


def test_existing_file_is_replaced_only_when_asked_and_the_input_never(run, write, tmp_path):
    source, out = write("in.csv", REVIEWS.read_bytes()), tmp_path / "out.csv"
    out.write_text("mine")
    (tmp_path / "link.csv").symlink_to(source)
    for arguments in ([], ["--resume"]):
        assert "--overwrite" in hier_hf("predict", run, source, "--out", out, *arguments, status=2).stderr
    for given, name in [(source, source), (source, tmp_path / "link.csv"), (tmp_path, out)]:
        assert "is the input" in hier_hf("predict", run, given, "--out", name, "--overwrite", status=2).stderr
    killed(run, source, out, "--overwrite")
    assert out.read_text() == "mine"
    hier_hf("predict", run, source, "--out", out, "--resume")
    assert out.read_text().startswith("\ufefftext,aspect,label,row")


def test_standard_input_gives_the_table_of_the_same_file(run, tmp_path):
    hier_hf("predict", run, REVIEWS, "--out", tmp_path / "file.csv")
    hier_hf("predict", run, "-", "--out", tmp_path / "piped.csv", stdin=REVIEWS.read_bytes())
    assert (tmp_path / "piped.csv").read_bytes() == (tmp_path / "file.csv").read_bytes()
