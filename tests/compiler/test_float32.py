"""Float32 results where the literal formula overflows or gives NaN, against exact values."""

import math

import numpy as np
import pytest
import sympy as sp
from compiler.hazards import HAZARDS, U
from sympy import Sum, exp

import symcat as sc
from symcat import Para, R, losses, nn
from symcat.compiler.lowering import lowered
from symcat.ir.terms import Apply, Monoid, Reduce, subterms

i, j, k = sp.symbols("i j k", integer=True)
x, mask = (sp.IndexedBase(name, shape=(4,)) for name in ("x", "m"))
L = sc.GradientDescent(1, losses.dot)  # in the lens form, r is the gradient of <output, target>
ALL = (j, 0, 3)


def assert_close(found, expected):
    expected = np.array(expected, float)
    atol = 1e-5 * np.abs(expected).max() + 1e-37
    np.testing.assert_allclose(found, expected, rtol=2e-4, atol=atol, equal_nan=False)


@np.errstate(all="ignore")
def exact(formula, *point):
    """The value, and the gradient of its product with U by a complex step."""
    at, weights = (np.float32(a).astype(np.longdouble) for a in point)
    steps = np.eye(at.size).reshape(-1, *at.shape) * 1e-60j
    slopes = [(formula(at + h, weights, lambda a: a).imag * U).sum() / 1e-60 for h in steps]
    return formula(at, weights, lambda a: a), np.reshape(slopes, at.shape)


@pytest.mark.sampled(8)
@pytest.mark.skipif(np.finfo(np.longdouble).maxexp < 2**14, reason="long doubles are short here")
@pytest.mark.parametrize("name", HAZARDS)
def test_values_and_gradients(name):
    points, formula = HAZARDS[name]
    inputs = [sc.tensor(letter, 2, 4) for letter in "xm"]
    for backend, naming in [("numpy", lambda a: a), ("llvm", lambda a: a.named("n"))]:
        model = sc.lambdify(L.lens(Para(formula(*inputs, naming), inputs=inputs)), backend)
        for point in points:
            value, gradient = exact(formula, *point)
            assert_close(model.I((), point), value)
            assert_close(model.r((), point, U)[0], gradient)


def compiled(entry, params, inputs, backend):
    return sc.lambdify(L.lens(Para(sc.array(entry, (i, 0, 3)), params, inputs)), backend)


def softmax(weight):
    return weight(i) / Sum(weight(j), ALL)


@pytest.mark.parametrize(
    "weight",
    [
        lambda n: mask[n] * exp(x[n]),
        lambda n: sp.Piecewise((0, sp.Eq(mask[n], 0)), (exp(x[n]), True)),
        lambda n: exp(sp.Piecewise((x[n], mask[n] > 0), (-sp.oo, True))),
        lambda n: exp(x[n] - 10**9 * (1 - mask[n])),
    ],
    ids=["multiplied", "chosen", "filled", "added"],
)
def test_softmax_with_a_mask_in_index_notation(backend, weight):
    model, kept = compiled(softmax(weight), [], [x, mask], backend), [0, 1, 1, 0]
    for scores in ([60, -30, -31, 0], [23, -23, -24, 0]):
        assert_close(model.I((), (scores, kept)), [0, 0.73106, 0.26894, 0])
        assert_close(model.r((), (scores, kept), [1, 2, 3, 1])[0], [0, -0.19661, 0.19661, 0])


def test_a_masked_entry_keeps_its_slope_in_the_mask(backend):
    model = compiled(softmax(lambda n: mask[n] * exp(x[n])), [], [x, mask], backend)
    slope = model.r((), ([np.log(3), 0, 0, 5], [0, 1, 1, 0]), [1, 0, 0, 0])[1]
    assert_close(slope, [1.5, 0, 0, 0])


