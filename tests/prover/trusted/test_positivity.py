"""The signs of terms, worked out by hand. A condition that they settle is never listed."""

import pytest
from prover.trusted.handmade import (
    HALF,
    above,
    call,
    declared,
    i,
    j,
    n,
    named,
    opaque,
    problem_for,
    recurrence,
    term,
    total,
    v,
    when,
    x,
    y,
)

from symcat.ir import terms as t
from symcat.ir.index import Index, fresh
from symcat.ir.terms import count, nonnegative, vanishes
from symcat.prover.trusted.positivity import Positivity

always, never, later = nonnegative(i), nonnegative(i - n), nonnegative(i - 1)
k = fresh()
rate = call("ipow", HALF, count(n))
causal = named(when(nonnegative(i - j), call("exp", v[j])), n, n)
copied = named(when(above(x), causal[i, j], 1), n, n)

SIGNS = [
    (term(-3), "-"),
    (term(0), "0"),
    (x, "-0+"),
    (declared(nonpositive=True), "-0"),
    (opaque(x), "-0+"),
    (count(i + 1), "+"),
    (count(i), "0+"),
    (count(i - 1), "-0+"),
    (x * x, "0+"),
    (x * y, "-0+"),
    (-1 - x**2, "-"),
    (1 - x**2, "-0+"),
    (x**-2, "+"),
    (x**HALF, "0+"),
    (term(-1) ** HALF, "-0+"),  # no value, yet its own condition must not seem settled
    (t.given(above(x), t.BatchMean(y**2, False)), "0+"),
    (named(call("exp", x)), "+"),
    (named(count(i + 1), n)[j], "+"),
    (recurrence(lambda h: h - 1, 1)[i], "-0+"),
    # Sums
    (total(n, lambda k: call("exp", v[k])), "+"),
    (total(n, lambda k: -call("exp", v[k])), "-"),
    (total(n, lambda k: count(k + 1)), "+"),
    (total(n, lambda k: v[k] ** 2), "0+"),
    (total(n, lambda k: -(v[k] ** 2)), "-0"),
    (total(n, lambda k: v[k] ** -1), "-0+"),
    (total(n - 1, lambda k: call("exp", v[k])), "0+"),
    (total(n, lambda k: when(vanishes(k), 1)), "+"),
    (total(n, lambda k: when(vanishes(k), 1, -(x**2))), "-0+"),
    (total(n, lambda k: when(vanishes(k - n + 1), 1)), "+"),
    (total(n, lambda k: when(vanishes(k - i), -1)), "-"),
    (total(n - 1, lambda k: when(vanishes(k - i), 1)), "0+"),
    (total(2, lambda k: when(vanishes(k - i), 1)), "0+"),
    (total(n, lambda k: when(vanishes(k - 1), 1)), "0+"),
    (total(n, lambda k: causal[i, k]), "+"),
    (total(n, lambda k: copied[i, k]), "+"),
    (causal[i, j], "0+"),
    # Products
    (t.reduced(t.Monoid.PRODUCT, k, n, call("exp", v[Index.of(k)])), "+"),
    (t.reduced(t.Monoid.PRODUCT, k, n, v[Index.of(k)] ** 2), "0+"),
    (t.reduced(t.Monoid.PRODUCT, k, n, -call("exp", v[Index.of(k)])), "-+"),
    # Branches
    (when(always, 1, -1), "+"),
    (when(never, 1, -1), "-"),
    (when(later, 1, -1), "-+"),
    (when(above(x), 1), "0+"),
    (when(later, count(i), 1), "+"),
    (when(later, 1, count(i)), "0+"),
    (when(vanishes(i), 1, count(i)), "+"),
    # Powers of a number, against 1
    (1 - rate, "+"),
    (rate - 1, "-"),
    (call("ipow", 2, count(n)) - 1, "+"),
    (call("pow", 3 * HALF, -(x**2)) - 1, "-0"),
    (call("pow", 1, x) - 1, "0"),
    (call("pow", 0, x**2) - 1, "-0+"),
    (call("ipow", -2, count(n)) - 1, "-0+"),
    (call("ipow", 2, count(n)) - 2, "-0+"),
    (1 - rate - x**2, "-0+"),
]


@pytest.mark.parametrize(("value", "signs"), SIGNS)
def test_signs(value, signs):
    problem = problem_for(value)
    positivity = Positivity(problem.program, problem.signs)
    found = positivity.signs(value, problem.program.facts.over((n, n)))
    assert "".join("-0+"[sign + 1] for sign in sorted(found)) == signs
