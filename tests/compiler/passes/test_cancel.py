"""Composed learners must train as accurately, and as cheaply, as the learner of the composite."""

import numpy as np
import pytest
import sympy as sp

import symcat as sc
from symcat import Learner, Para, R, losses, nn
from symcat.compiler.lowering import lowered
from symcat.ir.terms import is_sum, subterms

p, q, x, y, h = sp.symbols("p q x y h")
TINY = [1e-4, 1e-7, 1e-8, 1e-20]
shift, scale = Para(x + p, params=[p], inputs=[x]), Para(q * x, params=[q], inputs=[x])


def test_taken_literally_the_request_loses_a_small_gradient():
    a, g = np.float32(1), np.array([1e-4, 1e-5, 1e-6, 1e-7, 1e-8], np.float32)
    assert abs(a - (a - g) - g) / g == pytest.approx([0.00017, 0.0014, 0.013, 0.19, 1], rel=0.04)


@pytest.mark.parametrize("alpha", [None, lambda n: 1 / (n + 2)])
@pytest.mark.parametrize(
    ("loss", "slope"),
    [
        (losses.quadratic, 0.5 - 1),
        (losses.cross_entropy, (0.5 - 1) / 0.25),
        (losses.softmax_cross_entropy, 1 - 0.25),
        (sc.Loss((x - y) ** 2, x, y), 2 * (0.5 - 1)),
    ],
    ids=["quadratic", "cross-entropy", "softmax", "own"],
)
def test_a_tiny_gradient_passes_between_learners(backend, loss, slope, alpha):
    L = sc.GradientDescent(1, loss, alpha=alpha)
    model = sc.lambdify(L(shift) >> L(scale) >> L(shift), backend)
    target = 0.25 if loss is losses.softmax_cross_entropy else 1
    for g in TINY:
        new = model.U((0, g, 0.5 - 0.3 * g), 0.3, target)[0]
        assert new == pytest.approx(-g * slope / (3 if alpha else 1), rel=1e-5, abs=0)


def test_a_tiny_gradient_passes_between_learners_written_by_hand(backend):
    first = Learner(x + p, p - (x + p - y), y - p, params=[p], inputs=[x], targets=[y])
    second = Learner(q * x, q, x - q * (q * x - y), params=[q], inputs=[x], targets=[y])
    model = sc.lambdify(first >> second, backend)
    assert model.U((0, 1e-9), 1, 1)[0] == pytest.approx(1e-9, rel=1e-5, abs=0)


@pytest.mark.parametrize("loss", ["quadratic", "cross_entropy", "softmax_cross_entropy"])
def test_a_tiny_gradient_passes_through_time(backend, loss):
    L = sc.GradientDescent(1, getattr(losses, loss))
    cell = Para(sp.Rational(1, 2) + p * x + q * h, params=[p, q], inputs=[x, h])
    model = sc.lambdify(sc.scan(L(cell), 3, state=R), backend)
    slope = {"quadratic": 0.25, "cross_entropy": 1, "softmax_cross_entropy": 0.75}[loss]
    new = model.U((0, 1e-6), ([1, 0, 0], 0.5), 0.25)[0]
    assert new == pytest.approx(-1e-12 * slope, rel=1e-4, abs=0)


def test_the_steps_of_a_scan_add_up_small_changes(backend):
    L = sc.GradientDescent(1, losses.dot)
    model = sc.lambdify(sc.scan(L(scale), 1000, state=sc.Space()), backend)
    (new,) = model.U((1,), np.full(1000, 1e-8), np.ones(1000))
    assert new == pytest.approx(1 - 1e-5, abs=1e-7)


@pytest.mark.parametrize("is_split", [False, True])
@pytest.mark.parametrize("loss", [losses.cross_entropy, "own"])
def test_cross_entropy_after_a_saturated_sigmoid(backend, loss, is_split):
    if loss == "own":
        loss = sc.Loss(-y * sp.log(x) - (1 - y) * sp.log(1 - x), x, y)
    L, sigmoid = sc.GradientDescent(1, loss), nn.activation(nn.sigmoid)
    is_split = is_split and loss is losses.cross_entropy
    model = sc.lambdify(L(shift) >> L(sigmoid) if is_split else L(shift >> sigmoid), backend)
    for z, target, change, error in [(200, 0, -1, 200), (-200, 1, 1, 200), (200, 1, 0, 0)]:
        run = model.fit((0,), [z], [target], progress=False)
        assert (run.params[0], *run.losses) == pytest.approx((change, error), abs=1e-30)


def step_program(learner, batch):
    program = learner.program.giving(learner.results[1])
    return lowered(program, batch=batch, mean=True)


def work(program):
    nodes = [node for body in program.definitions.values() for node in subterms(body)]
    return len(nodes), sum(is_sum(node) for node in nodes)


@pytest.mark.parametrize("loss", ["quadratic", "cross_entropy", "softmax_cross_entropy"])
def test_both_sides_of_the_composition_law_lower_to_the_same_work(loss):
    L = sc.GradientDescent(0.3, getattr(losses, loss))
    f, g = nn.dense(7, 5, nn.sigmoid), nn.dense(5, 3, nn.sigmoid)
    assert work(step_program(L(f) >> L(g), 4)) == work(step_program(L(f >> g), 4))


def networks():
    L = sc.GradientDescent(0.1, losses.quadratic)
    adam = sc.GradientDescent(0.1, losses.quadratic, optimiser=sc.optimisers.adam())
    yield L(nn.dense(5, 7, sp.tanh))
    yield adam(nn.lstm(2, 7, 3))
    yield sc.scan(L(nn.rnn_cell(2, 7)), 3, state=R(7))
    yield L(sc.scan(nn.dense(5, 7), 3, state=sc.Space()))


@pytest.mark.parametrize("learner", list(networks()), ids=str)
def test_no_weight_gradient_is_stored_for_each_example(learner):
    weights = learner.program.inputs[0].shape
    shapes = [var.shape for var in step_program(learner, 11).definitions]
    assert weights in shapes
    assert not [shape for shape in shapes if len(shape) > 2 and shape[-2:] == weights]


@pytest.mark.thorough
def test_a_chain_of_learners_too_deep_to_recurse_on():
    learner = layer = sc.GradientDescent(1, losses.quadratic)(shift)
    for _ in range(399):
        learner = learner >> layer
    new = sc.lambdify(learner, "numpy").U([0] * 400, 1, 3)
    assert np.array(new).tolist() == [2] * 400
