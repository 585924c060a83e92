"""What holds however the system schedules the threads."""

import _thread
import os
import re
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

import symcat as sc
from symcat import losses, nn, optimisers
from symcat.compiler.llvm import compiled
from symcat.compiler.llvm.machine import host
from symcat.training import fit

CASES = {  # the network, the shape of an input, the batch and the optimiser
    "cut nests": (lambda: nn.dense(500, 96, nn.sigmoid) >> nn.dense(96, 5), [500], 32, None),
    "delayed": (lambda: nn.dense(500, 96, nn.sigmoid) >> nn.dense(96, 5), [500], 1, None),
    "rounds": (lambda: nn.lstm(8, 24, 30) >> nn.dense(24, 5), [30, 8], 32, optimisers.adam()),
}
cases = pytest.mark.parametrize("case", CASES)


@cache
def setting(case, threads=3):
    build, shape, batch, optimiser = CASES[case]
    learner = sc.GradientDescent(0.01, losses.quadratic, optimiser=optimiser)(build())
    model, random = sc.lambdify(learner, threads=threads), np.random.default_rng(0)
    X, Y = random.standard_normal((1280, *shape), "f"), random.standard_normal((1280, 5), "f")

    def train(params=None, count=None, X=X, **options):
        start = model.init() if params is None else params
        return model.fit(start, X[:count], Y[:count], batch_size=batch, progress=False, **options)

    return train


def bits(run):
    return [array.tobytes() for array in run.params]


@pytest.fixture
def absent(monkeypatch):
    """The helpers that were asked for. None of them starts."""
    asked = []
    idle = SimpleNamespace(start_new_thread=lambda work, given: asked.append((work, *given)))
    monkeypatch.setattr(compiled, "_thread", idle)
    return asked


@cases
def test_several_runs_at_once_give_the_same_bits(case):
    train = setting(case)
    first = train(epochs=2)
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda _: train(epochs=2), range(8)))
    assert all((bits(run), run.losses) == (bits(first), first.losses) for run in runs)


@cases
def test_no_share_misses_an_infinite_input(case):
    """The activations saturate, so the error and the parameters may stay finite."""
    random, shape = np.random.default_rng(0), (70, *CASES[case][1])
    for position in [np.zeros(len(shape), int), *random.integers(shape, size=(30, len(shape)))]:
        X = np.ones(shape, "f")
        X[tuple(-1 - position)] = np.inf
        with pytest.raises(sc.SymcatError, match="X holds inf"):
            setting(case)(count=70, X=X)


def test_a_late_thread_keeps_no_arena_alive(absent, monkeypatch):
    arenas, memory = [], compiled.Compiled.memory

    def watched(*arguments):
        arena = memory(*arguments)
        arenas.append(weakref.ref(arena.base))
        return arena

    monkeypatch.setattr(compiled.Compiled, "memory", watched)
    model = sc.lambdify(nn.dense(300, 300), threads=2)
    model.predict(model.init(), np.ones((2000, 300)))
    assert absent
    assert arenas
    assert all(arena() is None for arena in arenas)
    for work, thread in absent:
        work(thread)


@cases
def test_one_thread_does_the_shares_of_those_that_never_come(case, request):
    expected, asked = bits(setting(case)()), request.getfixturevalue("absent")
    assert bits(setting(case)()) == expected
    assert {thread for _, thread in asked} == {1, 2}
    for work, thread in asked:
        work(thread)  # one that comes late finds nothing to do, and returns


@cases
def test_resuming_is_exact(case):
    train = setting(case)
    assert bits(train(train().params, first_epoch=1)) == bits(train(epochs=2))


@cases
def test_an_interrupt_keeps_the_steps_that_it_reports(case, monkeypatch):
    def advance(self, epoch, seen, loss):
        if not timer.ident:
            timer.start()

    train, timer = setting(case), threading.Timer(0.002, _thread.interrupt_main)
    with monkeypatch.context() as patch, pytest.warns(RuntimeWarning, match="interrupted"):
        patch.setattr(fit.Progress, "advance", advance)
        stopped = train(epochs=10**6, shuffle=False)
    seen = int(re.search(r"after (\d+) of", stopped.stopped)[1])
    expected = train(epochs=len(stopped.epochs), shuffle=False)
    assert bits(stopped) == bits(train(expected.params, seen, shuffle=False) if seen else expected)


def test_a_small_program_stays_on_one_thread(absent):
    learner = sc.GradientDescent(0.01, losses.quadratic)(nn.dense(20, 10, nn.sigmoid))
    model = sc.lambdify(learner, threads=8)
    model.fit(model.init(), np.ones((50_000, 20)), np.ones((50_000, 10)), 1, 8, progress=False)
    assert not absent


def test_one_thread_means_one(absent):
    setting("rounds", 1)()
    assert not absent


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="It needs affinities.")
def test_the_default_respects_affinity():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        assert host("float32").threads == 1
    finally:
        os.sched_setaffinity(0, cores)
