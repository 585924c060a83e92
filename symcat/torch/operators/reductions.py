"""Rows for sums, extremes, softmax and the moments that normalisations use."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from symcat.frontend.tensors import reductions
from symcat.frontend.tensors.node import Node
from symcat.torch.factored import UNIT, Factored, grouped, ufunc
from symcat.torch.operators.table import row


def _fold(
    fold: Callable[..., Node], x: Factored, dim: Any = None, keepdim: Any = False
) -> Factored:
    return x.reduced(fold, dim, keepdim)


def _truths(fold: Callable[..., Node], x: Factored, dim: Any = None, keepdim: Any = False) -> Any:
    return x.cast("bool") if dim == [] else x.reduced(fold, dim, keepdim)


row("sum sum.dim_IntList")(lambda x, dim=None, keepdim=False: x.sum(dim, keepdim))
row("mean mean.dim")(lambda x, dim=None, keepdim=False: x.mean(dim, keepdim))
row("prod prod.dim_int")(partial(_fold, reductions.product))
row("max amax")(partial(_fold, reductions.greatest))
row("min amin")(partial(_fold, reductions.least))
row("logsumexp")(partial(_fold, reductions.log_sum_exp))
row("any any.dim any.dims")(partial(_truths, reductions.some))
row("all all.dim all.dims")(partial(_truths, reductions.every))


def _place(find: Callable[..., Node], x: Factored, dim: Any = None, keepdim: Any = False) -> Any:
    if dim is None or not x.rank:
        return Factored.of(find(x.flat, keepdims=keepdim))
    return x.merged(dim).reduced(lambda a, at, **kept: find(a, *at, **kept), dim, keepdim)


def _extreme(fold: Any, find: Any, x: Factored, dim: Any, keepdim: bool = False) -> Any:
    whole = x.merged(dim) if x.rank else x
    return whole.reduced(fold, dim, keepdim), _place(find, x, dim, keepdim)


row("argmax")(partial(_place, reductions.argmax))
row("argmin")(partial(_place, reductions.argmin))
row("max.dim")(partial(_extreme, reductions.greatest, reductions.argmax))
row("min.dim")(partial(_extreme, reductions.least, reductions.argmin))


def _running(fold: Callable[..., Node], x: Factored, dim: Any) -> Factored:
    if not x.rank:
        return x
    x = x.merged(dim)
    return x.holding(fold(x.node, *x.axes(x.dim(dim))))


row("cumsum")(partial(_running, reductions.cumsum))
row("cumprod")(partial(_running, reductions.cumprod))


@row("var.correction")
def _variance(x: Factored, dim: Any = None, correction: Any = None, keepdim: Any = False) -> Any:
    ddof = 1 if correction is None else int(correction) if correction % 1 == 0 else correction
    return x.reduced(partial(reductions.var, ddof=ddof), dim, keepdim)


@row("linalg_vector_norm")
def _norm(x: Factored, ord: Any = 2, dim: Any = None, keepdim: bool = False) -> Factored:
    if ord == 2:
        return ufunc("sqrt", (x**2).sum(dim, keepdim))
    sizes = ufunc("absolute", x)
    if ord in (math.inf, -math.inf):
        return sizes.reduced(reductions.greatest if ord > 0 else reductions.least, dim, keepdim)
    if ord in (0, 1):
        return (sizes if ord else sizes > 0).sum(dim, keepdim)
    return (sizes**ord).sum(dim, keepdim) ** (1 / ord)


def _normalised(x: Factored, dims: Any, eps: Any) -> tuple[Factored, Factored, Factored]:
    centred = x - (mean := x.mean(dims, True))
    scale = 1 / ufunc("sqrt", (centred**2).mean(dims, True) + eps)
    return centred * scale, mean, scale


def _affine(x: Factored, weight: Factored | None, bias: Factored | None) -> Factored:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


@row("native_layer_norm")
def _layer_norm(x: Factored, shape: Any, weight: Any, bias: Any, eps: Any) -> Any:
    unit, *moments = _normalised(x, [*range(-len(shape), 0)], eps)
    return _affine(unit, weight, bias), *moments


@row("native_group_norm")
def _group_norm(x: Factored, weight: Any, bias: Any, *options: Any) -> Any:
    *_, groups, eps = options
    unit, *moments = _normalised(own := grouped(x, 1, groups), [*range(2, x.rank + 1)], eps)
    spread = (y and y.regrouped((*y.groups, *[UNIT] * (x.rank - 2))) for y in (weight, bias))
    return _affine(unit.reshaped(x.shape), *spread), *(y.reshaped(own.shape[:2]) for y in moments)


@row("_softmax _safe_softmax")
def _softmax(x: Factored, dim: Any, half_to_float: Any = False) -> Factored:
    powers = ufunc("exp", x)
    return powers / powers.sum(dim, True)


@row("_log_softmax")
def _log_softmax(x: Factored, dim: Any, half_to_float: bool) -> Factored:
    return x - x.reduced(reductions.log_sum_exp, dim, True)
