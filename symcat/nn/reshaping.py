"""The isomorphisms between spaces of one dimension: concatenate, split and reshape."""

import itertools
from collections.abc import Sequence
from typing import Any

from symcat.categories.para import Para
from symcat.categories.parametrised import listed
from symcat.categories.spaces import R, Space, space
from symcat.errors import SymcatError
from symcat.ir.builder import Builder
from symcat.ir.deltas import delta, eliminated, summed_over
from symcat.ir.index import Index, Shape, axes, axis, fresh, volume
from symcat.ir.terms import entry, nonnegative, select
from symcat.ir.variables import Var

_MOST_NESTED = 16  # cases in one equation, so that no term is deep


def shape_of(value: Any, least: int = 0) -> Shape:
    """The shape of one wire, given as a size, a tuple of sizes or a space."""
    wires = value if isinstance(value, Space) else R(*listed(value))
    if len(wires) != 1 or len(wires.wires[0]) < least:
        raise SymcatError(f"This takes one wire with {least} or more axes, not {wires}.")
    return wires.wires[0]


def concatenate(wires: Space) -> Para:
    """Joins wires along their first axis. A scalar counts as a vector of one.

    >>> concatenate(R(2) @ R @ R(3))
    Para concatenate: R(2) @ R @ R(3) -> R(6)
    """
    _joined(wires)
    parts = inputs = list(wires.variables("x", "input"))
    builder = Builder(inputs)
    while True:
        groups = [parts[k : k + _MOST_NESTED] for k in range(0, len(parts), _MOST_NESTED)]
        parts = []
        for group in groups:
            starts, shape = _joined(Space.of(group))
            *earlier, body = (
                entry(x, *(axis(0) - start, *axes(len(shape))[1:])[: len(x.shape)])
                for x, start in zip(group, starts, strict=True)
            )
            for value, end in zip(reversed(earlier), reversed(starts), strict=False):
                body = select(nonnegative(end - axis(0) - 1), value, body)
            parts.append(builder.define("c", shape, body))
        if len(parts) == 1:
            return Para.box("concatenate", builder.build(inputs, parts), "generator")


def split(wires: Space) -> Para:
    """The inverse of `concatenate(wires)`.

    >>> split(R @ R(2)).I[1][0]
    x[1]
    """
    starts, shape = _joined(wires)
    x = Var("x", shape, "input")
    builder = Builder(wires.variables("x", "input"))
    outputs = [
        builder.define("u", own, entry(x, start + (axis(0) if own else 0), *axes(len(own))[1:]))
        for own, start in zip(wires.wires, starts, strict=True)
    ]
    return Para.box("split", builder.build([x], outputs), "generator")


def _joined(wires: Space) -> tuple[list[Index], Shape]:
    """Where each wire starts in their concatenation, and its shape."""
    if len({shape[1:] for shape in space(wires, "wires").wires}) != 1:
        raise SymcatError(
            f"Wires are joined along their first axis, so there must be one or more, all alike "
            f"in their other axes. That is not so for {wires}: flatten them first."
        )
    lengths = (shape[0] if shape else Index.of(1) for shape in wires.wires)
    *starts, total = itertools.accumulate(lengths, initial=Index())
    return starts, (total, *wires.wires[0][1:])


def reshape(old: Any, new: Any) -> Para:
    """The same entries in another shape, with the last axis running fastest as in NumPy.

    >>> reshape(6, (2, 3)).I[0][1, 0]
    x[3]
    """
    x, shape = Var("x", shape_of(old), "input"), shape_of(new)
    if volume(x.shape) != volume(shape):
        raise SymcatError(
            f"Cannot reshape {Space.of([x])} to {Space((shape,))}: one has {volume(x.shape)} "
            f"entries and the other {volume(shape)}."
        )
    builder = Builder([x, Var("u", shape)])
    # Placing each entry, rather than fetching it, needs no division, so sizes may be symbolic.
    ranges = [(fresh(), size) for size in x.shape]
    at = [Index.of(letter) for letter, _ in ranges]
    placed = summed_over(ranges, delta([axis(0)], [_position(at, x.shape)], entry(x, *at)))
    line = (volume(shape),)
    flat = builder.define("u", line, eliminated(placed, builder.facts.over(line)))
    result = builder.define("u", shape, entry(flat, _position(axes(len(shape)), shape)))
    return Para.box("reshape", builder.build([x], [result]), "generator")


def flatten(shape: Any) -> Para:
    """All entries of an array as one vector.

    >>> flatten((8, 5, 5))
    Para flatten: R(8, 5, 5) -> R(200)
    """
    return Para.box("flatten", reshape(shape, volume(shape_of(shape))).program, "generator")


def _position(at: Sequence[Index], shape: Shape) -> Index:
    return sum((index * volume(shape[k + 1 :]) for k, index in enumerate(at)), Index())
