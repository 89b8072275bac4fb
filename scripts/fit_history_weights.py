"""Learn a conversation model's `history_weights` from the spans that QMSum marks for each question, and print them.

    python scripts/fit_history_weights.py runs/conversation-gnn

Half of the loss asks that the best-scored turns lie in a marked span. The other half asks for the whole span, which
takes in every "Yeah" between its ends.
"""

import argparse
import json
from collections.abc import Iterable, Iterator
from random import Random
from typing import Any

import torch
from history_data import Chat, qmsum
from torch import Tensor

import hier_hf
from hier_hf.models.conversation_gnn.history import ContextChooser, chat_cache
from hier_hf.models.conversation_gnn.history_ranking import HISTORY_WEIGHTS, history_signals, score_parts

Case = tuple[dict[str, Tensor], list[int]]
DECAY = 0.02


def cases(pipe: Any, chats: Iterable[Chat]) -> Iterator[Case]:
    memory = chat_cache()
    for chat in chats:
        for question, marked in chat.questions:
            with torch.no_grad():
                read = ContextChooser(pipe, memory, [*chat.messages, {"speaker": "asker", "text": question}]).reading()
            assert read.links is not None
            yield history_signals(read.wordings, read.meanings, read.links), sorted(marked)


def fitted(data: list[Case]) -> dict[str, float]:
    """Scaled so that "meaning" weighs 1."""
    weights = {name: torch.tensor(0.1, requires_grad=True) for name in HISTORY_WEIGHTS if name != "replies"}
    optimizer = torch.optim.LBFGS(list(weights.values()), max_iter=25, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        scores = (
            (torch.stack(list(score_parts(signals, weights).values())).sum(0), marked) for signals, marked in data
        )
        losses = [one.logsumexp(0) - (one[marked].logsumexp(0) + one[marked].mean()) / 2 for one, marked in scores]
        total = torch.stack(losses).mean() + DECAY * torch.stack(list(weights.values())).square().sum()
        total.backward()
        return total

    optimizer.step(loss)
    scale = weights["meaning"].item()
    own = {name: value.item() / (1 if name.endswith("match") else scale) for name, value in weights.items()}
    return {**HISTORY_WEIGHTS, **{name: round(value, 2) for name, value in own.items()}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--meetings", type=int, default=25, help="how many of the 162 training meetings to draw")
    options = parser.parse_args()
    meetings = Random(0).sample(list(qmsum("train")), options.meetings)
    print(json.dumps(fitted(list(cases(hier_hf.load(options.model), meetings)))))


if __name__ == "__main__":
    main()
