"""The four objectives, and that the input gives none of their targets away."""

from collections import Counter
from itertools import pairwise

import pytest
import torch
from transformers import AutoModel, AutoModelForMaskedLM, AutoModelForPreTraining, AutoTokenizer

from hier_hf import HierDocumentForPreTraining, HierDocumentModel, HierTrainer, HierTrainingArguments, InputError

from ...support import run_without_package, start, with_large_head_weights

SENTENCES = [f"The {thing} is good." for thing in ("food", "room", "bed", "view", "screen", "battery")]


def view_of(processor, records, view, seed=0):
    torch.manual_seed(seed)
    examples = processor.encode(processor.check_all(records), view)
    return processor.collate(examples), processor.collate_targets(examples)


def section(*cuts, sentences=SENTENCES):
    edges = [0, *cuts, len(sentences)]
    return {"paragraphs": [sentences[start:end] for start, end in pairwise(edges)]}


@pytest.fixture
def processor(backbone):
    return start(HierDocumentForPreTraining, backbone, window_tokens=16, mask_share=0.0)[1]


def test_masked_tokens_are_hidden_before_anything_is_pooled(backbone):
    _, processor = start(HierDocumentForPreTraining, backbone, mask_share=0.5)
    inputs, targets = view_of(processor, [section(2, sentences=SENTENCES * 100)], "intact")
    chosen = targets["labels"] != -100
    assert not chosen[inputs["sentence_ids"] < 0].any()
    assert (inputs["input_ids"][chosen] == processor.tokenizer.mask_token_id).float().mean() == pytest.approx(
        0.8, abs=0.04
    )
    assert (inputs["input_ids"][chosen] == targets["labels"][chosen]).float().mean() == pytest.approx(0.1, abs=0.03)

    seeds = range(20)
    pairs = [
        [view_of(processor, [f"The food is {word}."], "intact", seed) for word in ("good", "bad")] for seed in seeds
    ]
    hidden = [(good, bad) for good, bad in pairs if good[0]["input_ids"][0, 4] == processor.tokenizer.mask_token_id]
    assert hidden
    for good, bad in hidden:
        torch.testing.assert_close(good[0], bad[0])
        assert good[1]["labels"][0, 4] != bad[1]["labels"][0, 4]


def test_other_paragraphs_give_the_same_input_and_other_structure(processor):
    (first, first_targets), (second, second_targets) = (
        view_of(processor, [section(*c)], "joined") for c in [(3,), (2, 4)]
    )
    torch.testing.assert_close(first, second)
    assert first_targets["structure_targets"].tolist() == [[-100, 1, 2, 0, 1, -100]]
    assert second_targets["structure_targets"].tolist() == [[-100, 2, 0, 2, 0, -100]]


def test_other_sections_give_the_same_input_and_other_boundaries(processor):
    papers = [{"sections": [section(sentences=SENTENCES[:cut]), section(sentences=SENTENCES[cut:])]} for cut in (2, 3)]
    (first, first_targets), (second, second_targets) = (view_of(processor, [paper], "joined") for paper in papers)
    torch.testing.assert_close(first, second)
    assert first_targets["boundary_targets"].tolist() == [[-100, 0, 1, 0, 0, -100]]
    assert second_targets["boundary_targets"].tolist() == [[-100, 0, 0, 1, 0, -100]]


def test_joined_documents_look_like_one(processor):
    joined, targets = view_of(processor, [section(sentences=SENTENCES[:4]), section(sentences=SENTENCES[4:])], "joined")
    whole, _ = view_of(processor, [section()], "intact")
    torch.testing.assert_close({key: value[:1] for key, value in joined.items()}, whole)
    assert targets["boundary_targets"][0].tolist() == [-100, 0, 0, 0, 1, -100]


