"""What the kernel refuses, whatever the search asks of it."""

import copy
import inspect
import operator
from dataclasses import replace
from fractions import Fraction
from functools import reduce

import pytest
import sympy as sp
from prover.notation import RD, ROWS, P, T, d, g, i, m, n, v, vector, when, x, y
from sympy import Abs, Max, Sum, log, sqrt

import symcat as sc
from symcat import R
from symcat.ir.budget import Exhausted
from symcat.ir.index import Index, axis
from symcat.ir.program import Equation, Program, Scan
from symcat.ir.terms import ONE, ZERO, Compare, apply, entry, given, nonnegative, own_entry, select
from symcat.ir.variables import Var
from symcat.prover.trusted.exact.evaluation import Point
from symcat.prover.trusted.exact.standins import StandIns
from symcat.prover.trusted.kernel import Kernel, Stuck, Theorem, Unproved, refined
from symcat.prover.trusted.law import Law


def kernel_for(lhs, rhs, strict=False, units=None):
    kernel = Kernel(Law(lhs, rhs, strict=strict), units=units)
    return kernel, *kernel.problem.goals


def by_algebra(kernel, goal, **options):
    kernel.algebra(goal.lhs, goal.rhs, kernel.problem.program.definitions, **options)


def points(kernel, value=Fraction(1, 2), sizes=(1, 2, 3)):
    letters, functions = kernel.problem.program.sizes, StandIns(0, 1, frozenset())
    return [Point(dict.fromkeys(letters, k), functions, lambda *_: Fraction(value)) for k in sizes]


def test_no_method_takes_a_condition():
    for name, method in inspect.getmembers(Kernel, inspect.isfunction):
        types = [str(p.annotation) for p in inspect.signature(method).parameters.values()]
        assert name[0] == "_" or not any("Condition" in x or "Term" in x for x in types)


def test_only_the_kernel_makes_theorems():
    kernel, goal = kernel_for(x * (x + 1), x**2 + x)
    by_algebra(kernel, goal)
    theorem = kernel.theorem(points(kernel))
    with pytest.raises(TypeError):
        Theorem(object(), **vars(theorem))
    with pytest.raises(TypeError):
        replace(theorem, conditions=())


def test_evidence_counts_only_for_its_own_law():
    proved, refuted = sc.verify(x * (x + 1), x**2 + x), sc.verify(Abs(x), x)
    assert copy.copy(proved)
    for forged in (
        replace(proved, law=refuted.law),
        replace(proved, problem=refuted.problem),
        replace(refuted, _evidence=proved._evidence),
        replace(refuted, parts=(proved,)),
        replace(sc.verify([proved.law]), law=refuted.law),
    ):
        assert forged.status == "unknown"


def test_a_theorems_conditions_cannot_be_dropped():
    verdict = sc.verify(sqrt(x) * Abs(x), x * sqrt(x))
    assert replace(verdict, _conditions=()).conditions == (x >= 0,)


def test_every_goal_must_be_proved():
    kernel, first, second = kernel_for([x * (x + 1), Abs(x)], [x**2 + x, x])
    by_algebra(kernel, first)
    assert (kernel.is_proved(first), kernel.is_proved(second)) == (True, False)
    with pytest.raises(Unproved, match="not proved"):
        kernel.theorem(points(kernel))


@pytest.mark.parametrize("write_out", [False, True])
@pytest.mark.parametrize(
    ("lhs", "rhs"),
    [
        (Abs(x), x),
        (vector(v[i]), vector(v[0])),
        (sc.array(x * i, (i, 0, 2)), sc.array(x * when(i < 2, i), (i, 0, 2))),
        (sc.array(x * i, (i, 0, 99)), sc.array(x * when(i < 99, i), (i, 0, 99))),
        # The first entry is undefined, and the others still count.
        (sc.array(x / i, (i, 0, 2)), sc.array(2 * x / i, (i, 0, 2))),
    ],
)
def test_unequal_sides_are_not_merged(lhs, rhs, write_out):
    kernel, goal = kernel_for(lhs, rhs)
    kernel.use_conditions()
    with pytest.raises(Stuck):
        kernel.same_definition(goal.lhs, goal.rhs)
    with pytest.raises(Stuck):
        by_algebra(kernel, goal, write_out=write_out)
    assert not kernel.is_proved(goal)


def induct(kernel, pairs, *, reverse):
    """Along the first axis, with the pairs in turn at each time."""
    time = -axis(0) if reverse else axis(0)
    kernel.induction([(*pair, (time, Index.of(turn))) for turn, pair in enumerate(pairs)])


