"""Where the sides are defined, and what a verdict says of that."""

import pytest
import sympy as sp
from prover.notation import (
    COLUMNS,
    RD,
    ROWS,
    P,
    T,
    d,
    g,
    i,
    j,
    m,
    n,
    p,
    v,
    vector,
    w,
    when,
    x,
    y,
    z,
)
from sympy import Abs, Eq, Max, Min, Sum, exp, log, sqrt

import symcat as sc
from symcat import Para, R, laws, losses, nn, optimisers

silu = sc.array(v[i] * nn.sigmoid(v[i]), ROWS, name="y")
UNDEFINED_ON_THE_RIGHT = {
    "half the line": lambda: (RD(Abs(x) ** p), P(p * d * x ** (p - 1), x, d)),
    "a logarithm taken apart": lambda: (log(x**2), 2 * log(x)),
    "a root taken apart": lambda: (sqrt(x * y), sqrt(x) * sqrt(y)),
    "SiLU from its output": lambda: (
        RD(silu, v),
        P(vector(g[i] * (silu[i] + silu[i] / v[i] * (1 - silu[i]))), v, g),
    ),
    "a product's gradient by division": lambda: (
        RD(x * y, x, y),
        P([d, x, y, x * y], x, y, d) >> P([d * z / x, d * z / y], d, x, y, z),
    ),
    "size 1": lambda: (P(x), P(x * (n - 1)) >> P(x / (n - 1))),
    "a case left out": lambda: (Abs(x), sp.Piecewise((x, x > 0), (-x, x < 0))),
}


@pytest.mark.parametrize("name", UNDEFINED_ON_THE_RIGHT)
def test_strict_refutes_where_only_the_left_side_is_defined(name):
    sides = UNDEFINED_ON_THE_RIGHT[name]()
    assert sc.verify(*sides).status == "proved"
    witness = sc.verify(*sides, strict=True).counterexample
    assert witness.undefined
    assert witness.rhs is sp.nan
    assert witness.lhs.is_real
    assert "undefined on the right" in repr(witness)


@pytest.mark.parametrize(
    "sides",
    [
        lambda: (2 * log(x), log(x**2)),
        lambda: (RD(log(x)), P(d / x, x, d)),
        lambda: (RD(x**p, x, p), P([d * p * x ** (p - 1), d * x**p * log(x)], x, p, d)),
        lambda: (
            RD(sqrt(Sum(v[i] ** 2, ROWS)), v),
            P(vector(d * v[i] / sqrt(Sum(v[j] ** 2, COLUMNS))), v, d),
        ),
        lambda: (RD(Sum(log(v[i]), ROWS), v), P(vector(d / v[i]), v, d)),
        lambda: (P(x + 1) >> P(log(x)) >> P(2 * x), P(x + 1) >> P(x**2) >> P(log(x))),
    ],
)
def test_strict_proves_where_the_right_sides_domain_follows(sides):
    verdict = sc.verify(*sides(), strict=True)
    assert verdict.status == "proved"
    assert "right side" not in repr(verdict)


def test_strict_does_not_take_a_failed_search_for_a_proof():
    holed = P([x, x**2 - 2]) >> P([x * y, y], x, y) >> P(x / y, x, y)  # undefined at √2
    verdict = sc.verify(P(x), holed, strict=True)
    assert verdict.reason == "the right side was not shown to be defined wherever the left is"


def test_strict_needs_the_right_side_at_every_size():
    u = sp.IndexedBase("u", shape=(n - 2,))
    detour = P(sc.array(x, (i, 0, n - 3))) >> P(u[0], u)
    assert sc.verify(P(x), detour).conditions == (n >= 3,)
    assert "the right side needs n - 3 >= 0" in sc.verify(P(x), detour, strict=True).reason
    assert sc.verify(detour, P(x), strict=True)


def test_an_assumption_is_stated_as_it_was_declared():
    q = sp.Symbol("q", integer=False, real=True)
    assert sp.Q.noninteger(q) in sc.verify(q * (q + 1), q**2 + q).assumptions


