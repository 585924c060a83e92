"""What lowered programs compute and store, however they were spelt, and their values."""

import math
import random

import numpy as np
import pytest
import sympy as sp
from compiler.plain_python import evaluate, shape
from compiler.random_programs import Generator
from sympy import Piecewise, Sum, exp

import symcat as sc
from symcat import Para, losses
from symcat.compiler import numpy as on_numpy
from symcat.compiler.backend import volume
from symcat.compiler.lowering import lowered
from symcat.compiler.passes import common, pairwise, products
from symcat.ir import terms
from symcat.ir.index import at_axes
from symcat.ir.terms import Apply, Reduce, Select, subterms

i, j, k, l, m = sp.symbols("i j k l m", integer=True)
L = sc.GradientDescent(1, losses.dot)  # as a lens, U is p less the gradient of <output, target>


def arrays(**shapes):
    return [sp.IndexedBase(name, shape=sizes) for name, sizes in shapes.items()]


def is_masked(body):
    def is_bound(x):
        is_plain = isinstance(x.then, Select) or all(not y.children for y in x.then.children)
        return isinstance(x.condition, terms.Test) and x.otherwise is terms.ZERO and is_plain

    return any(isinstance(x, Select) and not is_bound(x) for x in subterms(body))


def cost(f):
    """Of one step: the summands, the entries stored, and the masked sums over three letters.

    A bound on indices is no mask if it stands on a product of two entries: a tile just stops there.
    """
    program = lowered(L.lens(f).program)
    work = guarded = 0
    for var, body in program.definitions.items():
        pending = [(body, {x: int(n) for x, n in at_axes(var.shape).items()})]
        while pending:
            term, sizes = pending.pop()
            if isinstance(term, Reduce):
                sizes = {**sizes, term.letter: int(term.size)}
                if not term.body.height:
                    work += math.prod(sizes.values())
                    guarded += len(sizes) > 2 and is_masked(body)
            pending += ((child, sizes) for child in term.children)
    return work, volume(*program.definitions), guarded


def head(spelling, T, d, is_named=False, inner=lambda x: x):
    """Causal attention, whose queries, keys and values each go through `inner`."""
    X, weights = sp.IndexedBase("X", shape=(T, d)), [sp.IndexedBase(x, shape=(d, d)) for x in "QKV"]
    rows, columns, keys = (i, 0, T - 1), (k, 0, d - 1), (j, 0, T - 1)

    def array(name, entry, *limits):
        return sc.array(entry, *limits, name=name if is_named else None)

    q, key, v = (
        array(f"{W}x", inner(Sum(X[i, m] * W[m, k], (m, 0, d - 1))), rows, columns) for W in weights
    )
    s = array("s", Sum(q[i, k] * key[j, k], columns) / d, rows, keys)
    if spelling == "triangle":
        entry = Sum(exp(s[i, j]) / Sum(exp(s[i, l]), (l, 0, i)) * v[j, k], (j, 0, i))
    elif spelling == "quotient":
        entry = Sum(exp(s[i, j]) * v[j, k], (j, 0, i)) / Sum(exp(s[i, l]), (l, 0, i))
    elif spelling == "reversed":
        back = T - 1 - i
        weight = exp(s[i, T - 1 - j]) / Sum(exp(s[i, T - 1 - l]), (l, back, T - 1))
        entry = Sum(weight * v[T - 1 - j, k], (j, back, T - 1))
    elif spelling == "guard":
        e = array("e", exp(s[i, j]) / Sum(exp(s[i, l]), (l, 0, i)), rows, keys)
        entry = Sum(Piecewise((e[i, j] * v[j, k], j <= i), (0, True)), keys)
    else:
        masked = {
            "minus infinity": exp(Piecewise((s[i, j], j <= i), (-sp.oo, True))),
            "zero": Piecewise((0, j > i), (exp(s[i, j]), True)),
        }
        e = array("e", masked[spelling], rows, keys)
        entry = Sum(e[i, j] / Sum(e[i, l], (l, 0, T - 1)) * v[j, k], keys)
    return Para(sc.array(entry, rows, columns), weights, [X])


SPELLINGS = ["triangle", "quotient", "reversed", "guard", "minus infinity", "zero"]


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_attention_is_fifteen_plain_products(spelling, is_named):
    """Three projections and two products forwards, and two for each backwards, r included."""
    T, d = 96, 40
    work, stored, guarded = cost(head(spelling, T, d, is_named))
    assert work <= 9 * T * d * d + 6 * T * T * d + 8 * T * T
    assert stored <= 12 * T * T + 24 * T * d
    assert not guarded


