"""The `paper-summarization` pipeline."""

import math
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from transformers import LogitsProcessorList
from typing_extensions import NotRequired, TypedDict

from ..common.base_pipeline import HierPipeline
from ..common.papers import sentence_spans, text_of
from ..common.records import Record
from ..common.sentence_encoder import CrossEncoder
from .extraction import SummarySentence
from .generation import KeepToSource, LeastLengths, StepCounter, bf16_copy, has_fast_bf16
from .key_sentences import WORD_WEIGHTS
from .processing_section_led import PaperExample, SectionResult
from .support import checked_summary, with_sources
from .unsupported import unsupported

_GENERATION_OPTIONS = ("num_beams", "max_new_tokens", "min_new_tokens", "length_penalty", "no_repeat_ngram_size")
_WORDS_IN_A_TOKEN = 0.75


class SummaryResult(TypedDict):
    summary_text: str
    sentences: list[SummarySentence]
    unsupported: list[str]
    sections: list[SectionResult]
    title_truncated: NotRequired[Record]


class PaperSummarizationPipeline(HierPipeline):
    """Gives `summary_text`, `sentences`, `unsupported` and `sections`.

    Each of `sentences` has its `text`, its `part`, and the `sources` that support it, as `section` and `text`.
    `unsupported` lists the summary's numbers and names that the paper lacks. Each of `sections` has its `heading` and
    `role`, its `tokens`, and the `tokens_read`.

    `explain=True` adds to each section its share of the decoder's `attention` while it wrote the summary, over layers,
    heads and steps, and with a role loss, the `predicted_role`. The other options are those of `generate`. A model
    that chooses sentences heeds `max_new_tokens` alone.
    """

    task_name = "paper-summarization"
    options = ("explain", *_GENERATION_OPTIONS)

    _bf16: tuple[list[tuple[int, int]], Any] | None = None

    @cached_property
    def judge(self) -> CrossEncoder | None:
        return self.load_cross_encoder(self.model.config.entailment_model)

    @property
    def _writes_in_bf16(self) -> bool:
        return self.model.config.cpu_bf16 and self.device.type == "cpu" and has_fast_bf16()

    def _writer(self) -> Any:
        """The model, or its copy in bfloat16, which is made again whenever a weight has changed."""
        if not self._writes_in_bf16:
            return self.model
        state = [(weight.data_ptr(), weight._version) for weight in self.model.parameters()]
        if self._bf16 is None or self._bf16[0] != state:
            self._bf16 = state, bf16_copy(self.model)
        self._bf16[1].generation_config = self.model.generation_config
        return self._bf16[1]

    def _predict(self, records: Sequence[Record], batch_size: int | None, options: dict[str, Any]) -> list[Record]:
        """In half precision, the padding beside other papers would change a summary's words."""
        if not self.model.config.writes:
            most = _WORDS_IN_A_TOKEN * (options.get("max_new_tokens") or math.inf)
            return [{**self._chosen(example, most)} for example in self.processor.encode_all(records)]
        is_half = self._writes_in_bf16 or self.model.dtype.itemsize < 4 or torch.is_autocast_enabled("cuda")
        return super()._predict(records, 1 if is_half else batch_size, options)

    @property
    def _weights(self) -> tuple[dict[str, float], dict[str, float]]:
        return self.model.config.sentence_weights, self.model.config.word_weights or WORD_WEIGHTS

    def _chosen(self, example: PaperExample, most_words: float) -> SummaryResult:
        return _result(example, self.processor.sentences_of(example.record).summary(*self._weights, most_words))

    def _written(self, example: PaperExample, text: str) -> SummaryResult:
        """Unchecked, a sentence has sources only where the check would have kept it."""
        paper, written = self.processor.sentences_of(example.record), [text[slice(*at)] for at in sentence_spans(text)]
        if not paper.sources:
            return _result(example, [], "" if self.model.config.checks_sentences else text)
        if not self.model.config.checks_sentences:
            return _result(example, with_sources(written, paper, self.judge), text)
        sentences = checked_summary(written, paper, paper.essentials(*self._weights), self.judge)
        return _result(example, sentences or paper.summary(*self._weights, math.inf))

    def _forward(self, batch: dict[str, Any], explain: bool = False, **generation: Any) -> dict[str, Any]:
        config, mask = self.model.config, batch["inputs"]["attention_mask"]
        model, steps = self._writer(), LogitsProcessorList()
        if config.copy_bonus is not None:
            sources = [example.input_ids for example in batch["examples"]]
            steps.append(KeepToSource(sources, self.processor.tokenizer, config.copy_bonus))
        least = model.generation_config.min_new_tokens
        if least and config.least_length_share is not None and "min_new_tokens" not in generation:
            lengths = (config.least_length_share * mask.sum(1)).clamp(max=least)
            steps.append(LeastLengths(lengths, config.text_config.eos_token_id))
            generation["min_new_tokens"] = None
        on_status = self.on_status or (lambda text: None)
        most = generation.get("max_new_tokens") or model.generation_config.max_new_tokens
        what = "a paper" if len(mask) == 1 else f"{len(mask)} papers"
        steps.append(StepCounter(lambda done: on_status(f"Summarising {what}: token {done} of at most {most}")))
        try:
            on_status(f"Reading {what}")
            states = model.encode(**batch["inputs"])
            written = model.decode(states, mask, logits_processor=steps, **generation)
        finally:
            on_status("")
        return {**batch, "model": model, "states": states, "written": written}

    def postprocess(self, batch: dict[str, Any], explain: bool = False, **generation: Any) -> list[SummaryResult]:
        config, results = self.model.config, []
        for example, states, row in zip(batch["examples"], batch["states"], batch["written"], strict=True):
            text = self.processor.tokenizer.decode(row, skip_special_tokens=True).strip()
            if config.whole_sentences:
                text = whole_sentences(text, is_cut=config.text_config.eos_token_id not in row[1:].tolist())
            if explain:
                _explain(batch["model"], example, states[: example.num_tokens], row[row != self.processor.pad_token_id])
            results.append(self._written(example, text))
        return results


def _result(example: PaperExample, sentences: list[SummarySentence], text: str | None = None) -> SummaryResult:
    text = " ".join(sentence["text"] for sentence in sentences) if text is None else text
    result: SummaryResult = {
        "summary_text": text,
        "sentences": sentences,
        "unsupported": unsupported(text, text_of(example.record)),
        "sections": example.sections,
    }
    if example.title_truncated:
        result["title_truncated"] = example.title_truncated
    return result


def whole_sentences(text: str, is_cut: bool) -> str:
    """Each sentence once. Of a text that was cut short, an unfinished last one goes, unless it is the only one."""
    sentences = [text[start:end] for start, end in sentence_spans(text)]
    if is_cut and sentences[1:] and not re.search(r"[^\d][.!?]$", text):
        sentences.pop()
    return " ".join(dict.fromkeys(sentences))


def _explain(model: Any, example: PaperExample, states: Tensor, written: Tensor) -> None:
    attention = model.source_attention(states, written).cpu()
    for section, (start, end) in zip(example.sections, example.spans, strict=True):
        section["attention"] = float(attention[start:end].sum())
    if model.role_head is not None:
        guesses = model.role_head(states[[start for start, _ in example.spans]]).argmax(-1).tolist()
        for section, guess in zip(example.sections, guesses, strict=True):
            if section["tokens_read"]:
                section["predicted_role"] = model.config.roles[guess]
