"""What cannot fit in memory is refused before it is allocated, and nothing else is."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import symcat as sc
from symcat import nn
from symcat.training import allocation

MiB = 2**20
L = sc.GradientDescent(0.1, sc.losses.quadratic)
X = np.ones((1, 1024))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A model with 4 MiB of parameters."""
    model, path = sc.lambdify(L(nn.linear(1024, 1024)), "numpy"), tmp_path_factory.mktemp("x") / "f"
    model.save(params := model.init(), path)
    return model, params, path


def peak(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


CALLS = {
    "init": (4, lambda model, params, path: model.init()),
    "U": (4, lambda model, params, path: model.U(params, X[0], X[0])),
    "predict": (2, lambda model, params, path: model.predict(params, np.tile(X > 0, (512, 1)))),
    "fit": (12, lambda model, params, path: model.fit(params, X, X, progress=False)),
    "save": (8, lambda model, params, path: model.save(params, path)),
    "load": (8, lambda model, params, path: model.load(path)),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_is_refused_only_if_it_cannot_fit(saved, monkeypatch, name):
    least, call = CALLS[name]

    def refused():
        with pytest.raises(sc.SymcatError, match=r"needs at least .* GiB of memory"):
            call(*saved)

    used = peak(lambda: call(*saved))
    monkeypatch.setattr(allocation, "_SMALL", 0)
    monkeypatch.setattr(allocation, "_headroom", lambda: used)
    call(*saved)
    monkeypatch.setattr(allocation, "_headroom", lambda: least * MiB - 1)
    assert peak(refused) < least * MiB


@pytest.mark.parametrize(
    ("limit", "swap", "left"), [(None, 0, 3), ("max\n", 1, 4), (f"{2**31}\n", 0, 1)]
)
def test_the_bound_follows_the_machine_and_the_container(tmp_path, monkeypatch, limit, swap, left):
    if limit:
        (tmp_path / "memory.max").write_text(limit)
    held = SimpleNamespace(rss=3 * 2**30, shared=2 * 2**30)
    monkeypatch.setattr(allocation, "_CONTAINER", [tmp_path / "memory.max"])
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=4 * 2**30))
    monkeypatch.setattr(psutil, "swap_memory", lambda: SimpleNamespace(total=swap * 2**30))
    monkeypatch.setattr(psutil.Process, "memory_info", lambda self: held)
    with pytest.raises(sc.SymcatError, match=rf"init needs at least 5\.96 GiB.* {left} GiB more"):
        sc.lambdify(nn.dense(40000, 40000)).init()


def test_results_beyond_any_machine_are_refused():
    model = sc.lambdify(nn.linear(1, 1000), "numpy")
    with pytest.raises(sc.SymcatError, match="predict needs at least"):
        model.predict(model.init(), np.broadcast_to(np.float32(1), (10**12, 1)))


def test_an_allocation_that_fails_anyway_is_explained(saved, monkeypatch):
    def fail(*arguments):
        raise MemoryError("Unable to allocate 4 MiB")

    monkeypatch.setattr(np, "empty", fail)
    with pytest.raises(sc.SymcatError, match=r"init ran out of memory \(Unable to allocate"):
        saved[0].init()


def test_init_and_the_probe_make_no_large_temporaries(saved):
    model, _, path = saved
    assert peak(model.init) < 5 * MiB
    assert peak(lambda: model.load(path)) < 12 * MiB
