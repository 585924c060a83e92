"""Views: the same entries in another arrangement, which NumPy shares with their array."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from symcat.errors import SymcatError
from symcat.frontend.tensors.node import Node, aligned, broadcast, is_one, selected, shown
from symcat.frontend.tensors.operands import axes_of, axis_of, integer, several, whole
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Shape, axes, axis


@dataclass(frozen=True)
class View:
    """The array of this shape whose entry at its axes is another's `at` some indices.

    The sizes must leave each of `needs` at least 0. The indices may pick from `sources`.
    """

    shape: Shape
    at: tuple[Index, ...]
    needs: tuple[Index, ...] = ()
    sources: tuple[Node, ...] = ()
    is_writable: bool = True

    def of(self, x: Node) -> Node:
        return selected(
            "u", self.shape, lambda array: array(*self.at), [x], self.sources, needs=self.needs
        )


def transpose(a: Node, axes: Any = None) -> View:
    order = range(a.rank)[::-1] if axes is None else axes_of(axes, a.rank)
    if len(order) != a.rank:
        raise SymcatError(f"np.transpose needs all {a.rank} axes in their new order, not {axes}.")
    return View(
        tuple(a.shape[k] for k in order), tuple(axis(order.index(k)) for k in range(a.rank))
    )


def moveaxis(a: Node, source: Any, destination: Any) -> View:
    moved, places = axes_of(source, a.rank), axes_of(destination, a.rank)
    if len(moved) != len(places):
        raise SymcatError("np.moveaxis needs one destination for each source.")
    order = [k for k in range(a.rank) if k not in moved]
    for place, k in sorted(zip(places, moved, strict=True)):
        order.insert(place, k)
    return transpose(a, order)


def swapaxes(a: Node, axis1: Any, axis2: Any) -> View:
    order, j, k = list(range(a.rank)), axis_of(axis1, a.rank), axis_of(axis2, a.rank)
    order[j], order[k] = k, j
    return transpose(a, order)


def flip(m: Node, axis: Any = None) -> View:
    turned, own = axes_of(axis, m.rank), enumerate(zip(axes(m.rank), m.shape, strict=True))
    return View(m.shape, tuple(size - 1 - i if k in turned else i for k, (i, size) in own))


def expand_dims(a: Node, axis: Any) -> View:
    rank = a.rank + len(several(axis))
    new, sizes = axes_of(axis, rank), iter(a.shape)
    shape = tuple(Index.of(1) if k in new else next(sizes) for k in range(rank))
    return View(shape, tuple(i for k, i in enumerate(axes(rank)) if k not in new))


def at_least(rank: int) -> Callable[[Node], View]:
    return lambda a: expand_dims(a, tuple(range(rank - a.rank)))


def squeeze(a: Node, axis: Any = None) -> View:
    gone = [k for k in axes_of(axis, a.rank) if axis is not None or is_one(a.shape[k])]
    is_vague = axis is None and not all(n.is_constant or a.facts.entails(n - 2) for n in a.shape)
    if is_vague or not all(is_one(a.shape[k]) for k in gone):
        raise SymcatError(
            f"np.squeeze cannot tell which axes of {shown(a.shape)} to drop: a symbolic size may "
            "or may not be 1. Name an axis whose size is the number 1."
        )
    kept = iter(axes(a.rank))
    shape = tuple(size for k, size in enumerate(a.shape) if k not in gone)
    return View(shape, tuple(Index() if k in gone else next(kept) for k in range(a.rank)))


def broadcast_to(array: Node, shape: Any) -> View:
    wanted = tuple(integer(size, "A size") for size in several(shape))
    if broadcast("np.broadcast_to", array.shape, wanted) != wanted:
        raise SymcatError(f"The shape {shown(array.shape)} is larger than {shown(wanted)}.")
    return View(wanted, tuple(aligned(array.shape, axes(len(wanted)))), is_writable=False)


def diagonal(a: Node, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> View:
    pair, shift = axes_of((axis1, axis2), a.rank), whole(offset, "The offset")
    starts = dict(zip(pair, (max(-shift, 0), max(shift, 0)), strict=True))
    rows, columns = (a.shape[k] - starts[k] for k in pair)
    if not (a.facts.entails(rows - columns) or a.facts.entails(columns - rows)):
        raise SymcatError(
            f"The diagonal of {shown(a.shape)} has no one length, since either of {rows} and "
            f"{columns} may be less. Use a square matrix."
        )
    shape = [size for k, size in enumerate(a.shape) if k not in pair]
    rest, along = iter(axes(len(shape))), axis(len(shape))
    at = tuple(along + starts[k] if k in pair else next(rest) for k in range(a.rank))
    length = columns if a.facts.entails(rows - columns) else rows
    return View((*shape, length), at, is_writable=False)


def sliding_window_view(x: Node, window_shape: Any, axis: Any = None) -> View:
    lengths = [integer(size, "A window's size") for size in several(window_shape)]
    along = range(x.rank) if axis is None else [axis_of(k, x.rank) for k in several(axis)]
    if len(lengths) != len(along):
        raise SymcatError("sliding_window_view needs one size of window for each axis.")
    shape, at = list(x.shape), list(axes(x.rank + len(lengths)))
    for k, length, offset in zip(along, lengths, at[x.rank :], strict=True):
        if x.facts.entails(length - shape[k] - 1):
            raise SymcatError(f"A window of {length} does not fit in {shown(x.shape)}.")
        shape[k], at[k] = shape[k] - length + 1, at[k] + offset
    return View((*shape, *lengths), tuple(at[: x.rank]), is_writable=False)


def sliced(part: slice, size: Index, facts: Facts) -> tuple[Index, int, Index, list[Index]]:
    """A slice's first index, step and length, and what the sizes must satisfy for those."""
    step, needs = whole(1 if part.step is None else part.step, "A slice's step"), list[Index]()
    if not step:
        raise SymcatError("A slice's step cannot be 0.")
    low, high = (Index(), size) if step > 0 else (Index.of(-1), size - 1)

    def bound(value: Any, default: Index) -> Index:
        if value is None:
            return default
        index = from_start(integer(value, "A slice's bound"), size, facts)
        if facts.entails(index - high) or facts.entails(low - index):
            return high if facts.entails(index - high) else low
        needs.extend((index - low, high - index))
        return index

    ends = (low, high) if step > 0 else (high, low)
    start, stop = bound(part.start, ends[0]), bound(part.stop, ends[1])
    distance = stop - start if step > 0 else start - stop
    return start, step, (distance + abs(step) - 1) // abs(step), [*needs, distance - 1]


