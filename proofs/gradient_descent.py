"""The thesis's Theorem 1: is gradient descent a symmetric monoidal functor from Para to Learn?

It is when the weight α on the error is constant. These claims find what remains for any α.
"""

import sympy as sp

import symcat as sc
from symcat import Learner, Lens, Para, R, laws, losses, nn

m, n, k, s, t = sc.sizes("m n k d_P d_Q")
f = Para.opaque("f", R(m), R(n), params=R(s))
g = Para.opaque("g", R(n), R(k), params=R(t))
eps, e = sp.Symbol("epsilon"), sc.Loss.opaque("e")
alpha, c = sp.Function("alpha"), sp.Symbol("c", positive=True)

constant = sc.GradientDescent(eps, e, alpha=lambda _: c)
printed = sc.GradientDescent(eps, e, alpha=alpha, reading="codomain")
repaired = sc.GradientDescent(eps, e, alpha=alpha, reading="domain")


def mean_squared(reading):
    return sc.GradientDescent(0.1, losses.quadratic, alpha=lambda n: 1 / n, reading=reading)


@sc.claim("L-compose-const-alpha", source="Thesis, Theorem 1; slides, gradient descent theorem")
def compose_with_constant_alpha():
    """With a constant α, training two maps together is composing their learners."""
    return laws.composition(constant, f, g)


@sc.claim("L-tensor-const-alpha", source="Thesis, Theorem 1")
def tensor_with_constant_alpha():
    """With a constant α, the learner of two maps side by side is their learners side by side."""
    return laws.tensor(constant, f, g)


@sc.claim("L-compose-update-printed", expect="refuted", source="Thesis, Theorem 1")
def updates_compose_as_printed():
    """Updates compose for any α, when the request is divided by α of the codomain.

    Tried on λ and then copy, with the mean squared error.
    """
    return laws.composition(mean_squared("codomain"), nn.scalar(), nn.copy(), only="U")


@sc.claim("L-compose-request-printed", source="Thesis, Theorem 1")
def requests_compose_as_printed():
    """Requests compose for any α, when they are divided by α of the codomain."""
    return laws.composition(printed, f, g, only="r")


@sc.claim("L-compose-alpha-domain", source="Thesis, Theorem 1 (repair)")
def compose_repaired():
    """Updates and requests compose for any α, when the request is divided by α of the domain."""
    return laws.composition(repaired, f, g)


@sc.claim("L-tensor-update-cod", expect="refuted", source="Thesis, Theorem 1")
def tensor_updates_as_printed():
    """L(f @ g) updates as L(f) @ L(g) does, for any α, as printed.

    Tried on λ @ λ, with the mean squared error.
    """
    return laws.tensor(mean_squared("codomain"), nn.scalar(), nn.scalar(), only="U")


@sc.claim("L-tensor-update-dom", expect="refuted", source="Thesis, Theorem 1")
def tensor_updates_repaired():
    """L(f @ g) updates as L(f) @ L(g) does, for any α, dividing by α of the domain.

    Tried on λ @ λ, with the mean squared error.
    """
    return laws.tensor(mean_squared("domain"), nn.scalar(), nn.scalar(), only="U")


@sc.claim("L-tensor-request-cod", source="Thesis, Theorem 1")
def tensor_requests_as_printed():
    """L(f @ g) requests what L(f) @ L(g) does, for any α, as printed."""
    return laws.tensor(printed, f, g, only="r")


@sc.claim("L-tensor-request-dom", expect="refuted", source="Thesis, Theorem 1 (repair)")
def tensor_requests_repaired():
    """L(f @ g) requests what L(f) @ L(g) does, for any α, dividing by α of the domain.

    Tried on add beside an identity, with the mean squared error.
    """
    return laws.tensor(mean_squared("domain"), nn.add(), Para.id(R), only="r")


def comparison(A, B, power=1):
    """The identity forwards. Backwards it scales ∂e/∂x by α(A @ B) / α(A) on A, and so on B."""
    learner = Learner.id(sc.Space())
    for part in filter(len, (A, B)):
        ratio = (alpha((A @ B).dimension) / alpha(part.dimension)) ** power
        scale = nn.discard(part) @ nn.activation(lambda slope, s=ratio: s * slope, part)
        lens = Lens.of_loss(e, part, inverse=True) >> Lens(Para.id(part), scale, name="rescale")
        learner = learner @ (lens >> Lens.of_loss(e, part)).to_learner()
    return learner.named("m" if power == 1 else "m⁻¹")