def test_a_partial_function_of_an_unnamed_array_is_computed_once():
    T, d = 96, 40
    work, stored, _ = cost(head("triangle", T, d, inner=lambda x: x / sp.sqrt(1 + x**2)))
    assert work <= 9 * T * d * d + 7 * T * T * d
    assert stored <= 12 * T * T + 48 * T * d


def test_a_named_outer_product_is_not_stored():
    T, d = 96, 40
    A, B = arrays(A=(T, d), B=(T, d))
    rows, keys, columns = (i, 0, T - 1), (j, 0, T - 1), (k, 0, d - 1)
    pairs = sc.array(A[i, k] * B[j, k], rows, keys, columns, name="pairs")
    f = Para(sc.array(Sum(sp.tanh(Sum(pairs[i, j, k], columns)), (j, 0, i)), rows), [A], [B])
    assert cost(f)[1] <= 8 * T * T


def test_a_name_does_not_change_the_cost():
    T, d = 256, 64
    X, W = sp.IndexedBase("X", shape=(T, d)), sp.IndexedBase("W", shape=(d, d))
    v = sc.array(Sum(X[i, k] * W[k, j], (k, 0, d - 1)), (i, 0, T - 1), (j, 0, d - 1))
    s = sc.array(Sum(v[i, k] * X[j, k], (k, 0, d - 1)) / d, (i, 0, T - 1), (j, 0, T - 1))
    entry = Sum(exp(s[i, j]) / Sum(exp(s[i, l]), (l, 0, i)) * v[j, k], (j, 0, i))
    f = Para(sc.array(entry, (i, 0, T - 1), (k, 0, d - 1)), [W], [X])
    model = sc.lambdify(sc.GradientDescent(1e-4, losses.quadratic)(f))
    data = np.random.default_rng(0).normal(size=(1, T, d))
    assert model.fit(model.init(), data, data, progress=False).stopped is None


def check_against(f, twin, backend, *data):
    """The outputs and the gradients in the parameters, against PyTorch's."""
    torch = pytest.importorskip("torch")
    draw, model = np.random.default_rng(0).normal, sc.lambdify(L.lens(f), backend, dtype="float64")
    params = tuple(draw(size=x.shape) / 3 for x in model.init())
    leaves = [torch.tensor(x, requires_grad=True) for x in params]
    output = twin(torch, *leaves, *map(torch.tensor, data))
    target, inputs = draw(size=output.shape), data if len(data) > 1 else data[0]
    slopes = torch.autograd.grad(output, leaves, torch.tensor(target))
    np.testing.assert_allclose(model.I(params, inputs), output.detach(), atol=1e-10)
    for old, new, slope in zip(params, model.U(params, inputs, target), slopes, strict=True):
        np.testing.assert_allclose(old - new, slope, atol=1e-10)


@pytest.mark.parametrize(
    ("spelling", "backend"), list(zip(SPELLINGS, 3 * ["llvm", "numpy"], strict=True))
)
def test_attention_agrees_with_torch(spelling, backend):
    def twin(torch, Q, K, V, X):
        attend = torch.nn.functional.scaled_dot_product_attention
        return attend(X @ Q, X @ K, X @ V, is_causal=True, scale=1 / 11)

    X = np.random.default_rng(1).normal(size=(23, 11))
    check_against(head(spelling, 23, 11), twin, backend, X)


def mixing(T, d, where):
    """Σ(j where …) A[i, j] h[j, k], with h an unnamed layer."""
    X, W, A = arrays(X=(T, d), W=(d, d), A=(T, T))
    mask = sp.IndexedBase("M", shape=(T, T))
    h = sc.array(Sum(sp.log(X[i, m]) * W[m, k], (m, 0, d - 1)), (i, 0, T - 1), (k, 0, d - 1))
    entry = Sum(Piecewise((A[i, j] * h[j, k], where(mask)), (0, True)), (j, 0, T - 1))
    return Para(sc.array(entry, (i, 0, T - 1), (k, 0, d - 1)), [W, A], [X, mask])