def test_a_declaration_is_not_repeated_as_a_condition():
    k = sp.Symbol("k", integer=True)
    assert repr(sc.verify(P(k**2, k), P(k**2, k))) == "proved, assuming Q.integer(k)"


def test_strict_is_a_truth_value():
    with pytest.raises(sc.SymcatError, match="True or False"):
        sc.verify(x, x, strict="no")


def test_zero_to_the_power_zero_is_one():
    power = P(x**p, x, p)
    witness = sc.verify(power, P(when(Eq(x, 0), 0, x**p), x, p)).counterexample
    assert (witness.point, witness.lhs) == ({x: 0, p: 0}, 1)
    guarded = P(d * when(Eq(x, 0), 0, p * x ** (p - 1)), x, d)
    witness = sc.verify(RD(x**p), guarded).counterexample
    assert (witness.point[x], witness.point[p], witness.lhs) == (0, 1, witness.point[d])


def test_the_first_line_says_that_a_side_is_undefined_on_a_region():
    region = "side is undefined on a whole region where the other is defined"
    assert f"the right {region}" in repr(sc.verify(log(x**2), 2 * log(x)))
    assert f"the left {region}" in repr(sc.verify(2 * log(x), log(x**2)))
    assert region not in repr(sc.verify((x**2 - 1) / (x - 1), x + 1))
    weight = sp.Function("alpha")(m + n)
    assert region not in repr(sc.verify(P(x), P(x * weight) >> P(x / weight)))


@pytest.mark.parametrize(("size", "budget"), [(20, None), (784, None), (3, 2_000)])
def test_the_region_is_named_at_any_size_and_budget(size, budget):
    logs = (nn.activation(f, R(10)) for f in (lambda t: log(t**2), lambda t: 2 * log(t)))
    verdict = sc.verify(*(nn.dense(size, 10) >> last for last in logs), budget=budget)
    assert "but the right side is undefined on a whole region" in repr(verdict)


def test_a_region_that_is_neither_seen_nor_ruled_out_is_named():
    rare = P(0.9999 + sp.sin(x) * sp.sin(y) * sp.sin(z), x, y, z)
    verdict = sc.verify(rare >> P(log(x**2)), rare >> P(2 * log(x)))
    assert "right side may be undefined" in repr(verdict)
    assert "undefined" not in repr(sc.verify(log(x**3), 3 * log(x)))
    assert "undefined" not in repr(sc.verify(P(sqrt(x)), P([x, sqrt(x)]) >> P(x / y, x, y)))


relu, root = nn.activation(nn.relu), nn.activation(sqrt)
norm = sqrt(Sum(Max(v[j], 0) ** 2, COLUMNS))
quadratic = sc.GradientDescent(p, losses.quadratic)
BEHIND_AN_INACTIVE_BRANCH = {
    "a root's slope, unmasked": lambda: (RD(relu >> root), P(d / (2 * sqrt(Abs(x))), x, d)),
    "a root's slope, NaN": lambda: (RD(relu >> root), P(d / (2 * sqrt(x)), x, d)),
    "a norm": lambda: (RD(norm, v), P(vector(d * Max(v[i], 0) / norm), v, d)),
    "a norm of fixed size": lambda: [
        side.subs({n: 784}) for side in (RD(norm, v), P(vector(d * Max(v[i], 0) / norm), v, d))
    ],
    "a clamp before acos": lambda: (
        RD(P(Min(Max(x, -1), 1)) >> P(sp.acos(x))),
        P(-d / sqrt(1 - x**2), x, d),
    ),
    "a learner's I": lambda: (
        quadratic(relu >> root),
        sc.Learner(
            sqrt(Abs(x)), [], [when(x > 0, x - (sqrt(x) - y) / (2 * sqrt(x)), x)], [], [x], [y]
        ),
    ),
    "a real power": lambda: (
        RD(relu >> P(x**p)),
        P(when(x > 0, d * p * x ** (p - 1), d * when(p < 1, 1)), x, d),
    ),
}


