"""Code that means one thing to NumPy must never be proved as another."""

import time

import numpy as np
import pytest
import sympy as sp
from prover.passes import A, X, m, n, x

import symcat as sc
from symcat import Para

M, s = sc.tensor("M", m, n, below=2), sc.tensor("s")
a, c = sc.tensor("a", n, below=2), sc.tensor("c", n, below=2)


def hidden(X, M):
    return np.where(M, X, -np.inf)


@pytest.mark.parametrize(
    "code",
    [
        lambda X, M, s: np.exp(hidden(X, M) * s),
        lambda X, M, s: np.exp(hidden(X, M) + np.log(X)),
        lambda X, M, s: np.exp(hidden(X, M) + hidden(X, M) / s),
        lambda X, M, s: np.exp(hidden(X, M) - hidden(X, M).max(1, keepdims=True)),
    ],
)
def test_minus_infinity_hides_no_nan(code):
    verdict = sc.verify(0 * X, np.where(M, 0, code(X, M, s)), strict=True)
    arrays = {"X": 1.0, "s": 1.0} | verdict.counterexample.arrays
    with np.errstate(all="ignore"):
        result = code(arrays["X"], arrays["M"], arrays["s"])
    assert not np.isfinite(result).all() or (arrays["X"] == 0).any()  # log 0 counts as undefined


def test_a_scale_needs_to_be_positive_only_under_the_mask():
    def backward(d, X, M, s):
        return d * np.exp(hidden(X, M) * s) * abs(s), None, None

    verdict = sc.verify_gradient(lambda X, M, s: np.exp(hidden(X, M) * s), backward, X, M, s)
    assert verdict.counterexample.arrays["s"] < 0 and verdict.counterexample.arrays["M"].all()


def test_entries_that_were_never_set_are_undefined():
    def backward(d, x, first):
        g = np.empty_like(x)
        g[1:] = d
        if first:
            g[0] = 0 * g[1:].sum()
        return g

    assert sc.verify_gradient(lambda x, _: x[1:], backward, x, True)
    assert "undefined" in repr(sc.verify_gradient(lambda x, _: x[1:], backward, x, False))


def test_an_empty_array_can_be_filled_by_parts():
    def swapped(y):
        out, half = np.empty_like(y), y.shape[0] // 2
        out[:half], out[half:] = y[half:], y[:half]
        return out

    y, numbers = sc.tensor("y", 2 * n), np.arange(6.0)
    verdict = sc.verify_gradient(swapped, lambda d, y: swapped(d), y)
    assert repr(verdict) == "proved for all n"
    model = sc.lambdify(Para(swapped(y), inputs=[y]).subs({n: 3}))
    assert model.I((), numbers).tolist() == swapped(numbers).tolist()


@pytest.mark.parametrize(
    "question",
    [
        lambda x: x.shape[0] % 2,
        lambda x: x.shape[0] - 1,
        lambda x: x.shape[0] // 2,
        lambda x: x.shape[0] % 16,
        lambda x: x.shape[0] % 64,
        lambda x: (x.shape[0] + 1) % 128,
        lambda x: x.shape[0] - 100,
        lambda x: not isinstance(x, np.ndarray),
        lambda x: not isinstance(x.shape[0], int),
    ],
)
def test_a_branch_that_tracing_cannot_see_is_refused(question):
    with pytest.raises(sc.SymcatError, match="other values when it runs again at n = "):
        sc.verify_gradient(lambda x: 2 * x, lambda d, x: 2 * d if question(x) else d, x)


GAIN, SIGMA, OUTER = sp.Symbol("gain"), sp.Function("sigma"), sc.tensor("w", n)
FACTORS = {
    "a symbol": (lambda: GAIN, "other values when it runs again at n = 2"),
    "an opaque function": (lambda: SIGMA(GAIN), "other values when it runs again at n = 2"),
    "a scalar tensor": (lambda: s, "other values when it runs again at n = 2"),
    "a tensor of symbolic size": (lambda: OUTER, r"computes Mod\(n, 2\), which may be 0"),
    "a symbolic size": (lambda: sc.arange(n), r"computes Mod\(n, 2\), which may be 0"),
}


@pytest.mark.parametrize(("factor", "message"), FACTORS.values(), ids=FACTORS)
def test_such_a_branch_is_refused_in_code_that_gives_no_numbers(factor, message):
    def forward(x):
        return x * factor()

    assert sc.verify_gradient(forward, lambda d, x: d * factor(), x)
    with pytest.raises(sc.SymcatError, match=message):
        sc.verify_gradient(forward, lambda d, x: d * factor() if x.shape[0] % 2 else d, x)


@pytest.mark.parametrize("block", [32, 512])
def test_such_a_branch_is_found_behind_a_costly_forward_pass(block):
    def softmax(X):
        return np.exp(X) / np.exp(X).sum(1, keepdims=True)

    def backward(d, X):
        p = softmax(X)
        return p * (d - (d * p).sum(1, keepdims=True)) if X.shape[1] % block else d

    with pytest.raises(sc.SymcatError, match=f"runs again at m = .*, n = {block}"):
        sc.verify_gradient(softmax, backward, X)


