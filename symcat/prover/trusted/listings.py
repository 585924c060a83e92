"""What a program means that a compiler was given or gave, with nothing taken for granted.

The result has one plain equation for each array, and no `BatchMean` or `Kink`. What a batch means
is said here for a second time, apart from the compiler's own code, so that the two can disagree.
"""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cache
from inspect import signature
from typing import NamedTuple

from symcat.ir import terms as t
from symcat.ir.budget import checkpoint
from symcat.ir.deltas import assuming
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Pick, at_axes, axes, axis, fresh
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.program import Equation, Program, Scan, Step, clocks, equations, mapped, unbatched
from symcat.ir.terms import Monoid, Term
from symcat.ir.variables import Var

_STREAMS = ("input", "target", "noise")  # the ports that differ from one example to the next


class Malformed(Exception):
    """A program that cannot be run as its equations say."""


class Batch(NamedTuple):
    """So many examples. With `is_mean`, each `BatchMean` and each output is a mean over them."""

    size: int
    is_mean: bool


class StageReader:
    """Reads the stages of one lowering. An array that they share stays one array."""

    def __init__(self, batch: Batch | None) -> None:
        self._batch = batch
        self.narrow: dict[Var, Var] = {}  # for an array with the batch's axis, the one without
        self._plain, self._wide = cache(plain), cache(self._wide_var)
        self._widened, self._mean = cache(self._wide_equation), cache(self._mean_equation)

    def read(self, program: Program, *, is_batched: bool) -> Program:
        """A program that `is_batched` has the batch's axis already."""
        known = set(program.inputs)
        if len(known) < len(program.inputs):
            raise Malformed("an input occurs twice")
        steps = tuple(mapped(step, self._plain) for step in program.steps)
        for step in steps:
            _check_order(step, known)
        if missing := [var for var in program.outputs if var not in known]:
            raise Malformed(f"the output {missing[0]} is never computed")
        program = Program(program.inputs, steps, program.outputs)
        steps = tuple(mapped(step, lambda e: _with_argmax(e, program)) for step in steps)
        batch = None if is_batched else self._batch
        program = replace(program, steps=steps if batch and batch.is_mean else unbatched(steps))
        return self._over(program, batch) if batch else program

    def _over(self, program: Program, batch: Batch) -> Program:
        """Every array once for each example, whether or not it depends on the example."""
        ports = frozenset(program.inputs)

        def widened(step: Step) -> Step:
            if isinstance(step, Scan):
                return replace(step, axis=step.axis + 1, body=tuple(map(widened, step.body)))
            shared = (x for x in step.body.reads if x in ports and x.port not in _STREAMS)
            return self._widened(step, frozenset(shared), batch.size)

        ends = [
            self._mean(x, k, batch, x in ports and x.port not in _STREAMS)
            for k, x in enumerate(program.outputs)
        ]
        inputs = (self._wide(x, batch.size) if x.port in _STREAMS else x for x in program.inputs)
        steps = (*map(widened, program.steps), *ends)
        return Program(tuple(inputs), steps, tuple(end.var for end in ends))

    def _wide_var(self, var: Var, size: int) -> Var:
        wide = Var(var.name, (Index.of(size), *var.shape), var.port, below=var.below)
        self.narrow[wide] = var
        return wide

    def _wide_equation(self, equation: Equation, shared: frozenset[Var], size: int) -> Equation:
        checkpoint()
        var, body, b = equation.var, equation.body, fresh()
        example = Index.of(b) if isinstance(body, t.BatchMean) else axis(0)

        def entry(x: Term) -> Term:
            if isinstance(x, t.Entry | t.Slice) and x.var not in shared:
                return type(x)(self._wide(x.var, size), (example, *x.indices))
            return x

        def pick(x: Pick) -> Index:
            if x.var in shared:
                return Index.of(x)
            return self._wide(x.var, size).pick(example, *x.at)

        body = t.substitute(body, at_axes(axes(len(var.shape) + 1)[1:]))
        body = t.rewrite(body, entry, lambda index: index.repicked(pick))
        if isinstance(body, t.BatchMean):
            body = t.summed(b, Index.of(size), body.body) * Fraction(1, size)
        return Equation(self._wide(var, size), body)

    def _mean_equation(self, var: Var, position: int, batch: Batch, is_shared: bool) -> Equation:
        """An output: the mean over the examples, or else each example's own."""
        size, b, rank = Index.of(batch.size), fresh(), len(var.shape)
        at = (Index.of(b), *axes(rank)) if batch.is_mean else axes(rank + 1)
        each = t.entry(var, *at[1:]) if is_shared else t.entry(self._wide(var, batch.size), *at)
        if batch.is_mean:
            return Equation(Var(var.name, var.shape), t.summed(b, size, each) / batch.size)
        return Equation(Var(var.name, (size, *var.shape), below=var.below), each)


