"""Where a long thread, such as a meeting, changes its subject.

In a meeting nearly every turn answers a recent one, so replies alone make it one thread. Its words show more: those of
a subject come in a burst. The cuts are the ones under which the words are likeliest, if each subject draws from an
urn of its own (Eisenstein and Barzilay 2008).
"""

import math
from collections import Counter
from collections.abc import Sequence

from ..common.terms import content_stems

# Sizes are in words that are no stop words. These were chosen on the validation meetings of QMSum.
_BLOCK_WORDS, _FEWEST_BLOCKS, _MOST_BLOCKS = 20, 4, 80
_URN_SIZE = 3000.0


def subject_starts(texts: Sequence[str], cost: float) -> list[int]:
    """The places in `texts`, after the first, at which a subject starts. Each must gain `cost` in log-likelihood."""
    blocks: list[list[str]] = []
    starts = []
    for place, stems in enumerate(map(content_stems, texts)):
        if not blocks or (len(blocks[-1]) >= _BLOCK_WORDS and len(stems) > 1):
            blocks.append([])
            starts.append(place)
        blocks[-1] += stems
    if len(blocks) < 2 * _FEWEST_BLOCKS:
        return []

    overall = Counter(stem for block in blocks for stem in block)
    total = overall.total()
    prior = {stem: _URN_SIZE * count / total for stem, count in overall.items()}
    best: list[tuple[float, int]] = [(0.0, 0)]
    for end in range(1, len(blocks) + 1):
        drawn, size, likelihood, options = Counter[str](), _URN_SIZE, -cost, [(-math.inf, 0)]
        for start in range(end - 1, max(-1, end - _MOST_BLOCKS - 1), -1):
            for stem in blocks[start]:
                likelihood += math.log((drawn[stem] + prior[stem]) / size)
                drawn[stem] += 1
                size += 1
            if end - start >= _FEWEST_BLOCKS:
                options.append((best[start][0] + likelihood, start))
        best.append(max(options))

    cuts = [best[-1][1]]
    while cuts[-1]:
        cuts.append(best[cuts[-1]][1])
    return [starts[cut] for cut in reversed(cuts[:-1])]
