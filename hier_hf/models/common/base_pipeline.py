"""Records in, results out: batching by a token budget, for every architecture's pipeline."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import suppress
from copy import deepcopy
from typing import Any, ClassVar

import torch
from transformers import Pipeline

from .base_processor import UNKNOWN_TEXT, Example, truncation
from .classification import apply_threshold_and_top_k, check_threshold_and_top_k
from .errors import EmptyRecord, InputError, check_names, located, quoted
from .records import Record, batch_rows, identity, is_pandas, pandas_records
from .sentence_encoder import CrossEncoder, OnLoad

_BATCH_TOKENS = 8192
_CHUNK_CHARACTERS = 500_000
_RECORD_KEYS = {"text", "text_pair", "aspect", "aspects", "messages", "question", "context", "title", "sections"}
FILE_NAME = re.compile(
    r"\S{1,500}\.(csv|docx|eml|html?|jsonl?|log|md|n?xml|pdf|srt|tex|txt|vtt|xlsx|zip)", flags=re.IGNORECASE
)

# The parameters of `text_classification`, `zero_shot_classification` and `question_answering` that can be honoured.
CLIENT_PARAMETERS = frozenset(
    {"top_k", "function_to_apply", "candidate_labels", "multi_label", "handle_impossible_answer", "max_answer_len"}
)


class HierPipeline(Pipeline):
    """A pipeline whose three steps each take a batch of records.

    A subclass names its task and writes `postprocess`. One record gives one result, a list or a data set gives a list
    in the same order, and any other iterable gives an iterator. A pandas Series, a DataFrame and a `KeyDataset`
    give a list, in which a row without text has an empty result. A result that cannot be trusted has a `notice`.
    """

    task_name: ClassVar[str]
    options: ClassVar[tuple[str, ...]] = ("explain",)

    # Where one record takes long, the pipeline calls it at each step with what it is doing.
    on_status: Callable[[str], None] | None = None
    on_load: OnLoad = None

    _load_processor = True
    _load_tokenizer = False
    _load_image_processor = False
    _load_video_processor = False
    _load_feature_extractor = False

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        # With this package installed, `pipeline()` takes the model from it but the pipeline from the folder, which may
        # be of an earlier release. The model's own pipeline stands in, so that the two never have to fit each other.
        own = getattr(args[0] if args else kwargs.get("model"), "pipeline_class", cls)
        return own(*args, **kwargs) if own is not cls and own.__name__ == cls.__name__ else super().__new__(cls)

    def __init__(self, model: Any, processor: Any = None, **kwargs: Any) -> None:
        if processor is None:
            raise InputError("this pipeline needs the model's processor. Pass processor=.")
        super().__init__(model, processor=processor, **{"task": self.task_name, **kwargs})
        for name, weight in model.named_parameters():
            # A sum is far quicker than a look at each value, and is NaN if any of them is.
            if weight.is_floating_point() and not weight.is_meta and weight.detach().sum(dtype=torch.float32).isnan():
                raise InputError(
                    f"the weights {quoted(name)} hold NaN, so every score would be NaN. "
                    "Copy the model again, or train it again with a lower learning rate."
                )

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        check_names(options, self.options)
        check_threshold_and_top_k(**options)
        return {}, options, options

    def __call__(self, inputs: Any = None, batch_size: int | None = None, **options: Any) -> Any:
        """Predict. `explain=True` adds the model's explanation; `batch_size` caps the records in one batch.

        One record may also be given by its keys, as in `pipe(question=..., context=...)`.
        """
        if inputs is None:
            inputs = {key: options.pop(key) for key in list(options) if key in _RECORD_KEYS} or None
        inputs = batch_rows(inputs)
        options = {**self._forward_params, **self._sanitize_parameters(**options)[1]}
        if isinstance(inputs, str) and FILE_NAME.fullmatch(inputs):
            raise InputError(
                f"{quoted(inputs)} looks like a file's name, and a pipeline opens no files. Use hier_hf.predict(model, "
                "path). If that is the text itself, give it in a list."
            )
        size = batch_size or self._batch_size
        if is_pandas(inputs):
            return self._for_table(pandas_records(inputs), size, options)
        if isinstance(inputs, torch.utils.data.Dataset) and isinstance(inputs, Sized):
            cells = (inputs[index] for index in range(len(inputs)))
            return self._for_table(["" if cell is None else cell for cell in cells], size, options)
        single = self.processor.is_record(inputs)
        results = self._stream([inputs] if single else inputs, size, options)
        if single:
            return next(results)
        return list(results) if isinstance(inputs, Sized) else results

    def empty_result(self) -> Record:
        """What a row without text gets."""
        return {}

    def _for_table(self, rows: Sequence[Any], batch_size: int | None, options: dict[str, Any]) -> list[Record]:
        filled = {}
        for index, row in enumerate(rows):
            with suppress(EmptyRecord), located(f"record {index}"):
                filled[index] = self.processor.check(row)
        results = dict(zip(filled, self._stream(list(filled.values()), batch_size, options), strict=True))
        return [results[index] if index in results else self.empty_result() for index in range(len(rows))]

    def _stream(self, inputs: Iterable[Any], batch_size: int | None, options: dict[str, Any]) -> Iterator[Record]:
        checked = (self.processor.check_all([item], index)[0] for index, item in enumerate(inputs))
        for records in in_chunks(checked, grows=not isinstance(inputs, Sized)):
            in_parts = [self._predict_in_parts(record, options) for record in records]
            whole = [record for record, result in zip(records, in_parts, strict=True) if result is None]
            results = self._predict_distinct(whole, batch_size, options)
            for record, result in zip(records, in_parts, strict=True):
                notice = {"notice": UNKNOWN_TEXT} if self.processor.unknown_text(record) else {}
                yield {**identity(record), **notice, **(next(results) if result is None else result)}

    def _predict_distinct(
        self, records: Sequence[Record], batch_size: int | None, options: dict[str, Any]
    ) -> Iterator[Record]:
        """A record that differs from an earlier one in its id alone is not computed again."""
        keys = list(map(content_key, records))
        distinct, uses = dict(zip(keys, records, strict=True)), Counter(keys)
        results = dict(zip(distinct, self._predict(list(distinct.values()), batch_size, options), strict=True))
        return (deepcopy(results[key]) if uses[key] > 1 else results[key] for key in keys)

    def _predict(self, records: Sequence[Record], batch_size: int | None, options: dict[str, Any]) -> list[Record]:
        examples, results = self.processor.encode(records), dict[int, Record]()
        for members in _batches(examples, batch_size):
            with self.device_placement(), torch.inference_mode():
                outputs = self._forward(self.preprocess([examples[index] for index in members]), **options)
                results.update(zip(members, self.postprocess(outputs, **options), strict=True))
        return [{**results[index], **truncation(example)} for index, example in enumerate(examples)]

    def _predict_in_parts(self, record: Record, options: dict[str, Any]) -> Record | None:
        """The result of a record that is too long to hold at once, where the model can take it a part at a time."""
        if not (parts := self.parts_of(record)):
            return None
        return self.joined(record, (self._predict([part], None, options)[0] for part in parts))

    def parts_of(self, record: Record) -> list[Record]:
        """Records that can be predicted apart, in place of one that is long. Other records have none."""
        return []

    def joined(self, record: Record, results: Iterable[Record]) -> Record:
        """A record's result, from those of its parts."""
        raise NotImplementedError

    def load_cross_encoder(self, name: str | None) -> CrossEncoder | None:
        """The reranker or judge that a setting names, if it names one, on this pipeline's device and back end."""
        return CrossEncoder(name, self.device, self.model.config.auxiliary_revisions, self.on_load) if name else None

    def forget(self) -> None:
        """Drop what is kept of earlier texts to make later calls quicker."""

    def answer_request(self, body: Mapping[str, Any]) -> Any:
        """The answer to the body of a request to an Inference Endpoint.

        Only `InferenceClient` sends `parameters` with nothing of ours in them, and it reads other shapes than ours.
        """
        if "inputs" not in body:
            raise InputError('the body must be {"inputs": ...}, with a text, a record or a list of them.')
        inputs, parameters = body["inputs"], body.get("parameters")
        result = self(inputs, **(options := own_options(self, parameters or {})))
        is_client = parameters is not None and parameters.keys() <= CLIENT_PARAMETERS and isinstance(result, dict)
        return as_client_answer(self, inputs, result, options) if is_client else result

    def preprocess(self, examples: Sequence[Example]) -> dict[str, Any]:
        return {"examples": examples, "inputs": self.ensure_tensor_on_device(**self.processor.collate(examples))}

    def _forward(self, batch: dict[str, Any], **options: Any) -> dict[str, Any]:
        return {**batch, "outputs": self.model(**batch["inputs"])}

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        self.model.save_pretrained(save_directory, **kwargs)
        self.processor.save_pretrained(save_directory)


