"""A function is one row, and nothing is assumed that its row leaves out."""

import dataclasses
import importlib.util
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy as sp

import symcat as sc
from symcat import Para
from symcat.compiler import numpy as on_numpy
from symcat.errors import SymcatError
from symcat.ir import terms as t
from symcat.ir.builder import Builder
from symcat.ir.derivative import forward, reverse
from symcat.ir.index import Index, fresh
from symcat.ir.primitives import PRIMITIVES, Primitive
from symcat.ir.program import Equation, Program
from symcat.ir.signs import ANY
from symcat.ir.variables import Var

x, y, d = sp.symbols("x y d")
BACKENDS = ["numpy", "llvm"] + ["jax"] * bool(importlib.util.find_spec("jax"))


def at_zero(z, value, elsewhere):
    return t.select(t.Compare("==", z, t.ZERO), value, elsewhere)


SINC = Primitive(
    slopes=lambda v, z: (at_zero(z, t.ZERO, (t.apply("cos", z) - v) / z),),
    domain=None,
    parity="even",
    values={0: 1},
    sympy="sinc",
    arb="sinc",
    numpy="lambda x: np.sinc(x / np.pi)",
    llvm=lambda z: at_zero(z, t.ONE, t.apply("sin", z) / z),
    printed="sinc",
)


@pytest.fixture
def sinc(monkeypatch):
    monkeypatch.setitem(PRIMITIVES, "sinc", SINC)
    return lambda z: sp.sinc(z, evaluate=False)


def test_without_its_row_a_function_is_refused():
    with pytest.raises(SymcatError, match="sinc is not supported"):
        Para(sp.sinc(x), inputs=[x])


def test_a_new_even_function_is_proved_even_and_not_odd(sinc):
    assert sc.verify(sinc(x - y), sinc(y - x))
    assert sc.verify(sinc(x - y), -sinc(y - x)).status == "refuted"
    assert sc.verify(sinc((x + 1) ** 2 - x**2 - 2 * x - 1), 1)
    assert sc.verify(sinc(x), 0).counterexample.evaluate(sinc(sp.S.Zero)) == 1


def test_a_row_without_parity_or_values_proves_neither(sinc, monkeypatch):
    monkeypatch.setitem(PRIMITIVES, "sinc", dataclasses.replace(SINC, parity=None, values={}))
    assert not sc.verify(sinc(x - y), -sinc(y - x))
    assert sc.verify(sinc(x - y), sinc(y - x)).status == "unknown"
    assert sc.verify(sinc(sp.S.Zero), 0).status == "refuted"


def test_a_new_function_is_differentiated_and_printed(sinc, capsys):
    slope = sc.reverse_derivative(f := Para(sinc(x), inputs=[x]))
    assert sc.verify(slope, Para(d * (sp.cos(x) - sinc(x)) / x, inputs=[x, d]))
    assert sc.verify(slope, Para(d * sp.cos(x) / x, inputs=[x, d])).status == "refuted"
    assert (sp.sinc(x),) == f.I
    f.show()
    assert "sinc(x)" in capsys.readouterr().out


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_new_function_is_compiled(sinc, backend):
    f = Para(sinc(x), inputs=[x])
    value, slope = (sc.lambdify(g, backend, "float64") for g in (f, sc.reverse_derivative(f)))
    for z in (0.0, 0.5, -2.0):
        assert value.I((), z) == pytest.approx(float(mpmath.sinc(z)))
        assert slope.I((), (z, 1.0)) == pytest.approx(float(mpmath.diff(mpmath.sinc, z)))


def test_a_row_needs_a_meaning_or_every_spelling():
    with pytest.raises(ValueError, match="needs a meaning"):
        dataclasses.replace(SINC, arb=None)
    assert dataclasses.replace(SINC, arb=None, meaning=SINC.llvm).arb is None


UNARY = [name for name, row in PRIMITIVES.items() if row.sympy and name != "pi"]
UNARY = [name for name in UNARY if name not in ("pow", "ipow", "max", "min", "atan2")]


@pytest.mark.parametrize("name", UNARY)
def test_each_rows_facts_agree_with_sympy(name):
    row = PRIMITIVES[name]
    function, x = getattr(sp, row.sympy), Var("x")
    step = Equation(Var("y"), t.apply(name, t.entry(x)))
    compiled = on_numpy.function(Program((x,), (step,), (step.var,)), "float64")
    assert all(function(at) == value for at, value in row.values.items())
    for z in map(sp.Rational, ("1/3", "-3/4", "2", "-5")):
        if function(z).is_real:
            assert sp.sign(function(z)) in row.signs(frozenset({int(sp.sign(z))})) & ANY
            if row.parity:
                assert function(-z) == {"even": 1, "odd": -1}[row.parity] * function(z)
            assert compiled(np.array(float(z)))[0] == pytest.approx(float(function(z)))
        else:
            assert row.domain is not None


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_a_term_without_a_derivative_rule_is_refused(mode):
    builder, a, k = Builder(), Var("a", (Index.of(3),)), fresh()
    body = t.reduced(t.Monoid.MAX, k, a.shape[0], t.entry(a, Index.of(k))) * Fraction(2)
    top = builder.define("top", (), body)
    with pytest.raises(SymcatError, match="Cannot differentiate a max over a range"):
        if mode == "forward":
            forward(builder, {a: Var("v", a.shape)}, [top])
        else:
            reverse(builder, [(top, Var("d"))], [a])
