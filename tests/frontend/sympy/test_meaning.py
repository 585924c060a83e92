"""What is read means what was written, in its value and in its domain."""

import pytest
import sympy as sp
from formulas import PORTS, Generator, Undefined, draw, evaluated
from sympy import Abs, Eq, KroneckerDelta, Piecewise, Subs, Sum

import symcat as sc
from symcat import Para, R, nn
from symcat import reverse_derivative as RD

n = sc.sizes("n")
i, j, k = sp.symbols("i j k", integer=True)
x, y = sp.symbols("x y")
q = sp.Symbol("q", positive=True)
v = sp.IndexedBase("v", shape=(n,))
P = sp.IndexedBase("P", shape=(n,), positive=True)
every = (i, 0, n - 1)
names = pytest.mark.parametrize("name", [None, "a"])


def value(expr, size=3, **scalars):
    """An expression's entries with v = (1, 10, 100, ...), or None outside its domain."""
    point = {"n": size, **scalars, **{("v", at): 10**at for at in range(size)}}
    return evaluated(Para(expr, inputs=[v, *map(sp.Symbol, scalars)]), point)


def test_random_formulas_mean_what_their_loops_do():
    compared = 0
    for seed in range(150):
        try:
            formula = Generator(seed).result(1 + seed % 2)
            f = Para(formula.expr, inputs=PORTS)
        except (sc.SymcatError, TypeError):  # the latter is SymPy's, comparing what is not real
            continue
        for size in (1, 2, 3):
            point = draw(3 * seed + size, size)
            try:
                expected = [*map(float, formula.at(point))]
            except Undefined:
                continue
            assert evaluated(f, point) == pytest.approx(expected), (seed, formula.expr)
            compared += 1
    assert compared > 300


@pytest.mark.parametrize(
    "expr",
    [
        *(f(x) for f in (sp.acos, sp.acosh, sp.cot, sp.coth, sp.csc, sp.csch, sp.sec, sp.sech)),
        *(f(x) for f in (sp.erfc, sp.re, sp.im, sp.conjugate, sp.sign, sp.Heaviside)),
        sp.Heaviside(x, 3),
        sp.log(1 + sp.exp(x), 2, evaluate=False),
        x ** sp.Max(n, 2),
        x ** (2**n - 1),
        x ** (n * (n + 1) / 2 - 3),
        Subs(x - 2 * y, (y, x), (x, 5 * x)),
        Subs(Sum(i * y, (i, 0, 2)), y, x),
        Sum(Subs(x**k, k, i + 1), every),
        Sum(x * sp.Matrix([2, 3, 5])[i, 0], (i, 0, 2)),
        Sum(x ** sp.Idx("a", 3), sp.Idx("a", 3)),
        Piecewise((1, sp.Xor(x > -1, x > 1)), (2, x > 1)),
    ],
    ids=str,
)
def test_a_node_has_sympys_value_where_that_is_real(expr):
    for at in map(sp.Rational, (-2, "-1/2", 0, 1, 2)):
        expected = expr.doit().subs({x: at, n: 3}).doit()
        real = pytest.approx([float(expected)]) if expected.is_real else None
        assert value(expr, x=at) == real, at


# Limits, masks and deltas.


@names
def test_a_window_whose_start_is_an_earlier_index(name):
    window = sc.array(v[j], (i, 0, n - 2), (j, i, i + 1), name=name)
    assert value(window) == [1, 10, 10, 100]
    assert value(sc.array(window[n - 2 - i, 0], (i, 0, n - 2))) == [10, 1]


@names
def test_a_triangle_has_entries_but_is_no_value(name):
    triangle = sc.array(v[j], every, (j, 0, i), name=name)
    assert value(Sum(triangle[k, k], (k, 0, n - 1))) == [111]
    with pytest.raises(sc.SymcatError, match="rectangular"):
        Para(triangle, inputs=[v])


@names
def test_a_name_adds_no_domain(name):
    logs = sc.array(sp.log(x + i), (i, 0, 1), name=name)
    assert value(logs[1], x=0) == [0]
    assert value(Piecewise((logs[0], x > 0), (7, True)), x=0) == [7]
    assert value(Piecewise((7, x > 0), (logs[0], True)), x=0) is None


@names
def test_an_array_sees_the_symbols_bound_around_it(name):
    scaled = sc.array(y * v[i], every, name=name)
    assert value(Subs(scaled[0], y, x), x=4, y=5) == [4]
    assert value(Sum(scaled[0], (y, 1, 3)), y=5) == [6]


def test_a_mask_on_indices_that_were_not_declared_integers():
    a, b = sp.symbols("a b")
    mask = Piecewise((v[b], b <= a), (0, True))
    with pytest.raises(sc.SymcatError, match="stands outside a sum"):
        value(Sum(Sum(mask, (b, 0, n - 1)) ** 2, (a, 0, n - 1)))
    running = sc.array(Sum(mask, (b, 0, n - 1)), (a, 0, n - 1))
    assert value(Sum(running[a] ** 2, (a, 0, n - 1))) == [1**2 + 11**2 + 111**2]


def test_a_delta_with_a_range():
    assert value(sc.array(Sum(v[i] * KroneckerDelta(i, j, (0, 1)), every), (j, 0, 2))) == [1, 10, 0]
    lhs = Sum(v[i] * KroneckerDelta(i, j, (0, 0)), every)
    assert sc.verify(lhs, Piecewise((v[0], Eq(j, 0)), (0, True)))


@names
def test_a_delta_keeps_its_range_on_the_diagonal(name):
    corner = sc.array(KroneckerDelta(i, j, (0, 1)), every, (j, 0, n - 1), name=name)
    assert value(Sum(corner[k, k], (k, 0, n - 1))) == [2]


