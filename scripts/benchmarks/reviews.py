"""HAG-MoE against a sentence-pair classifier."""

from itertools import chain
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import hier_hf
from hier_hf.backends import use_backend
from hier_hf.models.common.packing import encode_passes

from .timing import MINILM, in_batches, our_steps, race, records, start, steps

MAMS = "absa/mams_atsa/test.xml"


def _pairs_of(reviews: list[Any]) -> list[tuple[str, str]]:
    return [(review["text"], aspect["term"]) for review in reviews for aspect in review["aspects"]]


def _pair_classifier() -> tuple[Any, Any]:
    peer = AutoModelForSequenceClassification.from_pretrained(MINILM, num_labels=3).eval()
    return peer, AutoTokenizer.from_pretrained(MINILM)


def aspects() -> None:
    """HAG-MoE on MiniLM-L6, MAMS test, against a sentence-pair classifier on that backbone in batches of 32."""
    pipe, reviews = start(hier_hf.HAGMoEModel, MINILM), records("hag-moe", MAMS)
    peer, tokenizer = _pair_classifier()

    def classify(in_file_order: bool) -> list[Any]:
        encoded = tokenizer(_pairs_of(reviews))
        rows = [dict(zip(encoded, row, strict=True)) for row in zip(*encoded.values(), strict=True)]
        rows = rows if in_file_order else sorted(rows, key=lambda row: len(row["input_ids"]))
        batches = (tokenizer.pad(batch, return_tensors="pt") for batch in in_batches(rows, 32))
        return [peer(**batch).logits.softmax(-1).tolist() for batch in batches]

    def classify_in_int8() -> list[Any]:
        """Sorted and run just as ours are, so with no padding at all."""
        encoded = tokenizer(_pairs_of(reviews))
        ids, types = (torch.tensor([*chain(*encoded[key])]) for key in ("input_ids", "token_type_ids"))
        lengths = torch.tensor(list(map(len, encoded["input_ids"])))
        passes = encode_passes(peer.bert, ids, lengths, fast.model.config.tokens_per_pass, types)
        firsts = torch.cat([states[lengths[texts].cumsum(0) - lengths[texts]] for texts, _, states in passes])
        return peer.classifier(peer.bert.pooler(firsts[:, None])).softmax(-1).tolist()

    fast = start(hier_hf.HAGMoEModel, MINILM)
    use_backend(fast.model, tokenizer, "onnx-int8", ".")
    peer.bert.backend = fast.model.backbone.backend  # Only `encode_passes` looks at it.
    peers = {"pairs in file order": lambda: classify(True), "pairs sorted by length": lambda: classify(False)}
    in_int8 = {"ours in int8": lambda: fast(reviews), "pairs sorted by length, in int8": classify_in_int8}
    race("predicting", {"ours": lambda: pipe(reviews), **peers, **in_int8})


def aspect_steps() -> None:
    """Training the same two."""
    pipe, batches = start(hier_hf.HAGMoEModel, MINILM), in_batches(records("hag-moe", MAMS)[:36], 12)
    peer, tokenizer = _pair_classifier()

    def peer_loss(batch: list[Any]) -> torch.Tensor:
        inputs = tokenizer(_pairs_of(batch), padding=True, return_tensors="pt")
        return peer(**inputs, labels=torch.zeros_like(inputs["input_ids"][:, 0])).loss

    race("3 steps of 12 reviews", {"ours": our_steps(pipe, batches), "pairs": steps(peer, peer_loss, batches)})
