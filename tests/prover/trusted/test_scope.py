"""That a domain is not empty or thin: the sizes asked about, and the points that count."""

from dataclasses import replace
from fractions import Fraction

import pytest
from prover.trusted.handmade import (
    HALF,
    above,
    array,
    at_least,
    call,
    declared,
    differs,
    equal,
    i,
    integer,
    m,
    n,
    named,
    needs,
    opaque,
    point,
    problem_for,
    total,
    v,
    when,
    x,
    y,
    z,
)

from symcat.ir import terms as t
from symcat.ir.budget import Budget
from symcat.ir.terms import count, nonnegative, vanishes
from symcat.prover.trusted import scope

k = integer("k")
a, b, c, e, f = (integer(name, positive=True) for name in "abcef")


def past(*numbers, size=n):
    """A term with a branch at each of these sizes."""
    return t.add(*(when(nonnegative(size - number), x) for number in numbers))


def probes(body, conditions=(), premises=()):
    problem = problem_for(named(body), premises=premises)
    conditions = [*(needs(nonnegative(premise)) for premise in premises), *conditions]
    return sorted(tuple(sizes.values()) for sizes in scope.probes(problem, conditions))


@pytest.mark.parametrize(
    ("body", "conditions", "premises", "sizes"),
    [
        (count(n), [], [], [1, 2, 3]),
        (count(integer("k", nonnegative=True)) + count(n), [], [], [1, 2, 3]),
        (count(integer("n", positive=True, even=True)), [], [], [2, 4]),
        # An integer of any sign is a size only if it is a length.
        (count(k) + count(n), [], [], [1, 2, 3]),
        (total(k, lambda _: x), [], [], [1, 2, 3]),
        (array("u", k)[0], [], [], [1, 2, 3]),
        (x, [], [k], [1, 2, 3]),
        # Past the two largest numbers that branches name, if those are small.
        (past(2), [], [], [1, 2, 3, 4]),
        (past(10, 20, 62, 63), [], [], [1, 2, 3, 22, 64]),
        # Past the two largest that conditions name, however large.
        (count(n), [needs(above(past(10, 100, 200)))], [], [1, 2, 3, 102, 202]),
        (count(n), [needs(above(v[i]), n - 500)], [], [1, 2, 3, 502]),
        (count(n), [needs(above(v[i]), 500)], [], [1, 2, 3]),
        # A bound from below moves the sizes up, and one from above does not hide them.
        (x, [], [n - 2], [2, 3, 4]),
        (x, [], [n - 1000], [1000, 1002]),
        (x, [], [4 - n], [1, 2, 3, 6]),
        (x, [], [n // 4 - 2], [4 * 2]),
        (count(n), [needs(nonnegative(n - 9), guards=[above(x)])], [], [1, 2, 3, 11]),
        (count(n), [needs(nonnegative(n - i - 9), 2)], [], [1, 2, 3, 11]),
        (count(n), [needs(vanishes(n - 9))], [], [1, 2, 3, 11]),
        # A number that a size is compared with counts, and one that data is compared with not.
        (count(n), [needs(above(count(n), 9))], [], [1, 2, 3, 11]),
        (count(n) + x, [needs(above(x, 9))], [], [1, 2, 3]),
    ],
)
def test_the_values_asked_of_one_size(body, conditions, premises, sizes):
    assert probes(body, conditions, premises) == [(size,) for size in sizes]


def test_several_sizes_are_asked_equal_and_unequal():
    assert probes(x) == [()]
    assert probes(x, [needs(nonnegative(n - n - 1))]) == [()]
    assert probes(count(m + n)) == [(1, 1), (1, 2), (2, 2), (3, 2), (3, 3)]
    assert probes(count(m) + past(1)) == probes(count(m + n))
    assert probes(past(7, size=a + b + c + e + f)) == [
        (1, 1, 1, 1, 1),
        (1, 1, 1, 9, 1),
        (1, 1, 9, 1, 1),
        (1, 2, 3, 1, 2),
        (1, 9, 1, 1, 1),
        (2, 2, 2, 2, 2),
        (3, 2, 1, 3, 2),
        (3, 3, 3, 3, 3),
        (9, 1, 1, 1, 1),
    ]


def test_a_bound_raises_the_size_that_helps_most_and_no_further_than_it_must():
    assert probes(x, premises=[2 * n - 7 * m]) == [(1, 4), (2, 7), (3, 11)]


def test_sizes_that_no_value_suits_are_not_asked():
    assert probes(total(integer("k", negative=True), lambda _: x)) == []


def sizes(*pairs):
    return [dict(zip((m.letter, n.letter, k.letter), pair, strict=False)) for pair in pairs]


@pytest.mark.parametrize(
    ("asked", "met", "unmet"),
    [
        ([(1, 1), (2, 2), (3, 2)], [(2, 2)], [(1, 1), (3, 2)]),
        ([(1, 1), (2, 2)], [(1, 1, 7), (2, 2, 7)], []),
        ([(1, 5), (2, 5)], [(2, 5)], [(1, 5)]),
        ([], [()], []),
        ([(1, 1)], [], "defined"),
        ([(1, 2), (2, 3)], [(1, 2), (2, 2)], "for n above 2"),
        ([(1, 2), (2, 3)], [(1, 3)], "for m above 1"),
    ],
)
def test_each_size_must_be_met_beyond_its_least(asked, met, unmet):
    found = scope.unmet(sizes(*asked), sizes(*met))
    assert found.endswith(unmet) if isinstance(unmet, str) else list(found) == sizes(*unmet)


def is_interior(*conditions, at, size=2, uniform=False):
    """At a point where x is 0, y is 1 and every other entry is `at`."""
    problem = problem_for(*(term for one in conditions for term in one.terms), v[0])
    where = point({n: size}, lambda var, _: {x.var: 0, y.var: 1}.get(var, at), uniform=uniform)
    return scope.is_interior(problem, conditions, where, Budget(100_000))


off, square = named(when(above(y), 0, z)), named(x**2)
AROUND = [
    above(y),
    differs(y, x),
    above(call("abs", x), -1),
    at_least(x, x),
    at_least(x - x),
    at_least(2 * x * 3 - x * 4 - x - x),
    at_least(off),
    at_least(off * x),
    at_least(off * x * z),
    at_least(square - square),
    at_least(off**2 + call("sin", off) + count(n) - 2),
    at_least(opaque(off) * 0 + (off + 2) * 3, 6),
    at_least(when(above(y), x, z) - x),
    at_least(t.given(above(y), t.BatchMean(x, False)) - x),
    at_least(call("max", 0, -y)),
    at_least(total(n, lambda k: v[k]) - v[0] - v[1]),
    equal(declared(integer=True), 1),
    above(call("pow", off, y), -1),
    above(call("pow", off, off)),
    above(call("pow", y, x)),
]
AT_THE_POINT_ALONE = [
    at_least(x),
    equal(y, z),
    at_least(x, -x),
    at_least(x + x),
    at_least(x * 2, x),
    at_least(x * 2 + y, x * 2 + 1),
    at_least(x * call("pi"), x),
    at_least(-x * x),
    at_least(x * y - x * z),
    at_least(x * y - x),
    at_least(-square),
    at_least(-(x**2)),
    at_least(call("sin", x)),
    at_least(call("pow", y, 2), 1),
    at_least(call("max", 0, x)),
    at_least(when(above(y), x, 0)),
    at_least(when(above(y), 0, x) + x),
    above(when(equal(x), 1)),
    equal(v[0], v[1]),
    equal(total(n, lambda k: v[k]), 2 * v[0]),
    equal(opaque(v), opaque(v) * 1 + x),
    # Only integers have no neighbours.
    equal(declared(positive=True), 1),
    equal(declared(rational=True), 1),
    # 0**y jumps at y = 0.
    above(call("pow", off, square)),
    above(call("pow", square, square), HALF),
]


@pytest.mark.parametrize("comparison", AROUND)
def test_a_condition_that_holds_all_around_a_point(comparison):
    assert is_interior(needs(comparison), at=1)


@pytest.mark.parametrize("uniform", [False, True])
@pytest.mark.parametrize("comparison", AT_THE_POINT_ALONE)
def test_a_condition_that_may_fail_nearby(comparison, uniform):
    assert not is_interior(needs(comparison), at=1, uniform=uniform)


def test_one_index_stands_for_all_only_if_nothing_cancels():
    assert is_interior(needs(at_least(off * v[i]), n), at=1, uniform=True)
    assert not is_interior(needs(equal(v[i], v[0]), n), at=1, uniform=True)


def test_each_index_that_the_guards_reach_is_checked():
    last = when(vanishes(n - 1 - i), -1, 1)
    assert not is_interior(needs(above(y)), needs(above(last), n), at=1)
    assert is_interior(needs(above(last), n, guards=[vanishes(i)]), at=1)


def test_a_point_must_give_every_size_a_value_that_it_admits():
    problem = problem_for(named(count(m + n)))
    for given, counts in [({m: 1, n: 1}, True), ({m: 1, n: 0}, False), ({m: 1}, False)]:
        assert scope.is_interior(problem, [], point(given, None), Budget(100)) == counts


def test_entries_that_a_point_lists_are_checked_too():
    q = declared(positive=True)
    for value in (1, -1):
        listed = replace(point({}, lambda *_: 1), entries={(q.var, ()): Fraction(value)})
        assert scope.is_interior(problem_for(q), [], listed, Budget(100)) == (value > 0)


def test_a_deep_program_has_interior_points_beside_branches_with_no_value():
    h = named(when(above(y), y, named(call("log", x))))
    for _ in range(600):
        h = named(h + 1)
    assert is_interior(needs(nonnegative(n)), needs(above(h)), at=1)
