"""The document transformer against two encoders for long text."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForSequenceClassification

import hier_hf
from hier_hf.models.hier_document.retrieval import SHORTLIST

from .timing import BERT, our_steps, race, records, start, steps

_WITH_SHORTLIST = """
import hier_hf.cli, hier_hf.models.hier_document.retrieval as retrieval
retrieval.SHORTLIST = {}
hier_hf.cli.app()
"""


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


def thousand_pages() -> list[dict[str, str]]:
    """Sections of textbooks, to 1,000 pages of 500 words."""
    contexts, words = [], 0
    for section in records("hier-document", "documents/textbook_subjects/train.jsonl.gz"):
        if words < 500_000:
            contexts.append({"title": f"{len(contexts)}.txt", "text": section["text"]})
            words += len(section["text"].split())
    return contexts


def first_question() -> None:
    """`hier-hf predict` with one question on 1,000 pages, in a new process, against encoding every passage."""
    hier_hf.pretrained("hier-document-qa")
    with tempfile.TemporaryDirectory() as folder:
        for context in thousand_pages():
            Path(folder, context["title"]).write_text(context["text"], encoding="utf-8")

        def ask(shortlist: int) -> None:
            arguments = ["predict", "hier-document-qa", folder, "--question", "What is a red giant?"]
            subprocess.run([sys.executable, "-c", _WITH_SHORTLIST.format(shortlist), *arguments], check=True)

        race("asking", {"ours": partial(ask, SHORTLIST), "every passage encoded": partial(ask, sys.maxsize)}, rounds=1)
