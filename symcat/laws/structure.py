"""The laws of a symmetric monoidal category, and of the structures that live in one."""

import operator
from collections.abc import Callable
from typing import Any

from symcat.categories.morphism import Morphism
from symcat.errors import SymcatError
from symcat.laws.sides import equal, family, independent, morphisms, permutation
from symcat.prover.trusted.law import Law


@family
def units(f: Any) -> list[Law]:
    """id >> f = f = f >> id.

    >>> from symcat import nn
    >>> units(nn.scalar())
    [left unit: id(R) >> scalar = scalar, right unit: scalar >> id(R) = scalar]
    """
    morphisms(f)
    return [equal(f.id(f.dom) >> f, f, "left unit"), equal(f >> f.id(f.cod), f, "right unit")]


def associativity(f: Any, g: Any, h: Any) -> Law:
    """(f >> g) >> h = f >> (g >> h).

    >>> from symcat import nn
    >>> associativity(nn.copy(), nn.add(), nn.scalar()).lhs
    Para copy >> add >> scalar: R -> R
    """
    morphisms(f, g, h)
    return equal((f >> g) >> h, f >> (g >> h), "associativity")


@family
def category(f: Any, g: Any, h: Any) -> list[Law]:
    """Units and associativity, for three morphisms in a row.

    >>> from symcat import nn
    >>> [law.name for law in category(nn.copy(), nn.add(), nn.scalar())]
    ['left unit', 'right unit', 'associativity']
    """
    return [*units(f), associativity(f, g, h)]


def interchange(f: Any, g: Any, h: Any, k: Any) -> Law:
    """(f >> g) @ (h >> k) = f @ h >> g @ k, up to exchanging the parameters of g and h.

    >>> from symcat import nn
    >>> interchange(*[nn.scalar()] * 4).up_to.I
    (x, x_3, x_2, x_4)
    """
    f, g, h, k = independent(f, g, h, k)
    lhs, rhs = (f >> g) @ (h >> k), f @ h >> g @ k
    return equal(lhs, rhs, "interchange", up_to=permutation([f, g, h, k], [0, 2, 1, 3]))


@family
def monoidal(f: Any, g: Any, h: Any, k: Any) -> list[Law]:
    """`@` is a strictly associative and unital bifunctor, where f >> g and h >> k exist.

    >>> from symcat import nn
    >>> len(monoidal(*[nn.scalar()] * 4))
    5
    """
    morphisms(f, g, h, k)
    unit = f.id(f.dom[:0])
    return [
        interchange(f, g, h, k),
        equal(f.id(f.dom) @ f.id(h.dom), f.id(f.dom @ h.dom), "tensor of identities"),
        equal((f @ g) @ h, f @ (g @ h), "associativity of the tensor"),
        equal(unit @ f, f, "left unit of the tensor"),
        equal(f @ unit, f, "right unit of the tensor"),
    ]


def pentagon(
    associator: Callable[..., Any], A: Any, B: Any, C: Any, D: Any, tensor: Any = operator.matmul
) -> Law:
    """Both ways from ((A B) C) D to A (B (C D)) agree, for your own tensor and its associator.

    `tensor(f, g)` takes two morphisms, and `associator(A, B, C)` goes from (A B) C to A (B C).
    The built-in `@` is strict, so for it the law holds by construction.

    >>> from symcat import Para, R
    >>> pentagon(lambda A, B, C: Para.id(A @ B @ C), R, R, R, R).lhs.dom
    R @ R @ R @ R
    """
    morphisms(first := associator(A, B, C))
    a, id = associator, first.id
    AB, BC, CD = (tensor(id(X), id(Y)).dom for X, Y in ((A, B), (B, C), (C, D)))
    long = tensor(first, id(D)) >> a(A, BC, D) >> tensor(id(A), a(B, C, D))
    return equal(a(AB, C, D) >> a(A, B, CD), long, "pentagon")


def triangle(
    associator: Callable[..., Any], right: Any, left: Any, unit: Any, tensor: Any = operator.matmul
) -> Law:
    """Both ways from (A 1) B to A B agree, for the unitors `right`: A 1 -> A and `left`: 1 B -> B.

    >>> from symcat import Para, R, Space
    >>> triangle(lambda A, B, C: Para.id(A @ B @ C), Para.id(R), Para.id(R), Space()).rhs
    Para id(R) @ id(R): R @ R -> R @ R
    """
    morphisms(right, left)
    A, B, id = right.cod, left.cod, left.id
    return equal(associator(A, unit, B) >> tensor(id(A), left), tensor(right, id(B)), "triangle")


