"""Verdicts on expressions. An independent evaluator confirms each witness."""

import pytest
import sympy as sp
from prover import judge
from sympy import Abs, KroneckerDelta, Max, Min, Piecewise, Sum, cos, exp, log, sin, sqrt, tanh

import symcat as sc
from symcat import Para

m, n = sc.sizes("m n")
i, j, k = sp.symbols("i j k", integer=True)
x, y, z, g = sp.symbols("x y z g")
a, w = (sp.IndexedBase(name, shape=(n,)) for name in "aw")
d, M = sp.IndexedBase("d", shape=(2 * n + m,)), sp.IndexedBase("M", shape=(n, m))
sigma, s = sp.Function("sigma"), sc.nn.sigmoid


class Equation(judge.Equation):
    SYMBOLS = (a, w, d, M, x, y, z, g)
    INTEGERS = ("m", "n", "j")


def S(body, index=i, last=n - 1, first=0):
    return Sum(body, (index, first, last))


def when(condition, value, otherwise=0):
    return Piecewise((value, condition), (otherwise, True))


TRUE = {
    "a delta picks": (KroneckerDelta(i, j) * a[i], KroneckerDelta(i, j) * a[j]),
    "bound names": (S(a[i]), S(a[j], j)),
    "order of sums": (S(S(M[i, j], j, m - 1)), S(S(M[i, j]), j, m - 1)),
    "distribution": (S(S(a[i] * w[j]), j), S(a[j], j) * S(w[i])),
    "constant summand": (S(a[i] + x), S(a[i]) + n * x),
    "Gauss": (S(i), n * (n - 1) / 2),
    "reversal": (S(a[i]), S(a[n - 1 - i])),
    "last term": (S(a[i]), S(a[i], last=n - 2) + a[n - 1]),
    "split range": (S(d[i], last=n + m - 1), S(d[i]) + S(d[n + j], j, m - 1)),
    "triangle": (S(w[j] * S(a[i], last=j), j), S(a[i] * S(w[j], j, first=i))),
    "divisibility": (S(when(sp.Eq(sp.Mod(i, 2), 0), d[i]), last=2 * n - 1), S(d[2 * i])),
    "off the diagonal": (
        S(S((1 - KroneckerDelta(i, j)) * a[i] * w[j], j)),
        S(a[i]) * S(w[i]) - S(a[i] * w[i]),
    ),
    "softmax sums to one": (S(exp(a[i]) / S(exp(a[j]), j)), 1),
    "softmax ignores a shift": (exp(a[0] + x) / S(exp(a[i] + x)), exp(a[0]) / S(exp(a[i]))),
    "partial fractions": (S(1 / (a[i] * (1 - a[i]))), S(1 / a[i]) + S(1 / (1 - a[i]))),
    "positive and negative parts": (S(Max(a[i], 0)) - S(Max(-a[i], 0)), S(a[i])),
    "a fixed size written out": (S(d[i] * x, last=2), x * (d[0] + d[1] + d[2])),
    "limits with Max and Min": (
        S(S(a[j] * d[i], j, Min(i, n - 1), Max(0, i - m + 1)), last=n + m - 2),
        S(S(a[j] * d[j + i], last=m - 1), j),
    ),
    "a circular shift": (S(a[sp.Mod(i + 1, n)]), S(a[i])),
    "a log-likelihood": (S(log(a[i] * w[i])), log(a[0] * w[0]) + S(log(a[i]) + log(w[i]), first=1)),
    "integer powers": ((x * y) ** (m + n), x**m * y**m * (x * y) ** n),
    "a steep logistic": (s(1.702 * x), (1 + tanh(0.851 * x)) / 2),
    "tanh": (tanh(x), 2 / (1 + exp(-2 * x)) - 1),
    "logistic slope": (s(x).diff(x), s(x) * (1 - s(x))),
    "softplus": (log(1 + exp(x)), x + log(1 + exp(-x))),
    "floats": (0.1 * x + 0.2 * x, 0.3 * x),
    "Pythagoras": (sin(x) ** 2 + cos(x) ** 2, 1),
    "double angle": (sin(2 * x), 2 * sin(x) * cos(x)),
    "max and min": (Max(x, y) + Min(x, y), x + y),
    "max of three": (Max(x, y, z), Piecewise((x, (x >= y) & (x >= z)), (y, y >= z), (z, True))),
    "absolute values": (Abs(x * y), Abs(x) * Abs(y)),
    "root of a square": (sqrt(x**2), Abs(x)),
    "arguments are normalised": (sigma((x + 1) ** 2), sigma(x**2 + 2 * x + 1)),
}
FALSE = {
    "absolute value": (Abs(x), x),
    "root of a square": (sqrt(x**2), x),
    "log of a square": (log(x**2), 2 * log(Abs(x)) + when(x < 0, 1)),
    "only at size 1": (S(a[i]) ** 2, S(a[i] ** 2)),
    "not at size 1": (S(1, last=n - 3), n - 2),
    "only at equal sizes": (S(x), S(x, last=m - 1)),
    "one large size": (when(sp.Eq(n, 17), 1), 0),
    "an empty softmax": (S(exp(a[i]) / S(exp(a[j]), j, n - 2), last=n - 2), 1),
    "an inactive denominator": (x * when(x > 0, 1 / Max(x, 0)), 1),
    "a tie": (when(x >= y, 1), when(x > y, 1)),
    "a point that a branch names": (when(sp.Eq(3 * x + y, sp.Rational(71, 13)), 1), 0),
    "a narrow interval": (when((x > 1000) & (x < 1000 + sp.Rational(1, 1000)), 1), 0),
    "a tiny difference": (exp(x), exp(x) * (1 + sp.Rational(1, 10**30))),
    "a hidden sign": (sqrt(x**2 * y), x * sqrt(y)),
    "an opaque function": (sigma(x + y), sigma(x) + sigma(y)),
    "an odd entry": (S(KroneckerDelta(2 * i, j) * a[i]), S(KroneckerDelta(i, j) * a[i])),
    "a power of a negative product": ((-x * y) ** n, (x * y) ** n),
    "an integer power": (Abs(x) ** n, x**n),
}


