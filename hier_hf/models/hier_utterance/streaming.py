"""Labelling a live conversation, one utterance at a time."""

from collections import deque
from typing import Any

import torch
from torch import Tensor

from ..common.conversations import speaker_of
from ..common.decisions import classify, narrowed
from ..common.errors import InputError
from ..common.records import Record
from ..common.windows import causal_start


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
        [result] = narrowed(classify(model.classify(state)[None], config), *self._limits)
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
