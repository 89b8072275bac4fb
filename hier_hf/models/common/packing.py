"""Many short texts through an encoder, with next to no padding and a bounded number of tokens at a time.

The texts come end to end in one vector, with their lengths. Where the encoder allows it, several share a row, each
with its own positions and with attention kept inside the text. Other encoders get rows of like length.
An encoder that has a `backend` hands its texts to that instead, whenever it predicts. A frozen one that has a
`state_cache` encodes each text once.
"""

from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from operator import attrgetter
from threading import Lock
from typing import Any, Generic, Literal, TypeVar

import torch
from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedModel

from .tensors import positions_in_runs, runs_within, segment_mean

Value = TypeVar("Value")

_DEBERTA = "deberta-v2"
# Texts can share a row in these: they take any positions, and a mask between any two tokens. Each one is tested.
_SHARES_ROWS = frozenset({"bert", _DEBERTA, "distilbert", "electra", "roberta", "xlm-roberta"})
_COUNTS_FROM_PADDING = frozenset({"camembert", "longformer", "mpnet", "roberta", "xlm-roberta"})
_SHORTEST_SHARE_OF_ROW = 0.75
# For each CPU thread. The states of a larger pass leave the cache, and their memory is mapped anew at every layer.
_CACHED_TOKENS = 512
# When predicting on a CPU. Narrower rows leave gaps that no text fits, and wider ones spend more on attention. In
# DeBERTa, attention costs more than the gaps do.
_NARROWEST_ROW = 48
_CACHED_BYTES = 3 * 1024**3

Passes = Iterator[tuple[Tensor, Tensor, Tensor]]
# From token ids (tokens,), their texts' lengths (texts,) and type ids (tokens,) to the last layer (tokens, width).
# The texts come longest first.
EncoderBackend = Callable[[Tensor, Tensor, Tensor], Tensor]


class LRUCache(Generic[Value]):
    """Beyond `max_size`, the values that were used longest ago go. A copy, as for another process, starts empty.

    Args:
        size_of: The size of one value.
        min_count: This many of the newest values stay, whatever their size.
    """

    def __init__(self, max_size: int, size_of: Callable[[Value], int], min_count: int = 0) -> None:
        self._max_size, self._size_of, self._min_count = max_size, size_of, min_count
        self._values: OrderedDict[Hashable, Value] = OrderedDict()
        self._size, self._lock = 0, Lock()

    def __len__(self) -> int:
        return len(self._values)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return LRUCache, (self._max_size, self._size_of, self._min_count)

    def get(self, key: Hashable) -> Value | None:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def put(self, key: Hashable, value: Value) -> None:
        with self._lock:
            if key in self._values:
                self._size -= self._size_of(self._values.pop(key))
            self._values[key] = value
            self._size += self._size_of(value)
            while self._size > self._max_size and len(self._values) > self._min_count:
                self._size -= self._size_of(self._values.popitem(last=False)[1])


def state_cache() -> LRUCache[Tensor]:
    """An empty cache for the token states of a frozen encoder."""
    return LRUCache(_CACHED_BYTES, attrgetter("nbytes"))


def position_limit(config: PreTrainedConfig) -> int:
    """The most tokens that the encoder can read in one text."""
    return getattr(config, "max_position_embeddings", 512) - _first_position(config)


def encode_tokens(
    encoder: PreTrainedModel, token_ids: Tensor, lengths: Tensor, budget: int, type_ids: Tensor | None = None
) -> Tensor:
    """The last layer, (tokens, width), of the texts in `token_ids` (tokens,), which have `lengths` (texts,)."""
    return _in_token_order(encode_passes(encoder, token_ids, lengths, budget, type_ids))


