"""Verdicts on rewritten programs: random ones, their mutants, and rewritings made by hand."""

import itertools
import random
from collections import Counter
from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
from compiler.hazards import HAZARDS
from compiler.plain_python import shape
from compiler.random_programs import Generator, array
from prover.mutants import mutated, outputs

import symcat as sc
from symcat.compiler.lowering import stages
from symcat.ir import terms as t
from symcat.ir.budget import Budget
from symcat.ir.index import Index, Table, axis, fresh
from symcat.ir.primitives import exp, log, positive
from symcat.ir.program import Equation, Program, Scan
from symcat.ir.variables import Var
from symcat.prover import lowerings
from symcat.prover.lowerings import Lowering, verify_lowerings
from symcat.prover.trusted.kernel import Unproved, refined
from symcat.prover.trusted.law import Law
from symcat.prover.trusted.listings import Batch
from symcat.prover.trusted.refinement import Gap, Plan, Refinement


@pytest.fixture(autouse=True)
def _without_witnesses(monkeypatch):
    """Only what is proved matters here, and looking for witnesses takes most of the time."""
    monkeypatch.setattr(lowerings.Witnesses, "refute", lambda *arguments: None)


def refines(before, after, batch=None):
    lowering = Lowering("a program", before, [("by hand", after, True)], batch)
    return verify_lowerings([lowering], None, 60_000)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", ["program", "products"])
def test_random_programs_are_proved(kind, seed):
    program, batch = getattr(Generator(random.Random(seed)), kind)(), Batch(3, bool(seed % 2))
    first, *rest = stages(program, batch=batch.size, mean=batch.is_mean)
    verdict = verify_lowerings([Lowering(kind, first.program, rest, batch)], None, None)
    assert verdict, verdict


def hazard(name):
    inputs = [sc.tensor(letter, 2, 4) for letter in "xm"]
    f = sc.Para(HAZARDS[name][1](*inputs, lambda x: x.named("n")), inputs=inputs)
    return sc.GradientDescent(1, sc.losses.dot).lens(f)


@pytest.mark.parametrize("name", ["filled and shifted", "a masked mean"])
def test_masks_on_data_are_proved(name):
    first, *rest = stages(hazard(name).program)
    verdict = verify_lowerings([Lowering(name, first.program, rest, None)], None, None)
    assert verdict, verdict


@pytest.mark.sampled(2)
@pytest.mark.parametrize("name", ["chosen", "a logarithm", "a root", "shares under a guard"])
def test_a_mutant_that_is_proved_has_every_value_of_the_original(name):
    draw, values, tally = random.Random(name), np.random.default_rng(0), Counter()
    programs = [stage.program for stage in stages(hazard(name).program)]
    for _ in range(12):
        before, after = draw.choice(list(itertools.pairwise(programs[:6])))
        mutant = mutated(after, draw.choice(list(after.definitions)), draw)
        tally[is_proved := bool(refines(before, mutant))] += 1
        for _ in range(8 * is_proved):
            point = [values.choice([0, 1, -1, 2, 0.5], shape(var)) for var in before.inputs]
            with suppress(OverflowError):
                wanted, found = (np.array(outputs(x, point)) for x in (before, mutant))
                known = ~np.isnan(wanted)
                np.testing.assert_allclose(found[known], wanted[known], atol=1e-9)
    assert tally[True] and tally[False]


i, N = axis(0), Index.of(3)
x, m, h, u = (array(name, 3) for name in "xmhu")
X, M, U = map(t.own_entry, (x, m, u))


def program(body, *steps):
    return Program((x, m), (*steps, Equation(h, body)), (h,))


def over(body, monoid=t.Monoid.SUM, size=N):
    return t.reduced(monoid, k := fresh(), size, body(Index.of(k)))


def masked(body):
    return over(lambda k: t.select(positive(t.entry(m, k)), body(k)))


ROOT, LOG = Equation(u, X ** Fraction(1, 2)), Equation(u, log(X))
PAST = over(lambda k: t.select(t.nonnegative(i - k), t.entry(u, k)))
# The second of each pair has more values than the first, so only one may stand for the other.
WIDER = {
    "a divisor": (program(X * M / M), program(X)),
    "a root": (program(U**2, ROOT), program(X)),
    "another entry": (program(U + 0 * t.entry(u, Index()), LOG), program(U, LOG)),
    "a branch": (
        program(t.select(positive(M), t.ONE) * U, LOG),
        program(t.select(positive(M), U), LOG),
    ),
    "later entries": (
        program(over(lambda k: t.select(t.nonnegative(i - k), t.ONE) * t.entry(u, k)), LOG),
        program(PAST, LOG),
    ),
    "a factor of an empty sum": (
        program(masked(lambda k: t.entry(x, k)) / X),
        program(masked(lambda k: t.entry(x, k) / X)),
    ),
    "the end of an array": (program(X + 0 * t.entry(m, i + 1)), program(X)),
    "the end of a table": (program(X + 0 * t.count(Table([4, 5]).at(i))), program(X)),
    "a maximum of nothing": (
        program(X + 0 * U, Equation(u, over(lambda k: X, t.Monoid.MAX, Index()))),
        program(X),
    ),
    "a shift": (
        program(exp(X - U) * exp(U), Equation(u, over(lambda k: log(t.entry(m, k)), t.Monoid.MAX))),
        program(exp(X)),
    ),
}


