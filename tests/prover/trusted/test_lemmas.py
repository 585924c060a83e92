"""The lemmas and clocks that the kernel refuses, whatever the search proposes."""

import itertools
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from prover.notation import T, i, j, n

import symcat as sc
from symcat import Para, R, nn
from symcat.frontend.sympy.numerals import read_size
from symcat.ir import terms as t
from symcat.ir.index import Index, Letter, Table, axes, axis, fresh
from symcat.ir.program import Equation, Program
from symcat.ir.variables import Opaque, Var
from symcat.prover.trusted.kernel import Kernel, Stuck
from symcat.prover.trusted.law import Law

h, z = sp.symbols("h z")
x = sp.IndexedBase("x", shape=(T,))
TIME, S = axis(0), fresh()


class Running:
    """A running sum of some function of x against its closed form."""

    def __init__(self, f=lambda z: z):
        cell = Para([h + f(z)] * 2, inputs=[z, h])
        scanned = Para([x, 0], inputs=[x]) >> sc.scan(cell, T, state=R) >> R(T) @ nn.discard()
        self.scanned = scanned
        closed = sc.array(sp.Sum(f(x[i]), (i, 0, j)), (j, 0, T - 1))
        self.kernel = Kernel(Law(scanned, Para(closed, inputs=[x])))
        (goal,), (self.x,) = self.kernel.problem.goals, self.kernel.problem.program.inputs
        self.state, self.closed, self.steps = goal.lhs, goal.rhs, goal.lhs.shape[0]

    def lemma(self, body, **fields):
        return Equation(replace(Var("lemma", self.state.shape, about=self.state), **fields), body)

    def keeps(self, body, **fields):
        return bool(self.kernel.with_lemmas([self.lemma(body, **fields)]).problem.lemmas)


def test_a_lemma_stands_before_its_state_and_after_what_it_reads():
    own = Running()
    lemma = own.lemma(t.own_entry(own.closed))
    kernel = own.kernel.with_lemmas([lemma])
    order = list(kernel.problem.program.definitions)
    assert order.index(own.closed) < order.index(lemma.var) < order.index(own.state)
    assert list(kernel.problem.kinked.definitions) == order
    assert kernel.problem.auxiliary == {lemma.var}
    kernel.induction([(lemma.var, own.state, order, (TIME,))])
    assert kernel.representative(own.state) is lemma.var
    assert own.kernel.representative(own.state) is own.state


def test_a_lemma_must_be_defined_wherever_the_sides_are():
    """One that is defined nowhere would equal anything."""
    for f, kept in ((lambda z: z, False), (lambda z: 1 / z, True)):
        own = Running(f)
        assert own.keeps(t.own_entry(own.x) ** -1) == kept
        assert not own.keeps(t.UNDEFINED)


def test_a_condition_is_not_restated_through_a_lemma_that_needs_it():
    own = Running(lambda z: sp.sqrt(z))
    lemma = own.lemma(t.own_entry(own.closed) + 0 * t.own_entry(own.x) ** Fraction(1, 2))
    plain = own.lemma(t.own_entry(own.closed))
    relayed = own.lemma(t.own_entry(lemma.var))
    for chosen, is_restated in ((lemma, False), (plain, True), (relayed, False)):
        kernel = own.kernel.with_lemmas([lemma, chosen])
        kernel.induction([(chosen.var, own.state, kernel.problem.program.definitions, (TIME,))])
        assert (kernel._relies[own.state] < float("inf")) == is_restated


def test_a_lemma_reads_only_entries_in_range():
    own, k = Running(), Index.of(S)
    assert own.keeps(t.select(t.nonnegative(TIME - 1), t.entry(own.closed, TIME - 1)))
    assert own.keeps(t.summed(S, own.steps, t.entry(own.closed, k)))
    assert not own.keeps(t.entry(own.closed, TIME - 1))
    assert not own.keeps(t.entry(own.closed, TIME + 1))
    assert not own.keeps(t.summed(S, own.steps + 1, t.entry(own.closed, k)))