def encode_texts(
    encoder: PreTrainedModel, token_ids: Tensor, lengths: Tensor, budget: int, pooling: Literal["cls", "mean"]
) -> Tensor:
    """One vector for each text, (texts, width). Token states are held for one pass only."""
    order, vectors = [], []
    for texts, _, states in encode_passes(encoder, token_ids, lengths, budget, None):
        sizes = lengths[texts]
        if pooling == "cls":
            vectors.append(states[sizes.cumsum(0) - sizes])
        else:
            vectors.append(segment_mean(states, torch.repeat_interleave(sizes, output_size=len(states)), len(texts)))
        order.append(texts)
    return torch.cat(vectors)[torch.cat(order).argsort()]


def encode_passes(
    encoder: PreTrainedModel, token_ids: Tensor, lengths: Tensor, budget: int, type_ids: Tensor | None
) -> Passes:
    """For each pass: the texts in it, the places of their tokens in `token_ids`, and those tokens' states."""
    if (cache := getattr(encoder, "state_cache", None)) is None:
        return _passes(encoder, token_ids, lengths, budget, type_ids)

    def encode(tokens: Tensor, sizes: Tensor) -> Tensor:
        return _in_token_order(_passes(encoder, tokens[:, 0], sizes, budget, tokens[:, 1]))

    tokens = torch.stack([token_ids, torch.zeros_like(token_ids) if type_ids is None else type_ids], dim=1)
    texts, places = (torch.arange(len(part), device=token_ids.device) for part in (lengths, token_ids))
    return iter([(texts, places, _cached_states(cache, tokens, lengths, encode))])


def _cached_states(
    cache: LRUCache[Tensor], tokens: Tensor, lengths: Tensor, encode: Callable[[Tensor, Tensor], Tensor]
) -> Tensor:
    """What `encode(tokens, lengths)` gives, (tokens, width). It is called for the texts that `cache` lacks."""
    texts = tokens.cpu().split(lengths.tolist())
    keys = [text.numpy().tobytes() for text in texts]
    states = {key: known for key in keys if (known := cache.get(key)) is not None}
    if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in states}:
        sizes = list(map(len, new.values()))
        with torch.no_grad():
            fresh = encode(torch.cat(list(new.values())).to(tokens.device), torch.tensor(sizes))
        for key, part in zip(new, fresh.cpu().split(sizes), strict=True):
            states[key] = part.clone()  # A view would hold on to the whole batch.
            cache.put(key, states[key])
    return torch.cat([states[key] for key in keys]).to(tokens.device)


def _in_token_order(passes: Passes) -> Tensor:
    _, places, states = zip(*passes, strict=True)
    return torch.cat(states)[torch.cat(places).argsort()]


def _passes(
    encoder: PreTrainedModel, token_ids: Tensor, lengths: Tensor, budget: int, type_ids: Tensor | None
) -> Passes:
    backend = getattr(encoder, "backend", None)
    if backend is not None and not encoder.training and not torch.is_grad_enabled():
        return _backend_passes(backend, token_ids, lengths, budget, type_ids)
    return _torch_passes(encoder, token_ids, lengths, budget, type_ids)


def _backend_passes(
    backend: EncoderBackend, token_ids: Tensor, lengths: Tensor, budget: int, type_ids: Tensor | None
) -> Passes:
    type_ids = torch.zeros_like(token_ids) if type_ids is None else type_ids
    starts, order = lengths.cumsum(0) - lengths, lengths.argsort(descending=True, stable=True)
    for first, end in runs_within(lengths[order].tolist(), budget):
        texts = order[first:end]
        owners, positions = positions_in_runs(lengths[texts])
        places = starts[texts][owners] + positions
        yield texts, places, backend(token_ids[places], lengths[texts], type_ids[places])


