"""Random programs against the oracle, at every vector width."""

from dataclasses import replace

import numpy as np
from compiler.plain_python import evaluate, shape, train
from compiler.random_programs import Generator, array
from hypothesis import given, settings
from hypothesis import strategies as st

from symcat.compiler.llvm import function, loop
from symcat.compiler.llvm.machine import host
from symcat.ir import terms as t
from symcat.ir.index import Letter
from symcat.ir.program import Equation, Program

seeded = settings(max_examples=50, deadline=None, derandomize=True, database=None)
randoms = st.randoms(use_true_random=True)


def some_machine(random):
    """LLVM splits or widens vectors to fit the host, so the code for any width runs here."""
    machine = host(random.choice(["float32", "float64"]))
    width = random.choice([16, 32, 64]) // machine.dtype.itemsize
    return replace(machine, width=width, registers=random.choice([16, 32]))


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

    params = [draw(random, shape(var), machine.dtype) for var in olds]
    data = [draw(random, (5, *shape(stream)[1:]), machine.dtype, random.choice([0, 0.8]))]
    rest = [draw(random, shape(var), machine.dtype) for var in program.inputs[4:]]
    order = np.array(random.choices(range(5), k=2 * shape(stream)[0]), np.int64)
    expected, error = train(program, params, data, order, rest)
    total = loop(program, machine.dtype, 3, 1, machine)(params, data, order, rest)
    assert_close([*params, machine.dtype.type(total)], [*expected, np.array(error)], machine.dtype)


@seeded
@given(randoms)
def test_functions_agree_with_the_oracle(random):
    check_function(random)


@settings(seeded, max_examples=25)
@given(randoms)
def test_loops_agree_with_the_oracle(random):
    check_loop(random)
