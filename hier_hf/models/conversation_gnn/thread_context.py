"""The threads that a first guess at the links implies, and what they say of each candidate for a parent.

Bands are (messages, window + 1), where column `d` pairs a message with the one `d` before it.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .graph_state import GraphState

_LEARNED_CHANNELS = 8
_LEAST_CHANCE = 1e-4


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
        together = same_thread_chances(links, state.messages.get("threads", links[:0]))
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


def same_thread_chances(links: Tensor, earlier: Tensor) -> Tensor:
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
