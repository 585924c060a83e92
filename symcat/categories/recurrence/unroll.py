"""Recurrence by unrolling (the thesis's Definition 15), in any symmetric monoidal category."""

from typing import Any, TypeVar

from symcat.categories.morphism import Morphism
from symcat.categories.wiring import whole
from symcat.errors import SymcatError

Cell = TypeVar("Cell", bound=Morphism)


def cell_type(cell: Any, state: Any) -> tuple[Any, Any]:
    """X and Y, for a cell X @ H -> Y @ H with the state H."""
    if not isinstance(cell, Morphism):
        raise SymcatError(f"A cell must be a morphism, not {cell!r}.")
    H = cell.id(state).dom
    X, Y = (end[: max(len(end) - len(H), 0)] for end in (cell.dom, cell.cod))
    if (cell.dom, cell.cod) != (X @ H, Y @ H):
        raise SymcatError(
            f"The cell {cell} goes from {cell.dom} to {cell.cod}, but both must end with the "
            f"state, {state}."
        )
    return X, Y


def unroll(cell: Cell, steps: int, state: Any) -> Cell:
    """Xⁿ @ H -> Yⁿ @ H from a cell X @ H -> Y @ H, with one set of parameters for each step.

    The last X is read first, and outputs are listed as they are produced. Every step swaps its X
    past the Ys and then applies the cell; the thesis prints the middle steps the other way round.
    `scan` is the form with shared parameters, and takes a symbolic number of steps.

    >>> import sympy as sp
    >>> from symcat import Para, R
    >>> x, h = sp.symbols("x h")
    >>> twice = unroll(Para([h, x * h], inputs=[x, h]), 2, state=R)
    >>> twice.inputs, twice.I
    ((x, x_2, h), (h, h*x_2, h*x*x_2))
    """
    X, Y = cell_type(cell, state)
    n = whole(steps, "The number of steps to unroll (scan takes a symbolic one)")
    result = cell.id(state)
    for done in range(n):
        step = _beside(Y**done, cell)
        if done and len(X) and len(Y):
            step = cell.swap(X, Y**done) @ state >> step
        step = _beside(X ** (n - done - 1), step)
        result = result >> step if done else step
    return result


def _beside(wires: Any, f: Cell) -> Cell:
    return f.id(wires) @ f if len(wires) else f
