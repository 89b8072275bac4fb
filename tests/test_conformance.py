"""What must hold for every architecture in the registry, on its bundled sample and a tiny backbone."""

import inspect
import json
import re
import shutil
from pathlib import Path

import pytest
import torch
import transformers
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from transformers import AutoModel, AutoProcessor, PreTrainedModel, Trainer, TrainingArguments

import hier_hf
from hier_hf import InputError
from hier_hf.tasks import TASKS

from .subjects import Subject
from .support import (
    ON_OLDER_VERSIONS,
    WITHOUT_BATCH_TERMS,
    assert_same,
    pipeline_of,
    run_without_package,
    with_large_head_weights,
)

# The settings that turn off what only `HierTrainer` schedules.
WITHOUT_SCHEDULES = {"conversation-gnn": {"relevance_boost": 0.0, "curriculum": None}}


@pytest.fixture(scope="module", params=TASKS)
def subject(request, backbone_for):
    return Subject(TASKS[request.param], backbone_for(request.param))


@pytest.fixture
def no_uninitialised_memory():
    """Fills fresh tensors with NaN."""
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


def assert_same_weights(trainer, other, tolerance):
    torch.testing.assert_close(trainer.model.state_dict(), other.model.state_dict(), atol=tolerance, rtol=0)


def test_saved_model_reloads_with_the_same_results(subject, tmp_path, no_uninitialised_memory):
    pipe = subject.decisive_pipeline()
    model = pipe.model
    pipe.save_pretrained(tmp_path)
    for auto_class in model.auto_classes:
        reloaded = getattr(transformers, auto_class).from_pretrained(tmp_path)
        assert type(reloaded) is type(model)
        again = pipeline_of(reloaded, AutoProcessor.from_pretrained(tmp_path))
        assert_same(again(subject.records, explain=True), pipe(subject.records, explain=True), 1e-6)


def test_installed_model_gets_the_installed_pipeline(subject, tmp_path):
    pipe = subject.decisive_pipeline()
    pipe.save_pretrained(tmp_path / "saved")
    loaded = transformers.pipeline(pipe.task, model=str(tmp_path / "saved"), trust_remote_code=True)
    assert type(loaded) is type(pipe) or ON_OLDER_VERSIONS  # Those prefer the folder's code, for the model as well.
    assert (type(loaded) is type(pipe)) == (type(loaded.model) is type(pipe.model))


@pytest.mark.slow
def test_moved_folder_loads_and_saves_again_without_the_package(subject, tmp_path):
    shutil.copytree(subject.backbone, tmp_path / "backbone")
    pipe = subject.decisive_pipeline(tmp_path / "backbone")
    model, processor = pipe.model, pipe.processor
    pipe.save_pretrained(tmp_path / "saved")
    shutil.rmtree(tmp_path / "backbone")
    (tmp_path / "saved").rename(tmp_path / "moved")

    code = f"""
import inspect
import json
from transformers import AutoModel, AutoProcessor, AutoTokenizer, pipeline
records = {subject.records!r}
model = AutoModel.from_pretrained("moved", trust_remote_code=True)
processor = AutoProcessor.from_pretrained("moved", trust_remote_code=True)
model.save_pretrained("again")
processor.save_pretrained("again")
pipes = [pipeline({pipe.task!r}, model=folder, trust_remote_code=True) for folder in ("moved", "again")]
print(json.dumps({{
    "logits": model(**processor(records)).logits.tolist(),
    "results": [pipe(records, explain=True) for pipe in pipes],
    "tokens": AutoTokenizer.from_pretrained("moved", trust_remote_code=True)("great")["input_ids"],
}}))
"""
    expected = {
        "logits": model(**processor(subject.records)).logits.tolist(),
        "results": [pipe(subject.records, explain=True)] * 2,
        "tokens": processor.tokenizer("great")["input_ids"],
    }
    assert_same(run_without_package(code, tmp_path), expected, 1e-5)
    code_files = [{path.name: path.read_text() for path in (tmp_path / f).glob("*.py")} for f in ("moved", "again")]
    assert code_files[0] == code_files[1]


