"""JAX's transformations of a model give the slopes of its equations, at guards and kinks too."""

import numpy as np
import pytest
import sympy as sp

import symcat as sc
from symcat import Para, R, losses, nn

jax = pytest.importorskip("jax")
pytestmark = pytest.mark.filterwarnings("error")

AT = np.float32([-1, 0, 4])


def kinked(z):
    return sp.Piecewise((sp.sqrt(z), z > 0), (0, True)) + (z + 1) * nn.relu(z)


def test_every_transformation_gives_the_same_slopes():
    model = sc.lambdify(nn.activation(kinked, R(3)), "jax")
    first, second = [0, 0, 9 + 1 / 4], [0, 0, 2 - 1 / 32]

    def total(x):
        return model.I((), x).sum()

    def rows(f):
        return lambda x: f(np.ones((2, 1), "f") * x)

    gradients = [
        jax.grad(total),
        jax.jit(jax.grad(total)),
        jax.grad(jax.jit(jax.checkpoint(total))),
        jax.jacfwd(total),
        lambda x: rows(jax.jit(jax.vmap(jax.grad(total))))(x)[1],
        jax.grad(lambda x: rows(jax.vmap(total))(x).mean()),
        jax.grad(lambda x: jax.lax.scan(lambda c, _: (c + total(x) / 2, 0), 0.0, length=2)[0]),
    ]
    for gradient in gradients:
        np.testing.assert_allclose(gradient(AT), first)
    for outer, inner in [(jax.jacfwd, jax.grad), (jax.jacrev, jax.grad), (jax.jacrev, jax.jacfwd)]:
        np.testing.assert_allclose(outer(inner(total))(AT), np.diag(second))


def test_a_tie_goes_to_the_first_and_a_mask_has_its_slope():
    x, m = sc.tensor("x", 3), sc.tensor("m", 3)
    e = m * np.exp(x)
    model = sc.lambdify(Para([x.max(), (e / e.sum())[0], np.sqrt(m)], inputs=[x, m]), "jax")
    point = np.float32([2, 2, 2]), np.float32([0, 1, 1])
    assert jax.grad(lambda a: model.I((), a)[0])(point)[0].tolist() == [1, 0, 0]
    np.testing.assert_allclose(jax.grad(lambda a: model.I((), a)[1])(point)[1], [0.5, 0, 0])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_step_is_differentiated_in_its_parameters_and_constants(dtype):
    step, table, token = sp.Symbol("step"), sc.tensor("E", 3), sc.tensor("t", below=3)
    learner = sc.GradientDescent(step, losses.quadratic)(Para(table[token] ** 2, [table], [token]))
    model = sc.lambdify(learner, "jax", dtype)

    def new(entries, size, index):  # E - 2 step E (E² - 1), at the index
        return model.U([entries], index, 1, constants={step: size})[0][index]

    with jax.enable_x64(dtype == "float64"):
        slopes = jax.jit(jax.grad(new, (0, 1)))(np.array([5, 2, 7], dtype), 0.25, 1)
    np.testing.assert_allclose(np.hstack(slopes), [0, -4.5, 0, -12])


def test_xla_keeps_the_range_of_a_denominator():
    model = sc.lambdify(nn.activation(lambda z: 1e20 / z, R), "jax")
    np.testing.assert_allclose(jax.jit(jax.grad(model.I, 1))((), 1e25), -1e-30, rtol=1e-6)