def test_code_with_symbols_that_changes_between_runs_is_refused_at_fixed_sizes():
    factors = iter([1])
    with pytest.raises(sc.SymcatError, match="other values when it runs again,"):
        sc.verify_gradient(lambda s: GAIN * s * next(factors, 2), lambda d, s: GAIN * d, s)


def test_such_a_branch_may_not_bring_a_new_symbol():
    with pytest.raises(sc.SymcatError, match="other values when it runs again at n = 2"):
        sc.verify_gradient(np.copy, lambda d, x: d if x.shape[0] % 2 else GAIN * d, x)


def test_code_with_symbols_may_compute_a_length_that_can_be_zero():
    def scaled(x):
        return GAIN * x / (x.shape[0] - 1)

    assert sc.verify_gradient(scaled, lambda d, x: scaled(d), x)


def test_a_timeout_that_cuts_the_guard_short_proves_nothing():
    def backward(d, x):
        time.sleep(0.02)
        return d if x.shape[0] % 16 else 2 * d

    assert sc.verify_gradient(np.copy, backward, x, timeout=0.05).status == "unknown"


def test_the_incoming_gradient_captures_no_tensor_of_its_name():
    other = sc.tensor("d", n)
    assert sc.verify_gradient(lambda x: x * other, lambda d, x: d * other, x)
    assert sc.verify_gradient(lambda x: x * other, lambda d, x: d * d, x).status == "refuted"
    assert sc.verify_gradient(np.copy, lambda d, x: other, x).status == "refuted"


def test_an_array_that_is_an_argument_is_left_alone():
    def forward(y, scale):
        scale *= 2
        return y * scale

    scale = np.array([1.0, 2.0])
    assert sc.verify_gradient(forward, lambda d, y, k: 2 * d * k, sc.tensor("y", n, 2), scale)
    assert scale.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (lambda: np.exp(A + np.triu(np.ones_like(A), 1) * -np.inf), "0 times it is NaN"),
        (lambda: (x > 0) * -np.inf, "0 times it is NaN"),
        (lambda: a + c, "truths or integers"),
        (lambda: a[::-1] + (x > 0), "truths or integers"),
        (lambda: M @ a, "truths or integers"),
        (lambda: np.diff(a), "truths or integers"),
        (lambda: ~a.astype(int), "does not take a tensor of int"),
        (lambda: a.astype(np.uint8), "wraps round"),
        (lambda: np.sum(x > 0, dtype=bool), "np.any"),
        (lambda: np.mean(a, dtype=int), "cannot be rounded"),
        (lambda: np.empty_like(a), "only reals"),
        (lambda: setattr(x.copy(), "flat", 0), "cannot be set"),
        (lambda: np.fmax(x, 0), "np.fmax is not supported"),
    ],
)
def test_what_has_no_one_meaning_is_refused(code, message):
    with pytest.raises(sc.SymcatError, match=message):
        code()


def through_an_ellipsis(A, t):
    entry = A[0, 0, ...]
    entry += 1
    return A


def without_axes(A, t):
    total = alias = np.zeros_like(A.sum())
    alias += A.sum()
    return total


def through_a_scalar_index(A, t):
    row = A[A[:, 0].argmax()]
    row *= 0
    A[t[0]][0] += 1
    return A


def at_mixed_signs(A, t):
    A[[0, -1]] = A[[-1, 0]]
    np.add.at(A, t - 1, 1)
    return np.take(A[t - 1], t - 1, 1) + np.take_along_axis(A, t[:, None] - 1, 0)


@pytest.mark.parametrize("backend", ["numpy", "llvm"])
@pytest.mark.parametrize(
    "code",
    [
        through_an_ellipsis,
        without_axes,
        through_a_scalar_index,
        at_mixed_signs,
        lambda A, t: A[:, 0][A[:, :2].argmax(1)],  # positions below 2 are no mask
    ],
)
def test_values_are_numpys(code, backend):
    t, arrays = (
        sc.tensor("t", n, below=n),
        (np.sin(np.arange(9.0)).reshape(3, 3), np.arange(3) // 2),
    )
    f = Para(code(A.copy(), t), inputs=[A, t]).subs({n: 3})
    found = sc.lambdify(f, backend, "float64").I((), arrays)
    np.testing.assert_allclose(found, code(*arrays))


def test_indices_of_mixed_sign_are_proved():
    assert sc.verify(x[[0, -1]].sum(), x[0] + x[-1])
    assert sc.verify(x[sc.arange(n) - 1], np.roll(x, 1))


def test_a_first_power_may_be_its_matrix():
    B = A.copy()
    np.linalg.matrix_power(B, 1)[0] = 0
    with pytest.raises(sc.SymcatError, match="may share their entries"):
        B + 1


def test_a_copy_has_a_gradient_of_its_own():
    z = x.copy()
    assert sc.verify(sc.grad((x * z).sum(), z), x)


@pytest.mark.parametrize("backend", ["numpy", "llvm"])
def test_two_infinities_add_in_logarithms(backend):
    model = sc.lambdify(Para(np.logaddexp(x, s), inputs=[x, s]).subs({n: 2}), backend)
    assert model.I((), ([-np.inf, 1], -np.inf)).tolist() == [-np.inf, 1]
