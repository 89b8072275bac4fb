"""The head that learns from reviews whose topics are labelled, but not their words."""

from torch import Tensor, nn

from ..common.pooling import masked_softmax

# A few hundred reviews give few steps. Without these gains, the attention is still nearly even when training ends.
RELEVANCE_GAIN, POLARITY_GAIN = 8, 4


class CategoryHead(nn.Module):
    """Each category attends to the tokens that speak of it. What it reads there says if it is present, and how."""

    def __init__(self, width: int, num_categories: int, num_labels: int, dropout: float) -> None:
        super().__init__()
        self.relevance = nn.Linear(width, num_categories)
        self.polarity = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, num_labels))

    def forward(self, states: Tensor, text_mask: Tensor) -> tuple[Tensor, Tensor]:
        """From (batch, tokens, width), logits of presence (batch, categories) and of (batch, categories, labels)."""
        scores = RELEVANCE_GAIN * self.relevance(states).transpose(1, 2)
        weights = masked_softmax(scores, text_mask.bool()[:, None].expand_as(scores))
        return (weights * scores).sum(-1), POLARITY_GAIN * self.polarity(weights.to(states.dtype) @ states)
