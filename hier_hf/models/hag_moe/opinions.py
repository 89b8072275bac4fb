"""The head that finds opinions, and says what each is about."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .reviews import POLARITIES
from .tagging import SpanTagger

_INNER_WIDTH = 128
# Each side of an aspect has this many bands of distance. They widen with the distance, two to a doubling.
_DISTANCE_BANDS = 16


class OpinionHead(nn.Module):
    """Scores for every token. A whole opinion's score is the mean over its tokens, so one pass serves any spans."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.finder = SpanTagger(width, dropout)  # Not "tagger": peft would take it for the model's layer of that name.
        self.implicit = nn.Linear(width, 1)
        self.polarity = nn.Linear(width, len(POLARITIES))
        self.link_aspect = nn.Linear(width, 2 * _INNER_WIDTH)
        self.link_token = nn.Linear(width, 2 * _INNER_WIDTH)
        self.link_distance = nn.Embedding(2 * _DISTANCE_BANDS + 1, _INNER_WIDTH)
        self.link_score = nn.Linear(_INNER_WIDTH, 1)

    def forward(self, states: Tensor) -> dict[str, Tensor]:
        """The fields of `HAGMoEOutput` that depend on no aspect, from `states` (batch, windows, tokens, width)."""
        return {
            "opinion_tag_logits": self.finder(states),
            "implicit_logits": self.implicit(states).squeeze(-1),
            "polarity_logits": self.polarity(states),
        }

    def link(self, H: Tensor, h_aspect: Tensor, start: Tensor, end: Tensor) -> Tensor:
        """The logit, (aspects, tokens), that an opinion at each token of `H` (aspects, tokens, width) is about it.

        `start` and `end`, both (aspects,), say where in `H` each aspect lies.
        """
        positions = torch.arange(H.shape[1], device=H.device)
        distances = positions - positions.clamp(start[:, None], end[:, None] - 1)
        bands = (2 * (1 + distances.abs()).log2()).long().clamp(max=_DISTANCE_BANDS) * distances.sign()
        aspect_term, aspect_factor = self.link_aspect(h_aspect)[:, None].chunk(2, dim=-1)
        token_term, token_factor = self.link_token(H).chunk(2, dim=-1)
        pairs = aspect_term + token_term + aspect_factor * token_factor + self.link_distance(bands + _DISTANCE_BANDS)
        return self.link_score(functional.gelu(pairs)).squeeze(-1)
