"""Rows for products of matrices, inverses and determinants."""

from dataclasses import dataclass
from typing import Any

from symcat.errors import SymcatError
from symcat.frontend.tensors import linear
from symcat.frontend.tensors.operands import finite
from symcat.ir.index import Shape
from symcat.torch.factored import UNIT, Factored
from symcat.torch.operators import views
from symcat.torch.operators.entrywise import scaled
from symcat.torch.operators.table import row


def contraction(subscripts: str, *operands: Factored) -> Factored:
    """Einstein's sum with one letter for each axis, however many factors that has."""
    given, wanted = subscripts.split("->")
    words, finest = given.split(","), dict[str, Shape]()
    for word, x in zip(words, operands, strict=True):
        for letter, group in zip(word, x.groups, strict=True):
            known = finest.get(letter, UNIT)
            finest[letter] = group if known == UNIT or len(group) > len(known) else known
    labels = {letter: [f"{letter}{k}" for k in range(len(g))] for letter, g in finest.items()}
    nodes = [
        x.regrouped(
            UNIT * len(finest[letter]) if group == UNIT else finest[letter]
            for letter, group in zip(word, x.groups, strict=True)
        ).node
        for word, x in zip(words, operands, strict=True)
    ]
    *own, result = ([x for letter in word for x in labels[letter]] for word in (*words, wanted))
    node = linear.contracted("A product", [finite(x, "A product") for x in nodes], own, result)
    return Factored(node, tuple(finest[letter] for letter in wanted))


@row("mm bmm mv dot vdot")
def matmul(x: Factored, y: Factored) -> Factored:
    left, right = ("abcdefgh"[8 - max(z.rank - 2, 0) :] for z in (x, y))
    rows, columns = "i" * (x.rank > 1), "k" * (y.rank > 1)
    batch = max(left, right, key=len)
    return contraction(f"{left}{rows}j,{right}j{columns}->{batch}{rows}{columns}", x, y)


@row("addmm addmv baddbmm")
def _affine(bias: Factored, x: Factored, y: Factored, beta: Any = 1, alpha: Any = 1) -> Factored:
    product = scaled(matmul(x, y), alpha)
    return product if beta == 0 else product + scaled(bias, beta)


def _transposed(x: Factored) -> Factored:
    return views.transpose(x, -1, -2).get


@dataclass(frozen=True)
class _Factors:
    """An LU factorisation, which only a solve may read. It stands for its matrix."""

    matrix: Factored


def _inverse(x: Factored) -> Factored:
    return Factored.of(linear.inv(x.flat))


def _solved(A: Factored, B: Factored, left: bool) -> Factored:
    return matmul(_inverse(A), B) if left else matmul(B, _inverse(A))


row("linalg_inv_ex")(lambda A, check_errors=False: (_inverse(A), None))
# These give nothing. They raise at values for which the code has no result.
row("_linalg_check_errors _assert_async.msg")(lambda *arguments, **options: None)
# These factorise A or its transpose, as it happens to lie in memory.
row("_linalg_det")(lambda A: (Factored.of(linear.det(A.flat)), None, None))
row("_linalg_slogdet")(lambda A: (*map(Factored.of, linear.slogdet(A.flat)), None, None))


@row("_linalg_solve_ex")
def _solve(A: Factored, B: Factored, left: bool = True, check_errors: bool = False) -> Any:
    if B.rank == 1 or B.shape == A.shape[:-1]:
        solution = matmul(_inverse(A), views.unsqueeze(B, -1).get)
        return solution.regrouped(solution.groups[:-1]), _Factors(A), _Factors(A), None
    return _solved(A, B, left), _Factors(A), _Factors(A), None


@row("linalg_lu_solve")
def _solve_by(LU: Any, pivots: Any, B: Factored, left: bool = True, adjoint: bool = False) -> Any:
    if not (isinstance(LU, _Factors) and pivots == LU):
        raise SymcatError("Factors that are given by hand are not supported. Use linalg.solve.")
    return _solved(_transposed(LU.matrix) if adjoint else LU.matrix, B, left)
