import itertools
import re

import numpy as np
import pytest
import sympy as sp

import symcat as sc
from symcat import Para, R, nn
from symcat.training import fit

L = sc.GradientDescent(0.1, sc.losses.quadratic)
X, Y = np.arange(12.0).reshape(4, 3) % 3, np.ones((4, 2))


def spoilt(array, position, value):
    array = array.copy()
    array[position] = value
    return array


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([nn.dense(*sc.sizes("m n"))], "m, n are still symbolic"),
        ([nn.dense(2, 2, sp.Function("sigma"))], "sigma are still unspecified"),
        ([Para.opaque("f", R, R)], "f are still unspecified"),
        ([nn.dense(10**6, 10**6)], "the limit is"),
        (["x + 1"], "takes a Para or a Learner"),
        ([nn.dense(2, 2), "cuda"], "llvm, numpy, jax"),
        ([nn.dense(2, 2), "numpy", "float16"], "float32"),
        ([nn.dense(2, 2), "numpy", None], "float32"),
    ],
)
def test_lambdify(arguments, message):
    with pytest.raises(sc.SymcatError, match=message):
        sc.lambdify(*arguments)


def test_a_huge_intermediate_is_refused_before_it_is_allocated(backend):
    x, i, j = sp.Symbol("x"), *sp.symbols("i j", integer=True)
    table = Para(sc.array(x * i + j, (i, 0, 10**6), (j, 0, 10**6)), inputs=[x])
    with pytest.raises(sc.SymcatError, match="the limit is"):
        sc.lambdify(table, backend).I((), 1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": spoilt(X, (2, 1), np.nan)}, r"X holds nan at \[2, 1\]"),
        ({"Y": spoilt(Y, (3, 0), -np.inf)}, r"Y holds -inf at \[3, 0\]"),
        ({"X": spoilt(X, (0, 0), 1e300)}, "finite in float32"),
        ({"X": X[:3]}, "X has 3 examples but Y has 4"),
        ({"X": X[:0], "Y": Y[:0]}, "no examples"),
        ({"X": X.T}, r"\(3, 4\), but N examples have \(N, 3\)"),
        ({"Y": [0, 1, 1, 0]}, r"numpy.eye\(2\)\[labels\]"),
        ({"X": [[1, 2, 3], [4]]}, "no array of numbers"),
        ({"X": X + 1j}, "real numbers"),
        ({"X": X.astype(str)}, "real numbers"),
        ({"X": X.astype(str).astype(object)}, "real numbers"),
        ({"X": np.ma.masked_equal(X, 1)}, "masked"),
        ({"X": None}, "X is missing"),
        ({"params": np.zeros((2, 3))}, "tuple of 2 array"),
        ({"params": (np.zeros((3, 2)), np.zeros(2))}, r"params\[0\] \(W\) has the shape \(3, 2\)"),
        ({"params": (np.zeros((2, 3)), [0, np.nan])}, "holds nan"),
        ({"epochs": -1}, "epochs"),
        ({"epochs": 1.5}, "epochs"),
        ({"batch_size": 0}, "batch_size"),
        ({"seed": -1}, "seed"),
        ({"validation": X}, "a pair"),
        ({"validation": (X, Y[:1])}, "validation X has 4"),
        ({"constants": 3}, "must be a dict"),
    ],
)
def test_fit(changes, message):
    model = sc.lambdify(L(nn.dense(3, 2)))
    with pytest.raises(sc.SymcatError, match=message):
        model.fit(**{"params": model.init(), "X": X, "Y": Y} | changes)


def test_single_calls(backend):
    model = sc.lambdify(nn.dense(3, 2) @ R, backend)
    with pytest.raises(sc.SymcatError, match="tuple of 2 array"):
        model.I(model.init(), X[0])
    with pytest.raises(sc.SymcatError, match=r"shape \(0,\), but must have \(3,\)"):
        model.I(model.init(), ([], 1))
    with pytest.raises(sc.SymcatError, match="is a Para"):
        model.U(model.init(), (X[0], 1), (Y[0], 1))