def test_shuffled_input_is_that_of_a_document_written_in_that_order(processor):
    firsts = Counter()
    for seed in range(60):
        inputs, targets = view_of(processor, [section(2, 4)], "shuffled", seed)
        [order] = targets["order_targets"].tolist()
        torch.testing.assert_close(
            inputs, view_of(processor, [section(sentences=[SENTENCES[i] for i in order])], "intact")[0]
        )
        firsts[order[0]] += 1
    assert len(firsts) == 6


def test_ordering_loss_is_over_every_pair(backbone):
    model, processor = start(HierDocumentForPreTraining, backbone)
    inputs, targets = view_of(processor, [section(), "Short."], "shuffled")
    outputs = with_large_head_weights(model)(**inputs, **targets)
    lateness = outputs.logits[0, targets["order_targets"][0].argsort(), 4]
    pairs = [-(lateness[late] - lateness[early]).sigmoid().log() for late in range(6) for early in range(late)]
    torch.testing.assert_close(outputs.loss_terms["ordering"], torch.stack(pairs).mean())


def test_masked_tokens_see_every_level_and_all_parameters_learn(backbone):
    model, processor = start(HierDocumentForPreTraining, backbone)
    outputs = with_large_head_weights(model)(**processor([section(3)] * 12))
    assert all(term > 0 for term in outputs.loss_terms.values())
    outputs.loss_terms["masked_tokens"].backward()
    idle = [name for name, p in model.named_parameters() if p.grad is None or not (p.grad.any() or "key.bias" in name)]
    assert idle == ["sentence_head.weight", "sentence_head.bias"]
    assert model.token_head[0].weight.grad.any(0).all()  # The token, its sentence, its paragraph and the document.


def test_every_objective_falls_and_the_checkpoint_records_it(backbone, tmp_path):
    model, processor = start(HierDocumentForPreTraining, backbone)
    arguments = HierTrainingArguments(
        str(tmp_path), max_steps=90, logging_steps=30, learning_rate=5e-3, save_strategy="no", use_cpu=True
    )
    trainer = HierTrainer(model, arguments, train_dataset=[section(3)] * 8, processing_class=processor)
    trainer.train()
    first, *_, last = (entry for entry in trainer.state.log_history if "loss" in entry)
    for term in ("masked_tokens", "structure", "boundary", "ordering"):
        assert last[f"loss_{term}"] < 0.8 * first[f"loss_{term}"]

    trainer.save_model(str(tmp_path))
    assert {type(auto.from_pretrained(tmp_path)) for auto in (AutoModel, AutoModelForPreTraining)} == {type(model)}
    classifier = HierDocumentModel.from_pretrained(
        tmp_path, id2label=dict(enumerate("abc")), ignore_mismatched_sizes=True
    )
    assert classifier.config.hierarchy_pretrained
    torch.testing.assert_close(classifier.sentence_level.state_dict(), model.sentence_level.state_dict())
    with pytest.raises(InputError, match="this hierarchy is pretrained"):
        HierDocumentModel.from_pretrained(tmp_path, zero_shot=True)
    code = """
from transformers import AutoModel
print(int(AutoModel.from_pretrained(".", trust_remote_code=True).config.hierarchy_pretrained))
"""
    assert run_without_package(code, tmp_path) == 1


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert"])
def test_masked_word_head_starts_as_the_checkpoints_own(backbones, tmp_path, kind):
    checkpoint = AutoModelForMaskedLM.from_pretrained(backbones(kind)).eval()
    torch.nn.init.normal_(checkpoint.get_output_embeddings().bias)
    checkpoint.save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(backbones(kind)).save_pretrained(tmp_path)
    model, processor = start(HierDocumentForPreTraining, tmp_path)

    ids = processor.tokenizer(SENTENCES[0], return_tensors="pt")["input_ids"]
    states = checkpoint.base_model(ids).last_hidden_state
    with_levels = torch.cat([states, torch.randn(*ids.shape, 3 * model.width)], dim=-1)
    logits = model.token_head(with_levels) @ model.get_input_embeddings().weight.T + model.token_bias.weight[:, 0]
    torch.testing.assert_close(logits, checkpoint(ids).logits, atol=1e-3, rtol=0)