def test_equal_formulas_of_unequal_shapes_are_not_merged():
    sides = [sc.array(x**2, (i, 0, size - 1)) for size in (m, n)]
    kernel, one, other = kernel_for(sides, sides)
    with pytest.raises(Stuck):
        kernel.same_definition(one.lhs, other.lhs)
    with pytest.raises(Stuck):
        kernel.algebra(one.lhs, other.lhs, kernel.problem.program.definitions)
    with pytest.raises(Stuck):
        induct(kernel, [(one.lhs, other.rhs, kernel.problem.program.definitions)], reverse=False)


def test_a_condition_under_a_branch_is_not_used_outside_it():
    kernel, goal = kernel_for(Abs(x) + when(y > 0, sqrt(x)), x + when(y > 0, sqrt(x)))
    kernel.use_conditions()
    with pytest.raises(Stuck):
        by_algebra(kernel, goal)


def test_a_condition_on_some_entries_is_not_used_for_others():
    roots = Sum(sqrt(v[i]), (i, 0, n - 2))
    kernel, _, goal = kernel_for([roots, Abs(v[n - 1])], [roots, v[n - 1]])
    kernel.use_conditions()
    with pytest.raises(Stuck):
        by_algebra(kernel, goal)


TIME = axis(0)


def recurrences(bodies, *, reverse=False):
    """A kernel for two scans. `bodies(c, *variables)` gives their equations, with c 1 and 2."""
    steps, sides = Index.of(5), []
    for c in (ONE, 2 * ONE):
        variables = Var("a", (steps,)), Var("b", (steps,))
        scan = Scan(0, steps, reverse, tuple(map(Equation, variables, bodies(c, *variables))))
        sides.append(sc.Para.box("scan", Program((), (scan,), variables)))
    kernel, *goals = kernel_for(*sides)
    return kernel, [(goal.lhs, goal.rhs, {goal.lhs, goal.rhs}) for goal in goals]


def shifted(var, by, start):
    """The entry so many steps later, or `start` past the end."""
    time = TIME + by
    return select(nonnegative(time if by < 0 else 4 - time), entry(var, time), start)


@pytest.mark.parametrize("backwards", [False, True])
def test_induction_assumes_earlier_times_only(backwards):
    by = 1 if backwards else -1

    def true(c, a, b):
        return shifted(b, by, ONE) + c - c, 2 * own_entry(a)

    kernel, pairs = recurrences(true, reverse=backwards)
    with pytest.raises(Stuck):
        induct(kernel, pairs, reverse=not backwards)
    with pytest.raises(Stuck) as stuck:  # b rests on a at the same time
        induct(kernel, pairs[::-1], reverse=backwards)
    assert stuck.value.position == 0
    assert not any(map(kernel.is_proved, kernel.problem.goals))
    everything = kernel.problem.program.definitions
    induct(kernel, [(*pair[:2], everything) for pair in pairs], reverse=backwards)
    assert all(map(kernel.is_proved, kernel.problem.goals))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("backwards", [False, True])
def test_induction_needs_its_first_step(backwards, reverse):
    def false(c, a, b):
        return shifted(a, 1 if backwards else -1, c), shifted(b, 1 if backwards else -1, ONE)

    kernel, pairs = recurrences(false, reverse=backwards)
    for chosen in (pairs, pairs[::-1], pairs[:1], pairs[:1] * 2):
        with pytest.raises(Stuck):
            induct(kernel, chosen, reverse=reverse)
    assert not any(map(kernel.is_proved, kernel.problem.goals))


def test_induction_does_not_assume_what_it_is_proving():
    kernel, goal = kernel_for(vector(v[i] ** 2), vector(v[i] ** 3))
    for opened in ((), (goal.lhs,), (goal.rhs,)):
        with pytest.raises(Stuck):
            induct(kernel, [(goal.lhs, goal.rhs, opened)], reverse=False)


@pytest.mark.parametrize("steps", [2, T])
def test_a_recurrences_condition_is_not_restated_through_itself(steps):
    """The states agree only because the right one's root makes it nonnegative."""
    h = sp.Symbol("h")
    cells = (P([Abs(x), h], x, h) >> P([sqrt(x), x + h], x, h), P([sqrt(x), x + h], x, h))
    verdict = sc.verify(*(sc.scan(cell, steps, state=R) for cell in cells))
    assert verdict.status == "unknown" or "right" in {x.side for x in verdict.domain}
    assert not sc.verify(*(sc.scan(cell, steps, state=R) for cell in cells), strict=True)


