"""Store the models of today's format, at its first release. Nothing that is there is changed.

python -m tests.stored.write
"""

import json
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import pytest
import torch

from hier_hf import HierTrainer
from hier_hf.evaluation.items import ORIGIN
from hier_hf.models.common.migration import FORMAT_VERSION
from hier_hf.runs.loading import load_model
from hier_hf.runs.recipe_files import load_recipe
from hier_hf.runs.splits import read_splits
from hier_hf.tasks import TASKS

from ..backbones import build_backbone
from ..support import hier_hf, json_lines, pipeline_of, start, with_large_head_weights

HERE = Path(__file__).parent
TINY = {
    "conversation-gnn": {"token_width": 8, "message_width": 4, "token_heads": 2, "head_width": 4, "window": 4},
    "hier-utterance": {"num_heads": 2, "feedforward_width": 16},
    "section-led": {"attention_window": 64, "input_tokens": 140, "summary_tokens": 10, "rank": 2},
}
# Models with parts that the first of their format lack, by the end of their folder's name.
FURTHER = {
    "-opinions/hag-moe": {"find_opinions": True, "category_names": ["food", "room"], "head_width": 6}
    | {"span_threshold": 0.2, "opinion_threshold": 0.2, "label_biases": {"neutral": -1.0}},
    "-threads/conversation-gnn": {"message_encoder": "pretrained", "edge_types": ["temporal", "entity"]},
    "-vectors/hier-document": {"contrastive": True, "level_width": 4},
    "-retrieval/hier-document-qa": {"level_width": 4, "passages_read": 2, "can_abstain": True},
}
RECIPE = """architecture: hag-moe
backbone: backbone
data: {train: records.jsonl, validation: records.jsonl}
training: {num_train_epochs: 2, per_device_train_batch_size: 2, learning_rate: 1e-2, disable_tqdm: true}
"""


def write_records(task):
    records = read_splits(load_recipe(f"{task.name}/sample"))["train"].records
    some = [{key: one[key] for key in one if key != ORIGIN} for one in records[:: len(records) // 3][:3]]
    Path("records.jsonl").write_text("".join(json.dumps(record) + "\n" for record in some))
    return records, some


def write_model(task, **settings):
    """`model`, `records.jsonl` and `expected.json`; and for a model with adapters, those alone and their base."""
    records, some = write_records(task)
    build_backbone("bart" if task.model_class.can_generate() else "bert", "backbone", width=8)
    settings = {**task.settings_from(records, {}), **TINY.get(task.name, {}), **settings}
    model, processor = start(task.model_class, "backbone", **settings)
    model.train()(**processor(some))
    pipe = pipeline_of(with_large_head_weights(model).eval(), processor)
    if model.has_own_adapters:
        model.config.base_name = "backbone"
        model.save_adapters("adapters")
        processor.save_pretrained("adapters")
    else:
        shutil.rmtree("backbone")
    pipe.save_pretrained("model")
    Path("expected.json").write_text(json.dumps(pipe(some, explain=True)))


def write_run():
    """A recipe, its run after one epoch of two, and what the whole run predicts."""
    write_records(TASKS["hag-moe"])
    build_backbone("bert", "backbone", width=8)
    Path("recipe.yaml").write_text(RECIPE + "model: {dropout: 0.0}\n")
    hier_hf("train", "recipe.yaml", "--out", "whole")
    expected = pipeline_of(*load_model("whole"))(json_lines(Path("records.jsonl").read_text()))
    Path("expected.json").write_text(json.dumps(expected))
    shutil.rmtree("whole")
    stock = HierTrainer.training_step

    def training_step(trainer, *arguments):
        if trainer.state.epoch >= 1:
            raise KeyboardInterrupt
        return stock(trainer, *arguments)

    with mock.patch.object(HierTrainer, "training_step", training_step):
        hier_hf("train", "recipe.yaml", "--out", "run", status=130)


if __name__ == "__main__":
    for ending, settings in ({f"/{name}": {} for name in [*TASKS, "run"]} | FURTHER).items():
        archive = HERE / f"format-{FORMAT_VERSION}{ending}"
        if not archive.with_suffix(".zip").exists():
            with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
                patch.chdir(folder)
                torch.manual_seed(0)
                write_model(TASKS[archive.name], **settings) if archive.name in TASKS else write_run()
                shutil.make_archive(archive, "zip", folder)
