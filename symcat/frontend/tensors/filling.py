"""Arrays that read no other: constants, ranges and identities, at symbolic sizes."""

from dataclasses import replace
from typing import Any

from symcat.errors import SymcatError
from symcat.frontend.tensors import joins
from symcat.frontend.tensors.entrywise import astype, copied
from symcat.frontend.tensors.indexing import stored
from symcat.frontend.tensors.node import Node, flagged, made
from symcat.frontend.tensors.operands import integer, kind_of, operand, several, whole
from symcat.frontend.tensors.views import broadcast_to
from symcat.ir.index import Shape, axes, axis
from symcat.ir.terms import ONE, ZERO, count, select, vanishes


def shape_of(shape: Any) -> Shape:
    return tuple(integer(size, "A size") for size in several(shape))


def zeros(shape: Any, dtype: Any = None) -> Node:
    return made("c", shape_of(shape), ZERO, (), kind_of(dtype))


def ones(shape: Any, dtype: Any = None) -> Node:
    return made("c", shape_of(shape), ONE, (), kind_of(dtype))


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Node:
    value = operand(fill_value, is_level=True)
    value = value if kind_of(dtype, value.kind) == value.kind else astype(value, dtype)
    return broadcast_to(value, shape).of(value)


def full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Node:
    x = operand(a)
    sizes = x.shape if shape is None else shape_of(shape)
    if x.is_flag and dtype is None:
        return flagged(full(sizes, stored(fill_value, x, sizes), int), [x])
    return full(sizes, fill_value, kind_of(dtype, x.kind))


def zeros_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Node:
    return full_like(a, False, dtype, shape=shape)


def ones_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Node:
    return full_like(a, True, dtype, shape=shape)


def empty(shape: Any, dtype: Any = None) -> Node:
    """Its entries are undefined until they are assigned."""
    if kind_of(dtype) != "float":
        raise SymcatError("np.empty gives only reals here. Use np.zeros_like or symcat.zeros.")
    return replace(zeros(shape), absent=ones(shape, bool), is_unset=True)


def empty_like(prototype: Any, dtype: Any = None, *, shape: Any = None) -> Node:
    x = operand(prototype)
    return empty(x.shape if shape is None else shape, kind_of(dtype, x.kind))


def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Node:
    (i, j), shape = axes(2), shape_of((N, N if M is None else M))
    body = select(vanishes(j - i - integer(k, "The diagonal")), ONE)
    return made("I", shape, body, (), kind_of(dtype))


def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Node:
    return astype(joins.lower_triangle(shape_of((N, N if M is None else M)), k), kind_of(dtype))


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Node:
    ends = (0, start) if stop is None else (start, stop)
    (first, last), by = (integer(x, "An end of arange") for x in ends), whole(step, "A step")
    if not by:
        raise SymcatError("The step of arange cannot be 0.")
    length = ((last - first if by > 0 else first - last) + abs(by) - 1) // abs(by)
    steps = made("i", (length,), count(first + by * axis(0)), (), "int")
    return steps if kind_of(dtype, "int") == "int" else astype(steps, dtype)


def array(a: Any, dtype: Any = None) -> Node:
    return copied(a) if dtype is None else astype(a, dtype)
