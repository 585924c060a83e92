"""Layers against NumPy: their values directly, and their gradients by central differences."""

import itertools

import numpy as np
import pytest
import sympy as sp
from numpy.lib.stride_tricks import sliding_window_view

import symcat as sc
from symcat import NNet, Para, R, SymcatError, laws, losses, nn


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def conv(K, b, x, stride=1, padding=0):
    x = np.pad(x, [(0, 0), (padding, padding), (padding, padding)])
    windows = sliding_window_view(x, K.shape[2:], (1, 2))[:, ::stride, ::stride]
    return np.einsum("ocuv,cijuv->oij", K, windows) + b[:, None, None]


def blocks(x, k):
    return sliding_window_view(x, (k, k), (1, 2))[:, ::k, ::k]


def lstm(Wf, bf, Wi, bi, Wg, bg, Wo, bo, xs):
    h = C = np.zeros_like(bf)
    for x in xs:
        z = np.concatenate([x, h])
        C = sigmoid(Wf @ z + bf) * C + sigmoid(Wi @ z + bi) * np.tanh(Wg @ z + bg)
        h = sigmoid(Wo @ z + bo) * np.tanh(C)
    return h


def gru(Wr, br, Wz, bz, M, bm, N, bn, xs):
    hs = [np.zeros_like(br)]
    for x in xs:
        h, both = hs[-1], np.concatenate([x, hs[-1]])
        r, z = sigmoid(Wr @ both + br), sigmoid(Wz @ both + bz)
        hs.append((1 - z) * np.tanh(N @ x + bn + r * (M @ h + bm)) + z * h)
    return np.array(hs[1:])


def rnn(W, b, xs):
    h = np.zeros_like(b)
    for x in xs:
        h = np.tanh(W @ np.concatenate([x, h]) + b)
    return h


MASK = np.array([[1, 0, 1, 1], [0, 0, 0, 0], [0, 1, 1, 0]], dtype=bool)


def sparse(w, b, x):
    W = np.zeros(MASK.shape)
    W[MASK] = w
    return np.tanh(W @ x + b)


def swapped(w, b, x):
    return np.array([x[2], np.tanh(w @ x[:2] + b[0])])


I = NNet.functor(sp.tanh)
LAYERS = {
    "dense": (nn.dense(3, 2, nn.sigmoid), lambda W, b, x: sigmoid(W @ x + b)),
    "conv2d": (nn.conv2d((2, 5, 4), 3, 2), conv),
    "strided": (nn.conv2d((2, 5, 6), 2, 3, stride=2, padding=1), lambda *a: conv(*a, 2, 1)),
    "max_pool": (nn.max_pool((2, 5, 4)), lambda x: blocks(x, 2).max((3, 4))),
    "max_pool 3": (nn.max_pool((1, 6, 7), 3), lambda x: blocks(x, 3).max((3, 4))),
    "average_pool": (nn.average_pool((2, 7, 6), 3), lambda x: blocks(x, 3).mean((3, 4))),
    "flatten": (nn.flatten((2, 3, 4)), np.ravel),
    "reshape": (nn.reshape((2, 6), (4, 1, 3)), lambda x: x.reshape(4, 1, 3)),
    "softmax": (nn.softmax((2, 3)), lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True)),
    "rotate": (
        nn.split(R(1, 2) @ R(3, 2))
        >> Para.swap(R(1, 2), R(3, 2))
        >> nn.concatenate(R(3, 2) @ R(1, 2)),
        lambda x: np.roll(x, -1, 0),
    ),
    "reverse": (
        nn.split(R**20) >> nn.route([R] * 20, range(19, -1, -1)) >> nn.concatenate(R**20),
        lambda x: x[::-1],
    ),
    "linear_map": (nn.linear_map(np.array([[1, 0.5], [0, -2]])), lambda x: [[1, 0.5], [0, -2]] @ x),
    "lstm": (nn.lstm(2, 2, 3), lstm),
    "gru": (nn.gru(3, 2, 3, sequence=True), gru),
    "rnn": (nn.rnn(2, 3, 4), rnn),
    "sparse": (I(NNet.layer(4, 3, np.argwhere(MASK))), sparse),
    "swapped": (I(NNet.layer(2, 1) @ 1 >> NNet.swap(1, 1)), swapped),
}


