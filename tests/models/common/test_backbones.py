"""A backbone of another kind works, or is refused by name."""

import json

import pytest
import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer

from hier_hf import HAGMoEModel, HAGMoEProcessor, HierUtteranceModel, InputError

from ...support import pipeline_of, start, train, with_large_head_weights

SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
KINDS = {
    "gpt2": {"n_embd": 16, "n_layer": 1, "n_head": 2},
    "llama": SIZES,
    "bert": {**SIZES, "is_decoder": True},
    "t5": {"d_model": 16, "d_ff": 16, "d_kv": 8, "num_layers": 1, "num_heads": 2},
    "xlnet": {"d_model": 16, "d_inner": 16, "n_layer": 1, "n_head": 2},
    "vit": {**SIZES, "image_size": 16},
    "deberta-v2": {**SIZES, "relative_attention": True, "position_biased_input": False},
}


@pytest.fixture
def built(backbone, tmp_path):
    def build(kind):
        tokenizer = AutoTokenizer.from_pretrained(backbone)
        config = AutoConfig.for_model(kind, vocab_size=len(tokenizer), initializer_range=0.2, **KINDS[kind])
        AutoModel.from_config(config).save_pretrained(tmp_path / kind)
        tokenizer.save_pretrained(tmp_path / kind)
        return tmp_path / kind

    return build


@pytest.mark.parametrize("model_class", [HAGMoEModel, HierUtteranceModel])
@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("gpt2", "gpt2 decoder"),
        ("llama", "llama decoder"),
        ("bert", "bert decoder"),
        ("t5", "t5 model, an encoder-decoder"),
        ("xlnet", "xlnet model, which has no window"),
        ("vit", "vit model, which cannot read tokens"),
    ],
)
def test_backbone_that_cannot_serve_is_refused_by_name(built, model_class, kind, message):
    with pytest.raises(InputError, match=f"{message}.*Give an encoder"):
        model_class.from_backbone(built(kind), **({"pooling": "cls"} if model_class is HierUtteranceModel else {}))


@pytest.mark.parametrize("kind", ["gpt2", "t5", "xlnet"])
def test_training_is_refused_before_it_starts(built, tmp_path, kind):
    assert f"is a {kind} " in train("hag-moe/sample", built(kind), tmp_path / "out", status=2).stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("kind", "pooling"), [("gpt2", "mean"), ("deberta-v2", "cls")])
def test_backbone_that_is_taken_tells_texts_apart(built, kind, pooling):
    model, processor = start(HierUtteranceModel, built(kind), pooling=pooling, labels=["a", "b"])
    chats = [["Good tea"], ["Awful battery life"]]
    logits = with_large_head_weights(model)(**processor(chats)).logits
    assert not torch.allclose(*logits, atol=1e-3)
    assert len(pipeline_of(model, processor)(chats)) == 2


def test_sentencepiece_file_without_its_library_names_the_install(tmp_path, monkeypatch):
    monkeypatch.setattr("hier_hf.models.common.backbones.is_sentencepiece_available", lambda: False)
    (tmp_path / "spm.model").write_bytes(b"\n\x0e\n\x05[PAD]\x15\x00\x00\x00\x00\x18\x03")
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": False, "vocab_type": "spm"}))
    config = HAGMoEModel.config_class(text_config=AutoConfig.for_model("deberta-v2"))
    with pytest.raises(InputError, match="pip install sentencepiece protobuf"):
        HAGMoEProcessor.from_backbone(tmp_path, config)
