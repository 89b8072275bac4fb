"""What the methods of `huggingface_hub.InferenceClient` send, and the shapes in which they insist on an answer."""

from collections.abc import Mapping
from typing import Any

from .errors import InputError
from .records import Record

# The parameters of `text_classification`, `zero_shot_classification` and `question_answering` that can be honoured.
CLIENT_PARAMETERS = frozenset(
    {"top_k", "function_to_apply", "candidate_labels", "multi_label", "handle_impossible_answer", "max_answer_len"}
)


def own_options(pipe: Any, parameters: Mapping[str, Any]) -> Record:
    """`parameters` without those that only ask for what the pipeline does anyway."""
    options = {name: value for name, value in parameters.items() if value is not None}
    is_multi_label = pipe.model.config.is_multi_label and "candidate_labels" not in options
    function = "sigmoid" if is_multi_label else "softmax"
    for name, own in {"function_to_apply": function, "multi_label": is_multi_label}.items():
        if options.pop(name, own) != own:
            raise InputError(f"this model's scores come from a {function}, so {name} cannot change them. Leave it out.")
    if "max_answer_len" in pipe.options:  # A question gets its one best answer, or none.
        options = {name: value for name, value in options.items() if name not in ("top_k", "handle_impossible_answer")}
    return options


def as_client_answer(pipe: Any, inputs: Any, result: Record, options: Mapping[str, Any]) -> Any:
    """A result with one decision gives its labels, best first. One with several, such as aspects, gives each."""
    if "answer" in result and isinstance(inputs, Mapping) and isinstance(inputs.get("context"), str):
        return {"start": 0, "end": 0, **pipe.with_offsets(result, inputs["context"])}
    if not isinstance(inputs, str):
        return result
    if "summary_text" in result:
        return [result]
    if "scores" not in result:
        return [[entry for key in ("aspects", "implicit", "categories", "messages") for entry in result.get(key, [])]]
    rest = {key: value for key, value in result.items() if key not in ("label", "score", "scores")}
    ranked = sorted(result["scores"].items(), key=lambda pair: -pair[1])
    labels = [{"label": label, "score": score, **rest} for label, score in ranked]
    return labels if "candidate_labels" in options else [labels]
