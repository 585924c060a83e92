"""Rows for gathers, scatters and masks."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from symcat.errors import SymcatError
from symcat.frontend.tensors import indexing
from symcat.frontend.tensors.indexing import Mask
from symcat.frontend.tensors.node import Node
from symcat.frontend.tensors.views import View
from symcat.ir.index import Index, Shape, axes
from symcat.torch.factored import UNIT, Factored, matched, put, ufunc, where
from symcat.torch.operators.filling import full, like
from symcat.torch.operators.table import row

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


def _corner(x: Node, shape: Shape) -> Node:
    """Gather and scatter ignore whatever lies beyond their indices' shape."""
    needs = tuple(n - own for n, own in zip(x.shape, shape, strict=True))
    return x if shape == x.shape else View(shape, axes(x.rank), needs).of(x)


def _along(dim: Any, *tensors: Factored) -> tuple[View, list[Factored]]:
    """What indices, the second of these, pick from the first. All come back on matching axes."""
    values = matched([x.merged(dim) if x.rank else x.regrouped([UNIT]) for x in tensors])
    if len({tuple(map(len, x.groups)) for x in values}) > 1:
        values = [Factored.of(x.flat) for x in values]
    x, index, *_ = values
    (k,) = x.axes(x.dim(dim))
    corner = _corner(x.node, put(index.node.shape, k, x.node.shape[k]))
    return indexing.along_axis(corner, index.node, k), values


@row("gather")
def gather(x: Factored, dim: Any, index: Factored, sparse_grad: bool = False) -> Factored:
    view, (x, own) = _along(dim, x, index)
    return own.holding(view.of(x.node)).reshaped(index.shape)


def _scatter(write: Any, x: Factored, dim: Any, index: Factored, source: Any) -> Factored:
    source = source if isinstance(source, Factored) else like(index, source)
    view, (own, _, source) = _along(dim, x, index, source)
    return own.holding(write(own.node, view, _corner(source.node, view.shape))).reshaped(x.shape)


row("scatter.src scatter.value")(partial(_scatter, indexing.assigned))
row("scatter_add")(partial(_scatter, indexing.added_at))


@row("scatter.reduce scatter.value_reduce")
def _scatter_by(x: Factored, dim: Any, index: Factored, source: Any, reduce: str) -> Factored:
    if reduce != "add":
        raise SymcatError(f'A scatter can reduce by "add", and not by "{reduce}".')
    return _scatter(indexing.added_at, x, dim, index, source)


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


def _inside(x: Factored, indices: Indices) -> list[Factored | None]:
    """Indices moved onto their axes. Those that were beyond are masked."""
    pairs = zip(indices, x.shape, strict=False)
    return [i and _clipped(i, n) for i, n in pairs]


def _clipped(index: Factored, size: Index) -> Factored:
    return where(index < 0, 0, where(index < size, index, size - 1))


@row("_unsafe_masked_index")
def _masked_index(x: Factored, mask: Factored, indices: Indices, fill: Any) -> Factored:
    return where(mask, _index(x, _inside(x, indices)), fill)


@row("nll_loss_forward nll_loss2d_forward")
def _negative_log_likelihood(
    x: Factored, target: Factored, weight: Factored | None, reduction: int, ignored: Any
) -> tuple[Factored, Factored]:
    k = min(x.rank - 1, 1)
    labels = target.regrouped((*target.groups[:k], UNIT, *target.groups[k:]))
    losses = -gather(x, k, labels).regrouped(target.groups)
    weights = like(target, 1.0) if weight is None else _embedding(weight, target)
    losses = losses if weight is None else losses * weights
    if not (isinstance(ignored, int) and ignored < 0):
        counts = ufunc("not_equal", target, ignored)
        losses, weights = where(counts, losses, 0.0), where(counts, weights, 0.0)
    elif weight is None and reduction:
        return (losses.mean() if reduction == 1 else losses.sum()), target.count()
    if not reduction and k:
        return losses, full((), 0.0)
    return (losses.sum() / weights.sum() if reduction == 1 else losses.sum()), weights.sum()
