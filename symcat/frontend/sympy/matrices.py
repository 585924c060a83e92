"""SymPy's matrix expressions, as arrays in index notation. Each product keeps its own array."""

import functools
from collections.abc import Callable
from typing import Any

import sympy as sp
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction
from sympy.matrices.expressions.matexpr import MatrixElement

from symcat.errors import SymcatError
from symcat.frontend.sympy.arrays import array, replaced
from symcat.frontend.sympy.extensions import Det, InverseEntry
from symcat.frontend.sympy.nodes import total

_HIGHEST_POWER = 64


def is_symbolic_matrix(expr: sp.Basic) -> bool:
    return isinstance(expr, sp.MatrixExpr) and not isinstance(expr, sp.MatrixBase)


def in_indices(expr: sp.Basic) -> sp.Basic | None:
    """An entry, trace or determinant of a matrix expression in indices. None for all else."""
    if type(expr) is MatrixElement and is_symbolic_matrix(expr.parent):
        return as_array(expr.parent)[expr.i, expr.j]
    if type(expr) is sp.Trace:
        k, matrix = _letter("k"), as_array(expr.arg)
        return total(matrix[k, k], [(k, 0, expr.arg.rows - 1)])
    return Det(as_array(expr.arg)) if type(expr) is sp.Determinant else None


def _letter(name: str) -> sp.Symbol:
    return sp.Dummy(name, integer=True)


def _matrix(shape: Any, entry: Callable[..., Any], name: str | None = None) -> sp.Basic:
    i, j = _letter("i"), _letter("j")
    return array(entry(i, j), (i, 0, shape[0] - 1), (j, 0, shape[1] - 1), name=name)


def _product(a: sp.Basic, b: sp.Basic) -> sp.Basic:
    k, shape = _letter("k"), (a.shape[0], b.shape[1])
    return _matrix(shape, lambda i, j: total(a[i, k] * b[k, j], [(k, 0, a.shape[1] - 1)]), "s")


@functools.lru_cache(maxsize=256)
def as_array(expr: sp.Basic) -> sp.Basic:
    """A matrix expression as an IndexedBase or an array."""
    kind, parts, shape = type(expr), expr.args, expr.shape
    if kind is sp.MatrixSymbol:
        return sp.IndexedBase(expr.name, shape=shape)
    if isinstance(expr, sp.MatrixBase):
        return _matrix(shape, lambda i, j: MatrixElement(expr, i, j))
    if kind is sp.MatMul:
        product = functools.reduce(_product, (as_array(x) for x in parts if x.is_Matrix))
        scale = sp.Mul(*(x for x in parts if not x.is_Matrix))
        return _matrix(shape, lambda i, j: scale * product[i, j])
    if kind in (sp.MatAdd, sp.HadamardProduct):
        combine = sp.Add if kind is sp.MatAdd else sp.Mul
        return _matrix(
            shape, lambda i, j: combine(*(as_array(x)[i, j] for x in parts), evaluate=False)
        )
    if kind in (sp.Transpose, sp.Adjoint):
        return _matrix(shape, lambda i, j: as_array(parts[0])[j, i])
    if (
        kind in (sp.Inverse, sp.MatPow)
        and expr.exp.is_Integer
        and 0 < abs(expr.exp) <= _HIGHEST_POWER
    ):
        base = as_array(expr.base)
        inverse = _matrix(shape, functools.partial(InverseEntry, base), "Y")
        return functools.reduce(_product, [base if expr.exp > 0 else inverse] * abs(expr.exp))
    if kind is sp.HadamardPower:
        return _matrix(
            shape, lambda i, j: sp.Pow(*(as_array(x)[i, j] if x.is_Matrix else x for x in parts))
        )
    if kind is ElementwiseApplyFunction:
        (x,), formula = expr.function.variables, expr.function.expr
        return _matrix(shape, lambda i, j: replaced(formula, {x: as_array(expr.expr)[i, j]}))
    if kind is sp.MatrixSlice:
        (top, _, down), (left, _, across) = expr.rowslice, expr.colslice
        return _matrix(shape, lambda i, j: as_array(parts[0])[top + down * i, left + across * j])
    if kind is sp.DiagMatrix:
        is_column, vector = parts[0].shape[1] == 1, as_array(parts[0])
        return _matrix(
            shape, lambda i, j: sp.KroneckerDelta(i, j) * vector[(i, 0) if is_column else (0, i)]
        )
    if kind in (sp.Identity, sp.ZeroMatrix, sp.OneMatrix):
        fixed = int(kind is sp.OneMatrix)
        return _matrix(shape, sp.KroneckerDelta if kind is sp.Identity else lambda i, j: fixed)
    raise SymcatError(
        f"{kind.__name__} is not supported, in {expr!s:.60}. Use sums, products, transposes, "
        "inverses, whole powers, traces and determinants of matrices, or write it with tensors."
    )
