"""Which groups have more of something than the others, and what is rising, by more than chance."""

from collections.abc import Hashable, Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

from scipy.stats import hypergeom

from .page import NO_DATE, Breakdown, Share, Tally, percent

_FALSE_ALARMS = 0.05
TOLD_DIFFERENCES = 8


class Difference(NamedTuple):
    """`label` has the share `high` in `group`, and `low` in the others.

    In a rise, `group` is the period since which that is so, and `within` any group to which it is confined.
    """

    label: Hashable
    by: Breakdown
    group: str
    high: Share
    low: Share
    within: str | None = None

    @property
    def p_value(self) -> float:
        """Of Fisher's exact test, one-sided."""
        everyone, cases = self.high.whole + self.low.whole, self.high.part + self.low.part
        return float(hypergeom.sf(self.high.part - 1, everyone, cases, self.high.whole))

    def sentence(self, things: str, said: str) -> str:
        """In words, of `things` such as "reviews", of which it is `said` that they "complain of noise"."""
        figures = f"{percent(self.high.value)} of {things} ({self.high.part:,} of {self.high.whole:,}) {said}"
        against = f"against {percent(self.low.value)}"
        if not self.by.is_trend:
            return f"Where {self.by.name} is {self.group}, {figures}, {against} elsewhere."
        within = f" for {self.within}" if self.within else ""
        return f"Rising{within}: since {self.group}, {figures}, {against} before."


def find_differences(tally: Tally, by: Sequence[Breakdown], labels: Sequence[Hashable]) -> tuple[list[Difference], int]:
    """Those that pass Holm's correction, the surest first, and the number of comparisons.

    The groups of `tally` are those of an `Entry`. Of the periods since which a label has risen, the surest stands.
    """
    tested = [(one.p_value, one) for one in _comparisons(tally, by, labels) if one.high.whole and one.low.whole]
    found: dict[Hashable, Difference] = {}
    for rank, (p_value, one) in enumerate(sorted(tested, key=itemgetter(0))):
        if p_value * (len(tested) - rank) > _FALSE_ALARMS:
            break
        found.setdefault((one.label, one.by.name, one.within if one.by.is_trend else one.group), one)
    return list(found.values()), len(tested)


def _comparisons(tally: Tally, by: Sequence[Breakdown], labels: Sequence[Hashable]) -> Iterator[Difference]:
    for at, column in enumerate(by):
        own = tally.regrouped(itemgetter(at))
        if not column.is_trend:
            for group in column.groups:
                others = [other for other in column.groups if other != group]
                yield from (
                    Difference(one, column, group, own.share(group, one), own.pooled(others, one)) for one in labels
                )
            continue
        yield from _rises(own, column, labels)
        for other_at, other in enumerate(by):
            for group in () if other.is_trend else other.groups:
                yield from _rises(tally.within(other_at, group).regrouped(itemgetter(at)), column, labels, group)


def _rises(tally: Tally, by: Breakdown, labels: Sequence[Hashable], within: str | None = None) -> Iterator[Difference]:
    periods = [period for period in by.groups if period != NO_DATE and tally.sizes[period]]
    for start in range(1, len(periods)):
        for label in labels:
            since, before = tally.pooled(periods[start:], label), tally.pooled(periods[:start], label)
            yield Difference(label, by, periods[start], since, before, within)
