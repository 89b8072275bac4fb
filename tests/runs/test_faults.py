"""Runs that are killed, stopped, starved of disk, doubled or divergent."""

import json
import os
import random
import resource
import shutil
import signal
import sys
from itertools import count

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModel, AutoProcessor

from hier_hf import HAGMoEModel, HierTrainer, InputError
from hier_hf.runs import folder
from hier_hf.runs.loading import load_model

from ..backbones import SAMPLES
from ..support import contents, forked, hier_hf, run_without_package, settings

pytestmark = pytest.mark.slow

TEST_FILE = SAMPLES / "reviews_test.csv"
STEPS_IN_AN_EPOCH = 3


@pytest.fixture(scope="module")
def command(backbone):
    """Three epochs with dropout, of which the best is kept."""
    data = settings("data.max_train=24", "data.test=null", "data.max_validation=6", "model.joined_reviews=0")
    training = settings("training.num_train_epochs=3", "training.per_device_train_batch_size=8")
    given = [
        "--backbone",
        backbone,
        "--validation",
        TEST_FILE,
        *data,
        *training,
        *settings("training.disable_tqdm=true"),
    ]
    return lambda out, *more: ["train", "hag-moe/sample", "--out", out, *given, *more]


@pytest.fixture(scope="module")
def unbroken(command, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    hier_hf(*command(out))
    assert json.loads((out / "run.json").read_text())["steps"] == 3 * STEPS_IN_AN_EPOCH
    return out


def weights(out):
    return (out / "model.safetensors").read_bytes()


def at_step(step, action, patch=setattr):
    stock = HierTrainer.training_step

    def training_step(trainer, *arguments):
        if trainer.state.global_step + 1 == step:
            action(trainer)
        return stock(trainer, *arguments)

    patch(HierTrainer, "training_step", training_step)


def on_each_moment(out, action):
    """A moment is a forward pass, or the opening, moving or removal of one of the run's files."""
    moments = count()

    def audit(event, arguments):
        if event in ("open", "os.rename", "os.remove", "os.mkdir", "shutil.rmtree") and str(out) in str(arguments[0]):
            action(next(moments))

    def before_forward(module, _):
        if isinstance(module, HAGMoEModel):
            action(next(moments))

    sys.addaudithook(audit)
    torch.nn.modules.module.register_module_forward_pre_hook(before_forward)


@pytest.mark.parametrize("kills", [3, pytest.param(20, marks=pytest.mark.stress)])
def test_killed_run_resumes_to_the_weights_of_an_unbroken_one(command, unbroken, tmp_path, kills):
    out = tmp_path / "out"
    status, counted = forked(
        tmp_path, *command(out), before=lambda: on_each_moment(out, lambda _: print("§", file=sys.stderr))
    )
    assert status == 0
    for moment in random.Random(0).sample(range(counted.count("§")), kills):

        def kill(number, moment=moment):
            if number == moment:
                os.kill(os.getpid(), signal.SIGKILL)

        shutil.rmtree(out)
        assert forked(tmp_path, *command(out), before=lambda: on_each_moment(out, kill))[0] == -signal.SIGKILL
        hier_hf(*command(out, "--resume"))
        assert weights(out) == weights(unbroken), moment


@pytest.mark.parametrize(("number", "step"), [(signal.SIGINT, 4), (signal.SIGTERM, 2 * STEPS_IN_AN_EPOCH)])
def test_signal_leaves_a_checkpoint_and_says_how_to_resume(command, unbroken, tmp_path, number, step):
    out = tmp_path / "out"
    status, said = forked(tmp_path, *command(out), before=lambda: at_step(step, lambda _: signal.raise_signal(number)))
    assert status == 128 + number
    assert said.endswith(f"Stopped at step {step}, with a checkpoint. Run the same command with --resume to go on.\n")
    assert folder.last_checkpoint(out).endswith(f"checkpoint-{step}")
    hier_hf(*command(out, "--resume"))
    assert weights(out) == weights(unbroken)
    assert (out / "logs" / "history.jsonl").read_text().count("eval_loss") == 3


def fill_disk(room):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))


@pytest.mark.parametrize("share", [0.5, 1.2], ids=["in the weights", "in the optimizer"])
def test_full_disk_leaves_the_earlier_checkpoint_whole(command, unbroken, tmp_path, share):
    out, room = tmp_path / "out", int(share * len(weights(unbroken)))
    status, said = forked(tmp_path, *command(out), before=lambda: at_step(5, lambda _: fill_disk(room)))
    assert (status, "Traceback" in said) == (2, False)
    assert "Make room on the disk" in said
    assert [path.name for path in (out / "checkpoints").iterdir()] == [f"checkpoint-{STEPS_IN_AN_EPOCH}"]
    hier_hf(*command(out, "--resume"))
    assert weights(out) == weights(unbroken)


def test_full_disk_leaves_the_earlier_model_whole(unbroken, backbone, tmp_path):
    out = shutil.copytree(unbroken, tmp_path / "out")
    code = f"""
import json, resource
from transformers import AutoModel
model = AutoModel.from_pretrained("out", trust_remote_code=True, dropout=0.5)
resource.setrlimit(resource.RLIMIT_FSIZE, ({len(weights(out)) // 2}, resource.RLIM_INFINITY))
try:
    model.save_pretrained("out")
except OSError as error:
    print(json.dumps(str(error)))
"""
    assert "What was saved before is whole" in run_without_package(code, tmp_path)
    assert contents(out) == contents(unbroken)


