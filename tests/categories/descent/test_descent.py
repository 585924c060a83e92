"""L against closed forms worked out on paper, and against SymPy's own differentiation."""

import random

import numpy as np
import pytest
import sympy as sp
from categories.exact import at, same

import symcat as sc
from symcat import Lens, Para, R, SymcatError, losses, nn, optimisers
from symcat.examples import worked

eps, sigma = sp.Symbol("eps"), sp.Function("sigma")
slope = sc.derivative(sigma)
L = sc.GradientDescent(eps, losses.quadratic)
p1, p2, p3 = P = sp.symbols("p1:4")
a1, a2 = A = sp.symbols("a1:3")
b1, b2 = B = sp.symbols("b1:3")

value = p1 + p2 * a1 + p3 * a1**2
z = p1 * a1 + p2 * a2 + p3
delta = (sigma(z) - b1) * slope(z)
CLOSED_FORMS = {
    "add": (nn.add(), [a1 + a2], [], [b1 - a2, b1 - a1]),
    "zero": (nn.zero(), [0], [], []),
    "copy": (nn.copy(), [a1, a1], [], [b1 + b2 - a1]),
    "discard": (nn.discard(), [], [], [a1]),
    "scalar": (
        nn.scalar(),
        [p1 * a1],
        [p1 - eps * a1 * (p1 * a1 - b1)],
        [a1 - p1 * (p1 * a1 - b1)],
    ),
    "multiply": (
        nn.multiply(),
        [a1 * a2],
        [],
        [a1 - a2 * (a1 * a2 - b1), a2 - a1 * (a1 * a2 - b1)],
    ),
    "parameter": (nn.parameter(), [p1], [p1 - eps * (p1 - b1)], []),
    "bias": (nn.bias(), [a1 + p1], [p1 - eps * (a1 + p1 - b1)], [b1 - p1]),
    "activation": (nn.activation(sigma), [sigma(a1)], [], [a1 + (b1 - sigma(a1)) * slope(a1)]),
    "polynomial": (
        worked.polynomial(),
        [value],
        [p - eps * a1**k * (value - b1) for k, p in enumerate(P)],
        [a1 - (p2 + 2 * p3 * a1) * (value - b1)],
    ),
    "london": (
        worked.london(sigma),
        [sigma(z)],
        [p1 - eps * a1 * delta, p2 - eps * a2 * delta, p3 - eps * delta],
        [a1 - p1 * delta, a2 - p2 * delta],
    ),
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_closed_forms_under_the_quadratic_error(name):
    f, *expected = CLOSED_FORMS[name]
    point = (*P[: len(f.params)], *A[: len(f.dom)], *B[: len(f.cod)])
    for component, formulas in zip("IUr", expected, strict=True):
        assert same(at(L(f), component, *point), formulas)


def random_network(rng):
    """A composite of generators on scalar wires."""
    pieces = [nn.scalar(), nn.bias(), nn.copy(), nn.add(), nn.multiply(), Para.swap(R, R)]
    pieces += [nn.activation(sp.tanh), nn.parameter(), nn.discard()]
    f = nn.scalar() @ nn.bias()
    for piece in rng.choices(pieces, k=8):
        if (room := len(f.cod) - len(piece.dom)) >= 0 and room + len(piece.cod):
            left = rng.randint(0, room)
            f = f >> R**left @ piece @ R ** (room - left)
    return f


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("reading", ["domain", "codomain"])
def test_update_and_request_follow_the_definition(seed, reading):
    rng = random.Random(seed)
    f = random_network(rng)
    learner = sc.GradientDescent(0.25, losses.quadratic, lambda n: 1 / n, reading=reading)(f)
    E = sum((x - y) ** 2 / 2 for x, y in zip(learner.I, learner.targets, strict=True)) / len(f.cod)
    divisor = sp.Rational(1, len(f.dom if reading == "domain" else f.cod))
    expected = [p - E.diff(p) / 4 for p in learner.params]
    expected += [a - E.diff(a) / divisor for a in learner.inputs]
    point = {s: rng.uniform(-1, 1) for s in (*learner.params, *learner.inputs, *learner.targets)}
    for ours, theirs in zip(learner.U + learner.r, expected, strict=True):
        assert float(ours.xreplace(point)) == pytest.approx(float(theirs.xreplace(point)))


def textbook(name, p, gradient, step):
    """Three steps on one weight."""
    v = m = 0
    for t in (1, 2, 3):
        g = gradient(p)
        if name in ("momentum", "nesterov"):
            v = 0.9 * v + g
            p -= step * (v if name == "momentum" else g + 0.9 * v)
        elif name == "adagrad":
            v += g * g
            p -= step * g / (v**0.5 + 1e-10)
        else:
            m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
            p -= step * (m / (1 - 0.9**t)) / ((v / (1 - 0.999**t)) ** 0.5 + 1e-8)
    return p


@pytest.mark.parametrize("name", ["momentum", "nesterov", "adagrad", "adam"])
def test_optimisers_follow_their_formulas_as_learners_and_as_lenses(name):
    rule = getattr(optimisers, name)()
    direct = sc.GradientDescent(0.1, losses.quadratic, optimiser=rule)(nn.scalar())
    lens = Lens.derivative(nn.scalar()).reparametrise(rule.lens(R, 0.1))
    for learner in (direct, (lens >> Lens.of_loss(losses.quadratic, R)).to_learner()):
        params = (2.0, *[0] * (len(learner.params) - 1))
        for _ in range(3):
            params = tuple(map(float, at(learner, "U", *params, 3, 1)))
        assert params[0] == pytest.approx(textbook(name, 2.0, lambda p: 3 * (3 * p - 1), 0.1))


def test_adam_as_a_lens_receives_the_mean_gradient_of_a_batch():
    lens = Lens.derivative(nn.scalar()).reparametrise(optimisers.adam().lens(R, 0.1))
    learner = (lens >> Lens.of_loss(losses.quadratic, R)).to_learner()
    model = sc.lambdify(learner, backend="numpy", dtype="float64")
    x, y = np.array([3.0, -1.0]), np.array([1.0, -4.0])
    run = model.fit((2.0, 0, 0, 0), x, y, epochs=3, batch_size=2, progress=False)
    expected = textbook("adam", 2.0, lambda p: np.mean(x * (p * x - y)), 0.1)
    assert run.params[0] == pytest.approx(expected)


def test_optimiser_state_follows_all_the_weights_in_composites():
    rule = optimisers.adam()
    adam = sc.GradientDescent(eps, losses.quadratic, optimiser=rule)
    f, g = nn.linear(2, 3), nn.linear(3, 4)
    lenses = [Lens.derivative(h).reparametrise(rule.lens(h.param_space, eps)) for h in (f, g)]
    expected = R(3, 2) @ R(4, 3) @ R(3, 2) ** 2 @ R @ R(4, 3) ** 2 @ R
    first, second = map(sc.Optic.from_lens, lenses)
    assembled = [
        lens.to_learner() for lens in (lenses[0] >> lenses[1], (first >> second).to_lens())
    ]
    for learner in (adam(f >> g), adam(f) >> adam(g), *assembled):
        assert learner.param_space == expected


def test_the_hypergradient_matches_sympy():
    step = sc.update_map(L(worked.polynomial()), eps)
    afterwards = step @ R >> nn.params_to_inputs(worked.polynomial())
    meta = sc.GradientDescent(sp.Rational(1, 7), losses.quadratic)(afterwards)
    new = [p - eps * a1**k * (value - b1) for k, p in enumerate(P)]
    error = (new[0] + new[1] * a2 + new[2] * a2**2 - b2) ** 2 / 2
    assert same(at(meta, "U", eps, *P, a1, b1, a2, b2), [eps - error.diff(eps) / 7])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sc.update_map(L(nn.scalar()), p1), "not among the symbolic constants"),
        (lambda: sc.update_map(nn.scalar(), eps), "takes a Learner"),
        (lambda: optimisers.momentum(1), "below 1"),
        (lambda: optimisers.adam().lens(R, sp.IndexedBase("e", shape=(2,))), "must be a scalar"),
        (lambda: sc.GradientDescent(eps, losses.dot, alpha=lambda n: -1)(nn.add()), "positive"),
    ],
)
def test_misuse_is_explained(make, message):
    with pytest.raises(SymcatError, match=message):
        make()
