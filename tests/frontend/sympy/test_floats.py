"""A float is what its user meant, and a gap that rounding explains refutes nothing."""

import math
import random

import numpy as np
import pytest
import sympy as sp
from prover.notation import RD, P, d, when, x, y
from sympy import Rational, exp, pi, sqrt

import symcat as sc
from symcat.frontend.sympy.floats import reading


@pytest.mark.parametrize(
    ("value", "meant"),
    [
        (0.0, 0),
        (0.1 + 0.2, Rational(3, 10)),
        (1 / 3, Rational(1, 3)),
        (-1e-8, Rational(-1, 10**8)),
        (2.0**60, 2**60),
        (2.0**-40, Rational(1, 2**40)),
        (1 - 0.9999, Rational(1, 10**4)),
        (1 - 0.9**10, 1 - Rational(9, 10) ** 10),
        (3 * 0.044715, Rational(134145, 10**6)),
        (0.7978845608, Rational(7978845608, 10**10)),
        (math.sqrt(2 / math.pi), sqrt(2 / pi)),
        (1 / math.sqrt(2 * math.pi), 1 / sqrt(2 * pi)),
        (-(2**-0.5), -1 / sqrt(2)),
        (2 / math.sqrt(math.pi), 2 / sqrt(pi)),
        (np.float32(0.1), Rational(1, 10)),
        (np.float32(1 / 3), Rational(1, 3)),
        (np.float16(65504), 65504),
        (np.float16(0.997), Rational(997, 1000)),
    ],
    ids=str,
)
def test_readings(value, meant):
    assert reading(sp.sympify(value)).value == meant


def test_a_short_decimal_is_itself_and_any_float_stays_near():
    draw = random.Random(0)
    for _ in range(100):
        text = f"{draw.randrange(10 ** draw.randint(1, 12))}e{draw.randint(-30, 10)}"
        assert reading(sp.Float(float(text))).value == Rational(text)
        value = draw.lognormvariate(0, 1)
        assert float(reading(sp.Float(value)).value) == pytest.approx(value, rel=2e-15)


def gelu(root):
    return 0.5 * x * (1 + sp.tanh(root * (x + 0.044715 * x**3)))


@pytest.mark.parametrize("root", [0.7978845608, math.sqrt(2 / math.pi)])
def test_the_tanh_gelu_has_sympys_own_gradient(root):
    assert sc.verify(RD(gelu(root)), P(d * gelu(root).diff(x), x, d))


@pytest.mark.parametrize("shift", [-1e9, -1e4, 1e6])
def test_a_factor_that_sympy_took_out_of_exp_goes_back(shift):
    assert sc.verify(-exp(x + shift), -exp(x + int(shift)))
    assert sc.verify(exp(x + shift), exp(x + int(shift) + 1)).status == "refuted"
    compiled = sc.lambdify(P(exp(x - abs(shift))), dtype="float64")
    assert compiled.I((), 1.0) == 0


def test_a_verdict_says_how_constants_were_read():
    verdict = sc.verify(x * 2**-0.5 + (1 - 0.9999) * y, x / sqrt(2) + 0.0001 * y)
    assert verdict
    assert "0.7071067811865476 as sqrt(2)/2" in repr(verdict)
    assert "0.00009999999999998899 as 1/10000" in repr(verdict)
    assert repr(sc.verify(x * (1 + 1e-15), x)) == "proved, reading 1.000000000000001 as 1"
    assert repr(sc.verify(0.25 * x + 0.1 * y, x / 4 + y / 10)) == "proved"


def by_hand(triple):
    t = sp.tanh(0.79788456 * x * (1 + 0.044715 * x**2))
    slope = 0.5 * x * (1 - t**2) * (0.79788456 + triple * x**2) + 0.5 * (1 + t)
    return RD(0.5 * x * (1 + t)), P(d * slope, x, d)


CUBIC = (x + 0.1) * (x + 0.2) * (x - 0.3)
SCALE, ALPHA = 1.0507009873554805, 1.6732632423543772


@pytest.mark.parametrize(
    ("sides", "named"),
    [
        (lambda: by_hand(0.1070322243), "0.1070322243"),
        (lambda: (0.9 * x + 0.1 * y - x - 0.1 * (y - x), 0), "2.7755575615628914e-17"),
        (lambda: (CUBIC, CUBIC.expand()), "e-17"),
        (lambda: (math.cos(math.pi / 2) * x + y, y), "6.123233995736766e-17"),
        (lambda: (sp.Max(x, 1 + 1e-15), sp.Max(x, 1)), "1.000000000000001"),
        (lambda: (3.14159265 * x, pi * x), "3.14159265"),
        (lambda: (x / math.sqrt(3), x / sqrt(3)), "0.5773502691896258"),
        (lambda: (float(np.float32(0.1)) * x, x / 10), "0.10000000149011612"),
        (
            lambda: (
                RD(SCALE * when(x > 0, x, ALPHA * (exp(x) - 1))),
                P(d * when(x > 0, SCALE, SCALE * ALPHA * exp(x)), x, d),
            ),
            "1.6732632423543772",
        ),
    ],
)
def test_a_gap_that_rounding_explains_is_named(sides, named):
    verdict = sc.verify(*sides())
    assert verdict.status == "unknown"
    assert "rounding" in verdict.reason
    assert named in verdict.reason


@pytest.mark.parametrize(
    "sides",
    [
        lambda: by_hand(0.107),
        lambda: (0.333 * x, x / 3),
        lambda: (x * sp.sympify(np.float16(0.997)), x),
        lambda: (1.0000001 * x, x),
        lambda: (x + 1e-20, x),
        lambda: (1 / sqrt(x**2 + 1e-5), 1 / sqrt(x**2 + 1e-6)),
        lambda: (0.7978845608 * x + y / 10**30, 0.7978845608 * x),
    ],
)
def test_a_gap_that_it_does_not_explain_refutes(sides):
    assert sc.verify(*sides()).status == "refuted"


@pytest.mark.parametrize("top", [np.float32(1 - 1e-7), 1 - np.finfo(float).eps, 1 - 1e-15])
def test_a_guard_beside_one_is_kept(top):
    dtype = np.asarray(top).dtype.name
    for guarded, value in [
        (1 - sp.Min(x, top), 1 - top),
        (1 - when(x > top, top, x), 1 - top),
        ((2 - top) - x, (2 - top) - 1),
    ]:
        compiled = sc.lambdify(P(sp.log(guarded)), backend="numpy", dtype=dtype)
        assert compiled.I((), 1.0) == pytest.approx(np.log(value), rel=1e-6)
