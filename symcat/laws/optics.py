"""The laws of 2-cells, lenses and optics."""

from dataclasses import replace
from typing import Any

from symcat.categories.cells import TwoCell
from symcat.categories.differential import forward_derivative
from symcat.categories.optics.bidirectional import Bidirectional, after, plain_map
from symcat.categories.optics.optic import Optic
from symcat.categories.para import Para
from symcat.categories.spaces import Space
from symcat.categories.wiring import route
from symcat.errors import SymcatError
from symcat.ir.program import rewritten
from symcat.ir.terms import Compare, Kink, Term, given
from symcat.laws.sides import equal, family, morphisms
from symcat.laws.structure import isomorphism
from symcat.prover.trusted.law import Law


def two_cell(cell: TwoCell, name: str = "2-cell") -> Law:
    """The cell's source, reparametrised, is its target. A default target is so by construction.

    >>> from symcat import nn
    >>> two_cell(TwoCell(nn.scalar(), nn.add(), nn.copy() >> nn.scalar() @ nn.scalar() >> nn.add()))
    2-cell: add*(scalar) = copy >> scalar @ scalar >> add
    """
    if not isinstance(cell, TwoCell):
        raise SymcatError(f"two_cell takes a TwoCell, not {cell!r:.60}.")
    return equal(cell.source.reparametrise(cell.eta), cell.target, name)


def vertical(f: Any, eta: Any, theta: Any) -> Law:
    """Reparametrising by eta and then by theta is reparametrising by theta >> eta.

    >>> from symcat import nn
    >>> vertical(nn.scalar(), nn.add(), nn.copy())
    vertical composition: copy >> add*(scalar) = copy*(add*(scalar))
    """
    first = TwoCell(f, eta)
    return two_cell(first.then(TwoCell(first.target, theta)), "vertical composition")


@family
def horizontal(f: Any, eta: Any, g: Any, theta: Any) -> list[Law]:
    """Reparametrising f by eta and g by theta is reparametrising f >> g, or f @ g, by eta @ theta.

    >>> from symcat import nn
    >>> horizontal(nn.scalar(), nn.add(), nn.bias(), nn.multiply())[0].rhs
    Para add*(scalar) >> multiply*(bias): R -> R
    """
    first, second = TwoCell(f, eta), TwoCell(g, theta)
    return [
        two_cell(first >> second, "horizontal composition"),
        two_cell(first @ second, "tensor of 2-cells"),
    ]


@family
def equivalence(f: Any, g: Any, eta: Para, inverse: Para) -> list[Law]:
    """Definition 11: `eta` carries f's parameters to g's, and has this differentiable inverse.

    For learners it must carry U and r as well as I. The verdict's conditions say where a map or
    a derivative is undefined, so an equivalence on all parameters is one that has none.

    >>> from symcat import R, nn
    >>> twice, half = nn.activation(lambda p: 2 * p), nn.activation(lambda p: p / 2)
    >>> len(equivalence(nn.bias(), nn.bias().reparametrise(half), twice, half))
    4
    """
    morphisms(f, g)
    if isinstance(f, Bidirectional):
        raise SymcatError("equivalence takes Paras or Learners. For optics, use two_cell.")
    Q = plain_map(eta, "eta").cod
    slope = forward_derivative(plain_map(inverse, "inverse") >> eta)
    # The active branch's slope says nothing of a jump or a kink, so those become conditions.
    smooth = replace(slope.program, steps=rewritten(slope.program.steps, _undefined_at_a_kink))
    round_trip = Para.box(str(slope), smooth)
    return [
        equal(f, g, "equivalence", up_to=eta),
        *isomorphism(eta, inverse),
        equal(round_trip, route([Q, Q], [1]), "differentiable inverse"),
    ]


def _undefined_at_a_kink(term: Term) -> Term:
    return given(Compare("!=", term.lhs, term.rhs), term.body) if isinstance(term, Kink) else term


@family
def lens(f: Bidirectional) -> list[Law]:
    """Get-put, put-get and put-put: what a lens that views part of a record obeys.

    Lenses that learn need not, and most do not.

    >>> from symcat import Lens, R
    >>> [law.name for law in lens(Lens.swap(R, R))]
    ['get-put', 'put-get', 'put-put']
    """
    if not isinstance(f, Bidirectional) or f.param_space:
        raise SymcatError(f"The lens laws are about a lens without parameters, not {f!r:.60}.")
    A, B, get, put = f.dom.forward, f.cod.forward, f.get, f.put
    if (f.dom.backward, f.cod.backward) != (A, B):
        raise SymcatError(f"The lens laws need one type both ways on each wire, unlike {f!r}.")
    return [
        equal(route([A], [0, 0], name="copy") >> A @ get >> put, Para.id(A), "get-put"),
        equal(put >> get, route([A, B], [1]), "put-get"),
        equal(put @ B >> put, route([A, B, B], [0, 2]) >> put, "put-put"),
    ]


def sliding(forward: Para, slide: Para, backward: Para, updates: Space | None = None) -> Law:
    """`slide`: M -> N may end `forward`: A -> M @ B or begin `backward`: N @ B′ -> A′.

    >>> from symcat import nn
    >>> sliding(nn.copy(), nn.activation(nn.relu), nn.multiply()).lhs.I
    (x, x_2*Max(0, x))
    """
    morphisms(forward, backward)
    M, N = plain_map(slide, "slide").dom, slide.cod
    B = after(M, forward.cod, "The codomain of forward")
    back = after(N, backward.dom, "The domain of backward")
    early = Optic(forward >> slide @ B, backward, N, updates, name="slide on the way out")
    late = Optic(forward, slide @ back >> backward, M, updates, name="slide on the way back")
    return equal(early, late, "sliding")
