"""The derivative rules are trusted by the prover, so SymPy's scalar `diff` checks each."""

import itertools
import random

import pytest
import sympy as sp
from sympy.codegen import cfunctions, numpy_nodes

import symcat as sc
from symcat import Para
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.terms import Apply, subterms

x, y = sp.symbols("x y", real=True)
i, j = sp.symbols("i j", integer=True)
NAMES = "exp log tanh sinh cosh asinh atanh sin cos tan asin acos atan erf erfc cot sech Abs"
SCALARS = [
    *(getattr(sp, name)(x * y) for name in NAMES.split()),
    sp.atan2(x, y - 1),
    cfunctions.expm1(x * y) + cfunctions.log1p(x * y),
    numpy_nodes.logaddexp(x, 2 * y),
    sp.acosh(2 + x * y),
    1 / (1 + sp.exp(-x * y)),
    sp.log(1 + sp.exp(x - y)),
    sp.pi * x**y,
    sp.sqrt(x) / y**3,
    sp.Max(x, y) * sp.Min(x, 2 * y),
    sp.Abs(x - y) ** 3,
    sp.Sum((x + y) ** i, (i, 0, 3)),
    sp.Piecewise((x * y, x > y), (x / y, True)),
]


def test_every_primitive_is_covered():
    programs = [Para(expr, inputs=[x, y]).program for expr in SCALARS]
    nodes = subterms(*(body for program in programs for body in program.definitions.values()))
    assert {node.function for node in nodes if isinstance(node, Apply)} == set(PRIMITIVES)


@pytest.mark.parametrize("expr", SCALARS, ids=str)
def test_scalar_rules(expr):
    f = Para(expr, inputs=[x, y])
    backward, forward = sc.reverse_derivative(f), sc.forward_derivative(f)
    for point in [(0.3, 0.7), (0.8, 0.1)]:
        at = dict(zip((x, y), point, strict=True))
        slopes = [float(expr.doit().diff(v).subs(at)) for v in (x, y)]
        pulled = [e.doit().subs(zip(backward.inputs, (*point, 2), strict=True)) for e in backward.I]
        pushed = forward.I[0].doit().subs(zip(forward.inputs, (*point, 3, 5), strict=True))
        assert list(map(float, pulled)) == pytest.approx([2 * slope for slope in slopes])
        assert float(pushed) == pytest.approx(3 * slopes[0] + 5 * slopes[1])


a, w = sp.IndexedBase("a", shape=(6,)), sp.IndexedBase("w", shape=(3,))
ARRAYS = {
    "convolution": (sp.Sum(w[i] * a[i + j], (i, 0, 2)), 4),
    "stride": (sp.Sum(w[i] * a[2 * j + i] ** 2, (i, 0, 2)), 2),
    "reversal": (a[5 - j] * a[j] * w[0], 6),
    "running sum": (sp.Sum(a[i] * w[1], (i, 0, j)), 6),
    "padding": (sp.Piecewise((a[j - 1] * w[2], j >= 1), (w[0], True)), 7),
    "upsampling": (w[sp.floor(j / 2)] * a[sp.Mod(j, 4)], 6),
    "softmax": (w[0] * sp.exp(a[j]) / sp.Sum(sp.exp(a[i]), (i, 0, 5)), 6),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_index_rules(name):
    entry, length = ARRAYS[name]
    derivative = sc.reverse_derivative(Para(sc.array(entry, (j, 0, length - 1)), inputs=[a, w]))
    seed = derivative.inputs[2]
    paired = sum(entry.subs(j, at).doit() * seed[at] for at in range(length))
    draw = random.Random(0)
    entries = [v[k] for v in derivative.inputs for k in range(v.shape[0])]
    point = {e: sp.Rational(draw.randint(-9, 9), 7) for e in entries}
    for (v, found), k in itertools.product(zip((a, w), derivative.I, strict=True), range(6)):
        if k < v.shape[0]:
            gap = (found[k].doit() - paired.diff(v[k])).xreplace(point)
            assert abs(gap.evalf()) < 1e-12
