"""How the kernel holds a point, a condition and a proof to the caller's assumptions."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from prover.notation import m, n, x, y
from sympy import Abs, Eq, log, sqrt

import symcat as sc
from symcat.frontend.sympy.numerals import read_size
from symcat.ir.budget import Budget
from symcat.ir.terms import own_entry
from symcat.prover.trusted import scope
from symcat.prover.trusted.conditions import assuming_all
from symcat.prover.trusted.exact.classes import Classes
from symcat.prover.trusted.exact.evaluation import Point
from symcat.prover.trusted.exact.standins import StandIns
from symcat.prover.trusted.kernel import Kernel, Stuck, Unproved
from symcat.prover.trusted.law import Law
from symcat.prover.trusted.normal.rational import Ring

u = sc.tensor("u", n)
FUNCTIONS = StandIns(0, 1, frozenset())


def is_interior(kernel, values, **options):
    sizes = dict.fromkeys(kernel.problem.program.sizes, 2)
    point = Point(sizes, FUNCTIONS, lambda var, at: Fraction(values[var.name]), **options)
    return scope.is_interior(kernel.problem, kernel.conditions, point, Budget(10_000))


def is_proved(lhs, rhs, *assuming):
    kernel = Kernel(Law(lhs, rhs, assuming=assuming))
    (goal,) = kernel.problem.goals
    kernel.use_conditions()
    try:
        kernel.algebra(goal.lhs, goal.rhs, kernel.problem.program.definitions)
    except Stuck:
        return False
    return True


@pytest.mark.parametrize(
    ("assumed", "values", "expected"),
    [
        ([x > y], (2, 1), True),
        ([x > y], (1, 2), False),
        ([x >= y], (1, 1), False),
        ([Eq(x, y)], (1, 1), True),
        ([Eq(x, y)], (2, 1), False),
        ([Eq(x * y, 1), x >= y], (1, 1), True),
        ([Eq(x * y, 1), x >= y], ("1/2", 2), False),
        ([Eq(x * x, 1), x >= y], (1, 1), False),
    ],
    ids=str,
)
def test_equations_hold_at_the_point_and_the_others_around_it(assumed, values, expected):
    kernel = Kernel(Law(x + y, y + x, assuming=assumed))
    assert is_interior(kernel, dict(zip("xy", values, strict=True))) == expected


def test_an_equation_needs_no_neighbourhood_and_an_integer_has_none():
    A, labels = sc.tensor("A", 1, 1), sc.tensor("labels", n, below=3)
    assert is_interior(Kernel(Law(A, A, assuming=[np.linalg.det(A) == 2])), {"A": 2})
    count = sc.Para(c := sp.Symbol("c", integer=True), inputs=[c])
    assert is_interior(Kernel(Law(count, count, assuming=[sqrt(c) >= 1])), {"c": 1})
    assert is_interior(Kernel(Law(labels, labels, assuming=[labels > 0])), {"labels": 1})


def test_entries_that_stand_for_others_do_not_cancel():
    """The gap is 0 at this point and at its representatives, but not around it."""
    v = sc.tensor("v", 9)
    rest = 1.0 * v * (1 - sc.eye(9)[0] - sc.eye(9)[1])
    pairs = (rest[:, None] - rest) * (rest != 0)[:, None] * (rest != 0)
    for gap in (pairs, (rest.sum() - 7 * rest) * (rest != 0)):
        kernel = Kernel(Law(np.sqrt(gap), np.sqrt(gap)))
        assert not is_interior(kernel, {"v": 1}, classes=Classes({9}))


def test_sizes_are_asked_for_only_where_the_assumptions_allow():
    def asked(*assumed):
        kernel = Kernel(Law(m * n * x, n * m * x, assuming=assumed))
        return {tuple(sizes.values()) for sizes in scope.probes(kernel.problem, kernel.conditions)}

    assert max(map(max, asked(m <= 2, n <= 2))) == 2
    assert {(1, 1), (2, 2)} <= asked(m <= 2, n <= 2)


def test_an_assumption_drops_the_conditions_that_it_implies_but_not_its_own():
    assert not Kernel(Law(log(u.sum()[()]), x, assuming=[u.sum() > 1])).conditions
    (own,) = Kernel(Law(x, x, assuming=[sqrt(x - y) > 0])).conditions
    assert own.side == "both"
    assert Kernel(Law(x, x, assuming=[Eq(sqrt(x - y), 1), x > y])).conditions


def test_only_an_equation_that_holds_everywhere_rewrites():
    assert is_proved(x * x, x * y, Eq(x, y))
    assert not is_proved(x * x, x * y, x > y)
    assert not is_proved(x * x, x * y, Eq(x, y) | (x > 5))
    assert is_proved(Abs(x - y), x - y, x > y)
    total = sp.Sum(sp.Piecewise((0, Eq(x, y)), (1, True)), (sp.Symbol("i", integer=True), 2, n))
    assert not is_proved(x * x, x * y, total <= 0)  # at n = 1 that says nothing


def test_a_condition_gives_an_array_its_sign():
    assert is_proved(np.exp(np.log(u).sum()), u.prod())


def test_a_law_may_be_strict_by_itself():
    kernel = Kernel(Law(log(x**2), 2 * log(x), strict=True))
    with pytest.raises(Unproved, match="right side"):
        kernel.domain()


def test_an_equation_rewrites_a_sum_within_another():
    A = sc.tensor("A", n, m)
    assert is_proved((u * x + y * u).sum(), x + y, u.sum() == 1)
    assert is_proved((u[:, None] * A).sum(), u.sum(), A.sum(axis=1) == 1)


def test_an_equation_says_nothing_where_its_guard_fails():
    total = (u * x + y * u).sum()
    assert not is_proved(total, x + y, (u[0] > 0) | (u.sum() == 1))
    assert not is_proved(total, x + y, np.where(u[0] > 0, u.sum() == 1, True))


@pytest.mark.parametrize(
    ("shape", "rewrites"), [((n,), True), ((n - 1,), False), ((m, n - 1), False)], ids=str
)
def test_an_equation_over_a_range_that_may_be_empty_does_not_rewrite(shape, rewrites):
    problem = Kernel(Law(m * u.sum(), m, assuming=[u.sum() == 1])).problem
    (once,), (goal,) = problem.assumptions, problem.goals
    repeated = replace(once, shape=tuple(map(read_size, shape)))
    normaliser = assuming_all(
        replace(problem, assumptions=(repeated,)),
        Ring(Budget(100_000), problem.program.facts),
        lambda var, *_: (var, problem.program.definitions.get(var)),
        (),
    )
    gap = own_entry(goal.lhs) - own_entry(goal.rhs)
    assert (normaliser.value(gap, normaliser.over(())).constant == 0) == rewrites


def test_an_assumption_drops_no_condition_of_another_array():
    first, second = np.exp(u).sum() * u.sum(), u.sum()
    for one, other in ((first, second), (second, first)):
        assert Kernel(Law(np.log(one - other), x, assuming=[u.sum() > 1])).conditions
    assert not Kernel(Law(np.log((2 * u).sum() - u.sum()), x, assuming=[u.sum() > 1])).conditions