def test_no_file_of_a_model_shares_a_name_with_a_common_one(subject):
    home = Path(inspect.getfile(subject.task.model_class)).parent
    own, common = ({path.name for path in folder.glob("*.py")} for folder in (home, home.with_name("common")))
    assert own & common == {"__init__.py"}


def test_newer_format_is_refused(subject, tmp_path):
    subject.start()[0].save_pretrained(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps({**config, "format_version": config["format_version"] + 1}))
    with pytest.raises(InputError, match="Upgrade hier-hf"):
        AutoModel.from_pretrained(tmp_path)


def test_pretrained_weights_are_intact(subject, no_uninitialised_memory):
    model, _ = subject.start()
    pretrained = AutoModel.from_pretrained(subject.backbone).state_dict()
    if model.can_generate():  # The base is converted, and its own tests show that it computes the same.
        decoder = model.backbone.get_decoder().layers.state_dict()
        assert all(torch.equal(value, pretrained[f"decoder.layers.{key}"]) for key, value in decoder.items())
    elif isinstance(model.backbone, PreTrainedModel):
        assert all(torch.equal(value, pretrained[key]) for key, value in model.backbone.state_dict().items())
    else:  # Only the token table is taken over, turned and scaled: the angles between tokens stay.
        tables = [model.get_input_embeddings().weight, pretrained["embeddings.word_embeddings.weight"]]
        directions = [torch.nn.functional.normalize(table - table.mean(0)) for table in tables]
        torch.testing.assert_close(*(table @ table.T for table in directions), atol=1e-4, rtol=0)
    assert all(parameter.isfinite().all() for parameter in model.parameters())


def test_misspelt_setting_is_refused(subject):
    with pytest.raises(InputError, match='Did you mean "dropout"'):
        subject.start(dropuot=0.5)


def test_result_is_the_same_alone_and_in_any_batch(subject):
    pipe = subject.decisive_pipeline()
    alone = [pipe(record, explain=True) for record in subject.records]
    assert_same(pipe(subject.records, explain=True), alone)
    assert_same(pipe(subject.records[::-1], explain=True, batch_size=3), alone[::-1])
    pipe.model.config.tokens_per_pass = 16
    assert_same(list(pipe(iter(subject.records), explain=True)), alone)


def test_each_half_of_a_batch_gives_its_share(subject):
    model, processor = subject.start()
    batch = processor(subject.records)
    whole = with_large_head_weights(model)(**batch).logits
    halves = [model(**{key: value.chunk(2)[half] for key, value in batch.items()}).logits for half in (0, 1)]
    torch.testing.assert_close(torch.cat(halves), whole, atol=1e-4, rtol=0)


def test_every_trainable_parameter_gets_a_gradient(subject):
    model, processor = subject.start()
    # A gate starts at zero, as one of an adapter's two factors does, and holds back the gradient of what is behind it.
    if model.has_own_adapters or getattr(model.config, "gated_levels", False):
        with_large_head_weights(model)
    outputs = model.train()(**processor(subject.records))
    outputs.loss.backward()
    torch.testing.assert_close(outputs.loss, sum(outputs.loss_terms.values()))
    # A key's bias adds the same to every score of a softmax, so its gradient is rounding error at most.
    trained = [(name, parameter) for name, parameter in model.named_parameters() if parameter.requires_grad]
    idle = [n for n, p in trained if p.grad is None or not (p.grad.any() or n.endswith("key.bias"))]
    assert idle == []


@pytest.mark.slow
def test_a_handful_of_records_is_overfitted(subject, tmp_path):
    trainer = subject.train(
        tmp_path, max_steps=80, per_device_train_batch_size=8, optim="adamw_torch", learning_rate=5e-3, logging_steps=10
    )
    if getattr(trainer.model.config, "freeze_base", False):
        losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
        assert losses[-1] < 0.9 * losses[0]
        return
    figures = hier_hf.record_metrics(trainer.model, trainer.processing_class, subject.records)
    assert figures == dict.fromkeys(figures, 1.0)


