"""The usual recipes of peft, and the small adapter that `lora_rank` saves."""

import json
import shutil

import pytest
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import AutoModel, AutoProcessor, Trainer, TrainingArguments

from hier_hf import InputError, load, lora_config
from hier_hf.models.common.forward_options import own_layers, why_no_adapters
from hier_hf.tasks import TASKS

from ..subjects import Subject
from ..support import assert_same, pipeline_of, settings, train
from ..support import hier_hf as command

TARGETS = {"section-led": ["q_proj", "v_proj"], "conversation-gnn": ["key", "value"]}
TASK_TYPES = {"hier-document-qa": "QUESTION_ANS", "section-led": "SEQ_2_SEQ_LM"}
REVIEW = {"text": "Great screen, awful battery.", "aspects": ["screen", "battery"]}


@pytest.fixture(scope="module", params=TASKS)
def subject(request, backbone_for):
    return Subject(TASKS[request.param], backbone_for(request.param))


def usual_config(subject, **options):
    targets = TARGETS.get(subject.task.name, ["query", "value"])
    return LoraConfig(**{"target_modules": targets, "modules_to_save": ["classifier"], **options})


def assert_trains_and_reloads(subject, model, config, base, folder):
    processor = subject.start()[1]
    adapted, batch = get_peft_model(model, config), processor(subject.records)
    before = adapted(**batch).logits
    options = {"max_steps": 2, "learning_rate": 1e-2, "remove_unused_columns": False, "save_strategy": "no"}
    Trainer(adapted, TrainingArguments(str(folder), use_cpu=True, **options), processor, subject.records).train()
    adapted.save_pretrained(folder / "adapter")
    trained = adapted.eval()(**batch).logits
    assert not torch.allclose(trained, before, atol=1e-4)
    assert torch.equal(PeftModel.from_pretrained(base, folder / "adapter").eval()(**batch).logits, trained)


def other_start(subject):
    """On the same backbone, with other random layers above it."""
    torch.manual_seed(1)
    return subject.task.model_class.from_backbone(subject.backbone, **subject.settings)


@pytest.mark.parametrize("task_type", [None, "SEQ_CLS"])
def test_usual_recipe_on_a_new_model_is_stopped_with_the_mend(subject, task_type):
    model, processor = subject.start()
    if task_type and own_layers(model) == ["classifier"]:
        pytest.skip("peft trains a lone classifier whole by itself")
    mend = "train it without peft" if why_no_adapters(model) else r"lora_config\(model\).*modules_to_save=\["
    with pytest.raises(InputError, match=mend):
        get_peft_model(model, usual_config(subject, task_type=task_type))(**processor(subject.records[:1]))


@pytest.mark.parametrize("way", ["helper", "helper with a task", "listed"])
def test_mended_recipe_trains_and_reloads_exactly(subject, tmp_path, way):
    model, _ = subject.start()
    if why_no_adapters(model):
        with pytest.raises(InputError, match=r"this model has (none|its own)"):
            lora_config(model)
        return
    task_type = None if way == "helper" else TASK_TYPES.get(subject.task.name, "SEQ_CLS")
    config = lora_config(model, ["query", "value"], r=2, task_type=task_type)
    if way == "listed":
        config = usual_config(subject, modules_to_save=own_layers(model), task_type="SEQ_CLS")
    assert_trains_and_reloads(subject, model, config, other_start(subject), tmp_path)


def test_usual_recipe_on_a_saved_model_trains_and_reloads_exactly(subject, tmp_path):
    subject.decisive_pipeline().save_pretrained(tmp_path / "base")
    model, base = (AutoModel.from_pretrained(tmp_path / "base") for _ in range(2))
    config = usual_config(subject, task_type=TASK_TYPES.get(subject.task.name, "SEQ_CLS"))
    assert_trains_and_reloads(subject, model, config, base, tmp_path)


def test_new_head_on_a_saved_model_must_be_saved_too(run):
    model = AutoModel.from_pretrained(run, experts_per_group=5, ignore_mismatched_sizes=True)
    with pytest.raises(InputError, match="saved adapter: expert_router, experts"):
        get_peft_model(model, LoraConfig(target_modules=["query"]))(**AutoProcessor.from_pretrained(run)("Good tea"))


def test_layer_that_peft_would_save_twice_and_not_reload_is_refused(run):
    config = LoraConfig(target_modules=["query"], modules_to_save=["group_router"], task_type="SEQ_CLS")
    with pytest.raises(InputError, match="could not reload group_router"):
        get_peft_model(AutoModel.from_pretrained(run), config)(**AutoProcessor.from_pretrained(run)("Good tea"))


def test_adapter_that_lacks_the_new_layers_opens_with_a_warning(run, backbone, tmp_path):
    saved = AutoModel.from_pretrained(run)
    get_peft_model(saved, LoraConfig(target_modules=["query"])).save_pretrained(tmp_path)
    adapted = PeftModel.from_pretrained(type(saved).from_backbone(backbone), tmp_path)
    with pytest.warns(UserWarning, match="lacks layers that are random"):
        adapted(**saved.processor_class.from_backbone(backbone)("Good tea"))


def test_trainer_saves_a_small_adapter_that_gives_the_same_results(subject, tmp_path):
    if why_no_adapters(subject.start()[0]):
        with pytest.raises(InputError, match="has no LoRA adapters"):
            subject.train(tmp_path, max_steps=1).save_adapter(tmp_path / "adapter")
        return
    trainer = subject.train(tmp_path, lora_rank=2)
    trainer.save_adapter(tmp_path / "adapter")
    expected = pipeline_of(trainer.model.get_base_model().eval(), trainer.processing_class)(subject.records)
    assert_same(load(tmp_path / "adapter")(subject.records), expected)
    assert [path.name for path in tmp_path.glob("adapter/*.safetensors")] == ["adapter_model.safetensors"]
    assert b"word_embeddings" not in (tmp_path / "adapter/adapter_model.safetensors").read_bytes()


def test_command_saves_an_adapter_for_the_model_it_went_on_from(run, backbone, tmp_path):
    base, out = shutil.copytree(run, tmp_path / "base"), tmp_path / "out"
    train("hag-moe/sample", backbone, out, "--from", base, *settings("training.lora_rank=2", "training.max_steps=3"))
    assert_same(load(out / "adapter")(REVIEW), load(out)(REVIEW))
    assert "adapter" not in command("push", out, "org/a", "--dry-run").stdout.replace("_adapters", "")

    described = json.loads((out / "adapter/base.json").read_text())
    for name, message in [(backbone, "has other weights"), (str(tmp_path / "gone"), "could not be loaded")]:
        (out / "adapter/base.json").write_text(json.dumps(described | {"name": name}))
        with pytest.raises(InputError, match=message):
            load(out / "adapter")
