"""Dropout: its laws hold for every mask, `fit` draws the masks, and nothing else does."""

import pickle

import numpy as np
import pytest
import sympy as sp

import symcat as sc
from symcat import Lens, Optic, Para, R, Space, laws, losses, nn
from symcat.training import examples

m, n, T = sc.sizes("m n T")
rate = sp.Symbol("rho")
L = sc.GradientDescent(sp.Symbol("epsilon"), losses.quadratic)
drop, relu = nn.dropout(0.25, n), nn.activation(nn.relu, R(n))
layer = nn.dense(n, n, sp.tanh) >> drop

HOLD = {
    "the functor's": laws.functor(L, layer, layer),
    "at any rate": laws.composition(L, nn.dense(m, n) >> nn.dropout(rate, n), layer),
    "the lens's": laws.functor(Lens.derivative, layer, drop),
    "the optic's": laws.composition(Optic.derivative, layer, drop),
    "monoidal": laws.monoidal(*[drop] * 4),
    "symmetry": laws.symmetry(layer, layer),
    "made twice": laws.equal(drop, nn.dropout(0.25, n)),
    "masks are not negative": laws.equal(drop >> relu, relu >> drop),
    "along an axis": laws.equal(sc.vmap(drop, T), nn.dropout(0.25, (T, n))),
    "mapping composes": laws.equal(
        sc.vmap(layer >> drop, T), sc.vmap(layer, T) >> sc.vmap(drop, T)
    ),
    "discarded": laws.equal(drop >> nn.discard(R(n)), nn.discard(R(n))),
    "bound to the rate 0": laws.equal(nn.dropout(rate, n).subs({rate: 0}), Para.id(R(n))),
    "at the rate 0": laws.equal(nn.dropout(0, n), Para.id(R(n))),
}
scaled = nn.activation(lambda x: x * sp.Rational(2, 3), R(n))
FAIL = {
    "the identity": (drop, Para.id(R(n))),
    "the identity, on the left": (Para.id(R(n)), drop),
    "one mask for two uses": (drop >> drop, drop >> nn.activation(lambda x: 4 * x / 3, R(n))),
    "copying": (drop >> nn.copy(R(n)), nn.copy(R(n)) >> drop @ drop),
    "another rate": (drop, nn.dropout(0.5, n) >> scaled),
    "learners": (L(layer), L(nn.dense(n, n, sp.tanh))),
}


@pytest.mark.parametrize("name", HOLD)
def test_a_law_holds_for_every_mask(name):
    verdict = sc.verify(HOLD[name])
    assert verdict and not any("xi" in str(condition) for condition in verdict.conditions)


@pytest.mark.parametrize("name", FAIL)
def test_a_mask_refutes(name):
    verdict = sc.verify(*FAIL[name])
    assert verdict.status == "refuted"
    masks = [x for key, x in verdict.counterexample.arrays.items() if key.startswith("xi")]
    assert masks and all(np.isin(mask, (0, 1)).all() for mask in masks)


def masks_of(f, count, backend="numpy", **options):
    """With this loss and step, a step adds the mask, scaled, to a row that only it reads."""
    shape = tuple(map(int, f.dom.wires[0]))
    table, row = sc.tensor("E", count, *shape, init=0), sc.tensor("t", below=count)
    learner = sc.GradientDescent(-1, losses.dot)(Para(table[row], table, row) >> f)
    model = sc.lambdify(learner, backend, "float64")
    data = np.arange(count), np.ones((count, *shape))
    return model.fit(model.init(), *data, progress=False, **options).params[0]


def test_fit_drops_at_the_rate_and_keeps_the_mean(backend):
    seen = masks_of(nn.dropout(0.25, 101), 200, backend)
    assert set(seen.round(9).ravel()) == {0, round(4 / 3, 9)}
    assert abs((seen == 0).mean() - 0.25) < 0.012  # four standard deviations
    assert len({row.tobytes() for row in seen}) == 200


half = nn.dropout(0.5, 50)


@pytest.mark.parametrize(
    ("f", "kept"),
    [
        (half >> half, 1 / 4),
        (nn.copy(R(50)) >> sc.tie(half @ half, 2) >> nn.add(R(50)), 3 / 4),
        (pickle.loads(pickle.dumps(half >> half)), 1 / 4),
    ],
)
def test_each_use_draws_its_own(f, kept):
    assert abs((masks_of(f, 200) != 0).mean() - kept) < 0.02


def test_each_position_and_each_step_draws_its_own(backend):
    cell = nn.add(R(50)) >> half >> nn.copy(R(50))
    summing = R(2, 50) @ nn.zero(R(50)) >> sc.scan(cell, 2, R(50)) >> R(2, 50) @ nn.discard(R(50))
    assert set(masks_of(summing, 20, backend)[:, 0].ravel()) == {0, 2, 6}
    for f in (sc.vmap(half, 2), sc.scan(half, 2, Space())):
        seen = masks_of(f, 100, backend)
        assert abs((seen[:, 0] == seen[:, 1]).mean() - 0.5) < 0.03


