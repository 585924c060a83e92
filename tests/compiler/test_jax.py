import os
import subprocess
import sys

import numpy as np
import pytest
import sympy as sp
from training import oracle

import symcat as sc
from symcat import nn

jax = pytest.importorskip("jax")
pytestmark = pytest.mark.filterwarnings("error")

L = sc.GradientDescent(0.1, sc.losses.quadratic)


def test_it_agrees_with_the_other_back_ends_in_float64():
    layers = [oracle.dense(3, 4, sp.erf)]
    for kind in oracle.KINDS[1:]:
        layers.append(kind(layers[-1].width, 2, nn.sigmoid))
    net = layers[0].morphism
    for layer in layers[1:]:
        net = net >> layer.morphism
    descent = sc.GradientDescent(0.1, sc.losses.quadratic, optimiser=sc.optimisers.momentum())
    X, Y = (np.random.default_rng(0).normal(size=(7, n)) for n in (3, layers[-1].width))
    results = []
    for backend in ("jax", "numpy", "llvm"):
        model = sc.lambdify(descent(net), backend, "float64")
        run = model.fit(model.init(), X, Y, epochs=2, batch_size=4, progress=False)
        outputs = model.predict(run.params, X), model.r(run.params, X[0], Y[0])
        results.append(oracle.flat([*run.params, run.losses, *outputs]))
    np.testing.assert_allclose(results[1:], [results[0]] * 2, rtol=1e-10, atol=1e-14)
    assert jax.numpy.ones(1).dtype == np.float32  # JAX's own setting is untouched


def test_jit_vmap_and_grad_transform_its_functions():
    model = sc.lambdify(L(nn.lstm(2, 3, 4)), "jax")
    params, X, target = model.init(), np.float32(np.arange(40).reshape(5, 4, 2) / 40), np.ones(3)
    outputs = jax.jit(jax.vmap(model.I, (None, 0)))(params, X)
    np.testing.assert_allclose(outputs, sc.lambdify(nn.lstm(2, 3, 4)).predict(params, X), atol=1e-6)
    gradients = jax.grad(lambda p: ((model.I(p, X[1]) - target) ** 2).sum() / 2)(params)
    expected = oracle.flat(params) - 0.1 * oracle.flat(gradients)
    np.testing.assert_allclose(oracle.flat(model.U(params, X[1], target)), expected, atol=1e-6)
    assert "lax.scan" in model.source
    with pytest.raises(sc.SymcatError, match=r"must have \(4, 2\)"):
        jax.jit(model.I)(params, X)


SHARDED = """
import jax, numpy as np, symcat as sc
from jax.sharding import Mesh, NamedSharding, PartitionSpec

learner = sc.GradientDescent(0.1, sc.losses.quadratic)(sc.nn.dense(3, 2, sc.nn.sigmoid))
model = sc.lambdify(learner, "jax")
params, X, Y = model.init(), np.float32(np.arange(24).reshape(8, 3) / 24), np.ones((8, 2), "f")
rows = NamedSharding(Mesh(np.array(jax.devices()), ("batch",)), PartitionSpec("batch"))
each = jax.jit(jax.vmap(model.U, (None, 0, 0)))(params, *jax.device_put((X, Y), rows))[0]
assert [shard.data.shape for shard in each.addressable_shards] == [(4, 2, 3)] * 2
expected = sc.lambdify(learner, "numpy").fit(params, X, Y, batch_size=8, progress=False).params[0]
np.testing.assert_allclose(each.mean(0), expected, atol=1e-6)


def error(params, X):
    return jax.lax.psum(((jax.vmap(model.I, (None, 0))(params, X) - 1) ** 2).sum() / 16, "batch")


specs = {"in_specs": (PartitionSpec(), rows.spec), "out_specs": PartitionSpec()}
slope = jax.jit(jax.grad(jax.shard_map(error, mesh=rows.mesh, **specs)))(params, X)[0]
np.testing.assert_allclose(params[0] - 0.1 * slope, expected, atol=1e-6)
"""


def test_a_batch_is_sharded_over_two_devices():
    flags = {"XLA_FLAGS": "--xla_force_host_platform_device_count=2", "JAX_PLATFORMS": "cpu"}
    result = subprocess.run(
        [sys.executable, "-c", SHARDED], env=os.environ | flags, capture_output=True, timeout=300
    )
    assert result.returncode == 0, result.stderr.decode()
