"""Random programs against the oracle, at every vector width and on several threads."""

from dataclasses import replace
from random import Random
from unittest import mock

import numpy as np
import pytest
import sympy as sp
from compiler.llvm.descents import trained
from compiler.plain_python import evaluate, shape, train
from compiler.random_programs import Generator, array
from hypothesis import given, settings
from hypothesis import strategies as st

import symcat as sc
from symcat import losses, nn
from symcat.compiler.llvm import function, loop
from symcat.compiler.llvm.machine import host
from symcat.compiler.llvm.schedule import rounds
from symcat.compiler.lowering import lowered
from symcat.compiler.passes.batch import averaged
from symcat.ir import terms as t
from symcat.ir.index import Index, Letter, axis, fresh
from symcat.ir.program import Equation, Program

seeded = settings(max_examples=50, deadline=None, derandomize=True, database=None)
randoms = st.randoms(use_true_random=True)


def some_machine(random):
    """LLVM splits or widens vectors to fit the host, so the code for any width runs here.

    With tiny caches and barriers that cost nothing, small programs are cut up as large ones are.
    """
    machine = host(random.choice(["float32", "float64"]))
    width = random.choice([16, 32, 64]) // machine.dtype.itemsize
    machine = replace(machine, width=width, registers=random.choice([16, 32]))
    if random.random() < 0.2:
        return machine
    threads, barrier = random.choice([1, 2, 2, 3, 5]), random.choice([1e-4, 1])
    cache = random.choice([32, 1024])
    return replace(machine, threads=threads, barrier=barrier, cache=cache, second_cache=8 * cache)


def draw(random, sizes, dtype, zeros=0.1):
    generator = np.random.default_rng(random.getrandbits(32))
    values = generator.uniform(-1, 1, sizes) * (generator.random(sizes) > zeros)
    return np.array(values, dtype)


def assert_close(actual, expected, dtype):
    for a, b in zip(actual, expected, strict=True):
        assert a.shape == b.shape
        assert a.dtype == dtype
        tolerance = 300 * np.finfo(dtype).eps * np.abs(b).max(initial=1)
        np.testing.assert_allclose(a, b, rtol=0, atol=tolerance, equal_nan=False)


def check_function(random):
    program, machine = Generator(random).program(), some_machine(random)
    arrays = [draw(random, shape(var), machine.dtype) for var in program.inputs]
    actual = function(program, machine.dtype, machine)(*arrays)
    assert_close(actual, evaluate(program, *arrays), machine.dtype)


def check_loop(random):
    generator, machine = Generator(random), some_machine(random)
    sizes = generator.shape(random.randint(0, 2))
    olds = [array("p", *sizes), array("q", *sizes), array("r", *generator.shape(2))]
    stream = array("x", random.choice([1, 1, 3, 9]), *generator.shape(random.randint(0, 1)))
    generator.inputs += [*olds, stream]
    generator.ready += generator.inputs
    steps, news = list(generator.steps()), []
    for old in olds:
        scope = {Letter("axis", k): n for k, n in enumerate(shape(old))}
        body = t.own_entry(old) - generator.term(scope, 1) * generator.entry(scope, stream) / 8
        steps.append(Equation(array("new", *shape(old)), body))
        generator.ready.append(steps[-1].var)
        alike = [var for var in generator.ready if var.shape == old.shape]
        news.append(random.choice([steps[-1].var, random.choice(alike)]))
    steps.append(generator.equation(array("E")))
    program = Program(tuple(generator.inputs), tuple(steps), (*news, steps[-1].var))

    check_training(random, program, machine, 3, 2)


def check_training(random, program, machine, carried, steps):
    """The program has one stream. Gives the loop."""
    stream, dtype = program.inputs[carried], machine.dtype
    params = [draw(random, shape(var), dtype) for var in program.inputs[:carried]]
    data = [draw(random, (5, *shape(stream)[1:]), dtype, random.choice([0, 0.8]))]
    rest = [draw(random, shape(var), dtype) for var in program.inputs[carried + 1 :]]
    order = np.array(random.choices(range(5), k=steps * shape(stream)[0]), np.int64)
    expected, error = train(program, params, data, order, rest)
    compiled = loop(program, dtype, carried, 1, machine)
    actual = trained(compiled, params, data, order, rest)
    assert actual.steps == steps
    assert_close([*actual.params, dtype.type(actual.error)], [*expected, np.array(error)], dtype)
    return compiled


