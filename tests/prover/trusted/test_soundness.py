"""Places where a verdict could be wrong: each pins the right one."""

import pytest
import sympy as sp
from sympy import Abs, Piecewise, Sum, sqrt

import symcat as sc
from symcat import Para, losses, nn

x, y, p = sp.symbols("x y p")
i, j = sp.symbols("i j", integer=True)
m, n = sc.sizes("m n")
pullback = sc.reverse_derivative


def P(expr, *inputs):
    return Para(expr, inputs=list(inputs or [x]))


@pytest.mark.parametrize("function", [sqrt, sp.log])
def test_a_condition_is_not_restated_through_a_step_that_used_it(function):
    g = P([x, function(x)])
    verdict = sc.verify(P(2 * Abs(x)) >> g, P(2 * x) >> g)
    assert verdict.status == "proved"
    assert not all(condition.subs(x, -1) for condition in verdict.conditions)


def test_an_opaque_loss_is_bound_together_with_its_inverse():
    e, f = sc.Loss.opaque("e"), Para(p * x, params=[p], inputs=[x])
    learner = sc.GradientDescent(1, e)(f)
    with pytest.raises(sc.SymcatError, match="leave its inverse behind"):
        learner.subs({sp.Function("e"): lambda u, v: (u - v) ** 2})
    assert sp.expand(learner.subs({e: losses.quadratic}).r[0]) == x - p**2 * x + p * y


def test_hypotheses_that_contradict_each_other_prove_nothing():
    above, below = sp.Symbol("x", positive=True), sp.Symbol("x", negative=True)
    assert sc.verify(P(Abs(above - 1), above), P(Abs(below + 1) + 77, below)).status == "unknown"


def test_a_domain_of_one_point_proves_nothing():
    q = sp.Symbol("q", rational=True)
    for side in (sqrt(q - 1) + sqrt(1 - q), P(x**2) >> P(0**x) >> P(sp.log(x))):
        assert "no open set" in sc.verify(side, side, budget=20_000).reason


def test_a_bound_on_an_integer_is_listed():
    k = sp.Symbol("k", integer=True, nonnegative=True)
    assert list(map(str, sc.verify(Sum(1, (i, 0, k - 1)), k).assumptions)) == ["k >= 0"]


def test_a_partial_inverse_does_not_hide_repeated_slopes():
    huber = Piecewise(((x - y) ** 2 / 2, Abs(x - y) < 1), (Abs(x - y) - sp.S.Half, True))
    with pytest.raises(sc.SymcatError, match="both give the slope"):
        sc.Loss(huber, x, y, inverse=lambda x, g: Piecewise((x - g, Abs(g) < 1)))


def test_nested_cases_keep_their_indices_bound():
    def leaky(z):
        return Piecewise((z, z > 0), (z / 10, True))

    net = nn.dense(2, 2, leaky) >> nn.dense(2, 1, leaky)
    (W, b, V, c), (v,) = net.params, net.inputs
    point = {W[0, 0]: 1, W[0, 1]: 2, W[1, 0]: -3, W[1, 1]: 1, b[0]: 0, b[1]: -9, v[0]: 1, v[1]: 2}
    point |= {V[0, 0]: -1, V[0, 1]: 2, c[0]: 1}
    # The hidden values are 5 and -1, so the last layer sees -6.
    assert net.I[0][0].doit().xreplace(point) == sp.Rational(-6, 10)


def test_a_spline_of_many_pieces_stays_small():
    pieces = [(t * x**2, (x > t) & (x <= t + 1)) for t in range(40)]
    spline = P(Piecewise(*pieces, (0, True)))
    assert len(spline.equations) < 200
    three = Piecewise(*pieces[:3], (0, True))
    slopes = Piecewise(*((value.diff(x) * y, case) for value, case in three.args))
    assert sc.verify(pullback(P(three)), P(slopes, x, y))


def test_a_high_power_of_an_index_is_given_up():
    lhs, rhs = Sum(i**3000, (i, 0, n)), Sum(i**3000, (i, 0, n - 1)) + n**3000
    assert sc.verify(lhs, rhs, budget=20_000).status == "unknown"


def test_a_derivative_of_symbolic_order_is_refused():
    with pytest.raises(sc.SymcatError, match="must be a number"):
        sc.verify(sp.Derivative(sp.Function("f")(x), (x, n)), x)