def from_start(index: Index, size: Index, facts: Facts) -> Index:
    """A negative index counts from the end."""
    if facts.entails(index) or facts.entails(-index - 1):
        return index if facts.entails(index) else index + size
    raise SymcatError(
        f"The index {index} may be of either sign, so which end it counts from is unknown. Make "
        "it of sizes, or index every axis with SymPy's symbols to get one entry."
    )


def split(ary: Node, indices_or_sections: Any, axis: Any = 0) -> list[View]:
    size = ary.shape[k := axis_of(axis, ary.rank)]
    if isinstance(indices_or_sections, tuple | list | np.ndarray):
        cuts: Sequence[Any] = list(indices_or_sections)
    else:
        count = whole(indices_or_sections, "The number of sections")
        if count < 1 or size % count != Index():
            raise SymcatError(
                f"np.split cannot cut {size} entries into {count} equal parts. Give the places to "
                f"cut, or declare the size as a multiple, such as {max(count, 2)} * n."
            )
        cuts = [size // count * n for n in range(1, count)]
    views, at = [], axes(ary.rank)
    for ends in itertools.pairwise([None, *cuts, None]):
        start, _, length, needs = sliced(slice(*ends), size, ary.facts)
        shape = (*ary.shape[:k], length, *ary.shape[k + 1 :])
        views.append(View(shape, (*at[:k], at[k] + start, *at[k + 1 :]), tuple(needs)))
    return views
