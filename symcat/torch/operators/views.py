"""Rows for views, which share their entries with a tensor, and for joins, which copy them."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from symcat.errors import SymcatError
from symcat.frontend.tensors import indexing, joins, views
from symcat.frontend.tensors.node import is_one
from symcat.frontend.tensors.operands import axis_of, integer, several, whole
from symcat.frontend.tensors.views import View
from symcat.ir.index import Index, Letter, volume
from symcat.torch.factored import UNIT, Factored, Groups, matched, put, quotient
from symcat.torch.operators.table import Lens, row

_NO_END = 2**62  # an open slice ends at the greatest of PyTorch's integers


def _lens(x: Factored, view: View, groups: Groups) -> Lens:
    def assigned(new: Factored) -> Factored:
        return x.holding(indexing.assigned(x.node, view, new.regrouped(groups).node))

    return Lens(Factored(view.of(x.node), groups), assigned)


def _reshaping(x: Factored, new: Factored) -> Lens:
    return Lens(new, lambda changed: changed.reshaped(x.shape))


row("alias detach")(lambda x: Lens(x, lambda new: new))


@row("view _unsafe_view")
def view(x: Factored, size: Sequence[Any]) -> Lens:
    sizes = [integer(n, "A size") for n in size]
    if Index.of(-1) in sizes:
        share = quotient(volume(x.shape), -volume(tuple(sizes)))
        sizes[sizes.index(Index.of(-1))] = share or Index.of(-1)
    if volume(tuple(sizes)) != volume(x.shape):
        return _reshaping(x, Factored.of(joins.reshape(x.flat, sizes)))
    return _reshaping(x, x.reshaped(sizes))


@row("unsqueeze")
def unsqueeze(x: Factored, dim: Any) -> Lens:
    k = axis_of(dim, x.rank + 1)
    return _reshaping(x, x.regrouped((*x.groups[:k], UNIT, *x.groups[k:])))


@row("squeeze squeeze.dim squeeze.dims")
def _squeeze(x: Factored, dim: Any = None) -> Lens:
    """The tracer has asked of each size whether it is 1, so a symbolic one is not."""
    gone = {k for k in ([] if dim == [] else x.dims(dim)) if is_one(x.shape[k])}
    return _reshaping(x, x.regrouped(g for k, g in enumerate(x.groups) if k not in gone))


@row("permute")
def permute(x: Factored, dims: Sequence[Any]) -> Lens:
    order = [*map(x.dim, dims)]
    return _lens(x, views.transpose(x.node, x.axes(*order)), tuple(x.groups[k] for k in order))


@row("transpose.int t")
def transpose(x: Factored, first: Any = 0, second: Any = -1) -> Lens:
    swap = {x.dim(first): x.dim(second), x.dim(second): x.dim(first)}
    return permute(x, [swap.get(k, k) for k in range(x.rank)])


@row("expand")
def expand(x: Factored, size: Sequence[Any], implicit: bool = False) -> Lens:
    x = x.regrouped((*[UNIT] * (len(size) - x.rank), *x.groups))
    pairs = zip(x.groups, (integer(n, "A size") for n in size), strict=True)
    groups = tuple(g if n in (Index.of(-1), volume(g)) else (n,) for g, n in pairs)
    return _lens(x, views.broadcast_to(x.node, [*itertools.chain(*groups)]), groups)


def _indexed(x: Factored, dim: Any, part: Any) -> Lens:
    x, k = x.merged(dim), x.dim(dim)
    (axis,) = x.axes(k)
    found = indexing.located(x.node, (*[slice(None)] * axis, part))
    assert isinstance(found, View)
    kept = [(found.shape[axis],)] if isinstance(part, slice) else []
    return _lens(x, found, put(x.groups, k, *kept))


@row("slice.Tensor")
def sliced(x: Factored, dim: Any = 0, start: Any = None, end: Any = None, step: Any = 1) -> Lens:
    end = None if isinstance(end, int) and end >= _NO_END else end
    if not start and end is None and step == 1:
        return Lens(x, lambda new: new)
    return _indexed(x, dim, slice(start, end, step))


row("select.int")(_indexed)


@row("split_with_sizes unsafe_split_with_sizes")
def _split(x: Factored, sizes: Sequence[Any], dim: Any = 0) -> list[Lens]:
    ends = itertools.accumulate(sizes, initial=0)
    return [sliced(x, dim, *pair) for pair in itertools.pairwise(ends)]


@row("unbind.int")
def _unbind(x: Factored, dim: Any = 0) -> list[Lens]:
    return [_indexed(x, dim, k) for k in range(whole(x.shape[x.dim(dim)], "The axis to unbind"))]


@row("diagonal")
def _diagonal(x: Factored, offset: Any = 0, dim1: Any = 0, dim2: Any = 1) -> Lens:
    x, pair = x.merged(dim1).merged(dim2), (x.dim(dim1), x.dim(dim2))
    found = views.diagonal(x.node, offset, *x.axes(*pair))
    rest = (g for k, g in enumerate(x.groups) if k not in pair)
    return _lens(x, found, (*rest, found.shape[-1:]))


@row("unfold")
def _unfold(x: Factored, dim: Any, size: Any, step: Any) -> Lens:
    if not x.rank:
        return unsqueeze(x, 0)
    x, k = x.merged(dim), x.dim(dim)
    (axis,) = x.axes(k)
    every = views.sliding_window_view(x.node, size, axis)
    window = Letter("axis", axis)
    count = (every.shape[axis] - 1) // whole(step, "A step") + 1
    at = tuple(i.substitute({window: Index.of(window) * step}) for i in every.at)
    found = replace(every, shape=put(every.shape, axis, count), at=at)
    return _lens(x, found, (*put(x.groups, k, (count,)), found.shape[-1:]))


row("slice_scatter")(lambda x, new, *place, **rest: sliced(x, *place, **rest).put(new))
row("select_scatter")(lambda x, new, dim, index: _indexed(x, dim, index).put(new))
row("diagonal_scatter")(lambda x, new, *place: _diagonal(x, *place).put(new))


@row("flip")
def _flip(x: Factored, dims: Sequence[Any]) -> Factored:
    return x.holding(views.flip(x.node, x.axes(*x.dims(dims))).of(x.node)) if dims else x


@row("cat")
def _concatenate(parts: Sequence[Factored], dim: Any = 0) -> Factored:
    parts = matched([x.merged(dim) for x in parts])
    first, k = parts[0], parts[0].dim(dim)
    (axis,) = first.axes(k)
    node = joins.concatenate([x.node for x in parts], axis)
    return Factored(node, put(first.groups, k, (node.shape[axis],)))


@row("repeat")
def _repeat(x: Factored, repeats: Sequence[Any]) -> Factored:
    groups = (*[UNIT] * (len(repeats) - x.rank), *x.groups)
    wide = x.regrouped(itertools.chain(*((UNIT, g) for g in groups)))
    wide = expand(wide, [n for times in repeats for n in (times, -1)]).get
    pairs = zip(repeats, groups, strict=True)
    return wide.reshaped([integer(times, "A count") * volume(g) for times, g in pairs])


@row("roll")
def _roll(x: Factored, shifts: Sequence[Any], dims: Sequence[Any] = ()) -> Factored:
    return Factored.of(joins.roll(x.flat, shifts, dims or None))


row("tril")(lambda x, diagonal=0: Factored.of(joins.tril(x.flat, diagonal)))
row("triu")(lambda x, diagonal=0: Factored.of(joins.triu(x.flat, diagonal)))


@row("diag_embed")
def _embedded(x: Factored, offset: Any = 0, dim1: Any = -2, dim2: Any = -1) -> Factored:
    side, rest = x.shape[-1] + abs(whole(offset, "The offset")), iter(x.shape)
    pair = [axis_of(k, x.rank + 1) for k in (dim1, dim2)]
    shape = [side if k in pair else next(rest) for k in range(x.rank + 1)]
    zeros = expand(Factored.of(False).cast(x.node.kind), shape).get
    return _diagonal(zeros, offset, dim1, dim2).put(x)


def padded(x: Factored, widths: Sequence[Any], mode: str, value: Any = 0) -> Factored:
    """PyTorch lists the widths from the last axis back, and crops by a negative one."""
    sides = [integer(n, "A width to pad by") for n in several(widths)]
    for dim, pair in enumerate(zip(sides[::2], sides[1::2], strict=True), 1):
        crops = [n if x.node.facts.entails(-n - 1) else Index() for n in pair]
        if any(crop != Index() for crop in crops) and mode != "constant":
            raise SymcatError("Only a constant pad may be negative. Slice the tensor first.")
        x, k = x.merged(-dim), x.dim(-dim)
        (axis,) = x.axes(k)
        each = put([(0, 0)] * x.node.rank, axis, (pair[0] - crops[0], pair[1] - crops[1]))
        node = joins.pad(x.node, each, mode, value)
        x = Factored(node, put(x.groups, k, (node.shape[axis],)))
        if any(crop != Index() for crop in crops):
            x = _indexed(x, k, slice(-crops[0], node.shape[axis] + crops[1])).get
    return x


row("constant_pad_nd")(lambda x, pad, value=0: padded(x, pad, "constant", value))
for _name, _mode in (("reflection", "reflect"), ("replication", "edge")):
    row(" ".join(f"{_name}_pad{n}d" for n in (1, 2, 3)))(
        lambda x, padding, mode=_mode: padded(x, padding, mode)
    )
