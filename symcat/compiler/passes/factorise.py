"""Inverses and determinants by an LU factorisation with partial pivoting, written as scans.

Rows are never swapped. Step t picks the pivot row p[t], and finds one column of L and one row of U
from the earlier ones, so memory is quadratic and every back end can run it.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from symcat.compiler.passes.expansion import expanded
from symcat.ir.builder import Builder
from symcat.ir.index import Index, axes, fresh
from symcat.ir.mapping import widened
from symcat.ir.primitives import log, positive
from symcat.ir.program import Equation, Program, Scan, Step, renamed
from symcat.ir.terms import (
    ONE,
    ZERO,
    Matrix,
    Monoid,
    Term,
    apply,
    entry,
    nonnegative,
    reduced,
    rewrite,
    select,
    subterms,
    vanishes,
)
from symcat.ir.variables import Var

_RESULTS = ("inverse", "det", "logdet", "sign")


def factorised(program: Program) -> Program:
    """An equal program. Each matrix is factorised once, right after it is computed."""
    nodes = subterms(*program.definitions.values())
    steps: dict[Var, list[Step]] = {}
    results: dict[tuple[Var, str], Var] = {}
    for var in dict.fromkeys(node.whole.var for node in nodes if isinstance(node, Matrix)):
        lu = _factorisation(var.shape[-1])
        for size in reversed(var.shape[:-2]):
            lu = widened(lu, size, lu.inputs)
        steps[var] = [renamed(step, {lu.inputs[0]: var}) for step in lu.steps]
        results |= {(var, name): x for name, x in zip(_RESULTS, lu.outputs, strict=True)}

    def read(term: Term) -> Term:
        if not isinstance(term, Matrix):
            return term
        return entry(results[term.whole.var, term.function], *term.whole.indices, *term.indices)

    def rule(equation: Equation, times: int) -> Iterator[Step]:
        yield Equation(equation.var, rewrite(equation.body, read))
        yield from steps.get(equation.var, ())

    if not steps:
        return program
    first = (step for var in program.inputs for step in steps.get(var, ()))
    return replace(program, steps=(*first, *expanded(program, rule).steps))


def _over(monoid: Monoid, n: Index, body: Callable[[Index], Term]) -> Term:
    letter = fresh()
    return reduced(monoid, letter, n, body(Index.of(letter)))


def _factorisation(n: Index) -> Program:
    """From a matrix to its `_RESULTS`. Each array's first index is the step."""
    A, column, used, size, L, U, Y, X = (Var(name, (n, n)) for name in "ACuaLUYX")
    p, pivot, turns = Var("p", (n,), below=n), Var("D", (n,)), Var("S", (n,))
    t, i = axes(2)
    row = p.pick(t)

    def earlier(term: Callable[[Index], Term]) -> Term:
        return _over(Monoid.SUM, n, lambda s: select(nonnegative(t - s - 1), term(s)))

    def later(term: Callable[[Index], Term]) -> Term:
        return _over(Monoid.SUM, n, lambda s: select(nonnegative(s - t - 1), term(s)))

    def is_later(s: Index) -> Term:
        return select(nonnegative(t - s - 1), select(nonnegative(p.pick(s) - row), -ONE, ONE), ONE)

    taken = select(vanishes(p.pick(t - 1) - i), ONE, entry(used, t - 1, i))
    is_used = positive(entry(used, t, i))
    # After a pivot of 0 nothing is left to eliminate, so the determinant is 0 and not NaN.
    divisor = select(positive(apply("abs", entry(pivot, t))), entry(pivot, t), ONE)
    elimination = {
        used: select(nonnegative(t - 1), taken),
        column: entry(A, i, t) - earlier(lambda s: entry(L, s, i) * entry(U, s, t)),
        size: select(is_used, -ONE, apply("abs", entry(column, t, i))),
        p: _over(Monoid.ARGMAX, n, lambda k: entry(size, t, k)),
        pivot: entry(column, t, row),
        L: select(is_used, ZERO, entry(column, t, i) / divisor),
        U: entry(A, row, i) - earlier(lambda s: entry(L, s, row) * entry(U, s, i)),
    }
    down = select(vanishes(row - i), ONE) - earlier(lambda s: entry(L, s, row) * entry(Y, s, i))
    up = (entry(Y, t, i) - later(lambda s: entry(U, t, s) * entry(X, s, i))) / entry(pivot, t)
    builder = Builder()
    builder.steps += [
        Scan(0, n, False, tuple(Equation(var, body) for var, body in elimination.items())),
        Scan(0, n, False, (Equation(Y, down),)),
        Scan(0, n, True, (Equation(X, up),)),
        Equation(turns, _over(Monoid.PRODUCT, n, is_later)),
    ]

    def signed(k: Index) -> Term:
        return entry(turns, k) * entry(pivot, k)

    def sign(k: Index) -> Term:
        return select(positive(signed(k)), ONE, select(positive(-signed(k)), -ONE))

    scalars = (
        _over(Monoid.PRODUCT, n, signed),
        _over(Monoid.SUM, n, lambda k: log(apply("abs", entry(pivot, k)))),
        _over(Monoid.PRODUCT, n, sign),
    )
    return builder.build([A], [X, *(builder.define("det", (), body) for body in scalars)])