@pytest.mark.parametrize(
    ("expr", "value", "sizes", "reason"),
    [
        (log(x), -1, [1], "no open set"),
        (sqrt(x), 0, [1], "no open set"),
        (x**2, 1, [], "no open set"),
        (sp.Symbol("q", positive=True) ** 2, -1, [1], "no open set"),
        (x * n, 1, [0], "no open set"),
        (Sum(log(v[i]), ROWS), 1, [1], "for n above 1"),
    ],
)
def test_the_points_are_checked(expr, value, sizes, reason):
    kernel, goal = kernel_for(expr, expr)
    kernel.same_definition(goal.lhs, goal.rhs)
    with pytest.raises(Unproved, match=reason):
        kernel.theorem(points(kernel, value, sizes))
    assert kernel.theorem(points(kernel, 1)).unmet == ()


def test_a_theorem_records_the_sizes_that_no_point_showed():
    kernel, goal = kernel_for(*[Sum(log(v[i]), ROWS)] * 2)
    kernel.same_definition(goal.lhs, goal.rhs)
    unmet = kernel.theorem(points(kernel, 1, [2])).unmet
    assert [list(sizes.values()) for sizes in unmet] == [[1], [3]]


def test_strictness_is_the_kernels_to_check():
    for strict in (False, True):
        kernel, goal = kernel_for(log(x**2), 2 * log(x), strict=strict)
        kernel.use_conditions()
        by_algebra(kernel, goal)
        if strict:
            with pytest.raises(Unproved, match="right side"):
                kernel.theorem(points(kernel))
        else:
            assert not kernel.theorem(points(kernel)).strict


def slope_and_value():
    """ReLU's slope, which a tie may excuse, beside a step function, which it may not."""
    lhs = P([x, d, x], x, d) >> RD(Max(x, 0)) @ P(when(x > 0, 1))
    return kernel_for(lhs, P([when(x >= 0, d), when(x >= 0, 1)], x, d))


def test_a_tie_excuses_only_the_slope_that_meets_it():
    kernel, slope, value = slope_and_value()
    assert (len(kernel.ties(slope)), kernel.ties(value)) == (1, ())
    for goals in ([], [value], [slope, value]):
        with kernel.apart_from_ties(goals), pytest.raises(Stuck):
            by_algebra(kernel, slope)
    with kernel.apart_from_ties([slope]):
        by_algebra(kernel, slope)
        by_algebra(kernel, value)
    assert (kernel.is_proved(slope), kernel.is_proved(value)) == (True, False)
    with pytest.raises(Stuck):
        by_algebra(kernel, value)


def test_a_goal_is_not_excused_unless_it_is_proved():
    kernel, slope, _ = slope_and_value()
    with kernel.apart_from_ties([slope]):
        pass
    assert not kernel.is_proved(slope)


def test_a_theorem_carries_the_ties_that_it_left_out():
    kernel, goal = kernel_for(RD(vector(Max(v[i], 0)), v), P(vector(when(v[i] >= 0, g[i])), v, g))
    with kernel.apart_from_ties([goal]):
        by_algebra(kernel, goal)
        with pytest.raises(Unproved, match="still left out"):
            kernel.theorem(points(kernel))
        with pytest.raises(RuntimeError), kernel.apart_from_ties([goal]):
            pass
    assert [x.side for x in kernel.theorem(points(kernel)).conditions] == ["tie"]
    with pytest.raises(Unproved, match="no open set"):
        kernel.theorem(points(kernel, 0))


def test_a_goal_that_needs_no_tie_gets_none():
    kernel, goal = kernel_for(RD(Max(x, 0)), P(when(x > 0, d), x, d))
    by_algebra(kernel, goal)
    with kernel.apart_from_ties([goal]):
        pass
    assert kernel.theorem(points(kernel)).conditions == ()


def test_a_tie_does_not_make_up_for_another_hole_on_the_right():
    holed = P([when(x > 0, d), x**2 - 2], x, d) >> P([x * y, y], x, y) >> P(x / y, x, y)
    kernel, goal = kernel_for(RD(Max(x, 0)), holed, strict=True)
    by_algebra(kernel, goal)
    with pytest.raises(Unproved, match="right side"):
        kernel.theorem(points(kernel))


