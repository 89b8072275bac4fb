"""The `paper-summarization` pipeline."""

from typing import Any

from torch import Tensor

from ..common.base_pipeline import HierPipeline
from ..common.records import Record
from .processing_section_led import PaperExample

_GENERATION_OPTIONS = ("num_beams", "max_new_tokens", "min_new_tokens", "length_penalty", "no_repeat_ngram_size")


class PaperSummarizationPipeline(HierPipeline):
    """Gives `summary_text`, and `sections`: for each, its `heading` and `role`, its `tokens`, and the `tokens_read`.

    `explain=True` adds to each section its share of the decoder's `attention` while it wrote the summary, over layers,
    heads and steps, and with a role loss, the `predicted_role`. The other options are those of `generate`.
    """

    task_name = "paper-summarization"
    options = ("explain", *_GENERATION_OPTIONS)

    def _forward(self, batch: dict[str, Any], explain: bool = False, **generation: Any) -> dict[str, Any]:
        states = self.model.encode(**batch["inputs"])
        return {
            **batch,
            "states": states,
            "written": self.model.decode(states, batch["inputs"]["attention_mask"], **generation),
        }

    def postprocess(self, batch: dict[str, Any], explain: bool = False, **generation: Any) -> list[Record]:
        texts = self.processor.tokenizer.batch_decode(batch["written"], skip_special_tokens=True)
        results = []
        for example, text, states, written in zip(
            batch["examples"], texts, batch["states"], batch["written"], strict=True
        ):
            if explain:
                self._explain(example, states[: example.num_tokens], written)
            result = {"summary_text": text.strip(), "sections": example.sections}
            results.append(
                {**result, "title_truncated": example.title_truncated} if example.title_truncated else result
            )
        return results

    def _explain(self, example: PaperExample, states: Tensor, written: Tensor) -> None:
        attention = self.model.source_attention(states, written[written != self.processor.pad_token_id]).cpu()
        for section, (start, end) in zip(example.sections, example.spans, strict=True):
            section["attention"] = float(attention[start:end].sum())
        if self.model.role_head is not None:
            guesses = self.model.role_head(states[[start for start, _ in example.spans]]).argmax(-1).tolist()
            for section, guess in zip(example.sections, guesses, strict=True):
                section |= {"predicted_role": self.model.config.roles[guess]} if section["tokens_read"] else {}
