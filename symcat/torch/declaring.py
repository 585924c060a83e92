"""From what a user passes to declared tensors. An example's axes become sizes where they may."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import sympy as sp
import torch
from torch.utils._pytree import tree_flatten

from symcat.errors import SymcatError
from symcat.frontend.sympy.numerals import given_letter
from symcat.frontend.tensors.declaring import declared
from symcat.frontend.tensors.tensor import Tensor
from symcat.ir.index import Index, Letter
from symcat.torch.arguments import Again, Arguments, Slot, numbered, plain_leaf, size_names, unused
from symcat.torch.cases import Cases, axes_in
from symcat.torch.places import described
from symcat.torch.reading import kind_of
from symcat.torch.regions import Bound, Region, Sizes
from symcat.torch.replay import MOST_ENTRIES
from symcat.torch.sides import Sides
from symcat.torch.subjects import Code, Outcome, Subject

_ROOMY = 12  # a size that most code takes
_BEYOND = 97  # a range of integers that no small axis has room for


def subject_of(
    first: Code,
    second: Code | None,
    given: Sequence[Any],
    *,
    is_gradient: bool = False,
    wrt: Any = None,
    parameters: Mapping[str, torch.Tensor] | None = None,
) -> Subject:
    """The subject at types that its code takes, and with its examples' own shapes and ranges."""
    parameters, (leaves, spec) = parameters or {}, tree_flatten(tuple(given))
    taken = {*parameters, *(x._value().var.name for x in leaves if isinstance(x, Tensor))}
    varied = {*map(id, _varied(leaves, [*parameters.values()], wrt))}
    slots: list[Any] = []
    for name, x in zip(_names(first, given, taken), leaves, strict=True):
        earlier = [k for k, slot in enumerate(slots) if leaves[k] is x and isinstance(slot, Slot)]
        slots.append(Again(earlier[0]) if earlier else _leaf(name, x, id(x) in varied))
    for name, x in parameters.items():
        slots.append(replace(_leaf(name, x, id(x) in varied), is_parameter=True))
    arguments = Arguments(tuple(slots), spec)
    names = [x.var.name for x in arguments.slots]
    if twice := [name for name in names if names.count(name) > 1]:
        raise SymcatError(f"Two different tensors are called {twice[0]}. Name them apart.")
    return _typed(Subject(first, second, arguments, is_gradient))


def _names(code: Code, given: Sequence[Any], taken: Collection[str]) -> list[str]:
    """For each leaf, after the argument that holds it."""
    names: list[str] = []
    for stem, x in zip(
        itertools.chain(code.argument_names, itertools.repeat("x")), given, strict=False
    ):
        for _ in tree_flatten(x)[0]:
            names.append(next(unused(numbered(stem), {*taken, *names})))
    return names


def _varied(leaves: Sequence[Any], parameters: Sequence[Any], wrt: Any) -> list[Any]:
    """As in gradcheck, examples that require a gradient are the ones checked, if any does."""
    examples = [x for x in leaves if isinstance(x, torch.Tensor) and x.is_floating_point()]
    reals = [x for x in leaves if isinstance(x, Tensor) and x.dtype == float]
    if wrt is None:
        marked = [x for x in examples if x.requires_grad]
        return [*reals, *(marked or examples), *(x for x in parameters if x.requires_grad)]
    wrt = wrt if isinstance(wrt, list | tuple) else [wrt]
    if not all(any(x is y for y in (*reals, *examples, *parameters)) for x in wrt):
        raise SymcatError("wrt lists tensors of reals that are among the arguments.")
    return list(wrt)


