"""What the three document models share: the levels from tokens to sentences, to paragraphs, to one vector."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel, initialization

from ..common.base_model import HierModel
from ..common.errors import InputError, check_heads
from ..common.packing import encode_passes
from ..common.tensors import mask_of_lengths, positions_in_runs, segment_mean, spread
from .configuration_hier_document import HierDocumentConfig

# Adam moves a weight by about the learning rate a step. These few have to go much further than those of a matrix.
_GATE_PACE, _PLACE_PACE = 3.0, 30.0
_PLACES = 9
_MOST_LOG_WEIGHT = 4.0

_LEVELS = ("token", "sentence", "paragraph", "document")
_HIERARCHY = ("gates.", "salience.", *(f"{level}_{part}." for level in _LEVELS for part in ("positions", "level")))


class KaimingLinear(nn.Linear):
    def initialize_own_parameters(self) -> None:
        initialization.kaiming_normal_(self.weight, mode="fan_out", nonlinearity="relu")
        initialization.zeros_(self.bias)


class Positions(nn.Embedding):
    """Learned positions. Places beyond the table share its last row, so no input is too long."""

    def forward(self, places: Tensor) -> Tensor:
        return super().forward(places.clamp(max=self.num_embeddings - 1))


class Projection(nn.Sequential):
    """What follows the mean at every level."""

    def __init__(self, inputs: int, inner: int, outputs: int) -> None:
        super().__init__(KaimingLinear(inputs, inner), nn.LayerNorm(inner), nn.ReLU(), KaimingLinear(inner, outputs))


class Gate(nn.Module):
    """Adds a layer's output to its input, at a learned strength that starts at zero."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.strength = nn.Parameter(torch.zeros(width))

    def initialize_own_parameters(self) -> None:
        initialization.zeros_(self.strength)

    def forward(self, given: Tensor, made: Tensor) -> Tensor:
        return given + _GATE_PACE * self.strength * made