@pytest.mark.sampled(2)
@pytest.mark.parametrize("backend", ["numpy", "llvm"])
@pytest.mark.parametrize("name", LAYERS)
def test_values_and_gradients(name, backend):
    layer, oracle = LAYERS[name]
    rng = np.random.default_rng(0)
    shapes = (layer.param_space @ layer.dom @ layer.cod).wires
    *arguments, target = (rng.normal(size=tuple(map(int, shape))) for shape in shapes)
    *params, x = arguments
    model = sc.lambdify(sc.GradientDescent(1, losses.dot)(layer), backend=backend, dtype="float64")
    np.testing.assert_allclose(model.I(tuple(params), x), oracle(*arguments), atol=1e-12)

    updates = model.U(tuple(params), x, target)
    gradients = [*(old - new for old, new in zip(params, updates, strict=True))]
    for k, gradient in enumerate([*gradients, model.r(tuple(params), x, target)]):
        nudge = 1e-6 * rng.normal(size=gradient.shape)
        up, down = (
            oracle(*arguments[:k], arguments[k] + sign * nudge, *arguments[k + 1 :])
            for sign in (1, -1)
        )
        assert np.sum(gradient * nudge) == pytest.approx(np.sum((up - down) * target) / 2, rel=1e-6)


def test_a_tie_in_a_pool_gives_the_slope_to_the_first_entry():
    model = sc.lambdify(sc.GradientDescent(1, losses.dot)(nn.max_pool((1, 2, 2))), backend="numpy")
    assert model.r((), np.ones((1, 2, 2)), np.ones((1, 1, 1))).ravel().tolist() == [1, 0, 0, 0]


def test_image_layers_keep_symbolic_sizes():
    c, h, w, o, k = sc.sizes("c h w o k")
    layer = nn.conv2d((c, h, w), o, k)
    assert (layer.cod, layer.param_space) == (R(o, h - k + 1, w - k + 1), R(o, c, k, k) @ R(o))
    net = layer >> nn.max_pool(layer.cod)
    assert net.subs({c: 1, h: 28, w: 29, o: 8, k: 5}).cod == R(8, 12, 12)
    with pytest.raises(SymcatError, match="leave a wire empty"):
        layer.subs({h: 3, k: 5})


def test_convolution_and_pooling_compose_as_learners_at_any_size():
    c, h, w, o, k = sc.sizes("c h w o k")
    L = sc.GradientDescent(sp.Symbol("epsilon"), losses.quadratic)
    layer = nn.conv2d((c, h, w), o, k, sp.Function("sigma"))
    assert sc.verify(laws.composition(L, layer, nn.average_pool(layer.cod)))


def test_concatenate_and_split_are_inverse_at_any_size():
    m, n = sc.sizes("m n")
    wires = R(m) @ R @ R(n)
    assert sc.verify(laws.isomorphism(nn.concatenate(wires), nn.split(wires)))


def test_scalars_and_vectors_of_one_are_isomorphic():
    assert sc.verify(laws.isomorphism(nn.reshape(R, R(1)), nn.reshape(R(1), R)))


def test_lstm_parameters_are_in_the_documented_order():
    a, b = sc.sizes("a b")
    assert nn.lstm_cell(a, b).param_space == (R(b, a + b) @ R(b)) ** 4
    assert sp.expand(nn.lstm_cell(a, b, bias=False).param_space.dimension) == 4 * a * b + 4 * b**2


def test_a_layer_has_a_parameter_for_each_connection_and_each_output():
    pairs = list(itertools.product(range(2), range(3)))
    for keep in itertools.product((False, True), repeat=6):
        layer = I(NNet.layer(3, 2, itertools.compress(pairs, keep)))
        assert layer.param_space.dimension == sum(keep) + 2