def test_a_free_index_stays_within_a_sparse_layers_tables():
    layer = sc.NNet.functor(sp.tanh)(sc.NNet.layer(2, 2, [(0, 0), (1, 0), (1, 1)]))
    update = sc.GradientDescent(1, losses.quadratic)(layer).U[0]
    assert sc.verify(update[i + 1], update[i]).counterexample.point[i] in (0, 1)
    assert sc.verify(update[i + 2], update[i - 1]).status == "unknown"


def test_conditions_within_a_recurrence_are_stated_by_name():
    cell = Para([sqrt(y), 2 * Abs(x) + y], inputs=[x, y])
    scanned = sc.scan(cell, n, state=sc.R)
    (condition,) = sc.verify(scanned, scanned).conditions
    assert condition.rel_op == ">="


def test_a_condition_on_a_running_index_states_its_range():
    total = Sum(sp.IndexedBase("a", shape=(n,))[j], (j, 0, i))
    (condition,) = sc.verify(total, total).conditions
    (running,) = condition.free_symbols - {i, n}
    for last, defined in [(2, True), (3, False)]:
        assert all(condition.subs({i: last, n: 3, running: k}) for k in range(-2, 9)) == defined


def test_one_minus_a_decay_is_read_as_meant():
    assert sc.verify(0.999 * y + (1 - 0.999) * x + (1 - 0.99) * p, y + (x - y) / 1000 + p / 100)


def test_a_concrete_functions_derivative_follows_the_same_rules():
    assert [sc.derivative(nn.relu)(at) for at in (-1, 0, 1)] == [0, 0, 1]
    a = sp.IndexedBase("a", shape=(2,))
    slope = sc.derivative(lambda z: Sum((z - a[i]) ** 2, (i, 0, 1)))(a[i])
    assert sp.expand(slope.doit()) == 4 * a[i] - 2 * a[0] - 2 * a[1]


def test_a_declared_sign_is_a_condition_on_what_is_wired_to_it():
    e = sp.Symbol("e", positive=True)
    (condition,) = sc.verify(P(-x) >> P(sqrt(e**2), e), P(-x)).conditions
    assert [bool(condition.subs(x, at)) for at in (-1, 1)] == [True, False]


@pytest.mark.parametrize(
    ("symbol", "value"),
    [
        (sp.Symbol("k", even=True), 3),
        (sp.Symbol("k", integer=True, negative=True), 3),
        (sp.Symbol("e", positive=True), -(y**2)),
        (sp.IndexedBase("w", shape=(2,), positive=True), [-1, 2]),
    ],
)
def test_a_value_must_meet_its_symbols_assumptions(symbol, value):
    with pytest.raises(sc.SymcatError, match="was declared"):
        P(x * (symbol[0] if isinstance(symbol, sp.IndexedBase) else symbol)).subs({symbol: value})


def test_an_enormous_value_is_not_written_out():
    assert "3**1000000000" in str(sc.verify(2 ** (n * 10**9), 3 ** (n * 10**9)))


@pytest.mark.parametrize("name", [None, "M"])
def test_a_mask_survives_nested_sums(name):
    a, rows, columns = sp.IndexedBase("a", shape=(n,)), (i, 0, n - 1), (j, 0, n - 1)
    mask = sc.array(Piecewise((a[j], j <= i), (0, True)), rows, columns, name=name)
    running = sc.array(Sum(mask[i, j], columns), rows)
    squared = P(sc.array(Sum(mask[i, j] * running[i], columns), rows), a)
    closed = squared.subs({n: 3})
    values = {closed.inputs[0][k]: k + 1 for k in range(3)}
    assert [entry.doit().xreplace(values) for entry in closed.I[0]] == [1, 9, 36]
    assert sc.verify(squared, P(sc.array(running[i] ** 2, rows), a))
    wrong = P(sc.array(running[i] * Sum(a[j], columns), rows), a)
    assert sc.verify(squared, wrong).status == "refuted"
    assert ("M[i, j]" in {str(e.lhs) for e in squared.equations}) == bool(name)


def test_a_case_that_sympy_moved_out_of_its_sum_is_refused():
    a = sp.IndexedBase("a", shape=(n,))
    inner = Sum(Piecewise((a[j], j <= i), (0, True)), (j, 0, n - 1))
    with pytest.raises(sc.SymcatError, match="outside a sum over j"):
        P(Sum(inner**2, (i, 0, n - 1)), a)
