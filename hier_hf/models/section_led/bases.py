"""An LED or BART checkpoint as the base. BART is converted as LED itself was made from it (Beltagy et al. 2020)."""

import os
import re
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor
from transformers import (
    AutoModelForSeq2SeqLM,
    GenerationConfig,
    LEDConfig,
    LEDForConditionalGeneration,
    PreTrainedConfig,
)

from ..common.backbones import load_backbone
from ..common.errors import InputError, quoted

_ENCODER_POSITIONS = 16_384
_ATTENTION_WINDOW = 1024
_BART_POSITION_OFFSET = 2
_SAME_IN_BOTH = re.compile(
    r"(en|de)coder_(layers|ffn_dim|attention_heads|layerdrop)|(attention_|activation_)?dropout|\w+_token_id"
    r"|vocab_size|d_model|activation_function|init_std|tie_word_embeddings"
)
_PROJECTIONS = {"q_proj": "query", "k_proj": "key", "v_proj": "value"}

_OF_THE_SEARCH = ("num_beams", "length_penalty", "early_stopping", "no_repeat_ngram_size", "forced_eos_token_id")


def as_led_config(config: PreTrainedConfig, name: str | os.PathLike[str]) -> LEDConfig:
    if config.model_type == "led":
        return config
    if config.model_type != "bart":
        raise InputError(f"the backbone {quoted(name, 200)} is a {config.model_type} model. Give an LED or a BART.")
    known = LEDConfig().to_dict()
    return LEDConfig(
        **{key: value for key, value in config.to_dict().items() if key in known and _SAME_IN_BOTH.fullmatch(key)},
        max_encoder_position_embeddings=min(_ENCODER_POSITIONS, 16 * config.max_position_embeddings),
        max_decoder_position_embeddings=config.max_position_embeddings,
        attention_window=[_ATTENTION_WINDOW] * config.encoder_layers,
    )


def load_base(name: str | os.PathLike[str], config: LEDConfig) -> LEDForConditionalGeneration:
    """The weights of `name` in an LED of the configuration `config`."""
    found = load_backbone(name, "eager", AutoModelForSeq2SeqLM)
    weights = found.state_dict() if found.config.model_type == "led" else _from_bart(found, config)
    base = LEDForConditionalGeneration.from_pretrained(
        None, config=config, state_dict=weights, dtype=torch.float32, use_kernels=False
    )
    vars(config).update(vars(base.config))
    return base


def _from_bart(bart: torch.nn.Module, config: LEDConfig) -> dict[str, Tensor]:
    # LED cannot scale token embeddings. Under the layer norm that follows, shrinking the positions comes to the same.
    scale = config.d_model**0.5 if getattr(bart.config, "scale_embedding", False) else 1.0
    weights = {}
    for key, value in bart.state_dict().items():
        key = re.sub(r"^model\.", "led.", key)
        if key.endswith("embed_positions.weight"):
            table = value[_BART_POSITION_OFFSET:] / scale
            count = config.max_encoder_position_embeddings if ".encoder." in key else len(table)
            weights[key] = table[torch.arange(count) % len(table)]
        elif match := re.fullmatch(r"(led\.encoder\..*\.self_attn)\.(\w+)\.(weight|bias)", key):
            attention, layer, kind = match.groups()
            if layer == "out_proj":
                weights[f"{attention}.output.{kind}"] = value
            else:
                local = f"{attention}.longformer_self_attn.{_PROJECTIONS[layer]}"
                weights |= {f"{local}.{kind}": value, f"{local}_global.{kind}": value.clone()}
        else:
            weights[key] = value
    return weights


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