def check_batches(random):
    """Any program of one example, with its results averaged over a batch."""
    generator, machine = Generator(random), some_machine(random)
    old = array("p", *generator.shape(random.randint(0, 2)))
    stream = array("x", *generator.shape(random.randint(0, 2)))
    generator.inputs += [old, stream]
    generator.ready += generator.inputs
    steps = list(generator.steps())
    scope = {Letter("axis", k): n for k, n in enumerate(shape(old))}
    slope = generator.entry(scope, generator.ready[-1]) * generator.entry(scope, stream)
    steps.append(new := Equation(array("new", *shape(old)), t.own_entry(old) - slope / 8))
    steps.append(generator.equation(array("E")))
    program = Program(tuple(generator.inputs), tuple(steps), (new.var, steps[-1].var))
    batch, size = random.choice([(2, 1), (3, 1), (4, 2), (6, 2), (5, 5)])
    with mock.patch.object(rounds, "_size", return_value=size):  # whether or not rounds would pay
        check_training(random, averaged(program, batch, [stream]), machine, 1, 2)


def check_outer_products(random):
    """A matrix that multiplies some function of the data, and changes by an outer product."""
    m, n = random.choice([16, 17, 24]), random.choice([31, 32, 49])
    machine, generator = replace(some_machine(random), cache=32), Generator(random)
    generator.sizes, is_turned, k = [2, 3, 5], random.random() < 0.5, fresh()
    W, b, data = array("W", *[m, n][:: -1 if is_turned else 1]), array("b", m), array("x", 1, n)
    generator.inputs += [W, b, data]

    def vector(name, size, *operands):
        generator.ready = list(operands)
        scope, var = {Letter("axis", 0): size}, array(name, size)
        body = generator.term(scope, random.randint(0, 1)) + generator.entry(scope, operands[0])
        return Equation(var, t.apply("tanh", body))

    x, v, y = vector("x", n, data), vector("v", n, data), array("y", m)
    at = [axis(0), Index.of(k)][:: -1 if is_turned else 1]
    product = Equation(y, t.summed(k, Index.of(n), t.entry(W, *at) * t.entry(x.var, Index.of(k))))
    u, v = vector("u", m, y, b, data), random.choice([x, v])
    outer = t.entry(u.var, axis(int(is_turned))) * t.entry(v.var, axis(1 - is_turned))
    news = (
        Equation(array("new", *shape(W)), t.own_entry(W) - outer / 16),
        Equation(array("new", m), t.own_entry(b) / 2 + t.own_entry(y) / 16),
        Equation(array("E"), t.entry(y, Index.of(m - 1))),
    )
    steps = (*dict.fromkeys([x, v]), product, u, *news)
    program = Program(tuple(generator.inputs), steps, tuple(new.var for new in news))
    return check_training(random, program, machine, 2, random.choice([5, 16, 19])).grain > 1


def check_products(random):
    """Layers that are large enough to be blocked, against backpropagation written in NumPy."""
    machine, batch = some_machine(random), random.choice([1, 1, 2, 9, 24])
    a, b, c = (random.choice([17, 40, 64, 131]) for _ in range(3))
    layers = nn.linear(a, b) >> nn.activation(sp.tanh, sc.R(b)) >> nn.linear(b, c)
    learner = sc.GradientDescent(sp.Rational(1, 256), losses.quadratic)(layers)
    program = lowered(learner.program.giving(learner.results[1]), batch=batch, mean=True)
    count, dtype = batch * (19 if batch == 1 else 2), machine.dtype
    U, V = params = [draw(random, sizes, dtype) / 4 for sizes in ((b, a), (c, b))]
    X, Y = draw(random, (count, a), dtype, random.choice([0, 0.8])), draw(random, (count, c), dtype)
    for x, y in zip(X.reshape(-1, batch, a), Y.reshape(-1, batch, c), strict=True):
        h = np.tanh(x.astype(float) @ U.T)
        e = (h @ V.T - y) / batch / 256
        U, V = U - (e @ V * (1 - h * h)).T @ x, V - e.T @ h
    actual = trained(loop(program, dtype, 2, 2, machine), params, [X, Y], np.arange(count))
    assert_close(actual.params, [U, V], dtype)


@seeded
@given(randoms)
def test_functions_agree_with_the_oracle(random):
    check_function(random)


@pytest.mark.thorough
@settings(seeded, max_examples=25)
@given(randoms)
def test_loops_agree_with_the_oracle(random):
    check_loop(random)


@pytest.mark.thorough
@settings(seeded, max_examples=25)
@given(randoms)
def test_batches_agree_with_the_oracle(random):
    check_batches(random)


@pytest.mark.thorough
@settings(seeded, max_examples=15)
@given(randoms)
def test_blocked_products_agree_with_numpy(random):
    check_products(random)


def test_delayed_updates_agree_with_the_oracle():
    assert sum(check_outer_products(Random(seed)) for seed in range(6)) >= 4