@pytest.mark.parametrize("low", [-1e9, -3e38])
def test_a_row_that_a_large_number_masks_entirely(backend, low):
    """Rounding absorbs the scores, as it does in PyTorch, so the shares are equal."""
    model = compiled(softmax(lambda n: exp(x[n] / 3 + mask[n])), [], [x, mask], backend)
    point = ([50, -60, 7, 0], [low] * 4)
    assert_close(model.I((), point), [0.25] * 4)
    assert_close(model.r((), point, [1, 0, 0, 0])[0], np.array([3, -1, -1, -1]) / 48)


def test_minus_infinity_in_the_data(backend):
    total, gone = Sum(exp(x[j] + mask[j]), ALL), -np.inf
    model = compiled(exp(x[i] + mask[i]) / (total + 1e-9), [], [x, mask], backend)
    assert_close(model.I((), ([500, 200, 200, 0], [gone, 0, 0, gone])), [0, 0.5, 0.5, 0])
    assert_close(model.I((), ([500, 200, 200, 0], [gone] * 4)), [0] * 4)
    model = compiled(sp.log(total), [], [x, mask], backend)
    assert model.I((), ([1, 2, 3, 4], [gone] * 4)).tolist() == [gone] * 4
    assert np.isnan(model.I((), ([1, np.nan, 3, 4], [0] * 4))).all()


def test_a_learned_exponent_at_a_zero_base(backend):
    p, bases = sp.Symbol("p"), [0, 1, 2, 3]
    model = compiled(x[i] ** p, [p], [x], backend)
    assert_close(model.U((3,), bases, np.ones(4))[0], 3 - 8 * np.log(2) - 27 * np.log(3))
    assert_close(model.U((0,), bases, np.ones(4))[0], -np.log(6))
    assert_close(model.r((0,), bases, np.ones(4)), [0] * 4)
    model = compiled(Sum(sp.Max(x[j], 0) ** (2 * p), ALL) ** (1 / p) + x[i], [p], [x], backend)
    assert_close(model.U((3,), [0, -1, -2, 0], np.ones(4))[0], 3)
    assert_close(model.U((3,), [0, -1, 2, 0], np.ones(4))[0], 3)


def test_a_quotient_keeps_the_range_of_its_denominator(backend):
    model, v = compiled(x[i] / Sum(x[j], ALL), [], [x], backend), np.arange(1.0, 5)
    for scale in (1e21, 1e-21):
        assert_close(model.r((), v * scale, v), np.array([-0.2, -0.1, 0, 0.1]) / scale)


def test_an_inactive_branch_reads_a_named_array(backend):
    norm = sc.array(sp.sqrt(Sum(x[j] ** 2, ALL)), (k, 0, 0), name="norm")
    model = compiled(x[i] / sp.Max(norm[0], 1e-6), [], [x], backend)
    assert_close(model.r((), np.zeros(4), np.ones(4)), [1e6] * 4)


def test_an_inactive_branch_of_a_composite(backend):
    root, relu = (nn.activation(f, R(4)) for f in (sp.sqrt, nn.relu))
    at, ones = [0, 4, 0.25, 1.5], np.ones(4)
    f = root >> nn.activation(lambda z: z - 1, R(4)) >> relu
    assert_close(sc.lambdify(L.lens(f), backend).r((), at, ones), [0, 0.25, 0, 0.5 / 1.5**0.5])
    slope = sc.lambdify(sc.forward_derivative(relu >> root), backend)
    assert_close(slope.I((), ([-1, 4, 0, 1], ones)), [0, 0.25, 0, 0.5])


def test_an_inactive_branch_within_a_scan(backend):
    a, h = sc.tensor("a", 2), sc.tensor("h", 2)
    z = (a + h).named("z")
    cell = Para(z / np.maximum(np.sqrt((z**2).sum()).named("norm"), 0.5), inputs=[a, h])
    model = sc.lambdify(L.lens(sc.scan(cell, 3, state=R(2))), backend)
    slopes = model.r((), ([[0, 0], [0, 0], [0, 2]], [0, 0]), [1, 1])[0]
    assert_close(slopes, [[2, 0], [1, 0], [0.5, 0]])


