import pytest
import torch
from transformers import AutoModel, TrainingArguments

from hier_hf import HAGMoEModel, HierTrainer, HierTrainingArguments, InputError, read_records, record_metrics

from ..backbones import KINDS
from ..support import start

TERMS = ["sentiment", "group", "balance", "diversity", "tagging"]
QUICK = {"max_steps": 4, "logging_steps": 2, "save_strategy": "no", "use_cpu": True, "disable_tqdm": True}


@pytest.fixture(scope="module")
def reviews():
    return read_records("hag-moe", "sample:reviews_train.csv").select(range(24))


@pytest.fixture
def make(backbone, reviews, tmp_path):
    def trainer(options=None, backbone=backbone, arguments_class=HierTrainingArguments, **arguments):
        torch.manual_seed(0)
        model, processor = start(HAGMoEModel, backbone)
        arguments = arguments_class(str(tmp_path / "checkpoints"), **{**QUICK, **arguments})
        return HierTrainer(model, arguments, None, reviews, reviews, processor, **(options or {}))

    return trainer


def trained(trainer):
    trainer.train()
    return trainer


def test_logged_terms_add_up_to_the_logged_loss(make):
    trainer = trained(make(gradient_accumulation_steps=2, per_device_train_batch_size=3, eval_strategy="steps"))
    logs = [entry for entry in trainer.state.log_history if "loss" in entry]
    assert len(logs) == 2
    for entry in logs:
        assert sum(entry[f"loss_{term}"] for term in TERMS) == pytest.approx(entry["loss"], rel=1e-5)


def test_each_group_moves_at_its_own_rate(make):
    trainer = make(learning_rate=0.0, learning_rates={"head": 1e-2}, lr_scheduler_type="constant")
    before = {name: parameter.clone() for name, parameter in trainer.model.named_parameters()}
    trainer.train()
    moved = {name for name, parameter in trainer.model.named_parameters() if not torch.equal(parameter, before[name])}
    assert moved == {name for name in before if not name.startswith("backbone.")}
    entry = trainer.state.log_history[0]
    assert (entry["learning_rate_backbone"], entry["learning_rate_head"]) == (0.0, 1e-2)


def test_unknown_group_is_refused(make):
    with pytest.raises(InputError, match='Did you mean "head"'):
        make(learning_rates={"haed": 1e-2}).train()


def test_own_loss_term_is_logged_and_trained_on(make):
    def shrink(model, inputs, outputs):
        return 100 * model.classifier.weight.square().sum()

    plain, shrunk = (trained(make(o, learning_rate=3e-2)) for o in ({}, {"extra_losses": {"shrink": shrink}}))
    assert shrunk.state.log_history[0]["loss_shrink"] > 0
    assert shrunk.model.classifier.weight.norm() < 0.8 * plain.model.classifier.weight.norm()


def test_label_smoothing_keeps_the_auxiliary_losses_with_stock_arguments(make):
    trainer = trained(make(arguments_class=TrainingArguments, label_smoothing_factor=0.2))
    assert trainer.model.config.label_smoothing == 0.2
    assert all(trainer.state.log_history[0][f"loss_{term}"] > 0 for term in TERMS)


def test_loss_function_that_would_drop_them_is_refused(make):
    with pytest.raises(InputError, match="extra_losses"):
        make({"compute_loss_func": lambda *_, **__: 0})


def test_balanced_class_weights_are_inverse_to_the_counts(make, reviews):
    labels = [aspect["label"] for review in reviews for aspect in review["aspects"]]
    expected = {label: len(labels) / (3 * labels.count(label)) for label in labels}
    assert make(class_weights="balanced").model.config.class_weights == pytest.approx(expected)


def test_early_stopping_ends_with_the_best_checkpoint(make):
    figures, weights = iter([0.1, 0.9, 0.5, 0.4, 1.0]), []

    def scripted(model, processor, records):
        weights.append(model.classifier.weight.clone())
        return {"quality": next(figures)}

    arguments = {"eval_strategy": "steps", "eval_steps": 1, "save_steps": 1, "metric_for_best_model": "quality"}
    trainer = trained(make({"record_metrics": scripted}, max_steps=20, early_stopping_patience=2, **arguments))
    assert trainer.state.global_step == 4
    assert torch.equal(trainer.model.classifier.weight, weights[1])
    assert not torch.equal(weights[1], weights[3])


@pytest.mark.parametrize("kind", KINDS)
def test_lora_leaves_the_backbone_frozen_and_is_merged_on_saving(make, backbones, reviews, tmp_path, kind):
    arguments = {"eval_strategy": "steps", "save_strategy": "steps", "save_steps": 2, "load_best_model_at_end": True}
    trainer = make({"record_metrics": record_metrics}, backbones(kind), lora_rank=2, learning_rate=1e-2, **arguments)
    trainable = [name for name, parameter in trainer.model.named_parameters() if parameter.requires_grad]
    assert all("lora_" in name for name in trainable if ".backbone." in name)
    trainer.train()
    trainer.save_model(str(tmp_path / "merged"))

    merged, report = AutoModel.from_pretrained(tmp_path / "merged", output_loading_info=True)
    assert not any(report.values())
    batch = trainer.processing_class(reviews)
    torch.testing.assert_close(merged(**batch).logits, trainer.model.eval()(**batch).logits, atol=1e-4, rtol=0)
    pretrained = AutoModel.from_pretrained(backbones(kind)).state_dict()
    changed = [key for key, value in merged.backbone.state_dict().items() if not torch.equal(value, pretrained[key])]
    assert changed
    assert not any("embeddings" in key or "norm" in key.lower() for key in changed)


@pytest.mark.parametrize("kind", KINDS)
def test_lower_layers_can_be_frozen(make, backbones, kind):
    backbone = make(backbone=backbones(kind), frozen_layers=1).model.backbone
    for name, parameter in backbone.named_parameters():
        assert parameter.requires_grad != (name.startswith("embeddings.") or ".0." in name), name