def test_masks_follow_the_seed_the_epoch_and_the_position(monkeypatch):
    f, options = nn.dropout(0.5, 33), {"shuffle": False}
    first = masks_of(f, 30, **options)
    np.testing.assert_array_equal(masks_of(f, 30, "llvm", **options), first)
    np.testing.assert_array_equal(masks_of(f, 30, batch_size=4, **options) != 0, first != 0)
    for other in ({"seed": 1}, {"first_epoch": 1}):
        assert 0.4 < (masks_of(f, 30, **other, **options) == first).mean() < 0.6
    monkeypatch.setattr(examples.Examples, "__init__", small_pieces(examples.Examples.__init__))
    np.testing.assert_array_equal(masks_of(f, 30, **options), first)


def small_pieces(initialise):
    def patched(self, *arguments):
        initialise(self, *arguments)
        self._room = 2000

    return patched


def test_a_rate_may_follow_a_schedule():
    f = nn.dropout(rate, 40)
    assert (masks_of(f, 9, constants={rate: 0}) == 1).all()
    seen = masks_of(f, 9, epochs=2, constants={rate: lambda epoch: epoch / 2})
    assert set(seen.ravel()) == {1, 3}
    np.testing.assert_array_equal(masks_of(f.subs({rate: 0.5}), 9, first_epoch=1), seen - 1)
    with pytest.raises(sc.SymcatError, match="below 1"):
        masks_of(f, 9, constants={rate: 1})
    assert sc.lambdify(f).I((), np.arange(40)).tolist() == [*range(40)]


def test_a_resumed_run_is_the_same_and_other_methods_have_no_noise(backend, tmp_path):
    first, second = nn.dense(3, 8, sp.tanh), nn.dense(8, 2)
    descent = sc.GradientDescent(0.1, losses.quadratic, optimiser=sc.optimisers.adam())
    noisy = sc.lambdify(descent(first >> nn.dropout(0.3, 8) >> second), backend)
    plain, random = sc.lambdify(descent(first >> second), backend), np.random.default_rng(0)
    X, Y = random.normal(size=(10, 3)), random.normal(size=(10, 2))
    options = {"batch_size": 4, "seed": 5, "progress": False, "validation": (X, Y)}
    whole = noisy.fit(noisy.init(), X, Y, 3, **options)
    noisy.save(noisy.fit(noisy.init(), X, Y, 1, **options).params, tmp_path / "net")
    resumed = noisy.fit(plain.load(tmp_path / "net"), X, Y, 2, first_epoch=1, **options)
    np.testing.assert_equal(resumed.params, p := whole.params)
    assert not np.allclose(plain.fit(noisy.init(), X, Y, 3, **options).params[0], p[0])
    np.testing.assert_array_equal(noisy.predict(p, X), plain.predict(p, X))
    for name in "Ur":
        np.testing.assert_equal(*(getattr(model, name)(p, X[0], Y[0]) for model in (noisy, plain)))
    loss = ((plain.predict(p, X) - Y) ** 2).sum() / 20
    assert whole.validation["loss"][-1] == pytest.approx(loss, rel=1e-5)


def test_masks_are_shown(tmp_path):
    assert [str(x) for x in (layer >> layer).noise] == ["xi", "xi_2"]
    assert (layer >> drop).I[0].has(*(layer >> drop).noise[1:])
    sc.report([L(layer), sc.verify(laws.composition(L, layer, drop))], tmp_path / "report.md")
    text = (tmp_path / "report.md").read_text("utf-8")
    assert "Bernoulli" in text and "masks" in text and r"\xi" in text
    drop.draw(tmp_path / "drop.tikz")
    assert r"\xi" in (tmp_path / "drop.tikz").read_text("utf-8")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nn.dropout(1, 3), "below 1"),
        (lambda: nn.dropout(rate, 3).subs({rate: 1}), "below 1"),
        (lambda: nn.dropout(-0.1, 3), "not be negative"),
        (lambda: nn.dropout("0.1", 3), "never evaluated"),
        (lambda: nn.dropout(sc.tensor("r", 3), 3), "number or a symbol"),
        (lambda: sc.reverse_derivative(drop), "params_to_inputs"),
        (lambda: sc.verify(nn.bias(R(n)), nn.bias(R(n)), up_to=drop), "without noise"),
        (lambda: nn.attention(4, 10, 3), "3 heads do not divide the width 10"),
        (lambda: nn.attention(T, n, 2), r"heads \* k"),
        (lambda: nn.attention(T, n, m), "do not divide"),
        (lambda: nn.attention(4, 6, 0), "at least 1"),
        (lambda: nn.layer_norm(()), "1 or more axes"),
        (lambda: nn.layer_norm(3, -1), "eps must not be negative"),
        (lambda: nn.residual(nn.dense(2, 3)), r"R\(3\), to its input"),
        (lambda: sc.vmap(nn.relu, 3), "vmap takes a Para"),
    ],
)
def test_misuse_is_explained(make, message):
    with pytest.raises(sc.SymcatError, match=message):
        make()
