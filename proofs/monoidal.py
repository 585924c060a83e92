"""Para and Learn are symmetric monoidal categories (the thesis's Propositions 1 and 2)."""

import sympy as sp

import symcat as sc
from symcat import Learner, Lens, Para, R, laws, losses, nn

A, B, C, D, E = map(R, sc.sizes("k l m n o"))
P, Q, S, T = map(R, sc.sizes("d_P d_Q d_S d_T"))


def opaque(category):
    """Any four morphisms in a row."""
    types = {"f": (A, B, P), "g": (B, C, Q), "h": (C, D, S), "j": (D, E, T)}
    return [category.opaque(name, *spaces) for name, spaces in types.items()]


@sc.claim("para-category", source="Thesis, Proposition 1; slides, Para")
def para_category():
    """Composition in Para is J(q, I(p, a)). It is associative and has units.

    The formula is checked on scalar wires, and the laws at all sizes.
    """
    I, J = sp.symbols("I J", cls=sp.Function)
    p, q, a = sp.symbols("p q a")
    composite = Para(I(p, a), [p], [a], name="I") >> Para(J(q, a), [q], [a], name="J")
    formula = Para(J(q, I(p, a)), [p, q], [a], name="formula")
    return [laws.equal(composite, formula, "definition"), *laws.category(*opaque(Para)[:3])]


@sc.claim("para-monoidal", source="Thesis, Proposition 1")
def para_monoidal():
    """Para is strict symmetric monoidal, if parameters may be permuted.

    Lists of wires make the associators and unitors identities by construction.
    """
    f, g, h, k = opaque(Para)
    return [*laws.monoidal(f, g, h, k), *laws.symmetry(f, h)]


@sc.claim("learn-identity", source="Thesis, Proposition 2")
def learn_identity():
    """The learner that requests its target, r(a, b) = b, is a unit on both sides."""
    f = opaque(Learner)[0]

    def unit(wire):
        a, b = (sp.IndexedBase(name, shape=(wire.dimension,)) for name in "xy")
        return Learner(I=a, r=b, inputs=[a], targets=[b], name="unit")

    return [(unit(A) >> f, f), (f >> unit(B), f), (unit(A), Learner.id(A))]


@sc.claim("learn-assoc", source="Thesis, Proposition 2")
def learn_associativity():
    """Learners compose by the printed formulas for I, U and r, and that is associative.

    The formulas are checked on scalar wires, and associativity at all sizes.
    """
    I, U, r, J, V, s = sp.symbols("I U r J V s", cls=sp.Function)
    p, q, a, c = sp.symbols("p q a c")
    first = Learner(I(p, a), U(p, a, c), r(p, a, c), [p], [a], [c], name="first")
    second = Learner(J(q, a), V(q, a, c), s(q, a, c), [q], [a], [c], name="second")
    b, asked = I(p, a), s(q, I(p, a), c)
    formula = Learner(J(q, b), [U(p, a, asked), V(q, b, c)], r(p, a, asked), [p, q], [a], [c])
    return [
        laws.equal(first >> second, formula, "definition"),
        laws.associativity(*opaque(Learner)[:3]),
    ]


@sc.claim("learn-interchange", source="Thesis, Proposition 2")
def learn_interchange():
    """The tensor of learners is a bifunctor, once the two middle parameters are exchanged."""
    identities = Learner.id(A) @ Learner.id(B), Learner.id(A @ B)
    return [laws.interchange(*opaque(Learner)), laws.equal(*identities, "identities")]


@sc.claim("learn-braid-natural", source="Thesis, Proposition 2")
def learn_swap_is_natural():
    """The swap of learners is natural, once the two parameters are exchanged."""
    f, _, h, _ = opaque(Learner)
    return laws.swap_naturality(f, h)


@sc.claim("learn-symmetry", source="Thesis, Proposition 2 and Definition 7")
def learn_symmetry():
    """Swapping twice is the identity learner."""
    return laws.involution(Learner, A, B @ R)


@sc.claim("learn-hexagon", source="Thesis, Proposition 2 (Definition 7 omits the hexagons)")
def learn_hexagons():
    """Swapping past two objects at once is swapping past each in turn, on either side."""
    return laws.hexagons(Learner, A, B, C)


class Tuples:
    """A tensor that is not strict, as the product of sets is not.

    The pair (a, b) is encoded as one vector: a, followed by 2b. So ((a, b), c) is (a, 2b, 2c) but
    (a, (b, c)) is (a, 2b, 4c), and the associator and the left unitor have work to do.
    """

    def __init__(self, embed):
        self.embed = embed

    def maps(self, X, Y):
        pack = X @ nn.activation(lambda z: 2 * z, Y) >> nn.concatenate(X @ Y)
        unpack = nn.split(X @ Y) >> X @ nn.activation(lambda z: z / 2, Y)
        return self.embed(pack, unpack).named("pair"), self.embed(unpack, pack).named("unpair")

    def pack(self, X, Y):
        return self.maps(X, Y)[0]

    def unpack(self, X, Y):
        return self.maps(X, Y)[1]

    def tensor(self, f, g):
        return self.unpack(f.dom, g.dom) >> f @ g >> self.pack(f.cod, g.cod)

    def associator(self, X, Y, Z):
        inner, outer = self.unpack(X, Y), self.pack(Y, Z)
        regroup = self.unpack(inner.dom, Z) >> inner @ Z >> X @ outer >> self.pack(X, outer.cod)
        return regroup.named("associator")


# A bijection is a function, and also the learner that requests the preimage of its target.
in_set = Tuples(lambda f, inverse: f)
in_learn = Tuples(lambda f, inverse: Lens(f, nn.discard(f.dom) @ inverse).to_learner())


@sc.claim("learn-pentagon", source="Thesis, Definition 6, Section 3.1 and Proposition 2")
def pentagon():
    """The pentagon commutes for functions and for learners, on explicit associators of pairs."""
    return [laws.pentagon(own.associator, A, B, C, D, own.tensor) for own in (in_set, in_learn)]


@sc.claim("learn-triangle", source="Thesis, Definition 6, Section 3.1 and Proposition 2")
def triangle():
    """The triangle commutes for functions and for learners, on explicit unitors of pairs."""
    unit = sc.Space()
    return [
        laws.triangle(own.associator, own.unpack(A, unit), own.unpack(unit, B), unit, own.tensor)
        for own in (in_set, in_learn)
    ]


@sc.claim("learn-cartesian", expect="refuted", source="Thesis, Proposition 2", each=True)
def learn_is_cartesian():
    """The tensor of Learn is a categorical product.

    Whatever the diagonal and projections, the unit would then be terminal, so the two learners
    R → 1 that request a and 0 would be equal. Neither has parameters, so equivalence is equality.

    The obvious diagonal, L(copy) for the quadratic error, also fails to commute with the learner
    that passes its input on and requests 0.
    """
    L = sc.GradientDescent(0.1, losses.quadratic)
    a, b = sp.symbols("a b")
    z = Learner(I=a, r=0, inputs=[a], targets=[b], name="z")
    keep, forget = (Learner(I=[], r=r, inputs=[a], targets=[], name=f"request {r}") for r in (a, 0))
    return [
        laws.naturality(lambda f: f, lambda f: f @ f, lambda X: L(nn.copy(X)), z),
        laws.equal(keep, forget, "terminal unit"),
    ]
