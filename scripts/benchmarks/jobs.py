"""What a user waits for: the import, the ready-made models on each back end, and a long job."""

import csv
import multiprocessing
import os
import subprocess
import sys
import tempfile
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from transformers import AutoConfig, AutoModel, AutoTokenizer

import hier_hf
from hier_hf.backends import BACKENDS
from hier_hf.cli import app
from hier_hf.pretrained.catalogue import ready_made_models

from .reviews import MAMS
from .timing import MINILM, in_batches, race, records, start

_TIMED_IMPORT = """
from time import perf_counter
began = perf_counter()
from transformers import AutoModel, pipeline
theirs = perf_counter()
import hier_hf
print(f"  transformers: {theirs - began:.2f} s; hier_hf after it: {perf_counter() - theirs:.2f} s")
"""


def importing() -> None:
    """`import hier_hf` after `from transformers import AutoModel, pipeline`, in a fresh process each time."""
    for _ in range(3):
        subprocess.run([sys.executable, "-c", _TIMED_IMPORT], check=True)


def first_result() -> None:
    """From the start of `hier-hf predict hag-moe` to its first line, against a stock pipeline on the same encoder."""
    base = ready_made_models()["hag-moe"].base
    stock = f"from transformers import pipeline; print(pipeline('feature-extraction', {base!r})(input())[0][0][0])"
    ours = ["-c", "import _hier_hf_launcher; _hier_hf_launcher.main()", "predict", "hag-moe", "-"]
    commands = {"stock": ["-u", "-c", stock], "ours": ours, "ours in int8": [*ours, "--backend", "onnx-int8"]}

    def first_line(words: list[str], offline: str = "1") -> None:
        """Both are offline, since the stock pipeline would otherwise ask the Hub for news of each file."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(
            [sys.executable, *words], env=os.environ | {"HF_HUB_OFFLINE": offline}, **pipes
        ) as process:
            process.stdin.write(b"The screen is great but the battery is awful.\n")
            process.stdin.close()
            assert process.stdout.readline()
            process.kill()

    for words in commands.values():
        first_line(words, offline="0")  # It fills the caches.
    race("to the first result", {name: partial(first_line, words) for name, words in commands.items()})


def ready_made() -> None:
    """The ready-made hag-moe on the 500 raw sentences of MAMS test, against its bare encoder in batches of 32."""
    pipe, texts = hier_hf.load("hag-moe", "cpu"), [review["text"] for review in records("hag-moe", MAMS)]

    def encode() -> list[Any]:
        batches = (pipe.processor.tokenizer(some, padding=True, return_tensors="pt") for some in in_batches(texts, 32))
        return [pipe.model.backbone(**batch).last_hidden_state[:, 0] for batch in batches]

    with_categories = {"ours, with categories": lambda: pipe(texts, categories=["food", "service", "price"])}
    race("predicting", {"ours": lambda: pipe(texts), **with_categories, "the encoder alone": encode})


def backends() -> None:
    """The ready-made models for reviews on each back end, on 250 raw sentences of MAMS test."""
    texts = [review["text"] for review in records("hag-moe", MAMS)][:250]
    for name in ("hag-moe", "hag-moe-multilingual"):
        pipes = {backend: hier_hf.load(name, "cpu", backend) for backend in BACKENDS}
        race(name, {backend: partial(pipe, texts) for backend, pipe in pipes.items()})


def long_job() -> None:
    """`predict --out` on 10,000 and on 100,000 rows. The encoder is tiny, so that the rest is what shows."""
    pairs = [(review["text"], aspect["term"]) for review in records("hag-moe", MAMS) for aspect in review["aspects"]]
    with tempfile.TemporaryDirectory() as scratch:
        sizes = {"hidden_size": 24, "intermediate_size": 24, "num_hidden_layers": 1, "num_attention_heads": 1}
        AutoModel.from_config(AutoConfig.from_pretrained(MINILM, **sizes)).save_pretrained(f"{scratch}/encoder")
        AutoTokenizer.from_pretrained(MINILM).save_pretrained(f"{scratch}/encoder")
        start(hier_hf.HAGMoEModel, f"{scratch}/encoder").save_pretrained(f"{scratch}/model")
        for rows in (10_000, 100_000):
            with Path(scratch, "in.csv").open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([("text", "aspect"), *islice(cycle(pairs), rows)])
            for suffix in (".xlsx", ".html"):
                out = Path(scratch, f"{rows}{suffix}")
                process = multiprocessing.get_context("fork").Process(target=_predict, args=(out,))
                process.start()
                process.join()
                print(f"    the file: {out.stat().st_size / 1e6:.2f} MB", flush=True)


def _predict(out: Path) -> None:
    words = ["predict", str(out.with_name("model")), str(out.with_name("in.csv")), "--out", str(out)]
    race(out.name, {"ours": lambda: app(words, standalone_mode=False)}, rounds=1)
