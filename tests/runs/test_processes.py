"""Two CPU processes on loopback, against one; and what can be known of other devices without one."""

import json
import os
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModel

from hier_hf.runs import devices
from hier_hf.runs.recipe_files import load_recipe
from hier_hf.tasks import TASKS

from ..support import ROOT, SCRIPTS, WITHOUT_BATCH_TERMS, assert_same, hier_hf, json_lines, settings

pytestmark = pytest.mark.slow

REVIEWS = [
    {
        "id": number,
        "text": f"Tea {'so ' * number}good",
        "aspects": [{"term": "Tea", "label": ["pos", "neg"][number % 2]}],
    }
    for number in range(7)
]


def training(architecture, backbone, out, batch, *more):
    model = {"dropout": 0.0, **WITHOUT_BATCH_TERMS.get(architecture, {})}
    steps = {"max_steps": 2, "per_device_train_batch_size": batch, "optim": "sgd", "learning_rate": 0.1}
    steps |= {"train_sampling_strategy": "random", "warmup_steps": 0, "eval_strategy": "steps", "eval_steps": 2}
    given = settings(f"model={json.dumps(model)}", f"training={json.dumps(steps)}", "data.max_validation=3", *more)
    return [
        "train",
        f"{architecture}/sample",
        "--backbone",
        backbone,
        "--out",
        str(out),
        *given,
        *settings("data.test=null"),
    ]


def launch(launcher, jobs, folder):
    (folder / "jobs.json").write_text(json.dumps(jobs))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        *launcher.format(port).split(),
        ROOT / "tests/runs/launched.py",
        folder / "jobs.json",
    ]
    done = subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"}, timeout=900
    )
    assert done.returncode == 0, done.stderr[-6000:]
    return [json.loads((folder / f"notes.{rank}.json").read_text()) for rank in (0, 1)]


@pytest.fixture(scope="module")
def launched(backbone_for, tmp_path_factory):
    """One launch for all the tests, since starting the processes is most of the cost."""
    folder, jobs = tmp_path_factory.mktemp("launched"), {}
    for name in TASKS:
        jobs[name] = training(name, backbone_for(name), folder / "two" / name, 2)
    for name, script in SCRIPTS.items():
        data = load_recipe(f"{name}/sample").data.test
        options = ["--backbone", backbone_for(name), "--epochs", "1"]
        jobs[f"script-{name}"] = [str(script), data, data, str(folder / "scripts" / name), *options]
    jobs["stream"] = training("hag-moe", backbone_for("hag-moe"), folder / "two" / "stream", 2, "data.streaming=true")
    (folder / "seven.json").write_text(json.dumps(REVIEWS))
    model, seven = str(folder / "two" / "hag-moe"), str(folder / "seven.json")
    jobs |= {"predict": ["predict", model, seven], "evaluate": ["evaluate", model, seven, "--json"]}
    jobs["again"] = jobs["hag-moe"]
    launcher = "torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {}"
    return folder, launch(launcher, jobs, folder)


@pytest.mark.parametrize("name", [*TASKS, "stream"])
def test_two_processes_give_the_weights_and_figures_of_one(launched, backbone_for, tmp_path, name):
    architecture, more = ("hag-moe", ["data.streaming=true"]) if name == "stream" else (name, [])
    hier_hf(*training(architecture, backbone_for(architecture), tmp_path, 4, *more))
    one, two = tmp_path, launched[0] / "two" / name
    torch.testing.assert_close(*(load_file(out / "model.safetensors") for out in (two, one)), atol=1e-5, rtol=0)
    assert_same(*(json.loads((out / "metrics.json").read_text()) for out in (two, one)))


@pytest.mark.parametrize("architecture", SCRIPTS)
def test_script_runs_in_two_processes(launched, architecture):
    assert type(AutoModel.from_pretrained(launched[0] / "scripts" / architecture)) is TASKS[architecture].model_class


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_each_of_seven_records_is_scored_once(launched, command):
    folder, notes = launched
    shares = [[number for number in note["scored"][command] if number is not None] for note in notes]
    assert all(shares)
    assert sorted(shares[0] + shares[1]) == list(range(7))
    alone = hier_hf(*json.loads((folder / "jobs.json").read_text())[command]).stdout
    assert_same(json_lines((folder / f"{command}.0.out").read_text()), json_lines(alone))


def test_only_the_main_process_writes_and_a_refusal_reaches_both(launched):
    folder, (main, other) = launched
    assert main["written"]
    assert [path for path in other["written"] if "rng_state_1" not in path] == []
    assert {(folder / f"{name}.1.out").read_text() for name in main["status"]} == {""}
    assert main["status"] == other["status"] == dict.fromkeys(main["status"], 0) | {"again": 2}


@pytest.mark.stress
def test_accelerate_launch_gives_the_weights_of_one_process_too(backbone, tmp_path):
    launcher = (
        "accelerate.commands.launch --multi_gpu --num_processes 2 --main_process_ip 127.0.0.1 --main_process_port {}"
    )
    launch(launcher, {"train": training("hag-moe", backbone, tmp_path / "two", 2)}, tmp_path)
    hier_hf(*training("hag-moe", backbone, tmp_path / "one", 4))
    weights = (load_file(tmp_path / name / "model.safetensors") for name in ("two", "one"))
    torch.testing.assert_close(*weights, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("kind", "has_bf16", "precision"),
    [
        ("cuda", True, {"bf16": True}),
        ("cuda", False, {"fp16": True}),
        ("mps", True, {"bf16": True}),
        ("mps", False, {}),
    ],
)
def test_accelerator_is_chosen_with_its_precision(monkeypatch, kind, has_bf16, precision):
    monkeypatch.setattr(devices, "PartialState", lambda cpu: SimpleNamespace(num_processes=1))
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda: torch.device(kind))
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: has_bf16)
    monkeypatch.setattr(devices, "is_bf16_available", lambda: has_bf16)
    assert devices.choose_device(None) == torch.device(kind)
    assert devices.mixed_precision(devices.choose_device(None)) == precision
    assert devices.mixed_precision(devices.choose_device("cpu")) == {}
