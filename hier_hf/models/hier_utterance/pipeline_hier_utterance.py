"""The `conversation-classification` pipeline, and labelling a live conversation one utterance at a time."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from typing_extensions import TypedDict

from ..common.classification import Decision, apply_threshold_and_top_k, check_threshold_and_top_k, classify
from ..common.conversations import is_notice, speaker_of
from ..common.errors import InputError
from ..common.named_categories import Categories, CategorisingPipeline, NameMatcher
from ..common.records import Record
from ..common.tensors import causal_start
from .tickets import read_ticket


class AttentionRow(TypedDict):
    """One utterance's attention to the turns from `start` on."""

    start: int
    weights: list[float]


class Explanation(TypedDict, total=False):
    pooling_weights: list[float]
    attention: list[AttentionRow]


class WindowResult(Decision, Explanation):
    start: int
    end: int


class ConversationResult(Explanation, total=False):
    """By the model's layout, it has the keys of a `Decision`, or `messages`, or `windows`.

    Where the model has outcomes, it has those of a `Ticket` too.
    """

    label: Any
    score: float
    scores: dict[str, float]
    messages: list[Decision]
    windows: list[WindowResult]


class ConversationStream:
    """Holds the vectors of the last window of turns, so neither time nor memory grows with the conversation."""

    def __init__(self, model: Any, processor: Any, threshold: float | None = None, top_k: int | None = None) -> None:
        config = model.config
        if not (config.causal or config.layout == "window" or config.sequence_model == "none"):
            raise InputError("this model reads later turns too, so it cannot stream. Train one with causal=true.")
        self._model, self._processor = model, processor
        self._limits = threshold, top_k
        size = config.window_size if config.layout == "window" else config.context_turns
        self._vectors: deque[Tensor] = deque(maxlen=size)
        self._speakers: deque[str | None] = deque(maxlen=size)
        self._turns = 0
        # For the conversation layout: the pooled vector so far, and the logarithm of its softmax's denominator.
        self._pooled: tuple[Tensor, Tensor] | None = None

    @torch.inference_mode()
    def add(self, message: Any) -> Record:
        """Take a string or a message record, and give `label`, `score` and `scores`; a list of labels has no `score`.

        They are what the pipeline gives for the conversation so far: for its last utterance, its last window, or the
        whole of it.
        """
        model, config = self._model, self._model.config
        if isinstance(message, dict):
            message = {key: value for key, value in message.items() if not key.endswith("links")}
        [example] = self._processor.encode([self._processor.check([message])])
        inputs = {key: value.to(model.device) for key, value in self._processor.collate([example]).items()}
        self._vectors.append(model.encode_utterances(inputs["input_ids"], inputs["utterance_lengths"])[0])
        self._speakers.append(speaker_of(example.record["messages"][0]))

        state = self._pool(self._read_window())
        [decided] = classify(model.classify(state)[None], config)
        if config.layout == "utterance":
            _unlabel_notice(example.record["messages"][0], decided)
        result = apply_threshold_and_top_k(decided, *self._limits)
        if example.truncated:
            result["truncated"] = [{**example.truncated[0], "index": self._turns}]
        self._turns += 1
        return result

    def _read_window(self) -> Tensor:
        """The states, (turns, width), of the window that the newest utterance belongs to."""
        config, count = self._model.config, len(self._vectors)
        if config.layout != "window":
            count = self._turns + 1 - causal_start(self._turns, config.context_turns)
        vectors, names = torch.stack(list(self._vectors)[-count:]), list(self._speakers)[-count:]
        speaker_ids = torch.tensor([[names.index(name) for name in names]], device=vectors.device)
        return self._model.read_windows(vectors[None], speaker_ids, speaker_ids >= 0)[0][0]

    def _pool(self, states: Tensor) -> Tensor:
        layout = self._model.config.layout
        if layout == "utterance":
            return states[-1]
        pooling = self._model.attention_pooling
        if layout == "window":
            return pooling(states, states.new_ones(len(states), dtype=torch.bool))[0]
        pooled, total = newest, score = states[-1].float(), pooling.score(states[-1]).float()
        if self._pooled is not None:
            total = torch.logaddexp(self._pooled[1], score)
            pooled = torch.lerp(self._pooled[0], newest, (score - total).exp())
        self._pooled = pooled, total
        return pooled.to(states.dtype)