@pytest.mark.parametrize(
    ("strict", "sides"), [(False, ["left", "right"]), (True, ["left", "tie", "right"])]
)
def test_a_tie_that_makes_up_for_a_hole_is_a_condition(strict, sides):
    lhs = RD(Max(x, 0)) @ P(sp.Piecewise((y, y > 0)), y)
    rhs = P([d * Max(x, 0) / x, y], x, d, y)
    kernel, *goals = kernel_for(lhs, rhs, strict=strict)
    kernel.use_conditions()
    for goal in goals:
        by_algebra(kernel, goal)
    assert [x.side for x in kernel.theorem(points(kernel)).conditions] == sides


def test_only_the_tie_of_its_own_slope_makes_up_for_a_hole():
    """Each right side is undefined at x = 0, where its left side has no kink."""
    hole, slope = P([x * y, x], x, y) >> P(x / y, x, y), RD(Max(x, 0))
    beside = P([x, d, x, y], x, d, y)
    smooth = P([x, x, d], x, d) >> R @ RD(Max(x, 0) - Max(-x, 0))
    for sides in (
        (beside >> slope @ P(y, x, y), beside >> slope @ hole),
        (P(d, x, d), smooth >> hole),
    ):
        kernel, *goals = kernel_for(*sides, strict=True)
        with kernel.apart_from_ties(goals):
            for goal in goals:
                by_algebra(kernel, goal)
        with pytest.raises(Unproved, match="right side"):
            kernel.theorem(points(kernel))


def test_a_slopes_own_condition_is_no_tie():
    kernel, goal = kernel_for(*[RD(Max(x, 1) * log(x))] * 2)
    written = {kernel.problem.writer.write(tie.term) for tie in kernel.ties(goal)}
    assert written == {sp.Ne(x, 1)}


def test_a_tie_that_a_side_needs_anyway_is_that_sides_condition():
    lhs = P([x, d, x, d], x, d) >> RD(Max(x, 0)) @ P(d * sp.sign(x), x, d) >> P(x + y, x, y)
    rhs = P(when(x >= 0, d) + d * Abs(x) / x, x, d)
    assert [str(x) for x in sc.verify(lhs, rhs).domain] == ["x differs from 0 (right side only)"]


def test_a_tie_that_a_side_needs_is_listed_once():
    kernel, goal = kernel_for(RD(Max(x, 0)), P(d * Max(x, 0) / x, x, d))
    with kernel.apart_from_ties([goal]):
        by_algebra(kernel, goal)
    assert [x.side for x in kernel.domain()] == ["right"]


def test_the_same_definition_is_read_over_what_was_proved():
    kernel, goal = kernel_for(P(x * (x + 1)) >> P(x**3), P(x**2 + x) >> P(x**3))
    with pytest.raises(Stuck) as stuck:
        kernel.same_definition(goal.lhs, goal.rhs)
    assert stuck.value.variables == {goal.lhs, goal.rhs}
    (one,), (other,) = (kernel.definition(var).reads for var in (goal.lhs, goal.rhs))
    kernel.algebra(one, other, [other, *kernel.problem.ports, one])
    kernel.same_definition(goal.lhs, goal.rhs)
    assert [(x.rule, x.lhs, x.rhs, x.opened) for x in kernel.theorem(points(kernel)).steps] == [
        ("algebra", one, other, (one, other)),
        ("same definition", goal.lhs, goal.rhs, ()),
    ]


def test_each_step_records_its_own_identities():
    kernel, first, second = kernel_for(
        [sp.exp(x + y), x * (x + 1)],
        [sp.exp(x) * sp.exp(y + 1) / sp.E + x * (y + 1) - x * y - x, x**2 + x],
    )
    by_algebra(kernel, first)
    by_algebra(kernel, second)
    assert [bool(step.uses) for step in kernel.theorem(points(kernel)).steps] == [True, False]


def test_writing_out_compares_each_small_index():
    kernel, goal = kernel_for(*(sc.array(x * e, (i, 0, 2)) for e in (i**3, 3 * i**2 - 2 * i)))
    with pytest.raises(Stuck):
        by_algebra(kernel, goal)
    by_algebra(kernel, goal, write_out=True)
    assert kernel.is_proved(goal)


def test_only_small_axes_are_written_out():
    def sides(size):
        return (sc.array(x * e, (i, 0, size - 1)) for e in (Max(i**2, i), i**2))

    by_algebra(*kernel_for(*sides(64)), write_out=True)
    with pytest.raises(Stuck):
        by_algebra(*kernel_for(*sides(65)), write_out=True)


