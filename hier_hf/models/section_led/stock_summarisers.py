"""A stock BART or LED as a model of ours that has learnt nothing yet, and writes as its makers set it to."""

import os
from contextlib import suppress
from typing import Any

from transformers import GenerationConfig, PreTrainedConfig

_OF_THE_SEARCH = ("num_beams", "length_penalty", "early_stopping", "no_repeat_ngram_size", "forced_eos_token_id")


def is_stock_summariser(config: PreTrainedConfig) -> bool:
    has_other_head = any(name.endswith(("Classification", "Answering")) for name in config.architectures or [])
    return config.model_type in ("bart", "led") and not has_other_head


def stock_settings(name: str | os.PathLike[str], config: PreTrainedConfig) -> dict[str, Any]:
    """The configuration fields under which the checkpoint `name` computes what it does in transformers."""
    settings: dict[str, Any] = {"markers": False, "routing": False, "role_loss_weight": 0.0}
    if config.model_type == "bart":  # It has learnt no more positions, and each of its tokens sees every other.
        positions = config.max_position_embeddings
        settings |= {"input_tokens": positions, "attention_window": 2 * positions}
    own = GenerationConfig()
    with suppress(OSError):  # Not every checkpoint says how it should write.
        own = GenerationConfig.from_pretrained(name)
    # The start token counts in `min_length` and `max_length`, and is no new one.
    least, most = own.min_new_tokens or (own.min_length or 1) - 1, own.max_new_tokens or (own.max_length or 1) - 1
    generation = {key: value for key in _OF_THE_SEARCH if (value := getattr(own, key)) is not None}
    settings["generation"] = generation | ({"min_new_tokens": least} if least else {})
    return settings | ({"summary_tokens": most} if most else {})
