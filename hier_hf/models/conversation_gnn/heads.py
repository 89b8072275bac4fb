"""The heads that score pairs of messages, and the one that finds a pronoun's antecedent."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..common.padding import positions_in_runs, spread
from .configuration_conversation_gnn import ConversationGNNConfig
from .pair_features import NUM_PAIR_FEATURES
from .turns import Kind

HEADS = ("links", "references")
# An antecedent starts at most this many tokens before its pronoun, and is at most this long.
REACH, SPAN_TOKENS = 384, 12
IMPOSSIBLE = -1e4
_REFERENCE_WIDTH = 64
# At full size, the 257 inputs from the text are noise that drowns the pair features until the text is understood.
_TEXT_SCALE = 0.15


class RelevanceScorer(nn.Module):
    """An MLP on the dot product, absolute difference and product of two messages, and their pair features."""

    def __init__(self, config: ConversationGNNConfig) -> None:
        super().__init__()
        self.uses_features = config.pair_features
        inputs = (2 * config.message_width + 1) * config.reads_text + NUM_PAIR_FEATURES * config.pair_features
        self.mlp = nn.Sequential(
            nn.Linear(inputs, 128), nn.GELU(), nn.Linear(128, 64), nn.GELU(), nn.Linear(64, 1, bias=False)
        )

    def initialize_layers(self) -> None:
        """At a deviation of 0.02, three layers in a row would pass on next to nothing."""
        for layer in self.mlp:
            if isinstance(layer, nn.Linear):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")

    def forward(self, messages: Tensor | None, features: Tensor, candidates: Tensor) -> Tensor:
        """Logits for the band `candidates` (new messages, window + 1). `messages` ends with the new ones."""
        parts = [features[candidates].to(cast(nn.Linear, self.mlp[0]).weight.dtype)] if self.uses_features else []
        if messages is not None:
            rows, distances = candidates.nonzero().to(messages.device).unbind(1)
            rows = rows + len(messages) - len(candidates)
            later, earlier = messages.index_select(0, rows), messages.index_select(0, rows - distances)
            product = _TEXT_SCALE * later * earlier
            parts = [product.mean(-1, keepdim=True), _TEXT_SCALE * (later - earlier).abs(), product, *parts]
        logits = self.mlp(torch.cat(parts, dim=-1)).squeeze(-1).float()
        return spread(logits, candidates).masked_fill(~candidates.to(logits.device), IMPOSSIBLE)


class ReferenceHead(nn.Module):
    """Scores every short span before a pronoun as its antecedent. Class 0 is none; see `antecedent_class`."""

    def __init__(self, config: ConversationGNNConfig) -> None:
        super().__init__()
        width = config.token_width
        self.kind_embeddings = nn.Embedding(len(Kind), width)
        self.query = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, 2 * _REFERENCE_WIDTH))
        self.border = nn.Sequential(nn.Linear(2 * width, width), nn.GELU(), nn.Linear(width, 2 * _REFERENCE_WIDTH))
        self.distance_embeddings = nn.Embedding(config.window + 1, _REFERENCE_WIDTH)
        self.length_embeddings = nn.Embedding(SPAN_TOKENS, _REFERENCE_WIDTH)

    def forward(self, tokens: Tensor, kinds: Tensor, lengths: Tensor, reach: Tensor) -> Tensor:
        """Logits (pronouns, 1 + REACH * SPAN_TOKENS) for the pronouns of the new messages.

        `tokens`, `kinds` and `lengths` are of the remembered messages and then the new ones. `reach` says how many
        messages before each new one belong to its conversation.
        """
        owners, _ = positions_in_runs(lengths)
        past = len(lengths) - len(reach)
        pronouns = ((kinds == Kind.PRONOUN) & (owners >= past)).nonzero().squeeze(1)
        owners, pronouns, kinds, reach = (part.to(tokens.device) for part in (owners, pronouns, kinds, reach))
        states = tokens + 25 * self.kind_embeddings(kinds)  # Drawn at 0.02, beside states of size 1.
        # A border lies between two tokens. It is scored as the start of a span, and as the end of one.
        as_start, as_end = self.border(torch.cat([states.roll(1, 0), states], dim=-1)).chunk(2, dim=-1)
        start_query, end_query = self.query(states[pronouns]).chunk(2, dim=-1)

        starts = pronouns[:, None] - torch.arange(1, REACH + 1, device=tokens.device)
        exists, starts = starts >= 0, starts.clamp(min=0)
        ends = starts[..., None] + torch.arange(1, SPAN_TOKENS + 1, device=tokens.device)
        closed, ends = ends <= pronouns[:, None, None], ends.clamp(max=len(tokens) - 1)
        distances = owners[pronouns, None] - owners[starts]
        opens = exists & (distances <= reach[owners[pronouns] - past, None]) & (kinds[starts] >= Kind.WORD)
        closed &= (owners[ends] == owners[starts, None]) & (kinds[ends] != Kind.PIECE)

        by_distance = start_query @ self.distance_embeddings.weight.T
        opening = (start_query @ as_start.T).gather(1, starts)
        opening = opening + by_distance.gather(1, distances.clamp(max=by_distance.shape[1] - 1))
        closing = (end_query @ as_end.T).gather(1, ends.flatten(1)).view(ends.shape)
        logits = (opening[..., None] + closing + (end_query @ self.length_embeddings.weight.T)[:, None]).float()
        return functional.pad(logits.masked_fill(~(opens[..., None] & closed), IMPOSSIBLE).flatten(1), (1, 0))


def antecedent_class(tokens_back: int, length: int) -> int | None:
    """The class of the span of `length` tokens that starts `tokens_back` before its pronoun, if it is in reach."""
    in_reach = length <= min(SPAN_TOKENS, tokens_back) and tokens_back <= REACH
    return 1 + (tokens_back - 1) * SPAN_TOKENS + length - 1 if in_reach else None


def antecedent_span(index: int) -> tuple[int, int]:
    """The inverse of `antecedent_class`."""
    tokens_back, length = divmod(index - 1, SPAN_TOKENS)
    return tokens_back + 1, length + 1