def test_definitions_too_deep_to_open_prove_nothing():
    deep = reduce(operator.rshift, [P(x + 1)] * 600)
    kernel, goal = kernel_for(deep, P(2 * x))
    with pytest.raises(Exhausted, match="too deeply"):
        by_algebra(kernel, goal)
    assert not kernel.is_proved(goal)


def test_the_budget_grows_with_the_equations():
    assert kernel_for(x**2, x**3, units=7)[0].budget.left == 7
    assert kernel_for(x**2, x**3)[0].budget.left == 2_000_000 + 2 * 2_000


def test_induction_does_not_assume_whole_arrays():
    f = sc.Para.opaque("f", R(n), R(n))
    kernel, goal = kernel_for(*(P(vector(c * v[i]), v) >> f for c in (2, 3)))
    (one,), (other,) = (kernel.definition(var).reads for var in (goal.lhs, goal.rhs))
    with pytest.raises(Stuck) as stuck:
        pairs = [(goal.lhs, goal.rhs, {goal.lhs, goal.rhs}), (one, other, {one, other})]
        induct(kernel, pairs, reverse=False)
    assert stuck.value.position == 0


def chain(*bodies, scanned=False):
    """A kernel, and its left side's arrays. Each body takes the entries of v and earlier arrays."""
    variables, steps = [Var("v", (Index.of(3),), port="input")], []
    for body in bodies:
        steps.append(Equation(Var("h", variables[0].shape), body(*map(own_entry, variables))))
        variables.append(steps[-1].var)
    steps = [Scan(0, Index.of(3), False, tuple(steps))] if scanned else steps
    side = sc.Para.box("side", Program((variables[0],), tuple(steps), tuple(variables[1:])))
    kernel, *goals = kernel_for(side, side)
    return kernel, *(goal.lhs for goal in goals)


@pytest.mark.parametrize("rule", ["one induction", "in turn"])
def test_a_condition_is_not_restated_through_an_equality_that_needs_it(rule):
    """|v| and v both equal the last array, but only because that takes the root of v."""
    kernel, size, copy, both = chain(
        lambda v: apply("abs", v),
        lambda v, size: v,
        lambda v, size, copy: (copy ** Fraction(1, 2) + 1) ** 2 - 2 * copy ** Fraction(1, 2) - 1,
    )
    opened = kernel.problem.program.definitions
    if rule == "one induction":
        induct(kernel, [(size, both, opened), (copy, both, opened)], reverse=False)
        assert kernel.representative(copy) is size
    else:
        kernel.algebra(size, both, opened)
        with pytest.raises(Stuck):
            kernel.algebra(copy, both, opened)
    assert kernel.restated[0].term.reads == (copy,)


def test_an_induction_rests_on_the_conditions_of_its_last_array():
    """The doubles agree only through the last array, which needs v to be at least 0."""
    kernel, size, copy, one, other, _, last = chain(
        lambda v: apply("abs", v),
        lambda v, size: v,
        lambda v, size, copy: 2 * size,
        lambda v, size, copy, one: 2 * copy,
        lambda *earlier: earlier[-1] ** Fraction(1, 2),
        lambda v, *_: given(Compare(">=", v, ZERO), v),
    )
    pairs = [(last, size), (last, copy), (one, other)]
    induct(kernel, [(*x, kernel.problem.program.definitions) for x in pairs], reverse=False)
    assert kernel.representative(other) is one
    assert kernel.restated[0].term.reads == (other,)


@pytest.mark.parametrize("scanned", [False, True])
def test_an_equality_within_one_scan_does_not_restate_its_conditions(scanned):
    bodies = [lambda v, *_: v + 1] * 2 + [lambda *earlier: apply("log", earlier[-1])]
    kernel, one, other, _ = chain(*bodies, scanned=scanned)
    kernel.same_definition(one, other)
    assert kernel.restated[0].term.reads == (other if scanned else one,)


def test_a_scans_conditions_are_restated_as_they_come():
    h = sp.Symbol("h")
    cells = (P([log(e), log(e)], x, h) for e in (x * (h + 1), x * h + x))
    verdict = sc.verify(*(sc.scan(cell, T, state=R) for cell in cells), strict=True)
    assert verdict.status == "proved"


def test_a_rewriting_is_a_theorem_only_once_its_outputs_have_images():
    u = Var("u", port="input")
    law = Law(*[Program((u,), (), (u,))] * 2)
    with pytest.raises(Unproved, match="output"):
        refined(law, lambda refinement: None, 100)
    theorem = refined(law, lambda own: own.claim({own.before.outputs[0]: u}, None), 100)
    assert (theorem.law, theorem.strict) == (law, True)
