"""Verdicts on slopes through branches. Each expected one was worked out by hand."""

from fractions import Fraction

import pytest
import sympy as sp
from prover.notation import (
    COLUMNS,
    RD,
    ROWS,
    G,
    P,
    W,
    d,
    g,
    i,
    j,
    mask,
    matrix,
    n,
    p,
    v,
    vector,
    when,
    x,
    y,
    z,
)
from sympy import Abs, Eq, Max, Min, Piecewise, S, Sum, exp, sign

import symcat as sc
from symcat import Para, R, laws, losses, nn
from symcat.ir.budget import Budget
from symcat.prover.refute.kinks import is_regular
from symcat.prover.trusted.exact.evaluation import Point
from symcat.prover.trusted.exact.standins import StandIns

relu, square, lower = P(Max(x, 0)), P(x**2), P(matrix(when(j <= i, W[i, j])), W)
relus = nn.activation(nn.relu, R(n, n))
pool = nn.max_pool((1, 2, 2), 2)
first = nn.activation(nn.relu, pool.dom)
masked = P(when(Eq(mask, 0), 0, x), x, mask)
pairs = sp.IndexedBase("X", shape=(n, 2))
L = sc.GradientDescent(p, losses.quadratic)


def back(expr, *inputs):
    """A backward pass, with the incoming gradient d."""
    return P(expr, *(inputs or [x]), d)


WITH_NO_EXCEPTION = {
    "ReLU": lambda: (RD(relu), back(when(x > 0, d))),
    "ELU, which is smooth": lambda: (
        RD(when(x > 0, x, exp(x) - 1)),
        back(when(x >= 0, d, d * exp(x))),
    ),
    "a jump": lambda: (RD(sign(x)), back(0)),
    "x sign x": lambda: (RD(x * sign(x)), back(d * sign(x))),
    "a mask": lambda: (RD(masked), back([when(Eq(mask, 0), 0, d), 0], x, mask)),
    "a maximum of ReLUs": lambda: (
        RD(relu @ relu >> P(Max(x, y), x, y)),
        back([when((x >= y) & (x > 0), d), when((y > x) & (y > 0), d)], x, y),
    ),
    "the functor law through a causal mask": lambda: (laws.composition(L, lower, relus),),
    "the functor law through a pool": lambda: (laws.composition(L, first, pool),),
    "the second derivative's linearity": lambda: (laws.cd6(relu),),
}


@pytest.mark.parametrize("name", WITH_NO_EXCEPTION)
def test_the_active_branch_needs_no_exception(name):
    verdict = sc.verify(*WITH_NO_EXCEPTION[name](), strict=True)
    assert (verdict.status, verdict.conditions) == ("proved", ())


