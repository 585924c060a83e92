"""Which ties are thin. Each term's zeros were worked out by hand."""

from functools import reduce

import pytest
from prover.trusted.handmade import (
    W,
    above,
    call,
    d,
    declared,
    differs,
    i,
    j,
    m,
    n,
    named,
    opaque,
    problem_for,
    recurrence,
    total,
    v,
    w,
    when,
    x,
    y,
    z,
)

from symcat.ir import terms as t
from symcat.ir.budget import Budget
from symcat.ir.terms import ONE, ZERO, given, nonnegative, vanishes
from symcat.prover.trusted.ties import Ties


def kink(lhs, rhs=ZERO, change=ONE):
    return t.Kink(lhs, rhs, ONE, change, d)


def excluded(body, units=100_000):
    """An equation over the axes i and j, made undefined at its thin ties."""
    slope = named(body, n, n)
    return Ties(problem_for(slope[0, 0]), Budget(units)).excluded(slope)


def apart(lhs, rhs=ZERO):
    return given(differs(lhs, rhs), d)


def whole(term):
    """The same value, in a form that is not taken apart case by case."""
    return given(above(d), term)


def deep(start, depth):
    """Each step doubles the ways back to the start."""
    return reduce(lambda h, _: named(h + call("tanh", h)), range(depth), start)


relu, first, causal = call("max", 0, x), vanishes(i), nonnegative(i - j)
always, never = nonnegative(i), nonnegative(i - n)
running = recurrence(lambda h: h + v[i], v[0])

THIN = {
    "an input": x,
    "a positive input": declared(positive=True) - 1,
    "a term that is never 0": 1 + opaque(x) ** 2,
    "a product": x * y * z,
    "a factor that is never 0": x * call("exp", opaque(y)),
    "a bias": opaque(y) + relu + z,
    "a bias on a recurrence": running[i] + x,
    "a bias on a deep network": deep(x, 30) * y + z,
    "two arrays": v[i] - w[i],
    "neighbours": v[i] - v[i + 1],
    "a power": (x - 1) ** 3 - 1,
    "a named value": named(call("sin", v[i]), n)[j],
    "a maximum of inputs": whole(call("max", x, y)),
    "a guarded value": given(above(y), t.BatchMean(x, False)),
    "a sum": total(n, lambda k: v[k] * w[k]),
    "a sum of a row": total(n, lambda k: W[i, k]),
    "a sum whose later terms read others": total(n, lambda k: v[k] - v[k + 1]),
    "a sum beside an entry that it leaves out": v[0] + opaque(total(n - 1, lambda k: v[k + 1])),
    "a sum that stops short of its first entry": total(2, lambda k: v[k] + opaque(v[2 - k])),
    "branches of two arrays": whole(when(above(z), v[0], w[1])) + opaque(v[1]),
    "a mask that is on": whole(when(always, x)),
    "a mask that is off": whole(when(never, 0, x)),
    "entries that differ in this branch": whole(when(nonnegative(i - 1), v[i] - v[0], x)),
    "entries that differ in the other": whole(when(first, x, v[i] - v[0])),
}


@pytest.mark.parametrize("name", THIN)
def test_a_thin_tie_is_left_out(name):
    assert excluded(kink(THIN[name])) is apart(THIN[name])


WIDE = {
    "an integer": declared(integer=True),
    "an index": t.count(i),
    "an opaque function": opaque(x),
    "a term that cancels": x - x,
    "a term that cancels, among others": x + opaque(y) - x,
    "a term that cancels by name": x - named(x + 0 * y),
    "an entry that cancels by name": named(v[i + 1], n - 1)[i - 1] - v[i],
    "a term that cancels within a sum": x - total(1, lambda k: x + opaque(y)),
    "a quotient that cancels": x / x - 1,
    "a factor 0": 0 * x,
    "a factor that may be 0": x * y * opaque(z),
    "a power 0": x**0 - 1,
    "a ReLU": whole(relu),
    "a ReLU of the other sign": whole(call("min", x, 0)),
    "a power that may be constant": whole(call("pow", 1, x) - 1),
    "an entry against itself": whole(v[i] - v[i]),
    "an entry against a sum": v[0] - total(n, lambda k: v[k]),
    "an entry against the whole array": v[0] - opaque(v),
    "an entry against a recurrence": v[0] - running[0],
    "a recurrence": recurrence(lambda h: h * 0, x)[i],
    "a sum that may be empty": total(n - 1, lambda k: v[k]),
    "a sum whose second term cancels its first": total(2, lambda k: (1 - 2 * t.count(k)) * x),
    "a sum whose last term cancels its first": total(2, lambda k: v[k] - v[1 - k]),
    "a sum whose later terms are other entries": total(3, lambda k: v[k] - v[(k + 1) % 3]),
    "a maximum over a range": t.reduced(t.Monoid.MAX, m.letter, n, v[m]),
    "a mask that is off": whole(when(never, x)),
    "a mask that is on": whole(when(always, 0, x)),
    "a mask": whole(when(causal, x)),
    "the rest of a mask": whole(when(causal, 0, x)),
    "one of two branches cancelled": whole(when(above(z), x, y) - x),
    "one of two entries cancelled": whole(when(above(z), v[0], v[1]) - v[1]),
}


