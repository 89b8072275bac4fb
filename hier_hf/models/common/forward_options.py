"""What every `forward` takes and checks besides its own arguments.

A model's own pass packs several texts into a row and keeps the last layer alone. So every layer's states and attention
come from a second, plain pass.
"""

import functools
import inspect
import os
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from .errors import InputError
from .tensors import mask_of_lengths, spread

Forward = TypeVar("Forward", bound=Callable[..., Any])

# peft keeps a layer that it trains whole under these two names.
_TRAINED_WHOLE = {"modules_to_save", "original_module"}
# Under a `task_type`, peft trains a layer of such a name whole, and cannot reload one that lies inside another.
_HEAD_NAMES = {"classifier", "pre_classifier", "qa_outputs", "score"}


def with_usual_options(forward: Forward) -> Forward:
    """Decorate a model's `forward`, to add `return_dict`, `output_hidden_states` and `output_attentions`.

    The decorated method also refuses a batch or a training set-up that would give a wrong model in silence.
    """
    _, *parameters = inspect.signature(forward).parameters.values()
    names = [parameter.name for parameter in parameters]
    required = [parameter.name for parameter in parameters if parameter.default is parameter.empty]

    @functools.wraps(forward)
    def extended(
        model: Any,
        *args: Any,
        return_dict: bool | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        **kwargs: Any,
    ) -> Any:
        # peft passes None for each argument that a stock model of its task has, such as `inputs_embeds`.
        kwargs = {name: value for name, value in kwargs.items() if value is not None or name in names}
        inputs = dict(zip(names, args, strict=False)) | kwargs
        _check_batch(model, inputs, required)
        if hasattr(model, "peft_config") and not model.adapters_checked:
            _check_adapters(model, model.peft_config.values())
            model.adapters_checked = True
        outputs = forward(model, *args, **kwargs)

        states = model.config.output_hidden_states if output_hidden_states is None else output_hidden_states
        attentions = model.config.output_attentions if output_attentions is None else output_attentions
        if states or attentions:
            for name, value in model.inner_states(inputs, bool(attentions)).items():
                if states if name.endswith("hidden_states") else attentions:
                    outputs[name] = value
        return outputs.to_tuple() if return_dict is False else outputs

    return cast(Forward, extended)


def _check_batch(model: Any, inputs: Mapping[str, Any], required: Iterable[str]) -> None:
    if missing := [name for name in required if inputs.get(name) is None]:
        raise InputError(
            f"the batch lacks {', '.join(missing)}. Make it with the model's processor, and not with its tokenizer "
            "alone: model(**processor(records)). The stock Trainer needs data_collator=processor, and "
            "remove_unused_columns=False in its TrainingArguments. hier_hf.HierTrainer needs neither."
        )
    if not (model.training and torch.is_grad_enabled()):
        return
    if inputs.get("labels") is None and model.needs_labels(inputs):
        raise InputError(
            "the batch lacks labels. With label_smoothing_factor or compute_loss_func, Trainer takes them out, and so "
            "drops the model's auxiliary losses. Set the model's label_smoothing, or use hier_hf.HierTrainer and its "
            "extra_losses."
        )
    if int(os.environ.get("WORLD_SIZE", "1")) > 1 and not torch.distributed.is_initialized():
        raise InputError("each of these processes would train a model of its own. On CPUs, set use_cpu=True.")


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
    names = ["input_ids", "token_type_ids"] if getattr(encoder.config, "type_vocab_size", 0) > 1 else ["input_ids"]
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


def own_layers(model: nn.Module) -> list[str]:
    """The layers that no pretrained encoder brings, named as peft's `modules_to_save` takes them."""
    children = dict(model.named_children())
    if isinstance(children["backbone"], PreTrainedModel):
        del children["backbone"]
    return list(_callable_parts(children.items(), ""))


def _callable_parts(children: Iterable[tuple[str, nn.Module]], prefix: str) -> Iterator[str]:
    """peft cannot stand in for a list or a dictionary of layers, but only for each of its members."""
    for name, child in children:
        holds_head = any(key.rpartition(".")[2] in _HEAD_NAMES for key, _ in child.named_modules())
        if holds_head or isinstance(child, nn.ModuleList | nn.ModuleDict):
            yield from _callable_parts(child.named_children(), f"{prefix}{name}.")
        elif any(True for _ in child.parameters()):
            yield prefix + name


def why_no_adapters(model: Any) -> str | None:
    """The reason, if there is one, why LoRA on the backbone makes no sense."""
    if model.has_own_adapters:
        return "LoRA adds adapters, and this model has its own"
    is_pretrained = isinstance(model.backbone, PreTrainedModel)
    return None if is_pretrained else "LoRA adapts a pretrained encoder, and this model has none"


def _check_adapters(model: Any, configs: Collection[Any]) -> None:
    """Refuse adapters that leave out a layer whose weights are saved nowhere: peft would freeze it as it is."""
    whole = {name for config in configs for name in getattr(config, "modules_to_save", None) or ()}
    for key, _ in model.named_modules():
        if ".original_module." in key and key.rpartition(".")[2] in whole:
            raise InputError(
                f"peft could not reload {key.partition('.')[0]}, as it would save a layer inside it a second time. "
                "Start the model again, with hier_hf.lora_config(model)."
            )
    new = [name for name in own_layers(model) if name.partition(".")[0] not in model.stored_layers]
    left_out = [
        name
        for name in new
        if not all(_TRAINED_WHOLE & set(key.split(".")) for key, _ in model.get_submodule(name).named_parameters())
    ]
    if not left_out:
        return
    listed = ", ".join(dict.fromkeys(name.partition(".")[0] for name in left_out))
    if all(config.inference_mode for config in configs):
        warnings.warn(
            f"This adapter lacks layers that are random in this model: {listed}. Load it on the saved model that it "
            "was trained on.",
            stacklevel=2,
        )
        return
    hint = f"Start the model again with hier_hf.lora_config(model), or give your LoraConfig modules_to_save={new}."
    if reason := why_no_adapters(model):
        hint = f"{reason}. Start it again, and train it without peft."
    raise InputError(f"peft would leave these new layers random, and out of the saved adapter: {listed}. {hint}")
