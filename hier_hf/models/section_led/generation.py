"""What is added to stock generation: keeping to the paper, a least length, progress, bfloat16, and shared beams.

Stock beam search holds those once for each beam, and copies them all at every step. Here the stock cross-attention
gets the beams of a paper as so many queries of one row, which gives the same numbers.
"""

import copy
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from transformers import DynamicCache, EncoderDecoderCache, LogitsProcessor


class KeepToSource(LogitsProcessor):
    """Three tokens in a row may be written once, or as often as they were read. While they are due, they get `bonus`.

    A plain ban on repeats would garble a term or a figure, such as "95% CI", on its second use. After a sentence,
    the opening of every sentence that was read is due alike, so the model chooses which comes next.
    """

    def __init__(self, sources: Sequence[Sequence[int]], tokenizer: Any, bonus: float) -> None:
        self.bonus, self.end_token_id = bonus, tokenizer.eos_token_id
        self._special = set(tokenizer.added_tokens_decoder)
        self._text = cache(lambda token: tokenizer.decode([token]))
        self._opens = cache(self._opens_sentence)
        self._read = [self._followers(ids) for ids in sources]

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        scores, beams = scores.clone(), len(scores) // len(self._read)
        for row, ids in enumerate(input_ids.tolist()):
            read, written, last = self._read[row // beams], self._followers(ids), self._contexts(ids)[-1]
            due = set(read[last] - written[last])
            scores[row, list(written[last].keys() - due)] = -torch.inf
            if self._text(ids[-1]).endswith("."):
                due |= {self.end_token_id, *(read[()] - written[()])}
            scores[row, list(due)] += self.bonus
        return scores

    def _opens_sentence(self, before: int, token: int) -> bool:
        text = self._text(token)
        return before in self._special or (
            self._text(before).endswith((".", ":")) and text[:1] == " " and not text.islower()
        )

    def _contexts(self, ids: Sequence[int]) -> list[tuple[int, ...]]:
        """For each token, itself and the one before it in its sentence."""
        return [(), *((token,) if self._opens(before, token) else (before, token) for before, token in pairwise(ids))]

    def _followers(self, ids: Sequence[int]) -> dict[tuple[int, ...], Counter[int]]:
        """How often each token follows each context. The empty one has the first tokens of sentences."""
        followers: dict[tuple[int, ...], Counter[int]] = defaultdict(Counter)
        for context, (before, token) in zip(self._contexts(ids), pairwise(ids), strict=False):
            if token not in self._special:
                followers[() if self._opens(before, token) else context][token] += 1
        return followers


class LeastLengths(LogitsProcessor):
    """No summary ends before it has its paper's entry of `lengths` in tokens."""

    def __init__(self, lengths: Tensor, end_token_id: int) -> None:
        self.lengths, self.end_token_id = lengths, end_token_id

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        is_short = (input_ids.shape[1] <= self.lengths).repeat_interleave(len(scores) // len(self.lengths))
        is_end = torch.arange(scores.shape[1], device=scores.device) == self.end_token_id
        return scores.masked_fill(is_short[:, None] & is_end, -torch.inf)


class StepCounter(LogitsProcessor):
    """Tells `report` how many tokens are written, and changes nothing."""

    def __init__(self, report: Callable[[int], None]) -> None:
        self.report = report

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        self.report(input_ids.shape[1])
        return scores


def has_fast_bf16() -> bool:
    """Any other CPU would be slower with it than with float32."""
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def bf16_copy(model: nn.Module) -> Any:
    """Autocast would convert every weight again for each token that is written."""
    converted = {id(weight): nn.Parameter(weight.detach().bfloat16(), False) for weight in model.parameters()}
    return copy.deepcopy(model, converted)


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
