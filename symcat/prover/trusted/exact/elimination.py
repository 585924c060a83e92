"""The determinant and the inverse of a matrix of exact numbers, by Gauss–Jordan elimination."""

from collections.abc import Sequence
from fractions import Fraction

from symcat.ir.budget import Budget
from symcat.prover.trusted.exact import numbers
from symcat.prover.trusted.exact.numbers import Undecided, Value

Rows = list[list[Value]]


def inverted(matrix: Sequence[Sequence[Value]], budget: Budget) -> tuple[Value, Rows | None]:
    """The determinant, and the inverse unless that is 0."""
    n, det = len(matrix), list[Value]()
    rows: Rows = [[*row, *(Fraction(i == j) for j in range(n))] for i, row in enumerate(matrix)]
    for k in range(n):
        budget.spend(2 * n * n)
        pivot = next((i for i in range(k, n) if numbers.differ(rows[i][k], Fraction(0))), None)
        if pivot is None:
            if any(row[k] != 0 for row in rows[k:]):
                raise Undecided
            return Fraction(0), None
        rows[k], rows[pivot] = rows[pivot], rows[k]
        det += [rows[k][k], Fraction(1 if pivot == k else -1)]
        scale = numbers.power(rows[k][k], Fraction(-1))
        top = [numbers.product([scale, x]) for x in rows[k]]
        for i, row in enumerate(rows):
            less = (numbers.product([row[k], y]) for y in top)
            rows[i] = top if i == k else list(map(numbers.difference, row, less))
    return numbers.product(det), [row[n:] for row in rows]
