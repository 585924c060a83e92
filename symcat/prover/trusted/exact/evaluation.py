"""Evaluating a program at an exact point, straight from its equations and with no normal form."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache, lru_cache, reduce
from typing import assert_never

from symcat.ir.budget import Budget
from symcat.ir.index import Index, Letter, Pick, Shape
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.program import Equation, Program, Step
from symcat.ir.signs import holds
from symcat.ir.terms import (
    Add,
    Apply,
    BatchMean,
    Call,
    Compare,
    Count,
    Draw,
    Entry,
    Given,
    Kink,
    Matrix,
    Monoid,
    Mul,
    Number,
    Power,
    Reduce,
    Select,
    Slice,
    Term,
    Test,
    refuse,
    substitute,
    subterms,
)
from symcat.ir.variables import Var
from symcat.prover.trusted.exact import numbers
from symcat.prover.trusted.exact.classes import ALONE, At, Classes, is_symmetric
from symcat.prover.trusted.exact.elimination import inverted
from symcat.prover.trusted.exact.numbers import NoValue, Undecided, Value
from symcat.prover.trusted.exact.standins import Place, StandIns, entries

Key = tuple[Var, At]  # an entry
Valuation = Mapping[Letter, int]
_SMALL = 64


@dataclass(frozen=True)
class Point:
    """Values for sizes, functions and entries. `draw` gives an entry that `entries` does not.

    With `uniform`, all entries of an array are equal, so large arrays cost no more than small. With
    `classes`, those are equal that a permutation within the classes takes to each other.
    """

    sizes: Valuation
    functions: StandIns
    draw: Callable[[Var, At], Fraction]
    uniform: bool = False
    entries: Mapping[Key, Fraction] = field(default_factory=dict)
    classes: Classes | None = None

    def entry(self, var: Var, at: At) -> Fraction:
        """Any number stands for some integer in a variable's range."""
        at = self.classes.first_like(at) if self.classes else at
        value = self.entries[var, at] if (var, at) in self.entries else self.draw(var, at)
        if var.below is None:
            return value
        if (below := var.below.evaluate(self.sizes)) < 1:
            raise NoValue
        return Fraction(value.numerator % (min(below, ALONE) if self.classes else below))


