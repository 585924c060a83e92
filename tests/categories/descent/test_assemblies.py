"""Learners assembled from lenses, users' optimisers and users' losses, against plain NumPy."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import sympy as sp

import symcat as sc
from symcat import Lens, Optic, Para, R, laws, losses, nn, optimisers
from symcat.prover.claims.loading import catalogue, load

QUIET = {"progress": False, "shuffle": False}
LINEAR, STEP = nn.linear(3, 2), 0.1
P, RANDOM = LINEAR.param_space, np.random.default_rng(0)
X, Y, START = RANDOM.normal(size=(12, 3)), RANDOM.normal(size=(12, 2)), RANDOM.normal(size=(2, 3))
CLAIMS = {claim.name: claim for claim in load([catalogue() / "lenses"])}


@pytest.mark.sampled(3)
@pytest.mark.parametrize("name", CLAIMS)
def test_claim(name):
    expected = "refuted" if name == "assembly-rate-before-adagrad" else "proved"
    assert {verdict.status for verdict in CLAIMS[name].check().parts} == {expected}


def descended(rule, ahead=lambda W, s: W):
    """Three batches of four. Gives the weights, the state and the mean error."""
    W, s, errors = START, 0 * START, []
    for x, y in zip(np.split(X, 3), np.split(Y, 3), strict=True):
        gaps = x @ ahead(W, s).T - y
        errors.append((gaps**2).sum() / 8)
        W, s = rule(W, gaps.T @ x / 4, s)
    return W, s, np.mean(errors)


def check(learner, expected, backend="numpy"):
    model = pickle.loads(pickle.dumps(sc.lambdify(learner, backend, "float64")))
    run = model.fit((START, 0 * START), X, Y, batch_size=4, **QUIET)
    for ours, theirs in zip((*run.params, *run.losses), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-10)


w, s, g = (sc.tensor(name, 2, 3) for name in "wsg")
ADAGRAD = {
    "the library's": optimisers.adagrad(1).lens(P, STEP),
    "a user's rule": optimisers.Optimiser(
        "own", lambda step, p, g, s: (p - step * g / (sp.sqrt(s + g**2) + 1), s + g**2), "s"
    ).lens(P, STEP),
    "a user's lens": Lens(
        Para(w, inputs=[w, s]),
        Para([w - STEP * g / (np.sqrt(s + g**2) + 1), s + g**2], inputs=[w, s, g]),
    ),
}
END = Lens.of_loss(losses.quadratic, R(2))
LOSS = losses.quadratic.para(R(2))
ROUTES = {
    "lenses": lambda eta: (Lens.derivative(LINEAR).reparametrise(eta) >> END).to_learner(),
    "the loss first": lambda eta: (Lens.derivative(LINEAR) >> END).reparametrise(eta).to_learner(),
    "optics": lambda eta: (
        (Optic.derivative(LINEAR).reparametrise(Optic.from_lens(eta)) >> Optic.from_lens(END))
        .to_lens()
        .to_learner()
    ),
    "there and back": lambda eta: (
        (Optic.id(R(3)) >> Optic.from_lens(Lens.from_learner(ROUTES["lenses"](eta))).named("f"))
        .to_lens()
        .to_learner()
    ),
    "parts": lambda eta: sc.supervised(
        Lens.derivative(LINEAR).reparametrise(eta), Lens.derivative(LOSS), Lens.rate(1)
    ),
    "parts as optics": lambda eta: sc.supervised(
        Optic.derivative(LINEAR).reparametrise(eta),
        Optic.derivative(LOSS),
        Optic.from_lens(Lens.rate(1)),
    ),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("optimiser", ADAGRAD)
def test_an_assembly_averages_gradients_and_reports_its_loss(optimiser, route):
    expected = descended(lambda W, g, s: (W - STEP * g / (np.sqrt(s + g**2) + 1), s + g**2))
    check(ROUTES[route](ADAGRAD[optimiser]), expected)


def test_nesterov_takes_its_gradient_ahead(backend):
    rule = optimisers.nesterov(0.5, look_ahead=True)
    expected = descended(
        lambda W, g, s: (W + s / 2 - STEP * g, s / 2 - STEP * g), lambda W, s: W + s / 2
    )
    check(sc.GradientDescent(STEP, losses.quadratic, optimiser=rule)(LINEAR), expected, backend)
    check(ROUTES["parts"](rule.lens(P, STEP)), expected, backend)
    assert sc.verify(
        laws.composition(sc.GradientDescent(1, losses.dot, None, rule), LINEAR, nn.dense(2, 2))
    )


def trained(model, x, y, **options):
    learner = sc.supervised(model, Lens.derivative(losses.quadratic.para(R)), Lens.rate(1))
    compiled = sc.lambdify(learner, "numpy", "float64")
    return compiled.fit([0.5], x, y, batch_size=len(x), **QUIET, **options).params[0]


p, u = sp.symbols("p u")
SCALAR, PLAIN = Lens.derivative(nn.scalar()), optimisers.plain().lens(R, 1)
SQUASH = Lens(Para.id(R), Para(sp.tanh(u), inputs=[p, u]))
OWN = Lens(Para.id(R), Para(p - sp.tanh(u), inputs=[p, u]))
DROP = Lens.derivative(nn.dropout(0.5, R))


def test_a_lens_sees_each_example_only_before_an_optimiser():
    x, y = X[:, 0], Y[:, 0]
    each = x * (x / 2 - y)
    for model in (
        SCALAR.reparametrise(SQUASH).reparametrise(PLAIN),
        SCALAR.reparametrise(PLAIN >> SQUASH),
    ):
        assert trained(model, x, y) == pytest.approx(0.5 - np.tanh(each).mean())
    for model in (SCALAR.reparametrise(OWN), SCALAR.reparametrise(OWN).reparametrise(Lens.id(R))):
        assert trained(model, x, y) == pytest.approx(0.5 - np.tanh(each.mean()))


def test_no_mean_comes_before_noise_on_the_parameter_wire():
    inner, x = SCALAR.reparametrise(Lens.derivative(Para.id(R))), np.ones(4000)
    # A kept weight is 1 and so exact, and a dropped one has no gradient.
    for outer in (PLAIN, OWN):
        assert trained(inner.reparametrise(DROP).reparametrise(outer), x, x) == 0.5
    # Half the gradients are 2, and half are 0.
    assert trained(SCALAR.reparametrise(OWN >> DROP), x, 0 * x) == pytest.approx(
        0.5 - np.tanh(1), abs=0.03
    )


@pytest.mark.parametrize(
    "through",
    [
        Optic.from_lens,
        lambda eta: Optic.from_lens(eta).to_lens(),
        lambda eta: (Optic.from_lens(eta) @ sc.Space()).to_lens(),
        lambda eta: eta >> Lens.derivative(nn.dropout(0.5, 3) @ R(3)),
        lambda eta: eta >> Lens.id(eta.cod),
    ],
)
def test_names_and_initial_values_survive_any_form_of_an_optimiser(through):
    f = nn.layer_norm(3)
    eta = through(optimisers.nesterov(look_ahead=True).lens(f.param_space, STEP))
    model = sc.lambdify(Optic.derivative(f).reparametrise(eta).to_lens().to_learner(), "numpy")
    named = model.named(model.init())
    assert [(name, x.mean()) for name, x in named.items()] == [
        ("g", 1),
        ("b", 0),
        ("s_g", 0),
        ("s_b", 0),
    ]
    np.testing.assert_array_equal(model.predict(model.init()[:2], X), model.predict(named, X))


def test_a_weight_that_is_changed_takes_the_new_name_and_start():
    q, f = sc.tensor("q", 3, init=0), nn.rms_norm(3)
    eta = optimisers.momentum().lens(R(3), STEP) >> Lens.derivative(Para(np.exp(q), inputs=q))
    model = sc.lambdify(Lens.derivative(f).reparametrise(eta).to_learner(), "numpy")
    assert {name: x.mean() for name, x in model.named(model.init()).items()} == {"q": 0, "v_q": 0}
    assert sc.lambdify(f.reparametrise(nn.dropout(0.5, 3)), "numpy").init()[0].tolist() == [1] * 3


def test_the_backward_pass_of_an_optic_is_an_ordinary_map():
    optic = Optic.derivative(nn.scalar()).reparametrise(optimisers.plain().lens(R, 1))
    assert sc.verify(laws.rd2(optic.backward))


def test_a_loss_that_is_not_last_is_not_reported():
    model = Lens.derivative(LINEAR).reparametrise(optimisers.plain().lens(P, STEP))
    for end in (
        END >> Lens.derivative(nn.softmax(2)),
        Lens.of_loss(losses.dot, R(2), inverse=True),
    ):
        compiled = sc.lambdify((model >> end).to_learner(), "numpy")
        assert compiled.fit([START], X, Y, **QUIET).losses is None


def test_losses_follow_their_wires_and_their_sizes():
    n = sc.sizes("n")
    both = Lens.of_loss(losses.quadratic, R(n)) @ Lens.of_loss(losses.dot, R) >> Lens.swap(R(n), R)
    model = sc.lambdify(both.to_learner().subs({n: 2}), "numpy")
    assert model.fit((), ([[1, 2]], [3]), ([5], [[1, 0]]), **QUIET).losses == [2 + 15]


def test_assemblies_side_by_side_add_their_losses():
    one = sc.supervised(Lens.id(R), Lens.derivative(losses.quadratic.para(R)), Lens.rate(1))
    assert sc.lambdify(one @ one, "numpy").fit((), ([1], [2]), ([0], [0]), **QUIET).losses == [2.5]


def test_names_survive_lenses_side_by_side_and_old_checkpoints_open():
    f, end = nn.dense(3, 2, sp.tanh), Lens.of_loss(losses.quadratic, R(2))
    eta = optimisers.momentum().lens(R(2, 3), 1) @ optimisers.adagrad().lens(R(2), 1)
    model = sc.lambdify((Lens.derivative(f).reparametrise(eta) >> end).to_learner(), "numpy")
    # Its tensors are all named x.
    named = model.named(
        model.load(Path(__file__).parents[2] / "training/version-1-lenses.safetensors")
    )
    assert {name: x.mean() for name, x in named.items()} == {"W": 1, "v_W": 2, "b": 3, "s_b": 4}
    np.testing.assert_allclose(model.I((named["W"], named["b"]), [1, -2, -1]), np.tanh([1, 1]))


def test_dreaming_with_momentum_reaches_the_target():
    frozen = Lens.derivative(LINEAR).reparametrise(optimisers.plain().lens(P, 0))
    model = optimisers.momentum(0.5).lens(R(3), STEP) >> frozen
    dreamer = sc.lambdify(sc.supervised(model, Lens.derivative(LOSS), Lens.rate(1)), "numpy")
    state = np.zeros(3), np.zeros(3)
    for _ in range(300):
        state = dreamer.r([START], state, Y[0])
    np.testing.assert_allclose(START @ state[0], Y[0], atol=1e-3)


def test_an_adversarial_pair_descends_and_ascends(backend):
    game = nn.bias() @ R >> sc.tie(nn.scalar() @ nn.scalar(), 2)
    players = optimisers.plain().lens(R, STEP) @ optimisers.plain().lens(R, -STEP)
    parts = Lens.derivative(losses.dot.para(R @ R)), Lens.rate(1)
    pair = sc.supervised(Lens.derivative(game).reparametrise(players), *parts)
    z, x, ones = X[:, 0], X[:, 1] + 3, np.ones(12)
    model = sc.lambdify(pair, backend, "float64")
    run = model.fit((1, 2), (z, x), (-ones, ones), batch_size=12, **QUIET)
    gap = (x - z - 1).mean()
    np.testing.assert_allclose([*run.params, *run.losses], [1 + 2 * STEP, 2 + STEP * gap, 2 * gap])
    assert (
        sc.lambdify(pair >> sc.Learner.swap(R, R)).fit((1, 2), (z, x), (z, x), **QUIET).losses
        is None
    )


n = sc.sizes("n")
x, y = sc.tensor("x", n), sc.tensor("y", n)


def cosine(x, y):
    return 1 - (x * y).sum(-1) / np.sqrt((x * x).sum(-1) * (y * y).sum(-1))


@pytest.mark.parametrize("leading", [(), (5,)])
def test_a_loss_spans_the_last_axis(leading, backend):
    k, loss = sc.sizes("k"), sc.Loss.without_inverse(cosine(x, y), x, y)
    # The network has a size of the same name as the loss's, and it is another.
    f = sc.vmap(nn.linear(n, k), 5) if leading else nn.linear(n, k)
    learner = sc.GradientDescent(1, loss).lens(f).subs({n: 3, k: 2})
    a, b = X[:5] if leading else X[0], Y[:5] if leading else Y[0]
    run = sc.lambdify(learner, backend, "float64").fit([START], [a], [b], **QUIET)
    nudges = 1e-30j * np.eye(6).reshape(6, 2, 3)
    slopes = [cosine(a @ (START + nudge).T, b).sum().imag / 1e-30 for nudge in nudges]
    np.testing.assert_allclose((START - run.params[0]).ravel(), slopes)
    assert run.losses == pytest.approx([cosine(a @ START.T, b).sum()])


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("error", "inverse"),
    [
        (np.log(np.exp(x).sum()) - x @ y, None),
        (((x - y) ** 2).mean(), None),
        ((x @ x) ** 2 + 3 * x @ y, None),
        (x @ np.exp(y) + x.sum() ** 2, lambda x, g: np.log(g - 2 * x.sum())),
    ],
)
def test_a_spanning_loss_with_an_inverse_gives_a_functor(error, inverse):
    L = sc.GradientDescent(sp.Symbol("epsilon"), sc.Loss(error, x, y, inverse))
    f = Para.opaque("f", R(3), R(n), params=R(2))
    assert sc.verify(laws.composition(L, f, Para.opaque("g", R(n), R(2, 4), params=R)))


@pytest.mark.sampled(3)
@pytest.mark.parametrize("scale", [1, 1e4, 1e6])
def test_a_found_inverse_keeps_the_digits_of_the_gradient(scale, backend):
    w = sc.tensor("w", n)
    L, f = sc.GradientDescent(1, sc.Loss((w * (x - y) ** 2).mean(), x, y)), nn.bias(R(3))
    model = sc.lambdify((L(f) >> L(f)).subs({w: np.array([1, 2, 3])}), backend)
    a = np.float32([[1.125, 1.25, 1.75]]) * scale
    first, _ = model.fit(model.init(), a, a + 1, **QUIET).params
    np.testing.assert_allclose(first, [2 / 3, 4 / 3, 2], rtol=1e-5)


def test_a_spanning_loss_takes_labels():
    own = sc.Loss(np.log(np.exp(x).sum()) - x @ y, x, y)
    descents = (sc.GradientDescent(1, e)(LINEAR) for e in (own, losses.softmax_cross_entropy))
    ours, theirs = (sc.lambdify(d, "numpy").fit([START], X, [0, 1] * 6, **QUIET) for d in descents)
    np.testing.assert_allclose(ours.losses, theirs.losses, rtol=1e-5)


def descent(*rule, **state):
    return sc.GradientDescent(1, losses.dot, None, optimisers.Optimiser("own", *rule, **state))(
        LINEAR
    )


three = sc.tensor("x", 3), sc.tensor("y", 3)
MODEL = Lens.derivative(LINEAR)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: descent(None), "a name and then functions"),
        (lambda: descent(lambda step, p, g: p, "v"), r"must take \(step, weight, gradient, v\)"),
        (lambda: descent(lambda step, p, g, v: p, "v"), "must give 2: the weight, v"),
        (lambda: descent(lambda step, p, g: p - np.sqrt(g)), "SymPy's functions"),
        (lambda: descent(lambda step, p, g: p if g == 0 else p - 1), "Piecewise"),
        (lambda: descent(lambda step, p, g, t: (p, t + g), counters="t"), "only counters"),
        (lambda: descent(lambda *_: 0, ["v", "v"]), "distinct"),
        (lambda: descent(lambda *_: 0, "v", squares="s"), "not among the moments"),
        (lambda: descent(lambda step, p, g: p, get=lambda p: sc.ones(2) * p), "one number for"),
        (
            lambda: sc.supervised(MODEL, Lens.derivative(nn.dropout(0.5, 2) >> LOSS), Lens.rate(1)),
            "noise",
        ),
        (lambda: optimisers.adamw(weight_decay=-1), "not be negative"),
        pytest.param(
            lambda: sc.Loss(cosine(x, y), x, y), "without_inverse", marks=pytest.mark.thorough
        ),
        (lambda: sc.Loss(x @ y, x, y, lambda x, g: -g), "is not the inverse"),
        (lambda: sc.Loss((x - y) ** 2, x, y), "Sum it"),
        (lambda: sc.Loss(x[t := sc.tensor("t", below=n)], x, t), "one-hot"),
        (lambda: sc.Loss(three[0] @ three[1], *three).para(R(2)), "does not end in such axes"),
        (lambda: sc.Loss(x @ y, x, y).para(R), "does not end in such axes"),
        (lambda: sc.supervised(MODEL, LOSS, Lens.rate(1)), "Lens.derivative"),
        (lambda: sc.supervised(MODEL, Lens.derivative(LOSS), Lens.id(R)), "to the unit"),
        (
            lambda: sc.supervised(MODEL, Lens.derivative(nn.linear(2, 1)), Lens.rate(1, R(1))),
            "targets",
        ),
        (lambda: Lens.rate(x), "must be a scalar"),
    ],
)
def test_misuse_is_explained(make, message):
    with pytest.raises(sc.SymcatError, match=message):
        make()
