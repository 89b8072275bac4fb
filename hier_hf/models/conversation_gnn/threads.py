"""From links to threads."""

from collections.abc import Iterable, Sequence

from ..common.records import Record

# How far the chance of sharing a thread counts beside the chance of answering one of its messages.
_RELEVANCE_WEIGHT = 0.3


def connected_threads(count: int, links: Iterable[tuple[int, int]]) -> list[int]:
    """For each of `count` messages, the first message of its connected component."""
    first = list(range(count))

    def root(index: int) -> int:
        while first[index] != index:
            first[index] = first[first[index]]
            index = first[index]
        return index

    for pair in links:
        older, newer = sorted(map(root, pair))
        first[newer] = older
    return [root(index) for index in range(count)]


def true_threads(messages: Sequence[Record]) -> list[int]:
    links = [(index, link) for index, message in enumerate(messages) for link in message.get("links", [])]
    return connected_threads(len(messages), links)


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