APART_FROM_TIES = {
    "ReLU": (lambda: (RD(relu), back(when(x >= 0, d))), ["x differs from 0"]),
    "a NaN at the kink": (lambda: (RD(relu), back(d * Max(x, 0) / x)), ["x differs from 0"]),
    "a leaky ReLU as a maximum": (
        lambda: (RD(Max(x, x / 100)), back(when(x > 0, d, d / 100))),
        ["x/100 differs from x"],
    ),
    "a slope as a constant": (
        lambda: (RD(Max(x, p * x)), back(when(x > p * x, d, p * d))),
        ["p*x differs from x"],
    ),
    "two ReLUs": (lambda: (RD(relu >> relu), back(when(x >= 0, d))), ["x differs from 0"]),
    "a removed point": (
        lambda: (RD(x * when(Eq(x, 0), 0, 1)), back(d)),
        ["x differs from 0"],
    ),
    "a constant threshold": (
        lambda: (RD(Max(x, p)), back(when(x >= p, d))),
        ["x differs from p"],
    ),
    "a clamp": (
        lambda: (RD(Min(Max(x, -1), 1)), back(when((x >= -1) & (x <= 1), d))),
        ["x differs from -1 wherever Max(-1, x) is less than 1", "Max(-1, x) differs from 1"],
    ),
    "two gradients of one tie": (
        lambda: (
            RD(Max(x * y, 0), x, y),
            back([when(x * y >= 0, d * y), when(x * y >= 0, d * x)], x, y),
        ),
        ["x*y differs from 0"],
    ),
    "a tie of three": (
        lambda: (
            RD(Max(x, y, z), x, y, z),
            back([when(u >= Max(x, y, z), d) for u in (x, y, z)], x, y, z),
        ),
        ["y differs from x wherever z is at most Max(x, y)", "z differs from Max(x, y)"],
    ),
    "forward mode": (
        lambda: (sc.forward_derivative(relu), back(when(x >= 0, d))),
        ["x differs from 0 wherever d differs from 0"],
    ),
    "a second derivative": (
        lambda: (RD(RD(relu >> square)), P([when(x >= 0, 2 * d * y), 2 * Max(x, 0) * y], x, d, y)),
        ["x differs from 0"],
    ),
    "a layer, in the user's names": (
        lambda: (RD(nn.activation(nn.relu, R(n))), P(vector(when(v[i] >= 0, g[i])), v, g)),
        ["every v[i] differs from 0"],
    ),
    "a pool": (
        lambda: (
            RD(vector(Max(pairs[i, 0], pairs[i, 1])), pairs),
            P(sc.array(when(pairs[i, j] >= pairs[i, 1 - j], g[i]), ROWS, (j, 0, 1)), pairs, g),
        ),
        ["every X[i, 1] differs from X[i, 0]"],
    ),
    "under a causal mask": (
        lambda: (RD(lower >> relus), P(matrix(when((j <= i) & (W[i, j] >= 0), G[i, j])), W, G)),
        ["every W[i, j] differs from 0 wherever i >= j"],
    ),
}


@pytest.mark.sampled(3)
@pytest.mark.parametrize("name", APART_FROM_TIES)
def test_another_convention_is_proved_apart_from_its_thin_ties(name):
    sides, ties = APART_FROM_TIES[name]
    verdict = sc.verify(*sides(), strict=True)
    assert verdict.status == "proved"
    assert [str(x) for x in verdict.domain] == [f"{tie} (a kink)" for tie in ties]


ON_A_REGION = {
    "a forgotten causal mask": lambda: (RD(lower >> relus), RD(relus)),
    "a ReLU forgotten before a pool": lambda: (RD(first >> pool), first @ pool.cod >> RD(pool)),
    "a ReLU's output tested with >=": lambda: (RD(relu >> relu), back(when(Max(x, 0) >= 0, d))),
    "masked entries tested with >=": lambda: (
        RD(lower >> relus),
        P(matrix(when(when(j <= i, W[i, j]) >= 0, G[i, j])), W, G),
    ),
    "a common factor that is 0 on a region": lambda: (
        RD(when(Max(x, 0) > Max(x, 0) / 2, x, 2 * x)),
        back(d),
    ),
    "a maximum of a copy": lambda: (RD(nn.copy(R) >> P(Max(x, y), x, y)), back(2 * d)),
    "a tie on half the line": lambda: (RD(when(x + Abs(x) > 0, x, 2 * x)), back(d)),
    "an entry against itself": lambda: (
        RD(vector(Max(v[i] - v[0], 0)), v),
        P(vector(when(v[i] >= v[0], g[i])), v, g),
    ),
    "the diagonal of all pairs": lambda: (
        RD(Sum(Abs(v[i] - v[j]), ROWS, COLUMNS), v),
        back(vector(2 * d * Sum(when(v[i] >= v[j], 1, -1), COLUMNS)), v),
    ),
    "a tie that subs made wide": lambda: (RD(when(p * x > 0, x, 2 * x)).subs({p: 0}), back(d)),
    "a tie on an integer": lambda: (RD(when(Eq(i, 0), 0, x)), back(d)),
}