def test_loss_falls_with_a_frozen_backbone(subject, tmp_path):
    untrained, _ = subject.start()
    trainer = subject.train(
        tmp_path, max_steps=32, frozen_layers=2, logging_steps=4, optim="adamw_torch", learning_rate=5e-3
    )
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    assert losses[-1] < 0.9 * losses[0]
    frozen = [name for name, parameter in trainer.model.named_parameters() if not parameter.requires_grad]
    assert any(".1." in name for name in frozen)
    assert all(torch.equal(trainer.model.get_parameter(n), untrained.get_parameter(n)) for n in frozen)


def test_stock_trainer_gives_the_same_weights_and_evaluates(subject, tmp_path):
    model, processor = subject.start()
    arguments = TrainingArguments(
        str(tmp_path),
        max_steps=4,
        per_device_train_batch_size=4,
        per_device_eval_batch_size=3,
        optim="sgd",
        learning_rate=0.1,
        remove_unused_columns=False,
        use_cpu=True,
    )
    stock = Trainer(model, arguments, processor, subject.records, subject.records, processor)
    stock.train()
    assert_same_weights(stock, subject.train(tmp_path, WITHOUT_SCHEDULES.get(subject.task.name)), 1e-6)
    prediction = stock.predict(subject.records)
    assert prediction.metrics["test_loss"] > 0
    assert prediction.predictions.shape[: prediction.label_ids.ndim] == prediction.label_ids.shape


def test_stock_trainer_does_not_multiply_the_loss_under_accumulation(subject, tmp_path):
    def gradient_norm(parts):
        model, processor = subject.start(**WITHOUT_BATCH_TERMS.get(subject.task.name, {}))
        arguments = TrainingArguments(
            str(tmp_path),
            max_steps=1,
            logging_steps=1,
            per_device_train_batch_size=4 // parts,
            gradient_accumulation_steps=parts,
            remove_unused_columns=False,
            save_strategy="no",
            use_cpu=True,
        )
        trainer = Trainer(model, arguments, processor, subject.records[:1] * 4)
        trainer.train()
        return trainer.state.log_history[0]["grad_norm"]

    assert gradient_norm(4) == pytest.approx(gradient_norm(1), rel=1e-4)


def test_accumulation_equals_the_plain_run(subject, tmp_path):
    per_record_only = WITHOUT_BATCH_TERMS.get(subject.task.name)
    plain = subject.train(tmp_path, per_record_only)
    accumulated = subject.train(tmp_path, per_record_only, per_device_train_batch_size=1, gradient_accumulation_steps=4)
    assert_same_weights(accumulated, plain, 1e-5)


def test_activation_checkpointing_equals_the_plain_run(subject, tmp_path):
    checkpointed = subject.train(tmp_path, activation_checkpointing=True)
    assert (
        getattr(checkpointed.model, "is_activation_checkpointing", None) or checkpointed.model.is_gradient_checkpointing
    )
    assert_same_weights(checkpointed, subject.train(tmp_path), 1e-6)


@pytest.mark.parametrize("lora_rank", [None, 2])
def test_resuming_equals_the_plain_run(subject, tmp_path, lora_rank):
    arguments = {
        "optim": "adamw_torch",
        "learning_rate": 1e-3,
        "learning_rates": {"head": 1e-2},
        "lora_rank": lora_rank,
    }
    model, _ = subject.start()
    if lora_rank and (model.has_own_adapters or not isinstance(model.backbone, PreTrainedModel)):
        with pytest.raises(InputError, match=r"this model has (none|its own)"):
            subject.train(tmp_path, **arguments)
        return
    plain = subject.train(tmp_path, {"dropout": 0.1}, save_strategy="steps", save_steps=1, **arguments)
    resumed = subject.train(tmp_path / "resumed", {"dropout": 0.1}, str(tmp_path / "checkpoint-1"), **arguments)
    assert_same_weights(resumed, plain, 0)


