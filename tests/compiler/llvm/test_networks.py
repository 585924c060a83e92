"""Training at sizes where every rewrite takes effect, against the NumPy back end."""

import re
from dataclasses import replace

import llvmlite.binding as binding
import numpy as np
import pytest
import sympy as sp
from compiler.llvm.descents import trained

import symcat as sc
from symcat import losses, nn, optimisers
from symcat.compiler.backend import shape_of, volume
from symcat.compiler.llvm import compiled, loop
from symcat.compiler.llvm.machine import Machine, host
from symcat.compiler.llvm.schedule.loops import statements, walk
from symcat.compiler.lowering import lowered
from symcat.training import examples, fit


def mlp(m, n):
    return nn.dense(m, n, nn.sigmoid) >> nn.dense(n, 3, sp.tanh)


def convolution():
    layers = nn.conv2d((2, 9, 9), 9, 2) >> nn.conv2d((9, 8, 8), 5, 3, nn.relu, stride=2, padding=1)
    return layers >> nn.max_pool((5, 4, 4)) >> nn.flatten((5, 2, 2))


def sparse_layers():
    pairs = [(j, i) for j in range(20) for i in range(20) if (3 * i + j * j) % 7 < 2 and j != 4]
    layer = sc.NNet.layer(20, 20, pairs)
    return sc.NNet.functor(sp.tanh)(layer >> layer)


CASES = {  # the network, the batch size, the share of zeros in the inputs and the optimiser
    "delayed": (lambda: mlp(203, 77), 1, 0, None),
    "delayed along rows": (lambda: mlp(605, 25), 1, 0, None),
    "momentum": (lambda: mlp(203, 77), 1, 0, optimisers.momentum()),
    "zeros skipped": (lambda: mlp(203, 77), 1, 0.8, None),
    "zeros under momentum": (lambda: mlp(203, 77), 1, 0.8, optimisers.momentum()),
    "blocked": (lambda: mlp(431, 77), 19, 0, None),
    "blocked with zeros": (lambda: mlp(431, 77), 70, 0.8, None),
    "adam": (lambda: mlp(23, 35), 9, 0, optimisers.adam()),
    "lstm": (lambda: nn.lstm(11, 37, 5), 1, 0.8, None),
    "lstm in batches": (lambda: nn.lstm(11, 21, 40), 17, 0, None),
    "convolution": (convolution, 9, 0, None),
    "sparse layers": (sparse_layers, 1, 0, None),
    "sparse layers in batches": (sparse_layers, 9, 0, None),
}


def learner_of(net, optimiser=None):
    return sc.GradientDescent(step=0.05, loss=losses.quadratic, optimiser=optimiser)(net)


def step_of(learner, batch):
    return lowered(learner.program.giving(learner.results[1]), batch=batch, mean=True)


def data_for(program, count, zeros):
    random = np.random.default_rng(0)
    X, Y = (random.normal(size=(count, *shape_of(var)[1:])) for var in program.inputs[-2:])
    return [X * (random.random(X.shape) >= zeros), Y]


