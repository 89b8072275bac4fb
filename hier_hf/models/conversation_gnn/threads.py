"""From links to threads."""

from collections.abc import Iterable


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