def test_bf16_autocast_is_close_and_keeps_the_loss_in_float32(subject):
    model, processor = subject.start()
    batch = processor(subject.records)
    with torch.autocast("cpu", torch.bfloat16):
        loss = model.train()(**batch).loss
    loss.backward()
    assert loss.dtype == torch.float32
    assert loss.item() == pytest.approx(model(**batch).loss.item(), rel=0.03)
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters() if parameter.requires_grad)


def test_model_loaded_in_bf16_predicts(subject):
    model, processor = subject.start()
    batch = processor(subject.records)
    expected = model.train()(**batch).logits
    torch.testing.assert_close(model.eval().bfloat16()(**batch).logits.float(), expected, atol=0.08, rtol=0.03)
    assert len(pipeline_of(model, processor)(subject.records, explain=True)) == len(subject.records)


def test_no_tensor_is_made_on_the_default_device(subject):
    """With the default elsewhere, such a tensor would meet the model's own and fail, as it would on a GPU."""
    if ON_OLDER_VERSIONS and subject.task.model_class.can_generate():
        pytest.skip("the LED of early transformers 5 makes such a tensor itself")
    model, processor = subject.start()
    batch = processor(subject.records)
    expected = model.train()(**batch).logits
    with torch.device("meta"):
        outputs = model(**batch)
    torch.testing.assert_close(outputs.logits, expected)


class DeviceReads(TorchFunctionMode):
    """Counts the calls that would wait for a GPU. What `cpu()` gave, and what is made of that alone, is on the host."""

    WAITS = {"cpu", "item", "tolist", "nonzero", "bincount", "__int__", "__float__", "__bool__"}
    count = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, tensors = function.__name__, [leaf for leaf in tree_leaves((args, kwargs)) if torch.is_tensor(leaf)]
        on_device = [tensor for tensor in tensors if not hasattr(tensor, "on_host")]
        masks = tree_leaves(args[1]) if name in ("__getitem__", "__setitem__") else []
        by_mask = any(tensor is mask and mask.dtype == torch.bool for tensor in on_device for mask in masks)
        self.count += by_mask or (name in self.WAITS and bool(on_device))
        result = function(*args, **(kwargs or {}))
        if name in ("cpu", "to"):
            result = result.view_as(result)
        if name == "cpu" or (name != "to" and not on_device):
            for tensor in filter(torch.is_tensor, tree_leaves(result)):
                tensor.on_host = True
        return result


def test_waits_for_the_device_do_not_grow_with_the_passes(subject):
    def waits(tokens_per_pass):
        pipe = subject.decisive_pipeline()
        pipe.model.config.tokens_per_pass, batch = tokens_per_pass, pipe.preprocess(examples)["inputs"]
        with torch.no_grad(), DeviceReads() as reads:
            pipe.model(**batch)
        return reads.count

    processor = subject.start()[1]
    examples = processor.encode(processor.check_all(subject.records))
    assert waits(16) == waits(100_000) > 0


def test_typed_special_tokens_stay_text(subject):
    _, processor = subject.start()
    special = torch.tensor(
        [token for token in processor.tokenizer.all_special_ids if token != processor.tokenizer.unk_token_id]
    )

    def count_special(text):
        ids = processor(shrink(subject.task.description.example, text))["input_ids"]
        return int((torch.isin(ids, special) | (ids >= len(processor.tokenizer))).sum())

    assert [count_special(text) for text in ("[SEP]", "</s>", "<sec:intro>")] == [count_special("a")] * 3


def test_smallest_input_gives_finite_results(subject):
    pipe = subject.decisive_pipeline()
    result = pipe(shrink(subject.task.description.example), explain=True)
    assert re.search('"(score|summary_text)', json.dumps(result, allow_nan=False))
    assert pipe([]) == []


def shrink(value, text="a"):
    """An input with every list cut to one item and every text replaced."""
    if isinstance(value, dict):
        return {key: shrink(item, "a" if key == "speaker" else text) for key, item in value.items()}
    return [shrink(value[0], text)] if isinstance(value, list) else text
