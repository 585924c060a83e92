"""Accuracy, limits and the propagation of what is not finite."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest
from compiler.plain_python import evaluate
from compiler.random_programs import array

from symcat.compiler.llvm import function
from symcat.compiler.llvm.machine import host
from symcat.ir import terms as t
from symcat.ir.index import Index, axis, fresh
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.program import Equation, Program

pytestmark = pytest.mark.parametrize("dtype", ["float32", "float64"])
INF, NAN = np.inf, np.nan


def entrywise(formula, dtype, *columns):
    inputs = [array("x", len(column)) for column in columns]
    step = Equation(array("y", len(columns[0])), formula(*map(t.own_entry, inputs)))
    compiled = function(Program(tuple(inputs), (step,), (step.var,)), dtype)
    return compiled(*(np.array(column, dtype) for column in columns))[0]


def primitive(name, dtype, *columns):
    return entrywise(lambda *xs: t.apply(name, *xs), dtype, *columns)


EXACT = {
    "erf": mpmath.erf,
    "exp": mpmath.exp,
    "log": mpmath.log,
    "tanh": mpmath.tanh,
    "logistic": lambda x: 1 / (1 + mpmath.exp(-x)),
    "softplus": lambda x: mpmath.log1p(mpmath.exp(x)),
}


@pytest.mark.parametrize("name", EXACT)
def test_polynomials_are_within_four_units(name, dtype):
    random, info = np.random.default_rng(0), np.finfo(dtype)
    least, most = np.log(float(info.tiny)) + 0.01, np.log(float(info.max)) - 0.01
    wide = np.r_[least, most, random.uniform(least, most, 400)]
    x = np.r_[
        wide, random.normal(0, 2, 400), np.geomspace(1e-30, 1, 100), -np.geomspace(1e-9, 1, 50)
    ]
    x = (np.exp(x) if name == "log" else x).astype(dtype)
    with mpmath.workprec(90):
        exact = [EXACT[name](mpmath.mpf(float(value))) for value in x]
        errors = [abs(float(y) - e) for y, e in zip(primitive(name, dtype, x), exact, strict=True)]
        assert all(
            error <= 4 * float(info.eps) * abs(e) for error, e in zip(errors, exact, strict=True)
        )


@pytest.mark.parametrize(
    ("name", "limits"),
    [
        ("exp", {-INF: 0, -1e30: 0, -800: 0, 0: 1, 800: INF, 1e30: INF, INF: INF}),
        ("erf", {-INF: -1, -7: -1, 0: 0, 7: 1, 1e30: 1, INF: 1}),
        ("log", {-INF: NAN, -1: NAN, 0: -INF, 1: 0, INF: INF}),
        ("tanh", {-INF: -1, -800: -1, 0: 0, 50: 1, 1e30: 1, INF: 1}),
        ("logistic", {-INF: 0, -1e30: 0, -800: 0, 0: 0.5, 90: 1, INF: 1}),
        ("softplus", {-INF: 0, -800: 0, 800: 800, INF: INF}),
        ("abs", {-INF: INF, -2: 2, 0: 0}),
    ],
)
def test_limits(name, limits, dtype):
    np.testing.assert_array_equal(primitive(name, dtype, [*limits, NAN]), [*limits.values(), NAN])


@pytest.mark.parametrize("sizes", [(), (11,)])
def test_every_primitive_and_power(sizes, dtype):
    x = array("x", *sizes)
    u = t.own_entry(x)
    arguments = {"pi": (), "ipow": (-u, t.count(axis(0) - 3 if sizes else Index.of(3)))}
    arguments |= dict.fromkeys(["pow", "max", "min", "atan2", "logaddexp"], (u, 1 - u))
    bodies = [t.apply(name, *arguments.get(name, (u,))) for name in PRIMITIVES]
    bodies += [u ** Fraction(p, q) for p in (-7, -1, 0, 1, 2, 5) for q in (1, 2, 3)]
    steps = tuple(Equation(array("y", *sizes), body) for body in bodies)
    program = Program((x,), steps, tuple(step.var for step in steps))
    given = np.array(np.random.default_rng(0).uniform(0.1, 0.9, sizes), dtype)
    actual, expected = function(program, dtype)(given), evaluate(program, given)
    np.testing.assert_allclose(actual, expected, rtol=16 * np.finfo(dtype).eps)


def test_extremes_keep_nan(dtype):
    x, y = [NAN, 1, NAN, -INF], [1, NAN, NAN, INF]
    np.testing.assert_array_equal(primitive("max", dtype, x, y), [NAN, NAN, NAN, INF])
    np.testing.assert_array_equal(primitive("min", dtype, x, y), [NAN, NAN, NAN, -INF])


@pytest.mark.parametrize("kind", [t.Monoid.SUM, t.Monoid.MAX])
def test_reductions_keep_nan_wherever_it_is(kind, dtype):
    x, k = array("x", 37), fresh()
    step = Equation(array("y"), t.reduced(kind, k, x.shape[0], t.entry(x, Index.of(k))))
    compiled = function(Program((x,), (step,), (step.var,)), dtype)
    for row in np.eye(37, dtype=bool):
        assert np.isnan(compiled(np.where(row, NAN, -1).astype(dtype))[0])
    assert compiled(np.full(37, -1, dtype))[0] == (-1 if kind is t.Monoid.MAX else -37)


def test_an_inactive_branch_gives_exactly_zero(dtype):
    def formula(x):
        return t.select(t.Compare(">", x, t.ZERO), x ** Fraction(-1, 2)) + 1

    assert entrywise(formula, dtype, [0, -1, 4]).tolist() == [1, 1, 1.5]


def test_a_factor_stays_under_its_guard(dtype):
    x, c, k = array("x", 4), array("c"), fresh()
    body = t.select(t.nonnegative(axis(0) - Index.of(k) - 1), t.entry(c) * t.entry(x, Index.of(k)))
    step = Equation(array("y", 3), t.summed(k, x.shape[0], body))
    compiled = function(Program((x, c), (step,), (step.var,)), dtype)
    assert compiled(np.ones(4, dtype), np.array(INF, dtype))[0].tolist() == [0, INF, INF]


def test_a_number_too_large_is_infinite(dtype):
    assert entrywise(lambda x: x * 10**400, dtype, [1, -1]).tolist() == [INF, -INF]


def test_denormals_are_flushed_only_inside(dtype):
    tiny = np.finfo(dtype).tiny
    flushes = host(dtype).architecture in ("x86_64", "aarch64")
    assert (entrywise(lambda x: x / 4, dtype, [tiny])[0] == 0) == flushes
    assert tiny / 4 * 4 == tiny
