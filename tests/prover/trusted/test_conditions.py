"""The conditions of equations, and what follows from them. Each was worked out by hand."""

from functools import reduce

import pytest
from prover.trusted.handmade import (
    HALF,
    W,
    above,
    array,
    at_least,
    call,
    differs,
    equal,
    i,
    j,
    m,
    n,
    named,
    needs,
    problem_for,
    total,
    v,
    when,
    x,
    y,
    z,
)

from symcat.errors import SymcatError
from symcat.ir import terms as t
from symcat.ir.budget import Budget, TimedOut, deadline
from symcat.ir.facts import Facts
from symcat.ir.terms import ONE, ZERO, count, given, nonnegative, vanishes
from symcat.prover.trusted.conditions import always, collect, implied, merged, needed_by, solved
from symcat.prover.trusted.normal.rational import Ring


def log(argument):
    return call("log", argument)


NEEDS = [
    (x**2 + x**0, []),
    (x**-1, [needs(differs(x))]),
    (x**HALF, [needs(at_least(x))]),
    (x**-HALF, [needs(above(x))]),
    ((x * y**2 * z**HALF) ** -1, [needs(at_least(z)), *(needs(differs(u)) for u in (x, y, z))]),
    ((x**0) ** -1, [needs(differs(x**0))]),
    (log(log(x)), [needs(above(x)), needs(above(log(x)))]),
    (given(above(x, y), z), [needs(above(x, y))]),
    (
        when(above(log(x)), log(y), log(z)),
        [
            needs(above(x)),
            needs(above(y), guards=[above(log(x))]),
            needs(above(z), guards=[(above(log(x)), False)]),
        ],
    ),
    (
        log(when(above(x), y, 1)),
        [needs(above(y), guards=[above(x)]), needs(above(1), guards=[(above(x), False)])],
    ),
    (log(when(above(x), y, z)), [needs(above(when(above(x), y, z)))]),
    (
        call("pow", x, y),
        [
            needs(at_least(x)),
            needs(at_least(y), guards=[equal(x)]),
            needs(at_least(1), guards=[(equal(x), False)]),
        ],
    ),
    # An axis stays if the condition mentions it, or if it may be empty.
    (log(v[i]), [needs(above(v[i]), n)]),
    (total(m, lambda k: log(v[k])), [needs(above(v[i]), m)]),
    (total(m, lambda k: log(W[i, k])), [needs(above(W[i, j]), n, m)]),
    (total(m - 1, lambda k: log(x)), [needs(above(x), m - 1)]),
    # Numbers move to a side of their own.
    ((1 - x) ** -1, [needs(differs(x, 1))]),
    (log(x - 2), [needs(above(x, 2))]),
    (log(2 - x), [needs(above(2, x))]),
    (log(x + y), [needs(above(x + y))]),
    (log(-2 * x), [needs(above(-2 * x))]),
    (given(above(x + 1, y), z), [needs(above(x + 1, y))]),
    (given(above(-x, y), z), [needs(above(-x, y))]),
    (given(equal(1, x), z), [needs(equal(x, 1))]),
]


@pytest.mark.parametrize(("body", "conditions"), NEEDS)
def test_an_equations_conditions(body, conditions):
    assert needed_by(array("h", n), body, "left", problem_for(body)) == conditions


def test_a_term_with_kinks_has_no_conditions_read():
    with pytest.raises(SymcatError, match="domain of a Kink"):
        needed_by(array("h"), t.Kink(x, ZERO, ONE, ONE, y), "left", problem_for())


@pytest.mark.parametrize(
    ("body", "listed"),
    [
        (log(1 + x**2), False),
        (log(x**2), True),
        (log(1 - call("ipow", HALF, count(i + 1))), False),
        (log(1 - call("ipow", HALF, count(i))), True),
        (when(nonnegative(i - 1), log(1 - call("ipow", HALF, count(i)))), False),
        (when(above(x), log(x)), False),
        (when(above(x), 0, log(x)), True),
        (when(above(x), log(named(2 * x))), False),
        (when(above(call("exp", x)), 0, log(y)), False),
        (when(above(call("exp", x)), log(y)), True),
        (when(above(-(x**2)), log(y)), False),
        (when(above(-(x**2)), 0, log(y)), True),
        (log(1), False),
        (log(-1), True),
    ],
)
def test_only_a_condition_that_always_holds_is_left_out(body, listed):
    assert bool(collect(problem_for(named(body, n)[0]), Budget(100_000))) == listed


