import gc
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sympy as sp
from training.oracle import flat

import symcat as sc
from symcat import Learner, Para, losses, nn, optimisers
from symcat.training import fit

p, x, y, eps = sp.symbols("p x y epsilon")
line = Para(p * x, params=[p], inputs=[x])
RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(11, 3)), RANDOM.normal(size=(11, 2))


def regression(backend, optimiser=None, step=0.1, dtype="float64"):
    L = sc.GradientDescent(step, losses.quadratic, optimiser=optimiser)
    return sc.lambdify(L(nn.linear(3, 2)), backend, dtype)


def textbook(name):
    """The direction of each step, from the gradient."""
    v = m = t = 0

    def direction(g):
        nonlocal v, m, t
        if name in ("momentum", "nesterov"):
            v = 0.9 * v + g
            return v if name == "momentum" else g + 0.9 * v
        if name == "adagrad":
            v = v + g * g
            return g / (np.sqrt(v) + 1e-10)
        m, v, t = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g, t + 1
        return m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8) if name else g

    return direction


@pytest.mark.parametrize("name", [None, "momentum", "nesterov", "adagrad", "adam"])
def test_batches_average_gradients_before_the_optimiser(backend, name):
    model = regression(backend, name and getattr(optimisers, name)())
    run = model.fit(model.init(), X, Y, epochs=2, batch_size=4, shuffle=False, progress=False)
    W, direction, errors = model.init()[0], textbook(name), [0, 0]
    for epoch, first in [(e, first) for e in (0, 1) for first in (0, 4, 8)]:
        residual = X[first : first + 4] @ W.T - Y[first : first + 4]
        errors[epoch] += (residual**2).sum() / 2 / len(X)
        W = W - 0.1 * direction(residual.T @ X[first : first + 4] / len(residual))
    np.testing.assert_allclose(run.params[0], W, rtol=1e-10)
    assert run.losses == pytest.approx(errors, rel=1e-10)


def test_another_kind_of_learner_averages_its_updates(backend):
    learner = Learner(I=p * x, U=sp.sin(p * x) + y, r=x, params=[p], inputs=[x], targets=[y])
    run = sc.lambdify(learner, backend).fit((2,), [1, 3], [5, 6], batch_size=9, progress=False)
    assert run.params[0] == pytest.approx((np.sin(2) + np.sin(6) + 11) / 2)
    assert run.losses is None


def test_updates_are_simultaneous(backend):
    q = sp.Symbol("q")
    swap = Learner(I=x, U=[q, p], r=x, params=[p, q], inputs=[x], targets=[y])
    assert sc.lambdify(swap, backend).fit((1, 2), [0] * 3, [0] * 3, progress=False).params == (2, 1)


def test_a_loss_with_no_inverse_trains_through_the_lens(backend):
    L = sc.GradientDescent(0.01, sc.Loss.without_inverse(sp.Abs(x - y), x, y))
    model = sc.lambdify(L.lens(line), backend)
    run = model.fit((0,), np.ones(5), [1, 2, 3, 4, 500], epochs=900, batch_size=5, progress=False)
    assert run.params[0] == pytest.approx(3, abs=0.01)  # the median


def test_a_resumed_run_equals_an_uninterrupted_one(backend, tmp_path):
    model = regression(backend, optimisers.adam(), eps, "float32")
    options = {"batch_size": 2, "seed": 7, "progress": False, "constants": {eps: lambda n: 0.5**n}}
    whole = model.fit(model.init(), X, Y, epochs=4, **options)
    model.save(model.fit(model.init(), X, Y, epochs=3, **options).params, tmp_path / "net")
    rest = model.fit(model.load(tmp_path / "net"), X, Y, epochs=1, first_epoch=3, **options)
    assert flat(rest.params).tolist() == flat(whole.params).tolist()
    assert (rest.losses, rest.epochs) == (whole.losses[3:], range(3, 4))


def test_the_order_depends_on_the_seed_and_the_epoch(backend):
    digits = Learner(I=x, U=10 * p + x, r=x, params=[p], inputs=[x], targets=[y])
    model, data = sc.lambdify(digits, backend, "float64"), np.arange(1, 10)

    def order(**options):
        return str(int(model.fit((0,), data, data, progress=False, **options).params[0]))

    orders = [order(shuffle=False), order(), order(seed=1), order(first_epoch=1)]
    assert (orders[0], orders[1], len(set(orders))) == ("123456789", order(), 4)
    assert {"".join(sorted(found)) for found in orders} == {"123456789"}


def test_results_do_not_depend_on_the_length_of_a_call(backend, monkeypatch):
    model, runs = regression(backend), []
    for seconds in (0, 1e6):
        monkeypatch.setattr(fit, "_SECONDS", seconds)
        monkeypatch.setattr(fit, "_LEAST", seconds)
        monkeypatch.setattr(fit, "_COPIES", 0)
        run = model.fit(model.init(), X, Y, epochs=9, progress=False)
        runs.append([*flat(run.params), *run.losses])
    assert runs[0] == runs[1]


