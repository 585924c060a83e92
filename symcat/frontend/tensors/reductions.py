"""Sums, products and extremes along axes."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from symcat.errors import SymcatError
from symcat.frontend.tensors import joins, views
from symcat.frontend.tensors.entrywise import astype, ufunc, where
from symcat.frontend.tensors.indexing import located
from symcat.frontend.tensors.node import Node, check_meaning, made, masked, widest, written
from symcat.frontend.tensors.operands import (
    axes_of,
    axis_of,
    counted,
    finite,
    kind_of,
    operand,
    whole,
)
from symcat.frontend.tensors.views import View
from symcat.ir.deltas import on_axes
from symcat.ir.guards import opened, projected, spanning, under
from symcat.ir.index import Index, at_axes, axes, fresh, volume
from symcat.ir.terms import ONE, UNITS, Monoid, nonnegative, reduced, select


def _reduced(monoid: Monoid, x: Node, along: tuple[int, ...], sign: int = 1) -> Node:
    letters, kept = {k: fresh() for k in sorted(along)}, iter(axes(x.rank))
    at = [Index.of(letters[k]) if k in letters else next(kept) for k in range(x.rank)]
    body = x.at(*at) * sign
    for k, letter in reversed(letters.items()):
        body = reduced(monoid, letter, x.shape[k], body)
    shape = (size for k, size in enumerate(x.shape) if k not in letters)
    name = {Monoid.SUM: "s", Monoid.PRODUCT: "p", Monoid.ARGMAX: "a"}[monoid]
    return made(name, shape, body, [x], "int" if name == "a" else widest([x], "int"))


def _kept(result: Node, along: tuple[int, ...], keepdims: Any) -> Node:
    return views.expand_dims(result, along).of(result) if keepdims else result


def _cast(a: Any, dtype: Any, operation: str) -> Node:
    x = finite(a, operation)
    if dtype is not None and kind_of(dtype) == "bool":
        raise SymcatError(f"{operation} takes no dtype=bool here. Use np.any or np.all.")
    return x if kind_of(dtype, x.kind) == x.kind else astype(x, dtype)


def _fold(
    monoid: Monoid, a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False
) -> Node:
    x = _cast(a, dtype, f"A {monoid.value}")
    along = axes_of(axis, x.rank)
    return _kept(_reduced(monoid, x, along), along, keepdims)


total, product = partial(_fold, Monoid.SUM), partial(_fold, Monoid.PRODUCT)


def _running(monoid: Monoid, a: Any, axis: Any = None, dtype: Any = None) -> Node:
    """Written over a triangle, which the compiler turns into one pass."""
    x = _cast(joins.ravel(a) if axis is None else a, dtype, f"A running {monoid.value}")
    k, letter, at = axis_of(axis or 0, x.rank), fresh(), list(axes(x.rank))
    reached, at[k] = nonnegative(at[k] - Index.of(letter)), Index.of(letter)
    body = reduced(monoid, letter, x.shape[k], select(reached, x.at(*at), UNITS[monoid]))
    return made("s" if monoid is Monoid.SUM else "p", x.shape, body, [x], widest([x], "int"))


cumsum, cumprod = partial(_running, Monoid.SUM), partial(_running, Monoid.PRODUCT)


def _count(x: Node, axis: Any) -> Node:
    return counted(volume(tuple(x.shape[k] for k in axes_of(axis, x.rank))))


def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Node:
    if kind_of(dtype) != "float":
        raise SymcatError("A mean cannot be rounded to an integer. Leave dtype out.")
    return ufunc("divide", total(a, axis, dtype, keepdims=keepdims), _count(operand(a), axis))


def var(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: Any = False
) -> Node:
    x = astype(a, float)
    squares = ufunc("square", ufunc("subtract", x, mean(x, axis, dtype, keepdims=True)))
    divisor = ufunc("subtract", _count(x, axis), ddof)
    if not (isinstance(ddof, int) and ddof <= 1):
        divisor = ufunc("maximum", divisor, 0)
    return ufunc("divide", total(squares, axis, keepdims=keepdims), divisor)


def std(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: Any = False
) -> Node:
    return ufunc("sqrt", var(a, axis, dtype, ddof=ddof, keepdims=keepdims))


def _filled(x: Node, k: int) -> Node:
    """With each −∞ replaced by a number below all the others along an axis."""
    if not x.absent:
        return x
    values = where(x.absent, 0.0, replace(x, absent=None))
    return where(x.absent, ufunc("subtract", least(values, k, keepdims=True), 1), values)


def _place(sign: int, a: Any, axis: Any = None, *, keepdims: Any = False) -> Node:
    whole_array = written(operand(a))
    x = joins.ravel(whole_array) if axis is None else whole_array
    k = axis_of(axis or 0, x.rank)
    result = _reduced(
        Monoid.ARGMAX, _filled(x, k) if sign > 0 else finite(x, "np.argmin"), (k,), sign
    )
    return _kept(result, axes_of(axis, whole_array.rank), keepdims)


argmax, argmin = partial(_place, 1), partial(_place, -1)


def _extreme(sign: int, a: Any, axis: Any = None, *, keepdims: Any = False) -> Node:
    """The entry at the argmax, along one axis after another. At a tie, the first has the slope."""
    x = written(operand(a)) if sign > 0 else finite(a, "np.min")
    along = axes_of(axis, x.rank)
    for k in sorted(along, reverse=True):
        values = _filled(x, k)
        place, at = _reduced(Monoid.ARGMAX, values, (k,), sign), axes(x.rank - 1)
        best = View(place.shape, (*at[:k], place.var.pick(*at), *at[k:]), (), (place,)).of(values)
        best = replace(best, var=replace(best.var, name="m"))
        x = replace(masked(best, every(x.absent, k)), is_rare=True) if x.absent else best
    return _kept(x, along, keepdims)


greatest, least = partial(_extreme, 1), partial(_extreme, -1)


def count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Node:
    return total(astype(a, bool), axis, keepdims=keepdims)


def some(a: Any, axis: Any = None, *, keepdims: Any = False) -> Node:
    if found := _some_position(flags := astype(a, bool), along := axes_of(axis, flags.rank)):
        return _kept(found, along, keepdims)
    # As reals, so that the prover can see that a sum with one positive term is positive.
    hits = total(astype(flags, float), axis, keepdims=keepdims)
    return ufunc("greater", hits, 0)


def _some_position(flags: Node, along: tuple[int, ...]) -> Node | None:
    """Where a mask on positions holds somewhere along some axes, if inequalities can say that."""
    _, guards, body = opened(term := flags.at(*axes(flags.rank)))
    if body is not ONE or term.reads or term.height:
        return None
    ranges = list(at_axes(flags.shape).items())
    gone, kept = [ranges[k] for k in along], [r for k, r in enumerate(ranges) if k not in along]
    guards, is_exact = projected(guards, gone, spanning(flags.facts, kept))
    body = on_axes(under(guards, ONE), kept)
    return made("u", dict(kept).values(), body, [flags], "bool") if is_exact else None


def every(a: Any, axis: Any = None, *, keepdims: Any = False) -> Node:
    return ufunc("logical_not", some(ufunc("logical_not", a), axis, keepdims=keepdims))


def log_sum_exp(a: Any, axis: Any = None, *, keepdims: Any = False) -> Node:
    return ufunc("log", total(ufunc("exp", a), axis, keepdims=keepdims))


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Node:
    values = astype(finite(x, "np.linalg.norm"), float)
    count = len(axes_of(axis, values.rank))
    if ord is None or (count, ord) in ((1, 2), (2, "fro")):
        return ufunc("sqrt", total(ufunc("square", values), axis, keepdims=keepdims))
    sizes = ufunc("absolute", values)
    if count == 1 and ord in (math.inf, -math.inf):
        return (greatest if ord > 0 else least)(sizes, axis, keepdims=keepdims)
    if count == 1 and not isinstance(ord, str) and ord != 0:
        powers = total(ufunc("power", sizes, ord), axis, keepdims=keepdims)
        return ufunc("power", powers, replace(ufunc("divide", 1, ord), is_literal=True))
    raise SymcatError(
        f"np.linalg.norm cannot take ord={ord!r} over {count} axes. It takes the p-norms of "
        "vectors, and Frobenius's norm of matrices."
    )


def diff(a: Any, n: Any = 1, axis: Any = -1) -> Node:
    x = finite(a, "np.diff")
    check_meaning("np.diff", x)
    before = (slice(None),) * axis_of(axis, x.rank)
    for _ in range(whole(n, "The order of np.diff")):
        later, earlier = (located(x, (*before, part)) for part in (slice(1, None), slice(-1)))
        assert isinstance(later, View) and isinstance(earlier, View)
        x = ufunc("not_equal" if x.kind == "bool" else "subtract", later.of(x), earlier.of(x))
    return x


# The methods `reduce` and `accumulate` of ufuncs.
REDUCE: dict[str, Callable[..., Node]] = {
    "add": total,
    "multiply": product,
    "maximum": greatest,
    "minimum": least,
    "logical_or": some,
    "logical_and": every,
    "logaddexp": log_sum_exp,
}
ACCUMULATE: dict[str, Callable[..., Node]] = {"add": cumsum, "multiply": cumprod}
