"""The peer of the question model: MiniLM, then a reranker, then a reader for SQuAD 2.0, each as it comes."""

import torch
from torch import Tensor
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

from hier_hf.models.common.records import Record
from hier_hf.models.common.sentence_encoder import CrossEncoder, SentenceEncoder, load_sentence_encoder
from hier_hf.models.hier_document.retrieval import PASSAGE_TOKENS, PassageIndex

_READER, _RETRIEVED, _READ, _LONGEST_SPAN = "deepset/roberta-base-squad2", 10, 3, 30


class StockPipeline:
    """Each passage stands under its heading. One that the reranker scores below zero is not read."""

    def __init__(self) -> None:
        cpu = torch.device("cpu")
        self._index = PassageIndex(
            SentenceEncoder(*load_sentence_encoder("sentence-transformers/all-MiniLM-L6-v2", cpu))
        )
        self._reranker = CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2", cpu)
        self._reader, self._tokenizer = (
            AutoModelForQuestionAnswering.from_pretrained(_READER),
            AutoTokenizer.from_pretrained(_READER),
        )

    def retrieved(self, asked: Record) -> list[tuple[float, str]]:
        texts = [passage.text for context in asked["context"] for passage in self._index.passages(context)]
        vectors = self._index.vectors([asked["question"], *texts])
        nearest = [texts[at] for at in (vectors[1:] @ vectors[0]).argsort(descending=True)[:_RETRIEVED]]
        scores = self._reranker.relevance(asked["question"], nearest, PASSAGE_TOKENS).tolist()
        return sorted(zip(scores, nearest, strict=True), reverse=True)[:_READ]

    def __call__(self, asked: Record) -> Record:
        spans = [self._read(asked["question"], text) for score, text in self.retrieved(asked) if score > 0]
        margin, answer = max(spans, default=(0.0, ""))
        return {"answer": answer if margin > 0 else "", "score": float(torch.tensor(margin).sigmoid())}

    @torch.inference_mode()
    def _read(self, question: str, text: str) -> tuple[float, str]:
        """The best span, after its lead over the null span."""
        pair = self._tokenizer(question, text, truncation="only_second", max_length=384, return_tensors="pt")
        outputs, inside = self._reader(**pair), torch.tensor([side == 1 for side in pair.sequence_ids()])
        sums: Tensor = outputs.start_logits.T + outputs.end_logits
        best = sums.masked_fill(~(inside[:, None] & inside).triu().tril(_LONGEST_SPAN - 1), -torch.inf).argmax()
        first, last = divmod(int(best), len(inside))
        return float(sums[first, last] - sums[0, 0]), text[
            pair.token_to_chars(first).start : pair.token_to_chars(last).end
        ]
