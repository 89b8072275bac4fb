"""What runs over a window of utterance vectors.

Each takes vectors (windows, turns, width), speaker ids and a mask of real turns (windows, turns). It gives new
vectors, and the attention between turns (windows, turns, turns) if it has any.
"""

import torch
from torch import Tensor, nn
from transformers import initialization

from ..common.errors import InputError, check_heads
from ..common.tensors import masked_softmax
from .configuration_hier_utterance import HierUtteranceConfig

_FARTHEST_DISTANCE = 16
# Positions and speakers start at about a fifth of the size of an utterance's normalised vector. Unscaled, sinusoids
# would rival it, and embeddings drawn with a deviation of 0.02 would be lost in it.
_POSITION_SCALE = 0.3
_SPEAKER_SCALE = 10.0


class SpeakerEmbeddings(nn.Module):
    """Who speaks, by order of appearance in the window and by change of turn, so that any names work."""

    def __init__(self, config: HierUtteranceConfig) -> None:
        super().__init__()
        width = config.sequence_width
        self.order = nn.Embedding(config.max_speakers, width) if config.speakers in ("order", "both") else None
        self.change = nn.Embedding(2, width) if config.speakers in ("change", "both") else None

    def forward(self, vectors: Tensor, speaker_ids: Tensor) -> Tensor:
        if self.order is not None:
            first_turn = (speaker_ids[:, :, None] == speaker_ids[:, None, :]).byte().argmax(-1)
            is_new = first_turn == torch.arange(first_turn.shape[1], device=first_turn.device)
            order = (is_new.cumsum(1) - 1).gather(1, first_turn)
            vectors = vectors + _SPEAKER_SCALE * self.order(order.clamp(max=self.order.num_embeddings - 1))
        if self.change is not None:
            changed = speaker_ids.diff(dim=1, prepend=speaker_ids[:, :1]) != 0
            vectors = vectors + _SPEAKER_SCALE * self.change(changed.long())
        return vectors


class DistanceBias(nn.Module):
    """A learned bias for each head and distance. Heads start out looking at the turn before or after, some sharply."""

    def __init__(self, num_heads: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.empty(num_heads, 2 * _FARTHEST_DISTANCE + 1))

    def initialize_own_parameters(self) -> None:
        heads = torch.arange(len(self.table))[:, None]
        distances = torch.arange(-_FARTHEST_DISTANCE, _FARTHEST_DISTANCE + 1)
        initialization.copy_(self.table, -(distances - (heads % 2 * 2 - 1)).abs() * 3.0 ** (1 - heads // 2))

    def forward(self, turns: int) -> Tensor:
        positions = torch.arange(turns, device=self.table.device)
        distances = (positions[None, :] - positions[:, None]).clamp(-_FARTHEST_DISTANCE, _FARTHEST_DISTANCE)
        return self.table[:, distances + _FARTHEST_DISTANCE]


class TransformerLayer(nn.Module):
    """A pre-norm layer that gives its attention too, averaged over heads; torch's own layer keeps that to itself."""

    def __init__(self, config: HierUtteranceConfig) -> None:
        super().__init__()
        width, inner = config.sequence_width, config.feedforward_width
        check_heads("num_heads", config.num_heads, width)
        self.num_heads = config.num_heads
        self.attention_norm = nn.LayerNorm(width)
        self.query_key_value = nn.Linear(width, 3 * width)
        self.attention_output = nn.Linear(width, width)
        self.feedforward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, inner), nn.GELU(), nn.Linear(inner, width)
        )
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, states: Tensor, visible: Tensor, bias: Tensor | float) -> tuple[Tensor, Tensor]:
        projected = self.query_key_value(self.attention_norm(states))
        queries, keys, values = projected.unflatten(-1, (3, self.num_heads, -1)).permute(2, 0, 3, 1, 4)
        attention = masked_softmax(queries @ keys.mT / keys.shape[-1] ** 0.5 + bias, visible)
        attended = (self.dropout(attention).to(values.dtype) @ values).transpose(1, 2).flatten(2)
        states = states + self.dropout(self.attention_output(attended))
        return states + self.dropout(self.feedforward(states)), attention.mean(1)


class UtteranceTransformer(nn.Module):
    """Positions and speakers are added, and transformer layers follow. The attention is the mean over layers."""

    def __init__(self, config: HierUtteranceConfig) -> None:
        super().__init__()
        self.causal = config.causal
        self.speakers = SpeakerEmbeddings(config)
        self.distance_bias = DistanceBias(config.num_heads) if config.distance_bias else None
        self.layers = nn.ModuleList(TransformerLayer(config) for _ in range(config.num_layers))
        self.norm = nn.LayerNorm(config.sequence_width)

    def forward(self, vectors: Tensor, speaker_ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor | None]:
        turns = vectors.shape[1]
        states = self.speakers(vectors, speaker_ids) + _POSITION_SCALE * sinusoids(vectors)
        visible = mask[:, None, None, :].expand(-1, 1, turns, -1)
        visible = visible.tril() if self.causal else visible
        bias = 0.0 if self.distance_bias is None else self.distance_bias(turns)
        attentions = []
        for layer in self.layers:
            states, attention = layer(states, visible, bias)
            attentions.append(attention)
        return self.norm(states), torch.stack(attentions).mean(0)


class UtteranceLSTM(nn.Module):
    """The recurrent baseline. Like the transformer, it adds to the utterance's own vector, for a fair contest."""

    def __init__(self, config: HierUtteranceConfig) -> None:
        super().__init__()
        width, directions = config.sequence_width, 1 if config.causal else 2
        if width % directions:
            raise InputError(f"width cannot be {width}. A bidirectional LSTM needs an even one.")
        self.speakers = SpeakerEmbeddings(config)
        self.lstm = nn.LSTM(
            width,
            width // directions,
            config.lstm_layers,
            batch_first=True,
            dropout=config.dropout if config.lstm_layers > 1 else 0.0,
            bidirectional=not config.causal,
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, vectors: Tensor, speaker_ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor | None]:
        vectors = self.speakers(vectors, speaker_ids)
        packed = nn.utils.rnn.pack_padded_sequence(vectors, mask.sum(1).cpu(), batch_first=True, enforce_sorted=False)
        states, _ = nn.utils.rnn.pad_packed_sequence(self.lstm(packed)[0], batch_first=True, total_length=mask.shape[1])
        return self.norm(vectors + states), None


class NoSequenceModel(nn.Module):
    """The encoder alone: no turn knows of another, of its position or of its speaker."""

    def __init__(self, config: HierUtteranceConfig) -> None:
        super().__init__()

    def forward(self, vectors: Tensor, speaker_ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor | None]:
        return vectors, None


SEQUENCE_MODELS = {"transformer": UtteranceTransformer, "lstm": UtteranceLSTM, "none": NoSequenceModel}


def sinusoids(vectors: Tensor) -> Tensor:
    """The positional encoding, (turns, width), for `vectors` (..., turns, width)."""
    turns, width = vectors.shape[-2:]
    rates = 10_000 ** (-torch.arange(0, width, 2, device=vectors.device) / width)
    angles = torch.arange(turns, device=vectors.device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :width].to(vectors.dtype)