@pytest.mark.parametrize("name", BEHIND_AN_INACTIVE_BRANCH)
def test_what_only_an_inactive_branch_needs_hides_no_difference(name):
    """In each, the left side has a value on a region where one of its equations has none."""
    assert sc.verify(*BEHIND_AN_INACTIVE_BRANCH[name](), strict=True).status == "refuted"


@pytest.mark.parametrize("power", [1, sp.S.Half])
def test_no_witness_lies_where_the_differentiated_map_is_undefined(power):
    """With every entry masked the map is 0/0, though all that its gradient reads is inactive."""
    kept = sc.array(when(w[i] > 0, exp(v[i])), ROWS, name="e")
    total = Sum(kept[j], COLUMNS)
    through = power * kept[i] * Sum(g[j] * kept[j], COLUMNS) / total
    by_hand = P(vector((g[i] * kept[i] - through) / total**power), v, g)
    assert sc.verify(RD(vector(kept[i] / total**power), v), by_hand, strict=True)


@pytest.mark.parametrize(
    "sides",
    [
        lambda: (RD(log(x)), P(when(x > 0, d / x), x, d)),
        lambda: (RD(log(Max(x, 0))), P(d / Max(x, 0), x, d)),
        lambda: (RD(RD(log(x))), P([-d * y / x**2, y / Abs(x)], x, d, y)),
        lambda: (RD(Abs(x) ** p).subs({p: -1}), P(-d * sp.sign(x) / x**2, x, d)),
    ],
)
def test_a_derivative_is_not_refuted_beyond_its_maps_domain(sides):
    assert sc.verify(*sides(), strict=True, budget=200_000).status != "refuted"


def test_a_derivative_is_refuted_within_it():
    witness = sc.verify(RD(log(-x)), P(d / x**2, x, d)).counterexample
    assert witness.point[x] < 0


def test_the_first_line_says_that_such_a_region_is_not_covered():
    verdict = sc.verify(RD(relu >> root), P(when(x > 0, d / (2 * sqrt(x))), x, d))
    assert verdict
    assert "whole region" in repr(verdict)
    for f in (relu >> root, P(sqrt(x - Min(x, 0)))):
        assert "whole region where a root is 0" in repr(sc.verify(RD(f), RD(f)))
    naive = P(d / (2 * sqrt(x)), x, d)
    assert "a root is 0" in repr(sc.verify(RD(sqrt((x + Abs(x)) / 2)), naive, strict=True))
    assert "region" not in repr(sc.verify(RD(root), RD(root)))


def test_a_components_domain_hides_no_difference_in_another():
    def learner(value, request):
        return sc.Learner(value, [p - sqrt(x)], [request], [p], [x], [y])

    assert sc.verify(learner(Abs(x), x), learner(x, x)).counterexample.component == "I[0]"
    assert sc.verify(learner(x, Abs(x)), learner(x, x)).counterexample.component == "r[0]"
    # A request means nothing where there is no output.
    assert sc.verify(learner(log(x), Abs(x)), learner(log(x), x))


def test_the_first_line_says_what_was_compared():
    assert repr(sc.verify([], [])) == "proved, with nothing to compare"
    assert "two laws go in a list" in repr(sc.verify(((x, y), (x, y))))
    assert not sc.claim("both", each=True)(lambda: ((x, y), (x, y))).check()


def test_the_first_line_names_a_single_component():
    one, other = (sc.Learner(p * x, u, r, [p], [x], [y]) for u, r in ((p, x), (p + 1, 0)))
    assert repr(sc.verify(one, other, only="I")) == "proved, on I alone"


def everywhere(expr):
    """Both sides are the same, so only their domain is in question."""
    return sc.verify(expr, expr)