def _torch_passes(
    encoder: PreTrainedModel, token_ids: Tensor, lengths: Tensor, budget: int, type_ids: Tensor | None
) -> Passes:
    config, device = encoder.config, token_ids.device
    share_rows = _shares_rows(config)
    narrowest = 0
    if token_ids.is_cpu and not torch.is_grad_enabled():
        cached = _CACHED_TOKENS * torch.get_num_threads()
        # A few tokens more do not get a pass of their own, which would read all the weights once again.
        budget = min(budget, cached if len(token_ids) > 1.5 * cached else 2 * cached)
        if share_rows and config.model_type != _DEBERTA:
            narrowest = min(_NARROWEST_ROW, budget // 2, position_limit(config) // 2)
    lengths = lengths.cpu()
    starts = lengths.cumsum(0) - lengths

    for shape, members, first_slots in _plan(lengths.tolist(), budget, share_rows, narrowest):
        texts = lengths.new_tensor(members)
        owners, positions = positions_in_runs(lengths[texts])
        places = (starts[texts][owners] + positions).to(device)
        slots = (lengths.new_tensor(first_slots)[owners] + positions).to(device)

        inputs = {"input_ids": _lay_out(token_ids[places], slots, shape, config.pad_token_id or 0)}
        if type_ids is not None and getattr(config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = _lay_out(type_ids[places], slots, shape, 0)
        owner_grid = _lay_out(owners.to(device), slots, shape, -1)
        if share_rows:
            inputs["position_ids"] = _lay_out(positions.to(device), slots, shape, 0) + _first_position(config)
            states = _encode_shared_rows(encoder, inputs, owner_grid[:, :, None] == owner_grid[:, None, :])
        else:
            states = encoder(**inputs, attention_mask=(owner_grid >= 0).long()).last_hidden_state
        yield texts.to(device), places, states.flatten(0, 1)[slots]


def _shares_rows(config: PreTrainedConfig) -> bool:
    """A convolution, which the largest DeBERTa-v2 has, would reach from one text into the next."""
    takes_mask = config._attn_implementation in ("sdpa", "eager")
    return config.model_type in _SHARES_ROWS and takes_mask and not getattr(config, "conv_kernel_size", 0)


def _encode_shared_rows(encoder: PreTrainedModel, inputs: dict[str, Tensor], is_same_text: Tensor) -> Tensor:
    """(rows, tokens, width). A token attends where `is_same_text` (rows, tokens, tokens) holds."""
    if encoder.config.model_type == _DEBERTA:  # Its layers take such a mask, and its embeddings do not.
        return encoder.encoder(encoder.embeddings(**inputs), is_same_text, output_hidden_states=False).last_hidden_state
    dtype = encoder.get_input_embeddings().weight.dtype  # A replica in DataParallel fails on `encoder.dtype`.
    mask = (~is_same_text[:, None]).to(dtype) * torch.finfo(dtype).min
    return encoder(**inputs, attention_mask=mask).last_hidden_state


def _plan(
    lengths: list[int], budget: int, share_rows: bool, narrowest: int
) -> Iterator[tuple[tuple[int, int], list[int], list[int]]]:
    """For each pass: its rows and width, its texts, and the slot of the flattened grid at which each text starts.

    A row takes the longest text that is left, and then, where rows are shared, the longest ones that still fit.
    The first row reaches `narrowest` with no gap and sets the width, so that texts of like length fill the others too.
    """
    waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
    while waiting:
        width, rows = lengths[waiting[-1]], 0
        for text in waiting[-2 : -2 - narrowest : -1]:
            width += lengths[text] if width < narrowest else 0
        texts, slots = [], []
        while waiting and (rows == 0 or (rows + 1) * width <= budget):
            if not share_rows and lengths[waiting[-1]] < _SHORTEST_SHARE_OF_ROW * width:
                break
            used = 0
            while fitting := bisect_right(waiting, width - used, key=lengths.__getitem__):
                texts.append(waiting.pop(fitting - 1))
                slots.append(rows * width + used)
                used += lengths[texts[-1]]
                if not share_rows:
                    break
            rows += 1
        yield (rows, width), texts, slots


def _lay_out(values: Tensor, slots: Tensor, shape: tuple[int, int], fill: int) -> Tensor:
    return values.new_full((shape[0] * shape[1],), fill).index_copy(0, slots, values).view(shape)


def _first_position(config: PreTrainedConfig) -> int:
    return config.pad_token_id + 1 if config.model_type in _COUNTS_FROM_PADDING else 0
