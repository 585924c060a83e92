"""Rows for gathers, scatters and masks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from symcat.errors import SymcatError
from symcat.frontend.tensors import indexing
from symcat.frontend.tensors.filling import shape_of
from symcat.frontend.tensors.indexing import Mask
from symcat.frontend.tensors.node import Node, aligned, branch, broadcast, made
from symcat.frontend.tensors.views import View
from symcat.ir.deltas import eliminated
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Shape, axes, volume
from symcat.ir.terms import UNDEFINED, ZERO, nonnegative, select
from symcat.torch.factored import UNIT, Factored, put, quotient, ufunc, where
from symcat.torch.operators.filling import full, like
from symcat.torch.operators.table import row
from symcat.torch.operators.views import sliced

Indices = Sequence[Factored | None]


def _located(x: Node, indices: Indices) -> View | Mask:
    return indexing.located(x, tuple(slice(None) if i is None else i.flat for i in indices))


def _under(x: Factored, mask: Mask) -> Factored:
    if mask.first:
        raise SymcatError("A mask can select only along the first axes. Use torch.where.")
    rest = ((size,) for size in x.shape[mask.flags.rank :])
    return replace(x.regrouped((mask.flags.shape, *rest)), flags=mask.flags)


@row("index.Tensor _unsafe_index.Tensor")
def _index(x: Factored, indices: Indices) -> Factored:
    found = _located(flat := x.flat, indices)
    return _under(x, found) if isinstance(found, Mask) else Factored.of(found.of(flat))


@row("index_put _unsafe_index_put")
def _index_put(x: Factored, indices: Indices, new: Factored, accumulate: bool = False) -> Factored:
    found = _located(flat := x.flat, indices)
    if isinstance(found, View) and not new.flags:
        write = indexing.added_at if accumulate else indexing.assigned
        return Factored.of(write(flat, found, new.flat))
    if isinstance(found, View):
        raise SymcatError("x[mask] can be assigned only through the same mask. Use torch.where.")
    if new.flags:
        new = like(_under(x, found), new)
        new = replace(new, flags=None).reshaped(x.shape)
    else:
        after = x.shape[found.first + found.flags.rank :]
        new = Factored.of(indexing.stored(new.flat, flat, after))
    return where(Factored.of(found.spread(flat)), x + new if accumulate else new, x)


def _along(dim: Any, x: Factored, index: Factored) -> tuple[Factored, View, Factored]:
    """What indices pick from x along an axis, between those two on the axes that it is about.

    An index such as w·i + j, which pooling gives, picks the entry (i, j) of an axis of h·w.
    """
    x, index = (y if y.rank else y.regrouped([UNIT]) for y in (x, index))
    k, own = x.dim(dim), index.groups[x.dim(dim)]
    x = x.regrouped(
        group if j != k and volume(group) == size else (size,)
        for j, (group, size) in enumerate(zip(index.groups, x.shape, strict=True))
    )
    index = index.regrouped(
        own if j == k else group if volume(group) == size else (size,)
        for j, (group, size) in enumerate(zip(x.groups, index.shape, strict=True))
    )
    (first,), node, at = x.axes(k), index.node, axes(index.node.rank)
    facts = node.facts.plus(*x.node.facts.known).over(node.shape)
    sizes, places = _split(node.index(*at), x.shape[k], facts)
    if not places:
        place, node = indexing.gathered(node, at, x.shape[k], facts)
        places = (place,)
    x = x.regrouped(put(x.groups, k, sizes))
    return x, View(node.shape, (*at[:first], *places, *at[first + len(own) :]), (), (node,)), index


def _split(place: Index | None, size: Index, facts: Facts) -> tuple[Shape, Shape]:
    """Two factors of a size, and a place along each; or the size alone, and no places."""
    if place is not None and place.picks and len(size.terms) == 1:
        for monomial, c in place.terms:
            width = Index([(tuple(x for x in monomial if x in size.letters), abs(c))])
            major = sum((_exactly(Index([term]), width) for term in place.terms), Index())
            height = quotient(size, width)
            if (
                height
                and width != UNIT[0]
                and facts.within(place - major * width, width)
                and facts.within(major, height)
            ):
                return (height, width), (major, place - major * width)
    return (size,), ()


def _exactly(term: Index, factor: Index) -> Index:
    """One monomial over another, or 0 if that leaves a remainder."""
    ((atoms, c),), ((others, d),) = term.terms, factor.terms
    rest = Counter(atoms)
    rest.subtract(others)
    divides = c % d == 0 and min(rest.values(), default=0) >= 0
    return Index([(tuple(rest.elements()), c // d)]) if divides else Index()


@row("gather")
def gather(x: Factored, dim: Any, index: Factored, sparse_grad: bool = False) -> Factored:
    x, view, own = _along(dim, x, index)
    return own.holding(view.of(x.node)).reshaped(index.shape)


def _scatter(write: Any, x: Factored, dim: Any, index: Factored, source: Any) -> Factored:
    own, view, index = _along(dim, x, index)
    if isinstance(source, Factored) and source.rank:
        # Whatever lies beyond the indices' shape is ignored.
        for k, size in enumerate(index.shape):
            source = source if source.shape[k] == size else sliced(source, k, 0, size).get
        source = source.regrouped(index.groups)
    return own.holding(write(own.node, view, Factored.of(source).node)).reshaped(x.shape)


row("scatter.src scatter.value")(partial(_scatter, indexing.assigned))
row("scatter_add")(partial(_scatter, indexing.added_at))


@row("scatter.reduce scatter.value_reduce scatter_reduce.two")
def _scatter_by(
    x: Factored, dim: Any, index: Factored, source: Any, reduce: str, include_self: bool = True
) -> Factored:
    if reduce not in ("add", "sum") or not include_self:
        raise SymcatError("A scatter can only assign, or add to what is there.")
    return _scatter(indexing.added_at, x, dim, index, source)


def _unpool(
    rank: int, x: Factored, index: Factored, sizes: Sequence[Any], *options: Any
) -> Factored:
    lead, own = x.shape[:-rank], shape_of(sizes)
    index, x = (y.reshaped((*lead, volume(y.shape[-rank:]))) for y in (index, x))
    zeros = full((*lead, volume(own)), 0.0)
    return _scatter(indexing.assigned, zeros, -1, index, x).reshaped((*lead, *own))


row("max_unpool2d")(partial(_unpool, 2))
row("max_unpool3d")(partial(_unpool, 3))


@row("index_select")
def _select(x: Factored, dim: Any, index: Factored) -> Factored:
    if not x.rank:
        return x
    x, k, index = x.merged(dim), x.dim(dim), index if index.rank else index.regrouped([UNIT])
    return Factored(indexing.take(x.node, index.node, *x.axes(k)), put(x.groups, k, *index.groups))


@row("embedding")
def _embedding(table: Factored, index: Factored, *gradient_options: Any) -> Factored:
    table = table.merged(0)
    return Factored(indexing.take(table.node, index.node, 0), index.groups + table.groups[1:])


@row("_unsafe_masked_index")
def _masked_index(x: Factored, mask: Factored, indices: Indices, fill: Any) -> Factored:
    """The indices need to lie on their axes only under the mask."""
    whole, flags = x.flat, mask.flat
    arrays = [index.flat for index in indices if index is not None]
    shape = broadcast("Indexing", flags.shape, *(array.shape for array in arrays))
    found = (array.index(*aligned(array.shape, axes(len(shape)))) for array in arrays)
    if len(at := [index for index in found if index is not None]) != x.rank:
        raise SymcatError("It needs an index of known range for every axis.")
    body = whole.at(*at)
    for index, size in zip(at, whole.shape, strict=True):
        for end in (index, size - index - 1):
            body = select(nonnegative(end), body, UNDEFINED)
    body = eliminated(branch(flags.over(shape), body, ZERO), whole.facts.over(shape))
    return where(
        mask, Factored.of(made("u", shape, body, [whole, flags, *arrays], whole.kind)), fill
    )


@row("nll_loss_forward nll_loss2d_forward")
def _negative_log_likelihood(
    x: Factored, target: Factored, weight: Factored | None, reduction: int, ignored: Any
) -> tuple[Factored, Factored]:
    k, counts = min(x.rank - 1, 1), None
    if not (isinstance(ignored, int) and ignored < 0 and target.node.var.below):
        counts = ufunc("not_equal", target, ignored)
        target = where(counts, target, 0)
    labels = target.regrouped((*target.groups[:k], UNIT, *target.groups[k:]))
    losses = -gather(x, k, labels).regrouped(target.groups)
    weights = like(target, 1.0) if weight is None else _embedding(weight, target)
    losses = losses if weight is None else losses * weights
    if counts:
        losses, weights = where(counts, losses, 0.0), where(counts, weights, 0.0)
    elif weight is None and reduction:
        return (losses.mean() if reduction == 1 else losses.sum()), target.count()
    if not reduction and k:
        return losses, full((), 0.0)
    return (losses.sum() / weights.sum() if reduction == 1 else losses.sum()), weights.sum()
