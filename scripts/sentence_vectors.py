"""A stock sentence encoder's vectors, for the baselines of the measuring scripts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from hier_hf import HierDocumentModel
from hier_hf.models.common.packing import LRUCache, encode_texts
from hier_hf.runs.loading import make_pipeline, start_model

SMALL_BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"


class FrozenVectors:
    """The mean state over windows of `window` tokens, of unit length."""

    def __init__(self, window: int = 128) -> None:
        self._window = window
        self._encoder, self._tokenizer = (kind.from_pretrained(SMALL_BACKBONE) for kind in (AutoModel, AutoTokenizer))
        self._known: dict[str, Any] = {}

    @torch.inference_mode()
    def of(self, texts: Sequence[str]) -> Any:
        if new := sorted(set(texts) - self._known.keys()):
            windows = self._tokenizer(new, truncation=True, max_length=self._window, return_overflowing_tokens=True)
            ids, owners = windows["input_ids"], torch.tensor(windows["overflow_to_sample_mapping"])
            lengths = torch.tensor(list(map(len, ids)))
            means = encode_texts(self._encoder, torch.tensor([i for row in ids for i in row]), lengths, 2048, "mean")
            totals = means.new_zeros(len(new), means.shape[1]).index_add(0, owners, means * lengths[:, None])
            self._known |= dict(zip(new, torch.nn.functional.normalize(totals).numpy(), strict=True))
        return np.stack([self._known[text] for text in texts])


class DocumentVectors:
    """The mean state of all of a document's tokens, of unit length, which is what an untrained document model gives."""

    def __init__(self, memory: LRUCache[Any] | None) -> None:
        settings = {"contrastive": True, "window_tokens": 128, "level_width": 32}
        model, processor = start_model(HierDocumentModel, settings, SMALL_BACKBONE, None)
        model.backbone.state_cache = memory
        self.of = make_pipeline(model.eval(), processor).embed
