"""Making a law of two morphisms, in whichever category they are."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ParamSpec

from symcat.categories.morphism import Morphism
from symcat.categories.optics.bidirectional import Bidirectional
from symcat.categories.optics.lens import Lens
from symcat.categories.parametrised import Parametrised, ports
from symcat.categories.spaces import Space
from symcat.categories.wiring import route, side_by_side
from symcat.errors import SymcatError
from symcat.frontend.sympy.binding import Binding
from symcat.ir.noise import redrawn
from symcat.ir.program import Program
from symcat.prover.trusted.law import Law

_Arguments = ParamSpec("_Arguments")


class Laws(list[Law]):
    """A list of laws that cannot pass an `assert` unchecked. Nor can its sums and slices."""

    def __bool__(self) -> bool:
        if len(self):
            raise SymcatError(
                "Laws are neither true nor false until they are checked. Use verify(laws), or "
                "len(laws) to see whether there are any."
            )
        return False

    # No __radd__: it would make `plain += laws` rebind the name and leave the list as it was.
    def __add__(self, other: Any) -> Any:
        return Laws([*self, *other]) if isinstance(other, list) else NotImplemented

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        return Laws(found) if isinstance(key, slice) else found

    def copy(self) -> "Laws":
        return Laws(self)


def family(function: Callable[_Arguments, list[Law]]) -> Callable[_Arguments, list[Law]]:
    """Marks a function that gives several laws, so that they come as `Laws`."""

    @wraps(function)
    def stated(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> list[Law]:
        return Laws(function(*args, **kwargs))

    return stated


def equal(lhs: Any, rhs: Any, name: str = "", *, up_to: Any = None, only: Any = None) -> Law:
    """lhs = rhs, with a name. Lenses and optics are compared through their get and put.

    `up_to` maps the left side's parameters to the right side's; for optics it is a lens.

    >>> from symcat import Para, R, nn
    >>> equal(nn.copy() >> R @ nn.discard(), Para.id(R), "counit")
    counit: copy >> id(R) @ discard = id(R)
    """
    if isinstance(lhs, Bidirectional) and isinstance(rhs, Bidirectional):
        return Law(*lhs.compared_with(rhs, up_to), name, None, only)
    for side in (lhs, rhs):
        if isinstance(side, Morphism) and not isinstance(side, Parametrised | Bidirectional):
            raise SymcatError(
                f"{side!r} has no equations to compare. Apply a functor such as NNet.functor first."
            )
    return Law(lhs, rhs, name, up_to, only)


def morphisms(*values: Any) -> None:
    """Check that these are morphisms."""
    for value in values:
        if not isinstance(value, Morphism):
            raise SymcatError(f"This law is about morphisms, and {value!r:.60} is not one.")


class _Redrawing(Binding):
    def program(self, program: Program) -> Program:
        return redrawn(program)


def independent(*parts: Any) -> list[Any]:
    """These morphisms with masks that a law can tell apart, even if one is given twice."""
    morphisms(*parts)
    binding = _Redrawing({})
    return [
        f.fold(lambda g, own: g._bound(binding, own))
        if any(box.program.noise for box in f.boxes())
        else f
        for f in parts
    ]


def permutation(parts: Sequence[Any], order: Sequence[int]) -> Any:
    """From the parameters of these parts, taken in turn, to those of the parts in this order."""
    used = [k for k in order if getattr(parts[k], "param_space", None)]
    if used == sorted(used):
        return None
    if isinstance(parts[0], Bidirectional):
        halves = [(part.param_space.forward, part.param_space.backward) for part in parts]
        forward, backward = zip(*halves, strict=True)
        back = [1 + list(order).index(k) for k in range(len(parts))]
        put = route([side_by_side(*forward), *(backward[k] for k in order)], back)
        return Lens(route(forward, order), put, name="permute")
    # A learner lists all its weights, and then all its optimiser's state.
    blocks = [Space.of(ports(f.program, port)) for port in ("parameter", "state") for f in parts]
    return route(blocks, [*order, *(len(parts) + k for k in order)], name="permute")