class Salience(nn.Module):
    """How many times its tokens a sentence counts, by what it says and by where it stands. That starts at 1."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.of_content = nn.Parameter(torch.zeros(width))
        self.of_place = nn.Parameter(torch.zeros(2, _PLACES))

    def initialize_own_parameters(self) -> None:
        initialization.zeros_(self.of_content)
        initialization.zeros_(self.of_place)

    def forward(self, sentences: Tensor, mask: Tensor) -> Tensor:
        """(batch, sentences). Places count from both ends of the row, in steps that double."""
        ranks = mask.cumsum(1)
        from_start, from_end = (
            places.clamp(min=1).float().log2().long().clamp(max=_PLACES - 1)
            for places in (ranks, ranks[:, -1:] - ranks + 1)
        )
        logits = _PLACE_PACE * (self.of_place[0, from_start] + self.of_place[1, from_end]).float()
        logits = logits + _GATE_PACE * (nn.functional.rms_norm(sentences, sentences.shape[-1:]) @ self.of_content)
        return (_MOST_LOG_WEIGHT * (logits / _MOST_LOG_WEIGHT).tanh()).exp()


class Centring(nn.Module):
    """Takes off the mean of all the vectors that training has seen, and scales what is left to a size of 1.

    Most encoders give all texts nearly the same mean state, and a head above a frozen one cannot learn from that.
    """

    totals: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("totals", torch.zeros(width + 2))  # The means of each number and of squares, and a count.

    def initialize_own_parameters(self) -> None:
        initialization.zeros_(self.totals)

    def forward(self, vectors: Tensor) -> Tensor:
        if self.training:
            seen = vectors.detach().float()
            share = len(seen) / (count := self.totals[-1:] + len(seen))
            mean = self.totals[:-2].lerp(seen.mean(0), share)
            self.totals = torch.cat([mean, self.totals[-2:-1].lerp((seen - mean).square().mean(), share), count])
        mean, variance = self.totals[:-2], self.totals[-2]
        return ((vectors - mean) * variance.where(variance > 0, 1).rsqrt()).to(vectors.dtype)


class Level(nn.Module):
    """Sentences or paragraphs: each is projected from the mean of its parts, and then attends to all the others."""

    def __init__(self, config: HierDocumentConfig, num_positions: int) -> None:
        super().__init__()
        outer = config.text_config.hidden_size
        width = config.level_width or outer
        self.num_heads = config.num_heads or max(1, config.text_config.num_attention_heads * width // outer)
        check_heads("num_heads", self.num_heads, width)
        self.projection = Projection(outer, width // 2, width)
        self.positions = Positions(num_positions, width)
        self.query_key_value = nn.Linear(width, 3 * width)
        self.attention_output = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)
        self.widen = nn.Linear(width, outer) if config.level_width else nn.Identity()
        self.dropout = nn.Dropout(config.dropout)
        self.drops_attention = config.gated_levels

    def forward(self, means: Tensor, places: Tensor, mask: Tensor, outer_positions: Tensor | float = 0.0) -> Tensor:
        """New vectors for `means` (batch, items, width), which stand at `places` and are real where `mask` holds."""
        states = self.dropout(self.projection(means) + self.positions(places) + outer_positions)
        projected = self.query_key_value(states).unflatten(-1, (3, self.num_heads, -1))
        queries, keys, values = projected.permute(2, 0, 3, 1, 4)
        dropped = self.dropout.p * (self.training and self.drops_attention)
        attended = nn.functional.scaled_dot_product_attention(queries, keys, values, mask[:, None, None, :], dropped)
        return self.widen(self.norm(states + self.dropout(self.attention_output(attended.transpose(1, 2).flatten(2)))))


class Levels(NamedTuple):
    """`sentences` and `paragraphs` are both (batch, sentences, width): each sentence's vector, and its paragraph's."""

    sentences: Tensor
    paragraphs: Tensor
    document: Tensor


class HierDocumentPreTrainedModel(HierModel):
    """The encoder and the levels, without a head.

    The inputs of every subclass:
        input_ids: (batch, tokens): each row's windows end to end, each with its special tokens.
        window_lengths: (batch, windows), in tokens. 0 pads.
        sentence_ids: (batch, tokens): each token's sentence, counting up from 0; -1 for a token of none.
        paragraph_ids: (batch, sentences): each sentence's paragraph. -1 pads.
        document_ids: (batch, paragraphs): each paragraph's document. -1 pads.
    """

    config: HierDocumentConfig
    config_class = HierDocumentConfig
    parameter_groups = ("backbone", "hierarchy", "head")
    has_baselines = False
    reads_first_token = False

    def __init__(self, config: HierDocumentConfig, backbone: PreTrainedModel | None = None) -> None:
        super().__init__(config, backbone)
        if not self.has_baselines and (config.aggregation != "hierarchy" or config.first_tokens):
            raise InputError("aggregation and first_tokens are baselines of classification alone. Leave them out.")
        self.width = config.text_config.hidden_size
        self.dropout = nn.Dropout(config.dropout)
        if config.aggregation == "hierarchy":
            self.token_positions = Positions(config.token_positions, self.width)
            self.sentence_level = Level(config, config.sentence_positions)
            self.paragraph_level = Level(config, config.paragraph_positions)
            self.document_positions = Positions(config.document_positions, inner := config.level_width or self.width)
            self.document_level = Projection(self.width, inner // 2, self.width)
            if config.gated_levels:
                self.gates = nn.ModuleDict({level: Gate(self.width) for level in _LEVELS})
                self.salience = Salience(self.width)

    def parameter_group(self, name: str) -> str:
        return "hierarchy" if name.startswith(_HIERARCHY) else super().parameter_group(name)

    def read_windows(
        self,
        input_ids: Tensor,
        window_lengths: Tensor,
        sentence_ids: Tensor,
        num_sentences: int,
        token_type_ids: Tensor | None = None,
        keep_tokens: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The mean of each sentence's tokens, (batch, sentences, width), and if asked, (batch, tokens, width) states.

        Each pass through the encoder is added up at once, so that otherwise no token's state outlives it.
        """
        is_token = mask_of_lengths(window_lengths.sum(1), input_ids.shape[1])
        slots = len(input_ids) * num_sentences
        owners = _across_batch(sentence_ids, num_sentences).masked_fill(sentence_ids < 0, slots)[is_token]
        positions = places_in_groups(sentence_ids, num_sentences)[is_token]
        types = None if token_type_ids is None else token_type_ids[is_token]
        lengths, budget = window_lengths[window_lengths > 0], self.config.tokens_per_pass

        totals, kept = torch.zeros(slots + 1, self.width, device=input_ids.device), []
        for _, places, states in encode_passes(self.backbone, input_ids[is_token], lengths, budget, types):
            if keep_tokens:
                kept.append((places, states))
            if self.config.aggregation == "hierarchy":
                # In a plain sum, the positions would add up to the sentence's length and tell nothing else.
                states = self._joined(
                    "token", states, nn.functional.gelu(states + self.token_positions(positions[places]))
                )
            totals.index_add_(0, owners[places], states.float())
        means = totals / owners.bincount(minlength=slots + 1).clamp(min=1)[:, None]
        means = means[:-1].view(len(input_ids), num_sentences, -1).to(self.dtype)
        if not keep_tokens:
            return means, None
        all_places, all_states = map(torch.cat, zip(*kept, strict=True))
        return means, spread(all_states[all_places.argsort()], is_token)

    def read_levels(
        self, sentence_means: Tensor, paragraph_ids: Tensor, document_ids: Tensor, sentence_ids: Tensor
    ) -> Levels:
        """From the means of `read_windows` up through the three levels.

        Gated levels weigh each sentence by its tokens times its salience, and each paragraph by its sentences.
        """
        is_sentence, is_paragraph = paragraph_ids >= 0, document_ids >= 0
        num_paragraphs = document_ids.shape[1]
        places = places_in_groups(paragraph_ids, num_paragraphs)
        sentences = self._joined("sentence", sentence_means, self.sentence_level(sentence_means, places, is_sentence))

        sentence_sizes = paragraph_sizes = None
        if self.config.gated_levels:
            sentence_sizes = group_sizes(sentence_ids, paragraph_ids.shape[1]) * self.salience(sentences, is_sentence)
            paragraph_sizes = group_sizes(paragraph_ids, num_paragraphs, sentence_sizes)

        means = group_means(sentences, paragraph_ids, num_paragraphs, sentence_sizes)
        places = places_in_groups(document_ids, num_paragraphs)
        positions = self.document_positions(document_ids.clamp(min=0))
        paragraphs = self._joined("paragraph", means, self.paragraph_level(means, places, is_paragraph, positions))
        mean = mean_of_rows(paragraphs, is_paragraph, paragraph_sizes)
        document = self._joined("document", mean, self.document_level(mean))
        return Levels(sentences, of_members(paragraphs, paragraph_ids), document)

    def _joined(self, level: str, given: Tensor, made: Tensor) -> Tensor:
        """What a level passes on, of what it was given and what it made of that."""
        return self.gates[level](given, made) if self.config.gated_levels else made


