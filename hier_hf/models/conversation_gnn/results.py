"""From the model's outputs to links, threads and antecedents, for a whole conversation or a live one."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from torch import Tensor
from typing_extensions import NotRequired, TypedDict

from ..common.classification import probabilities
from ..common.conversations import Message
from ..common.records import Record
from .configuration_conversation_gnn import ConversationGNNConfig
from .processing_conversation_gnn import GraphExample
from .scorers import antecedent_span
from .turns import Kind, Turn

# How far the chance of sharing a thread counts beside the chance of answering one of its messages.
_RELEVANCE_WEIGHT = 0.3


class Parent(TypedDict):
    index: int
    score: float
    relevance: NotRequired[float]


class MessageResult(TypedDict, total=False):
    """A head that was never trained gives no keys. The last three come with `explain=True`."""

    parents: list[Parent]
    thread: int
    pronouns: list[Record]
    entities: list[Record]
    tokens: list[Record]
    edges: list[Record]


class ResultWriter:
    """Follows one conversation, and holds what results need of its earlier messages."""

    def __init__(self, config: ConversationGNNConfig, heads: Sequence[str], top_k: int, explain: bool) -> None:
        self._config, self._heads, self._top_k, self._explain = config, heads, top_k, explain
        self._threads: list[int] = []
        self._recent: deque[tuple[str, Turn]] = deque(maxlen=config.window + 1)

    def write(self, example: GraphExample, inputs: dict[str, Tensor], outputs: Any, row: int) -> list[MessageResult]:
        """A result for each message of `example`, which is row `row` of the batch."""
        count = len(example.turns)
        parent_probabilities = probabilities(outputs.logits[row, :count], self._config.score_temperature)
        relevance = outputs.relevance[row, :count].tolist() if "relevance" in outputs else [None] * count
        ranked = zip(
            outputs.ranking[row, :count, : self._top_k].tolist(), parent_probabilities.tolist(), relevance, strict=True
        )
        pronouns: Iterator[tuple[int, float]] = iter(())
        if "references" in self._heads:
            chosen = probabilities(outputs.reference_logits[row]).max(-1)
            pronouns = zip(chosen.indices.tolist(), chosen.values.tolist(), strict=True)
        weights = iter(outputs.token_weights[row].tolist() if self._explain and "token_weights" in outputs else ())
        edges = inputs["edges"][row].cpu() if self._explain else None

        results = []
        for slot, (message, turn, ranking) in enumerate(
            zip(example.record["messages"], example.turns, ranked, strict=True)
        ):
            index, result = example.offset + slot, MessageResult()
            self._recent.append((message["text"], turn))
            if "links" in self._heads:
                result |= self._links(index, message, *ranking)
            if "references" in self._heads:
                result["pronouns"] = [self._pronoun(index, *tokens, *next(pronouns)) for tokens in turn.pronouns()]
            if edges is not None:
                result |= self._explanation(index, weights, edges[slot])
            results.append(result)
        return results

    def _links(
        self, index: int, message: Message, ranking: list[int], links: list[float], relevance: list[float] | None
    ) -> MessageResult:
        known = message.get("known_links")
        parents: list[Parent] = [{"index": link, "score": 1.0} for link in known or []]
        for back in [] if known else [back for back in ranking if back <= index]:
            parents.append({"index": index - back, "score": links[back]})
            if relevance and back:
                parents[-1]["relevance"] = relevance[back]
        if relevance and not known:
            self._threads.append(likeliest_thread(self._threads, links, relevance))
        else:
            self._threads.append(index if parents[0]["index"] == index else self._threads[parents[0]["index"]])
        return {"parents": parents, "thread": self._threads[-1]}

    def _pronoun(self, index: int, place: int, last: int, chosen: int, score: float) -> Record:
        result = {**_span(*self._recent[-1], place, last), "score": score}
        if chosen == 0:
            return result
        tokens_back, length = antecedent_span(chosen)
        first, messages_back = place - tokens_back, 0
        while first < 0:
            messages_back += 1
            first += len(self._recent[-1 - messages_back][1].ids)
        antecedent = _span(*self._recent[-1 - messages_back], first, first + length - 1)
        return {**result, "antecedent": {"message": index - messages_back, **antecedent}}

    def _explanation(self, index: int, weights: Iterator[float], edges: Tensor) -> MessageResult:
        text, turn = self._recent[-1]
        weighted = zip(range(len(turn.ids)), weights, strict=False)
        earlier = list(enumerate(reversed(self._recent)))[1:]
        entities = [
            {"text": name, "messages": [index - back for back, (_, other) in earlier if name in other.entities]}
            for name in sorted(turn.entities)
        ]
        follows_entities = self._config.scorer == "gated" or "entity" in self._config.edge_types
        named: MessageResult = {"entities": entities} if follows_entities else {}
        return {
            **named,
            "tokens": [
                {**_span(text, turn, at, at), "weight": w} for at, w in weighted if turn.kinds[at] != Kind.SPECIAL
            ],
            "edges": [
                {"index": index - distance, "type": self._config.edge_types[kind]}
                for distance, kind in edges.nonzero().tolist()
            ],
        }


def _span(text: str, turn: Turn, first: int, last: int) -> Record:
    start, end = turn.offsets[first][0], turn.offsets[last][1]
    return {"text": text[start:end], "start": start, "end": end}


def likeliest_thread(threads: Sequence[int], links: Sequence[float], relevance: Sequence[float]) -> int:
    """The thread of the message that follows those of `threads`, from its row of both bands.

    Its chances of answering the messages of one thread add up, so three likely parents outvote one likelier one.
    """
    index, votes = len(threads), dict[int, list[int]]()
    for distance in range(1, min(index + 1, len(links))):
        votes.setdefault(threads[index - distance], []).append(distance)
    answers = {thread: sum(links[d] for d in distances) for thread, distances in votes.items()}
    shares = {thread: sum(relevance[d] for d in distances) / len(distances) for thread, distances in votes.items()}
    answers[index], shares[index] = links[0], 1 - max(shares.values(), default=0)
    return max(answers, key=lambda thread: answers[thread] + _RELEVANCE_WEIGHT * shares[thread])
