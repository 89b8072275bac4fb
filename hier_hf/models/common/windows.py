"""Overlapping windows over a sequence that is too long to read at once."""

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
    borders = [0, *((left + right + size) // 2 for left, right in zip(starts, starts[1:], strict=False)), length]
    return [Window(start, start + size, borders[index], borders[index + 1]) for index, start in enumerate(starts)]
