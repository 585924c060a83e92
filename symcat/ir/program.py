"""Programs: lists of named equations, each reading earlier ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple, TypeAlias, TypeVar

from symcat.ir.facts import Facts
from symcat.ir.index import Index, Letter, axis
from symcat.ir.terms import (
    BatchMean,
    Call,
    Draw,
    Entry,
    Slice,
    Term,
    own_entry,
    rewrite,
    substitute,
    subterms,
)
from symcat.ir.variables import Constant, Opaque, Var

T = TypeVar("T")


@dataclass(frozen=True)
class Equation:
    """`var[axis(0), axis(1), ...] = body`, for all indices in the variable's shape."""

    var: Var
    body: Term


@dataclass(frozen=True)
class Scan:
    """A recurrence. Every variable in `body` has time, of length `steps`, on the axis `axis`.

    Time runs upwards, or downwards if `reverse`. At each time the body is evaluated in order. An
    equation may read any variable of the body at an earlier time; that is its only difference from
    one outside a scan. A scan within a scan runs along a later axis.
    """

    axis: int
    steps: Index
    reverse: bool
    body: tuple[Step, ...]


Step: TypeAlias = Equation | Scan


def equations(steps: Iterable[Step]) -> Iterator[Equation]:
    """All equations in order, those of scans included."""
    for step in steps:
        if isinstance(step, Scan):
            yield from equations(step.body)
        else:
            yield step


def filtered(steps: Iterable[Step], keep: Callable[[Var], bool]) -> Iterator[Step]:
    """The steps, with only the equations of some variables."""
    for step in steps:
        if isinstance(step, Equation):
            if keep(step.var):
                yield step
        elif body := tuple(filtered(step.body, keep)):
            yield replace(step, body=body)


def mapped(step: Step, change: Callable[[Equation], Equation]) -> Step:
    """The step, with each of its equations changed."""
    if isinstance(step, Equation):
        return change(step)
    return replace(step, body=tuple(mapped(inner, change) for inner in step.body))


def renamed(step: Step, new: Mapping[Var, Var]) -> Step:
    """The step, with some variables replaced wherever they are defined or read."""
    return mapped(step, lambda e: Equation(new.get(e.var, e.var), substitute(e.body, {}, new)))


def rewritten(steps: Iterable[Step], rule: Callable[[Term], Term]) -> tuple[Step, ...]:
    """The steps, with a rule applied to every node of every equation."""
    return tuple(mapped(step, lambda e: Equation(e.var, rewrite(e.body, rule))) for step in steps)


def unbatched(steps: Iterable[Step]) -> tuple[Step, ...]:
    """The steps for one example alone, which is its own mean."""
    return tuple(
        mapped(step, lambda e: Equation(e.var, e.body.body) if isinstance(e.body, BatchMean) else e)
        for step in steps
    )


def upstream(steps: Iterable[Step], variables: Iterable[Var]) -> set[Var]:
    """These variables and all that they depend on."""
    reads = {equation.var: equation.body.reads for equation in equations(steps)}
    return _reachable(variables, lambda var: reads.get(var, ()))


def downstream(steps: Iterable[Step], variables: Iterable[Var]) -> set[Var]:
    """These variables and all that depend on them."""
    readers: dict[Var, list[Var]] = {}
    for equation in equations(steps):
        for var in equation.body.reads:
            readers.setdefault(var, []).append(equation.var)
    return _reachable(variables, lambda var: readers.get(var, ()))


def separated(steps: Sequence[Step]) -> Iterator[Step]:
    """The same equations, with a scan of its own for each cycle, and what is on none outside."""
    for step in steps:
        if isinstance(step, Equation):
            yield step
            continue
        own = [{equation.var for equation in equations([inner])} for inner in step.body]
        reads = {
            k: {v for e in equations([x]) for v in e.body.reads} for k, x in enumerate(step.body)
        }
        edges = {k: [j for j, defined in enumerate(own) if defined & reads[k]] for k in reads}
        cones = [frozenset(_reachable([k], edges.__getitem__)) for k in reads]
        for cone in sorted(dict.fromkeys(cones), key=len):
            members = [k for k in reads if cones[k] == cone]
            body = tuple(step.body[k] for k in members)
            defined = set[Var]().union(*(own[k] for k in members))
            nodes = subterms(*(equation.body for equation in equations(body)))
            is_cycle = any(
                x.indices[step.axis : step.axis + 1] != (axis(step.axis),)
                for x in nodes
                if isinstance(x, Entry | Slice) and x.var in defined
            )
            yield from [replace(step, body=body)] if is_cycle else separated(body)


