"""Overlapping windows over a sequence that is too long to read at once."""

from itertools import pairwise
from typing import NamedTuple


class Window(NamedTuple):
    """It reads the items from `start` to `end`, and answers for those from `own_start` to `own_end`."""

    start: int
    end: int
    own_start: int
    own_end: int


def centred_windows(length: int, size: int) -> list[Window]:
    """Windows of `size` items that overlap by half. Each item belongs to the one in which it is most central."""
    if length <= size:
        return [Window(0, length, 0, length)]
    starts = [*range(0, length - size, max(1, size // 2)), length - size]
    borders = [0, *((left + right + size) // 2 for left, right in pairwise(starts)), length]
    return [Window(start, start + size, borders[index], borders[index + 1]) for index, start in enumerate(starts)]


def causal_windows(length: int, size: int) -> list[Window]:
    """Windows of up to `size` items that overlap by half. Each item belongs to the first one that holds it.

    So an item's window, up to that item, is the same however many items follow.
    """
    windows: list[Window] = []
    while (done := windows[-1].end if windows else 0) < length:
        start = causal_start(done, size)
        end = min(start + size, length)
        windows.append(Window(start, end, done, end))
    return windows


def causal_start(index: int, size: int) -> int:
    """The start of the one of `causal_windows` that the item `index` belongs to."""
    step = max(1, size // 2)
    return max(0, (index - size) // step + 1) * step


def sliding_windows(length: int, size: int, stride: int) -> list[Window]:
    """Windows of `size` items, `stride` apart, and a last one that ends with the last item. Each owns its last item."""
    ends = [*range(size, length, stride), length]
    return [Window(max(0, end - size), end, end - 1, end) for end in ends]
