"""What gradient descent makes of a change of parameters."""

import sympy as sp

import symcat as sc
from symcat import Lens, Para, R, laws, losses, nn, optimisers

m, n, k, p, q, s, t = sc.sizes("m n k d_P d_Q d_S d_T")
A, B, P, Q, S, T = map(R, (m, n, p, q, s, t))
f, g = Para.opaque("f", A, B, params=P), Para.opaque("g", B, R(k), params=T)
eta, theta = Para.opaque("eta", Q, P), Para.opaque("theta", S, Q)
eps, e = sp.Symbol("epsilon"), sc.Loss.opaque("e")
L = sc.GradientDescent(eps, e)

w, x = sp.symbols("w x")
shift = Para(x + w, params=[w], inputs=[x], name="shift")
half_shift = Para(x + w / 2, params=[w], inputs=[x], name="half shift")
double, halve = Para(2 * w, inputs=[w], name="double"), Para(w / 2, inputs=[w], name="halve")


def subtract(wires):
    return wires @ nn.activation(lambda z: -z, wires) >> nn.add(wires)


def lens_cell(eta):
    """(η, δ), where δ(q, u) = q + Dη(q)ᵀ (u − η(q)) pulls an update back along η."""
    Q, P = eta.dom, eta.cod
    pulled = Q @ P @ eta >> Q @ subtract(P) >> sc.reverse_derivative(eta)
    return Lens(eta, nn.route([Q, P], [0, 0, 1, 0]) >> Q @ pulled >> nn.add(Q), name=f"δ({eta})")


@sc.claim("para-equiv-example", source="Thesis, Definition 11 and Remark 5")
def equivalent_shifts():
    """x + w and x + w/2 are one morphism of Para, by the smooth bijection w ↦ 2w."""
    return laws.equivalence(shift, half_shift, double, halve)


@sc.claim("para-2cells", source="Slides, Reparametrisation")
def two_cells():
    """Reparametrisations compose vertically, in reverse order, and horizontally."""
    return [laws.vertical(f, eta, theta), *laws.horizontal(f, eta, g, Para.opaque("zeta", S, T))]


@sc.claim("L-well-defined", expect="refuted", source="Thesis, Theorem 1 with Definition 11")
def well_defined():
    """L sends the equivalent maps x + w and x + w/2 to equivalent learners.

    Only w ↦ 2w carries one implementation to the other, so it would have to carry the updates.
    """
    L = sc.GradientDescent(0.1, losses.quadratic)
    return laws.equal(L(shift), L(half_shift), "equivalence", up_to=double, only="U")


@sc.claim("L-isometry", source="Thesis, Theorem 1 (repair)")
def isometry():
    """Under φ(q) = Mq + c, a step of L becomes M Mᵀ times the step taken in the old parameters.

    It follows that an orthogonal M carries every learner to an equivalent one. That is checked
    directly only for the rotations and reflections of the plane. The converse is not checked.
    """
    i, j = sp.symbols("i j", integer=True)
    M = sp.IndexedBase("M", shape=(p, q))
    transpose = nn.linear_map(sc.array(M[i, j], (j, 0, q - 1), (i, 0, p - 1)))

    def affine(matrix, size):
        offset = Para(sp.IndexedBase("c", shape=(size,)), name="c")
        return nn.linear_map(matrix) @ offset >> nn.add(R(size))

    def step(model):
        own = model.param_space
        update = sc.update_map(L(model), params=[])
        return nn.route([own, A @ B], [0, 1, 0]) >> update @ own >> subtract(own)

    phi = affine(M, p)
    moved = step(f.reparametrise(phi)) >> nn.linear_map(M)
    claims = [laws.equal(moved, phi @ A @ B >> step(f) >> transpose >> nn.linear_map(M), "step")]

    tan, planar = sp.Symbol("tau"), Para.opaque("f", A, B, params=R(2))
    # The tangent of half the angle reaches every angle but π.
    angles = {"": ((1 - tan**2) / (1 + tan**2), 2 * tan / (1 + tan**2)), " at π": (-1, 0)}
    for angle, (cos, sin) in angles.items():
        for name, sign in (("rotation", 1), ("reflection", -1)):
            phi = affine([[cos, -sign * sin], [sin, sign * cos]], 2)
            sides = L(planar.reparametrise(phi)), L(planar)
            claims.append(laws.equal(*sides, name + angle, up_to=phi))
    return claims


@sc.claim("L-request-invariant", source="Thesis, Theorem 1")
def request_is_invariant():
    """No reparametrisation changes a learner's implementation or its request."""
    return [laws.equal(L(f.reparametrise(eta)), L(f), part, up_to=eta, only=part) for part in "Ir"]


