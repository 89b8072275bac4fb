"""The heads that score pairs of messages, and the one that finds a pronoun's antecedent.

Bands are (messages, window + 1), where column `d` pairs a message with the one `d` before it.
"""

from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..common.classification import IMPOSSIBLE
from ..common.tensors import positions_in_runs, spread
from .configuration_conversation_gnn import ConversationGNNConfig
from .graph import GraphState
from .pair_features import count_pair_features
from .turns import Kind

HEADS = ("links", "references")
# An antecedent starts at most this many tokens before its pronoun, and is at most this long.
REACH, SPAN_TOKENS = 384, 12
_REFERENCE_WIDTH = 64
# At full size, the 257 inputs from the text are noise that drowns the pair features until the text is understood.
_TEXT_SCALE = 0.15

_PAIR_WIDTH = 64
# Cosines of related and of unrelated messages differ by a few tenths, beside other inputs of size 1.
_COSINE_SCALE = 5.0

_LEARNED_CHANNELS = 8
_LEAST_CHANCE = 1e-4


class RelevanceScorer(nn.Module):
    """An MLP on the dot product, absolute difference and product of two messages, and their pair features."""

    def __init__(self, config: ConversationGNNConfig) -> None:
        super().__init__()
        self.uses_features = config.pair_features
        inputs = (2 * config.message_width + 1) * config.reads_text
        inputs += count_pair_features(config.long_gaps) * config.pair_features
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
        self.distances = nn.Embedding(config.window + 1, _PAIR_WIDTH)
        if config.pair_features:
            self.features = _layers(count_pair_features(config.long_gaps), 2 * _PAIR_WIDTH, _PAIR_WIDTH)
        self.feature_score = nn.Linear(_PAIR_WIDTH, 1, bias=False)
        if config.reads_text:
            self.sides = nn.Linear(width, 2 * _PAIR_WIDTH)
            self.match = nn.Linear(width + 1, _PAIR_WIDTH)
            self.gate = nn.Linear(_PAIR_WIDTH, 2 * _PAIR_WIDTH)
            self.text_score = nn.Linear(_PAIR_WIDTH, 1, bias=False)
        self.thread_context = ThreadContext(_PAIR_WIDTH)
        self.threads = _layers(_PAIR_WIDTH + ThreadContext.width, _PAIR_WIDTH, _PAIR_WIDTH)
        self.thread_score = nn.Linear(_PAIR_WIDTH, 2, bias=False)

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


class ThreadContext(nn.Module):
    """For a message and a candidate: sums over the candidate's thread, its replies and its parent.

    What is summed is how the message relates to each of those, so the scorer can tell, say, that its own speaker
    has already written in the candidate's thread, or that the candidate has been answered.
    """

    width = 4 * (_LEARNED_CHANNELS + 2) + 3

    def __init__(self, pair_width: int) -> None:
        super().__init__()
        self.channels = nn.Linear(pair_width, _LEARNED_CHANNELS)

    def forward(self, channels: Tensor, links: Tensor, state: GraphState) -> tuple[Tensor, Tensor]:
        """The context (messages, window + 1, `width`), and the band of the log-odds of sharing a thread.

        Args:
            channels: (messages, window + 1, channels): what `self.channels` makes of each pair.
            links: The band of each message's chances of each parent. `state` gains it, and the band of threads.
        """
        together = same_thread_probabilities(links, state.messages.get("threads", links[:0]))
        among_links, among_threads = (
            _among_candidates(state.with_messages(name, band), len(links))
            for name, band in [("links", links), ("threads", together)]
        )
        values = torch.cat([channels.float(), links[..., None], torch.ones_like(links)[..., None]], dim=-1)
        values = functional.pad(values[:, 1:], (0, 0, 1, 0))
        sums = [part @ values for square in (among_links, among_threads) for part in (square.tril(-1), square.triu(1))]
        odds = together.logit(_LEAST_CHANCE)
        own = [links.clamp(min=_LEAST_CHANCE).log() / 4, odds / 4, among_links.diagonal(dim1=1, dim2=2)]
        return torch.cat([torch.cat(sums, dim=-1).float().asinh(), torch.stack(own, dim=-1)], dim=-1), odds


def same_thread_probabilities(links: Tensor, earlier: Tensor) -> Tensor:
    """The band of chances that two messages share a thread: a message shares whatever its parent does.

    `earlier` is that band for the messages before. Each row needs those before it, so this is a loop.
    """
    size = links.shape[1]
    band = _after_a_window(torch.cat([earlier, torch.ones_like(links)]), len(links))
    flat, places = band.view(-1), (_places(size)[1:, 1:] + (size - 1) * size).to(links.device)
    for row, parents in enumerate(links[:, 1:, None]):
        band[row + size - 1, 1:] = (parents * flat[row * size :][places]).sum(0)
    return band[size - 1 :]


def _among_candidates(band: Tensor, count: int) -> Tensor:
    """For each of the last `count` messages, the band's entry for every two of its candidates: (count, size, size)."""
    size = band.shape[1]
    rows = torch.arange(size - 1, size - 1 + count, device=band.device)
    places = rows[:, None, None] * size + _places(size).to(band.device)
    return _after_a_window(band, count).flatten()[places]


def _after_a_window(band: Tensor, count: int) -> Tensor:
    """The band with exactly one window of rows before its last `count`, zero where there were none."""
    return functional.pad(band, (0, 0, band.shape[1] - 1 + count - len(band), 0))


def _places(size: int) -> Tensor:
    """Where a flattened band holds the pair of the messages `a` and `b` back, from the start of a message's row."""
    back = torch.arange(size, device="cpu")
    return abs(back[:, None] - back) - torch.minimum(back[:, None], back) * size
