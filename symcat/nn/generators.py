"""The generators that networks are composed from (the thesis's Section 5.1).

Each acts entry by entry on any space. Add, zero, copy and discard make every space a bimonoid.

>>> (copy() >> scalar() @ scalar() >> add()).I
(p*x + p_2*x,)
"""

from collections.abc import Callable
from typing import Any

import sympy as sp

from symcat.categories.para import Para
from symcat.categories.parametrised import listed, ports
from symcat.categories.spaces import R, Space, space
from symcat.categories.wiring import as_para, route, whole
from symcat.errors import SymcatError
from symcat.frontend.sympy.arrays import expression
from symcat.frontend.sympy.derivative import scalar_program
from symcat.frontend.sympy.reader import Reader
from symcat.ir import terms
from symcat.ir.builder import Builder
from symcat.ir.index import Index, axis, fresh
from symcat.ir.mapping import entrywise
from symcat.ir.terms import Term, entry, own_entry, summed
from symcat.ir.variables import Var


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
    return _combined("add", terms.add, wires, whole(summands, "The number of summands"))


def zero(wires: Space = R) -> Para:
    """The unit Space() -> A.

    >>> zero().I
    (0,)
    """
    return _combined("zero", terms.add, wires, 0)


def multiply(wires: Space = R) -> Para:
    """The pointwise product A @ A -> A: the thesis's λ′ on R, and its ⋆ on vectors.

    >>> multiply(R(3)).I[0][1]
    x[1]*x_2[1]
    """
    return _combined("multiply", terms.mul, wires, 2)


def _combined(label: str, operation: Callable[..., Term], wires: Space, arity: int) -> Para:
    operands = [space(wires, "wires").variables("x", "input") for _ in range(arity)]
    builder = Builder(space(wires, "wires").variables("x", "input"))
    outputs = [
        builder.define("u", shape, operation(*(own_entry(operand[k]) for operand in operands)))
        for k, shape in enumerate(wires.wires)
    ]
    return Para.box(label, builder.build(sum(operands, ()), outputs), "generator")


def scalar(wires: Space = R) -> Para:
    """λ: multiplication by one scalar parameter.

    >>> scalar().I
    (p*x,)
    """
    p, inputs = Var("p", (), "parameter"), space(wires, "wires").variables("x", "input")
    builder = Builder(inputs)
    outputs = [builder.define("u", x.shape, entry(p) * own_entry(x)) for x in inputs]
    return Para.box("scalar", builder.build([p, *inputs], outputs), "generator")


def parameter(wires: Space = R) -> Para:
    """Space() -> A: gives its parameters, as a bias with no input or a learned initial state.

    >>> parameter().I
    (p,)
    """
    params = space(wires, "wires").variables("p", "parameter")
    return Para.box("parameter", Builder(params).build(params, params), "generator")


def bias(wires: Space = R) -> Para:
    """Adds a parameter to each entry.

    >>> bias(R).I
    (b + x,)
    """
    params = space(wires, "wires").variables("b", "parameter")
    inputs = wires.variables("x", "input")
    builder = Builder(inputs)
    outputs = [
        builder.define("z", x.shape, own_entry(x) + own_entry(b))
        for b, x in zip(params, inputs, strict=True)
    ]
    return Para.box("bias", builder.build([*params, *inputs], outputs))


def activation(function: Any, wires: Space = R) -> Para:
    """Applies a function of one SymPy expression to each entry.

    >>> activation(sp.tanh, R(2)).I[0][1]
    tanh(x[1])
    """
    if not callable(function):
        raise SymcatError(
            f"An activation must be a function, such as nn.sigmoid or sympy.tanh, not {function!r}."
        )
    formula = scalar_program(function, 1, ())
    inputs = space(wires, "wires").variables("x", "input")
    builder = Builder(inputs)
    outputs = [entrywise(builder, formula, x.shape, [x])[0] for x in inputs]
    name = getattr(function, "__name__", "")
    return Para.box(name if name.isidentifier() else "activation", builder.build(inputs, outputs))


def linear_map(matrix: Any) -> Para:
    """A fixed (n, m) matrix as a map R(m) -> R(n) without parameters: the functor from FinVect.

    The matrix is a list of rows, a NumPy or SymPy matrix, an `array` or an IndexedBase.

    >>> linear_map([[1, 2], [3, 4]]).I[0][1].doit()
    3*x[0] + 4*x[1]
    """
    builder = Builder()
    M = Reader(builder, {}).define(_matrix(matrix), "M")
    if len(M.shape) != 2:
        raise SymcatError(f"A linear map needs a matrix, with two axes, not {Space.of([M])}.")
    x = Var("x", M.shape[1:], "input")
    return Para.box("linear map", builder.build([x], [product(builder, M, x)]))


def product(builder: Builder, matrix: Var, x: Var) -> Var:
    """A matrix times a vector."""
    i = fresh()
    body = summed(i, x.shape[0], entry(matrix, axis(0), Index.of(i)) * entry(x, Index.of(i)))
    return builder.define("s", matrix.shape[:1], body)


def _matrix(matrix: Any) -> Any:
    if isinstance(matrix, sp.Basic):
        return matrix
    rows = listed(matrix.tolist() if hasattr(matrix, "tolist") else matrix)
    lengths = {len(row) if isinstance(row, list | tuple) else 0 for row in rows}
    if len(lengths) != 1 or 0 in lengths:
        raise SymcatError("A matrix needs rows of one length, as in [[1, 2], [3, 4]].")
    return sp.ImmutableMatrix([[expression(x, "A matrix entry") for x in row] for row in rows])


def params_to_inputs(f: Para, params: Any = None) -> Para:
    """The same formula with these parameters, or all, as its first inputs.

    >>> params_to_inputs(scalar())
    Para scalar′: R @ R -> R
    """
    if not isinstance(f, Para):
        raise SymcatError(f"params_to_inputs takes a Para, not {f!r}.")
    own = dict(zip(f.params, ports(f.program, "parameter"), strict=True))
    moved = []
    for symbol in f.params if params is None else listed(params):
        if not isinstance(symbol, sp.Basic) or symbol not in own:
            raise SymcatError(f"{symbol} is not among the parameters left in {f}: {tuple(own)}.")
        moved.append(own.pop(symbol))
    inputs = [*moved, *ports(f.program, "input")]
    return as_para(f"{f}′", f.program, list(own.values()), inputs, f.program.outputs)
