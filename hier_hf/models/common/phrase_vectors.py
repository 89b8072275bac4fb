"""How alike phrases and short passages are in meaning, by a sentence encoder."""

import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize
from transformers import AutoModel, AutoTokenizer

from .packing import encode_texts, position_limit

_PHRASE_TOKENS = 48
_TOKENS_AT_ONCE = 2048
_UNRELATED = ("weather", "door", "music", "money", "engine", "shirt", "river", "teacher", "smell", "software")


class PhraseVectors:
    def __init__(self, encoder: Any, tokenizer: Any, longest: int = _PHRASE_TOKENS) -> None:
        """A phrase is cut at `longest` tokens."""
        self._encoder, self._tokenizer, self._longest = encoder, tokenizer, min(longest, position_limit(encoder.config))
        unrelated = self.embed(_UNRELATED)
        self._floor = (unrelated @ unrelated.T)[~torch.eye(len(unrelated), dtype=torch.bool)].mean().clamp(max=0.9999)

    def embed(self, phrases: Sequence[str]) -> Tensor:
        """Unit vectors (phrases, width), on the CPU. That of an empty phrase is zero."""
        distinct = {phrase: index for index, phrase in enumerate(dict.fromkeys(phrases))}
        rows = self._tokenizer(list(distinct), truncation=True, max_length=self._longest, split_special_tokens=True)
        rows = rows["input_ids"]
        device = self._encoder.device
        ids = torch.tensor([token for row in rows for token in row], device=device)
        lengths = torch.tensor(list(map(len, rows)), device=device)
        with torch.no_grad():
            vectors = normalize(encode_texts(self._encoder, ids, lengths, _TOKENS_AT_ONCE, "mean").float().cpu())
        return vectors[[distinct[phrase] for phrase in phrases]] * torch.tensor([[bool(one)] for one in phrases])

    def likeness(self, vectors: Tensor, others: Tensor) -> Tensor:
        """(vectors, others): 1 for the same meaning, and 0 for that of unrelated words, whatever the encoder."""
        return (vectors @ others.T - self._floor) / (1 - self._floor)


def load_companion(name: str | None, device: torch.device, title: str, worse: str) -> tuple[Any, Any] | None:
    """The sentence encoder `name` and its tokenizer. Where it cannot be had, a warning says what will be `worse`."""
    if not name:
        return None
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        return AutoModel.from_pretrained(name, trust_remote_code=False).to(device), tokenizer
    except OSError:
        advice = "Run this once with a connection to the Hub."
        warnings.warn(f"The {title} {name} could not be loaded, so {worse} will be worse. {advice}", stacklevel=2)
        return None