def clocks(scan: Scan) -> Iterator[tuple[Var, tuple[Index, ...]]]:
    """When each variable's entry is computed: the time and the turn in each scan around it."""
    time = -axis(scan.axis) if scan.reverse else axis(scan.axis)
    for turn, step in enumerate(scan.body):
        inner = clocks(step) if isinstance(step, Scan) else [(step.var, ())]
        yield from ((var, (time, Index.of(turn), *rest)) for var, rest in inner)


def _time_axes(
    steps: Iterable[Step], around: tuple[int, ...]
) -> Iterator[tuple[Var, tuple[int, ...]]]:
    for step in steps:
        if isinstance(step, Scan):
            yield from _time_axes(step.body, (*around, step.axis))
        elif around:
            yield step.var, around


def _reachable(start: Iterable[T], edges: Callable[[T], Iterable[T]]) -> set[T]:
    pending = list(start)
    seen = set(pending)
    while pending:
        for var in edges(pending.pop()):
            if var not in seen:
                seen.add(var)
                pending.append(var)
    return seen


class Rounding(NamedTuple):
    """A float that may not be just what it says. `doubt` is its relative error, if it has one."""

    written: str
    meant: str
    doubt: Fraction


@dataclass(frozen=True, eq=False)
class Program:
    """A map from `inputs` to `outputs`. An output may be an input, and may occur twice.

    `premises` are what the sizes must satisfy for every wire to exist, each as `index >= 0`.
    """

    inputs: tuple[Var, ...]
    steps: tuple[Step, ...]
    outputs: tuple[Var, ...]
    premises: tuple[Index, ...] = ()
    roundings: tuple[Rounding, ...] = ()

    @cached_property
    def definitions(self) -> dict[Var, Term]:
        return {equation.var: equation.body for equation in equations(self.steps)}

    @cached_property
    def time_axes(self) -> dict[Var, tuple[int, ...]]:
        """For each variable of a recurrence, the axes of the scans around it."""
        return dict(_time_axes(self.steps, ()))

    @cached_property
    def noise(self) -> dict[Var, Draw]:
        """The masks that it draws."""
        return {var: body for var, body in self.definitions.items() if isinstance(body, Draw)}

    @property
    def facts(self) -> Facts:
        return Facts(frozenset(self.premises))

    @property
    def constants(self) -> tuple[Var, ...]:
        reads = [*(var for body in self.definitions.values() for var in body.reads), *self.outputs]
        return tuple(dict.fromkeys(var for var in reads if isinstance(var, Constant)))

    @property
    def sizes(self) -> tuple[Letter, ...]:
        """The integer symbols that are still unbound."""
        shapes = [var.lengths for var in (*self.inputs, *self.constants, *self.definitions)]
        found = {
            letter for shape in (*shapes, self.premises) for n in shape for letter in n.letters
        }
        found.update(*(body.letters for body in self.definitions.values()))
        return tuple(sorted(letter for letter in found if letter.kind == "given"))

    @property
    def functions(self) -> tuple[Opaque, ...]:
        """The opaque functions that are still unbound."""
        nodes = subterms(*self.definitions.values())
        return tuple(dict.fromkeys(node.function for node in nodes if isinstance(node, Call)))

    def giving(self, outputs: Sequence[Var]) -> Program:
        """The program for these outputs, without the equations that they do not need."""
        needed = upstream(self.steps, outputs)
        steps = tuple(filtered(self.steps, needed.__contains__))
        return replace(self, steps=steps, outputs=tuple(outputs))

    def definition(self, var: Var) -> Term:
        """The right-hand side of a variable's equation, or its own entry if it has none."""
        return self.definitions.get(var) or own_entry(var)
