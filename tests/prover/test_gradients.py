"""`verify_gradient` on NumPy code, judged by running that code on arrays."""

import numpy as np
import pytest
from prover.passes import PASSES, A, W, X, labels, m, n, x, y

import symcat as sc
from symcat.errors import SymcatError


def slope(forward, d, arrays, k, at):
    """By central differences, in one entry of one argument."""
    ends = []
    for step in (1e-6, -1e-6):
        moved = [a.copy() for a in arrays]
        moved[k][at] += step
        ends.append(np.sum(d * forward(*moved)))
    return (ends[0] - ends[1]) / 2e-6


@pytest.mark.sampled(3)
@pytest.mark.parametrize("name", PASSES)
def test_a_right_backward_pass_is_proved_for_all_sizes(name):
    arguments, forward, right, _ = PASSES[name]
    verdict = sc.verify_gradient(forward, right, *arguments)
    assert repr(verdict).startswith("proved for all")
    assert verdict._repr_html_()


@pytest.mark.sampled(2)
@pytest.mark.parametrize("name", PASSES)
def test_a_wrong_one_is_refuted_by_arrays_on_which_the_code_is_wrong(name):
    arguments, forward, right, wrong = PASSES[name]
    verdict = sc.verify_gradient(forward, wrong, *arguments)
    arrays = dict(verdict.counterexample.arrays)
    d, at = arrays.pop("d"), tuple(verdict.counterexample.index)
    (k,) = (k for k, name in enumerate(arrays) if f"the gradient in {name}[" in repr(verdict))

    def by_hand(backward):
        given = backward(d.copy(), *(a.copy() for a in arrays.values()))
        return (given[k] if isinstance(given, tuple) else given)[at]

    true = pytest.approx(slope(forward, d, [*arrays.values()], k, at), abs=1e-3)
    assert by_hand(right) == true != by_hand(wrong)


def test_a_gradient_that_is_undefined_where_the_slope_exists_is_refuted():
    verdict = sc.verify_gradient(np.prod, lambda d, x: d * np.prod(x) / x, x)
    assert "undefined on the right" in repr(verdict)
    assert 0 in verdict.counterexample.arrays["x"]


def test_a_mask_of_all_maxima_is_right_apart_from_ties():
    verdict = sc.verify_gradient(np.max, lambda d, x: d * (x == x.max()), x)
    assert verdict and "kink" in repr(verdict)


def test_ties_that_fill_a_region_excuse_nothing():
    def forward(x):
        return np.maximum(x, 0).max()

    def backward(d, x):
        return d * (np.maximum(x, 0) == forward(x))

    assert sc.verify_gradient(forward, backward, x).status == "refuted"


def test_invertibility_is_the_condition_of_an_inverse():
    _, forward, right, _ = PASSES["inverse"]
    assert repr(sc.verify_gradient(forward, right, A)).endswith("where det(A) differs from 0")


def test_a_branch_on_equal_sizes_is_followed():
    def backward(d, X):
        return d.T if X.shape[0] == X.shape[1] else d

    found = sc.verify_gradient(np.copy, backward, X).counterexample.arrays
    assert found["X"].shape == (2, 2)
    assert sc.verify_gradient(np.copy, lambda d, X: d.T.T if X.shape[0] == 1 else d, X)


def test_several_outputs_and_plain_arguments():
    def backward(d, x, rate):
        return d[0] * rate + d[1], None

    assert sc.verify_gradient(lambda x, rate: (rate * x, x.sum()), backward, x, 0.1)
    assert not sc.verify_gradient(lambda x, rate: (x, rate * x.sum()), backward, x, 0.1)


def test_a_pass_may_assign_to_its_arguments():
    def backward(d, x):
        d[x <= 0] = 0
        x *= 0
        return d

    assert sc.verify_gradient(lambda x: np.maximum(x, 0), backward, x)
    assert not sc.verify(x, 0 * x)


def test_code_stays_numerical_when_it_runs_again_on_arrays():
    """Or else all that follows an identity matrix would be computed by SymPy."""
    kinds = set()

    def backward(d, x):
        size = x.shape[0]
        slope = (sc.eye(size) @ d + sc.zeros(size)) * (sc.ones(size) + sc.arange(size))
        kinds.add((isinstance(x, np.ndarray), isinstance(slope, np.ndarray)))
        return slope

    assert sc.verify_gradient(lambda x: x * (1 + sc.arange(x.shape[0])), backward, x)
    assert kinds == {(False, False), (True, True)}


def test_a_timeout_is_reported_as_it_was_given():
    verdict = sc.verify_gradient(np.add, lambda d, x, y: (d, d), x, y, timeout=1e-9)
    assert "the timeout of 1e-09 s passed" in repr(verdict)


@pytest.mark.parametrize(
    ("forward", "backward", "arguments", "message"),
    [
        (np.add, lambda d, x, y: (d, d, d), (x, y), "3 gradient.s. for 2"),
        (np.add, lambda d, x, y: (None, None), (x, y), "nothing to check"),
        (np.matmul, lambda d, X, W: (None, d.T @ X), (X, W), r"in W has the shape \(k, n\)"),
        (lambda W, t: W[t], lambda d, W, t: (None, t), (W, labels), "carries no gradient"),
        (np.copy, lambda d, x: d, (2 * x,), "must come from symcat.tensor"),
        (lambda x: (x, {"cache": x}), lambda d, x: d, (x,), "Leave a cache out"),
        (lambda X: X / np.sqrt(m * n), lambda d, X: d, (X,), r"n \*\* 0.5"),
        (np.tanh, lambda d, x: d, (np.ones(3),), "Declare each array"),
        (lambda p: p["x"], lambda d, p: {"x": d}, ({"x": x},), "argument of its own"),
        (np.tanh, lambda d: d, (x,), r"backward\(d, \*arguments\)"),
        (np.tanh, lambda d, x: np.eye(n) @ d, (x,), "symcat.eye for np.eye"),
        (x, np.copy, (), "two functions first"),
    ],
)
def test_bad_input(forward, backward, arguments, message):
    with pytest.raises(SymcatError, match=message):
        sc.verify_gradient(forward, backward, *arguments)
