"""Two-layer backbones with random weights, and tokenizers of their own kind made from the bundled samples."""

import json
import re
import string
from pathlib import Path

import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForSeq2SeqLM,
    BertTokenizer,
    DistilBertTokenizer,
    RobertaTokenizer,
)

import hier_hf

KINDS = ["bert", "roberta", "distilbert", "modernbert"]
SAMPLES = Path(hier_hf.__file__).parent / "samples"
WIDTH = 32


def build_backbone(kind, folder, width=WIDTH):
    text = "\n".join(path.read_text() for path in sorted(SAMPLES.glob("reviews_*")))
    tokenizer = _word_pieces(kind, text) if kind in ("bert", "distilbert", "electra") else _byte_pairs(kind, text)
    sizes = {"hidden_size": width, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes["hidden_dim" if kind == "distilbert" else "intermediate_size"] = 2 * width
    if kind == "distilbert":
        sizes |= {"dropout": 0.0, "attention_dropout": 0.0}
    elif kind == "bart":
        sizes = {"d_model": width, "dropout": 0.0, "init_std": 0.2}
        for side in ("encoder", "decoder"):
            sizes |= {f"{side}_layers": 2, f"{side}_attention_heads": 2, f"{side}_ffn_dim": 2 * width}
    elif kind == "modernbert":
        sizes |= {"local_attention": 8, "cls_token_id": 0, "sep_token_id": 2, "bos_token_id": 0, "eos_token_id": 2}
    else:
        sizes |= {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    config = AutoConfig.for_model(
        kind,
        vocab_size=len(tokenizer),
        pad_token_id=tokenizer.pad_token_id,
        max_position_embeddings=66,
        initializer_range=0.2,  # Large enough for a token's context to show in its state.
        **sizes,
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        (AutoModelForSeq2SeqLM if kind == "bart" else AutoModel).from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def _word_pieces(kind, text):
    characters = string.ascii_lowercase + string.digits + string.punctuation
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters, *(f"##{c}" for c in characters)]
    words += sorted(set(re.findall(r"[a-z]{2,8}", text.lower())))
    tokenizer_class = DistilBertTokenizer if kind == "distilbert" else BertTokenizer
    return tokenizer_class(vocab={word: index for index, word in enumerate(words)})


def _byte_pairs(kind, text):
    trained = ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    trained.train_from_iterator([text], vocab_size=700, special_tokens=special, show_progress=False)
    model = json.loads(trained.to_str())["model"]
    # ModernBERT's offsets take in the space before a word, and RoBERTa's do not.
    return RobertaTokenizer(
        vocab=model["vocab"], merges=[tuple(pair) for pair in model["merges"]], trim_offsets=kind != "modernbert"
    )