def test_a_large_sparse_layer_is_not_written_out_and_trains():
    n, rng = 3000, np.random.default_rng(0)
    band = [(j, i) for j in range(n) for i in range(j, j + 5)]
    learner = sc.GradientDescent(0.05, losses.quadratic)(
        NNet.functor(None)(NNet.layer(n + 4, n, band))
    )
    assert len(learner.program.definitions) < 20
    x = rng.normal(size=(64, n + 4))
    model = sc.lambdify(learner)
    run = model.fit(model.init(seed=0), x, x[:, 1:-3] - x[:, 3:-1], epochs=4, progress=False)
    assert np.abs(run.params[0].reshape(n, 5) - [0, 1, 0, -1, 0]).max() < 0.05


def test_layers_without_inputs_or_outputs():
    assert (I(NNet.layer(0, 2)).dom, I(NNet.layer(2, 0)).cod) == (sc.Space(), sc.Space())
    assert I(NNet.layer(2, 0) @ NNet.layer(0, 3)).param_space == R(3)


def test_a_graph_may_skip_layers_and_choose_its_ports():
    s, t = sp.symbols("s t", cls=sp.Function)
    edges = [("h", "z"), ("y", "h"), ("x", "h"), ("x", "z")]
    f = nn.graph(edges, {"h": s, "z": t}, inputs=["x", "y"], outputs=["z", "h"])
    (w1, w2, w3, w4), (x, y) = f.params, f.inputs
    hidden = s(w2 * y + w3 * x)
    assert (t(w1 * hidden + w4 * x), hidden) == f.I


@pytest.mark.thorough
def test_a_deep_graph_does_not_recurse():
    assert len(nn.graph([(k, k + 1) for k in range(1500)], sp.tanh).program.steps) == 3000


def test_some_parameters_can_become_inputs():
    layer = nn.dense(3, 2)
    moved = nn.params_to_inputs(layer, layer.params[1])
    assert (moved.param_space, moved.dom) == (R(2, 3), R(2) @ R(3))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nn.conv2d((28, 28), 8, 3), "channels, height, width"),
        (lambda: nn.conv2d((1, 4, 4), 8, 5), "does not fit"),
        (lambda: nn.conv2d((1, 4, 4), 8, 3, stride=0), "stride"),
        (lambda: nn.max_pool((1, 4, 4), 1.5), "whole number"),
        (lambda: nn.reshape(6, (4, 2)), "6 entries"),
        (lambda: nn.flatten(R @ R), "one wire"),
        (lambda: nn.softmax(R), "one wire"),
        (lambda: nn.concatenate(R(2, 3) @ R(2, 4)), "first axis"),
        (lambda: nn.copy(3), "must be a space"),
        (lambda: nn.add(R, -1), "whole number"),
        (lambda: nn.route([R], [1]), "no block 1"),
        (lambda: nn.route(3, [0]), "list of spaces"),
        (lambda: nn.dense(2, 2, "relu"), "must be a function"),
        (lambda: nn.lstm_cell("3", 2), "never evaluated"),
        (lambda: nn.linear_map([[1, 2], [3]]), "rows of one length"),
        (lambda: nn.linear_map([["x"]]), "never evaluated"),
        (lambda: nn.params_to_inputs(nn.bias(), sp.Symbol("w")), "not among"),
        (lambda: nn.graph([(0, 1), (1, 2), (2, 1)]), "cycle"),
        (lambda: nn.graph([(0, 1), (1, 2)], {1: sp.tanh}), "2 needs one"),
        (lambda: nn.graph([(0, 1)], inputs=[1]), "no edge enters"),
        (lambda: nn.graph([0, 1]), "pairs"),
        (lambda: nn.graph([(0, 1)], inputs=0), "lists of names"),
        (lambda: nn.linear_map([1, 2]), "rows of one length"),
        (lambda: nn.route([R], [0.0]), "whole number"),
        (lambda: NNet.layer(3, 2, [(2, 0)]), "out of range"),
        (lambda: NNet.layer(3, 2, MASK), "argwhere"),
        (lambda: NNet.layer(3, 2) >> NNet.layer(3, 1), "2 output"),
        (lambda: NNet.functor("tanh"), "must be a function"),
        (lambda: I(nn.bias()), "NNet or a number"),
    ],
)
def test_misuse_is_explained(make, message):
    with pytest.raises(SymcatError, match=message):
        make()