@pytest.mark.parametrize("name", ON_A_REGION)
def test_a_tie_that_fills_a_region_excuses_nothing(name):
    assert sc.verify(*ON_A_REGION[name]()).status == "refuted"


WHERE_THE_SLOPE_EXISTS = {
    "a forgotten mask": (lambda: (RD(masked), back([d, 0], x, mask)), {mask: 0}),
    "a mask before a ReLU": (
        lambda: (RD(masked >> relu), back([when(when(Eq(mask, 0), 0, x) >= 0, d), 0], x, mask)),
        {mask: 0},
    ),
    "a factor that masks": (
        lambda: (RD(when(x * mask > 0, x, 2 * x)), back(when(x * mask >= 0, d, 2 * d))),
        {mask: 0},
    ),
    "a smooth join": (
        lambda: (RD(relu >> square), back(when(Eq(x, 0), d, 2 * d * Max(x, 0)))),
        {x: 0},
    ),
    "Huber's join": (
        lambda: (
            RD(when(Abs(x) <= 1, x**2 / 2, Abs(x) - S.Half)),
            back(Piecewise((d * x, x < 1), (d, x > 1), (0, True)) - when(x < -1, d * x + d)),
        ),
        {x: 1},
    ),
    "a NaN where the map is smooth": (
        lambda: (RD(x * Abs(x)), back(2 * d * x**2 / Abs(x))),
        {x: 0},
    ),
    "a NaN where the map is constant": (
        lambda: (
            RD(R @ relu >> P(when(y > 0, x), y, x)),
            back([x, when(y > 0, d)], y, x) >> back([0, d * Max(x, 0) / x]),
        ),
        {x: 0},
    ),
    "another variable's slope": (
        lambda: (RD(when(x > 0, y, 2 * y), x, y), back([0, when(x >= 0, d, 2 * d)], x, y)),
        {x: 0},
    ),
    "another entry's slope": (
        lambda: (
            RD(vector(Max(v[i], 0)), v),
            P(vector(when(Eq(v[0], 0), 0, when(v[i] > 0, g[i]))), v, g),
        ),
        {v[0]: 0, n: 2},
    ),
    "a learner's I": (
        lambda: [L(Para(when(c, 1), params=[y], inputs=[x])) for c in (x > y, x >= y)],
        {},
    ),
}


@pytest.mark.parametrize("name", WHERE_THE_SLOPE_EXISTS)
def test_a_difference_at_a_tie_refutes_where_the_slope_exists(name):
    sides, point = WHERE_THE_SLOPE_EXISTS[name]
    verdict = sc.verify(*sides(), strict=True)
    assert verdict.status == "refuted"
    assert point.items() <= verdict.counterexample.point.items()


def test_a_tie_that_is_not_shown_thin_is_not_left_out():
    f = sp.Function("f")  # which may be 0 on a whole interval
    verdict = sc.verify(RD(when(Eq(f(x), 0), 0, x)), back(d), budget=50_000)
    assert verdict.status != "proved"


@pytest.mark.parametrize("uniform", [False, True])
@pytest.mark.parametrize(("value", "regular"), [(0, False), (1, True)])
def test_each_entry_has_its_own_kink(value, regular, uniform):
    layer = RD(nn.activation(nn.relu, R(3)))
    problem = sc.verify(layer, layer).problem
    point = Point({}, StandIns(0, 1, frozenset()), lambda *_: Fraction(value), uniform)
    for k in range(3):
        assert is_regular(problem, point, problem.goals[0].lhs, (k,), Budget(10_000)) == regular


def test_where_a_comparison_is_defined_is_not_called_a_kink():
    verdict = sc.verify(RD(x + when(sp.log(x) > 0, 1)), back(when(x > 0, d)))
    assert "x is greater than 0" in map(str, verdict.domain)