def test_so_are_picks_slices_and_the_entries_of_functions():
    A, u, labels = sc.tensor("A", T, T, T), sc.tensor("u", T), sc.tensor("labels", T, below=T)
    side = Para([u[labels] + np.linalg.inv(A)[:, 0, 0]], inputs=[A, labels, u])
    side >>= Para.opaque("f", R(T), R(T))
    kernel = Kernel(Law(side, side))
    (A, labels, u), (f,) = kernel.problem.program.inputs, kernel.problem.program.functions
    whole = t.part(u)

    def keeps(body):
        var = Var("lemma", u.shape, about=kernel.problem.goals[0].rhs)
        return bool(kernel.with_lemmas([Equation(var, body)]).problem.lemmas)

    for reading in (
        lambda k: t.entry(u, labels.pick(k)),
        lambda k: t.select(t.vanishes(labels.pick(k)), t.ONE),
        lambda k: t.Matrix("det", t.part(A, k), ()),
        lambda k: t.Matrix("inverse", t.part(A, TIME), (k, TIME)),
        lambda k: t.Call(f, (whole,), (k,), ()),
        lambda k: t.Call(f, (whole,), (TIME,), ((0, (k,)),)),
    ):
        assert keeps(reading(TIME))
        assert not keeps(reading(TIME + 1))


