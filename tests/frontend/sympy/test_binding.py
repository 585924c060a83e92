"""`f.subs(values)` is the morphism typed with those values, in its value and in its domain."""

import random

import pytest
import sympy as sp
from formulas import PORTS, VALUES, Generator, c, draw, evaluated, n, q, x, y

import symcat as sc
from symcat import Para
from symcat import reverse_derivative as RD

i = sp.Symbol("i", integer=True)
f, z = sp.Function("f"), sp.Symbol("z")
POINTS = [sp.Rational(k, 2) for k in (-4, -1, 0, 1, 4)]


def graph(g):
    """A morphism's values as its first input varies, the others being 1."""
    ones = dict.fromkeys(g.inputs, 1)
    return [evaluated(g, {**ones, "n": 3, g.inputs[0]: at}) for at in POINTS]


def same(values, expected):
    return all(
        a == (None if b is None else pytest.approx(b))
        for a, b in zip(values, expected, strict=True)
    )


def test_random_formulas_bind_as_they_are_typed():
    compared = 0
    for seed in range(80):
        constant, size = random.Random(seed).choice(VALUES), 1 + seed % 3
        general, special = Generator(seed), Generator(seed, constant, size)
        try:
            before = Para(general.result(2).expr, inputs=PORTS)
            typed = Para(special.result(2).expr, inputs=[x, y, q, special.v, special.W])
        except (sc.SymcatError, TypeError):  # the latter is SymPy's, comparing what is not real
            continue
        bound = before.subs({c: constant, n: size})
        points = [draw(3 * seed + k, size) for k in range(3)]
        assert same(*([evaluated(g, point) for point in points] for g in (bound, typed))), seed
        compared += 1
    assert compared > 40


def test_a_bound_exponent_loses_the_domain_of_a_real_power():
    square = Para(x**c, inputs=[x]).subs({c: 2})
    assert graph(square) == [[4], [0.25], [0], [0.25], [4]]
    witness = sc.verify(square, Para(x * abs(x), inputs=[x])).counterexample
    assert witness.point[x] < 0


@pytest.mark.parametrize("value", [0, 1, 3, -1, 2.0, 0.5, sp.sqrt(2), 2**-0.5, n, 2**n], ids=str)
@pytest.mark.parametrize(
    "formula",
    [
        lambda c: x**c,
        lambda c: x ** (c**2 + 1),
        lambda c: c * sp.log(x),
        lambda c: sp.Max(x, c * x),
        lambda c: sp.Piecewise((x, x >= c), (c, True)),
    ],
)
def test_a_bound_constant_gives_the_typed_values_and_slopes(formula, value):
    bound, typed = (
        Para(formula(c), inputs=[x]).subs({c: value}),
        Para(formula(sp.S(value)), inputs=[x]),
    )
    assert same(graph(bound), graph(typed))
    assert same(graph(RD(bound)), graph(RD(typed)))


def test_a_bound_size_array_or_function_may_make_an_exponent_an_integer():
    powers = sp.IndexedBase("p", shape=(2,))
    cubes = [[float(at**3)] for at in POINTS]
    assert graph(Para(x ** (n / 2), inputs=[x]).subs({n: 6})) == cubes
    assert graph(Para(x**c, inputs=[x]).subs({c: sc.array(i, (i, 0, 3), name="a")[3]})) == cubes
    assert graph(Para(x ** powers[1], inputs=[x]).subs({powers: [2, 3]})) == cubes
    assert graph(Para(f(x, 3), inputs=[x]).subs({f: sp.Lambda((y, z), y**z)})) == cubes
    both = Para(sc.array(x ** powers[i], (i, 0, 1)), inputs=[x]).subs({powers: [2, 3]})
    assert same(graph(both), [[float(at**2), float(at**3)] for at in POINTS])


def test_a_factor_zero_does_not_cancel_what_is_never_defined():
    assert graph(Para(c * x / z, inputs=[x]).subs({c: 0, z: 0})) == [None] * len(POINTS)


even = sp.Symbol("e", even=True, positive=True)
P = sp.IndexedBase("P", shape=(2,), positive=True)


@pytest.mark.parametrize(
    ("expr", "values", "cause"),
    [
        (sp.sign(q) * x, {q: -1}, "declared positive"),
        (abs(q) * x, {q: c}, "declared positive"),
        (abs(P[1]) * x, {P: [1, -1]}, "declared positive"),
        (abs(P[1]) * x, {sp.IndexedBase("P", shape=(2,)): [1, -1]}, "declared positive"),
        ((-1) ** even * x, {even: 3}, "declared even"),
        ((-1) ** even * x, {even: n}, "declared even"),
        (c * x, {c: x}, "mentions x"),
        (f(x), {f: sp.Lambda(z, z * x)}, "mentions x"),
    ],
)
def test_a_value_that_would_change_the_meaning_is_refused(expr, values, cause):
    with pytest.raises(sc.SymcatError, match=cause):
        Para(expr, inputs=[x]).subs(values)


def test_a_value_that_meets_the_declaration_is_bound():
    bound = Para(even * q * x, inputs=[x]).subs({even: 2 * n, q: sp.exp(c)})
    assert (2 * n * sp.exp(c) * x,) == bound.I