@pytest.mark.sampled(4)
@pytest.mark.parametrize("case", CASES)
def test_training_agrees_with_numpy(case):
    build, batch, zeros, optimiser = CASES[case]
    learner = learner_of(build(), optimiser)
    program, reference = step_of(learner, batch), sc.lambdify(learner, "numpy", "float64")
    start, data = reference.init(), data_for(program, max(37, 3 * batch) // batch * batch, zeros)
    expected = reference.fit(start, *data, batch_size=batch, shuffle=False, progress=False).params
    for dtype, width, threads, tolerance in [("float32", 16, 1, 1e-3), ("float64", 4, 3, 1e-10)]:
        machine = replace(host(dtype, threads), width=width, barrier=1)
        given = ([x.astype(dtype) for x in arrays] for arrays in (start, data))
        run = loop(program, dtype, len(start), 2, machine)
        params = trained(run, *given, np.arange(len(data[0]))).params
        for old, a, b in zip(start, params, expected, strict=True):
            np.testing.assert_allclose(a, b, rtol=0, atol=tolerance * np.abs(b - old).max())


@pytest.mark.parametrize("zeros", [0, 0.8])
def test_how_fit_cuts_an_epoch_changes_no_bit(zeros, monkeypatch):
    """Delayed updates round differently unless their blocks start at the same examples."""
    learner = learner_of(mlp(203, 77))
    model, (X, Y) = sc.lambdify(learner, dtype="float64"), data_for(step_of(learner, 1), 70, zeros)
    whole = model.fit(model.init(), X, Y, epochs=2, progress=False).params
    monkeypatch.setattr(fit, "_SECONDS", 0)
    monkeypatch.setattr(examples, "_PIECE", 0)
    monkeypatch.setattr(examples, "_WHOLE", 0)
    cut = model.fit(model.init(), np.asfortranarray(X), Y, epochs=2, progress=False).params
    assert all(np.array_equal(a, b) for a, b in zip(whole, cut, strict=True))


def test_a_block_that_overflows_only_when_delayed_is_taken_in_smaller_ones(monkeypatch):
    """The product of two examples is infinite in float32, though no step of the descent is."""
    learner = learner_of(nn.dense(203, 77, sp.tanh))
    (X, Y), attempts = data_for(step_of(learner, 1), 1000, 0), []
    X[[20, 29], 0], attempt = 16e20, fit.Training._attempt
    reference, model = sc.lambdify(learner, "numpy"), sc.lambdify(learner)
    expected = reference.fit(model.init(), X / 16, Y, shuffle=False, progress=False)
    monkeypatch.setattr(fit.Training, "_attempt", lambda *x: attempts.append(x) or attempt(*x))
    run = model.fit(model.init(), X / 16, Y, shuffle=False, progress=False)
    assert run.stopped is None
    assert run.losses == pytest.approx(expected.losses, rel=1e-4)
    assert 1 < len(attempts) < 20


@pytest.fixture
def schedule(monkeypatch):
    """The nests and the arena that a case compiles to, with eight lanes."""

    def of(case, threads=1):
        build, batch, zeros, optimiser = CASES[case]
        program, seen = step_of(learner_of(build(), optimiser), batch), []
        write = compiled.source
        monkeypatch.setattr(compiled, "source", lambda *given: seen.extend(given) or write(*given))
        params = [np.zeros(shape_of(var), "f") for var in program.inputs[:-2]]
        machine = replace(host("f", threads), width=8, registers=16)
        data = [x.astype("f") for x in data_for(program, 9, zeros)]
        loop(program, "f", len(params), 2, machine).start(params, data, [])
        return seen[:2]

    return of


@pytest.mark.parametrize("case", ["delayed", "delayed along rows", "zeros skipped"])
def test_an_update_is_in_place_and_stores_no_gradient(schedule, case):
    blocks, arena = schedule(case)
    assert len({b.offset for var, b in arena.buffers.items() if volume(var) >= 15_000}) == 1
    steps = [nest.first for nest, around in walk(blocks) if around]
    assert steps
    assert all(volume(x.var) < 15_000 for s in steps for x in (s.target, *s.entries))


def test_a_long_sum_is_blocked_and_skips_zeros(schedule):
    blocks, _ = schedule("blocked with zeros")
    assert any(s.sparse and s.scatters for s in statements(*blocks))


def test_products_with_the_input_leave_the_scan(schedule):
    blocks, _ = schedule("lstm")
    inside = [nest.first for nest, around in walk(blocks) if around and nest.first.over]
    assert [(*s.ranges.values(), *s.over.values()) for s in inside] == [(37, 37)] * 8


def test_a_transposed_convolution_costs_no_more_than_the_convolution(schedule):
    blocks, _ = schedule("convolution")
    costs = [np.prod([*s.ranges.values(), *s.over.values()]) for s in statements(*blocks)]
    assert max(costs) <= 9 * (5 * 4 * 4) * (9 * 3 * 3)


@pytest.mark.parametrize("triple", ["aarch64-unknown-linux-gnu", "x86_64-pc-windows-msvc"])
def test_code_for_other_processors_assembles_and_calls_nothing_outside(triple, monkeypatch):
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    try:
        generator = binding.Target.from_triple(triple).create_target_machine(codemodel="small")
    except RuntimeError:
        pytest.skip(f"This llvmlite cannot generate code for {triple}.")
    listings = []

    def assemble(source):
        listings.append(generator.emit_assembly(binding.parse_assembly(source)))
        return lambda *arguments: 0.0

    monkeypatch.setattr(compiled, "native", assemble)
    program = step_of(learner_of(mlp(70, 33)), 9)
    machine = Machine(np.dtype("f"), 4, 16, triple.split("-")[0], threads=2, barrier=1)
    run = loop(program, "f", 4, 2, machine)
    params = [np.zeros(shape_of(var), "f") for var in program.inputs[:4]]
    run.start(params, [x.astype("f") for x in data_for(program, 9, 0.8)], [])
    called = re.findall(r"\t(?:bl|callq)\t([^*\s]+)", listings[0])  # not through a pointer
    assert "claim" in called
    assert all(f"\n{name}:" in listings[0] for name in called)
    assert re.search("fpcr|ldmxcsr", listings[0], re.IGNORECASE)
