"""Learning assembled from a model, a loss, a learning rate and an optimiser, each a lens.

The parts are those of Cruttwell, Gavranović, Ghani, Wilson and Zanasi, *Categorical Foundations of
Gradient-Based Learning*.
"""

import sympy as sp

import symcat as sc
from symcat import Lens, Optic, Para, R, laws, losses, nn, optimisers

SOURCE = "Cruttwell, Gavranović, Ghani, Wilson and Zanasi"

m, n, k, p, q = sc.sizes("m n k d_P d_Q")
A, B, P, Q = map(R, (m, n, p, q))
f, e = Para.opaque("f", A, B, params=P), sc.Loss.opaque("e")
eps, gamma = sp.symbols("epsilon gamma", positive=True)


def adding(wires):
    """The basic optimiser: its get is the identity, and its put adds the change that comes back."""
    return Lens(Para.id(wires), nn.add(wires), name="update")


def assembled(optimiser, rate, loss=e, derivative=Lens.derivative):
    model = derivative(f).reparametrise(optimiser)
    return sc.supervised(model, derivative(loss.para(B)), Lens.rate(rate))


@sc.claim("assembly-is-descent", source=SOURCE)
def assembly_is_descent():
    """A model, a loss and the rate −ε, with p + p′ on the parameter wire, do gradient descent.

    The request differs: it is the change −ε ∇ₐE, where a learner's is a target.
    """
    sides = assembled(adding(P), -eps), sc.GradientDescent(eps, e)(f)
    return [laws.equal(*sides, component, only=component) for component in "IU"]


@sc.claim("assembly-any-optimiser", source=SOURCE)
def assembly_with_any_optimiser():
    """With the rate 1 and the step in the optimiser, the assembly is descent's lens form.

    That holds for lenses and for optics, and for a loss that spans an axis.
    """
    cases = [
        (optimisers.momentum(gamma), e, Lens.derivative),
        (optimisers.nesterov(gamma, look_ahead=True), e, Optic.derivative),
        (optimisers.rmsprop(), losses.quadratic, Lens.derivative),
        (optimisers.adamw(), losses.softmax_cross_entropy, Optic.derivative),
    ]
    return [
        laws.equal(
            assembled(rule.lens(P, eps), 1, loss, derivative),
            sc.GradientDescent(eps, loss, optimiser=rule).lens(f),
            str(rule),
        )
        for rule, loss, derivative in cases
    ]


@sc.claim("assembly-rate-before-adagrad", expect="refuted", source=SOURCE + " (a variation)")
def rate_before_adagrad():
    """The step may move from the optimiser into the rate. Tried on Adagrad."""
    rule, layer = optimisers.adagrad(1), nn.scalar()
    model = Lens.derivative(layer).reparametrise(rule.lens(R, 1))
    learner = sc.supervised(model, Lens.derivative(losses.quadratic.para(R)), Lens.rate(eps))
    return laws.equal(
        learner, sc.GradientDescent(eps, losses.quadratic, None, rule)(layer), only="U"
    )


@sc.claim("nesterov-looks-ahead", source=SOURCE)
def nesterov_looks_ahead():
    """Nesterov's lens gets p + γ s, and puts back s′ = γ s + p′ and p + s′.

    It is PyTorch's form of the method, whose weights are p + γ s and whose velocity is −s / ε.
    """
    w, s, change = (sc.tensor(name, p) for name in "wsc")
    ahead, moved = w + gamma * s, gamma * s + change
    lens = Lens(Para(ahead, inputs=[w, s]), Para([w + moved, moved], inputs=[w, s, change]))
    to_pytorch = Para([ahead, -s / eps], inputs=[w, s], name="shift")

    def descent(rule):
        return sc.GradientDescent(eps, e, optimiser=rule)(f)

    looking = descent(optimisers.nesterov(gamma, look_ahead=True))
    return [
        laws.equal(assembled(lens, -eps), looking, "the lens", only="U"),
        laws.equal(
            looking, descent(optimisers.nesterov(gamma)), "PyTorch's form", up_to=to_pytorch
        ),
    ]


@sc.claim("dreaming-is-the-request", source=SOURCE)
def dreaming_is_the_request():
    """An optimiser on the input wire dreams. At the rate −1 it gives descent's request."""
    model = adding(A) >> Lens.derivative(f).reparametrise(adding(P))
    dreamer = sc.supervised(model, Lens.derivative(losses.quadratic.para(B)), Lens.rate(-1))
    return dreamer, sc.GradientDescent(1, losses.quadratic)(f)


@sc.claim("adversarial-pair", source=SOURCE)
def adversarial_pair():
    """A generator g descends and a critic d ascends the one gap d(x) − d(g(z)).

    The critic is used twice with tied weights, and the loss is the dot product with (−1, 1).
    """
    g, d = Para.opaque("g", R(k), A, params=P), Para.opaque("d", A, R, params=Q)
    game = g @ A >> sc.tie(d @ d, 2)
    players = optimisers.plain().lens(P, eps) @ optimisers.plain().lens(Q, -eps)
    model = Lens.derivative(game).reparametrise(players)
    pair = sc.supervised(model, Lens.derivative(losses.dot.para(R @ R)), Lens.rate(1))
    labels = [nn.zero() >> nn.activation(lambda _, label=label: label) for label in (-1, 1)]
    step = game.dom @ labels[0] @ labels[1] >> Lens.from_learner(pair).put
    update = nn.params_to_inputs(step >> P @ Q @ nn.discard(game.dom))

    # By the chain rule, from the reverse derivatives of the two maps alone.
    G, D = nn.params_to_inputs(g), nn.params_to_inputs(d)
    Z, one = R(k), nn.zero() >> nn.activation(lambda _: 1)
    slopes = Q @ A @ one >> sc.reverse_derivative(D)
    wires = nn.route([P, Q, Z, A], [0, 1, 0, 2, 1, 0, 2, 1, 3])
    scored = wires >> P @ Q @ P @ Z @ (Q @ G >> slopes) @ (slopes >> Q @ nn.discard(A))
    pulled = nn.route([P @ Q, P @ Z, Q, A, Q], [0, 2, 4, 1, 3])
    pulled >>= P @ Q @ Q @ Q @ (sc.reverse_derivative(G) >> P @ nn.discard(Z))
    u, v, fake, real, through = (
        sc.tensor(x, own) for x, own in zip("uvabc", (p, q, q, q, p), strict=True)
    )
    moves = Para([u + eps * through, v + eps * (real - fake)], inputs=[u, v, fake, real, through])
    return update, scored >> pulled >> moves


@sc.claim("transformer-block-composes", source="Thesis, Theorem 1 (an instance)")
def transformer_block():
    """Descent on a transformer's block is descent on its two halves, for every size and mask."""
    T, h = sc.sizes("T h")
    d, L = h * k, sc.GradientDescent(eps, losses.quadratic)
    attend = nn.layer_norm((T, d)) >> nn.attention(T, d, h, causal=True) >> nn.dropout(0.1, (T, d))
    mix = nn.rms_norm(d) >> nn.dense(d, n, nn.gelu) >> nn.dense(n, d) >> nn.dropout(0.1, d)
    return laws.composition(L, nn.residual(attend), nn.residual(sc.vmap(mix, T)))
