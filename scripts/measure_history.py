"""How much of a question's marked evidence `select_context` keeps, beside recency, BM25 and the cosine of embeddings.

    python scripts/measure_history.py conversation-gnn

Each question is put at the end of its whole chat. Of LoCoMo, the first three chats are for choosing, and the other
seven for reporting. Recall is the mean over questions, and its interval draws whole chats.
"""

import argparse
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import torch
from history_data import LOCOMO_PARTS, Chat, locomo, written
from sentence_vectors import FrozenVectors

import hier_hf
from hier_hf.evaluation.intervals import RESAMPLES
from hier_hf.hub.card import interval_text
from hier_hf.models.common.terms import bm25_scores, content_stems
from hier_hf.models.conversation_gnn.chat_items import select

# From the messages' tokens to what each costs, and what all may cost.
Budget = Callable[[list[int]], tuple[list[int], int]]


def ten_messages(sizes: list[int]) -> tuple[list[int], int]:
    return [1] * len(sizes), 10


def a_fifth(sizes: list[int]) -> tuple[list[int], int]:
    return sizes, sum(sizes) // 5


def without_names(chat: Chat) -> Chat:
    names = re.compile(rf"\b({'|'.join({one['speaker'] for one in chat.messages})})\b")
    return Chat(chat.messages, [(names.sub("someone", text), marked) for text, marked in chat.questions])


def recalls(pipe: Any, chat: Chat, vectors: FrozenVectors, budget: Budget) -> Iterator[tuple[str, float]]:
    """For each question and method, the share of the evidence that is kept. The peers see the speakers' names."""
    messages, questions = chat.messages, [text for text, _ in chat.questions]
    costs, most = budget(list(map(pipe.processor.size_of, pipe.processor.tokenize_texts(messages))))
    places = {id(message): index for index, message in enumerate(messages)}
    lines = [f"{one['speaker']}: {one['text']}" for one in messages]
    stems, history = [set(content_stems(line)) for line in lines], vectors.of(lines)
    for (question, marked), vector in zip(chat.questions, vectors.of(questions), strict=True):
        whole = [*messages, {"speaker": "asker", "text": question}]
        peers = {"BM25": bm25_scores(stems, set(content_stems(question))), "cosine": torch.as_tensor(history @ vector)}
        peers["BM25 with cosine"] = sum((one - one.mean()) / one.std().clamp(min=1e-3) for one in peers.values())
        peers["recency"] = torch.arange(len(messages))
        kept = {name: select(whole, scores.tolist(), costs, most) for name, scores in peers.items()}
        ours = pipe.select_context(whole, most, lambda message: costs[places[id(message)]])
        for name, chosen in {"select_context": [places[id(message)] for message in ours], **kept}.items():
            yield name, len(marked.intersection(chosen)) / len(marked)


def report(title: str, pipe: Any, chats: Iterable[Chat], vectors: FrozenVectors, budget: Budget) -> None:
    asked = [chat for chat in chats if chat.questions]
    counts, sums = np.array([len(chat.questions) for chat in asked]), defaultdict(lambda: np.zeros(len(asked)))
    for number, chat in enumerate(asked):
        for name, share in recalls(pipe, chat, vectors, budget):
            sums[name][number] += share
    drawn = np.random.default_rng(0).integers(len(counts), size=(RESAMPLES, len(counts)))
    print(f"{title}, {counts.sum():,} questions")
    for name, totals in sums.items():
        low, high = np.quantile(totals[drawn].sum(1) / counts[drawn].sum(1), [0.025, 0.975])
        print(
            f"  {name}: {interval_text({'value': totals.sum() / counts.sum(), 'low': low, 'high': high})}", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--part", choices=LOCOMO_PARTS, default="test")
    options = parser.parse_args()
    pipe, vectors, chats = hier_hf.load(options.model), FrozenVectors(window=256), list(locomo(options.part))
    report("LoCoMo, in ten messages", pipe, chats, vectors, ten_messages)
    report("LoCoMo without names, in ten messages", pipe, map(without_names, chats), vectors, ten_messages)
    report("Interleaved chats, in a fifth of the tokens", pipe, written(options.part, 60), vectors, a_fifth)


if __name__ == "__main__":
    main()