class Evaluation:
    """The entries at one point, each computed when it is first needed."""

    def __init__(self, program: Program, point: Point, budget: Budget) -> None:
        self._program, self.point, self._budget = program, point, budget
        self.values: dict[Key, Value] = {}
        self.comparisons: list[tuple[Compare, Valuation]] = []
        self._inverted: dict[Key, tuple[Value, Callable[[int, int], Value] | None]] = {}
        self._uniform = {*program.inputs, *program.constants} if point.uniform else set()
        for var, body in program.definitions.items() if point.uniform else ():
            if self._is_uniform(body):
                self._uniform.add(var)
        self._symmetric: set[Var] = set()
        self._is_symmetric = cache(
            lambda x: bool(self._symmetric) and is_symmetric(x, self._symmetric)
        )
        if point.classes and {*self.shape(lengths(program))} <= {*point.classes}:
            self._symmetric = {*program.inputs, *program.constants}
            for var, body in program.definitions.items():
                self._symmetric.update([var] * is_symmetric(body, self._symmetric))

    def _steps(self, term: Reduce, letters: Valuation) -> Iterable[tuple[int, int]]:
        """The values of a reduction's letter, each with how many it stands for."""
        length = max(term.size.evaluate(letters), 0)
        if term.monoid is Monoid.SUM and length and self._is_uniform(term.body):
            return [(0, length)]
        if self.point.classes and self._is_symmetric(term):
            taken = [letters[x] for x in term.letters if x.kind != "given"]
            return self.point.classes.representatives(length, taken)
        return ((k, 1) for k in range(length))

    def _is_uniform(self, term: Term) -> bool:
        """Whether a term has one value at all indices."""
        return self.point.uniform and not any(
            (isinstance(t, Entry | Slice) and t.var not in self._uniform)
            or (isinstance(t, Count | Test) and any(x.kind != "given" for x in t.letters))
            or (isinstance(t, Matrix) and bool(t.indices))
            or any(pick.var not in self._uniform for pick in t.picks)
            or (isinstance(t, Call) and bool(t.indices or any(at for _, at in t.partials)))
            for t in subterms(term)
        )

    def shape(self, shape: Shape) -> At:
        return tuple(max(size.evaluate(self.point.sizes), 0) for size in shape)

    def positions(self, shape: Shape, *terms: Term) -> Iterator[At]:
        """The indices of a shape; one serves for all if the terms cannot tell them apart."""
        sizes, classes = self.shape(shape), self.point.classes
        if classes and {*sizes} <= {*classes} and all(map(self._is_symmetric, terms)):
            return classes.positions(sizes)
        return entries([min(n, 1) for n in sizes] if all(map(self._is_uniform, terms)) else sizes)

    def prepare(self, *, tolerant: bool = False) -> None:
        """Compute small variables in order, so that asking for a late one does not recurse far."""
        for step in self._program.steps:
            for var, at in self._schedule(step, {}):
                try:
                    self.entry(var, at)
                except NoValue:
                    if not tolerant:
                        raise

    def _schedule(self, step: Step, times: dict[int, int]) -> Iterator[Key]:
        if isinstance(step, Equation):
            sizes = [1 if k in times else n for k, n in enumerate(self.shape(step.var.shape))]
            sizes = [min(n, 1) for n in sizes] if step.var in self._uniform else sizes
            places = entries(sizes) if math.prod(sizes) <= _SMALL else ()
            is_long = any(n > _SMALL for n in self.shape(tuple(step.var.shape[k] for k in times)))
            for at in itertools.islice(places, _SMALL // 16 if is_long else None):
                yield step.var, tuple(times.get(k, i) for k, i in enumerate(at))
            return
        for time in range(self.shape((step.steps,))[0])[:: -1 if step.reverse else 1]:
            for inner in step.body:
                yield from self._schedule(inner, {**times, step.axis: time})

    def key(self, var: Var, at: At) -> Key:
        """Where `values` keeps an entry."""
        if self.point.classes and var in self._symmetric:
            return var, self.point.classes.first_like(at)
        return var, (0,) * len(at) if var in self._uniform else at

    def entry(self, var: Var, at: At) -> Value:
        if (key := self.key(var, at)) not in self.values:
            if (body := self._program.definitions.get(var)) is None:
                self.values[key] = self.point.entry(*key)
            else:
                self.values[key] = self.term(body, self.at(at))
        return self.values[key]

    def at(self, at: At) -> Valuation:
        return {**self.point.sizes, **{Letter("axis", k): i for k, i in enumerate(at)}}

    def term(self, term: Term, letters: Valuation) -> Value:
        self._budget.spend()
        match term:
            case Entry(var, indices):
                return self.entry(var, self.place(indices, letters))
            case Number(value):
                return value
            case Mul(factors):
                return numbers.product([self.term(factor, letters) for factor in factors])
            case Add(terms):
                return numbers.total([self.term(summand, letters) for summand in terms])
            case Count(index):
                return Fraction(*self.place((index,), letters))
            case Power(base, exponent):
                return numbers.power(self.term(base, letters), exponent)
            case Apply(function, arguments):
                if (row := PRIMITIVES[function]).arb is None:
                    return self.term(row.expanded(*arguments), letters)
                if function in ("max", "min"):
                    self.comparisons.append((Compare(">", *arguments), letters))
                return numbers.applied(row, [self.term(x, letters) for x in arguments])
            case Call():
                return self._call(term, letters)
            case Reduce(Monoid.SUM | Monoid.PRODUCT as monoid, letter, _, body):
                steps = self._steps(term, letters)
                parts = [(self.term(body, {**letters, letter: k}), Fraction(n)) for k, n in steps]
                if monoid is Monoid.SUM:
                    return numbers.total(
                        [x if n == 1 else numbers.product([n, x]) for x, n in parts]
                    )
                return numbers.product([x if n == 1 else numbers.power(x, n) for x, n in parts])
            case Reduce(Monoid.ARGMAX):
                return self._argmax(term, letters)
            case Reduce(Monoid.MAX, letter, _, body):
                steps = self._steps(term, letters)
                if not (values := [self.term(body, {**letters, letter: k}) for k, _ in steps]):
                    raise NoValue
                return reduce(lambda x, y: numbers.applied(PRIMITIVES["max"], [x, y]), values)
            case Matrix():
                return self._matrix(term, letters)
            case Select(condition, then, otherwise):
                return self.term(then if self.holds(condition, letters) else otherwise, letters)
            case Given(condition, body):
                if not self.holds(condition, letters):
                    raise NoValue
                return self.term(body, letters)
            case BatchMean(body) | Kink(body=body):
                return self.term(body, letters)
            case Draw() | Reduce() | Slice() | Test() | Compare():
                refuse(term, "evaluate")
            case _:
                assert_never(term)

    def holds(self, condition: Term, letters: Valuation) -> bool:
        if isinstance(condition, Test):
            return holds(condition.relation, *self.place((condition.index,), letters))
        assert isinstance(condition, Compare)
        self.comparisons.append((condition, letters))
        return holds(condition.relation, numbers.sign(self.gap(condition, letters)))

    def gap(self, comparison: Compare, letters: Valuation) -> Value:
        return numbers.difference(
            self.term(comparison.lhs, letters), self.term(comparison.rhs, letters)
        )

    def place(self, indices: tuple[Index, ...], letters: Valuation) -> At:
        """The values of indices."""

        def picked(pick: Pick) -> int:
            at = self.place(pick.at, letters)
            inside = all(0 <= k < n for k, n in zip(at, self.shape(pick.var.shape), strict=True))
            if not (inside and isinstance(value := self.entry(pick.var, at), Fraction)):
                raise NoValue
            if self._symmetric and value >= ALONE:
                raise Undecided  # it would single out one of a class
            return int(value)

        try:
            return tuple([index.evaluate(letters, picked) for index in indices])
        except IndexError:  # a free index is outside a table
            raise NoValue from None

    def _argmax(self, term: Reduce, letters: Valuation) -> Value:
        beats, best = _beats(term), 0
        self.term(term.body, {**letters, term.letter: 0})
        for k, _ in self._steps(term, letters):
            if k and self.holds(beats, {**letters, term.letter: k, _best(term): best}):
                best = k
        if self._symmetric and best >= ALONE:
            raise Undecided
        return Fraction(best)

    def _matrix(self, term: Matrix, letters: Valuation) -> Value:
        var, leading = key = term.whole.var, self.place(term.whole.indices, letters)
        if key not in self._inverted:
            self._inverted[key] = self._inverse(var, leading)
        det, inverse = self._inverted[key]
        if term.function == "det":
            return det
        if inverse is None:
            raise NoValue
        if term.function == "inverse":
            row, column = self.place(term.indices, letters)
            return inverse(row, column)
        sign = Fraction(numbers.sign(det))
        size = numbers.product([sign, det])
        return sign if term.function == "sign" else numbers.applied(PRIMITIVES["log"], [size])

    def _inverse(self, var: Var, leading: At) -> tuple[Value, Callable[[int, int], Value] | None]:
        def entry(i: int, j: int) -> Value:
            return self.entry(var, (*leading, i, j))

        steps = range(self.shape(var.shape)[-1])
        if self.point.classes and var in self._symmetric:
            return self.point.classes.inverted(len(steps), entry, leading, self._budget)
        self._budget.spend(len(steps) ** 3)
        det, rows = inverted([[entry(i, j) for j in steps] for i in steps], self._budget)
        return det, None if rows is None else lambda i, j: rows[i][j]

    def _call(self, call: Call, letters: Valuation) -> Value:
        arguments: dict[Place, Value] = {}
        for position, argument in enumerate(call.arguments):
            if isinstance(argument, Slice):
                leading = self.place(argument.indices, letters)
                for at in entries(self.shape(argument.var.shape[len(leading) :])):
                    self._budget.spend(3)
                    arguments[position, at] = self.entry(argument.var, leading + at)
            else:
                arguments[position, ()] = self.term(argument, letters)
        partials = [(position, self.place(at, letters)) for position, at in call.partials]
        self._budget.spend(10)
        at = self.place(call.indices, letters)
        return self.point.functions.value(call.function, at, arguments, partials)


def lengths(program: Program) -> Shape:
    """The sizes of all axes and reductions."""
    variables = (*program.inputs, *program.constants, *program.definitions)
    reductions = (x for x in subterms(*program.definitions.values()) if isinstance(x, Reduce))
    return (*(n for var in variables for n in var.shape), *(x.size for x in reductions))


def _best(argmax: Reduce) -> Letter:
    """The place that leads so far."""
    return Letter("best", argmax.letter.number)


@lru_cache(maxsize=256)
def _beats(argmax: Reduce) -> Compare:
    return Compare(
        ">", argmax.body, substitute(argmax.body, {argmax.letter: Index.of(_best(argmax))})
    )