def test_so_are_tables_and_the_indices_within_other_indices():
    u, labels = sc.tensor("u", 3), sc.tensor("labels", 3, below=3)
    side = Para([u[labels]], inputs=[labels, u])
    kernel = Kernel(Law(side, side))
    (labels, u), table = kernel.problem.program.inputs, Table([2, 0, 1])

    def keeps(index):
        var = Var("lemma", u.shape, about=kernel.problem.goals[0].rhs)
        return bool(kernel.with_lemmas([Equation(var, t.entry(u, index))]).problem.lemmas)

    for inner, outer in itertools.product(
        (labels.pick, table.at), (labels.pick, table.at, lambda k: k // 2)
    ):
        assert keeps(outer(inner(TIME)))
        assert not keeps(outer(inner(TIME + 1)))


def test_a_lemma_is_new_and_over_the_problem():
    own = Running()
    value, steps, stranger = t.own_entry(own.x), own.steps, Index.of(Letter("given", name="n"))
    assert own.keeps(value)
    assert not own.keeps(t.own_entry(own.state))
    assert not own.keeps(t.own_entry(Var("stranger")))
    assert not own.keeps(t.count(axis(1)))
    assert not own.keeps(t.summed(S, stranger, value))
    assert not own.keeps(t.summed(S, TIME, value))
    assert not own.keeps(t.Call(Opaque("f", ((),)), (value,), (), ()))
    assert not own.keeps(t.Kink(value, value, value, value, value))
    assert not own.keeps(value, port="input")
    assert not own.keeps(value, about=None)
    assert not own.keeps(t.ONE, shape=(steps + 1,))
    assert not own.kernel.with_lemmas([Equation(own.state, value)]).problem.lemmas
    first = own.lemma(value)
    second, again = own.lemma(t.own_entry(first.var)), Equation(first.var, 2 * value)
    assert own.kernel.with_lemmas([first, second, again]).problem.lemmas == (first.var, second.var)
    assert own.kernel.with_lemmas([second, first]).problem.lemmas == (first.var,)


def test_the_only_integers_are_the_places_of_maxima():
    own = Running()
    steps, rival = own.steps, t.entry(own.x, Index.of(S))
    place = t.reduced(t.Monoid.ARGMAX, S, steps, rival)
    assert own.keeps(place, below=steps)
    assert not own.keeps(place)
    assert not own.keeps(t.summed(S, steps, rival), below=steps)
    assert not own.keeps(t.own_entry(own.x), below=steps)
    assert not own.keeps(t.reduced(t.Monoid.ARGMAX, S, steps + 1, t.ONE), below=steps)
    assert not own.keeps(t.reduced(t.Monoid.ARGMAX, S, steps - 1, rival), below=steps - 1)
    assert not own.keeps(t.reduced(t.Monoid.ARGMAX, S, steps, place), below=steps)


@pytest.mark.parametrize(
    "clock",
    [(-TIME,), (), (Index(),), (TIME // 2,), (-TIME, TIME), (axis(1),), (TIME, Index.of(S))],
    ids=str,
)
def test_a_clock_must_run_forwards_by_the_entry_alone(clock):
    own = Running()
    opened = own.kernel.problem.program.definitions
    with pytest.raises(Stuck):
        own.kernel.induction([(own.state, own.closed, opened, clock)])


def test_a_later_hand_decides_where_the_earlier_ones_agree():
    own = Running()
    lemma = own.lemma(t.own_entry(own.closed))
    kernel = own.kernel.with_lemmas([lemma])
    opened = kernel.problem.program.definitions
    kernel.induction([(lemma.var, own.state, opened, (own.steps, TIME))])
    assert kernel.representative(own.state) is lemma.var


def test_terms_are_compared_only_in_one_kind_of_reduction_over_one_range():
    u = sc.tensor("u", n + 1)
    sides = [(u * (u + 1)).sum(), u.sum(), u.sum(), u.sum(), 2 * u[0], u.sum()]
    others = [(u * u + u).sum(), u[:-1].sum(), u.prod(), u[::-1].sum(), u.sum(), 2 * u[0]]
    kernel = Kernel(Law(sides, others))
    (first, *rest), opened = kernel.problem.goals, kernel.problem.program.definitions
    kernel.termwise(first.lhs, first.rhs, opened)
    assert kernel.is_proved(first)
    for goal in rest:
        with pytest.raises(Stuck):
            kernel.termwise(goal.lhs, goal.rhs, opened)


@pytest.mark.parametrize(
    ("size", "width"), [(n, 2), (2 * n + 1, 3), (6, 3), (T * n, n), (T * n, T), (20 * n, 20)]
)
def test_tiles_leave_out_no_entry(size, width):
    widths = {read_size(size): read_size(width)}
    for odd in (0, size - 1, sp.floor(size / 2)):
        marked = sp.Piecewise((1, sp.Eq(i, odd)), (0, True))
        for whole in (sc.array, sp.Sum):
            kernel = Kernel(Law(*(whole(z + c * marked, (i, 0, size - 1)) for c in (0, 1))))
            (goal,), opened = kernel.problem.goals, kernel.problem.program.definitions
            with pytest.raises(Stuck):
                kernel.algebra(goal.lhs, goal.rhs, opened, widths=widths)


@pytest.mark.parametrize("on_left", [False, True])
def test_only_an_inverse_is_known_by_its_product(on_left):
    A, C, u = sc.tensor("A", n, n), sc.tensor("C", n, n, n), sc.tensor("u", n)
    inv, lower = np.linalg.inv, np.tril(A)
    true = [(inv(np.diag(u)), np.diag(1 / u)), (inv(2 * C), inv(C) / 2)]
    false = [
        (inv(A), inv(A).T),
        (inv(lower), 2 * inv(lower)),
        (inv(C), inv(C)[::-1]),
        (A, inv(A)),
        (np.linalg.det(A), 1 / np.linalg.det(A)),
        (np.linalg.det(C[:, None] + 0 * C), inv(A)),
    ]
    kernel = Kernel(Law(*map(list, zip(*true, *false, strict=True))))
    opened, goals = kernel.problem.program.definitions, kernel.problem.goals
    for goal in goals[: len(true)]:
        kernel.inverse(goal.lhs, goal.rhs, opened, on_left=on_left)
        assert kernel.is_proved(goal)
    for goal in goals[len(true) :]:
        with pytest.raises(Stuck):
            kernel.inverse(goal.lhs, goal.rhs, opened, on_left=on_left)


def test_an_inverse_has_all_entries_of_its_own_matrix():
    """Each of these is the inverse of what its own entries make, but not of the matrix."""
    two, three, (a, b, c) = Index.of(2), Index.of(3), axes(3)
    C = Var("C", (two, three, three), port="input")
    for shape, leading, at in (
        (C.shape, a, (c, b)),
        (C.shape, 1 - a, (b, c)),
        ((two, two, two), a, (b, c)),
    ):
        odd, block, right = (Var(name, shape) for name in ("odd", "block", "right"))
        one = (Equation(odd, t.Matrix("inverse", t.part(C, leading), at)),)
        other = (
            Equation(block, t.entry(C, a, b, c) + 0 * t.own_entry(C)),
            Equation(right, t.Matrix("inverse", t.part(block, a), (b, c))),
        )
        sides = (Para.box("side", Program((C,), x, (x[-1].var,))) for x in (one, other))
        kernel = Kernel(Law(*sides))
        (goal,), opened = kernel.problem.goals, kernel.problem.program.definitions
        with pytest.raises(Stuck):
            kernel.inverse(goal.lhs, goal.rhs, opened, on_left=False)


def test_an_inverse_is_tried_on_the_side_that_is_asked():
    A = sc.tensor("A", n, n)
    kernel = Kernel(Law(np.linalg.inv(A), A.T, assuming=[sc.eye(n) == A.T @ A]))
    (goal,), opened = kernel.problem.goals, kernel.problem.program.definitions
    with pytest.raises(Stuck):
        kernel.inverse(goal.lhs, goal.rhs, opened, on_left=False)
    kernel.inverse(goal.lhs, goal.rhs, opened, on_left=True)
    assert kernel.is_proved(goal)


def test_a_clock_reads_no_data_and_no_other_letter():
    labels = sc.tensor("labels", T, below=T)
    side = Para(2.0 * labels, inputs=[labels])
    kernel = Kernel(Law(side, side))
    (goal,), (own,) = kernel.problem.goals, kernel.problem.program.inputs
    opened = kernel.problem.program.definitions
    for hand in (own.pick(TIME), axis(1)):
        with pytest.raises(Stuck):
            kernel.induction([(goal.lhs, goal.rhs, opened, (TIME, hand))])
    kernel.induction([(goal.lhs, goal.rhs, opened, (TIME, own.shape[0]))])
    assert kernel.is_proved(goal)


def test_another_recurrence_opens_only_at_its_present_times():
    own = Running()
    twice = Kernel(Law(own.scanned, own.scanned))
    (goal,) = twice.problem.goals
    lemma = Equation(Var("lemma", goal.rhs.shape, about=goal.rhs), t.own_entry(goal.lhs))
    kernel = twice.with_lemmas([lemma])
    pairs = [(lemma.var, goal.rhs, kernel.problem.program.definitions, (TIME,))]
    with pytest.raises(Stuck):
        kernel.induction(pairs, {goal.lhs: (TIME + 1,)})
    kernel.induction(pairs, {goal.lhs: (TIME,)})
    assert kernel.representative(goal.rhs) is lemma.var


def test_a_scan_that_a_lemma_moved_forward_gets_none_of_its_own():
    own = Running()
    kernel = Kernel(Law(own.scanned, own.scanned))
    (goal,), (u,) = kernel.problem.goals, kernel.problem.program.inputs
    first = Equation(Var("first", u.shape, about=goal.lhs), t.own_entry(goal.rhs))
    second = Equation(Var("second", u.shape, about=goal.rhs), t.own_entry(u))
    assert kernel.with_lemmas([first, second]).problem.lemmas == (first.var,)


@pytest.mark.parametrize("width", [2, n])
def test_each_axis_is_tiled_or_written_out(width):
    u = sc.tensor("u", 2, width * T, width * T)
    sides = u.reshape(2, T, width, T, width).reshape(u.shape) * u, u * u
    kernel = Kernel(Law(*sides))
    (goal,), opened = kernel.problem.goals, kernel.problem.program.definitions
    kernel.algebra(goal.lhs, goal.rhs, opened, widths={read_size(width * T): read_size(width)})
    assert kernel.is_proved(goal)


def test_each_small_axis_is_written_out():
    kernel = Kernel(Law(*(sc.array(z * i * k, (i, 0, 1), (j, 0, 1)) for k in (j, j**2))))
    (goal,), opened = kernel.problem.goals, kernel.problem.program.definitions
    kernel.algebra(goal.lhs, goal.rhs, opened, write_out=True)
    assert [step.rule for step in kernel._steps] == ["written out"]


def test_arrays_that_change_alike_must_also_start_alike():
    U = sc.tensor("U", n, T)
    first, second = (sc.arange(T) == k for k in (0, 1))
    others = [U * (1 + 0 * U), U + 1, U + first, U + second, U + (1 - first), 2 * U]
    others.append(U + sc.arange(T) % 2)
    kernel = Kernel(Law([U * 1.0 + 0] * len(others), others))
    (true, *false), opened = kernel.problem.goals, kernel.problem.program.definitions
    for goal, along in itertools.product(false, (0, 1)):
        with pytest.raises(Stuck):
            kernel.stepwise(goal.lhs, goal.rhs, opened, along=along)
    with pytest.raises(Stuck):
        kernel.stepwise(true.lhs, true.rhs, opened, along=2)
    kernel.stepwise(true.lhs, true.rhs, opened, along=1)
    assert kernel.is_proved(true)
    assert set(kernel._relies.values()) == {float("inf")}  # so it restates no condition
