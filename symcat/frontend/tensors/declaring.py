"""The functions that make tensors."""

import math
from collections.abc import Callable, Mapping
from contextvars import ContextVar, copy_context
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import sympy as sp

from symcat.errors import SymcatError
from symcat.frontend.sympy.binding import Binding
from symcat.frontend.sympy.numerals import read_size, write_index
from symcat.frontend.tensors import filling
from symcat.frontend.tensors.node import Kind, Node, adopted, made
from symcat.frontend.tensors.operands import several
from symcat.frontend.tensors.tensor import Tensor
from symcat.ir.index import Index, Letter, Shape
from symcat.ir.terms import ZERO
from symcat.ir.variables import Constant

_is_numerical = ContextVar("is_numerical", default=False)


def tensor(name: str, *shape: Any, below: Any = None, init: float | None = None) -> Tensor:
    """An array of reals with these sizes, or with `below` of integers from 0 to below that.

    Integers carry no gradient, and `below=2` makes a mask. `init` is the value at which
    `model.init` starts each entry of a parameter.

    >>> import symcat as sc
    >>> m, k = sc.sizes("m k")
    >>> tensor("Z", m, k), tensor("t", m, below=k)
    (<tensor Z of shape (m, k)>, <tensor t of shape (m,), of integers below k>)
    """
    if not isinstance(name, str) or not name:
        raise SymcatError(f'A tensor needs a name first, as in tensor("X", m, n), not {name!r}.')
    if init is not None and not (isinstance(init, Real) and math.isfinite(init) and below is None):
        raise SymcatError(f"init is a finite number, for a tensor of reals, and not {init!r:.60}.")
    sizes, bound = tuple(map(read_size, _sizes(shape))), None if below is None else read_size(below)
    return declared(sp.Symbol(name), sizes, bound, None if init is None else float(init))


def declared(
    symbol: sp.Symbol, shape: Shape, below: Index | None, initial: float | None = None
) -> Tensor:
    var = Constant(symbol.name, shape, symbol=symbol, below=below, initial=initial)
    facts = made("", var.lengths, ZERO).facts
    kind: Kind = "float" if below is None else "int"
    return Tensor(Node(var, None, kind, facts=facts, is_flag=below == Index.of(2)))


def resized(value: Any, sizes: Mapping[Letter, Index]) -> Any:
    """A tensor or an expression with other sizes in place of some. Anything else is left alone."""
    values = {x.symbol: write_index(n) for x, n in sizes.items()}
    if isinstance(value, sp.Basic):
        return value.subs(values)
    if not (sizes and isinstance(value, Tensor)):
        return value
    if (node := value._value()).body is not None:
        (own,) = adopted(Binding(values).program(Tensor._program([value])))
        return Tensor(replace(own, kind=node.kind))
    var = node.var
    shape = tuple(size.substitute(sizes) for size in var.shape)
    return declared(var.symbol, shape, var.below and var.below.substitute(sizes), var.initial)


def _sizes(shape: Any) -> tuple[Any, ...]:
    """Sizes are given one by one, or as NumPy's one tuple."""
    return several(shape[0]) if len(shape) == 1 else shape


def numerically(run: Callable[[], Any]) -> Any:
    """Run code with NumPy's own zeros, ones, eye and arange, so that arrays stay arrays."""
    context = copy_context()
    context.run(_is_numerical.set, True)
    return context.run(run)


def _filled(name: str, wrap: Callable[[Node], Tensor], *arguments: Any) -> Any:
    if _is_numerical.get():
        return getattr(np, name)(*arguments)
    return wrap(getattr(filling, name)(*arguments))


def zeros(*shape: Any, dtype: Any = None) -> Tensor:
    """`np.zeros`, at sizes that may be symbolic.

    >>> import symcat as sc
    >>> zeros(sc.sizes("n"), 2)
    <tensor of shape (n, 2)>
    """
    return _filled("zeros", Tensor._array, _sizes(shape), dtype)


def ones(*shape: Any, dtype: Any = None) -> Tensor:
    """`np.ones`, at sizes that may be symbolic.

    >>> ones((2, 3), dtype=bool)
    <tensor of shape (2, 3), of truths>
    """
    return _filled("ones", Tensor._array, _sizes(shape), dtype)


def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Tensor:
    """`np.eye`, at sizes that may be symbolic.

    >>> import symcat as sc
    >>> eye(sc.sizes("n"))
    <tensor of shape (n, n)>
    """
    return _filled("eye", Tensor, N, M, k, dtype)


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Tensor:
    """`np.arange` of integers, whose ends may be symbolic.

    >>> import symcat as sc
    >>> arange(sc.sizes("n"))
    <tensor of shape (n,), of integers below n>
    """
    return _filled("arange", Tensor, start, stop, step, dtype)
