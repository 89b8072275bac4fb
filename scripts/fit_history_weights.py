"""Learn a conversation model's `history_weights` from QMSum's meetings and model-written channels, and print them.

    python scripts/fit_history_weights.py runs/conversation-gnn

Half of the loss asks that the best-scored messages lie in the marked span. The other half asks for the whole span,
which in a meeting takes in every "Yeah" between its ends.
"""

import argparse
import json
from collections.abc import Iterable, Iterator, Sequence
from random import Random
from typing import Any, NamedTuple

import torch
from history_data import Chat, qmsum, written
from torch import Tensor

import hier_hf
from hier_hf.models.conversation_gnn.history import ContextChooser, chat_cache
from hier_hf.models.conversation_gnn.history_ranking import HISTORY_WEIGHTS, history_signals, score_parts

DECAY = 0.02


class Case(NamedTuple):
    signals: dict[str, Tensor]
    links: Tensor
    marked: list[int]


def cases(pipe: Any, chats: Iterable[Chat]) -> Iterator[Case]:
    memory = chat_cache()
    for chat in chats:
        for question, marked in chat.questions:
            with torch.no_grad():
                read = ContextChooser(
                    pipe, memory, [*chat.messages, {"speaker": "asker", "text": question}]
                ).read_chat()
            assert read.links is not None
            yield Case(history_signals(read.terms, read.meanings, read.links), read.links, sorted(marked))


def fitted(data_sets: Sequence[Sequence[Case]]) -> dict[str, float]:
    """Each data set counts the same. The weights are scaled so that "meaning" weighs 1."""
    weights = {name: torch.tensor(0.1, requires_grad=True) for name in HISTORY_WEIGHTS if name != "replies"}
    optimizer = torch.optim.LBFGS(list(weights.values()), max_iter=25, line_search_fn="strong_wolfe")

    def loss_of(case: Case) -> Tensor:
        scores = torch.stack(list(score_parts(case.signals, case.links, weights).values())).sum(0)
        return scores.logsumexp(0) - (scores[case.marked].logsumexp(0) + scores[case.marked].mean()) / 2

    def loss() -> Tensor:
        optimizer.zero_grad()
        total = torch.stack([torch.stack(list(map(loss_of, data))).mean() for data in data_sets]).mean()
        total = total + DECAY * torch.stack(list(weights.values())).square().sum()
        total.backward()
        return total

    optimizer.step(loss)
    scale = weights["meaning"].item()
    own = {name: value.item() / (1 if name.endswith("match") else scale) for name, value in weights.items()}
    return {**HISTORY_WEIGHTS, **{name: round(value, 2) for name, value in own.items()}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--meetings", type=int, default=15, help="how many of the 162 training meetings to draw")
    options = parser.parse_args()
    pipe, meetings = hier_hf.load(options.model), Random(0).sample(list(qmsum("train")), options.meetings)
    print(json.dumps(fitted([list(cases(pipe, chats)) for chats in (meetings, written("train", 40))])))


if __name__ == "__main__":
    main()
