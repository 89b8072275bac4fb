"""How alike short phrases are in meaning, by a sentence encoder."""

import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize
from transformers import AutoModel, AutoTokenizer

from ..common.packing import encode_texts, position_limit

_PHRASE_TOKENS = 48
_TOKENS_AT_ONCE = 2048
_UNRELATED = ("weather", "door", "music", "money", "engine", "shirt", "river", "teacher", "smell", "software")


class PhraseVectors:
    """It uses the model's `topic_encoder`. Without one it uses the backbone, which training has made worse at this."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._encoder, self._tokenizer = model.backbone, tokenizer
        if name := model.config.topic_encoder:
            try:
                self._tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
                self._encoder = AutoModel.from_pretrained(name, trust_remote_code=False).to(model.device)
            except OSError:
                self._tokenizer = tokenizer
                warnings.warn(
                    f"The topic encoder {name} could not be loaded, so categories and groups of terms will be worse. "
                    "Run this once with a connection to the Hub.",
                    stacklevel=2,
                )
        unrelated = self.embed(_UNRELATED)
        self._floor = (unrelated @ unrelated.T)[~torch.eye(len(unrelated), dtype=torch.bool)].mean().clamp(max=0.9999)

    def embed(self, phrases: Sequence[str]) -> Tensor:
        """Unit vectors (phrases, width), on the CPU. That of an empty phrase is zero."""
        distinct = {phrase: index for index, phrase in enumerate(dict.fromkeys(phrases))}
        longest = min(_PHRASE_TOKENS, position_limit(self._encoder.config))
        rows = self._tokenizer(list(distinct), truncation=True, max_length=longest, split_special_tokens=True)[
            "input_ids"
        ]
        device = self._encoder.device
        ids = torch.tensor([token for row in rows for token in row], device=device)
        lengths = torch.tensor(list(map(len, rows)), device=device)
        with torch.no_grad():
            vectors = normalize(encode_texts(self._encoder, ids, lengths, _TOKENS_AT_ONCE, "mean").float().cpu())
        return vectors[[distinct[phrase] for phrase in phrases]] * torch.tensor([[bool(one)] for one in phrases])

    def likeness(self, vectors: Tensor, others: Tensor) -> Tensor:
        """(vectors, others): 1 for the same meaning, and 0 for that of unrelated words, whatever the encoder."""
        return (vectors @ others.T - self._floor) / (1 - self._floor)
