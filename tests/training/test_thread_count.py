"""The `threads` keyword of `lambdify`."""

import pickle

import pytest

import symcat as sc


@pytest.mark.parametrize("threads", [None, 1, 3])
def test_the_count_is_kept(threads):
    model = pickle.loads(pickle.dumps(sc.lambdify(sc.nn.linear(2, 1), threads=threads)))
    assert model.threads == threads
    assert model.I(([[1, 2]],), [3, 4]) == [11]


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2", True])
def test_the_count_is_a_positive_integer(threads):
    with pytest.raises(sc.SymcatError, match="threads must be a whole number of at least 1"):
        sc.lambdify(sc.nn.linear(2, 1), threads=threads)


@pytest.mark.parametrize("backend", ["numpy", "jax"])
def test_only_llvm_takes_a_count(backend):
    with pytest.raises(sc.SymcatError, match="Leave threads out"):
        sc.lambdify(sc.nn.linear(2, 1), backend, threads=2)
