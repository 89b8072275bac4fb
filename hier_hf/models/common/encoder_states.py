"""Every layer's states and attention, for a user who asks for them.

A model's own pass packs several texts into a row and keeps the last layer alone. This one is a second, plain pass.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedModel

from .padding import mask_of_lengths, spread


def layout_of(inputs: Mapping[str, Any]) -> tuple[Tensor, Tensor]:
    """Which of `input_ids` are real, and the lengths (batch, texts) of the texts that the encoder reads.

    A batch has either a row for each text and an `attention_mask`, or its texts end to end and their `*_lengths`.
    """
    if (mask := inputs.get("attention_mask")) is not None:
        return mask.bool(), mask.sum(-1)
    lengths = next(value for name, value in inputs.items() if name.endswith("_lengths"))
    return mask_of_lengths(lengths.sum(1), inputs["input_ids"].shape[1]), lengths


def encoder_states(encoder: PreTrainedModel, inputs: Mapping[str, Any], with_attentions: bool) -> dict[str, Any]:
    """For each layer, `hidden_states` in the shape of `input_ids` with the width added, and `attentions` as
    (batch, texts, heads, tokens, tokens). Padding is zeros.
    """
    is_token, lengths = layout_of(inputs)
    is_text = lengths > 0
    mask = mask_of_lengths(lengths[is_text], int(lengths.max()))
    names = ["input_ids", *["token_type_ids"] * (getattr(encoder.config, "type_vocab_size", 0) > 1)]
    rows = {name: spread(inputs[name][is_token], mask) for name in names if inputs.get(name) is not None}
    rows["input_ids"].masked_fill_(~mask, encoder.config.pad_token_id or 0)
    with _eager_attention(encoder, with_attentions):
        read = encoder(**rows, attention_mask=mask.long(), output_hidden_states=True, output_attentions=with_attentions)
    return {
        "hidden_states": tuple(spread(layer[mask], is_token) for layer in read.hidden_states),
        "attentions": tuple(spread(layer * mask[:, None, :, None], is_text) for layer in read.attentions or ()),
    }


def last_states(model: Any, inputs: Mapping[str, Any]) -> dict[str, Any]:
    """For an encoder of our own, which gives (tokens, width): its last layer alone, and no attention."""
    parts: list[Tensor] = []
    with model.backbone.register_forward_hook(lambda module, arguments, states: parts.append(states)):
        model(**inputs, output_hidden_states=False, output_attentions=False)
    return {"hidden_states": (spread(torch.cat(parts), layout_of(inputs)[0]),) if parts else (), "attentions": ()}


@contextmanager
def _eager_attention(encoder: PreTrainedModel, is_needed: bool) -> Iterator[None]:
    """The faster kinds of attention never form their weights."""
    before = encoder.config._attn_implementation
    encoder.config._attn_implementation = "eager" if is_needed else before
    try:
        yield
    finally:
        encoder.config._attn_implementation = before
