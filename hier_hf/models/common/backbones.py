"""Loading a pretrained encoder, with one clear error where that fails."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, AutoModelForMaskedLM, PreTrainedConfig, PreTrainedModel
from transformers.utils import logging

from .errors import InputError, quoted


def read_config(name: str | os.PathLike[str]) -> PreTrainedConfig:
    """Of a folder or a Hub id, without running its code. The Hub's client would try for long to reach a dead one."""
    if not Path(name).exists() and try_to_load_from_cache(str(name), "config.json") is None:
        try:
            get_hf_file_metadata(hf_hub_url(str(name), "config.json"))
        except HfHubHTTPError:
            pass  # The Hub answers, and transformers has the better words for what it says.
        except Exception as error:
            raise OSError(f"it is no folder, and could not be asked for on the Hub: {error}") from error
    return AutoConfig.from_pretrained(name, trust_remote_code=False)


def load_backbone_config(name: str | os.PathLike[str]) -> PreTrainedConfig:
    with _loading(name):
        config = read_config(name)
    if hasattr(config, "format_version"):
        raise InputError(f"{quoted(name, 200)} is a trained model, not a backbone. Use from_pretrained, or --from.")
    return config


def load_backbone(
    name: str | os.PathLike[str],
    attn_implementation: str | None = None,
    auto_class: Any = AutoModel,
    layers: int | None = None,
) -> PreTrainedModel:
    """With `layers`, the encoder keeps that many of its lowest layers only."""
    config = load_backbone_config(name)
    if layers is not None:
        if layers not in range(1, config.num_hidden_layers + 1):
            raise InputError(f"backbone_layers cannot be {layers}. Give a number from 1 to {config.num_hidden_layers}.")
        config.num_hidden_layers = layers
        if getattr(config, "layer_types", None):
            config.layer_types = config.layer_types[:layers]
    refuse_hub_kernel(attn_implementation or config._attn_implementation)
    with _loading(name):
        backbone, report = auto_class.from_pretrained(
            name, config=config, dtype=torch.float32, attn_implementation=attn_implementation, output_loading_info=True
        )
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith(("pooler.", "final_logits_bias"))):
        raise InputError(f"the backbone {quoted(name, 200)} lacks {len(missing)} weights, such as {missing[0]}.")
    return backbone


class MaskedWordHead(NamedTuple):
    """A projection, GELU and a norm, whose result is scored against the token table."""

    project: nn.Linear
    norm: nn.LayerNorm
    word_bias: Tensor | None


def load_masked_word_head(name: str | os.PathLike[str]) -> MaskedWordHead | None:
    """The checkpoint's own, if it has one of this form. A sentence encoder's checkpoint has none."""
    try:
        model = load_backbone(name, auto_class=AutoModelForMaskedLM)
    except InputError:
        return None
    output, others = model.get_output_embeddings(), set(model.base_model.modules())
    layers = [layer for layer in model.modules() if layer not in others and layer is not output]
    projections = [layer for layer in layers if isinstance(layer, nn.Linear)]
    norms = [layer for layer in layers if isinstance(layer, nn.LayerNorm)]
    is_tied = output is not None and output.weight is model.get_input_embeddings().weight
    if not is_tied or len(projections) != 1 or len(norms) != 1:
        return None
    return MaskedWordHead(projections[0], norms[0], output.bias)


def refuse_hub_kernel(attn_implementation: object) -> None:
    if "/" in str(attn_implementation):
        raise InputError("attn_implementation names code on the Hub, which is never run. Give sdpa or eager.")


@contextmanager
def _loading(name: str | os.PathLike[str]) -> Iterator[None]:
    """It also hides the table of pretraining heads that an encoder leaves unused."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    except (OSError, ValueError) as error:
        raise InputError(
            f"the backbone {quoted(name, 200)} could not be loaded. Give the Hub id or the folder of an encoder. "
            f"({str(error).splitlines()[0]})"
        ) from error
    finally:
        logging.set_verbosity(verbosity)
