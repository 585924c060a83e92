"""Cutting a sequence into pieces at the least cost: lines, alignments, or the rows of a diagram."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

Pieces: TypeAlias = Callable[[int, Iterable[int]], Iterable[tuple[int, float]]]


def cheapest_cuts(ends: Iterable[int], pieces: Pieces) -> list[int]:
    """Where the pieces start, from 0, and then where the last one ends.

    `ends` are the places at which a piece may end, in order. Given one of them and the places
    before it, nearest first, `pieces` gives the start and the cost of each piece worth trying.

    >>> cheapest_cuts(range(1, 7), lambda end, starts: ((x, 4 + (end - x) ** 2) for x in starts))
    [0, 2, 4, 6]
    """
    best = {0: (0.0, 0)}  # for each place, the least cost up to it, and the cut before it
    for end in ends:
        best[end] = min(
            (best[start][0] + cost, start) for start, cost in pieces(end, reversed(best))
        )
    cuts = [max(best)]
    while cuts[-1]:
        cuts.append(best[cuts[-1]][1])
    return cuts[::-1]
