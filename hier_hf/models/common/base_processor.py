"""Records in, tensors out: the part that every architecture's processor shares."""

import inspect
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, Protocol

import torch
from tokenizers import Encoding
from torch import Tensor
from transformers import BatchFeature, PreTrainedTokenizerBase, ProcessorMixin
from typing_extensions import Self

from .backbones import load_tokenizer
from .base_config import HierConfig
from .classification import NO_TARGET
from .errors import InputError, did_you_mean, located, quoted
from .migration import migrate_processor
from .records import MULTI_LABEL, Record, batch_rows, label_list
from .saving import ShipsOwnCode, class_reference, copy_source, defining_class, staged
from .tensors import pad_lists

_COUNTED_CHARACTERS = 100_000

_TEXT_KEYS = ("text", "question", "messages", "context", "sentences", "sections")
_SAMPLED_TEXTS, _SAMPLED_CHARACTERS = 50, 1000
UNKNOWN_TEXT = "This text is mostly unknown to the model's tokenizer, so its result means nothing."


class Example(Protocol):
    """One record, tokenised. One that is read in part says which in an attribute `truncated`."""

    @property
    def record(self) -> Mapping[str, Any]: ...

    @property
    def num_tokens(self) -> int: ...


def truncation(example: Example) -> Record:
    """The `truncated` entry of a result, where the example has one."""
    truncated = getattr(example, "truncated", None)
    return {"truncated": truncated} if truncated else {}


