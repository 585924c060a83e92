"""Labels, plain vectors and files as data, and parameters by name."""

import tracemalloc

import numpy as np
import pytest
import sympy as sp

import symcat as sc
from symcat import Para, R, losses, nn, optimisers

QUIET = {"progress": False}
CE = losses.softmax_cross_entropy


def model_of(f, loss=CE, optimiser=None, backend="numpy", dtype="float64"):
    return sc.lambdify(sc.GradientDescent(0.1, loss, optimiser=optimiser)(f), backend, dtype)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("kind", [np.int64, np.uint8])
@pytest.mark.parametrize("leading", [(), (3,)])
def test_labels_stand_for_one_hot_targets(leading, kind, backend):
    f, random = nn.dense(2, 4), np.random.default_rng(0)
    model = model_of(sc.vmap(f, 3) if leading else f, backend=backend)
    X, labels = random.normal(size=(11, *leading, 2)), random.integers(0, 4, (11, *leading), kind)
    ours, theirs = (
        model.fit(model.init(), X, Y, 2, 4, validation=(X[:7], Y[:7]), **QUIET)
        for Y in (labels, np.eye(4)[labels])
    )
    for x, y in [*zip(ours.params, theirs.params, strict=True), (ours.losses, theirs.losses)]:
        np.testing.assert_allclose(x, y, rtol=1e-12)
    W, b = ours.params
    scores = X[:7] @ W.T + b
    chosen = np.take_along_axis(scores, labels[:7, ..., None], -1).sum()
    loss = (np.log(np.exp(scores).sum(-1)).sum() - chosen) / 7
    for run in (ours, theirs):
        assert run.validation["loss"][-1] == pytest.approx(loss)
        assert run.validation["accuracy"][-1] == pytest.approx(
            (scores.argmax(-1) == labels[:7]).mean()
        )
    for method in (model.U, model.r):
        pair = (method(ours.params, X[0], y)[0] for y in (labels[0], np.eye(4)[labels[0]]))
        np.testing.assert_allclose(*pair, rtol=1e-12)


@pytest.mark.parametrize(
    ("loss", "labels", "message"),
    [
        (CE, [0, 3], r"holds 3 at \[1\].*from 0 to 2"),
        (CE, [-1, 0], "holds -1"),
        (CE, [0.5, 0], "holds 0.5"),
        (CE, [np.nan, 0], "holds nan"),
        (CE, [[0], [1]], r"N examples have \(N, 3\)"),
        (losses.quadratic, [0, 1], "For labels, use softmax_cross_entropy"),
    ],
)
def test_bad_labels(loss, labels, message):
    model = model_of(nn.dense(2, 3), loss)
    with pytest.raises(sc.SymcatError, match=message):
        model.fit(model.init(), np.ones((2, 2)), labels)


def test_one_output_takes_a_plain_vector():
    model, X = model_of(nn.dense(1, 1), losses.quadratic), np.linspace(-1, 1, 9)
    run = model.fit(model.init(), X, 3 * X + 1, 40, validation=(X, 3 * X + 1), **QUIET)
    np.testing.assert_allclose([p.item() for p in run.params], [3, 1], atol=1e-3)
    assert [*run.validation] == ["loss"]
    np.testing.assert_allclose(model.U(([[0]], [0]), [2], 5)[1], [0.5])


