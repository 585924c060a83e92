"""The axioms of cartesian and reverse differential categories, for maps without parameters.

Each takes the combinator last, so that you can check one of your own. Variables such as `a` and
`v` below are projections, which lets an axiom be written as it is on paper.
"""

from collections.abc import Callable

from symcat import nn
from symcat.categories.differential import forward_derivative, reverse_derivative
from symcat.categories.optics.bidirectional import plain_map
from symcat.categories.para import Para
from symcat.categories.spaces import Space
from symcat.categories.wiring import route, side_by_side
from symcat.laws.sides import equal, family
from symcat.prover.trusted.law import Law

Combinator = Callable[[Para], Para]


@family
def cd1(f: Para, k: Para, D: Combinator = forward_derivative) -> list[Law]:
    """D is additive in the map: D[f + k] = D[f] + D[k] and D[0] = 0.

    >>> cd1(nn.add(), nn.multiply())[0].lhs.I
    (v*x_2 + v + v_2*x + v_2,)
    """
    A, B = _type(f)
    return [
        equal(D(_plus(f, k)), _plus(D(f), D(k)), "CD.1 sum"),
        equal(D(_zero(A, B)), _zero(A @ A, B), "CD.1 zero"),
    ]


@family
def cd2(f: Para, D: Combinator = forward_derivative) -> list[Law]:
    """D[f](a, v) is additive in v.

    >>> cd2(nn.add())[1].lhs.I
    (0,)
    """
    A, B = _type(f)
    return _additive(D(f), A, A, B, "CD.2")


@family
def cd3(A: Space, B: Space, D: Combinator = forward_derivative) -> list[Law]:
    """The identity and the projections of A @ B are their own derivatives.

    >>> from symcat import R
    >>> cd3(R, R)[2].lhs.I
    (v_2,)
    """
    first, second = _variables(A, B)
    _, _, v, c = _variables(A, B, A, B)
    return [
        equal(D(Para.id(A)), _variables(A, A)[1], "CD.3 identity"),
        equal(D(first), v, "CD.3 first projection"),
        equal(D(second), c, "CD.3 second projection"),
    ]


def cd4(f: Para, h: Para, D: Combinator = forward_derivative) -> Law:
    """D[⟨f, h⟩] = ⟨D[f], D[h]⟩.

    >>> cd4(nn.add(), nn.multiply()).lhs.I
    (v + v_2, v*x_2 + v_2*x)
    """
    return equal(D(_pair(f, h)), _pair(D(f), D(h)), "CD.4")


def cd5(f: Para, g: Para, D: Combinator = forward_derivative) -> Law:
    """The chain rule: D[f >> g](a, v) = D[g](f(a), D[f](a, v)).

    >>> cd5(nn.copy(), nn.multiply()).lhs.I
    (2*v*x,)
    """
    A, _ = _type(f)
    a, _v = _variables(A, A)
    return equal(D(f >> g), _pair(a >> f, D(f)) >> D(g), "CD.5")


def cd6(f: Para, D: Combinator = forward_derivative) -> Law:
    """D[f](a, v) is linear in v: D[D[f]]((a, u), (0, v)) = D[f](a, v).

    >>> cd6(nn.multiply()).lhs.dom
    R @ R @ R @ R @ R @ R
    """
    A, _ = _type(f)
    a, u, v = _variables(A, A, A)
    return equal(_pair(a, u, _zero(a.dom, A), v) >> D(D(f)), _pair(a, v) >> D(f), "CD.6")


def cd7(f: Para, D: Combinator = forward_derivative) -> Law:
    """Mixed derivatives commute: D[D[f]]((a, u), (v, w)) = D[D[f]]((a, v), (u, w)).

    >>> cd7(nn.copy() >> nn.multiply()).lhs.I
    (2*v*v_2 + 2*v_3*x,)
    """
    return _symmetric(D(D(f)), _type(f)[0], "CD.7")


@family
def rd1(f: Para, k: Para, R: Combinator = reverse_derivative) -> list[Law]:
    """R is additive in the map: R[f + k] = R[f] + R[k] and R[0] = 0.

    >>> rd1(nn.add(), nn.multiply())[0].lhs.I
    (u*x_2 + u, u*x + u)
    """
    A, B = _type(f)
    return [
        equal(R(_plus(f, k)), _plus(R(f), R(k)), "RD.1 sum"),
        equal(R(_zero(A, B)), _zero(A @ B, A), "RD.1 zero"),
    ]


@family
def rd2(f: Para, R: Combinator = reverse_derivative) -> list[Law]:
    """R[f](a, b) is additive in b.

    >>> rd2(nn.add())[1].lhs.I
    (0, 0)
    """
    A, B = _type(f)
    return _additive(R(f), A, B, A, "RD.2")


@family
def rd3(A: Space, B: Space, R: Combinator = reverse_derivative) -> list[Law]:
    """R takes the identity to itself, and the projections of A @ B to the injections.

    >>> from symcat import R
    >>> rd3(R, R)[2].lhs.I
    (0, u)
    """
    first, second = _variables(A, B)
    v, c = _variables(A, B, A)[2], _variables(A, B, B)[2]
    return [
        equal(R(Para.id(A)), _variables(A, A)[1], "RD.3 identity"),
        equal(R(first), _pair(v, _zero(v.dom, B)), "RD.3 first projection"),
        equal(R(second), _pair(_zero(c.dom, A), c), "RD.3 second projection"),
    ]