class HierProcessor(ShipsOwnCode, ProcessorMixin):
    """Turns a list of records into a batch, so it is the data collator as well.

    A subclass annotates those fields of its `config_class` that it needs. They become its attributes, and are saved.

    Args:
        settings: The values of those fields. One that is left out has the configuration's default.
    """

    config_class: ClassVar[type[HierConfig]]

    labels: list[str]
    max_characters: int

    def __init__(self, tokenizer: PreTrainedTokenizerBase, settings: Mapping[str, Any] | None = None) -> None:
        if not tokenizer.is_fast:
            raise InputError(f"{type(tokenizer).__name__} gives no offsets. Choose a backbone with a fast tokenizer.")
        if len(tokenizer) <= len(tokenizer.added_tokens_decoder):  # transformers makes one so where files are missing.
            raise InputError("the tokenizer has no vocabulary, so tokenizer.json is missing. Copy the folder again.")
        super().__init__(tokenizer)
        values = self.config_class().settings() | dict(settings or {})
        for name in self._setting_names():
            setattr(self, name, values[name])
        self._label_ids = {label: index for index, label in enumerate(self.labels)}

        # Where the special tokens go is read off a pair of texts, which works for every tokenizer.
        pair = tokenizer("a", "b", return_token_type_ids=True)
        ids, sides = pair["input_ids"], pair.sequence_ids()
        first_end, second_end = (len(sides) - sides[::-1].index(side) for side in (0, 1))
        self._opening: list[int] = ids[: sides.index(0)]
        self._between: list[int] = ids[first_end : sides.index(1)]
        self._closing: list[int] = ids[second_end:]
        self._second_type: int = pair["token_type_ids"][sides.index(1)]

    @classmethod
    def from_backbone(cls, name: str | os.PathLike[str], config: HierConfig | None = None) -> Self:
        """The processor for a model of configuration `config`, with the tokenizer of `name`, a Hub id or a folder."""
        config = cls.config_class() if config is None else config
        tokenizer = load_tokenizer(name, config.text_config)
        return cls(tokenizer, config.settings())

    @classmethod
    def _setting_names(cls) -> list[str]:
        annotated = {name for owner in cls.__mro__ for name in inspect.get_annotations(owner)}
        return [name for name in ["labels", *cls.config_class.field_names()] if name in annotated]

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "settings": {name: getattr(self, name) for name in self._setting_names()}}

    @classmethod
    def get_processor_dict(cls, *args: Any, **kwargs: Any) -> Any:
        """Read a saved processor's settings, in today's format.

        Without its file, transformers would give the processor default settings, which need not be the model's.
        """
        settings, rest = super().get_processor_dict(*args, **kwargs)
        if "auto_map" not in settings:
            raise InputError("processor_config.json is missing. Save or push the processor along with the model.")
        return migrate_processor(settings, cls.config_class.model_type), rest

    def __call__(self, records: Any, return_tensors: str = "pt") -> BatchFeature:
        """Check, tokenise and pad one record or a list of them. Labels become targets where records have them."""
        if return_tensors != "pt":
            raise InputError('this processor gives PyTorch tensors only. Pass return_tensors="pt".')
        records = batch_rows(records)
        examples = self.encode(self.check_all([records] if self.is_record(records) else records))
        return BatchFeature({**self.collate(examples), **self.collate_targets(examples)})

    def is_record(self, value: object) -> bool:
        """Whether `value` is one record, as against many."""
        return isinstance(value, str) or hasattr(value, "keys") or not isinstance(value, Iterable)

    def check_all(self, records: Iterable[object], first_index: int = 0) -> list[Record]:
        checked = []
        for index, record in enumerate(records, first_index):
            with located(f"record {index}"):
                checked.append(self.check(record))
        return checked

    def encode_all(self, records: Iterable[Record]) -> Iterator[Any]:
        """As `encode`, a few records at a time, so that a whole data set's tokens are never held at once."""
        remaining = iter(records)
        while some := list(islice(remaining, 64)):
            yield from self.encode(some)

    def check(self, record: object) -> Any:
        """The record in its full form, as the `TypedDict` of its kind, or `InputError`."""
        raise NotImplementedError

    def encode(self, records: Sequence[Any]) -> list[Any]:
        """Tokenise checked records, giving an `Example` for each."""
        raise NotImplementedError

    def cuts(self, example: Any) -> list[str]:
        """Which of its parts the model will not see whole, in words for a count."""
        return ["records that are read in part"] if truncation(example) else []

    def unknown_text(self, record: Any) -> list[str]:
        """Words for a count, if the tokenizer cannot read most of a checked record."""
        return [unknown_text_notice(self.config_class)] if is_mostly_unknown(record, self.tokenizer) else []

    def collate(self, examples: Sequence[Any]) -> dict[str, Any]:
        """The model's inputs, with one row for each example."""
        raise NotImplementedError

    def collate_targets(self, examples: Sequence[Any]) -> dict[str, Any]:
        """The model's targets, or nothing where no example is annotated."""
        raise NotImplementedError

    def _tokenize(self, texts: Sequence[str]) -> list[Encoding]:
        """Whole texts, without special tokens. A "[SEP]" that someone typed stays text."""
        if not texts:
            return []
        return self.tokenizer(
            list(texts),
            add_special_tokens=False,
            split_special_tokens=True,
            return_attention_mask=False,
            return_token_type_ids=False,
            verbose=False,
        ).encodings

    def _has_more_tokens(self, text: str, limit: int) -> bool:
        """Whether `text` is far over `limit`. It is tokenised a part at a time, and no further than needed."""
        if len(text) <= limit:
            return False
        count = 0
        for start in range(0, len(text), _COUNTED_CHARACTERS):
            count += len(self._tokenize([" ".join(text[start : start + _COUNTED_CHARACTERS].split())])[0])
            if count > 2 * limit:
                return True
        return False

    def _class_targets(self, rows: Sequence[Sequence[str | list[str] | None]], problem_type: str | None) -> Tensor:
        """(rows, longest row) of classes; or for several labels, (rows, longest row, labels) of ones and zeros."""
        if problem_type != MULTI_LABEL:
            for listed in (label for row in rows for label in row if isinstance(label, list)):
                raise InputError(
                    f"the label {quoted(listed)} is a list. Give one, or set problem_type to {MULTI_LABEL}."
                )
            return pad_lists(
                [[self._label_id(str(one)) if one else NO_TARGET for one in row] for row in rows], NO_TARGET
            )
        targets = torch.full((len(rows), max(map(len, rows)), len(self.labels)), torch.nan)
        for row, labels in zip(targets, rows, strict=True):
            for target, label in zip(row, labels, strict=False):
                if label is not None:
                    target.zero_()[list(map(self._label_id, label_list(label)))] = 1.0
        return targets

    def _label_id(self, label: str) -> int:
        if label not in self._label_ids:
            raise InputError(f"the model has no label {quoted(label)}. {did_you_mean(label, self.labels)}")
        return self._label_ids[label]

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> list[str]:
        shipped = defining_class(type(self), "config_class")
        self.auto_map = {"AutoProcessor": class_reference(shipped)}
        with staged(save_directory) as stage:
            copy_source(shipped, stage)
            written = super().save_pretrained(os.fspath(stage), **kwargs)
        return [str(Path(save_directory, Path(path).name)) for path in written]


def unknown_text_notice(config_class: type[HierConfig]) -> str:
    """The words under which such records are counted."""
    return f"records that are mostly unknown to this model's tokenizer ({config_class.for_other_languages} reads more)"


def is_mostly_unknown(record: Record, tokenizer: PreTrainedTokenizerBase) -> bool:
    """Whether over half of the characters at the record's start give the unknown token, or no token at all."""
    sample = " ".join(" ".join(text[:_SAMPLED_CHARACTERS].split()) for text in islice(_texts(record), _SAMPLED_TEXTS))
    if sample.isascii() and sample.isprintable():
        return False
    sample = sample[:_SAMPLED_CHARACTERS]
    [encoding] = tokenizer([sample], add_special_tokens=False, split_special_tokens=True, verbose=False).encodings
    tokens = zip(encoding.ids, encoding.offsets, strict=True)
    unknown = sum(end - start for token, (start, end) in tokens if token == tokenizer.unk_token_id)
    return not encoding.ids or 2 * unknown > len(sample) - sample.count(" ")


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from (text for key in _TEXT_KEYS if key in value for text in _texts(value[key]))
    elif isinstance(value, list):
        yield from (text for item in value for text in _texts(item))
