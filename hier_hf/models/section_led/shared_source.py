"""Beams that share their paper's keys and values.

Stock beam search holds those once for each beam, and copies them all at every step. Here the stock cross-attention
gets the beams of a paper as so many queries of one row, which gives the same numbers.
"""

from typing import Any

from torch import Tensor, nn
from transformers import DynamicCache, EncoderDecoderCache


class SharedSourceCache(EncoderDecoderCache):
    def __init__(self, papers: int) -> None:
        super().__init__(DynamicCache(), DynamicCache())
        self.papers = papers

    def reorder_cache(self, beam_idx: Tensor) -> None:
        """A beam is only ever replaced by one of the same paper."""
        self.self_attention_cache.reorder_cache(beam_idx)


def share_source(cross_attention: nn.Module) -> None:
    """Make a stock cross-attention layer fold beams together whenever it is given a `SharedSourceCache`."""
    cross_attention.register_forward_pre_hook(_fold, with_kwargs=True)
    cross_attention.register_forward_hook(_unfold, with_kwargs=True)


def _cache_among(kwargs: dict[str, Any]) -> SharedSourceCache | None:
    return next((value for value in kwargs.values() if isinstance(value, SharedSourceCache)), None)


def _fold(module: nn.Module, args: Any, kwargs: dict[str, Any]) -> Any:
    if (cache := _cache_among(kwargs)) is None:
        return None
    states, source, mask = kwargs["hidden_states"], kwargs["key_value_states"], kwargs["attention_mask"]
    cache.unfolded_shape = states.shape
    return args, {
        **kwargs,
        "hidden_states": states.reshape(cache.papers, -1, states.shape[-1]),
        "key_value_states": source[:: len(source) // cache.papers],
        "attention_mask": None if mask is None else mask.reshape(cache.papers, 1, -1, mask.shape[-1]),
    }


def _unfold(module: nn.Module, args: Any, kwargs: dict[str, Any], outputs: tuple[Any, ...]) -> Any:
    cache = _cache_among(kwargs)
    return None if cache is None else (outputs[0].reshape(cache.unfolded_shape), *outputs[1:])
