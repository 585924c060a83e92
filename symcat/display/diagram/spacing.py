"""Choosing heights that keep given distances, and are otherwise close together and centred.

>>> heights = Spacing()
>>> top, middle, bottom = heights.new(), heights.new(), heights.new()
>>> heights.apart(top, bottom, 20)
>>> heights.prefer([top, bottom], [middle])
>>> heights.solve()
[0.0, 10.0, 20.0]
"""

import functools
import graphlib
import itertools
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

_ROUNDS, _STIFFNESS, _PULL = 250, 0.3, 0.02
_Distance: TypeAlias = tuple[tuple[int, int], float]
_Wish: TypeAlias = tuple[tuple[int, ...], tuple[int, ...], float]


class Spacing:
    def __init__(self) -> None:
        self._count = 0
        self._distances: dict[tuple[int, int], float] = {}
        self._wishes: list[_Wish] = []

    def new(self) -> int:
        self._count += 1
        return self._count - 1

    def apart(self, upper: int, lower: int, distance: float) -> None:
        """Require `lower` to be at least this far below `upper`."""
        self._distances[upper, lower] = max(distance, self._distances.get((upper, lower), 0))

    def prefer(self, uppers: Sequence[int], lowers: Sequence[int], distance: float = 0) -> None:
        """Wish for the mean of `lowers` to be this far below the mean of `uppers`."""
        self._wishes.append((tuple(uppers), tuple(lowers), distance))

    def solve(self) -> list[float]:
        """The heights, from 0 down. The distances hold exactly, however well the wishes are met."""
        heights = self._settled([0.0] * self._count)
        if self._distances:
            problem = tuple(heights), tuple(self._distances.items()), tuple(self._wishes)
            heights = self._settled([*_relaxed(*problem)])
        least = min(heights, default=0)
        return [round(height - least, 1) for height in heights]

    def _settled(self, heights: list[float]) -> list[float]:
        """Push each height down until it is clear of those above it."""
        above: dict[int, list[int]] = {k: [] for k in range(self._count)}
        for upper, lower in self._distances:
            above[lower].append(upper)
        for k in graphlib.TopologicalSorter(above).static_order():
            heights[k] = max([heights[k], *(heights[j] + self._distances[j, k] for j in above[k])])
        return heights


@functools.lru_cache(1024)  # a report has many diagrams of the same shape
def _relaxed(
    start: tuple[float, ...], distances: tuple[_Distance, ...], wishes: tuple[_Wish, ...]
) -> tuple[float, ...]:
    """Least squares on the wishes, with a slight pull along each distance, by ADMM."""
    count = len(start)
    A, b = np.zeros((len(wishes), count)), np.zeros(len(wishes))
    for row, (uppers, lowers, b[row]) in enumerate(wishes):
        np.add.at(A[row], list(lowers), 1 / len(lowers))
        np.add.at(A[row], list(uppers), -1 / len(uppers))
    upper, lower = np.array([pair for pair, _ in distances]).T
    least, y = np.array([distance for _, distance in distances]), np.array(start)
    normal = A.T @ A + 1e-6 * np.eye(count)
    for i, j in itertools.product((upper, lower), repeat=2):
        np.add.at(normal, (i, j), _STIFFNESS if i is j else -_STIFFNESS)
    inverse, wished, debt = np.linalg.inv(normal), A.T @ b, np.zeros(len(least))
    for _ in range(_ROUNDS):
        gaps = y[lower] - y[upper]
        allowed = np.maximum(least, gaps + debt - _PULL / _STIFFNESS * 8)
        debt += gaps - allowed
        force = _STIFFNESS * (allowed - debt)
        net = np.bincount(lower, force, count) - np.bincount(upper, force, count)
        y = inverse @ (wished + net)
    return tuple(y.tolist())