@pytest.mark.parametrize(
    "expr",
    [
        Sum(sqrt(v[i] - v[0]) + sqrt(v[0] - v[i]), ROWS),
        Sum(log(-(v[i] ** 2)), (i, 1, n - 1)),
        x * sqrt(1 - n),
        v[2 * n - 2],
        sc.array(x, (i, 0, 1 - n)),
        Sum(log(v[i] - v[j]) + log(v[j] - v[i]), (j, 0, i - 1), ROWS),
    ],
)
def test_conditions_that_hold_only_at_size_one_prove_nothing(expr):
    assert everywhere(expr).reason.endswith("defined for n above 1")


@pytest.mark.parametrize(
    ("expr", "unmet"),
    [
        (x / (n - 1), "n = 1"),
        (x * log(50 - n), "n = 52"),
        (Sum(log(10 - i), ROWS), "n = 12"),
        (sc.array(x, (i, 0, 3 - n)), "n = 5"),
        (Sum(log(-(v[i] ** 2)), (i, 2, n - 1)), "n = 3; n = 4"),
        (Sum(log(-(v[i] ** 2)), (i, 500, n - 1)), "n = 502"),
        (when(n > 90, log(-(x**2))), "n = 93"),
        (when(Eq(m, n), x, log(-(x**2))), "m = 1, n = 2; m = 3, n = 2"),
    ],
)
def test_a_scope_is_narrowed_where_no_point_is_found(expr, unmet):
    assert everywhere(expr).scope.endswith(f"can be met (no point was found at {unmet})")


@pytest.mark.parametrize(
    "expr",
    [
        1 / Sum(exp(v[i]), ROWS),
        vector(log(Sum(when(j <= i, exp(v[j])), COLUMNS))),
        1 / sqrt(Sum(v[i] ** 2, ROWS) / n + 1e-5),
        x / (1 - sp.Rational(9, 10) ** n),
        log(nn.sigmoid(x)) + log(1 - nn.sigmoid(x)),
    ],
)
def test_a_condition_that_always_holds_is_left_out(expr):
    assert repr(everywhere(expr)) in ("proved", "proved for all n")


def test_adam_has_no_conditions():
    L = sc.GradientDescent(p, losses.quadratic, optimiser=optimisers.adam())
    verdict = sc.verify(laws.composition(L, nn.dense(m, n, sp.tanh), nn.dense(n, T)))
    assert verdict.conditions == ()
    assert repr(verdict).endswith("an optimiser's counts and sums of squares are at least 0")


@pytest.mark.parametrize(
    ("expr", "words"),
    [
        (log(x) + sqrt(x) + 1 / x, "x is greater than 0"),
        (x**p * log(x), "x is greater than 0"),
        (sp.Piecewise((x, x > 0)), "x is greater than 0"),
        (1 / (x * (1 - x)), "x differs from 0 and 1"),
        (when(y > 0, 0, log(x)), "x is greater than 0 wherever y is at most 0"),
        (Sum(log(v[i]), ROWS) + Sum(1 / v[j], COLUMNS), "every v[i] is greater than 0"),
    ],
)
def test_each_condition_is_said_once(expr, words):
    assert repr(everywhere(expr)).split("where ", 1)[1] == words


def test_a_witness_has_the_users_names_and_decimals():
    layer = nn.activation(sp.tanh, R(n))
    verdict = sc.verify(RD(layer), P(vector(g[i] * (1 - sp.tanh(v[i]))), v, g))
    assert repr(verdict) == (
        "refuted: at n = 1, v[0] = 1, g[0] = 1: the gradient in v[0] is 1 - tanh(1)**2 "
        "(about 0.419974) on the left and 1 - tanh(1) (about 0.238406) on the right"
    )


def test_a_witness_avoids_zeros_and_ties_where_it_can():
    point = sc.verify(Para(sp.Max(x, y) + z, inputs=[x, y, z]), P(1, x, y, z)).counterexample.point
    assert 0 not in point.values()
    assert point[x] != point[y]
