"""The schedules, each by its effect on what `HierTrainer` trains on."""

import pytest
import torch

from hier_hf import HierTrainer, HierTrainingArguments

from .channels import channel, small_pipeline

RECENT, ON_TOPIC, LONG_RANGE = 9, 10, 11


def train(backbone, folder, messages, **settings):
    """Ten steps that leave the weights alone: each step's inputs, and its logged relevance term."""
    torch.manual_seed(0)
    pipe, seen = small_pipeline(backbone, window=12, **{"relevance_boost": 0, "curriculum": None, **settings}), []
    pipe.model.register_forward_pre_hook(lambda _, __, inputs: seen.append(inputs), with_kwargs=True)
    arguments = HierTrainingArguments(
        str(folder), max_steps=10, learning_rate=0, logging_steps=1, save_strategy="no", disable_tqdm=True, use_cpu=True
    )
    trainer = HierTrainer(pipe.model, arguments, None, [{"messages": messages}], None, pipe.processor)
    trainer.train()
    return seen, [entry["loss_relevance"] for entry in trainer.state.log_history[:-1]]


def test_curriculum_goes_from_recent_links_to_topic_references_to_all(backbone, tmp_path):
    messages = [{"text": "laptop"}, *({"text": "tea"} for _ in range(8))]
    messages += [{"text": "tea", "links": [8]}, {"text": "laptop", "links": [0]}, {"text": "soup", "links": [1]}]
    seen, losses = train(backbone, tmp_path, messages, curriculum=[0.2, 0.5])
    taught = [inputs["labels"][0].any(-1).nonzero().flatten().tolist() for inputs in seen]
    assert taught == [[RECENT]] * 2 + [[RECENT, ON_TOPIC]] * 3 + [[RECENT, ON_TOPIC, LONG_RANGE]] * 5
    assert len(set(losses)) == 3


def test_relevance_weight_falls_from_one_and_a_half_to_one(backbone, tmp_path):
    plain, boosted = (train(backbone, tmp_path, channel(8), relevance_boost=boost)[1] for boost in (0, 0.5))
    assert boosted == pytest.approx([(1.5 - 0.05 * step) * loss for step, loss in enumerate(plain)], rel=1e-5)


def test_temperature_follows_its_schedule(backbone, tmp_path):
    plain = train(backbone, tmp_path, channel(8))[1]
    seen, losses = train(backbone, tmp_path, channel(8), temperature_schedule=[1.5, 0.5])
    assert [inputs["temperature"] for inputs in seen] == pytest.approx([1.5 - 0.1 * step for step in range(10)])
    assert [step for step in range(10) if losses[step] == pytest.approx(plain[step], rel=1e-6)] == [5]


def test_revealed_links_are_input_and_no_longer_targets(backbone, tmp_path):
    seen, _ = train(backbone, tmp_path, channel(60), revealed_share=0.3)
    known, targets = (torch.cat([inputs[key][0].any(-1) for inputs in seen]) for key in ("known_links", "labels"))
    assert torch.equal(known, ~targets)
    assert known.float().mean().item() == pytest.approx(0.3, abs=0.06)
