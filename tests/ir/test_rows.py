"""What each primitive's row says, against mpmath's functions."""

import itertools
from fractions import Fraction

import mpmath
import pytest
from prover.trusted.handmade import integer, point, problem_for, x, y

from symcat.ir import terms as t
from symcat.ir.budget import Budget
from symcat.ir.primitives import PRIMITIVES
from symcat.prover.trusted.exact import numbers
from symcat.prover.trusted.exact.evaluation import Evaluation

NAMES = "exp log tanh sinh cosh asinh atanh sin cos tan asin atan erf expm1 log1p"
UNARY = {name: getattr(mpmath, name) for name in NAMES.split()}
UNARY |= {"logistic": mpmath.sigmoid, "softplus": lambda u: mpmath.log1p(mpmath.exp(u)), "abs": abs}
BINARY = {"pow": mpmath.power, "ipow": mpmath.power, "max": max, "min": min}
BINARY |= {"atan2": mpmath.atan2, "logaddexp": lambda u, v: mpmath.log(mpmath.e**u + mpmath.e**v)}
FUNCTIONS = UNARY | BINARY
SAMPLES = [Fraction(text) for text in ("-2", "-3/2", "-1", "-1/4", "0", "1/2", "1", "5/4", "3")]
k = integer("k")


def real(name, *at):
    """The function's value, or None if that is not a real number."""
    if (name == "pow" and at[0] < 0) or (name == "atan2" and not any(at)):
        return None
    try:
        value = FUNCTIONS[name](*map(float, at))
    except ZeroDivisionError:
        return None
    return float(value) if mpmath.im(value) == 0 and mpmath.isfinite(value) else None


def cases(name):
    """Each sample, the arguments that stand for it, and an evaluation of those."""
    for at in itertools.product(SAMPLES, repeat=1 if name in UNARY else 2):
        draw = dict(zip((x.var, y.var), at, strict=False))
        where = point({k: int(at[-1])}, lambda var, _, draw=draw: draw[var])
        evaluation = Evaluation(problem_for(x, y).program, where, Budget(10_000))
        if name != "ipow":
            yield at, (x, y)[: len(at)], evaluation
        elif at[1].denominator == 1:
            yield from ((at, (x, n), evaluation) for n in (t.count(k), t.number(at[1])))


def value(term, evaluation):
    try:
        return numbers.approximately(evaluation.term(term, evaluation.at(())))
    except numbers.NoValue:
        return None


def test_every_primitive_has_an_oracle():
    assert set(PRIMITIVES) == {*FUNCTIONS, "pi"}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_domain_meaning_and_sign(name):
    row = PRIMITIVES[name]
    for at, arguments, evaluation in cases(name):
        expected = real(name, *at)
        domain = row.domain(*arguments) if row.domain else ()
        assert all(evaluation.holds(c, evaluation.at(())) for c in domain) == (expected is not None)
        if row.meaning:
            assert value(row.expanded(*arguments), evaluation) == pytest.approx(expected)
        if expected is not None and callable(row.llvm):
            assert value(row.llvm(*arguments), evaluation) == pytest.approx(expected)
        if expected is not None:
            signs = (frozenset({int(mpmath.sign(float(u)))}) for u in at)
            assert mpmath.sign(expected) in row.signs(*signs)


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if PRIMITIVES[name].slopes])
def test_slopes(name):
    for at, arguments, evaluation in cases(name):
        slopes = PRIMITIVES[name].slopes(t.apply(name, *arguments), *arguments)
        for position, slope in enumerate(slopes):
            step = [1e-6 * (other == position) for other in range(len(at))]
            ends = [
                real(name, *(u + s * h for u, h in zip(at, step, strict=True))) for s in (1, -1)
            ]
            found = value(slope, evaluation)
            if name == "ipow" and position:
                assert found == 0  # an integer does not vary
            elif real(name, *at) is None:
                assert found is None
            elif name == "atan2" and at[0] == 0 > at[1] and not position:
                assert found == float(1 / at[1])  # the angle jumps, with this slope on both sides
            elif None not in ends and (name, at[0]) != ("pow", 0):  # log(0) leaves that slope out
                assert found == pytest.approx((ends[0] - ends[1]) / 2e-6, rel=1e-5, abs=1e-8)


@pytest.mark.parametrize(
    ("name", "arguments", "signs"),
    [
        ("pow", [{1}, {-1, 0, 1}], {1}),
        ("pow", [{0, 1}, {1}], {0, 1}),
        ("max", [{-1, 0, 1}, {0}], {0, 1}),
        ("min", [{-1, 0, 1}, {0}], {-1, 0}),
        ("abs", [{-1, 1}], {1}),
    ],
)
def test_signs_are_as_narrow_as_they_can_be(name, arguments, signs):
    assert PRIMITIVES[name].signs(*map(frozenset, arguments)) == signs


@pytest.mark.parametrize("name", ["max", "min"])
def test_a_tie_goes_to_the_first_argument(name):
    branch = PRIMITIVES[name].expanded(x, y)
    assert (branch.condition.relation, branch.otherwise) == (">", x)
