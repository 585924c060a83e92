"""New arrays from the entries of others: reshaping, joining, padding, rolling and triangles."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import sympy as sp

from symcat.errors import SymcatError
from symcat.frontend.sympy.numerals import read_index, write_index
from symcat.frontend.tensors import views
from symcat.frontend.tensors.entrywise import astype, copied, where
from symcat.frontend.tensors.indexing import stored
from symcat.frontend.tensors.node import At, Node, differing, is_one, made, selected, shown
from symcat.frontend.tensors.operands import axis_of, integer, operand, several
from symcat.frontend.tensors.views import View
from symcat.ir.deltas import delta, eliminated, fresh_ranges, summed_over
from symcat.ir.index import Index, Shape, axes, position, volume
from symcat.ir.terms import ONE, Term, nonnegative, select, vanishes

_MOST_NESTED = 16  # cases in one equation, so that no term is deep


def reshape(a: Any, shape: Any) -> Node:
    """Only the axes that change are touched: each group of them is merged, and then split."""
    x = operand(a)
    new = _completed(x, [integer(size, "A size") for size in several(shape)])
    x = _without_ones(x)
    wanted = [(i, size) for i, size in zip(axes(len(new)), new, strict=True) if not is_one(size)]
    at: list[Index] = []
    while wanted:
        k, old = len(at), x.shape[len(at) :]
        sizes = tuple(size for _, size in wanted)
        pairs = itertools.product(range(1, len(old) + 1), range(1, len(sizes) + 1))
        merged, split = next((p, q) for p, q in pairs if volume(old[:p]) == volume(sizes[:q]))
        x = _merged(x, k, merged) if merged > 1 else x
        at.append(position([i for i, _ in wanted[:split]], sizes[:split]))
        wanted = wanted[split:]
    return View(new, tuple(at)).of(x)


def _completed(x: Node, sizes: list[Index]) -> Shape:
    """The shape with −1 worked out, checked to hold as many entries as x."""
    given, total = tuple(sizes), volume(x.shape)
    known = tuple(size for size in sizes if size != Index.of(-1))
    if len(known) == len(sizes) - 1 and volume(known) != Index():
        share = sp.cancel(write_index(total) / write_index(volume(known)))
        if (size := read_index(share, {}, x.facts)) is not None:
            sizes[sizes.index(Index.of(-1))] = size
    if volume(tuple(sizes)) != total or any(x.facts.entails(-size) for size in sizes):
        raise SymcatError(
            f"Cannot reshape {shown(x.shape)} to {shown(given)}: the {total} entries are not known "
            "to fill it exactly. Declare a size that is split as a product, such as heads * width."
        )
    return tuple(sizes)


def _without_ones(x: Node) -> Node:
    ones = tuple(k for k, size in enumerate(x.shape) if is_one(size))
    return views.squeeze(x, ones).of(x) if ones else x


def _merged(x: Node, first: int, count: int) -> Node:
    """Placing each entry, rather than fetching it, needs no division, so sizes may be symbolic."""
    sizes = x.shape[first : first + count]
    shape = (*x.shape[:first], volume(sizes), *x.shape[first + count :])
    (ranges, own), at = fresh_ranges(sizes), axes(len(shape))

    def placed(array: At) -> Term:
        value = array(*at[:first], *own, *at[first + 1 :])
        body = summed_over(ranges, delta([at[first]], [position(own, sizes)], value))
        return eliminated(body, x.facts.over(shape))

    return selected("u", shape, placed, [x])


def ravel(a: Any) -> Node:
    return reshape(a, -1)


def _arrays(values: Any, operation: str) -> list[Node]:
    if not isinstance(values, Iterable) or not (nodes := [*map(operand, values)]):
        raise SymcatError(f"{operation} takes a list of one or more arrays.")
    return nodes


def concatenate(arrays: Any, axis: Any = 0) -> Node:
    parts = _arrays(arrays, "np.concatenate")
    if axis is None:
        parts, axis = [ravel(part) for part in parts], 0
    k, first = axis_of(axis, parts[0].rank), parts[0].shape
    for part in parts:
        pairs = (x for n, x in enumerate(zip(first, part.shape, strict=False)) if n != k)
        odd = next((differing(a, b) for a, b in pairs if a != b), "")
        if odd or part.rank != len(first):
            raise SymcatError(
                f"np.concatenate cannot join the shapes {shown(first)} and {shown(part.shape)} "
                f"along axis {k}. {odd or 'They differ in rank.'} The other axes must agree."
            )
    while True:
        parts = [
            _joined(parts[n : n + _MOST_NESTED], k) for n in range(0, len(parts), _MOST_NESTED)
        ]
        if len(parts) == 1:
            return parts[0]


def _joined(parts: Sequence[Node], k: int) -> Node:
    *starts, total = itertools.accumulate((part.shape[k] for part in parts), initial=Index())
    shape = (*parts[0].shape[:k], total, *parts[0].shape[k + 1 :])
    at = axes(len(shape))

    def choose(*arrays: At) -> Term:
        *earlier, body = (
            array(*at[:k], Index() if is_one(part.shape[k]) else at[k] - start, *at[k + 1 :])
            for array, part, start in zip(arrays, parts, starts, strict=True)
        )
        for value, end in zip(reversed(earlier), reversed(starts), strict=False):
            body = select(nonnegative(end - at[k] - 1), value, body)
        return body

    return selected("c", shape, choose, parts)


def stack(arrays: Any, axis: Any = 0) -> Node:
    parts = _arrays(arrays, "np.stack")
    if odd := [part for part in parts if part.shape != parts[0].shape]:
        raise SymcatError(
            f"np.stack needs arrays of one shape, not {shown(parts[0].shape)} and "
            f"{shown(odd[0].shape)}. To join them along an axis, use np.concatenate."
        )
    return concatenate([views.expand_dims(part, axis).of(part) for part in parts], axis)


def vstack(tup: Any) -> Node:
    return concatenate([views.at_least(2)(x).of(x) for x in _arrays(tup, "np.vstack")])


def hstack(tup: Any) -> Node:
    parts = [views.at_least(1)(x).of(x) for x in _arrays(tup, "np.hstack")]
    return concatenate(parts, min(parts[0].rank - 1, 1))


def column_stack(tup: Any) -> Node:
    parts = _arrays(tup, "np.column_stack")
    return concatenate([x if x.rank > 1 else reshape(x, (-1, 1)) for x in parts], 1)


def _repeated(x: Node, k: int, times: Index, *, together: bool) -> Node:
    wide = views.expand_dims(x, k + together).of(x)
    shape = [*wide.shape]
    shape[k + together] = times
    wide = views.broadcast_to(wide, shape).of(wide)
    return reshape(wide, (*x.shape[:k], x.shape[k] * times, *x.shape[k + 1 :]))


def repeat(a: Any, repeats: Any, axis: Any = None) -> Node:
    x = ravel(a) if axis is None else operand(a)
    times = integer(repeats, "The number of repeats, which is the same for every entry,")
    return _repeated(x, axis_of(axis or 0, x.rank), times, together=True)


def tile(A: Any, reps: Any) -> Node:
    counts = [integer(times, "The number of tiles") for times in several(reps)]
    x = views.at_least(len(counts))(operand(A)).of(operand(A))
    for k, times in enumerate(counts, x.rank - len(counts)):
        x = _repeated(x, k, times, together=False)
    return x


def _piecewise(
    x: Node,
    k: int,
    size: Index,
    pieces: Sequence[tuple[Index, Index | Node]],
    needs: Sequence[Index],
) -> Node:
    """Along one axis, runs that each end below a limit. A run is x at an index, or a filler."""
    fillers = [piece for _, piece in pieces if isinstance(piece, Node)]
    shape, at = (*x.shape[:k], size, *x.shape[k + 1 :]), axes(x.rank)
    facts = x.facts.plus(*needs).over(shape)

    def choose(array: At, *filling: At) -> Term:
        others = iter(filling)
        *earlier, body = (
            next(others)() if isinstance(piece, Node) else array(*at[:k], piece, *at[k + 1 :])
            for _, piece in pieces
        )
        for (end, _), value in reversed([*zip(pieces, earlier, strict=False)]):
            body = select(nonnegative(end - at[k] - 1), value, body)
        return eliminated(body, facts)

    return selected("u", shape, choose, [x, *fillers], needs=needs)


def roll(a: Any, shift: Any, axis: Any = None) -> Node:
    x = operand(a)
    if axis is None:
        return reshape(roll(ravel(x), sum(several(shift)), 0), x.shape)
    shifts, along = several(shift), several(axis)
    count = max(len(shifts), len(along))
    if {len(shifts), len(along)} - {1, count}:
        raise SymcatError("np.roll needs one shift for each axis.")
    for n in range(count):
        k, by = axis_of(along[n % len(along)], x.rank), integer(shifts[n % len(shifts)], "A shift")
        size, i = x.shape[k], axes(x.rank)[k]
        by = by % int(size) if size.is_constant and by.is_constant else by
        by = views.from_start(by, size, x.facts)
        x = _piecewise(x, k, size, [(by, i - by + size), (size, i - by)], [by, size - by])
    return x


def pad(array: Any, pad_width: Any, mode: Any = "constant", constant_values: Any = 0) -> Node:
    x = operand(array)
    widths, fillers = (_pairs(value, x.rank) for value in (pad_width, constant_values))
    for k, i in enumerate(axes(x.rank)):
        size, (before, after) = x.shape[k], (integer(n, "A width to pad by") for n in widths[k])
        j, last = i - before, size - 1
        modes: dict[str, tuple[Any, Any, Index | None]] = {
            "constant": (_filler(fillers[k][0], x), _filler(fillers[k][1], x), None),
            "edge": (Index(), last, None),
            "reflect": (-j, 2 * last - j, last),
            "symmetric": (-j - 1, 2 * size - 1 - j, size),
            "wrap": (j + size, j - size, size),
        }
        if not isinstance(mode, str) or mode not in modes:
            raise SymcatError(f"np.pad takes the modes {', '.join(modes)}, not {mode!r:.60}.")
        left, right, room = modes[mode]
        needs = [before, after, *(room - width for width in (before, after) if room is not None)]
        total = before + size + after
        if total != size or before != Index():
            x = _piecewise(x, k, total, [(before, left), (before + size, j), (total, right)], needs)
    return copied(x)


def _filler(value: Any, x: Node) -> Node:
    return stored(astype(value, bool) if x.kind == "bool" else value, x, ())


def _pairs(value: Any, rank: int) -> list[tuple[Any, Any]]:
    """A (before, after) for each axis, from any of the short forms."""
    rows = several(value)
    is_nested = any(isinstance(row, tuple | list) or getattr(row, "ndim", 0) for row in rows)
    pairs = [several(row) for row in rows] if is_nested else [rows]
    if len(pairs) not in (1, rank) or not all(len(pair) in (1, 2) for pair in pairs):
        raise SymcatError(f"np.pad needs (before, after) for each of {rank} axes, not {value}.")
    return [(pair[0], pair[-1]) for pair in pairs] * (rank // len(pairs))


def lower_triangle(shape: Shape, k: Any = 0) -> Node:
    """The truths on and below a diagonal."""
    i, j = axes(2)
    body = select(nonnegative(i + integer(k, "The diagonal") - j), ONE)
    return made("mask", shape, body, (), "bool")


def tril(m: Any, k: Any = 0) -> Node:
    x = operand(m)
    return where(_below(x, k), x, False)


def triu(m: Any, k: Any = 0) -> Node:
    x = operand(m)
    return where(_below(x, integer(k, "The diagonal") - 1), False, x)


def _below(x: Node, k: Any) -> Node:
    if not x.rank:
        raise SymcatError("A scalar has no triangle. Give np.tril or np.triu a matrix.")
    return lower_triangle((x.shape[-1], *x.shape)[-2:], k)


def diag(v: Any, k: Any = 0) -> Node:
    """The matrix with a vector on a diagonal."""
    x, shift, (i, j) = operand(v), integer(k, "The diagonal"), axes(2)
    if x.rank != 1 or not shift.is_constant:
        raise SymcatError("np.diag takes a vector or a matrix, and a number for the diagonal.")
    size, at = x.shape[0] + abs(int(shift)), i if int(shift) >= 0 else j

    def choose(array: At, zero: At) -> Term:
        return select(vanishes(j - i - shift), array(at), zero())

    return selected("u", (size, size), choose, [x, operand(False)])
