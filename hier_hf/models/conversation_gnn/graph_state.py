"""What one block of messages leaves for the next."""

from dataclasses import dataclass, field

import torch
from torch import Tensor


@dataclass
class GraphState:
    """What the last `window` messages leave for the next ones, by name: rows for each message, or for each token."""

    messages: dict[str, Tensor] = field(default_factory=dict)
    tokens: dict[str, Tensor] = field(default_factory=dict)

    def with_messages(self, name: str, rows: Tensor) -> Tensor:
        """Add the new messages' rows, and give them after the remembered ones."""
        self.messages[name] = torch.cat([self.messages.get(name, rows[:0]), rows])
        return self.messages[name]

    def with_tokens(self, name: str, rows: Tensor) -> Tensor:
        self.tokens[name] = torch.cat([self.tokens.get(name, rows[:0]), rows])
        return self.tokens[name]

    def last(self, count: int) -> "GraphState":
        """The rows are copied, so that a state that is kept does not hold on to its whole block."""
        messages = {name: rows[-count:].clone() for name, rows in self.messages.items()}
        num_tokens = int(messages["lengths"].sum())
        return GraphState(messages, {name: rows[-num_tokens:].clone() for name, rows in self.tokens.items()})
