"""How alike phrases and short passages are in meaning, by a sentence encoder."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from torch import Tensor
from torch.nn.functional import normalize
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from .errors import InputError, quoted
from .packing import encode_texts, encode_tokens, position_limit

_PHRASE_TOKENS = 48
_TOKENS_AT_ONCE = 2048
_UNRELATED = ("weather", "door", "music", "money", "engine", "shirt", "river", "teacher", "smell", "software")

# It is given each further encoder that a pipeline loads, with its tokenizer, and may put it on a faster back end.
OnLoad = Callable[[Any, Any], None] | None


class SentenceEncoder:
    def __init__(self, encoder: Any, tokenizer: Any) -> None:
        self._encoder, self._tokenizer = encoder, tokenizer
        unrelated = self.embed(_UNRELATED)
        self._floor = (unrelated @ unrelated.T)[~torch.eye(len(unrelated), dtype=torch.bool)].mean().clamp(max=0.9999)

    def embed(self, phrases: Sequence[str], longest: int = _PHRASE_TOKENS) -> Tensor:
        """Unit vectors (phrases, width) of the first `longest` tokens, on the CPU. That of an empty phrase is zero."""
        longest = min(longest, position_limit(self._encoder.config))
        distinct = {phrase: index for index, phrase in enumerate(dict.fromkeys(phrases))}
        rows = self._tokenizer(list(distinct), truncation=True, max_length=longest, split_special_tokens=True)
        rows = rows["input_ids"]
        device = self._encoder.device
        ids = torch.tensor([token for row in rows for token in row], device=device)
        lengths = torch.tensor(list(map(len, rows)), device=device)
        with torch.no_grad():
            vectors = normalize(encode_texts(self._encoder, ids, lengths, _TOKENS_AT_ONCE, "mean").float().cpu())
        return vectors[[distinct[phrase] for phrase in phrases]] * torch.tensor([[bool(one)] for one in phrases])

    def similarity(self, vectors: Tensor, others: Tensor) -> Tensor:
        """(vectors, others): 1 for the same meaning, and 0 for that of unrelated words, whatever the encoder."""
        return (vectors @ others.T - self._floor) / (1 - self._floor)


class CrossEncoder:
    """A model that reads two texts together: a reranker, or a judge of entailment."""

    def __init__(
        self, name: str, device: torch.device, revisions: Mapping[str, str] | None = None, on_load: OnLoad = None
    ) -> None:
        self._model, self._tokenizer = load_sentence_encoder(
            name, device, revisions, on_load, AutoModelForSequenceClassification
        )

    @torch.no_grad()
    def _logits(self, first: str, second: str, longest: int) -> Tensor:
        options = {"truncation": True, "max_length": min(longest, position_limit(self._model.config))}
        pair = self._tokenizer(first, second, return_tensors="pt", split_special_tokens=True, **options)
        model, pair = self._model, pair.to(self._model.device)
        if not hasattr(model.base_model, "backend") or hasattr(model, "pre_classifier"):
            return model(**pair).logits[0].float().cpu()
        ids, types = pair["input_ids"][0], pair.get("token_type_ids", [None])[0]
        states = encode_tokens(model.base_model, ids, torch.tensor([len(ids)]), len(ids), types)[None]
        pooler = getattr(model, "pooler", None) or getattr(model.base_model, "pooler", None)
        return model.classifier(pooler(states) if pooler else states)[0]

    def relevance(self, question: str, passages: Sequence[str], longest: int) -> Tensor:
        """(passages,): the log-odds that each answers the question. Each is read alone, with no padding."""
        return torch.stack([self._logits(question, passage, longest)[-1] for passage in passages])

    def entailment(self, premise: str, claim: str, longest: int) -> float:
        """The log-odds that the premise entails the claim, against its contradicting it."""
        logits = self._verdicts(premise, claim, longest)
        return logits["entailment"] - logits["contradiction"]

    def chance_of_entailment(self, premise: str, claim: str, longest: int) -> float:
        """Against its contradicting the claim, or leaving it open."""
        logits = self._verdicts(premise, claim, longest)
        return 1 / sum(math.exp(logit - logits["entailment"]) for logit in logits.values())

    def _verdicts(self, premise: str, claim: str, longest: int) -> dict[str, float]:
        labels = (label.casefold() for _, label in sorted(self._model.config.id2label.items()))
        logits = dict(zip(labels, self._logits(premise, claim, longest).tolist(), strict=True))
        if not {"entailment", "contradiction"} <= logits.keys():
            raise InputError(
                'entailment_model lacks the labels "entailment" and "contradiction". Give a model for NLI.'
            )
        return logits


def load_sentence_encoder(
    name: str,
    device: torch.device,
    revisions: Mapping[str, str] | None = None,
    on_load: OnLoad = None,
    auto_class: Any = AutoModel,
) -> tuple[Any, Any]:
    """The sentence encoder `name` and its tokenizer. The Hub is asked only where the cache lacks it."""
    revision = (revisions or {}).get(name)
    is_here = Path(name).exists() or isinstance(
        try_to_load_from_cache(name, "model.safetensors", revision=revision), str
    )
    options = {"revision": revision, "local_files_only": is_here, "trust_remote_code": False}
    try:
        if not is_here:
            get_hf_file_metadata(hf_hub_url(name, "config.json", revision=revision))  # A download would retry for long.
        tokenizer = AutoTokenizer.from_pretrained(name, **options)
        model = auto_class.from_pretrained(name, use_kernels=False, **options).to(device)
    except Exception as error:  # The network, the disk and each file's parser have errors of their own.
        hint = "Delete its folder, and fetch it again." if is_here else "Run this once with a connection to the Hub."
        raise InputError(
            f"the sentence encoder {quoted(name, 200)} could not be loaded ({quoted(error, 200)}). {hint}"
        ) from error
    if on_load:
        on_load(model.base_model, tokenizer)
    return model, tokenizer
