"""Scoring pairs of messages in three stages, each of which adds to the one before: features, text, and threads."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .configuration_conversation_gnn import ConversationGNNConfig
from .graph_state import GraphState
from .heads import IMPOSSIBLE
from .pair_features import NUM_PAIR_FEATURES
from .thread_context import ThreadContext

_WIDTH = 64
# Cosines of related and of unrelated messages differ by a few tenths, beside other inputs of size 1.
_COSINE_SCALE = 5.0


class MessageText(NamedTuple):
    """`queries`, from the ranking head, are for the new messages. The others start with the remembered ones."""

    queries: Tensor
    vectors: Tensor
    meanings: Tensor


class _Chosen(NamedTuple):
    """Some pairs of a band, by their indices. A mask would make each use of it wait for the device."""

    messages: Tensor
    distances: Tensor
    shape: torch.Size

    @classmethod
    def of(cls, mask: Tensor, device: torch.device) -> "_Chosen":
        messages, distances = mask.nonzero().to(device).unbind(1)
        return cls(messages, distances, mask.shape)

    def of_band(self, band: Tensor) -> Tensor:
        return band[self.messages, self.distances]

    def band(self, values: Tensor) -> Tensor:
        """`values` (pairs, width) in their places, with zeros elsewhere."""
        zeros = values.new_zeros(*self.shape, values.shape[1], dtype=torch.float32)
        return zeros.index_put((self.messages, self.distances), values.float())


class GatedScorer(nn.Module):
    def __init__(self, config: ConversationGNNConfig) -> None:
        super().__init__()
        self.config, width = config, config.message_width
        self.distances = nn.Embedding(config.window + 1, _WIDTH)
        if config.pair_features:
            self.features = _layers(NUM_PAIR_FEATURES, 2 * _WIDTH, _WIDTH)
        self.feature_score = nn.Linear(_WIDTH, 1, bias=False)
        if config.reads_text:
            self.sides = nn.Linear(width, 2 * _WIDTH)
            self.match = nn.Linear(width + 1, _WIDTH)
            self.gate = nn.Linear(_WIDTH, 2 * _WIDTH)
            self.text_score = nn.Linear(_WIDTH, 1, bias=False)
        self.thread_context = ThreadContext(_WIDTH)
        self.threads = _layers(_WIDTH + ThreadContext.width, _WIDTH, _WIDTH)
        self.thread_score = nn.Linear(_WIDTH, 2, bias=False)

    def initialize_layers(self) -> None:
        """At a deviation of 0.02, layers in a row would pass on next to nothing. The scores stay that small."""
        nn.init.normal_(self.distances.weight, std=0.1 if self.config.pair_features else 1.0)
        for part in ("features", "threads", "thread_context"):
            for layer in getattr(self, part, nn.Identity()).modules():
                if isinstance(layer, nn.Linear):
                    nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")

    def forward(
        self, text: MessageText | None, features: Tensor, candidates: Tensor, known: Tensor, state: GraphState
    ) -> dict[str, Tensor]:
        """Bands (new messages, window + 1): `logits` of links, `draft_logits` as they stood before threads were looked
        at, `feature_logits` before the text too, and `thread_logits`, the log-odds of sharing a thread.
        """
        chosen = _Chosen.of(candidates, features.device)
        candidates, known = candidates.to(features.device), known.to(features.device)
        pairs = self.distances(chosen.distances)
        if self.config.pair_features:
            pairs = pairs + self.features(chosen.of_band(features).to(pairs.dtype))
        by_features = chosen.band(self.feature_score(pairs))[..., 0].masked_fill(~candidates, IMPOSSIBLE)

        if self.config.exit_confidence and not self.training:
            goes_on = candidates & (by_features.softmax(-1).amax(-1, keepdim=True) < self.config.exit_confidence)
            pairs, chosen = pairs[chosen.of_band(goes_on)], _Chosen.of(goes_on, features.device)

        draft = by_features
        if text is not None:
            read = self._read(text, pairs, chosen)
            draft, pairs = draft + chosen.band(self.text_score(read))[..., 0], pairs + read

        is_known = known.any(-1, keepdim=True)
        links = torch.where(is_known, known / known.sum(-1, keepdim=True).clamp(min=1), draft.detach().softmax(-1))
        context, odds = self.thread_context(chosen.band(self.thread_context.channels(pairs)), links, state)
        pairs = self.threads(torch.cat([pairs, chosen.of_band(context).to(pairs.dtype)], dim=-1))
        to_links, to_threads = chosen.band(self.thread_score(pairs)).unbind(-1)
        return {
            "logits": draft + to_links,
            "draft_logits": draft,
            "feature_logits": by_features,
            "thread_logits": (odds + to_threads).masked_fill(~candidates, IMPOSSIBLE),
        }

    def _read(self, text: MessageText, pairs: Tensor, chosen: _Chosen) -> Tensor:
        """What the two texts say of each chosen pair, (pairs, width), through a gate that its features open."""
        new, distances, (count, _) = chosen
        later = new + len(text.vectors) - count
        earlier = later - distances
        cosines = (text.meanings[-count:] @ text.meanings.T)[new, earlier, None].to(pairs.dtype)
        product = text.queries.index_select(0, new) * text.vectors.index_select(0, earlier)
        as_later, as_earlier = self.sides(text.vectors).chunk(2, dim=-1)
        match = self.match(torch.cat([product, _COSINE_SCALE * cosines * (distances > 0)[:, None]], dim=-1))
        gate, shift = self.gate(pairs).chunk(2, dim=-1)
        both = match + as_later.index_select(0, later) + as_earlier.index_select(0, earlier) + shift
        return functional.gelu(both) * gate.sigmoid()


def _layers(inputs: int, inner: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, inner), nn.GELU(), nn.Linear(inner, outputs), nn.GELU())