def test_second_run_in_one_folder_is_refused(command, unbroken, tmp_path, monkeypatch):
    out, second = tmp_path / "out", []
    at_step(2, lambda _: second.append(forked(tmp_path, *command(out, "--resume"))), monkeypatch.setattr)
    hier_hf(*command(out))
    assert second == [(2, f"Error: another run is using {out}. Wait for it to end, or choose another --out.\n")]
    assert weights(out) == weights(unbroken)


def test_resuming_with_other_data_is_refused(command, unbroken):
    said = hier_hf(*command(unbroken, "--resume", "--train", TEST_FILE), status=2).stderr
    assert "records.train.sha256 was" in said


def spoil_tagger(trainer):
    trainer.model.tagger.register_forward_hook(lambda module, inputs, logits: logits * torch.nan)


def spoil_gradient(trainer):
    trainer.model.classifier.bias.register_hook(lambda gradient: gradient * torch.nan)


@pytest.mark.parametrize(
    ("spoil", "step", "message"),
    [
        (spoil_tagger, 5, 'step 5: the loss term "tagging" is not finite'),
        (spoil_gradient, 6, "step 6: the weights are"),
    ],
)
def test_divergence_stops_the_run_and_keeps_the_last_good_checkpoint(
    command, tmp_path, monkeypatch, spoil, step, message
):
    at_step(step, spoil, monkeypatch.setattr)
    assert message in hier_hf(*command(tmp_path), status=2).stderr
    [checkpoint] = (tmp_path / "checkpoints").iterdir()
    assert all(weight.isfinite().all() for weight in load_file(checkpoint / "model.safetensors").values())


def change_config(out, **changes):
    config = json.loads((out / "config.json").read_text())
    (out / "config.json").write_text(json.dumps(config | changes))


def drop_weight(out):
    kept = {key: value for key, value in load_file(out / "model.safetensors").items() if key != "classifier.bias"}
    save_file(kept, out / "model.safetensors")


DAMAGE = {
    "classifier.bias is missing": drop_weight,
    "damaged or incomplete": lambda out: (out / "model.safetensors").write_bytes(weights(out)[:5000]),
    "has another shape": lambda out: change_config(out, experts_per_group=7),
    "is left over": lambda out: change_config(out, mode="base"),
    "names code on the Hub": lambda out: change_config(out, attn_implementation="someone/kernel"),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_damaged_model_is_refused_by_the_command_and_by_the_auto_class(unbroken, tmp_path, message):
    DAMAGE[message](out := shutil.copytree(unbroken, tmp_path / "out"))
    assert message in hier_hf("predict", out, TEST_FILE, status=2).stderr
    with pytest.raises(InputError, match=message):
        AutoModel.from_pretrained(out)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"])
def test_missing_file_is_refused(unbroken, tmp_path, name):
    (shutil.copytree(unbroken, tmp_path / "out") / name).unlink()
    with pytest.raises(InputError, match=name):
        load_model(str(tmp_path / "out"))


def test_processor_without_its_settings_is_refused(unbroken, tmp_path):
    (shutil.copytree(unbroken, tmp_path / "out") / "processor_config.json").unlink()
    with pytest.raises(InputError, match=r"processor_config\.json is missing"):
        AutoProcessor.from_pretrained(tmp_path / "out")


def test_new_head_can_be_asked_for(unbroken):
    labels = {0: "negative", 1: "positive"}
    assert (
        HAGMoEModel.from_pretrained(unbroken, id2label=labels, ignore_mismatched_sizes=True).classifier.out_features
        == 2
    )


def test_predict_ends_quietly_when_its_reader_goes(unbroken, tmp_path):
    def close_reader():
        reader, writer = os.pipe()
        os.close(reader)
        sys.stdout = os.fdopen(writer, "w")

    assert forked(tmp_path, "predict", unbroken, TEST_FILE, before=close_reader) == (0, "")


@pytest.mark.parametrize("fault", [None, "drop"], ids=["misspelt", "unreachable"])
def test_backbone_that_cannot_be_had_gives_one_message(command, hub, tmp_path, fault):
    hub.faults = [("/resolve/", fault)] * 100 if fault else []
    said = hier_hf(*command(tmp_path / "out", "--backbone", "org/minilm"), status=2).stderr
    assert 'the backbone "org/minilm" could not be loaded' in said.splitlines()[-1]
    assert fault is None or len(hub.requests) == 1


@pytest.mark.parametrize(
    "setting",
    [
        "training.report_to=wandb",
        "training.deepspeed=other.json",
        "training.accelerator_config=other.json",
        "model.attn_implementation=someone/kernel",
    ],
)
def test_recipe_reaches_no_other_file_code_or_service(command, hub, tmp_path, setting):
    said = hier_hf(*command(tmp_path, "--set", setting), status=2).stderr
    assert "would reach beyond the recipe" in said or "is never run" in said
    assert hub.requests == []


def test_code_in_a_folder_is_never_run(command, unbroken, backbone, tmp_path):
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')"
    model, theirs = shutil.copytree(unbroken, tmp_path / "model"), shutil.copytree(backbone, tmp_path / "backbone")
    for path in [*model.glob("*.py"), theirs / "own.py"]:
        path.write_text(trap)
    change_config(theirs, model_type="their_own", auto_map={"AutoConfig": "own.Config", "AutoModel": "own.Model"})
    hier_hf("predict", model, TEST_FILE)
    assert "could not be loaded" in hier_hf(*command(tmp_path / "out", "--backbone", theirs), status=2).stderr
    assert not (tmp_path / "ran").exists()
    change_config(theirs, model_type="bert", attn_implementation="someone/kernel")
    assert "is never run" in hier_hf(*command(tmp_path / "out", "--backbone", theirs), status=2).stderr