def test_any_layout_of_numbers_works_and_is_left_unchanged(backend):
    model = sc.lambdify(L(nn.dense(3, 2)), backend)
    params = model.init()
    expected = model.fit(params, X, Y, progress=False).params[0]
    frozen = np.float32(X)
    unaligned = np.frombuffer(b"\0" + frozen.tobytes(), np.float32, offset=1).reshape(X.shape)
    for array in (frozen, *params):
        array.flags.writeable = False
    forms = [X.astype(kind) for kind in ("u1", "i8", ">f4", "f2", object)]
    forms += [frozen, unaligned, X.tolist(), np.asfortranarray(X), X.repeat(2, 1)[:, ::2]]
    for form in forms:
        run = model.fit(params, form, Y > 0, progress=False)
        np.testing.assert_array_equal(run.params[0], expected)
        np.testing.assert_array_equal(model.I(params, form[1]), model.I(params, X[1]))
    np.testing.assert_array_equal(params[0], model.init()[0])


def test_results_share_no_memory_with_arguments(backend):
    a = np.ones(3, np.float32)
    assert not np.shares_memory(sc.lambdify(Para.id(R(3)), backend).I((), a), a)


@pytest.mark.parametrize(("dtype", "batch"), [("float32", 1), ("float32", 2), ("float64", 3)])
@pytest.mark.parametrize("read", [slice(None), slice(2, 5)])
def test_no_epoch_ends_on_data_that_are_not_finite_even_if_unread(backend, dtype, batch, read):
    x, w = sc.tensor("x", 19), sc.tensor("w")
    model = sc.lambdify(L(Para(np.tanh(w * x[read]).sum(), [w], [x])), backend, dtype)
    options = {"batch_size": batch, "progress": False, "after_epoch": pytest.fail}
    for position, value in zip(np.ndindex(5, 19), itertools.cycle([np.nan, np.inf, -np.inf])):
        bad = spoilt(np.ones((5, 19), dtype), position, value)
        with pytest.raises(sc.SymcatError, match=re.escape(f"X holds {value} at {[*position]}")):
            model.fit([1], bad, np.ones(5), **options)


def test_a_long_run_refuses_such_data_before_it_reaches_them(monkeypatch):
    seen = []
    monkeypatch.setattr(fit, "_LEAST", 0)
    monkeypatch.setattr(fit, "_SECONDS", 0)
    monkeypatch.setattr(fit.Progress, "advance", lambda self, epoch, count, _: seen.append(count))
    model = sc.lambdify(L(nn.dense(3, 2)))
    with pytest.raises(sc.SymcatError, match=r"X holds nan at \[3, 2\]"):
        model.fit(model.init(), spoilt(X, (3, 2), np.nan), Y, shuffle=False, progress=False)
    assert not seen


@pytest.mark.parametrize(
    ("loss", "width", "targets", "message"),
    [
        ("softmax_cross_entropy", 1, [1, 0], "some in Y sum to 0"),
        ("softmax_cross_entropy", 2, [[0, 1], [1, 1]], "some in Y sum to 2"),
        ("softmax_cross_entropy", 2, [[0, 1], [0.3, 0.7]], None),
        ("softmax_cross_entropy", 2, [0, 1], None),
        ("cross_entropy", 1, [1, 2], "from 0 to 1, but Y holds 2"),
        ("cross_entropy", 1, [-1, 1], "from 0 to 1, but Y holds -1"),
        ("cross_entropy", 2, [[1, 1], [0, 0.5]], None),
        ("quadratic", 1, [-1, 2], None),
    ],
)
def test_targets_that_do_not_suit_the_loss_get_a_warning(loss, width, targets, message, recwarn):
    descent = sc.GradientDescent(0.1, getattr(sc.losses, loss))
    learner = descent(nn.dense(3, sc.sizes("n"), nn.sigmoid)).subs({sc.sizes("n"): width})
    model = sc.lambdify(learner, "numpy")
    assert model.fit(model.init(), X[:2], targets, progress=False).stopped is None
    assert [message in str(x.message) for x in recwarn] == [True] * bool(message)
