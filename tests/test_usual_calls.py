"""What the tutorials of transformers do with a model, for every architecture."""

import copy

import pytest
import torch
from transformers import AutoModel, PreTrainedModel, Trainer, TrainingArguments

import hier_hf as package
from hier_hf import HierTrainer, HierTrainingArguments, InputError
from hier_hf.models.common.forward_options import layout_of
from hier_hf.runs.loading import make_pipeline
from hier_hf.tasks import TASKS

from .subjects import Subject
from .support import start


@pytest.fixture(scope="module", params=TASKS)
def subject(request, backbone_for):
    return Subject(TASKS[request.param], backbone_for(request.param))


def test_return_dict_chooses_between_an_output_and_a_tuple(subject):
    model, processor = subject.start()
    batch = processor(subject.records)
    outputs = model(**batch, return_dict=True, output_hidden_states=False, output_attentions=False)
    plain = model(**batch, return_dict=False)
    assert type(plain) is tuple
    torch.testing.assert_close(plain[:2], (outputs.loss, outputs.logits))
    assert not any(name.endswith("hidden_states") for name in outputs)
    with pytest.raises(TypeError, match="lables"):
        model(**batch, lables=batch["labels"])


def test_states_and_attention_are_those_of_each_text_alone(subject):
    model, processor = subject.start()
    batch = processor(subject.records[:3])
    outputs = model(**batch, output_hidden_states=True, output_attentions=True)
    torch.testing.assert_close(outputs.logits, model(**batch).logits)
    if model.can_generate():
        assert outputs.encoder_hidden_states[-1].shape[:2] == batch["input_ids"].shape
        torch.testing.assert_close(model.backbone.lm_head(outputs.decoder_hidden_states[-1]), outputs.logits)
        assert outputs.cross_attentions[0].shape[-2:] == (batch["labels"].shape[1], batch["input_ids"].shape[1])
        return
    is_token, lengths = layout_of(batch)
    assert torch.equal(outputs.hidden_states[-1].any(-1), is_token)
    if not isinstance(model.backbone, PreTrainedModel):
        return
    assert model.backbone.config._attn_implementation == "sdpa"
    row, size = len(lengths) - 1, int(lengths[-1, 0])
    text = {name: batch[name][row].flatten()[None, :size] for name in {"input_ids", "token_type_ids"} & batch.keys()}
    alone = AutoModel.from_pretrained(subject.backbone, attn_implementation="eager")(
        **text, output_hidden_states=True, output_attentions=True
    )
    for ours, theirs in zip(outputs.hidden_states, alone.hidden_states, strict=True):
        torch.testing.assert_close(ours[row].flatten(0, -2)[:size], theirs[0], atol=1e-4, rtol=0)
    for ours, theirs in zip(outputs.get("encoder_attentions") or outputs.attentions, alone.attentions, strict=True):
        torch.testing.assert_close(ours[row, 0, :, :size, :size], theirs[0], atol=1e-4, rtol=0)


def test_states_can_be_asked_for_when_loading(subject, tmp_path):
    model, processor = subject.start()
    model.save_pretrained(tmp_path)
    outputs = AutoModel.from_pretrained(tmp_path, output_hidden_states=True)(**processor(subject.records[:1]))
    assert outputs["decoder_hidden_states" if model.can_generate() else "hidden_states"][-1].isfinite().all()


def test_batch_of_the_tokenizer_alone_names_the_processor(subject):
    model, processor = subject.start()
    batch = {} if model.can_generate() else processor.tokenizer("Good tea", return_tensors="pt")
    with pytest.raises(InputError, match=r"model\(\*\*processor\(records\)\)"):
        model(**batch)


def test_stock_trainer_that_removes_the_text_is_told_its_setting(backbone, tmp_path):
    model, processor = start(package.HAGMoEModel, backbone)
    arguments = TrainingArguments(str(tmp_path), use_cpu=True)
    with pytest.raises(InputError, match="remove_unused_columns=False"):
        Trainer(model, arguments, processor, [{"text": "Good tea", "aspects": ["tea"]}]).train()


def test_stock_trainer_never_drops_an_auxiliary_loss(subject, tmp_path):
    model, processor = subject.start()
    batch = processor(subject.records[:2])
    if len(model.train()(**batch).loss_terms) > 1:
        del batch["labels"]  # As Trainer does under label_smoothing_factor.
        with pytest.raises(InputError, match="auxiliary losses"):
            model(**batch)
    else:
        assert not model.needs_labels(batch)


def test_stock_collator_still_takes_tensors_that_the_user_made(subject, tmp_path):
    model, processor = subject.start()
    batch = processor(subject.records[:2])
    rows = [{name: values[row] for name, values in batch.items()} for row in (0, 1)]
    figures = Trainer(model, TrainingArguments(str(tmp_path), use_cpu=True), eval_dataset=rows).evaluate()
    assert figures["eval_loss"] == pytest.approx(model(**batch).loss.item())


def replica_of(module):
    """As `DataParallel` makes one: its weights are plain attributes, and no parameters."""
    replica = module._replicate_for_data_parallel()
    replica._modules = {name: child if child is None else replica_of(child) for name, child in module._modules.items()}
    for name, weight in module._parameters.items():
        setattr(replica, name, weight if weight is None else weight.clone())
    return replica


def test_replica_of_data_parallel_runs_or_names_torchrun(subject):
    model, processor = subject.start()
    if model.has_own_adapters:
        with pytest.raises(InputError, match="torchrun"):
            replica_of(model)
        return
    replica, batch = replica_of(model), processor(subject.records)
    assert list(replica.parameters()) == []
    torch.testing.assert_close(replica(**batch).loss, model(**batch).loss)


def test_trainer_on_two_gpus_without_torchrun_uses_one_and_says_so(subject, tmp_path, caplog):
    model, processor = subject.start()
    arguments = HierTrainingArguments(str(tmp_path), per_device_train_batch_size=4, use_cpu=True)
    arguments._n_gpu = 2
    trainer = HierTrainer(model, arguments, None, subject.records, None, processor)
    assert "torchrun --nproc-per-node 2" in caplog.text
    assert (trainer._wrap_model(model), trainer.args.train_batch_size) == (model, 4)


def test_pipeline_among_processes_gets_its_device(subject, tmp_path):
    model, processor = subject.start()
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    try:
        pipe = make_pipeline(copy.deepcopy(model), processor, torch.device("meta"))
    finally:
        torch.distributed.destroy_process_group()
    assert pipe.device.type == pipe.model.device.type == "meta"