@pytest.mark.parametrize("name", TRUE)
def test_true(name):
    assert sc.verify(*TRUE[name]).status == "proved"


@pytest.mark.parametrize("name", FALSE)
def test_false(name):
    lhs, rhs = map(sp.sympify, FALSE[name])
    verdict = sc.verify(lhs, rhs)
    assert verdict.status == "refuted"
    assert not verdict
    assert Equation(lhs, rhs).objection(verdict) is None


def test_the_witness_is_plain():
    witness = sc.verify(Abs(x), x).counterexample
    assert (witness.point, witness.lhs, witness.rhs) == ({x: -1}, 1, -1)
    assert sc.verify(*FALSE["only at size 1"]).counterexample.point[n] == 2


def test_irrational_values_are_exact():
    witness = sc.verify(exp(x), 1 + x).counterexample
    assert witness.lhs == exp(witness.point[x])
    assert witness.evaluate(sin(x)) == sin(witness.point[x])


def test_a_branch_under_a_sum_keeps_its_index():
    two = sp.IndexedBase("a", shape=(2,))
    total = Para(1 + S(when(two[i] > 0, two[i]), last=1), inputs=[two])
    assert total.I[0].doit().subs({two[0]: 2, two[1]: -5}) == 3
    assert sc.verify(total, Para(1 + Max(two[0], 0) + Max(two[1], 0), inputs=[two]))