def _leaf(name: str, x: Any, varies: bool) -> Any:
    if isinstance(x, torch.Tensor):
        if torch.nn.parameter.is_lazy(x):
            raise SymcatError(f"{name} is lazy. Call its module once, so that it has a shape.")
        if 0 in x.shape or x.layout != torch.strided or x.is_nested or x.device.type != "cpu":
            raise SymcatError(f"{name} must be a dense tensor on the CPU, with some entries.")
        if (kind := kind_of(x.dtype)) == "int" and int(x.min()) < 0:
            raise SymcatError(
                f"The example {name} holds a negative integer, and declared integers start at 0. "
                "For ignore_index, pass a mask too, and check t.masked_fill(mask, -100)."
            )
        below = None if kind == "float" else Index.of(2 if kind == "bool" else int(x.max()) + 1)
        tensor = declared(sp.Symbol(name), tuple(map(Index.of, x.shape)), below)
        return Slot(tensor, x.dtype, varies, x.detach())
    if isinstance(x, sp.Symbol) and not x.is_integer:
        x = declared(x, (), None)
    if not isinstance(x, Tensor):
        return plain_leaf(x)
    if (node := x._value()).body is not None:
        raise SymcatError("Each symcat tensor must come straight from symcat.tensor.")
    dtype = torch.bool if node.is_flag else torch.int64 if node.kind == "int" else torch.float64
    return Slot(x, dtype, varies)


def is_affordable(subject: Subject, sizes: Sizes) -> bool:
    return subject.arguments.entries(sizes) <= MOST_ENTRIES


def tried(subject: Subject, sizes: Sizes) -> Outcome:
    """A run on numbers that suit most functions, and on each integer's greatest value."""
    random = torch.Generator().manual_seed(0)

    def tensor(x: Slot) -> torch.Tensor:
        if x.is_parameter:
            return x.example.clone()
        if x.var.below:
            return torch.full(x.shape(sizes), x.var.below.evaluate(sizes) - 1).to(x.dtype)
        return (0.25 + torch.rand(x.shape(sizes), generator=random) / 2).to(x.dtype)

    return subject.run(sizes, tensor, lambda y: torch.ones(y.shape, dtype=y.dtype))


def _runs(subject: Subject, sizes: Sizes) -> bool:
    """Whether the code takes these sizes. A backward pass that does not is wrong."""
    outcome = tried(subject, sizes)
    return outcome.outputs is not None if subject.is_gradient else outcome.error is None


def _typed(subject: Subject) -> Subject:
    """Reals are doubles and integers below 2 are truths, unless the code takes only others."""

    def retyped(real: torch.dtype, flag: torch.dtype) -> Subject:
        new = {torch.float64: real, torch.bool: flag}
        return subject.on(
            subject.arguments.mapped(
                lambda x: replace(x, dtype=new.get(x.dtype, x.dtype)) if x.example is None else x
            )
        )

    letters = subject.arguments.letters
    points = [Region().point(letters) or {}, dict.fromkeys(letters, _ROOMY)]
    points = [x for x in points if is_affordable(subject, x)]
    reals = (torch.float64, torch.float32, torch.bfloat16, torch.float16)
    choices = [retyped(*pair) for pair in itertools.product(reals, (torch.bool, torch.int64))]
    partly = None
    for choice, sizes in itertools.product(choices, points):
        if (outcome := tried(choice, sizes)).error is None:
            return choice
        partly = partly or (choice if outcome.outputs is not None else None)
    return partly or subject