def test_a_sum_that_ends_before_it_starts_is_empty():
    assert [value(Sum(i, (i, 3, n)), size) for size in (1, 2, 4)] == [[0], [0], [7]]


def test_a_branch_between_two_variables_has_the_active_slope_at_a_tie():
    for condition, expected in ((x > y, [0, 1]), (x >= y, [1, 0])):
        slope = RD(Para(Piecewise((x, condition), (y, True)), inputs=[x, y]))
        assert evaluated(slope, dict(zip(slope.inputs, (2, 2, 1), strict=True))) == expected


@pytest.mark.parametrize(
    ("expr", "cause"),
    [
        (type("Other", (sp.Sum,), {})(i, every), "subclass"),
        (Subs(sp.Function("f")(x), sp.Function("f")(x), y), "not a symbol"),
        (sp.Derivative(sp.Function("f")(v[0], Sum(v[i], every)), v[0]), "one argument"),
        (Sum(x, (i, sp.S.Half, 2)), "cannot be an index"),
        (Sum(x, (sp.Idx("a", 2), 0, n)), "declared to run"),
        (Piecewise((1, Eq(x > 0, y > 0)), (0, True)), "not supported"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_what_has_no_faithful_reading_is_refused(expr, cause):
    with pytest.raises(sc.SymcatError, match=cause):
        Para(expr, inputs=[x, y, v])


# Declarations.


@pytest.mark.parametrize("fact", ["positive", "nonzero", "negative", "even", "odd"])
@pytest.mark.parametrize(
    "use",
    [
        lambda a: Sum(Piecewise((v[a], a > 0), (0, True)), (a, 0, n - 1)),
        lambda a: sc.array(sp.sign(a) * (-1) ** a, (a, 0, n - 1)),
        lambda a: Sum(sc.array(sp.sign(a) * (-1) ** a, (a, 0, n - 1))[i], every),
        lambda a: Sum(Subs(sp.sign(a) * (-1) ** a, a, i), every),
    ],
)
def test_an_index_that_breaks_its_declaration_is_refused(use, fact):
    with pytest.raises(sc.SymcatError, match=f"declared {fact}"):
        value(use(sp.Symbol("a", integer=True, **{fact: True})))


def test_an_index_that_keeps_its_declaration_is_read():
    a, b, even = sc.sizes("a"), sp.Symbol("b", nonnegative=True), sp.Symbol("e", even=True)
    assert value(Sum(sp.sign(a) * v[a - 1], (a, 1, n))) == [111]
    assert value(sc.array(Abs(b), (b, 0, n - 1))) == [0, 1, 2]
    prime = sp.Symbol("p", prime=True)
    assert value(Sum(prime, (prime, 2, 3))) == [5]
    with pytest.raises(sc.SymcatError, match="declared prime"):
        value(Sum(prime, (prime, 2, 4)))
    assert value(Sum(Subs((-1) ** even, even, 2 * i), every)) == [3]


@pytest.mark.parametrize(
    "f",
    [
        nn.activation(sp.tanh) >> Para(sp.sign(q), inputs=[q]),
        Para(Subs(sp.sign(q), q, sp.tanh(x)), inputs=[x]),
        nn.activation(sp.tanh) >> nn.activation(sp.Lambda(q, sp.sign(q))),
    ],
)
def test_a_declaration_that_sympy_has_already_used_is_a_condition(f):
    verdict = sc.verify(f, Para(1, inputs=[x]))
    assert verdict.conditions == (sp.tanh(x) > 0,)
    assert sc.verify(Para(1, inputs=[x]), f, strict=True).status == "refuted"


def test_a_declaration_limits_the_slope_too():
    f = RD(nn.activation(sp.tanh) >> Para(sp.Max(-q, 0), inputs=[q]))
    slopes = [evaluated(f, dict(zip(f.inputs, (at, 1), strict=True))) for at in (-1, 1)]
    assert slopes == [None, [0]]


def test_every_entry_of_a_declared_array_is_held_to_it():
    f = Para(v, inputs=[v]) >> Para(sp.sign(P[0]) + sp.Min(P[n - 1], 0), inputs=[P])
    values = [evaluated(f, {"n": 2, ("v", 0): 1, ("v", 1): last}) for last in (-1, 1)]
    assert values == [None, [1]]


@pytest.mark.sampled(3)
@pytest.mark.parametrize("fact", ["integer", "even", "odd"])
def test_a_real_value_is_not_taken_for_the_integer_that_it_is_wired_to(fact):
    a = sp.Symbol("a", **{fact: True})
    f = nn.activation(sp.tanh) >> Para(sp.sin(sp.pi * a), inputs=[a])
    assert not sc.verify(f, Para(0, inputs=[x]))


def test_an_integer_input_may_be_the_exponent_of_a_negative_base():
    model = sc.lambdify(Para(x**k, inputs=[x, k]), backend="numpy", dtype="float64")
    assert [model.I((), (-2, at)) for at in (-1, 0, 2, 3)] == pytest.approx([-0.5, 1, 4, -8])


def test_a_declared_input_is_an_assumption_and_no_condition():
    f = Para(sc.array(sp.log(P[i] ** 2), every), inputs=[P])
    verdict = sc.verify(f >> nn.activation(sp.exp, R(n)), Para(sc.array(P[i] ** 2, every), [], [P]))
    assert verdict and verdict.assumptions and not verdict.conditions


@pytest.mark.parametrize(
    ("inputs", "cause"), [([n, v], "both a wire"), ([sp.Symbol("t", rational=True)], "rational")]
)
def test_a_port_that_cannot_be_held_to_its_declaration_is_refused(inputs, cause):
    with pytest.raises(sc.SymcatError, match=cause):
        Para(1, inputs=inputs)
