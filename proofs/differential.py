"""The axioms of differential categories, which the slides leave out, for smooth maps.

D[f](a, v) = J(a) v and R[f](a, b) = J(a)ᵀ b. Each claim is about all smooth maps of all sizes.
"""

import sympy as sp

import symcat as sc
from symcat import Para, R, laws

A, B, C = map(R, sc.sizes("l m n"))
f, k = Para.opaque("f", A, B), Para.opaque("k", A, B)
g, h = Para.opaque("g", B, C), Para.opaque("h", A, C)

CARTESIAN = "Slides, cartesian differential categories"
REVERSE = "Slides, reverse differential categories"


@sc.claim("CD.1", source=CARTESIAN)
def cd1():
    """D[f + k] = D[f] + D[k], and D[0] = 0."""
    return laws.cd1(f, k)


@sc.claim("CD.2", source=CARTESIAN)
def cd2():
    """D[f](a, u + v) = D[f](a, u) + D[f](a, v), and D[f](a, 0) = 0."""
    return laws.cd2(f)


@sc.claim("CD.3", source=CARTESIAN)
def cd3():
    """The derivative of an identity or a projection applies that map to the tangent."""
    return laws.cd3(A, B)


@sc.claim("CD.4", source=CARTESIAN)
def cd4():
    """D[⟨f, h⟩] = ⟨D[f], D[h]⟩."""
    return laws.cd4(f, h)


@sc.claim("CD.5", source=CARTESIAN)
def cd5():
    """D[f >> g](a, v) = D[g](f(a), D[f](a, v))."""
    return laws.cd5(f, g)


@sc.claim("CD.6", source=CARTESIAN)
def cd6():
    """D[D[f]]((a, u), (0, v)) = D[f](a, v)."""
    return laws.cd6(f)


@sc.claim("CD.7", source=CARTESIAN)
def cd7():
    """D[D[f]]((a, u), (v, w)) = D[D[f]]((a, v), (u, w)).

    This rests on Schwarz's theorem, which the partial derivatives of an opaque map assume.
    """
    return laws.cd7(f)


@sc.claim("RD.1", source=REVERSE)
def rd1():
    """R[f + k] = R[f] + R[k], and R[0] = 0."""
    return laws.rd1(f, k)


@sc.claim("RD.2", source=REVERSE)
def rd2():
    """R[f](a, b + c) = R[f](a, b) + R[f](a, c), and R[f](a, 0) = 0."""
    return laws.rd2(f)


@sc.claim("RD.3", source=REVERSE)
def rd3():
    """R[id](a, v) = v, and the reverse derivative of a projection pads with zeros."""
    return laws.rd3(A, B)


@sc.claim("RD.4", source=REVERSE)
def rd4():
    """R[⟨f, h⟩](a, (b, e)) = R[f](a, b) + R[h](a, e), and discarding has R[!] = 0."""
    return laws.rd4(f, h)


@sc.claim("RD.5", source=REVERSE)
def rd5():
    """R[f >> g](a, v) = R[f](a, R[g](f(a), v))."""
    return laws.rd5(f, g)


@sc.claim("RD.6", source=REVERSE)
def rd6():
    """The second part of R[R[R[f]]](((a, b), 0), (0, c)) is R[f](a, c)."""
    return laws.rd6(f)


@sc.claim("RD.7", source=REVERSE)
def rd7():
    """CD.7 holds for F[f](a, v), the second part of R[R[f]]((a, 0), v).

    This rests on Schwarz's theorem, which the partial derivatives of an opaque map assume.
    """
    return laws.rd7(f)


@sc.claim("forward-from-reverse", source="Background to the slides")
def forward_from_reverse():
    """The forward derivative that R defines is D, and R[f] is the transpose of D[f].

    It is transposed by R itself, and again by inner products: D[f](a, v) · b = v · R[f](a, b).
    """

    def dot(wire):
        i, size = sp.Symbol("i", integer=True), wire.dimension
        u, v = (sp.IndexedBase(name, shape=(size,)) for name in "uv")
        return Para(sp.Sum(u[i] * v[i], (i, 0, size - 1)), inputs=[u, v], name="dot")

    forwards = sc.forward_derivative(f) @ B >> dot(B)
    backwards = Para.swap(A, A) @ B >> A @ sc.reverse_derivative(f) >> dot(A)
    return [*laws.forward_from_reverse(f), laws.equal(forwards, backwards, "inner products")]


@sc.claim("chain-rule", source="Thesis, Section 6.1.2")
def chain_rule():
    """The derivative of f₂(f₁(x)) is f₂′(f₁(x)) f₁′(x), taken forwards or in reverse."""
    f1, f2 = sp.symbols("f1 f2", cls=sp.Function)
    x, v = sp.symbols("x v")
    composite = Para(f1(x), inputs=[x], name="f1") >> Para(f2(x), inputs=[x], name="f2")
    rule = Para(sc.derivative(f2)(f1(x)) * sc.derivative(f1)(x) * v, inputs=[x, v], name="rule")
    return [(sc.forward_derivative(composite), rule), (sc.reverse_derivative(composite), rule)]