def test_collecting_conditions_heeds_the_timeout():
    with pytest.raises(TimedOut), deadline(-1):
        collect(problem_for(named(x + y)), Budget(100_000))


tie, lower = differs(W[i, j]), nonnegative(i - j)
SOLVED = [
    ([lower], needs(tie, n, n, guards=[lower])),
    ([nonnegative(i), (nonnegative(i - n), False), above(1)], needs(tie, n, n)),
    ([(nonnegative(i), False)], None),
    ([nonnegative(i - n)], None),
    ([above(-1)], None),
    ([above(x), (above(x), False)], None),
    ([lower, nonnegative(j - i - 1)], None),
    ([above(x), above(x)], needs(tie, n, n, guards=[above(x)])),
    ([(vanishes(i - j), False)], needs(tie, n, n, guards=[(vanishes(i - j), False)])),
    ([vanishes(i - j)], needs(differs(W[i, i]), n)),
    ([vanishes(i - j - 1)], needs(differs(W[i + 1, i]), n, guards=[nonnegative(n - i - 2)])),
    ([vanishes(i - j + 1)], needs(differs(W[i - 1, i]), n, guards=[nonnegative(i - 1)])),
]


@pytest.mark.parametrize(("guards", "expected"), SOLVED)
def test_guards_on_indices_are_solved(guards, expected):
    assert solved(needs(tie, n, n, guards=guards), Facts()) == expected


def sometimes(comparison, *shape):
    """A condition with a guard, which normal forms cannot take as given."""
    return needs(comparison, *shape, guards=[above(z)])


huge = reduce(lambda h, _: named((h + y + 1) ** 3), range(9), x)
IMPLIED = {
    "itself": (needs(above(huge)), needs(above(huge), side="tie"), True),
    "a weaker one": (needs(differs(x)), needs(above(x)), True),
    "a stronger one": (needs(above(x)), needs(differs(x)), False),
    "under the same guard": (sometimes(differs(x)), sometimes(above(x)), True),
    "outside its guard": (needs(differs(x)), sometimes(above(x)), False),
    "on sizes": (needs(nonnegative(n - 2)), needs(nonnegative(n - 3)), True),
    "at the same index": (sometimes(differs(v[i]), n), sometimes(above(v[i]), n), True),
    "at one index": (sometimes(differs(v[n - 1])), sometimes(above(v[i]), n), True),
    "beyond its range": (sometimes(differs(v[i]), n), sometimes(above(v[i]), n - 1), False),
    "where it has no value": (needs(above(x)), needs(differs(given(above(x), y))), True),
    "through two definitions": (needs(differs(named(3 * named(x + 1)))), needs(above(x)), True),
    "through the known one's": (sometimes(differs(x + 1)), sometimes(above(named(x + 1))), True),
    "with no other guard": (
        needs(differs(x + 1)),
        needs(above(named(x + 1)), guards=[above(1)]),
        True,
    ),
    "before too much is opened": (
        needs(differs(named(2 * named(3 * named(huge * huge))))),
        needs(above(huge)),
        True,
    ),
}


@pytest.mark.parametrize("name", IMPLIED)
def test_what_follows_from_a_known_condition(name):
    wanted, known, follows = IMPLIED[name]
    problem = problem_for(*wanted.terms, *known.terms)
    ring = Ring(Budget(1_000_000), Facts())
    assert implied(wanted, problem, lambda var: var, ring, [known]) == follows


@pytest.mark.parametrize(
    ("sides", "side"),
    [("tie tie", "tie"), ("tie right", "right"), ("left right", "both"), ("left both", "both")],
)
def test_a_condition_is_listed_once_with_its_sides(sides, side):
    assert merged(needs(above(x), side=one) for one in sides.split()) == (
        needs(above(x), side=side),
    )


@pytest.mark.parametrize("inside", [False, True])
def test_a_sign_is_judged_where_the_guard_holds(inside):
    """A sum of i exponentials is positive only from i = 1 on."""
    partial = total(i, lambda k: call("exp", v[k]))
    condition = needs(above(partial), n, guards=[(nonnegative(i - 1), inside)])
    assert always(problem_for(partial), 100_000)(condition) == inside
