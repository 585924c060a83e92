"""The generators that networks are composed from (the thesis's Section 5.1).

Each acts entry by entry on any space. Add, zero, copy and discard make every space a bimonoid.

>>> (copy() >> scalar() @ scalar() >> add()).I
(p*x + p_2*x,)
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp

from symcat.categories.para import Para
from symcat.categories.parametrised import listed, ports
from symcat.categories.spaces import R, Space
from symcat.categories.wiring import as_para, route, whole
from symcat.errors import SymcatError
from symcat.frontend.sympy.arrays import expression
from symcat.frontend.sympy.symbols import as_symbol
from symcat.frontend.sympy.tables import is_long
from symcat.frontend.tensors.declaring import zeros
from symcat.frontend.tensors.entrywise import astype
from symcat.frontend.tensors.operands import finite
from symcat.frontend.tensors.tensor import Tensor
from symcat.nn.boxes import box, tensor, tensors


def copy(wires: Space = R, copies: int = 2) -> Para:
    """δ: A -> A @ A.

    >>> copy(R, 3).I
    (x, x, x)
    """
    return route([wires], [0] * whole(copies, "The number of copies"), name="copy")


def discard(wires: Space = R) -> Para:
    """The counit A -> Space().

    >>> discard(R(2))
    Para discard: R(2) -> Space()
    """
    return route([wires], [], name="discard")


def add(wires: Space = R, summands: int = 2) -> Para:
    """μ: A @ A -> A.

    >>> add().I
    (x + x_2,)
    """
    count = whole(summands, "The number of summands")
    return _combined("add", operator.add, wires, count) if count else zero(wires)


def zero(wires: Space = R) -> Para:
    """The unit Space() -> A.

    >>> zero().I
    (0,)
    """
    return box("zero", [zeros(x.shape).named("u") for x in tensors("x", wires)], origin="generator")


def multiply(wires: Space = R) -> Para:
    """The pointwise product A @ A -> A: the thesis's λ′ on R, and its ⋆ on vectors.

    >>> multiply(R(3)).I[0][1]
    x[1]*x_2[1]
    """
    return _combined("multiply", operator.mul, wires, 2)


def _combined(label: str, operation: Callable[..., Any], wires: Space, arity: int) -> Para:
    operands = [tensors("x", wires) for _ in range(arity)]
    outputs = [functools.reduce(operation, xs).named("u") for xs in zip(*operands, strict=True)]
    return box(label, outputs, (), [x for operand in operands for x in operand], "generator")


def scalar(wires: Space = R) -> Para:
    """λ: multiplication by one scalar parameter.

    >>> scalar().I
    (p*x,)
    """
    p, inputs = tensor("p", R), tensors("x", wires)
    return box("scalar", [(p * x).named("u") for x in inputs], p, inputs, "generator")


def parameter(wires: Space = R) -> Para:
    """Space() -> A: gives its parameters, as a bias with no input or a learned initial state.

    >>> parameter().I
    (p,)
    """
    params = tensors("p", wires)
    return box("parameter", params, params, origin="generator")


def bias(wires: Space = R) -> Para:
    """Adds a parameter to each entry.

    >>> bias(R).I
    (b + x,)
    """
    params, inputs = tensors("b", wires), tensors("x", wires)
    outputs = [(x + b).named("z") for b, x in zip(params, inputs, strict=True)]
    return box("bias", outputs, params, inputs)


def activation(function: Any, wires: Space = R) -> Para:
    """Applies a function of one SymPy expression to each entry.

    >>> activation(sp.tanh, R(2)).I[0][1]
    tanh(x[1])
    """
    if not callable(function):
        raise SymcatError(
            f"An activation must be a function, such as nn.sigmoid or sympy.tanh, not {function!r}."
        )
    inputs, name = tensors("x", wires), getattr(function, "__name__", "")
    outputs = [x.map(function) for x in inputs]
    return box(name if name.isidentifier() else "activation", outputs, inputs=inputs)


def linear_map(matrix: Any) -> Para:
    """A fixed (n, m) matrix as a map R(m) -> R(n) without parameters: the functor from FinVect.

    The matrix is a list of rows, a NumPy or SymPy matrix, a tensor, an `array` or an IndexedBase.

    >>> linear_map([[1, 2], [3, 4]]).I[0][1].doit()
    3*x[0] + 4*x[1]
    """
    M = Tensor(finite(_matrix(matrix), "A linear map")).named("M")
    if M.ndim != 2:
        raise SymcatError(f"A linear map needs a matrix, with two axes, not {R(*M.shape)}.")
    x = tensor("x", M.shape[1:])
    return box("linear map", (M @ x).named("s"), inputs=x)


def _matrix(matrix: Any) -> Any:
    if isinstance(matrix, sp.Basic | Tensor):
        return matrix
    if is_long(matrix):
        return astype(np.asarray(matrix) if isinstance(matrix, np.matrix) else matrix, float)
    rows = listed(matrix.tolist() if hasattr(matrix, "tolist") else matrix)
    lengths = {len(row) if isinstance(row, list | tuple) else 0 for row in rows}
    if len(lengths) != 1 or 0 in lengths:
        raise SymcatError("A matrix needs rows of one length, as in [[1, 2], [3, 4]].")
    if all(type(x) in (int, float) for row in rows for x in row) and is_long(np.array(rows)):
        return _matrix(np.array(rows))
    return sp.ImmutableMatrix([[expression(x, "A matrix entry") for x in row] for row in rows])


def params_to_inputs(f: Para, params: Any = None) -> Para:
    """The same formula with these parameters, or all, as its first inputs.

    The masks in `f.noise` may be listed too.

    >>> params_to_inputs(scalar())
    Para scalar′: R @ R -> R
    """
    if not isinstance(f, Para):
        raise SymcatError(f"params_to_inputs takes a Para, not {f!r}.")
    own = dict(zip(f.params, ports(f.program, "parameter"), strict=True))
    own |= zip(f.noise, f.program.noise, strict=True)
    moved = []
    for symbol in f.params if params is None else map(as_symbol, listed(params)):
        if not isinstance(symbol, sp.Basic) or symbol not in own:
            raise SymcatError(f"{symbol} is not among the parameters left in {f}: {tuple(own)}.")
        moved.append(own.pop(symbol))
    inputs = [*moved, *ports(f.program, "input")]
    left = [var for var in own.values() if var.port]
    return as_para(f"{f}′", f.program, left, inputs, f.program.outputs)
