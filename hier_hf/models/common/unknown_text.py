"""Text that a model's tokenizer cannot read. The model answers all the same, and may sound sure."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from transformers import PreTrainedTokenizerBase

from .records import Record

_TEXT_KEYS = ("text", "question", "messages", "context", "sentences", "sections")
_SAMPLED_TEXTS, _SAMPLED_CHARACTERS = 50, 1000
UNKNOWN_TEXT = "This text is mostly unknown to the model's tokenizer, so its result means nothing."


def unknown_text_notice(model_type: str) -> str:
    """In words for a count."""
    trained = "a model trained with --backbone FacebookAI/xlm-roberta-base"
    fits = {"hag_moe": "hag-moe-multilingual", "section_led": "a model trained on a backbone in that language"}
    return f"records that are mostly unknown to this model's tokenizer ({fits.get(model_type, trained)} reads more)"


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
