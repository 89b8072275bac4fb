"""From the model's outputs to links, threads and antecedents, for a whole conversation or a live one."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from torch import Tensor
from typing_extensions import NotRequired, TypedDict

from ..common.classification import probabilities
from ..common.conversations import Message
from ..common.records import Record
from .configuration_conversation_gnn import ConversationGNNConfig
from .processing_conversation_gnn import GraphExample
from .scorers import antecedent_span
from .subjects import subject_starts
from .turns import Kind, Turn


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
        links = probabilities(outputs.logits[row, :count], self._config.score_temperature).tolist()
        relevance = outputs.relevance[row, :count].tolist() if "relevance" in outputs else [None] * count
        if "links" in self._heads:
            self._follow_threads(example.record["messages"], links, relevance)
        ranked = zip(outputs.ranking[row, :count, : self._top_k].tolist(), links, relevance, strict=True)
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

    def _follow_threads(
        self, messages: Sequence[Message], links: list[list[float]], relevance: list[list[float] | None]
    ) -> None:
        """Give each new message its thread. Then those that are long, and have no stated reply, fall into subjects."""
        threads, first, members = self._threads, len(self._threads), dict[int, list[int]]()
        for index, (message, scores, shares) in enumerate(zip(messages, links, relevance, strict=True), first):
            if shares and not message.get("known_links"):
                threads.append(likeliest_thread(threads, scores, shares, self._config.relevance_vote))
            else:
                [parent, *_] = message.get("known_links") or [index - scores.index(max(scores))]
                threads.append(index if parent == index else threads[parent])
            members.setdefault(threads[-1], []).append(index)
        if not (cost := self._config.subject_cost):
            return
        for indices in members.values():
            own = [messages[index - first] for index in indices]
            if not any(message.get("known_links") for message in own):
                starts = subject_starts([message["text"] for message in own], cost)
                for start, end in pairwise([*starts, len(indices)]):
                    for index in indices[start:end]:
                        threads[index] = indices[start]

    def _links(
        self, index: int, message: Message, ranking: list[int], links: list[float], relevance: list[float] | None
    ) -> MessageResult:
        """The first parent is the best one within the message's thread, even where one outside it scores more."""
        thread = self._threads[index]
        if known := message.get("known_links"):
            return {"parents": [{"index": link, "score": 1.0} for link in known], "thread": thread}
        within = [back for back in range(1, min(index + 1, len(links))) if self._threads[index - back] == thread]
        best = max(within, key=links.__getitem__, default=0)
        parents: list[Parent] = []
        for back in [best, *(back for back in ranking if back != best and back <= index)][: self._top_k]:
            parents.append({"index": index - back, "score": links[back]})
            if relevance and back:
                parents[-1]["relevance"] = relevance[back]
        return {"parents": parents, "thread": thread}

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


def likeliest_thread(threads: Sequence[int], links: Sequence[float], relevance: Sequence[float], vote: float) -> int:
    """The thread of the message that follows those of `threads`, from its row of both bands.

    Its chances of answering the messages of one thread add up, so three likely parents outvote one likelier one.
    """
    index, votes = len(threads), dict[int, list[int]]()
    for distance in range(1, min(index + 1, len(links))):
        votes.setdefault(threads[index - distance], []).append(distance)
    answers = {thread: sum(links[d] for d in distances) for thread, distances in votes.items()}
    shares = {thread: sum(relevance[d] for d in distances) / len(distances) for thread, distances in votes.items()}
    answers[index], shares[index] = links[0], 1 - max(shares.values(), default=0)
    return max(answers, key=lambda thread: answers[thread] + vote * shares[thread])
