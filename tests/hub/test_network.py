"""A Hub that is busy or out of reach delays a push, and never costs training work."""

import pytest

import hier_hf as package

from ..support import hier_hf
from .test_pushing import trainer_for


@pytest.fixture
def waits(hub, monkeypatch):
    monkeypatch.setattr("time.sleep", (seconds := []).append)
    return seconds


@pytest.mark.parametrize("fault", [(503,), (503, {}), (429, {}), ("drop",)])
def test_push_goes_on_while_cards_cannot_be_checked(run, hub, fault):
    hub.faults = [("/validate-yaml", *fault)] * 10
    hier_hf("push", run, "org/a")
    assert (len(hub.faults), len(hub.repos["org/a"].commits)) == (9, 1)


def test_card_that_the_hub_finds_wrong_stops_the_push_with_its_reason(run, hub):
    hub.faults = [("/validate-yaml", 400)]
    assert "Invalid metadata in README.md. - Fault" in hier_hf("push", run, "org/a", status=2).stderr
    assert hub.blobs == {}


@pytest.mark.parametrize("route", ["/create", "/commit/"])
@pytest.mark.parametrize(
    ("status", "headers", "wait"),
    [
        (429, {"RateLimit": '"api";r=0;t=55'}, 56),
        (503, {"Retry-After": "30"}, 31),
        (502, {"RateLimit": '"api";r=400;t=55'}, 2),
    ],
)
def test_push_waits_as_long_as_the_hub_asks(run, hub, waits, route, status, headers, wait):
    hub.faults = [(route, status, headers)]
    hier_hf("push", run, "org/a")
    assert (waits, len(hub.repos["org/a"].commits)) == ([wait], 1)


def test_very_long_wait_is_left_to_the_user(run, hub, waits):
    hub.faults = [("/commit/", 429, {"RateLimit": '"api";r=0;t=3599'})]
    assert "Wait 3,600 seconds" in hier_hf("push", run, "org/a", status=2).stderr
    assert waits == []


def fail_uploads(monkeypatch, error):
    def fail(*args, **kwargs):
        raise error

    monkeypatch.setattr("huggingface_hub.HfApi.preupload_lfs_files", fail)


@pytest.mark.parametrize("error", [ConnectionError("Network error"), TimeoutError("Timed out")])
def test_failure_of_xet_is_one_of_the_connection(run, waits, monkeypatch, error):
    fail_uploads(monkeypatch, error)
    assert "the connection to the Hub failed" in hier_hf("push", run, "org/a", status=2).stderr
    assert len(waits) == 2


@pytest.mark.parametrize("error", [ConnectionError("Network error: I/O error"), OSError(5, "Gone"), KeyError("oid")])
def test_training_ends_with_all_its_work_whatever_a_push_fails_with(
    backbone, hub, tmp_path, monkeypatch, caplog, error
):
    fail_uploads(monkeypatch, error)
    trainer = trainer_for(backbone, tmp_path, push_to_hub=True, hub_model_id="org/own")
    assert trainer.train().global_step == 4
    assert sorted(path.parent.name for path in tmp_path.glob("*/trainer_state.json")) == [
        "checkpoint-2",
        "checkpoint-4",
    ]
    assert caplog.text.count("The checkpoint was not pushed") == 2
    assert f"The model is saved in {tmp_path}" in caplog.text
    assert package.load(tmp_path).model.classifier.weight.equal(trainer.model.classifier.weight)
    with pytest.raises((package.InputError, KeyError)):
        trainer.push_to_hub()
