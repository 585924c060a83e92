"""With a fault put into the library, the claim that speaks of it fails."""

from dataclasses import replace

import pytest
import sympy as sp

import symcat as sc
from symcat import Learner, Lens, Optic, Para, nn, optimisers
from symcat.categories.descent import functor, optimiser
from symcat.prover.claims.loading import catalogue, load


def statuses(file, name):
    """The verdict on each law of a claim that is loaded now, and must be a surprise."""
    (claim,) = (claim for claim in load([catalogue() / f"{file}.py"]) if claim.name == name)
    outcome = claim.check()
    assert outcome.error is None
    assert not outcome
    return {part.law.name: part.status for part in outcome.parts}


def refuted(file, name):
    return [law for law, status in statuses(file, name).items() if status == "refuted"]


def doubling(space):
    return nn.activation(lambda z: 2 * z, space)


FAULTS = {
    "p + 7g²": lambda p, g, new: (p + 7 * g**2, *new[1:]),
    "ascent": lambda p, g, new: (2 * p - new[0], *new[1:]),
    "state": lambda p, g, new: (new[0], new[1] + g, *new[2:]),
}


@pytest.mark.sampled(12)
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", ["momentum", "nesterov", "adagrad", "adam"])
def test_a_wrong_optimiser(monkeypatch, name, fault):
    make = getattr(optimisers, name)

    def wrong(*arguments):
        rule = make(*arguments)
        return replace(rule, put=lambda e, p, g, *s: FAULTS[fault](p, g, rule.put(e, p, g, *s)))

    monkeypatch.setattr(optimisers, name, wrong)
    (law,) = refuted("reparametrisation", "optimisers-reparametrise")
    assert law.startswith(name)


def test_adam_without_its_bias_correction(monkeypatch):
    def uncorrected(beta1, beta2, eps, step, p, g, m, v, t):
        m, v = beta1 * m + (1 - beta1) * g, beta2 * v + (1 - beta2) * g**2
        return p - step * m / (sp.sqrt(v) + eps), m, v, t + 1

    monkeypatch.setattr(optimisers, "_adam", uncorrected)
    assert refuted("reparametrisation", "optimisers-reparametrise") == ["adam(mu, nu, delta)"]


def test_a_wrong_plain_step(monkeypatch):
    wrong = replace(optimiser.plain, put=lambda step, p, g: (p + 7 * g**2,))
    for module in (optimiser, functor):
        monkeypatch.setattr(module, "plain", wrong)
    assert refuted("reparametrisation", "GD-is-ParaL-conjugated") == ["conjugated"]


@pytest.mark.parametrize("spoilt", [0, 1, 2])
def test_a_wrong_step_for_one_of_several_parameters(monkeypatch, spoilt):
    descend = optimiser.Optimiser.updates

    def wrong(self, builder, step, weights, *others):
        updates = descend(self, builder, step, weights, *others)
        if len(weights) > 1:
            updates[spoilt] = descend(self, builder, 2 * step, weights, *others)[spoilt]
        return updates

    monkeypatch.setattr(optimiser.Optimiser, "updates", wrong)
    found = statuses("gradient_descent", "hypergradient")
    assert found == {"arrays": "refuted", "one scalar": "proved"}


@pytest.mark.parametrize("reading", ["codomain", "domain"])
def test_one_reading_that_commutes_with_unrolling(monkeypatch, reading):
    descent = sc.GradientDescent

    def ignoring_alpha(*arguments, **options):
        constant = {"alpha": None} if options.get("reading") == reading else {}
        return descent(*arguments, **options | constant)

    monkeypatch.setattr(sc, "GradientDescent", ignoring_alpha)
    found = statuses("recurrence", "rnn-commutes-any-alpha")
    assert found == {"codomain": "refuted", "domain": "refuted", reading: "proved"}


def test_one_bad_diagonal_does_not_refute_a_product(monkeypatch):
    build = Learner.__init__

    def one_learner_into_the_unit(self, *arguments, **options):
        build(self, *arguments, **options | ({"r": 0} if options.get("I") == [] else {}))

    monkeypatch.setattr(Learner, "__init__", one_learner_into_the_unit)
    found = statuses("monoidal", "learn-cartesian")
    assert found == {"naturality": "refuted", "terminal unit": "proved"}


def test_matrices_embedded_in_another_basis(monkeypatch):
    linear_map, i = nn.linear_map, sp.Symbol("i", integer=True)

    def reverse(wire):
        x = sp.IndexedBase("x", shape=(n := wire.dimension,))
        return Para(sc.array(x[n - 1 - i], (i, 0, n - 1)), inputs=[x])

    def wrong(matrix):
        f = linear_map(matrix)
        return reverse(f.dom) >> f >> reverse(f.cod)

    monkeypatch.setattr(nn, "linear_map", wrong)
    assert "definition" in refuted("bimonoid", "finvect-functor")


def test_a_reverse_derivative_that_is_no_transpose(monkeypatch):
    reverse = sc.reverse_derivative
    monkeypatch.setattr(sc, "reverse_derivative", lambda f: reverse(f) >> doubling(f.dom))
    assert refuted("differential", "forward-from-reverse") == ["inner products"]


def conjugated(lens):
    """A lens that doubles what it receives and halves what it passes back. This is a functor."""

    def scaling(pair, factor):
        A, back = pair.forward, pair.backward
        return Lens(Para.id(A), nn.discard(A) @ nn.activation(lambda z: factor * z, back))

    return scaling(lens.dom, sp.S.Half) >> lens >> scaling(lens.cod, 2)


def test_another_functor_from_learners_to_optics(monkeypatch):
    from_learner = Lens.from_learner
    monkeypatch.setattr(Lens, "from_learner", lambda f: conjugated(from_learner(f)))
    assert refuted("optics", "learners-are-optics") == ["put"]


def test_another_functor_in_place_of_the_derivative(monkeypatch):
    derivative = Optic.derivative

    def wrong(f):
        return derivative(nn.activation(lambda z: z / 2, f.dom) >> f >> doubling(f.cod))

    monkeypatch.setattr(Optic, "derivative", wrong)
    assert refuted("optics", "ParaL-functor") == ["get", "put"]


@pytest.mark.parametrize(
    "name",
    [
        "assembly-is-descent",
        "assembly-any-optimiser",
        "nesterov-looks-ahead",
        "dreaming-is-the-request",
        "adversarial-pair",
    ],
)
def test_a_wrong_learning_rate(monkeypatch, name):
    rate = Lens.rate
    monkeypatch.setattr(Lens, "rate", lambda value: rate(2 * value))
    assert refuted("lenses/assemblies", name)


def test_a_get_that_does_not_look_ahead(monkeypatch):
    monkeypatch.setattr(optimisers, "_ahead", lambda mu, p, s: p)
    assert refuted("lenses/assemblies", "nesterov-looks-ahead") == ["the lens", "PyTorch's form"]


@pytest.mark.thorough
def test_a_wrong_request_between_the_halves_of_a_block(monkeypatch):
    quadratic, inverse = type(sc.losses.quadratic), type(sc.losses.quadratic).inverse
    monkeypatch.setattr(quadratic, "inverse", lambda self, b, x, g: inverse(self, b, g, x))
    assert refuted("lenses/assemblies", "transformer-block-composes") == ["composition"]