@pytest.mark.parametrize("name", WIDER)
def test_values_may_be_gained_and_never_lost(name):
    narrow, wide = WIDER[name]
    assert refines(narrow, wide)
    assert "may lack" in refines(wide, narrow).reason


def test_an_empty_sum_does_not_vouch_for_its_divisor():
    """Where no m is positive and x is not, both sides have values, and they differ."""
    total = masked(lambda k: t.entry(x, k) / U)
    other = total * t.select(positive(X), t.ONE, t.number(2)) + t.select(positive(X), t.ZERO, t.ONE)
    refinement = Refinement(program(total, LOG), program(other, LOG), Budget(10**6))
    refinement.claim({u: u}, None)
    with pytest.raises(Gap):
        refinement.claim({h: h}, lambda _, __, check: check(Plan({u}, hides_division=True)))


def recurrence(body):
    return Program((x, m), (Scan(0, N, False, (Equation(h, body),)),), (h,))


def test_a_recurrence_reads_only_its_past():
    before = t.select(t.nonnegative(i - 1), t.entry(h, i - 1))
    assert refines(recurrence(before + X), recurrence(X + before))
    assert not refines(recurrence(before + X), recurrence(X - before))
    assert "before that is computed" in refines(program(X), recurrence(t.own_entry(h))).reason


COPY = (Equation(h, X),)


@pytest.mark.parametrize(
    "steps",
    [
        (Scan(-1, N, False, COPY),),
        (Scan(0, N, False, ()), *COPY),
        (Scan(0, N, False, (Scan(0, N, True, COPY),)),),
    ],
)
def test_an_ill_formed_recurrence_is_refused(steps):
    assert "a recurrence is empty, or" in refines(program(X), Program((x, m), steps, (h,))).reason


@pytest.mark.parametrize(
    "body",
    [t.entry(x), t.entry(x, axis(1)), t.entry(x, i, i), U, t.BatchMean(X, 0) + 0 * X],
)
def test_an_ill_formed_equation_is_refused(body):
    assert not refines(program(X), program(body))


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (X, X + 0 * t.apply("ipow", -exp(X), M)),
        (X, t.apply("ipow", X, t.ONE / 2) ** 2),
        (t.apply("sin", X), t.apply("sin", X, M)),
    ],
)
def test_a_function_with_the_wrong_arguments_is_refused(right, wrong):
    assert "ill formed" in refines(program(right), program(wrong)).reason


@pytest.mark.parametrize("exponent", [t.count(i), t.number(2)])
def test_a_whole_power_is_accepted(exponent):
    power = t.apply("ipow", X, exponent)
    assert refines(program(power + M), program(M + power))


def test_integers_stay_in_their_range():
    place = Var("p", (N,), below=Index.of(2))
    steps = Equation(place, t.count(i))
    read = t.count(place.pick(i))
    assert not refines(program(t.count(i)), program(read, steps))
    assert not refines(program(X), program(X + 0 * read, steps))


def test_a_mean_is_not_moved_across_a_square():
    own = t.own_entry(stream := Var("x", (N,), "input"))

    def step(inner, outer):
        mean = Equation(array("g", 3), t.BatchMean(inner, False))
        steps = mean, Equation(h, t.own_entry(mean.var) ** outer)
        return Program((stream,), steps, (h,))

    before, after = step(own, 2), step(own**2, 1)
    for size in (1, 2):
        passes = [("moving", after, False), *stages(after, batch=size, mean=True)[1:]]
        lowering = Lowering("a step", before, passes, Batch(size, True))
        assert bool(verify_lowerings([lowering], None, None)) == (size == 1)


def test_the_search_cannot_assert_an_image():
    law = Law(program(X), program(M))
    with pytest.raises(Unproved):
        refined(law, lambda refinement: None, 1000)
    with pytest.raises(Gap):
        refined(law, lambda refinement: refinement.claim({h: h}, lambda *_: None), 1000)
    refinement = Refinement(law.lhs, law.rhs, Budget(1000))

    def meanwhile(*_):
        refinement.claim({refinement.before.outputs[0]: h}, None)

    with pytest.raises(Gap):
        refinement.claim({h: h}, meanwhile)
    assert not refinement.is_complete


def test_a_closed_form_must_satisfy_its_recurrence():
    running = recurrence(t.select(t.nonnegative(i - 1), t.entry(h, i - 1)) + X)
    refinement = Refinement(running, running, Budget(10**6))
    for wrong in (X, t.own_entry(h), over(lambda k: t.entry(x, k))):
        with pytest.raises(Gap):
            refinement.solve(h, wrong)
    refinement.solve(h, t.substitute(PAST, {}, {u: x}))


def test_a_running_sum_with_a_guard_behind_a_factor():
    def summand(k):
        return t.select(t.nonnegative(i - k), X * t.select(t.nonnegative(k - 1), t.entry(m, k)))

    first, *rest = stages(program(over(summand)))
    assert outputs(rest[-1].program, [np.array([1, 2, 3]), np.array([4, 5, 6])]) == [0, 10, 33]
    assert verify_lowerings([Lowering("a sum", first.program, rest, None)], None, None)