@family
def rd4(f: Para, h: Para, R: Combinator = reverse_derivative) -> list[Law]:
    """R[⟨f, h⟩](a, (b, e)) = R[f](a, b) + R[h](a, e), and R[!] = 0.

    >>> rd4(nn.add(), nn.multiply())[0].lhs.I
    (u + u_2*x_2, u + u_2*x)
    """
    A, B = _type(f)
    a, b, e = _variables(A, B, _type(h)[1])
    return [
        equal(R(_pair(f, h)), _plus(_pair(a, b) >> R(f), _pair(a, e) >> R(h)), "RD.4 pairing"),
        equal(R(nn.discard(A)), _zero(A, A), "RD.4 discard"),
    ]


def rd5(f: Para, g: Para, R: Combinator = reverse_derivative) -> Law:
    """The chain rule backwards: R[f >> g](a, v) = R[f](a, R[g](f(a), v)).

    >>> rd5(nn.copy(), nn.multiply()).lhs.I
    (2*u*x,)
    """
    a, v = _variables(_type(f)[0], _type(g)[1])
    return equal(R(f >> g), _pair(a, _pair(a >> f, v) >> R(g)) >> R(f), "RD.5")


def rd6(f: Para, R: Combinator = reverse_derivative) -> Law:
    """R[f](a, b) is linear in b: R[R[R[f]]](((a, b), 0), (0, c)) ends with R[f](a, c).

    >>> rd6(nn.copy() >> nn.multiply()).lhs.I
    (2*x*x_3,)
    """
    A, B = _type(f)
    a, b, c = _variables(A, B, B)
    zero = _zero(a.dom, A)
    lhs = _pair(a, b, zero, zero, c) >> R(R(R(f))) >> _variables(A @ B, A)[1]
    return equal(lhs, _pair(a, c) >> R(f), "RD.6")


def rd7(f: Para, R: Combinator = reverse_derivative) -> Law:
    """CD.7 for the forward derivative that R defines.

    >>> rd7(nn.copy() >> nn.multiply()).lhs.I
    (2*x*x_4 + 2*x_2*x_3,)
    """
    return _symmetric(_forward(_forward(f, R), R), f.dom, "RD.7")


@family
def forward_from_reverse(
    f: Para, D: Combinator = forward_derivative, R: Combinator = reverse_derivative
) -> list[Law]:
    """Transposing either derivative in its second argument gives the other.

    >>> [law.name for law in forward_from_reverse(nn.multiply())]
    ['D from R', 'R from D']
    """
    A, B = _type(f)
    a, b = _variables(A, B)
    transpose = _pair(a, _zero(a.dom, A), b) >> R(D(f)) >> _variables(A, A)[1]
    return [equal(_forward(f, R), D(f), "D from R"), equal(transpose, R(f), "R from D")]


@family
def cartesian_differential(
    f: Para, k: Para, g: Para, D: Combinator = forward_derivative
) -> list[Law]:
    """CD.1 to CD.7, for f, k: A -> B and g: B -> C.

    >>> len(cartesian_differential(nn.add(), nn.multiply(), nn.copy()))
    11
    """
    first = [*cd1(f, k, D), *cd2(f, D), *cd3(f.dom, f.cod, D)]
    return [*first, cd4(f, k, D), cd5(f, g, D), cd6(f, D), cd7(f, D)]


@family
def reverse_differential(
    f: Para, k: Para, g: Para, R: Combinator = reverse_derivative
) -> list[Law]:
    """RD.1 to RD.7, for f, k: A -> B and g: B -> C.

    >>> len(reverse_differential(nn.add(), nn.multiply(), nn.copy()))
    12
    """
    first = [*rd1(f, k, R), *rd2(f, R), *rd3(f.dom, f.cod, R), *rd4(f, k, R)]
    return [*first, rd5(f, g, R), rd6(f, R), rd7(f, R)]


def _forward(f: Para, R: Combinator) -> Para:
    """(a, v) ↦ the second part of R[R[f]]((a, 0), v)."""
    A, B = _type(f)
    a, v = _variables(A, A)
    return _pair(a, _zero(a.dom, B), v) >> R(R(f)) >> _variables(A, B)[1]


def _additive(f: Para, A: Space, V: Space, W: Space, name: str) -> list[Law]:
    """f: A @ V -> W is additive in V."""
    a, u, v = _variables(A, V, V)
    return [
        equal(_pair(a, _plus(u, v)) >> f, _plus(_pair(a, u) >> f, _pair(a, v) >> f), f"{name} sum"),
        equal(A @ nn.zero(V) >> f, _zero(A, W), f"{name} zero"),
    ]


def _symmetric(second: Para, A: Space, name: str) -> Law:
    return equal(second, route([A] * 4, [0, 2, 1, 3]) >> second, name)


def _type(f: Para) -> tuple[Space, Space]:
    return plain_map(f, "Each map in a differential axiom").dom, f.cod


def _variables(*spaces: Space) -> list[Para]:
    return [route(spaces, [k], name=f"π{k + 1}") for k in range(len(spaces))]


def _pair(*maps: Para) -> Para:
    (dom, _), *_ = map(_type, maps)
    return nn.copy(dom, len(maps)) >> side_by_side(*maps)


def _plus(f: Para, k: Para) -> Para:
    return _pair(f, k) >> nn.add(f.cod)


def _zero(dom: Space, cod: Space) -> Para:
    return nn.discard(dom) >> nn.zero(cod)
