"""Sharing a budget of tokens among a paper's sections."""

from collections.abc import Sequence


def share_budget(
    sizes: Sequence[int], shares: Sequence[float], is_boilerplate: Sequence[bool], budget: int
) -> list[int]:
    """How many tokens of each section to read. Boilerplate gets only what the other sections leave."""
    allowed = [0] * len(sizes)
    for kind in (False, True):
        members = [index for index in range(len(sizes)) if is_boilerplate[index] == kind]
        total = sum(shares[index] for index in members)
        # The smallest for their share come first. What one does not need goes to those that follow.
        for index in sorted(members, key=lambda index: (sizes[index] / shares[index], -index)):
            allowed[index] = min(sizes[index], budget, round(budget * shares[index] / total))
            budget, total = budget - allowed[index], max(total - shares[index], 1e-9)
    return allowed
