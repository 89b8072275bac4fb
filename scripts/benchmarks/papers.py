"""The section-routed encoder against stock LED's."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from peft import LoraConfig, get_peft_model

import hier_hf

from .timing import BART, peak_megabytes, race, records, start, steps


def long_paper(characters: int, sections: int = 5) -> dict[str, Any]:
    """Sections of equal size, filled with the text of real papers."""
    papers = records("section-led", "papers/pmc_trials/test.jsonl.gz")[:10]
    text = " ".join(section["text"] for paper in papers for section in paper["sections"])
    headings, size = ["Introduction", "Methods", "Results", "Discussion", "Conclusion"], characters // sections
    return {"sections": [{"heading": headings[n % 5], "text": text[n * size :][:size]} for n in range(sections)]}


def _encoders(tokens: int) -> dict[str, tuple[Any, Callable[[], torch.Tensor]]]:
    """Ours, and stock LED with peft's LoRA on the same layers, each with its pass from the paper on."""
    pipe, paper = start(hier_hf.SectionLEDModel, BART, input_tokens=tokens), long_paper(10 * tokens)
    lora = LoraConfig(r=8, lora_alpha=16, target_modules=pipe.model.config.encoder_targets)
    stock = get_peft_model(copy.deepcopy(pipe.model.backbone.led.encoder), lora).eval()

    def stock_pass() -> torch.Tensor:
        ids = pipe.processor(paper)["input_ids"]
        is_marker = pipe.model.roles_of(ids)[1]
        is_global = (is_marker | (ids == 0)).long()
        return stock(ids.masked_fill(is_marker, 0), global_attention_mask=is_global).last_hidden_state

    return {
        "ours": (pipe.model, lambda: pipe.model.encode(pipe.processor(paper)["input_ids"])),
        "stock LED": (stock, stock_pass),
    }


def led_encoder() -> None:
    """The encoder at 4,096 tokens, base size, window 1,024."""
    encoders, paper = _encoders(4096), long_paper(40_960)
    single = start(hier_hf.SectionLEDModel, BART, input_tokens=4096, routing=False)
    passes = {name: run for name, (_, run) in encoders.items()}
    race("forward", {**passes, "ours, one expert": lambda: single.model.encode(single.processor(paper)["input_ids"])})
    both = {name: steps(model, lambda run: run().square().mean(), [run]) for name, (model, run) in encoders.items()}
    race("1 step, with dropout", both, rounds=2)


def long_led_encoder() -> None:
    """The encoder at 16,384 tokens, base size, window 1,024."""
    race("forward", {name: run for name, (_, run) in _encoders(16_384).items()}, rounds=2)


def ready_made_summary() -> None:
    """The ready-made section-led on each of three reports of trials, with its default settings."""
    pipe, papers = hier_hf.load("section-led", "cpu"), records("section-led", "papers/pmc_trials/test.jsonl.gz")[:3]
    race("summarising", {f"paper {n}": partial(pipe, paper) for n, paper in enumerate(papers, start=1)}, rounds=1)
    print(f"    the whole process: {peak_megabytes():,.0f} MB")


def long_summary() -> None:
    """Summarising 16,384 tokens on BART-base, with four beams and 64 tokens written."""
    pipe, paper = start(hier_hf.SectionLEDModel, BART), long_paper(163_840)
    race("summarising", {"ours": lambda: pipe(paper, min_new_tokens=64, max_new_tokens=64)}, rounds=1)
    print(f"    the whole process: {peak_megabytes():,.0f} MB")