def test_constants_are_passed_at_each_call(backend):
    model = sc.lambdify(sc.GradientDescent(eps, losses.quadratic)(line), backend)
    assert [model.U((0,), 1, 8, constants={eps: e})[0] for e in (0.5, 0.25)] == [4, 2]
    assert model.I((2,), 3) == 6
    with pytest.raises(sc.SymcatError, match="epsilon has no value"):
        model.U((0,), 1, 8)
    with pytest.raises(sc.SymcatError, match="not a constant"):
        model.U((0,), 1, 8, constants={"epsilon": 1})


def test_divergence_keeps_the_last_finite_parameters(backend):
    growth = Learner(I=x, U=2 * p, r=x, params=[p], inputs=[x], targets=[y])
    with pytest.warns(RuntimeWarning, match="diverged in epoch 2, after 27 of 100"):
        run = sc.lambdify(growth, backend).fit((1,), [0] * 100, [0] * 100, 5, progress=False)
    assert (run.params[0], run.epochs) == (2.0**127, range(1))
    assert "diverged" in run.stopped


def test_an_interrupt_keeps_the_parameters_so_far(backend, monkeypatch):
    def advance(self, epoch, seen, loss):
        if (epoch, seen) == (1, 3):
            raise KeyboardInterrupt

    monkeypatch.setattr(fit, "_SECONDS", 0)
    monkeypatch.setattr(fit.Progress, "advance", advance)
    counter = Learner(I=x, U=p + 1, r=x, params=[p], inputs=[x], targets=[y])
    with pytest.warns(RuntimeWarning, match="interrupted in epoch 2, after 3 of 10"):
        run = sc.lambdify(counter, backend).fit((0,), [0] * 10, [0] * 10, 5, progress=False)
    assert run.params == (13,)


def test_validation_progress_and_the_plot(backend, capsys, tmp_path):
    model, labels = regression(backend), np.eye(2)[Y.argmax(1)]
    run = model.fit(model.init(), X, labels, epochs=2, validation=(X[:5], labels[:5]))
    outputs = X[:5] @ run.params[0].T
    assert run.validation["loss"][1] == pytest.approx(((outputs - labels[:5]) ** 2).sum() / 10)
    assert run.validation["accuracy"][1] == np.mean(outputs.argmax(1) == Y[:5].argmax(1))
    printed = capsys.readouterr()
    assert not printed.out
    assert f"epoch 1/2  loss {run.losses[0]:.4g}  validation loss" in printed.err
    assert "s left" in printed.err
    curves = run.plot(tmp_path / "loss.svg").axes[0].lines
    assert [list(curve.get_ydata()) for curve in curves] == [run.losses, run.validation["loss"]]
    assert "<svg" in (tmp_path / "loss.svg").read_text()


def test_predict_on_any_number_of_examples(backend):
    model = regression(backend)
    for count in (0, 1, 300):
        data = np.random.default_rng(count).normal(size=(count, 3))
        np.testing.assert_allclose(model.predict(model.init(), data), data @ model.init()[0].T)


def test_fit_holds_one_converted_copy_of_the_data():
    model = sc.lambdify(sc.GradientDescent(1e-9, losses.quadratic)(nn.linear(1000, 1)))
    data, targets = np.ones((4000, 1000), np.uint8), np.ones((4000, 1))
    model.fit(model.init(), data[:1], targets[:1], progress=False)
    for given, copies in [(data, 1), (data.astype(float).T.copy().T, 1), (np.float32(data), 0)]:
        tracemalloc.start()
        model.fit(model.init(), given, targets, progress=False)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < (copies + 0.1) * 4 * data.size


def test_threads_share_a_model(backend):
    def train(model, seed):
        return flat(model.fit(model.init(seed), X, Y, 20, seed=seed, progress=False).params)

    shared, alone = regression(backend), regression(backend)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(train, [shared] * 8, range(8)))
    np.testing.assert_array_equal(found, [train(alone, seed) for seed in range(8)])


def test_a_method_outlives_its_model_and_a_model_pickles(backend):
    model = sc.lambdify(line, backend, "float64")
    method, _ = model.I, model.I((2,), 3)
    copy = pickle.loads(pickle.dumps(model))
    del model
    gc.collect()
    assert (method((2,), 4), copy.I((2,), 5), copy.backend, copy.dtype) == (8, 10, backend, "f8")


def test_after_epoch_can_end_the_run(recwarn):
    def enough(run):
        if len(run.losses) == 2:
            raise StopIteration
        return True

    model = sc.lambdify(sc.GradientDescent(0.1, sc.losses.quadratic)(nn.dense(1, 1)), "numpy")
    short, stopped = (
        model.fit(model.init(), [1, 2], [3, 4], progress=False, **options)
        for options in ({"epochs": 2}, {"epochs": 9, "after_epoch": enough})
    )
    assert (stopped.losses, stopped.epochs) == (short.losses, range(2))
    assert "in epoch 2" in stopped.stopped and not recwarn
    np.testing.assert_equal(stopped.params, short.params)