def generalised(subject: Subject) -> Subject:
    """With a size for each axis, and then the equations between those that the code demands.

    Nothing rests on this choice, since a verdict says which shapes it is about.
    """
    if not (examples := {x.var.name: x.example for x in subject.arguments.examples}):
        return subject
    axes = {name: [_size(sp.Dummy, "n") for _ in x.shape] for name, x in examples.items()}

    def opened(x: Slot) -> Slot:
        if x.var.name not in axes:
            return x
        below = Index.of(1) if kind_of(x.dtype) == "int" else x.var.below  # which fits any axis
        shape = tuple(map(Index.of, axes[x.var.name]))
        return replace(x, tensor=declared(x.var.symbol, shape, below))

    sizes = dict.fromkeys(subject.arguments.letters, _ROOMY)
    free = subject.on(subject.arguments.mapped(opened))
    for name, x in examples.items():
        sizes.update(zip(axes[name], x.shape, strict=True))
    if not _runs(free, sizes):
        if (outcome := tried(free, sizes)).outputs is None and outcome.claims is None:
            assert outcome.error
            raise SymcatError(f"The code fails on the examples. {described(outcome.error)}")
        return subject
    own = [x for letters in axes.values() for x in letters]
    for some in [*([x] for x in own), own]:
        if (longer := {x: 2 for x in some if sizes[x] == 1}) and _runs(free, sizes | longer):
            sizes |= longer
    path = [x for x in free.trace(sizes).bounds if x.relation == "=="]
    demanded = [Bound(Index.of(x) - 1, "==") for x in own if sizes[x] == 1]
    kept = Region((*path, *demanded, *(Bound(Index.of(x) - 2) for x in own if sizes[x] > 1)))
    demanded += (x for x in path if x.index.letters & {*own} and _is_demanded(free, x, kept, sizes))
    change, _ = Region(tuple(demanded)).solved(free.arguments.fresh(numbered("_")), own[::-1])
    arguments = free.arguments.resized(change)
    new = [x for x in arguments.letters if x not in subject.arguments.letters]
    names = zip(new, subject.arguments.fresh(size_names()), strict=False)
    return subject.on(arguments.resized({x: Index.of(_size(sp.Symbol, n)) for x, n in names}))


def _size(kind: Any, name: str) -> Letter:
    return given_letter(kind(name, integer=True, positive=True))


def _is_demanded(subject: Subject, equation: Bound, path: Region, example: Sizes) -> bool:
    """Whether the code fails without an equation, or only fixes its size at another value."""
    alike = [
        x for x in path.bounds if x.relation == "==" and x.index.letters == equation.index.letters
    ]
    others = Region(tuple(x for x in path.bounds if x not in alike))
    if (sizes := others.plus(~equation).near(example)) is None or not _runs(subject, sizes):
        return True
    again = Region(subject.trace(sizes).bounds)
    pins = (Bound(Index.of(x) - sizes[x], "==") for x in equation.index.letters)
    is_pin = (
        len(equation.index.letters) == 1 and {*equation.index.atoms()} == equation.index.letters
    )
    return is_pin and all(map(again.entails, pins))


def ranged(subject: Subject, *, may_be_any: bool = True) -> Subject:
    """With the widest range for each example of integers that the axes it indexes have room for.

    If they `may_be_any`, integers that index nothing get a new size for their range.
    """
    for x in subject.arguments.examples:
        if kind_of(x.dtype) == "int":
            subject = _ranged(subject, x.var.name, int(x.example.max()), may_be_any)
    return subject


def _ranged(subject: Subject, name: str, greatest: int, may_be_any: bool) -> Subject:
    def below(size: Index) -> Subject:
        def own(x: Slot) -> Slot:
            new = declared(x.var.symbol, x.var.shape, size)
            return replace(x, tensor=new) if x.var.name == name else x

        return subject.on(subject.arguments.mapped(own))

    cases = (x for x in Cases(subject, Region()) if x.trace.results.outputs is not None)
    if (case := next(cases, None)) is None:
        return subject
    sizes = case.region.point(subject.arguments.letters) or case.sizes
    lengths = sorted(axes_in(case.trace), key=lambda n: (n.is_constant, -n.constant))
    any_size = _size(sp.Symbol, next(subject.arguments.fresh(size_names())))
    for size in [*[Index.of(any_size)] * may_be_any, *lengths, Index.of(greatest + 1)]:
        fits = not size.is_constant or greatest < int(size)
        if fits and _runs(below(size), {any_size: _BEYOND * (greatest + 1), **sizes}):
            with suppress(SymcatError):
                Sides.of(below(size), case)
                return below(size)
    Sides.of(subject, case)  # the fault may lie elsewhere
    raise SymcatError(
        f"Cannot tell what the integers of {name} range over. Declare them in place of the "
        "example, as in symcat.tensor(name, m, below=k)."
    )
