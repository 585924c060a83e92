"""Wrapping a wide diagram: where to cut it, and the wires that lead from one row to the next."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from symcat.display.diagram.picture import XY, Arrowhead, Ink, Mark, Stroke
from symcat.display.math.cuts import cheapest_cuts

PITCH = 5  # between wires that return side by side
_RADIUS = 6
_ROW, _WIRE, _OVERFLOW = 12, 12, 100  # in pixels of height: a row, a cut wire, a pixel too many


def clearance(wires: int) -> float:
    """The room that so many returning wires take beside a row, and between two rows."""
    return PITCH * (wires + 1) if wires else 0


def cuts(
    widths: Sequence[float], heights: Sequence[float], wires: Sequence[int], room: float
) -> list[int]:
    """The columns at which rows start, and then the number of columns.

    `wires[k]` wires would be cut before column k, and none at either end. The rows are as low in
    total as can be, with few wires cut. Only a row of one column may be wider than `room`.

    >>> cuts([30, 30, 30, 30], [1, 1, 1, 1], [0, 3, 3, 1, 0], room=100)
    [0, 3, 4]
    """

    def rows(end: int, starts: Iterable[int]) -> Iterator[tuple[int, float]]:
        width, height = clearance(wires[end]), 0.0
        for start in starts:
            width, height = width + widths[start], max(height, heights[start])
            spare, is_single = room - width - clearance(wires[start]), start == end - 1
            if spare >= 0 or is_single:
                unevenness = _ROW * (spare / room) ** 2 if spare >= 0 else -_OVERFLOW * spare
                yield start, height + _ROW + _WIRE * wires[end] + unevenness
            if width > room:
                return

    return cheapest_cuts(range(1, len(widths) + 1), rows)


def returning(
    ends: Sequence[XY], starts: Sequence[XY], inks: Sequence[Ink], top: float
) -> Iterator[Mark]:
    """Wires from the end of a row to the start of the next, through the clearance below `top`.

    The lowest wire turns first and arrives last, so that none crosses another.
    """
    for k, (end, start, ink) in enumerate(zip(ends, starts, inks, strict=True)):
        outward = PITCH * (len(ends) - k)
        right, left, y = end[0] + outward + 1, start[0] - PITCH * (k + 1) - 1, top + outward
        corners = [(right, end[1]), (right, y), (left, y), (left, start[1])]
        yield from _rounded([end, *corners, start], ink)
        yield Arrowhead(((left + right) / 2, y), (-1 if ink == "line" else 1, 0), ink)


def _rounded(points: Sequence[XY], ink: Ink) -> Iterator[Stroke]:
    """A line through points at right angles, with its corners rounded."""

    def towards(corner: XY, other: XY) -> XY:
        dx, dy = other[0] - corner[0], other[1] - corner[1]
        share = min(0.5, _RADIUS / max(abs(dx), abs(dy), 1))
        return corner[0] + share * dx, corner[1] + share * dy

    at = points[0]
    for (before, corner), after in zip(itertools.pairwise(points), points[2:], strict=False):
        entry, leaving = towards(corner, before), towards(corner, after)
        level = before[1] == corner[1]
        yield Stroke(at, entry, ink)
        yield Stroke(entry, leaving, ink, level=(level, not level))
        at = leaving
    yield Stroke(at, points[-1], ink)
