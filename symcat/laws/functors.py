"""The laws of a symmetric monoidal functor F, which is any function from morphisms to morphisms.

A functor may keep tensors only up to a `comparison(A, B)`: F(A) @ F(B) -> F(A @ B). It defaults to
F's own attribute of that name, and failing that to the identity.
"""

from collections.abc import Callable
from typing import Any

from symcat.categories.morphism import Morphism
from symcat.categories.optics.bidirectional import Pair
from symcat.categories.optics.lens import Lens
from symcat.categories.para import Para
from symcat.errors import SymcatError
from symcat.laws.sides import equal, family, morphisms
from symcat.nn.nnet import NNet
from symcat.prover.trusted.law import Law

Functor = Callable[[Any], Any]


def composition(F: Functor, f: Any, g: Any, *, only: str | None = None) -> Law:
    """F(f >> g) = F(f) >> F(g). `only` picks a learner's "I", "U" or "r".

    >>> from symcat import GradientDescent, losses, nn
    >>> composition(GradientDescent(0.1, losses.quadratic), nn.scalar(), nn.bias())
    composition: L(scalar >> bias) = L(scalar) >> L(bias)
    """
    morphisms(f, g)
    return equal(_image(F, f >> g), _image(F, f) >> _image(F, g), "composition", only=only)


def identity(F: Functor, A: Any, *, source: Any = None) -> Law:
    """F(id) = id. `source` is F's source category, if A does not tell: Learner or Optic.

    >>> from symcat import GradientDescent, R, losses
    >>> identity(GradientDescent(0.1, losses.quadratic), R)
    identity: L(id(R)) = id(R)
    """
    image = _image(F, _source(A, source).id(A))
    return equal(image, image.id(image.dom), "identity")


def tensor(F: Functor, f: Any, g: Any, *, comparison: Any = None, only: str | None = None) -> Law:
    """F(f @ g) = F(f) @ F(g), or with a comparison, that it is natural.

    >>> from symcat import GradientDescent, losses, nn
    >>> tensor(GradientDescent(0.1, losses.quadratic), nn.scalar(), nn.bias())
    tensor: L(scalar @ bias) = L(scalar) @ L(bias)
    """
    morphisms(f, g)
    lhs, rhs = _image(F, f @ g), _image(F, f) @ _image(F, g)
    if m := _comparison(F, comparison):
        lhs, rhs = m(f.dom, g.dom) >> lhs, rhs >> m(f.cod, g.cod)
    return equal(lhs, rhs, "tensor", only=only)


def braiding(F: Functor, A: Any, B: Any, *, comparison: Any = None, source: Any = None) -> Law:
    """F(swap) = swap.

    >>> from symcat import GradientDescent, R, losses
    >>> braiding(GradientDescent(0.1, losses.quadratic), R, R(2))
    braiding: L(swap(R, R(2))) = swap(R, R(2))
    """
    source = _source(A, source)
    lhs = _image(F, source.swap(A, B))
    rhs = lhs.swap(*(_image(F, source.id(X)).dom for X in (A, B)))
    if m := _comparison(F, comparison):
        lhs, rhs = m(A, B) >> lhs, rhs >> m(B, A)
    return equal(lhs, rhs, "braiding")


@family
def functor(F: Functor, f: Any, g: Any, *, comparison: Any = None) -> list[Law]:
    """All the laws of a symmetric monoidal functor at f: A -> B and g: B -> C.

    With opaque f and g they are checked for all maps of those types.

    >>> from symcat import nn
    >>> [law.name for law in functor(Lens.derivative, nn.scalar(), nn.bias())]
    ['composition', 'identity', 'tensor', 'braiding']
    """
    laws = [
        composition(F, f, g),
        identity(F, f.dom, source=type(f)),
        tensor(F, f, g, comparison=comparison),
        braiding(F, f.dom, f.cod, comparison=comparison, source=type(f)),
    ]
    if m := _comparison(F, comparison):
        A, B, C, unit = f.dom, f.cod, g.cod, f.dom[:0]
        first, last = (_image(F, f.id(X)) for X in (A, C))
        first, last = first.id(first.dom), last.id(last.dom)
        lhs, rhs = m(A, B) @ last >> m(A @ B, C), first @ m(B, C) >> m(A, B @ C)
        laws += [
            equal(lhs, rhs, "associativity of the comparison"),
            equal(m(unit, A), first, "left unit of the comparison"),
            equal(m(A, unit), first, "right unit of the comparison"),
        ]
    return laws


def naturality(F: Functor, G: Functor, component: Callable[[Any], Any], f: Any) -> Law:
    """F(f) >> component(B) = component(A) >> G(f), for f: A -> B.

    >>> from symcat import nn
    >>> naturality(lambda f: f, lambda f: f @ f, nn.copy, nn.activation(nn.relu))
    naturality: relu >> copy = copy >> relu @ relu
    """
    morphisms(f)
    lhs = _image(F, f) >> _image(component, f.cod)
    return equal(lhs, _image(component, f.dom) >> _image(G, f), "naturality")


def _image(F: Any, value: Any) -> Any:
    if not callable(F):
        raise SymcatError(f"A functor must be a function of a morphism, not {F!r:.60}.")
    if not isinstance(image := F(value), Morphism):
        raise SymcatError(f"{F} must give a morphism, but for {value} it gives {image!r:.60}.")
    return image


def _comparison(F: Any, given: Any) -> Any:
    return getattr(F, "comparison", None) if given is None else given


def _source(A: Any, given: Any) -> Any:
    return given or (NNet if isinstance(A, int) else Lens if isinstance(A, Pair) else Para)
