"""Optics and lenses, as the slides define them."""

import sympy as sp

import symcat as sc
from symcat import Learner, Lens, Optic, Pair, Para, R, laws, nn

A, B, C, M, N, P, Q = map(R, sc.sizes("a b c m n d_P d_Q"))
A_, B_, C_, P_, Q_ = map(R, sc.sizes("a2 b2 c2 e_P e_Q"))


@sc.claim("optic-sliding", source="Slides, Optic")
def sliding():
    """Moving a map along the residual, from one pass to the other, changes neither get nor put."""
    forward, backward = Para.opaque("f", A, M @ B), Para.opaque("g", N @ B_, A_)
    return laws.sliding(forward, Para.opaque("h", M, N), backward)


@sc.claim("optic-is-lens", source="Slides, Optic")
def optics_are_lenses():
    """Optics compose and tensor as their lenses do.

    Each optic without parameters also equals one whose residual is its input A.
    """
    f = Optic.opaque("f", Pair(A, A_), Pair(B, B_), residual=M, params=Pair(P, P_))
    g = Optic.opaque("g", Pair(B, B_), Pair(C, C_), residual=N, params=Pair(Q, Q_))
    forward, backward = Para.opaque("f", A, M @ B), Para.opaque("g", M @ B_, A_)
    get, recompute = forward >> nn.discard(M) @ B, forward >> M @ nn.discard(B)
    storing_the_input = Optic(nn.copy(A) >> A @ get, recompute @ B_ >> backward, residual=A)
    return [
        *laws.functor(Optic.to_lens, f, g),
        laws.equal(Optic(forward, backward, residual=M), storing_the_input, "residual A"),
    ]


@sc.claim("ParaL-functor", source="Slides, theorem on reverse differential categories")
def derivative_is_a_functor():
    """f ↦ (f, R[f]) keeps identities, composites, tensors and swaps, with parameters or without."""
    plain = Para.opaque("f", A, B), Para.opaque("g", B, C)
    lifted = Para.opaque("f", A, B, params=P), Para.opaque("g", B, C, params=Q)
    image = Optic.derivative(plain[0])
    return [
        laws.equal(image.get, plain[0], "get"),
        laws.equal(image.put, sc.reverse_derivative(plain[0]), "put"),
        *laws.functor(Optic.derivative, *plain),
        *laws.functor(Optic.derivative, *lifted),
    ]


@sc.claim("learners-are-optics", source="Slides, parametrised optics; thesis, Proposition 2")
def learners_are_optics():
    """Learners compose, tensor and swap as the parametrised optics with get I and put (U, r).

    The get and put are checked on scalar wires, and the laws at all sizes.
    """

    def optic(learner):
        return Optic.from_lens(Lens.from_learner(learner))

    I, U, r = sp.symbols("I U r", cls=sp.Function)
    p, a, b = sp.symbols("p a b")
    image = optic(Learner(I(p, a), U(p, a, b), r(p, a, b), [p], [a], [b]))
    f, g = Learner.opaque("f", A, B, params=P), Learner.opaque("g", B, C, params=Q)
    return [
        laws.equal(image.get, Para(I(p, a), [p], [a], name="I"), "get"),
        laws.equal(image.put, Para([U(p, a, b), r(p, a, b)], [p], [a, b], name="U, r"), "put"),
        *laws.functor(optic, f, g),
    ]