@pytest.mark.parametrize(
    ("first", "second", "result", "inside", "outside"),
    [
        (sp.atanh(g), tanh(x), g, [sp.S.Half], [1, -2]),
        (log(1 + g), exp(x), 1 + g, [0, 5], [-1, -2]),
        ([g * (1 - g), g * (1 - g)], x / y, 1, [2], [0, 1]),
    ],
)
def test_a_domain_survives_cancelling(first, second, result, inside, outside):
    composite = Para(first, inputs=[g]) >> Para(second, inputs=sorted(second.free_symbols, key=str))
    verdict = sc.verify(composite, Para(result, inputs=[g]))
    assert verdict.status == "proved"
    for point in inside + outside:
        assert all(c.subs(g, point) for c in verdict.conditions) == (point in inside)
    assert {condition.side for condition in verdict.domain} == {"left"}


def test_a_condition_under_a_branch_says_so():
    (condition,) = sc.verify(when(x > 0, 1 / y), when(x > 0, 2 / (2 * y + x - Abs(x)))).conditions[
        :1
    ]
    assert [bool(condition.subs({x: u, y: 0})) for u in (-1, 1)] == [True, False]


def test_conditions_that_always_hold_are_left_out():
    assert (
        sc.verify(
            when(x > 0, 1 / x) + 1 / (1 + y**2), 1 / (y**2 + 1) + when(x > 0, 1 / x)
        ).conditions
        == ()
    )


@pytest.mark.parametrize(
    ("lhs", "rhs"), [(sqrt(x) * sqrt(-x), x), (log(x) + log(-x), 0), (sqrt(-(x**2)), 0)]
)
def test_an_empty_or_thin_domain_proves_nothing(lhs, rhs):
    verdict = sc.verify(lhs, rhs)
    assert verdict.status == "unknown"
    assert verdict.reason


def test_agreement_at_samples_does_not_prove():
    assert sc.verify(sp.atan(x) + sp.atan(1 / x), sp.sign(x) * sp.pi / 2).status == "unknown"


def test_declared_signs_are_honoured_and_listed():
    p = sp.Symbol("p", positive=True)
    verdict = sc.verify(Max(p * x, 0), p * Max(x, 0))
    assert verdict.status == "proved"
    assert verdict.conditions == ()
    assert [str(assumption) for assumption in verdict.assumptions] == ["p > 0"]
    assert sc.verify(Max(y * x, 0), y * Max(x, 0)).status == "refuted"
    assert sc.verify(p, p**2).counterexample.point[p] > 0


def test_arrays_need_no_shape_in_expressions():
    b = sp.IndexedBase("b")
    assert sc.verify(S(2 * b[i]), 2 * S(b[j], j))
    assert sc.verify(S(b[i]), b[0]).counterexample.point[n] == 2


def test_the_differing_entry_of_an_array_is_named():
    lhs, rhs = sc.array(a[i], (i, 0, n - 1)), sc.array(a[0], (i, 0, n - 1))
    witness = sc.verify(lhs, rhs).counterexample
    assert witness.component == "value[1]"
    assert (witness.lhs, witness.rhs) == (witness.point[a[1]], witness.point[a[0]])


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("kind", [list, tuple])
def test_equations_in_a_list_are_laws_however_many_there_are(kind, count):
    equations = [sp.Eq(x * (x + 1), x**2 + x), sp.Eq(x**2, x), sp.Eq(x**3, x)]
    parts = sc.verify(kind(equations[:count])).parts
    assert [part.status for part in parts] == ["proved", "refuted", "refuted"][:count]


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        ((x, a), {}, "one shape"),
        ((x,), {}, "Nothing to verify"),
        ((x == 2 * x,), {}, r"write \(lhs, rhs\)"),
        (([],), {}, "Nothing to verify"),
        (("x", x), {}, "never evaluated"),
        ((x, x), {"only": "U"}, "apply to morphisms"),
        ((x, x), {"timeout": -1}, "positive number"),
        ((x, Para(x, inputs=[x])), {}, "Cannot compare"),
        ((x, sp.Symbol("x", real=True)), {}, "both named x"),
    ],
)
def test_bad_input(arguments, options, cause):
    with pytest.raises(sc.SymcatError, match=cause):
        sc.verify(*arguments, **options)