def test_an_active_branch_still_shows_its_failure(backend):
    f = nn.activation(sp.sqrt, R(2)) >> nn.activation(lambda z: sp.Max(z, -1), R(2))
    assert sc.lambdify(L.lens(f), backend).r((), [0, 4], [1, 1]).tolist() == [np.inf, 0.25]


def test_padded_rows_do_not_spoil_a_batch(backend):
    """A row without tokens has no mean, and the layer after it must not learn from that."""
    X, m, W = sc.tensor("X", 2, 3), sc.tensor("m", 2, 3), sc.tensor("W", 3, 2)
    count = m.sum(axis=1, keepdims=True)
    hidden = np.tanh(((m * X / count).named("mean") @ W).named("z")).named("h")
    model = sc.lambdify(L(Para(np.where(count > 0, hidden, 0), [W], [X, m])), backend)
    data = np.ones((2, 2, 3)), [[[1, 1, 0], [0, 0, 0]], [[0, 0, 0], [0, 0, 1]]]
    run = model.fit([np.zeros((3, 2))], data, np.ones((2, 2, 2)), batch_size=2, progress=False)
    assert_close(run.params[0], [[-0.25] * 2, [-0.25] * 2, [-0.5] * 2])


def test_one_target_for_each_example():
    model = sc.lambdify(sc.GradientDescent(0.1, losses.quadratic)(nn.dense(4, 1, nn.sigmoid)))
    flat, nested = (
        model.fit(model.init(), np.eye(4)[:3], Y, progress=False)
        for Y in ([0, 1, 1], [[0], [1], [1]])
    )
    assert flat.losses == nested.losses


def shifted_softmax():
    s = sc.tensor("s", 5, 5)
    scores = np.where(sc.arange(5)[:, None] >= sc.arange(5), s, -np.inf)
    e = np.exp(scores - scores.max(axis=1, keepdims=True))
    return Para(e / e.sum(axis=1, keepdims=True), inputs=[s])


@pytest.mark.parametrize(
    ("f", "function", "maxima"),
    [
        (shifted_softmax(), "exp", 1),
        (nn.attention(5, 4, 2, causal=True), "exp", 1),
        (nn.dense(3, 8, nn.gelu), "erf", 0),
    ],
    ids=["shifted", "attention", "gelu"],
)
def test_a_slow_function_is_computed_once(f, function, maxima):
    program = lowered(sc.GradientDescent(1, losses.quadratic)(f).program, batch=128)
    nodes = [node for body in program.definitions.values() for node in subterms(body)]
    assert sum(isinstance(x, Apply) and x.function == function for x in nodes) == 1
    assert sum(isinstance(x, Reduce) and x.monoid is Monoid.MAX for x in nodes) == maxima


def test_a_maximum_that_matters_keeps_its_slope(backend):
    s = sc.tensor("s", 3)
    e = np.exp(s - s.max())
    model = sc.lambdify(L.lens(Para(e / (1 + e.sum()), inputs=[s])), backend)
    assert_close(model.r((), np.log([1, 2, 1]), [1, 0, 0]), np.array([5, -4, -1]) / 36)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_erf_on_numpy(dtype):
    at = np.r_[np.random.default_rng(0).normal(0, 3, 2000), np.geomspace(1e-30, 1, 99), 0].astype(
        dtype
    )
    at[:3] = np.inf, -np.inf, np.nan
    found = sc.lambdify(nn.activation(sp.erf, R(len(at))), "numpy", dtype).I((), at)
    np.testing.assert_allclose(found, [*map(math.erf, at)], rtol=4 * np.finfo(dtype).eps)
    assert sc.lambdify(nn.activation(sp.erf, R), "numpy", dtype).I((), -7) == -1
