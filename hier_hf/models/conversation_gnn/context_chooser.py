"""From a chat and a budget to the history worth keeping, and the reasons for it."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from tokenizers import Encoding

from ..common.decisions import probabilities
from ..common.records import Record
from .chat_items import image_tokens, plain_message
from .chat_memory import ChatMemory, ChatReading, marks_of
from .context_selection import Groups, select
from .history_ranking import Wording, history_signals, relevance_to_last, score_parts
from .processing_conversation_gnn import GraphExample

_MESSAGES_AT_ONCE = 1024


class ContextChooser:
    """One call of `select_context`. The model runs only once a score is asked for."""

    def __init__(self, pipe: Any, memory: ChatMemory, items: Sequence[Any] | str) -> None:
        self._pipe, self._memory = pipe, memory
        given = items if isinstance(items, str) else list(map(plain_message, items))
        self._messages = pipe.processor.check(given)["messages"]
        # A raw log may end in blank lines.
        self.items = self._messages if isinstance(items, str) else items[: len(self._messages)]
        self._marks = marks_of(self._messages)
        self._known = memory.longest(self._marks) or ChatReading(pipe.processor.turn_reader())
        self._encodings = pipe.processor.tokenize_texts(self._messages[len(self._known.sizes) :])
        self._sizes = [*self._known.sizes, *map(pipe.processor.size_of, self._encodings)]

    def choose(self, budget: int, count_tokens: Callable[[Any], int] | None, explain: bool) -> list[Any]:
        earlier = self.items[:-1]
        if count_tokens:
            sizes = list(map(count_tokens, earlier))
        else:
            sizes = [size + image_tokens(item) for size, item in zip(self._sizes, earlier, strict=False)]
        if not earlier or (not explain and sum(max(1, size) for size in sizes) <= budget):
            return list(earlier)

        reading = self.reading()
        parts = self._score_parts(reading)
        scores = torch.stack(list(parts.values())).sum(0).tolist()
        kept = select(self.items, scores, sizes, budget)
        return self._explained(kept, scores, parts, reading) if explain else [earlier[index] for index in kept]

    def reading(self) -> ChatReading:
        """The chat without its last message is kept too, for another question may take that one's place."""
        reading, count = self._known, len(self._messages)
        for end in [*range(len(reading.sizes), count - 1, _MESSAGES_AT_ONCE), count - 1, count]:
            if end > len(reading.sizes):
                reading = self._read_on(reading, end)
                if end >= count - 1:
                    self._memory.keep(self._marks, reading)
        return reading

    def _read_on(self, before: ChatReading, end: int) -> ChatReading:
        first, skipped, reader = len(before.sizes), len(self._known.sizes), before.reader.fork()
        messages = self._messages[first:end]
        encodings: list[Encoding] = self._encodings[first - skipped : end - skipped]
        turns = list(map(reader.read, messages, encodings))
        inputs = self._pipe.preprocess([GraphExample({"messages": messages}, turns, before.recent, first)])["inputs"]
        outputs = self._pipe.model(**inputs, state=before.state, use_cache=True)
        return ChatReading(
            reader,
            (*before.recent, *turns)[-self._pipe.model.config.window :],
            outputs.state,
            tuple(self._sizes[:end]),
            (*before.wordings, *map(Wording.of, turns)),
            _extended(before.links, probabilities(outputs.logits)),
            _extended(before.meanings, outputs.get("meanings", outputs.get("embeddings"))),
        )

    def _score_parts(self, reading: ChatReading) -> dict[str, torch.Tensor]:
        assert reading.links is not None
        if (weights := self._pipe.model.config.history_weights) is None:
            return {"replies": torch.tensor(relevance_to_last(reading.links, reading.meanings))}
        return score_parts(history_signals(reading.wordings, reading.meanings, reading.links), weights)

    def _explained(
        self, kept: list[int], scores: list[float], parts: dict[str, torch.Tensor], reading: ChatReading
    ) -> list[Record]:
        groups, chain, last = Groups(self.items), _reply_chain(reading), reading.wordings[-1]
        entries = []
        for index in kept:
            wording, message = reading.wordings[index], self._messages[index]
            speaker = [message["speaker"]] if wording.speaker in last.named else []
            entries.append(
                {
                    "index": index,
                    "message": self.items[index],
                    "score": scores[index],
                    "score_parts": {name: float(part[index]) for name, part in parts.items()},
                    "reply_chain": chain[: chain.index(index) + 1] if index in chain else [],
                    "shared_words": sorted(wording.stems[stem] for stem in _telling_stems(wording, reading.wordings)),
                    "shared_names": speaker + sorted(wording.entities & last.entities),
                    "kept_with": [other for other in groups.members[groups.roots[index]] if other != index],
                    "required": any(groups.claims(groups.roots[index])),
                }
            )
        return entries


def _extended(rows: torch.Tensor | None, batch_of_one: torch.Tensor | None) -> torch.Tensor | None:
    if batch_of_one is None:
        return None
    return torch.cat([*([] if rows is None else [rows]), batch_of_one[0].cpu()])


def _reply_chain(reading: ChatReading) -> list[int]:
    """The last message, its best parent, that one's, and so on to the start of the thread."""
    assert reading.links is not None
    steps, chain = reading.links.argmax(-1).tolist(), [len(reading.links) - 1]
    while steps[chain[-1]]:
        chain.append(chain[-1] - steps[chain[-1]])
    return chain


def _telling_stems(wording: Wording, wordings: Sequence[Wording]) -> list[str]:
    """The stems that it shares with the last message, but for those that a fifth of a longer chat has too."""
    shared, most = wording.stems.keys() & wordings[-1].stems.keys(), max(3, len(wordings) // 5)
    return [stem for stem in shared if sum(stem in other.stems for other in wordings) <= most]