def group_sizes(group_ids: Tensor, num_groups: int, sizes: Tensor | None = None) -> Tensor:
    """The number of items in each group of each row, or the sum of their `sizes`: (batch, groups)."""
    sizes = torch.ones_like(group_ids) if sizes is None else sizes
    return sizes.new_zeros(len(group_ids), num_groups + 1).scatter_add(1, group_ids + 1, sizes)[:, 1:]


def group_means(values: Tensor, group_ids: Tensor, num_groups: int, sizes: Tensor | None = None) -> Tensor:
    """The mean of `values` (batch, items, width) in each group of each row: (batch, groups, width).

    With `sizes` (batch, items), each item weighs as much as its size.
    """
    if sizes is not None:
        counts, totals = group_sizes(group_ids, num_groups), group_sizes(group_ids, num_groups, sizes)
        weights = sizes * (counts / totals.where(totals > 0, 1)).gather(1, group_ids.clamp(min=0))
        values = values * weights[..., None].to(values)
    is_member = group_ids >= 0
    means = segment_mean(values[is_member], _across_batch(group_ids, num_groups)[is_member], len(values) * num_groups)
    return means.view(len(values), num_groups, -1)


def mean_of_rows(values: Tensor, mask: Tensor, sizes: Tensor | None = None) -> Tensor:
    """The mean of `values` (batch, items, width) where `mask` holds: (batch, width)."""
    return group_means(values, mask.long() - 1, 1, sizes)[:, 0]


def places_in_groups(group_ids: Tensor, num_groups: int) -> Tensor:
    """Each item's place in its group, (batch, items). An item of no group gets 0."""
    is_member = group_ids >= 0
    return spread(positions_in_runs(_across_batch(group_ids, num_groups)[is_member].bincount())[1], is_member)


def of_members(values: Tensor, group_ids: Tensor) -> Tensor:
    """For each item, the row of `values` (batch, groups, width) that is its group's: (batch, items, width)."""
    return values.gather(1, group_ids.clamp(min=0)[..., None].expand(-1, -1, values.shape[-1]))


def _across_batch(group_ids: Tensor, num_groups: int) -> Tensor:
    return group_ids + num_groups * torch.arange(len(group_ids), device=group_ids.device)[:, None]