MASKS = {
    "below": (lambda M: j < i, lambda i, j, M: j < i),
    "above": (lambda M: j > i + 1, lambda i, j, M: j > i + 1),
    "band": (lambda M: (j < i) & (j > i - 20), lambda i, j, M: (j < i) & (j > i - 20)),
    "steep": (lambda M: 3 * j <= 2 * i, lambda i, j, M: 3 * j <= 2 * i),
    "others": (lambda M: sp.Ne(i, j), lambda i, j, M: i != j),
    "data": (lambda M: M[i, j] > 0, lambda i, j, M: M > 0),
    "both": (lambda M: (M[i, j] > 0) & (j <= i), lambda i, j, M: (M > 0) & (j <= i)),
}


@pytest.mark.parametrize("name", MASKS)
def test_rows_that_a_mask_hides_may_be_undefined_and_the_rest_is_torchs(name):
    T, d, (where, active) = 40, 16, MASKS[name]
    draw = np.random.default_rng(2)
    X, M = draw.uniform(1, 2, (T, d)), draw.normal(size=(T, T)) - 9 * (np.arange(T) % 5 == 0)
    mask = active(*np.indices((T, T)), M)
    X[~mask.any(0)] = -1

    def twin(torch, W, A, X, _):
        return (A * torch.tensor(mask)) @ (X.abs().log() @ W)

    f = mixing(T, d, where)
    check_against(f, twin, "llvm", X, M)
    work, stored, guarded = cost(f)
    assert work <= 3 * T * d * d + 3 * T * T * d + 8 * T * T
    assert stored <= 12 * T * T + 12 * T * d
    assert not guarded


@pytest.mark.parametrize("name", ["below", "above", "band", "steep"])
def test_on_llvm_an_undefined_row_spoils_only_the_rows_that_read_it(name):
    T, (where, active) = 43, MASKS[name]
    A, X = arrays(A=(T, T), X=(T, T))
    entry = Sum(Piecewise((A[i, j] * sp.log(X[j, k]), where(None)), (0, True)), (j, 0, T - 1))
    model = sc.lambdify(Para(sc.array(entry, (i, 0, T - 1), (k, 0, T - 1)), [], [A, X]))
    (A, X), mask = np.random.default_rng(4).uniform(1, 2, (2, T, T)), active(*np.indices((T, T)), 0)
    expected = np.where(mask[:, [17]], np.nan, (A * mask) @ np.log(X))
    X[17] = -1
    np.testing.assert_allclose(model.I((), (A, X)), expected, rtol=1e-5)


def test_a_narrow_band_gets_no_masked_copy():
    narrow, wide = (cost(mixing(200, 16, lambda M, w=w: (j <= i) & (j > i - w))) for w in (4, 99))
    assert narrow[1] + 200 * 200 <= wide[1]


def test_a_window_on_an_unnamed_array_computes_each_entry_once_as_torch_does():
    T, d, w = 50, 8, 9
    X, W, K = arrays(X=(T, d), W=(d, d), K=(w,))
    h = sc.array(sp.tanh(Sum(X[i, m] * W[m, k], (m, 0, d - 1))), (i, 0, T - 1), (k, 0, d - 1))
    entry = Sum(K[j] * h[i + j, k], (j, 0, w - 1))
    f = Para(sc.array(entry, (i, 0, T - w), (k, 0, d - 1)), [W, K], [X])
    assert volume(*lowered(f.program).definitions) <= 2 * T * d

    def twin(torch, W, K, X):
        return torch.tanh(X @ W).unfold(0, w, 1) @ K

    check_against(f, twin, "llvm", np.random.default_rng(3).normal(size=(T, d)))


def test_each_exponential_of_attention_is_taken_once():
    bodies = lowered(L.lens(head("triangle", 48, 16)).program).definitions.values()
    assert sum(isinstance(x, Apply) for body in bodies for x in subterms(body)) == 1


@pytest.mark.parametrize("seed", range(40))
def test_random_products(seed, monkeypatch):
    """With no thresholds, so that the passes apply to arrays that the oracle can afford."""
    for name in ("_LEAST_WORK", "_LEAST_SHARE"):
        monkeypatch.setattr(products, name, 0)
    monkeypatch.setattr(products, "_LEAST_REUSE", 1)
    for module in (common, pairwise):
        monkeypatch.setattr(module, "_LEAST_ENTRIES", 0)
    program, values = Generator(random.Random(seed)).products(), np.random.default_rng(seed)
    inputs = [np.array(values.uniform(-1, 1, shape(var))) for var in program.inputs]
    found = on_numpy.function(lowered(program), "float64")(*inputs)
    for a, b in zip(found, evaluate(program, *inputs), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-8, atol=1e-10, equal_nan=False)