def peak(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_labels_are_never_spread_into_one_hot_arrays(backend):
    model = model_of(nn.dense(1, 2000), backend=backend, dtype="float32")
    X, labels = np.ones((6000, 1)), np.arange(6000) % 2000

    def fit(count):
        data = X[:count], labels[:count]
        return model.fit(model.init(), *data, batch_size=20, validation=data, **QUIET)

    fit(20)
    assert peak(lambda: fit(6000))[1] < 6000 * 2000 * 4 / 3


@pytest.mark.sampled(3)
@pytest.mark.parametrize("kind", [np.uint8, np.float32, np.float64])
def test_a_file_is_converted_in_pieces(kind, tmp_path):
    model, random = (
        model_of(nn.dense(2000, 3), backend="llvm", dtype="float32"),
        np.random.default_rng(0),
    )
    np.save(tmp_path / "X.npy", random.integers(0, 2, (5003, 2000), np.uint8).astype(kind))
    X, labels = np.load(tmp_path / "X.npy", mmap_mode="r"), random.integers(0, 3, 5003)

    def fit(X):
        return model.fit(model.init(), X, labels, 2, 10, validation=(X, labels), **QUIET)

    expected, (run, most) = fit(np.array(X)), peak(lambda: fit(X))
    np.testing.assert_equal(run.params, expected.params)
    assert (run.losses, run.validation) == (expected.losses, expected.validation)
    assert most < X.size * 4 / 2


def test_overlapping_windows_are_not_written_out():
    model = model_of(nn.dense(1000, 3), backend="llvm", dtype="float32")
    X = np.lib.stride_tricks.sliding_window_view(np.sin(np.arange(10_999)), 1000)
    labels = np.arange(10_000) % 3
    expected = model.fit(model.init(), X.copy(), labels, batch_size=10, **QUIET)
    run, most = peak(lambda: model.fit(model.init(), X, labels, batch_size=10, **QUIET))
    np.testing.assert_equal(run.params, expected.params)
    assert most < X.size * 4 / 2


def test_looking_ahead_changes_neither_the_start_nor_who_opens_a_checkpoint(tmp_path):
    f = nn.dense(3, 4, sp.tanh) >> nn.scalar(R(4)) >> nn.dense(4, 2)
    model, plain = model_of(f, optimiser=optimisers.nesterov(look_ahead=True)), model_of(f)
    model.save(model.init(), tmp_path / "net")
    np.testing.assert_equal(sc.lambdify(f, dtype="float64").load(tmp_path / "net"), plain.init())


def test_parameters_go_by_name(tmp_path):
    W, x = sc.tensor("W", 2, init=3), sc.tensor("x", 2)
    f = nn.dense(2, 2) >> Para(W * x, W, x) >> nn.rms_norm(2)
    model = model_of(f, losses.quadratic, optimisers.momentum())
    params, X = model.init(), np.array([[1.0, 2], [0, 1]])
    named = model.named(params)
    assert [*named] == "W_2 b W g v_W_2 v_b v_W v_g".split()  # noqa: SIM905
    assert [*named] == [str(symbol) for symbol in model.morphism.params]
    assert (named["W"].tolist(), named["g"].tolist()) == ([3, 3], [1, 1])
    shuffled = dict(reversed(named.items()))
    np.testing.assert_equal(model.U(shuffled, *X), model.U(params, *X))
    np.testing.assert_equal(model.r(shuffled, *X), model.r(params, *X))
    np.testing.assert_equal(*(model.fit(p, X, X, **QUIET).params for p in (shuffled, params)))
    model.save(shuffled, tmp_path / "net")
    np.testing.assert_equal(model.load(tmp_path / "net"), params)
    h = X @ named["W_2"].T * 3
    expected = h / np.sqrt((h**2).mean(1, keepdims=True) + 1e-5)
    for weights in (params[:4], model.named(params[:4]), dict(zip(f.params, params, strict=False))):
        np.testing.assert_allclose(model.predict(weights, X), expected)
        np.testing.assert_allclose(model.I(weights, X[0]), expected[0])
    np.testing.assert_equal(named | model.named(params[:4]), named)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda named: named | {"w": 1}, "has 'w', but this model's are: W, b, v_W, v_b"),
        (lambda named: {"W": named["W"]}, "has no 'b'"),
        (lambda named: {"W": named["W"], "b": named["b"]}, "no 'v_W'.*state"),
        (lambda named: [named["W"], named["b"]], "weights alone.*state"),
        (lambda named: named | {"b": [1]}, r"params\['b'\] has the shape \(1,\)"),
    ],
)
def test_bad_names(change, message):
    model = model_of(nn.dense(2, 2), optimiser=optimisers.momentum())
    with pytest.raises(sc.SymcatError, match=message):
        model.fit(change(model.named(model.init())), np.ones((1, 2)), [0])


def test_initial_values_survive_every_construction():
    n = sc.sizes("n")
    f = sc.vmap(sc.tie(nn.layer_norm(n) >> nn.layer_norm(n), 2), 3).subs({n: 2})
    eta = optimisers.nesterov(look_ahead=True).lens(f.param_space, 1)
    learner = sc.Optic.derivative(f).reparametrise(eta).to_lens().to_learner()
    model = sc.lambdify(learner, "numpy")
    found = {name: x.tolist() for name, x in model.named(model.init()).items()}
    assert found == {"g": [1, 1], "b": [0, 0], "s_g": [0, 0], "s_b": [0, 0]}


def test_the_request_of_a_label_passes_through_a_composite_of_learners():
    L = sc.GradientDescent(0.1, CE)
    parts = nn.dense(2, 3, sp.tanh), nn.dense(3, 3) >> nn.bias(R(3))
    models = [
        sc.lambdify(x, "numpy", "float64")
        for x in (L(parts[0]) >> L(parts[1]), L(parts[0] >> parts[1]))
    ]
    ours, theirs = (model.U(model.init(), [1, 2], 1) for model in models)
    np.testing.assert_allclose(ours[0], theirs[0])
