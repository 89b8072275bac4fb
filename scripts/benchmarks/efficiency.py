"""How near the encoders come to the processor's own rate, and how cost grows with size."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure

import hier_hf
from hier_hf.models.common.packing import encode_tokens

from .conversations import link_pipeline, utterance_pipeline
from .documents import long_text
from .papers import long_paper
from .reviews import MAMS
from .timing import BART, BERT, MINILM, Timing, peak_megabytes, race, records, start

PLOT = Path(__file__).parents[2] / "docs" / "growth.png"
_MULTIPLES = (1, 3, 10)


def _share_of_rate(title: str, run: Callable[[], object], tokens: int, keys: float, config: Any) -> None:
    """Operations are those of the layers' products and of attention over `keys` keys, for real tokens only."""
    width = config.hidden_size
    inner = getattr(config, "intermediate_size", None) or config.encoder_ffn_dim
    operations = 2 * tokens * config.num_hidden_layers * width * (4 * width + 2 * inner + 2 * keys)
    left, right, product = torch.randn(2048, 2048), torch.randn(2048, 2048), torch.empty(2048, 2048)
    contenders = {"encoder": run, "product": lambda: [torch.mm(left, right, out=product) for _ in range(10)]}
    encoder, products = race(title, contenders)
    ours, best = operations / encoder.seconds / 1e9, 10 * 2 * 2048**3 / products.seconds / 1e9
    print(f"    {ours:.0f} of {best:.0f} GFLOP/s: {ours / best:.0%}")


def encoder_rate() -> None:
    """Each pretrained encoder's pass, against a float32 product of two matrices of 2,048 by 2,048."""
    texts = [review["text"] for review in records("hag-moe", MAMS)]
    for backbone, count in [(MINILM, 400), (BERT, 80)]:
        pipe = start(hier_hf.HAGMoEModel, backbone)
        rows = pipe.processor.tokenizer(texts[:count])["input_ids"]
        ids, lengths = torch.tensor([token for row in rows for token in row]), torch.tensor(list(map(len, rows)))
        run = partial(encode_tokens, pipe.model.backbone, ids, lengths, pipe.model.config.tokens_per_pass)
        keys = float(lengths.square().sum()) / len(ids)
        _share_of_rate(f"{backbone}, MAMS", run, len(ids), keys, pipe.model.backbone.config)
    pipe = start(hier_hf.SectionLEDModel, BART, input_tokens=2048)
    ids = pipe.processor(long_paper(20_480))["input_ids"]
    keys = float(((places := torch.arange(ids.shape[1]))[:, None] - places).abs().le(512).sum()) / ids.shape[1]
    _share_of_rate(f"{BART}, a paper", lambda: pipe.model.encode(ids), ids.shape[1], keys, pipe.model.backbone.config)


def _grow(title: str, usual: int, pipe: Callable[[Any], Any], input_of: Callable[[int], Any]) -> list[Timing]:
    contenders = {f"{usual * multiple:,}": partial(pipe, input_of(usual * multiple)) for multiple in _MULTIPLES}
    timings = race(title, contenders, rounds=2)
    print(f"    the whole process: {peak_megabytes():,.0f} MB")
    return timings


def _one_review(reviews: list[Any], aspects: int) -> dict[str, Any]:
    text, found = "", []
    for review in reviews:
        if len(found) < aspects:
            found += [{"start": len(text) + a["start"], "end": len(text) + a["end"]} for a in review["aspects"]]
            text += review["text"] + " "
    return {"text": text, "aspects": found[:aspects]}


def growth() -> None:
    """Time and memory at 1, 3 and 10 times a usual size. It draws docs/growth.png."""
    lines = {}

    def measure(title: str, *arguments: Any) -> None:
        lines[title] = _grow(title, *arguments)

    pipe, reviews = start(hier_hf.HAGMoEModel, MINILM), records("hag-moe", MAMS)
    measure(
        "records in a file, from 100", 100, lambda some: sum(1 for _ in pipe(iter(some))), lambda n: (reviews * 2)[:n]
    )
    measure("aspects in a review, from 30", 30, pipe, partial(_one_review, reviews))
    calls = records("hier-utterance", "dialogue/swda/test")
    turns = [turn for call in calls for turn in call["messages"]]
    measure("turns, from 100", 100, utterance_pipeline(calls, layout="utterance"), lambda count: turns[:count])
    pipe, logs = link_pipeline()
    measure("messages in a log, from 1,000", 1000, pipe, lambda n: [m for log in logs for m in log[:1000]][:n])
    pipe = start(hier_hf.HierDocumentModel, MINILM, window_tokens=128)
    measure("tokens in a document, from 10,000", 10_000, pipe, partial(long_text, pipe.processor.tokenizer))
    pipe = start(hier_hf.SectionLEDModel, BART)
    encode = partial(pipe, max_new_tokens=1)
    measure("sections of 100 tokens, from 5", 5, encode, lambda count: long_paper(480 * count, count))
    _plot(lines)


def _plot(lines: dict[str, list[Timing]]) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    time, memory = figure.subplots(1, 2)
    for title, timings in lines.items():
        time.plot(_MULTIPLES, [timing.seconds / timings[0].seconds for timing in timings], marker="o", label=title)
        memory.plot(_MULTIPLES, [timing.megabytes for timing in timings], marker="o")
    time.plot(_MULTIPLES, _MULTIPLES, color="grey", linestyle=":", label="in proportion")
    time.set(ylabel="Time, as a multiple of the smallest size's", ylim=(0, None))
    memory.set(ylabel="Peak memory above the loaded model, MB", ylim=(0, None))
    for axes in (time, memory):
        axes.set(xlabel="Size, as a multiple of the smallest", xticks=_MULTIPLES)
    time.legend(fontsize=8)
    figure.savefig(PLOT, dpi=100)
