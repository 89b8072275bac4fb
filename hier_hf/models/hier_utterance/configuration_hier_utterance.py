"""Settings of the hierarchical utterance transformer."""

from dataclasses import field
from typing import Literal

from ..common.base_config import HierConfig
from ..common.conversations import MAX_MESSAGES
from ..common.errors import InputError, check_range
from ..common.tensors import Window, causal_windows, centred_windows, sliding_windows


class HierUtteranceConfig(HierConfig):
    """Configuration of `HierUtteranceModel`.

    Args:
        layout: One label for the "conversation", for each "utterance", or for each sliding "window".
        problem_type: Whether each of those has one label, or any number.
        causal: Whether an utterance sees past turns only. A causal model can stream.
        sequence_model: "transformer", or a baseline: "lstm", or "none" for the encoder alone.
        pooling: An utterance's vector is the state of its first token ("cls") or the "mean" of its states.
        width: The width above the backbone, to which its vectors are projected; the backbone's own by default.
        num_layers: The transformer's layers.
        num_heads: The heads of each.
        feedforward_width: The inner width of each.
        distance_bias: Whether each head adds to its attention a learned bias by distance in turns.
        lstm_layers: The LSTM's layers. It is bidirectional unless `causal`.
        speakers: What the model knows of speakers: their "order" of appearance, whether the speaker changed
            ("change"), "both", or "none". It never sees their names.
        max_speakers: Speakers who appear after this many share the last one's embedding.
        context_turns: The most utterances read at once. A longer conversation is read in overlapping windows.
        window_size: The utterances in a window, in the "window" layout.
        window_stride: The step from one such window to the next.
        utterance_tokens: The most tokens read of an utterance, special ones included. Results list what was cut.
        outcomes: The ways in which a conversation can end. With these, a model that labels each utterance also sums up
            the conversation as a ticket.
        outcome_temperature: As `score_temperature`, for the outcomes.
        ticket_loss_weight: The weight of the loss terms of the outcome and the reason.
        topic_encoder: The sentence encoder that puts reasons into categories; MiniLM-L6 is fetched if none is named.
        max_messages: A longer conversation is refused.
    """

    model_type = "hier_utterance"
    keys_to_ignore_at_inference = ["loss_terms", "pooling_weights", "attentions", "outcome_logits", "reason_logits"]
    inherited_settings = ("problem_type",)

    layout: Literal["conversation", "utterance", "window"] = "conversation"
    problem_type: Literal["single_label_classification", "multi_label_classification"] | None = None
    causal: bool = False
    sequence_model: Literal["transformer", "lstm", "none"] = "transformer"
    pooling: Literal["cls", "mean"] = "cls"
    width: int | None = None
    num_layers: int = 4
    num_heads: int = 8
    feedforward_width: int = 2048
    distance_bias: bool = True
    lstm_layers: int = 2
    speakers: Literal["both", "order", "change", "none"] = "both"
    max_speakers: int = 8
    context_turns: int = 64
    window_size: int = 10
    window_stride: int = 5
    utterance_tokens: int = 128
    outcomes: list[str] = field(default_factory=list)
    outcome_temperature: float = 1.0
    ticket_loss_weight: float = 0.04
    topic_encoder: str | None = None
    max_messages: int = MAX_MESSAGES

    def __post_init__(self, **kwargs: object) -> None:
        super().__post_init__(**kwargs)
        self.utterance_tokens = self.within_backbone(self.utterance_tokens)

    @property
    def sequence_width(self) -> int:
        return self.width or self.text_config.hidden_size

    @property
    def auxiliary_model_ids(self) -> list[str]:
        return [self.topic_encoder] if self.topic_encoder else []

    def windows(self, turns: int) -> list[Window]:
        """The windows in which a conversation of `turns` utterances is read."""
        if self.layout == "window":
            return sliding_windows(turns, self.window_size, self.window_stride)
        return (causal_windows if self.causal else centred_windows)(turns, self.context_turns)

    def check(self) -> None:
        super().check()
        check_range(self, "num_layers", "num_heads", "feedforward_width", "lstm_layers", "max_speakers", low=1)
        check_range(self, "context_turns", "window_size", "max_messages", low=1)
        check_range(self, "window_stride", low=1, high=self.window_size)
        check_range(self, "width", "utterance_tokens", low=4)
        check_range(self, "outcome_temperature", low=0.001)
        if self.outcomes and self.layout != "utterance":
            raise InputError(f'outcomes need the layout "utterance", and this is "{self.layout}". Leave them out.')
