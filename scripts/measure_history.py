"""How much of LoCoMo's marked evidence `select_context` keeps, beside recency, BM25 and the cosine of embeddings.

    python scripts/measure_history.py conversation-gnn

Each question is put at the end of its whole chat. The first three chats are for choosing, and the other seven for
reporting. Recall is the mean over questions, and its interval draws whole chats.
"""

import argparse
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from history_data import LOCOMO_PARTS, Chat, locomo
from sentence_vectors import FrozenVectors

import hier_hf
from hier_hf.evaluation.intervals import RESAMPLES
from hier_hf.hub.card import interval_text
from hier_hf.models.common.terms import bm25_scores, text_stems
from hier_hf.models.conversation_gnn.chat_items import select

MESSAGES, TOKENS = 10, 2000


def recalls(pipe: Any, chat: Chat, vectors: FrozenVectors) -> Iterator[tuple[str, list[float]]]:
    """For each question and method, the share of the evidence within both budgets."""
    processor, messages = pipe.processor, chat.messages
    sizes = list(map(processor.size_of, processor.tokenize_texts(messages)))
    lines = [f"{one['speaker']}: {one['text']}" for one in messages]  # Questions name the speaker whom they ask about.
    stems, history, asked = (
        list(map(text_stems, lines)),
        vectors.of(lines),
        vectors.of([text for text, _ in chat.questions]),
    )
    for (question, marked), vector in zip(chat.questions, asked, strict=True):
        whole = [*messages, {"speaker": "asker", "text": question}]
        peers: dict[str, Sequence[float]] = {
            "recency": range(len(messages)),
            "BM25": bm25_scores(stems, text_stems(question)).tolist(),
            "cosine": (history @ vector).tolist(),
        }
        kept = {
            name: [select(whole, scores, [1] * len(sizes), MESSAGES), select(whole, scores, sizes, TOKENS)]
            for name, scores in peers.items()
        }
        places = {id(message): index for index, message in enumerate(messages)}
        ours = pipe.select_context(whole, MESSAGES, lambda _: 1), pipe.select_context(whole, TOKENS)
        kept["select_context"] = [[places[id(message)] for message in chosen] for chosen in ours]
        for name, choices in kept.items():
            yield name, [len(marked.intersection(chosen)) / len(marked) for chosen in choices]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--part", choices=LOCOMO_PARTS, default="test")
    options = parser.parse_args()
    pipe, vectors = hier_hf.load(options.model), FrozenVectors(window=256)
    sums: dict[str, list[Any]] = {}
    counts = []
    for chat in locomo(options.part):
        counts.append(len(chat.questions))
        rows: dict[str, list[list[float]]] = {}
        for name, shares in recalls(pipe, chat, vectors):
            rows.setdefault(name, []).append(shares)
        for name, own in rows.items():
            sums.setdefault(name, []).append(np.sum(own, axis=0))

    drawn = np.random.default_rng(0).integers(len(counts), size=(RESAMPLES, len(counts)))
    print(f"{sum(counts):,} questions: recall at {MESSAGES} messages; within {TOKENS:,} tokens")
    for name, totals in sums.items():
        resampled = np.array(totals)[drawn].sum(1) / np.array(counts)[drawn].sum(1, keepdims=True)
        figures = zip(
            np.sum(totals, axis=0) / sum(counts), *np.quantile(resampled, [0.025, 0.975], axis=0), strict=True
        )
        print(name, "; ".join(interval_text({"value": mean, "low": low, "high": high}) for mean, low, high in figures))


if __name__ == "__main__":
    main()
