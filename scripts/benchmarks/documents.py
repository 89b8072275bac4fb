"""Long texts: a document of 4,096 tokens, questions on 1,000 pages, and a summary."""

from functools import partial
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoModelForSequenceClassification, AutoTokenizer

import hier_hf
from hier_hf.backends import BACKENDS
from hier_hf.models.common.papers import text_of

from .stock_answers import StockPipeline
from .timing import BERT, race, records, start

_QUESTIONS = ["What is a red giant?", "Who discovered penicillin?", "What does the liver store?", "What is inflation?"]
_STOCK_SUMMARISER = "facebook/bart-large-cnn"


def documents() -> None:
    """A document of 4,096 tokens on BERT-base, in windows of 128, against peers of base size with random weights."""
    settings = {"window_tokens": 128, "labels": ["a", "b"]}
    pipes = {backend: start(hier_hf.HierDocumentModel, BERT, backend, **settings) for backend in BACKENDS}
    tokenizer, reviews = (
        pipes["torch"].processor.tokenizer,
        records("hier-document", "documents/polarity_v2/test.jsonl.gz"),
    )
    text = "\n\n".join(review["text"] for review in reviews[:20])
    text = text[: tokenizer(text, return_offsets_mapping=True, verbose=False)["offset_mapping"][4094][1]]

    def read_with(peer: Any) -> torch.Tensor:
        return peer(tokenizer(text, truncation=True, max_length=4096, return_tensors="pt")["input_ids"]).logits

    configs = {
        "Longformer-base": AutoConfig.for_model("longformer", max_position_embeddings=4098),
        "ModernBERT-base": AutoConfig.for_model("modernbert"),
    }
    peers = {
        name: partial(read_with, AutoModelForSequenceClassification.from_config(one).eval())
        for name, one in configs.items()
    }
    race("predicting", {**{f"ours on {backend}": partial(pipe, text) for backend, pipe in pipes.items()}, **peers})


def thousand_pages() -> list[dict[str, str]]:
    """Sections of textbooks, to 1,000 pages of 500 words."""
    contexts, words = [], 0
    for section in records("hier-document", "documents/textbook_subjects/train.jsonl.gz"):
        if words < 500_000:
            contexts.append({"title": f"{len(contexts)}.txt", "text": section["text"]})
            words += len(section["text"].split())
    return contexts


def questions() -> None:
    """The ready-made hier-document-qa on 1,000 pages, against a pipeline of stock parts. Both are loaded before."""
    pipe, stock = hier_hf.load("hier-document-qa", "cpu"), StockPipeline()
    first = pipe.processor.check({"question": _QUESTIONS[0], "context": thousand_pages()})
    pipe(first | {"context": first["context"][:2]})
    race("the first question", {"ours": partial(pipe, first), "stock": partial(stock, first)}, rounds=1)
    later = [first | {"question": question} for question in _QUESTIONS[1:]]
    race("three more", {"ours": lambda: list(map(pipe, later)), "stock": lambda: list(map(stock, later))}, rounds=1)


def summary() -> None:
    """Both ready-made summarisers on a trial, against bart-large-cnn, which writes as many tokens with its settings."""
    paper = records("section-led", "papers/pmc_trials/test.jsonl.gz")[0]
    chooser, writer = (hier_hf.load(name, "cpu") for name in ("section-led", "section-led-writer"))
    stock, tokenizer = (kind.from_pretrained(_STOCK_SUMMARISER) for kind in (AutoModelForSeq2SeqLM, AutoTokenizer))
    count = len(tokenizer(writer(paper)["summary_text"])["input_ids"])

    def write() -> torch.Tensor:
        inputs = tokenizer(text_of(paper), truncation=True, max_length=1024, return_tensors="pt")
        return stock.generate(**inputs, min_length=count, max_length=count + 1)

    ours = {"section-led-writer": partial(writer, paper), "section-led": partial(chooser, paper)}
    race(f"{count} tokens", {**ours, "bart-large-cnn": write}, rounds=1)