def plain(equation: Equation) -> Equation:
    """Without its kinks, and refused unless all that it uses is used as it was declared."""
    checkpoint()
    var, body = equation.var, t.unkinked(equation.body)
    nodes = list(t.subterms(body))
    sizes = [*var.lengths, *(x.size for x in nodes if isinstance(x, t.Reduce))]
    picks = [pick for x in nodes for pick in x.picks]
    if not (
        all(size.is_constant for size in sizes)
        and body.letters <= at_axes(var.shape).keys()
        and all(len(x.indices) == len(x.var.shape) for x in nodes if isinstance(x, t.Entry))
        and all((x.below, len(x.at)) == (x.var.below, len(x.var.shape)) for x in picks)
        and not any(isinstance(x, t.BatchMean | t.Draw | t.Call) for x in nodes[1:])
        and not isinstance(body, t.Draw | t.Call)
        and all(_is_well_applied(x) for x in nodes if isinstance(x, t.Apply))
    ):
        raise Malformed(f"the equation of {var} is ill formed")
    return Equation(var, body)


def _is_well_applied(term: t.Apply) -> bool:
    """Whether a function has the arguments for which its domain and its rules were stated."""
    if len(term.arguments) != _arity(term.function):
        return False
    match term:
        case t.Apply("ipow", (_, t.Number(exponent))):
            return exponent.denominator == 1
        case t.Apply("ipow", (_, exponent)):
            return isinstance(exponent, t.Count)
    return True


@cache
def _arity(function: str) -> int:
    row = PRIMITIVES[function]
    if row.meaning:
        return len(signature(row.meaning).parameters)
    assert row.slopes
    return len(signature(row.slopes).parameters) - 1


def _check_order(step: Step, known: set[Var]) -> None:
    """Refuse a read of an entry that may not have been computed. `known` gains the step's."""
    times = dict(clocks(step)) if isinstance(step, Scan) else {}
    for scan in _scans(step):
        inner = [x.axis for x in scan.body if isinstance(x, Scan)]
        if not (scan.body and scan.axis >= 0 and all(k > scan.axis for k in inner)):
            raise Malformed("a recurrence is empty, or its axes are out of order")
        if any(e.var.shape[scan.axis :][:1] != (scan.steps,) for e in equations([scan])):
            raise Malformed("a recurrence does not fill its arrays")
    for equation in equations([step]):
        var, body = equation.var, equation.body
        if var in known or (times and isinstance(body, t.BatchMean)):
            raise Malformed(f"{var} is defined twice, or is a mean within a recurrence")
        late = [x for x in body.reads if x not in known and x not in times]
        for read, at, facts in _reads(body, Facts().over(var.shape)) if times else ():
            if read in times and not _is_earlier(times[read], at, times[var], facts):
                late.append(read)
        if late:
            raise Malformed(f"{var} may read {late[0]} before that is computed")
        known.add(var)


def _scans(step: Step) -> Iterator[Scan]:
    if isinstance(step, Scan):
        yield step
        yield from (scan for inner in step.body for scan in _scans(inner))


def _reads(term: Term, facts: Facts) -> Iterator[tuple[Var, tuple[Index, ...], Facts]]:
    """Each read, with what is known of the indices there."""
    yield from ((pick.var, pick.at, facts) for pick in term.picks)
    match term:
        case t.Entry(var, at) | t.Slice(var, at):
            yield var, at, facts
        case t.Select(condition, then, otherwise):
            yield from _reads(condition, facts)
            yield from _reads(then, assuming(facts, condition, True))
            yield from _reads(otherwise, assuming(facts, condition, False))
        case t.Reduce(size=size):
            letter, body = term.opened()
            yield from _reads(body, facts.ranging(Index.of(letter), size))
        case _:
            yield from (read for child in term.children for read in _reads(child, facts))


def _is_earlier(
    clock: tuple[Index, ...], at: tuple[Index, ...], now: tuple[Index, ...], facts: Facts
) -> bool:
    place = at_axes(at)
    for present, past in zip(now, clock, strict=False):
        lead = present - past.substitute(place)
        if not (past.letters <= place.keys() and facts.entails(lead)):
            return False
        if facts.entails(lead - 1):
            return True
    return False


def _with_argmax(equation: Equation, program: Program) -> Equation:
    """With an argmax for minus the greatest of: -k where f[k] is the maximum, else 1 - size.

    That is the first k at which f is greatest.
    """
    var, body = equation.var, equation.body

    def first(term: Term, top: Term, maximum: Term) -> Term:
        match term, top:
            case t.Select(c, then, otherwise), t.Select(d, yes, no) if c is d:
                return t.select(c, first(then, yes, maximum), first(otherwise, no, maximum))
            case _, t.Reduce(Monoid.MAX, _, size):
                k, f = top.opened()
                misses = t.Compare(">", maximum, f)
                place = t.select(misses, t.count(1 - size), -t.count(Index.of(k)))
                if term is -t.reduced(Monoid.MAX, k, size, place):
                    return t.reduced(Monoid.ARGMAX, k, size, f)
        return term

    for read in body.reads if var.below is not None else ():
        if read.shape == var.shape and read.below is None and read in program.definitions:
            body = first(body, program.definitions[read], t.own_entry(read))
    return equation if body is equation.body else Equation(var, body)