@sc.claim("GD-2cell", source="Slides, Reparametrisation")
def descent_carries_cells():
    """Gradient descent carries any smooth 2-cell η to the 2-cell of lenses (η, δ).

    Here δ(q, u) = q + Dη(q)ᵀ (u − η(q)).
    """
    source, target = Lens.from_learner(L(f)), Lens.from_learner(L(f.reparametrise(eta)))
    return laws.two_cell(sc.TwoCell(source, lens_cell(eta), target))


@sc.claim("GD-2cell-vertical", source="Slides, Reparametrisation")
def carried_cells_compose():
    """The 2-cells of lenses (η, δ) compose as the maps η do, and the identity goes to itself."""
    return [laws.composition(lens_cell, theta, eta), laws.identity(lens_cell, P)]


@sc.claim("GD-is-ParaL-literal", expect="refuted", source="Slides, after the theorem on RDCs")
def descent_is_the_derivative():
    """Gradient descent and the lift of f ↦ (f, R[f]) to Para are one functor. Tried on λ."""
    L = sc.GradientDescent(0.1, losses.quadratic)
    return L(nn.scalar()), Lens.derivative(nn.scalar()).to_learner()


# The lenses below are written from their formulas. Taking them from `optimisers` or from the loss
# would put any mistake there on both sides.
i, count = sp.Symbol("i", integer=True), sp.Symbol("t")
weight, gradient, first, second = (sp.IndexedBase(name, shape=(p,)) for name in "wgvs")


def stepping(state, updates):
    """The lens that forgets the state, and puts back these entries of the weight and the state."""
    ports = [weight, *state]
    results = [
        new if old == count else sc.array(new, (i, 0, p - 1))
        for old, new in zip(ports, updates, strict=True)
    ]
    return Lens(Para(weight, inputs=ports), Para(results, inputs=[*ports, gradient]), name="step")


def assembled(step):
    """(f, R[f]) with a step on its parameters, between the loss's lens and that lens's inverse."""
    y, target = (sp.IndexedBase(name, shape=(n,)) for name in "yb")
    slope = sc.array(sc.derivative(sp.Function("e"))(y[i], target[i]), (i, 0, n - 1))
    loss = Lens(Para.id(B), Para(slope, inputs=[y, target]), name="loss")
    descending = Lens.derivative(f).reparametrise(step)
    return (Lens.of_loss(e, A, inverse=True) >> descending >> loss).to_learner()


@sc.claim("GD-is-ParaL-conjugated", source="Slides, after the theorem on RDCs (repair)")
def descent_is_the_conjugated_derivative():
    """Gradient descent is (f, R[f]), reparametrised by a step and conjugated by the loss's lens.

    The step puts back w − ε g, and the loss's lens puts back ∂e/∂x.
    """
    loss, inverse = Lens.of_loss(e, A), Lens.of_loss(e, A, inverse=True)
    return [
        laws.equal(L(f), assembled(stepping([], [weight[i] - eps * gradient[i]])), "conjugated"),
        *laws.isomorphism(loss, inverse),
    ]


@sc.claim("optimisers-reparametrise", source="Slides, Reparametrisation (extension)")
def optimisers_reparametrise():
    """Momentum, Nesterov, Adagrad and Adam change only the lens on the parameter wire.

    For a weight w with gradient g, momentum puts back v′ = μ v + g and w − ε v′. Nesterov puts
    back the same v′ and w − ε (g + μ v′). Adagrad puts back s′ = s + g² and w − ε g / (√s′ + δ).

    Adam puts back v′ = μ v + (1 − μ) g, s′ = ν s + (1 − ν) g², t′ = t + 1 and w − ε V / (√S + δ),
    where V = v′ / (1 − μ^t′) and S = s′ / (1 − ν^t′).
    """
    mu, nu, delta = sp.symbols("mu nu delta", positive=True)
    w, g, v, s = weight[i], gradient[i], first[i], second[i]
    velocity, squares = mu * v + g, s + g**2
    mean, square = mu * v + (1 - mu) * g, nu * s + (1 - nu) * g**2
    V, S = mean / (1 - mu ** (count + 1)), square / (1 - nu ** (count + 1))
    textbook = [
        (optimisers.momentum(mu), [first], [w - eps * velocity, velocity]),
        (optimisers.nesterov(mu), [first], [w - eps * (g + mu * velocity), velocity]),
        (optimisers.adagrad(delta), [second], [w - eps * g / (sp.sqrt(squares) + delta), squares]),
        (
            optimisers.adam(mu, nu, delta),
            [first, second, count],
            [w - eps * V / (sp.sqrt(S) + delta), mean, square, count + 1],
        ),
    ]
    claims = []
    for rule, state, updates in textbook:
        trained = sc.GradientDescent(eps, e, optimiser=rule)(f)
        claims.append(laws.equal(trained, assembled(stepping(state, updates)), str(rule)))
    return claims
