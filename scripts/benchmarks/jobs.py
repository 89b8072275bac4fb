"""What a user waits for: the first result, one sentence, and the ready-made models on each back end."""

import os
import subprocess
import sys
from functools import partial
from typing import Any

from prepare_reviews import rows
from prepare_turns import OUT

import hier_hf
from hier_hf.pretrained.catalogue import ready_made_models
from hier_hf.tasks import task_of

from .reviews import MAMS
from .timing import race, records

# For each model: whose records it reads, their file, and how many of them.
_LABELLED = {
    "hag-moe": ("hag-moe", MAMS, 200),
    "hag-moe-multilingual": ("hag-moe", MAMS, 200),
    "hier-utterance": ("hier-utterance", str(OUT.resolve() / "written-test.jsonl"), 40),
    "conversation-gnn": ("conversation-gnn", "links/slack/test.jsonl.gz", 2),
    "hier-document": ("hier-document", "documents/ag_news/test.jsonl.gz", 250),
    "hier-document-qa": ("hier-document-qa", "documents/hotpotqa/dev_distractor_1100.json.gz", 8),
}


def first_result() -> None:
    """From the start of `hier-hf predict hag-moe` to its first line, against a stock pipeline on the same encoder."""
    base = ready_made_models()["hag-moe"].base
    stock = f"from transformers import pipeline; print(pipeline('feature-extraction', {base!r})(input())[0][0][0])"
    ours = ["-c", "import _hier_hf_launcher; _hier_hf_launcher.main()", "predict", "hag-moe", "-"]
    commands = {"stock": ["-u", "-c", stock], "ours": ours}

    def first_line(words: list[str], offline: str = "1") -> None:
        """Both are offline, since the stock pipeline would otherwise ask the Hub for news of each file."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        # An installed package has its bytecode, so a checkout may keep its own.
        settings = os.environ | {"HF_HUB_OFFLINE": offline, "PYTHONDONTWRITEBYTECODE": ""}
        with subprocess.Popen([sys.executable, *words], env=settings, **pipes) as process:
            process.stdin.write(b"The screen is great but the battery is awful.\n")
            process.stdin.close()
            assert process.stdout.readline()
            process.kill()

    for words in commands.values():
        first_line(words, offline="0")  # It fills the caches.
    race("to the first result", {name: partial(first_line, words) for name, words in commands.items()}, rounds=7)


def one_sentence() -> None:
    """`hier_hf.predict` with a model's name on one sentence, fifty times, against the pipeline's own call."""
    pipe, texts = hier_hf.load("hag-moe"), [review["text"] for review in records("hag-moe", MAMS)][:50]
    hier_hf.predict("hag-moe", texts[:1])
    race(
        "predicting",
        {
            "the pipeline": lambda: list(map(pipe, texts)),
            "predict": lambda: [hier_hf.predict("hag-moe", [one]) for one in texts],
        },
        rounds=7,
    )


def backends() -> None:
    """Each ready-made model in int8 and on torch, with the share of the same labelled items that it gets right."""
    for name, (architecture, path, count) in _LABELLED.items():
        some = records(architecture, path)[:count]
        options = {"candidate_labels": sorted({one["label"] for one in some})} if name == "hier-document" else {}
        _race_backends(name, some, options)


def _race_backends(name: str, some: list[Any], options: dict[str, Any]) -> None:
    pipes, results = {backend: hier_hf.load(name, "cpu", backend) for backend in ("onnx-int8", "torch")}, {}

    def run(backend: str) -> None:
        pipes[backend].forget()
        results[backend] = pipes[backend](some, **options)

    run("onnx-int8")  # It converts each encoder that these records need.
    race(name, {backend: partial(run, backend) for backend in pipes}, rounds=2)
    for backend, found in results.items():
        items = task_of(pipes[backend].model.config).all_items(some, found)
        right = [item.is_right for item in items if item.gold is not None]
        print(f"    {backend}: {sum(right)} right of {len(right)}", flush=True)


def checks() -> None:
    """The check of written sentences, on 60 claims about trials."""
    claims = rows("papers/trial_claims/test.jsonl.gz")[:60]
    judges = {backend: hier_hf.load("section-led-writer", "cpu", backend).judge for backend in ("onnx-int8", "torch")}
    kept = {}

    def run(backend: str) -> None:
        kept[backend] = [judges[backend].chance_of_entailment(one["source"], one["text"], 320) > 0.5 for one in claims]

    race("judging", {backend: partial(run, backend) for backend in judges}, rounds=2)
    for backend, verdicts in kept.items():
        right = sum(verdict == (claim["label"] == "supported") for verdict, claim in zip(verdicts, claims, strict=True))
        print(f"    {backend}: {right} right of {len(claims)}")
