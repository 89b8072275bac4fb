"""The arguments that transformers and peft expect of any `forward`, added to one that knows only its own."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from .errors import InputError
from .stock_trainer import TRAINER_MEND


def with_usual_options(forward: Callable[..., Any]) -> Callable[..., Any]:
    """Add `return_dict`, `output_hidden_states` and `output_attentions`, the last two through `inner_states`."""
    signature = inspect.signature(forward)
    _, *own = signature.parameters.values()
    names = [parameter.name for parameter in own]
    required = [parameter.name for parameter in own if parameter.default is parameter.empty]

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
        if missing := [name for name in required if inputs.get(name) is None]:
            raise InputError(
                f"the batch lacks {', '.join(missing)}. Make it with the model's processor, and not with its tokenizer "
                f"alone: model(**processor(records)). {TRAINER_MEND}"
            )
        outputs = forward(model, *args, **kwargs)

        states = model.config.output_hidden_states if output_hidden_states is None else output_hidden_states
        attentions = model.config.output_attentions if output_attentions is None else output_attentions
        if states or attentions:
            for name, value in model.inner_states(inputs, bool(attentions)).items():
                if states if name.endswith("hidden_states") else attentions:
                    outputs[name] = value
        return outputs.to_tuple() if return_dict is False else outputs

    return extended