class ClassifyingPipeline(HierPipeline):
    """A pipeline that chooses among labels, with two more options.

    `threshold` leaves out every label that scores under it, so that a person can decide there. Where a record may have
    several labels, it stands in for the model's own thresholds. `top_k` keeps the best few `scores`, best first.
    """

    options: ClassVar[tuple[str, ...]] = ("explain", "threshold", "top_k")

    def _stream(self, inputs: Iterable[Any], batch_size: int | None, options: dict[str, Any]) -> Iterator[Record]:
        others = dict(options)
        limits = [others.pop(name, None) for name in ("threshold", "top_k")]
        for result in super()._stream(inputs, batch_size, others):
            yield result if limits == [None, None] else apply_threshold_and_top_k(result, *limits) | identity(result)


def content_key(record: Record) -> str:
    """The same for two records that get the same result."""
    return ascii({key: value for key, value in record.items() if key != "id"})


def listed_names(given: str | Iterable[Any]) -> list[str]:
    """From a list, or from one text with commas or semicolons. A stray one of those names nothing."""
    names = re.split("[,;]", given) if isinstance(given, str) else given
    return [name for name in (str(name).strip() for name in names) if name]


def in_chunks(
    inputs: Iterable[Any],
    most: int = _CHUNK_CHARACTERS,
    size_of: Callable[[Any], int] = lambda record: len(str(record)),
    grows: bool | None = None,
) -> Iterator[list[Any]]:
    """Runs of records that are sorted and batched together, and that bound the memory.

    From an iterator, the first is one record and each is twice the size of the last, so the first results come at once.
    For the same reason, the records before a bad one are given before its error is raised.
    """
    grows = not isinstance(inputs, Sized) if grows is None else grows
    limit, size, chunk = 0 if grows else most, 0, []
    try:
        for record in inputs:
            chunk.append(record)
            size += size_of(record) + 100
            if size >= limit:
                yield chunk
                limit, size, chunk = min(2 * size, most), 0, []
    except InputError:
        yield from [chunk] if chunk and grows else []
        raise
    if chunk:
        yield chunk


def _batches(examples: Sequence[Example], batch_size: int | None) -> Iterator[list[int]]:
    """Indices of examples of like length, as many at a time as fit the token budget when padded."""
    sizes = [example.num_tokens for example in examples]
    order = sorted(range(len(examples)), key=sizes.__getitem__, reverse=True)
    start = 0
    while start < len(order):
        count = min(max(1, _BATCH_TOKENS // max(1, sizes[order[start]])), batch_size or len(order))
        yield order[start : start + count]
        start += count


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