@pytest.mark.parametrize("name", WIDE)
def test_a_tie_that_may_fill_a_region_stays(name):
    assert excluded(kink(WIDE[name])) is d


def off_diagonal(gap, *sides):
    return when(vanishes(gap), d, apart(*sides))


masked = named(when(causal, W[i, j]), n, n)
agree_first = whole(when(first, v[i] - v[0], x))
agree_second = whole(when(nonnegative(i - 1), x, v[i] - v[0]))
beside_a_sum = opaque(total(n, lambda k: W[k % 2, 0] - W[i, 0])) + v[i] - v[0] + w[i] - w[1]
IN_PART = {
    "equal sides": (kink(x, x), d),
    "equal sides above 0": (kink(*[call("exp", opaque(x))] * 2), d),
    "a ReLU": (kink(relu), when(above(x), apart(x), d)),
    "a mask": (kink(masked[i, j]), when(causal, apart(W[i, j]), d)),
    "a mask within a formula": (kink(y * when(causal, 0, x)), when(causal, d, apart(y * x))),
    "no case thin": (kink(when(above(x), opaque(x))), d),
    "each case thin": (kink(when(causal, x, 1)), apart(when(causal, x, 1))),
    "a mask that is on": (kink(when(always, relu, y)), when(above(x), apart(x), d)),
    "a mask that is off": (kink(when(never, y, relu)), when(above(x), apart(x), d)),
    "entries that differ in one case": (
        kink(when(nonnegative(i - 1), v[i], v[0]), v[0]),
        when(nonnegative(i - 1), apart(v[i], v[0]), d),
    ),
    "entries that differ in the other": (
        kink(when(first, v[0], v[i]), v[0]),
        when(first, d, apart(v[i], v[0])),
    ),
    "entries that agree in this branch": (kink(agree_first), off_diagonal(i, agree_first)),
    "entries that agree in the other": (kink(agree_second), off_diagonal(i, agree_second)),
    "all pairs": (kink(v[i], v[j]), off_diagonal(i - j, v[i], v[j])),
    "all pairs, shifted": (kink(v[i + 1], v[j]), off_diagonal(i + 1 - j, v[i + 1], v[j])),
    "a reflection": (kink(v[i], v[4 - i]), off_diagonal(2 * i - 4, v[i], v[4 - i])),
    "the ends": (kink(v[0], v[n - 1]), off_diagonal(n - 1, v[0], v[n - 1])),
    "a transpose": (kink(W[i, j], W[j, i]), off_diagonal(i - j, W[i, j], W[j, i])),
    "pairs beside another array": (
        kink(W[0, 0] * v[i], v[j]),
        apart(W[0, 0] * v[i], v[j]),
    ),
    "pairs that are thin on one side only": (kink(whole(when(causal, v[i] - v[j]))), d),
    "pairs that are thin on the other": (kink(whole(when(causal, 0, v[i] - v[j]))), d),
    "pairs masked beside the diagonal": (kink(whole(when(vanishes(i - j - 1), 0, v[i] - v[j]))), d),
    "pairs beside a sum's own": (kink(beside_a_sum), off_diagonal(i, beside_a_sum)),
    "within a sum": (
        total(n - 1, lambda k: kink(v[k], v[n - 1])),
        total(n - 1, lambda k: apart(v[k], v[n - 1])),
    ),
    "within the axes' range": (kink(v[i], v[n]), apart(v[i], v[n])),
    "in a direction": (kink(x, change=y), when(differs(y), apart(x), d)),
    "a wide tie in a direction": (kink(opaque(x), change=y), d),
    "a kink within a kink": (t.Kink(y, ZERO, ONE, ONE, kink(x)), given(differs(y), apart(x))),
    "a slope compared": (kink(t.Kink(x, ZERO, ONE, ONE, y)), apart(y)),
    "a kink in a condition": (when(above(kink(x)), y), when(above(apart(x)), y)),
}


@pytest.mark.parametrize("name", IN_PART)
def test_a_tie_is_left_out_only_where_it_is_thin(name):
    body, expected = IN_PART[name]
    assert excluded(body) is expected


def test_a_branch_knows_its_indices():
    tie, later = (v[i], v[0]), nonnegative(i - 1)
    expected = when(later, apart(*tie), 2 * off_diagonal(i, *tie))
    assert excluded(when(later, kink(*tie), 2 * kink(*tie))) is expected


def test_a_tie_stays_when_the_work_runs_out():
    assert excluded(kink(x), units=0) is d
    for gap in (v[0] + opaque(deep(v[1], 8)), deep(y, 8) ** 0 * relu):
        assert excluded(kink(gap), units=500) is d