def involution(category: Any, A: Any, B: Any) -> Law:
    """Swapping twice is the identity, in a category such as Para or Learner.

    >>> from symcat import Para, R
    >>> involution(Para, R, R(2))
    involution: swap(R, R(2)) >> swap(R(2), R) = id(R @ R(2))
    """
    swap = _category(category).swap(A, B)
    return equal(swap >> category.swap(B, A), category.id(swap.dom), "involution")


@family
def hexagons(category: Any, A: Any, B: Any, C: Any) -> list[Law]:
    """Swapping past two objects is swapping past each in turn, on either side.

    >>> from symcat import Para, R
    >>> hexagons(Para, R, R(2), R(3))[0]
    first hexagon: swap(R, R(2) @ R(3)) = swap(R, R(2)) @ id(R(3)) >> id(R(2)) @ swap(R, R(3))
    """
    A, B, C = (_category(category).id(X).dom for X in (A, B, C))
    swap, id = category.swap, category.id
    return [
        equal(swap(A, B @ C), swap(A, B) @ C >> id(B) @ swap(A, C), "first hexagon"),
        equal(swap(A @ B, C), id(A) @ swap(B, C) >> swap(A, C) @ B, "second hexagon"),
    ]


def swap_naturality(f: Any, g: Any) -> Law:
    """f @ g >> swap = swap >> g @ f, up to exchanging their parameters.

    >>> from symcat import nn
    >>> swap_naturality(nn.scalar(), nn.bias())
    naturality of the swap: scalar @ bias >> swap(R, R) = swap(R, R) >> bias @ scalar
    """
    f, g = independent(f, g)
    lhs, rhs = f @ g >> f.swap(f.cod, g.cod), f.swap(f.dom, g.dom) >> g @ f
    return equal(lhs, rhs, "naturality of the swap", up_to=permutation([f, g], [1, 0]))


@family
def symmetry(f: Any, g: Any) -> list[Law]:
    """The swap is natural in f and g, is its own inverse, and obeys both hexagons.

    >>> from symcat import nn
    >>> len(symmetry(nn.scalar(), nn.bias()))
    4
    """
    natural = swap_naturality(f, g)
    return [natural, involution(type(f), f.dom, g.dom), *hexagons(type(f), f.dom, g.dom, f.cod)]


@family
def isomorphism(f: Any, inverse: Any) -> list[Law]:
    """Both composites are identities.

    >>> from symcat import R, nn
    >>> isomorphism(nn.concatenate(R @ R), nn.split(R @ R))[0]
    left inverse: concatenate >> split = id(R @ R)
    """
    morphisms(f, inverse)
    return [
        equal(f >> inverse, f.id(f.dom), "left inverse"),
        equal(inverse >> f, f.id(f.cod), "right inverse"),
    ]


@family
def bimonoid(add: Any, zero: Any, copy: Any, discard: Any) -> list[Law]:
    """The twelve equations of a commutative and cocommutative bimonoid.

    >>> from symcat import nn
    >>> bimonoid(nn.add(), nn.zero(), nn.copy(), nn.discard())[9]
    copying zero: zero >> copy = zero @ zero
    """
    morphisms(add, zero, copy, discard)
    one, swap = add.id(add.cod), add.swap(add.cod, add.cod)
    crossed = copy @ copy >> one @ swap @ one >> add @ add
    return [
        equal(add @ one >> add, one @ add >> add, "associativity"),
        equal(zero @ one >> add, one, "left unit"),
        equal(one @ zero >> add, one, "right unit"),
        equal(swap >> add, add, "commutativity"),
        equal(copy >> copy @ one, copy >> one @ copy, "coassociativity"),
        equal(copy >> discard @ one, one, "left counit"),
        equal(copy >> one @ discard, one, "right counit"),
        equal(copy >> swap, copy, "cocommutativity"),
        equal(add >> copy, crossed, "copying a sum"),
        equal(zero >> copy, zero @ zero, "copying zero"),
        equal(add >> discard, discard @ discard, "discarding a sum"),
        equal(zero >> discard, add.id(zero.dom), "discarding zero"),
    ]


def _category(value: Any) -> Any:
    if not (isinstance(value, type) and issubclass(value, Morphism)):
        raise SymcatError(f"Name the category first, such as Para or Learner, not {value!r:.60}.")
    return value
