"""What every symmetric monoidal category here has in common.

A morphism remembers how it was composed, as its `form`. Composing only checks types, so it costs
the same at any depth; equations are joined when they are first needed.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self, TypeAlias, TypeVar

from symcat.errors import SymcatError
from symcat.frontend.sympy.binding import Binding
from symcat.ir.program import Program
from symcat.presentation import Drawn

T = TypeVar("T")

# An operator on one morphism, with its symbol and the brackets around its operand.
Operator = Literal[
    "descent", "derivative", "forward derivative", "reverse derivative", "scan", "vmap"
]
OPERATORS: dict[str, tuple[str, str]] = {
    "descent": ("L", "()"),
    "derivative": ("R", "()"),
    "forward derivative": ("D", "[]"),
    "reverse derivative": ("R", "[]"),
    "scan": ("scan", "()"),
    "vmap": ("vmap", "()"),
}
# "converted" is the same morphism in another category, and "behaviour" is an optic as one map.
Origin = Operator | Literal["", "generator", "reparametrise", "optic", "converted", "behaviour"]


@dataclass(frozen=True, eq=False)
class Box:
    """A morphism given by its own equations.

    One that a construction made from others names it as `origin`, and them as `parts`. Those serve
    drawings, reports and the choice of witnesses: the program is the meaning.
    """

    label: str
    program: Program
    origin: Origin = ""
    parts: tuple[Morphism, ...] = ()

    def bound(self, binding: Binding) -> Self:
        return replace(self, program=binding.program(self.program))


@dataclass(frozen=True, eq=False)
class Identity:
    parts: tuple[()] = ()


@dataclass(frozen=True, eq=False)
class Swap:
    """Moves the first `width` wires past the others."""

    width: int
    parts: tuple[()] = ()


@dataclass(frozen=True, eq=False)
class Composite:
    parts: tuple[Morphism, Morphism]


@dataclass(frozen=True, eq=False)
class Tensor:
    parts: tuple[Morphism, Morphism]


@dataclass(frozen=True, eq=False)
class Named:
    """Its one part, to be printed and drawn as a single box. `sizes` are shown after the label."""

    label: str
    parts: tuple[Morphism]
    sizes: tuple[Any, ...] = ()

    @property
    def title(self) -> str:
        return f"{self.label}({', '.join(map(str, self.sizes))})" if self.sizes else self.label


Form: TypeAlias = Box | Identity | Swap | Composite | Tensor | Named


class Morphism(Drawn):
    """An immutable arrow from `dom` to `cod`. `f >> g` is f then g; `f @ g` is f beside g."""

    dom: Any
    cod: Any
    form: Form
    _objects: ClassVar[tuple[type, ...]]  # what may stand for an object, and so for its identity

    @classmethod
    def of(cls, form: Form, dom: Any, cod: Any) -> Self:
        """A morphism with this form, which the caller has type-checked."""
        morphism = object.__new__(cls)
        morphism._initialise(form, dom, cod)
        return morphism

    def _initialise(self, form: Form, dom: Any, cod: Any) -> None:
        vars(self).update(form=form, dom=dom, cod=cod)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("Morphisms are immutable. Make a new one with subs, >> or @.")

    @classmethod
    def _object(cls, value: Any) -> Any:
        """The value, checked to be an object of this category."""
        return value

    @classmethod
    def id(cls, space: Any) -> Self:
        """The identity on a space."""
        return cls.of(Identity(), cls._object(space), cls._object(space))

    @classmethod
    def swap(cls, left: Any, right: Any) -> Self:
        """The symmetry `left @ right -> right @ left`."""
        left, right = cls._object(left), cls._object(right)
        return cls.of(Swap(len(left)), left @ right, right @ left)

    def named(self, label: str, *sizes: Any) -> Self:
        """The same morphism, printed and drawn as one box."""
        return self.of(Named(str(label), (self,), sizes), self.dom, self.cod)

    def __rshift__(self, other: Self) -> Self:
        self._check_category(other, "compose")
        if self.cod != other.dom:
            raise SymcatError(f"Cannot compose {self} with {other}: {self._mismatch(other)}.")
        return self.of(Composite((self, other)), self.dom, other.cod)

    def _mismatch(self, second: Self) -> str:
        for number, (output, wanted) in enumerate(zip(self.cod, second.dom, strict=False), 1):
            if output != wanted:
                return f"output {number} is {output} but input {number} is {wanted}"
        return (
            f"the first has {len(self.cod)} output(s), {self.cod}, "
            f"but the second has {len(second.dom)} input(s), {second.dom}"
        )

    def __matmul__(self, other: Any) -> Self:
        """The tensor. A space stands for its identity."""
        if isinstance(other, self._objects):
            other = self.id(other)
        self._check_category(other, "tensor")
        return self.of(Tensor((self, other)), self.dom @ other.dom, self.cod @ other.cod)

    def __rmatmul__(self, space: Any) -> Self:
        return self.id(space) @ self

    def _check_category(self, other: Any, verb: str) -> None:
        if callable(other) and not isinstance(other, Morphism | type(self.dom)):
            raise SymcatError(
                f"Cannot {verb} {self} with a function. To apply one to each entry, use "
                f"nn.activation(function, {self.cod})."
            )
        if type(other) is not type(self):
            raise SymcatError(
                f"Cannot {verb} the {type(self).__name__} {self} with the {type(other).__name__} "
                f"{other!s:.60}: both must be in one category. A functor such as "
                "GradientDescent carries a Para to a Learner."
            )

    def subs(self, values: Mapping[Any, Any]) -> Self:
        """Bind sizes, constants and opaque functions, all at once."""
        if not isinstance(values, Mapping):
            raise SymcatError(f"subs takes a dict, as in subs({{n: 10}}), not {values!r}.")
        binding = Binding(values)
        return self.fold(lambda morphism, parts: morphism._bound(binding, parts))

    def _bound(self, binding: Binding, parts: tuple[Any, ...]) -> Self:
        """This morphism under a binding, given its parts under it."""
        form = replace(self.form, parts=parts)  # type: ignore[arg-type]
        if isinstance(form, Box):
            form = form.bound(binding)
        if isinstance(form, Named):
            form = replace(form, sizes=tuple(map(binding.label, form.sizes)))
        return self.of(form, self.dom.bound(binding), self.cod.bound(binding))

    def fold(self, combine: Callable[[Any, tuple[T, ...]], T], *, origins: bool = True) -> T:
        """Combine results from the parts upwards, once for each distinct part.

        Without `origins`, a box counts as having no parts.
        """
        results: dict[int, T] = {}
        pending: list[Morphism] = [self]
        while pending:
            form = pending[-1].form
            parts = form.parts if origins or not isinstance(form, Box) else ()
            if missing := [part for part in parts if id(part) not in results]:
                pending += reversed(missing)
            elif id(morphism := pending.pop()) not in results:
                results[id(morphism)] = combine(morphism, tuple(results[id(p)] for p in parts))
        return results[id(self)]

    def boxes(self) -> Iterator[Box]:
        """The boxes that it is composed of, left operands first, once for each use."""
        pending: list[Morphism] = [self]
        while pending:
            form = pending.pop().form
            if isinstance(form, Box):
                yield form
            else:
                pending += reversed(form.parts)

    def __reduce__(self) -> tuple[Any, ...]:
        # A flat list, since pickle would recurse on the depth of the composition.
        rows: list[tuple[Any, ...]] = []

        def row(morphism: Morphism, parts: tuple[int, ...]) -> int:
            bare = replace(morphism.form, parts=())  # type: ignore[arg-type]
            rows.append((type(morphism), bare, parts, morphism.dom, morphism.cod))
            return len(rows) - 1

        self.fold(row)
        return _unpickle, (rows,)

    def __str__(self) -> str:
        words = list(itertools.islice(_words(self), 41))
        return "".join(words[:40]) + (" ..." if len(words) > 40 else "")

    def _latex(self, printer: Any) -> str:
        # SymPy would take this for a morphism of its own, by the name of the class.
        return printer._print(str(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__} {self}: {self.dom} -> {self.cod}"


def _unpickle(rows: list[tuple[Any, ...]]) -> Morphism:
    made: list[Morphism] = []
    for category, form, parts, dom, cod in rows:
        made.append(category.of(replace(form, parts=tuple(made[k] for k in parts)), dom, cod))
    return made[-1]


def _words(morphism: Morphism) -> Iterator[str]:
    pending: list[Morphism | str] = [morphism]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
            continue
        match item.form:
            case Box(label):
                yield label
            case Named() as form:
                yield form.title
            case Identity():
                yield f"id({item.dom})"
            case Swap(width):
                yield f"swap({item.dom[:width]}, {item.dom[width:]})"
            case Composite((first, second)):
                pending += [second, " >> ", first]
            case Tensor((left, right)):
                for side, joint in ((right, [" @ "]), (left, [])):
                    pending += [")", side, "("] if isinstance(side.form, Composite) else [side]
                    pending += joint