class ConversationClassificationPipeline(CategorisingPipeline):
    """Gives, by the model's layout, `label`, `score` and `scores`; `messages`, with those for each utterance; or
    `windows`, with those and `start` and `end` for each window. `truncated` lists the utterances that were cut.

    A model with `outcomes` also gives the ticket: `reason`, `category`, `outcome`, `upset` and `evidence`. The
    `category` is the one of `categories=[names]` that fits the reason, and otherwise None.

    `explain=True` adds `pooling_weights`, one for each utterance that was pooled, and `attention`: for each utterance,
    its `weights` over the turns from `start` on. In the window layout, each window has its own.
    """

    task_name = "conversation-classification"

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        if options.get("categories") is not None and not self.model.config.outcomes:
            raise InputError("categories are for the reasons of tickets, and this model gives none. Leave it out.")
        return super()._sanitize_parameters(**options)

    @cached_property
    def _matcher(self) -> NameMatcher:
        return NameMatcher(self.theme_space)

    def stream(self, threshold: float | None = None, top_k: int | None = None) -> ConversationStream:
        """Start a live conversation. Its `add` takes one utterance and gives the label."""
        check_threshold_and_top_k(threshold, top_k)
        return ConversationStream(self.model, self.processor, threshold, top_k)

    def postprocess(
        self, batch: dict[str, Any], explain: bool = False, categories: Categories | None = None
    ) -> list[ConversationResult]:
        config, outputs = self.model.config, batch["outputs"]
        logits = outputs.logits.cpu()
        weights = outputs.pooling_weights.cpu() if explain and "pooling_weights" in outputs else None
        attentions = outputs.attentions.cpu() if explain and "attentions" in outputs else None

        results = []
        for row, example in enumerate(batch["examples"]):
            turns = len(example.utterances)
            windows = config.windows(turns)
            decisions = classify(logits[row].view(-1, config.num_labels), config)
            result: ConversationResult
            if config.layout == "window":
                result = {"windows": []}
                for slot, (start, end, _, _) in enumerate(windows):
                    entry: WindowResult = {"start": start, "end": end, **decisions[slot]}
                    if weights is not None:
                        entry["pooling_weights"] = weights[row, slot, : end - start].tolist()
                    if attentions is not None:
                        entry["attention"] = _attention_rows(attentions[row, slot], start, end, range(start, end))
                    result["windows"].append(entry)
            else:
                result = {**decisions[0]} if config.layout == "conversation" else {"messages": decisions[:turns]}
                for message, decided in zip(example.record["messages"], result.get("messages", []), strict=False):
                    _unlabel_notice(message, decided)
                if weights is not None:
                    result["pooling_weights"] = weights[row, :turns].tolist()
                if attentions is not None:
                    result["attention"] = [
                        entry
                        for matrix, (start, end, first, last) in zip(attentions[row], windows, strict=False)
                        for entry in _attention_rows(matrix, start, end, range(first, last))
                    ]
            if config.outcomes:
                result |= read_ticket(example.record["messages"], result["messages"], outputs, row, config)
            results.append(result)
        if categories:
            self._categorise(results, categories)
        return results

    def _categorise(self, tickets: Sequence[Any], categories: Categories) -> None:
        if tickets := [ticket for ticket in tickets if ticket["reason"]]:
            vectors = self.theme_space.embed([ticket["reason"] for ticket in tickets])
            for ticket, name in zip(tickets, self._matcher.choose(vectors, categories), strict=True):
                ticket["category"] = name


def _unlabel_notice(message: Mapping[str, Any], decided: Any) -> None:
    """One that someone has labelled is a turn like any other."""
    if not is_notice(message) or "label" in message:
        return
    if isinstance(decided["label"], list):  # A threshold chooses labels from the scores again.
        decided |= {"label": [], "scores": dict.fromkeys(decided["scores"], 0.0)}
    else:
        decided["label"] = None


def _attention_rows(matrix: Tensor, start: int, end: int, turns: Iterable[int]) -> list[AttentionRow]:
    """The attention of `turns` within the window from `start` to `end`."""
    return [{"start": start, "weights": matrix[turn - start, : end - start].tolist()} for turn in turns]
