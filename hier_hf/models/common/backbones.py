"""Loading a pretrained encoder, with one clear error where that fails."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError
from torch import Tensor, nn
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForMaskedLM,
    AutoModelForQuestionAnswering,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
)
from transformers.models.deberta_v2.modeling_deberta_v2 import DisentangledSelfAttention
from transformers.utils import is_protobuf_available, is_sentencepiece_available, logging

from .errors import InputError, quoted

_GIVE_ENCODER = "Give an encoder, such as BERT, RoBERTa, DeBERTa or ModernBERT."


def read_config(name: str | os.PathLike[str]) -> PreTrainedConfig:
    """Read a configuration.

    `name` is a folder or a Hub id, whose code is not run. The Hub's client would try for long to reach a dead one.
    """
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
    """Load a pretrained model in float32. With `layers`, the encoder keeps that many of its lowest layers only."""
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
            name,
            config=config,
            dtype=torch.float32,
            attn_implementation=attn_implementation,
            use_kernels=False,  # On a GPU, transformers would fetch and run compiled code from the Hub.
            output_loading_info=True,
        )
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith(("pooler.", "final_logits_bias"))):
        raise InputError(f"the backbone {quoted(name, 200)} lacks {len(missing)} weights, such as {missing[0]}.")
    return backbone


def load_encoder(
    name: str | os.PathLike[str], attn_implementation: str | None = None, layers: int | None = None
) -> PreTrainedModel:
    """As `load_backbone`, for a model that turns tokens into one state each. Any other kind is refused."""
    config = load_backbone_config(name)
    kind = f"the backbone {quoted(name, 200)} is a {config.model_type} model"
    if config.is_encoder_decoder:
        raise InputError(f"{kind}, an encoder-decoder that writes text. {_GIVE_ENCODER}")
    if getattr(config, "max_position_embeddings", 1) < 1:
        raise InputError(f"{kind}, which has no window of a fixed length to read a text in. {_GIVE_ENCODER}")
    encoder = load_backbone(name, attn_implementation, layers=layers)
    try:
        _first_state(encoder, 1)
    except Exception as error:  # Each kind of model fails in its own way.
        raise InputError(f"{kind}, which cannot read tokens alone ({quoted(error, 100)}). {_GIVE_ENCODER}") from error
    return encoder


def refuse_decoder(encoder: PreTrainedModel, name: str | os.PathLike[str]) -> None:
    """No setting tells a decoder in every kind of model, so it is tried: does its first token see the later ones?"""
    if torch.equal(_first_state(encoder, 1), _first_state(encoder, 2)):
        raise InputError(
            f"the backbone {quoted(name, 200)} is a {encoder.config.model_type} decoder. Its first token cannot see "
            f"the rest, so every text would get the same vector. {_GIVE_ENCODER}"
        )


@torch.no_grad()
def _first_state(encoder: PreTrainedModel, step: int) -> Tensor:
    """Of eight tokens that start with the same one, whatever `step` is."""
    size = encoder.get_input_embeddings().weight.shape[0]
    tokens = (size // 2 + step * torch.arange(8, device=encoder.device)[None]) % size
    return encoder(input_ids=tokens, attention_mask=torch.ones_like(tokens)).last_hidden_state[0, 0]


def load_tokenizer(name: str | os.PathLike[str], config: PreTrainedConfig) -> Any:
    """The tokenizer of a folder or a Hub id."""
    try:
        return AutoTokenizer.from_pretrained(name, config=config, trust_remote_code=False)
    except (ValueError, ImportError) as error:
        if is_sentencepiece_available() and is_protobuf_available():
            raise
        # Without those two, transformers takes a SentencePiece file for one of tiktoken, and asks for tiktoken.
        raise InputError(
            f"the tokenizer of {quoted(name, 200)} could not be read. If it is a SentencePiece file, run: "
            "pip install sentencepiece protobuf"
        ) from error


def weights_checksum(weights: Mapping[str, Tensor]) -> str:
    """A digest of the first numbers of every tensor, which is enough to tell two trainings apart."""
    digest = hashlib.sha256()
    for _, tensor in sorted(weights.items()):
        digest.update(tensor.flatten()[:256].float().cpu().numpy().tobytes())
    return digest.hexdigest()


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


def load_span_head(name: str | os.PathLike[str]) -> nn.Linear | None:
    """The layer with which a checkpoint for extractive questions scores an answer's first and last token."""
    if not any(kind.endswith("ForQuestionAnswering") for kind in load_backbone_config(name).architectures or []):
        return None
    head = getattr(load_backbone(name, auto_class=AutoModelForQuestionAnswering), "qa_outputs", None)
    return head if isinstance(head, nn.Linear) else None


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


class NearAttention(DisentangledSelfAttention):
    """The stock layer projects and scores all 512 distances in every pass. This takes those that the texts can have."""

    def disentangled_attention_bias(
        self, query: Tensor, key: Tensor, distances: Tensor, table: Tensor, scale_factor: int
    ) -> Tensor:
        """(texts * heads, tokens, tokens), from `query` and `key` (texts * heads, tokens, width)."""
        heads, middle = self.num_attention_heads, self.pos_ebd_size
        reach = torch.sym_min(query.shape[1], middle)
        near = table[torch.arange(middle - reach, middle + reach, device=table.device)]

        def scores(content: Tensor, projection: nn.Module, offsets: Tensor) -> Tensor:
            positions = projection(near).unflatten(1, (heads, -1)).permute(1, 2, 0)
            by_distance = (content.unflatten(0, (-1, heads)) @ positions).flatten(0, 1)
            return by_distance.gather(-1, (reach + offsets).clamp(0, 2 * reach - 1).expand(content.shape[0], -1, -1))

        both = scores(query, self.key_proj, distances) + scores(key, self.query_proj, -distances).mT
        return both / (query.shape[2] * scale_factor) ** 0.5


def use_near_attention(encoder: nn.Module) -> None:
    """Give an encoder's attention layers the faster form. Only the layout of DeBERTa-v3 is taken over."""
    layer: Any
    for layer in encoder.modules():
        is_stock = type(layer) is DisentangledSelfAttention and layer.relative_attention
        if is_stock and layer.share_att_key and set(layer.pos_att_type) == {"c2p", "p2c"}:
            layer.__class__ = NearAttention