@sc.claim("L-strong-monoidal-dom", source="Thesis, Theorem 1 (repair)")
def strong_monoidal():
    """Dividing by α of the domain, L is symmetric monoidal up to an isomorphism that rescales.

    The comparison is invertible, natural, associative, unital and commutes with the swap.
    """
    invertible = laws.isomorphism(comparison(R(m), R(n)), comparison(R(m), R(n), power=-1))
    return [*laws.functor(repaired, f, g, comparison=comparison), *invertible]


@sc.claim("L-identity", source="Thesis, Theorem 1")
def identities():
    """L sends an identity to the identity learner, for any α and either reading."""
    return [laws.identity(L, R(m) @ R) for L in (printed, repaired)]


@sc.claim("L-braiding", source="Thesis, Theorem 1")
def swaps():
    """L sends a swap to the swap of learners, for any α and either reading."""
    return [laws.braiding(L, R(m), R(n)) for L in (printed, repaired)]


@sc.claim("request-inverse-slot", expect="refuted", source="Slides, formula for the request")
def inverse_in_the_first_slot():
    """L keeps identities if ∂e/∂x is inverted in its first argument, with the second held at a.

    The slides name no argument. For the quadratic error this choice solves x − a = g for x.
    """
    a, slope = sp.symbols("a g")
    first_slot = Lens(Para.id(R), Para(a + slope, inputs=[a, slope]), name="first slot")
    lens = first_slot >> Lens.derivative(Para.id(R)) >> Lens.of_loss(losses.quadratic, R)
    return lens.to_learner(), Learner.id(R)


def hypergradient_of(model, error):
    """From (ε; parameters, a, b, u) to u times the derivative in ε of the error on b, once the
    model has taken a step on a."""
    P, A = model.param_space, model.dom
    # Against the target 1, the dot loss makes the output itself the error.
    descent = sc.GradientDescent(eps, losses.dot)(model)
    step = P @ A @ Para(1) >> sc.update_map(descent, eps)
    return Lens.derivative(step @ A >> error).put >> R @ nn.discard(P @ A @ A)


def hypergradient_on_arrays():
    i, j = sp.symbols("i j", integer=True)
    P, A = R(m, n) @ R(k) @ R, R(s)
    error = Para.opaque("E", P @ A, R)
    gradient = P @ A @ Para(1) >> sc.reverse_derivative(error) >> P @ nn.discard(A)

    W, G = (sp.IndexedBase(name, shape=(m, n)) for name in "WG")
    v, h = (sp.IndexedBase(name, shape=(k,)) for name in "vh")
    w, d, u = sp.symbols("w d u")
    rows, columns, entries = (i, 0, m - 1), (j, 0, n - 1), (i, 0, k - 1)
    moved = [
        sc.array(W[i, j] - eps * G[i, j], rows, columns),
        sc.array(v[i] - eps * h[i], entries),
        w - eps * d,
    ]
    move = Para(moved, params=[eps], inputs=[W, v, w, G, h, d], name="step")
    inner = sp.Sum(W[i, j] * G[i, j], rows, columns) + sp.Sum(v[i] * h[i], entries) + w * d
    product = Para(-u * inner, inputs=[W, v, w, G, h, d, u], name="product")

    old = nn.copy(P) @ A >> P @ (gradient >> nn.copy(P))
    both = old @ A >> nn.route([P @ P, P, A], [1, 0, 2]) >> P @ (move @ A >> gradient)
    return hypergradient_of(nn.parameter(P) @ A >> error, error), both @ R >> product


@sc.claim("hypergradient", source="Thesis, Section 7.1 (further direction)")
def hypergradient():
    """After one update, the error's derivative in the step is −∇E(new) · ∇E(old).

    The new gradient may be taken on another example, and E is any function of parameters and data.
    Checked for a matrix, a vector and a scalar of parameters together, at all sizes, and for one
    scalar with E's partial derivatives written out.
    """
    w, a, b, u = sp.symbols("w a b u")
    E = sp.Function("E")
    slope = sc.derivative(E)
    hyper = hypergradient_of(Para(E(w, a), params=[w], inputs=[a]), Para(E(w, b), inputs=[w, b]))
    formula = -u * slope(w - eps * slope(w, a), b) * slope(w, a)
    return [
        laws.equal(*hypergradient_on_arrays(), "arrays"),
        laws.equal(hyper, Para(formula, [eps], [w, a, b, u], name="formula"), "one scalar"),
    ]
