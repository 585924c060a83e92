"""The worked examples learn, from the same morphisms that the catalogue proves things of."""

import numpy as np
import pytest
import sympy as sp

import symcat as sc
from symcat import R, losses, nn
from symcat.examples import worked

pytestmark = pytest.mark.parametrize("backend", ["numpy", "llvm"])


def train(f, step, x, y, epochs, backend, start=None):
    model = sc.lambdify(sc.GradientDescent(step, losses.quadratic)(f), backend=backend)
    run = model.fit(start or model.init(seed=0), x, y, epochs=epochs, progress=False)
    return run, model.predict(run.params, x)


def test_the_polynomial_finds_its_coefficients(backend):
    run, _ = train(worked.polynomial(), 0.3, *worked.polynomial_data(), 30, backend)
    np.testing.assert_allclose(run.params, [1, -2, 3], atol=1e-3)


def test_figure_3_learns_to_compare(backend):
    x, y = worked.figure3_data()
    _, predicted = train(worked.figure3(), 2, x, y, 60, backend)
    np.testing.assert_array_equal(predicted > 0.5, y)


def test_the_london_neuron_learns_its_rule(backend):
    x, y = worked.london_data()
    _, predicted = train(worked.london(), 2, x, y, 100, backend)
    np.testing.assert_array_equal(predicted > 0.5, y)


def test_the_kite_network_learns_its_rule(backend):
    x, y = worked.kite_data()
    _, predicted = train(worked.kite(), 2, x, y, 200, backend)
    np.testing.assert_array_equal(predicted > 0.5, y)


def test_the_step_can_be_learned(backend):
    """With inputs of ±2, one step of exactly 1/4 fits a scalar."""
    eps = sp.Symbol("epsilon")
    update = sc.update_map(sc.GradientDescent(eps, losses.quadratic)(nn.scalar()), eps)
    rng = np.random.default_rng(0)
    guess, truth = rng.uniform(-1, 1, (2, 50))
    x, later = rng.choice([-2.0, 2.0], 50), rng.uniform(-1, 1, 50)
    afterwards = update @ R >> nn.multiply()
    data = (guess, x, truth * x, later), truth * later
    run, _ = train(afterwards, 0.02, *data, 5, backend, start=(0.0,))
    assert run.params[0] == pytest.approx(0.25, abs=1e-4)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("layer", [nn.rnn, nn.gru, nn.lstm])
def test_recurrent_layers_remember_their_first_input(layer, backend):
    x = np.random.default_rng(0).choice([-1.0, 1.0], (32, 3, 1))
    _, predicted = train(layer(1, 4, 3) >> nn.dense(4, 1), 0.1, x, x[:, 0], 25, backend)
    np.testing.assert_array_equal(np.sign(predicted), x[:, 0])
