"""The document transformer against two encoders for long text."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForSequenceClassification

import hier_hf

from .timing import BERT, our_steps, race, records, start, steps


def long_text(tokenizer: Any, tokens: int) -> str:
    """Film reviews end to end, a paragraph each, to about `tokens`."""
    text = "\n\n".join(review["text"] for review in records("hier-document", "documents/polarity_v2/test.jsonl.gz"))
    text = text[: 6 * tokens]
    return text[: tokenizer(text, return_offsets_mapping=True, verbose=False)["offset_mapping"][tokens - 2][1]]


def _contenders() -> tuple[Any, str, dict[str, tuple[Any, Callable[[str], torch.Tensor]]]]:
    """Our pipeline, the text, and each peer with its pass from a text on."""
    pipe = start(hier_hf.HierDocumentModel, BERT, window_tokens=128, labels=["a", "b"])
    tokenizer = pipe.processor.tokenizer
    text = long_text(tokenizer, 4096)
    configs = {
        "Longformer-base": AutoConfig.for_model("longformer", max_position_embeddings=4098),
        "ModernBERT-base": AutoConfig.for_model("modernbert"),
    }
    peers = {name: AutoModelForSequenceClassification.from_config(config).eval() for name, config in configs.items()}

    def read_with(peer: Any, text: str) -> torch.Tensor:
        return peer(tokenizer(text, truncation=True, max_length=4096, return_tensors="pt")["input_ids"]).logits.sum()

    return pipe, text, {name: (peer, partial(read_with, peer)) for name, peer in peers.items()}


def documents() -> None:
    """A document of 4,096 tokens on BERT-base, in windows of 128, against peers of base size with random weights."""
    pipe, text, peers = _contenders()
    race("predicting", {"ours": lambda: pipe(text), **{name: partial(read, text) for name, (_, read) in peers.items()}})


def document_steps() -> None:
    """Training on that document."""
    pipe, text, peers = _contenders()
    peer_steps = {name: steps(peer, read, [text]) for name, (peer, read) in peers.items()}
    race("1 step", {"ours": our_steps(pipe, [{"text": text, "label": "a"}]), **peer_steps}, rounds=1)


def second_question() -> None:
    """The ready-made question model on 1,000 pages of 500 words from textbooks: a second question against the first."""
    pipe, contexts, words = hier_hf.load("hier-document-qa", "cpu"), [], 0
    for section in records("hier-document", "documents/textbook_subjects/train.jsonl.gz"):
        if words < 500_000:
            contexts.append({"title": f"{len(contexts)}.txt", "text": section["text"]})
            words += len(section["text"].split())
    pipe.passage_index.read([])  # Loading the encoder is no part of a question.
    questions = {"the first": "What is a red giant?", "the second": "What does the liver store?"}
    asks = {name: partial(pipe, {"question": text, "context": contexts}) for name, text in questions.items()}
    race("asking", asks, rounds=1)
