"""From terms to normal forms."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar, assert_never

from symcat.ir import terms as t
from symcat.ir.budget import Exhausted
from symcat.ir.index import Index, Letter, Pick, Shape, at_axes, axes
from symcat.ir.primitives import HALF, PRIMITIVES
from symcat.ir.signs import ANY, POSITIVE, SATISFYING, Signs
from symcat.ir.terms import Term, refuse, substitute
from symcat.ir.tiling import at_digits, tiled
from symcat.ir.variables import Var
from symcat.prover.trusted.normal import arrays, functions
from symcat.prover.trusted.normal.cases import Case, IndexLiteral, SignLiteral, Split, in_range
from symcat.prover.trusted.normal.extremes import ordering, stripped
from symcat.prover.trusted.normal.givens import Givens
from symcat.prover.trusted.normal.products import cut_at, multiplied
from symcat.prover.trusted.normal.rational import Rational, Ring, Undefined
from symcat.prover.trusted.normal.regrouping import ask_further, is_zero_regrouped
from symcat.prover.trusted.normal.series import telescoped
from symcat.prover.trusted.normal.simplifying import AssumedEquation, NoFormula, Simplifier, blended
from symcat.prover.trusted.normal.splitting import Leaf, leaves
from symcat.prover.trusted.normal.sums import array, of_array
from symcat.prover.trusted.problem import Condition

T = TypeVar("T")
MOST_WRITTEN_OUT = 64
_MOST_COFACTORS = 4


@dataclass(eq=False)
class Normaliser:
    """`resolve` gives the variable that stands for an entry, and its definition if it is to open.

    `givens` hold wherever both sides are defined, and so do the caller's `assumed` conditions and
    `equations`. `definitions` say which variables are the places of maxima.

    With `unsplit`, an absolute value or a maximum of two is an atom, and needs no cases.
    With `write_out`, sums of a small fixed size are replaced by their terms. `widths` say how to
    tile the sums of some sizes. `times` gives the time axes of the variables in recurrences.
    """

    ring: Ring
    resolve: Callable[[Var, tuple[Index, ...], Case], tuple[Var, Term | None]]
    signs: Mapping[Var, Signs] = field(default_factory=dict)
    givens: Sequence[Condition] = ()
    write_out: bool = False
    times: Mapping[Var, tuple[int, ...]] = field(default_factory=dict)
    assumed: Sequence[Condition] = ()
    equations: Sequence[Condition] = ()
    definitions: Mapping[Var, Term] = field(default_factory=dict)
    widths: Mapping[Index, Index] = field(default_factory=dict)
    unsplit: bool = False
    _opening: list[Var] = field(default_factory=list)

    @cached_property
    def _givens(self) -> Givens:
        probe = replace(self, givens=(), assumed=(), definitions={}, _opening=[])
        return Givens(
            self.ring, self.givens, self.assumed, self.definitions, probe.value, probe.holds
        )

    @cached_property
    def simplified(self) -> Simplifier:
        if not self.equations:
            return Simplifier(())
        *first, last = self.equations
        earlier = replace(self, givens=(), assumed=(), definitions={}, equations=first, _opening=[])
        return Simplifier(
            (*earlier.simplified.equations, AssumedEquation(last, earlier.value, len(first)))
        )

    def value(self, term: Term, case: Case) -> Rational:
        while case.outer and case.levels[-1] not in term.letters:
            case = case.outer
        if (key := (self, term)) not in case.memo:
            self.ring.budget.spend(5)
            value = case.reduced(self._value(term, case))
            may_simplify = self.equations or isinstance(term, t.Reduce | t.Apply | t.Matrix)
            case.memo[key] = self.simplified(value, case) if may_simplify else value
        return case.memo[key]

    def is_zero(self, gap: Rational, case: Case) -> bool:
        """True only if it is, throughout the case. This raises `Split` if that may show it."""
        if is_zero_regrouped(gap, case, lambda value: self.simplified(case.reduced(value), case)):
            return True
        self._givens.settle(gap, case)
        ask_further(gap, case)
        return False

    def _value(self, term: Term, case: Case) -> Rational:
        ring = self.ring
        match term:
            case t.Number(number):
                return ring.constant(number)
            case t.Count(index):
                return self._count(index, case)
            case t.Entry() | t.Slice():
                return self._entry(term, case)
            case t.Add(terms):
                return ring.sum([self.value(summand, case) for summand in terms])
            case t.Mul(factors):
                return ring.product([self.value(factor, case) for factor in factors])
            case t.Power(base, exponent):
                return functions.power(self.value(base, case), exponent, case)
            case t.Apply():
                return self._apply(term, case)
            case t.Call(function, arguments, indices, partials):
                values = tuple(self.value(argument, case) for argument in arguments)
                moved = [(position, self._indices(at, case)) for position, at in partials]
                return functions.call(ring, function, values, self._indices(indices, case), moved)
            case t.Reduce(t.Monoid.SUM) if single := at_digits(term, case.facts, case.index):
                ring.uses["an index has one quotient and remainder"] = None
                return self.value(single, case)
            case t.Reduce(monoid, _, size) if size in self.widths and monoid in t.UNITS:
                return self.value(tiled(term, self.widths[size]), case)
            case t.Reduce(monoid, letter, size, body) if monoid in t.UNITS and self.lists(
                size := case.index(size)
            ):
                steps = ({letter: Index.of(k)} for k in range(int(size)))
                values = tuple(self.value(substitute(body, k), case) for k in steps)
                return ring.sum(values) if monoid is t.Monoid.SUM else ring.product(values)
            case t.Reduce(t.Monoid.SUM):
                return self._sum(term, case)
            case t.Reduce(t.Monoid.PRODUCT):
                return self._opening_less(Normaliser._product, term, case)
            case t.Reduce(t.Monoid.ARGMAX) | t.Matrix():
                return self._opening_less(Normaliser._of_array, term, case)
            case t.Select():
                return self._select(term, case)
            case t.Given(condition, body):
                if not self.holds(condition, case):
                    raise Undefined
                return self.value(body, case)
            case t.BatchMean(body):
                return self.value(body, case)
            case t.Reduce() | t.Draw() | t.Test() | t.Compare() | t.Kink():
                refuse(term, "normalise")
            case _:
                assert_never(term)

    def lists(self, size: Index) -> bool:
        """Whether a range is written out."""
        return self.write_out and size.is_constant and size.constant <= MOST_WRITTEN_OUT

    def _select(self, term: t.Select, case: Case) -> Rational:
        try:
            truth = self.holds(term.condition, case)
        except Split:
            # A scatter of zeros needs no cases, as when a softmax is shifted by its maximum.
            is_scatter = term.condition.picks and term.otherwise is t.ZERO
            with suppress(Split, Undefined):
                if is_scatter and not self.value(term.then, case):
                    return self.ring.zero
            raise
        return self.value(term.then if truth else term.otherwise, case)

    def holds(self, condition: Term, case: Case) -> bool:
        if isinstance(condition, t.Test):
            (index,) = self._indices((condition.index,), case)
            return case.holds(IndexLiteral(condition.relation, index))
        assert isinstance(condition, t.Compare)
        difference = self.value(condition.lhs, case) - self.value(condition.rhs, case)
        return case.holds(SignLiteral(difference, SATISFYING[condition.relation]))

    def _indices(self, indices: Sequence[Index], case: Case) -> tuple[Index, ...]:
        def picked(pick: Pick) -> Index:
            at = tuple(map(case.index, pick.at))
            var, body = self._resolved(pick.var, at, case)
            found = body and not _is_argmax(body) and self._entry(t.Entry(var, at), case)
            index = found.index if isinstance(found, Rational) else None
            return _settled(pick._replace(var=var, at=at), case) if index is None else index

        def normal(index: Index) -> Index:
            if index.picks and (key := (self, index)) not in case.memo:
                case.memo[key] = case.index(case.index(index).repicked(picked))
            return case.memo[key] if index.picks else case.index(index)

        return tuple(map(normal, indices))

    def _count(self, index: Index, case: Case) -> Rational:
        """An index as a value. Integers that are computed as reals are, such as sums, open so."""

        def factor(atom: Any) -> Rational:
            if isinstance(atom, Pick):
                body = self._resolved(atom.var, self._indices(atom.at, case), case)[1]
                if body and not _is_argmax(body):
                    return self.value(t.Entry(atom.var, atom.at), case)
            return functions.count(self.ring, *self._indices([Index.of(atom)], case))

        if not index.picks:
            return functions.count(self.ring, *self._indices([index], case))
        return self.ring.sum([self.ring.product([*map(factor, m)]) * c for m, c in index.terms])

    def _resolved(self, var: Var, at: tuple[Index, ...], case: Case) -> tuple[Var, Term | None]:
        var, body = self.resolve(var, at, case)
        # A recurrence opens once, unless its times are numbers, which run out.
        times = (at[k : k + 1] + var.shape[k : k + 1] for k in self.times.get(var, ()))
        finite = all(len(pair) == 2 and all(x.is_constant for x in pair) for pair in times)
        return var, None if var in self._opening and not finite else body

    def _entry(self, term: t.Entry | t.Slice, case: Case) -> Rational:
        indices = self._indices(term.indices, case)
        var, body = self._resolved(term.var, indices, case)
        if body is None and var.below is not None and isinstance(term, t.Entry):
            pick = Pick("pick", indices, case.index(var.below), var)
            return functions.count(self.ring, _settled(pick, case))
        if body is None:
            signs = self.signs.get(var, ANY) if isinstance(term, t.Entry) else ANY
            value = self.ring.of(atom := self.ring.atom(("entry", var), (), indices, signs=signs))
            return self.simplified.entry(atom, value, case) if isinstance(term, t.Entry) else value
        if isinstance(term, t.Slice):
            return self._array(var, indices, case)
        self._opening.append(var)
        try:
            return self.value(substitute(body, at_axes(indices)), case)
        finally:
            self._opening.pop()

    def _array(self, var: Var, leading: tuple[Index, ...], case: Case) -> Rational:
        """An array argument that is computed, as the formula for its entries if it has one."""
        shape, inner = tuple(map(case.index, var.shape[len(leading) :])), case
        for size in shape:
            inner = _inside(inner, size)
        letters = inner.levels[len(case.levels) :]
        at = tuple(map(Index.of, letters))
        try:
            formula = self._entry(t.Entry(var, leading + at), inner)
        except Split as split:
            if split.literal.letters.isdisjoint(letters):
                raise
            return self.ring.of(self.ring.atom(("entry", var), (), leading))
        if (atom := formula.atom) and atom.kind == "entry":
            front, back = atom.indices[: -len(at)], atom.indices[-len(at) :]
            whole = tuple(map(case.index, atom.head[1].shape[len(front) :])) == shape
            plain = all(index.letters.isdisjoint(letters) for index in front)
            if whole and plain and back == tuple(map(inner.index, at)):
                return self.ring.of(self.ring.atom(atom.head, (), front))
        return array(letters, shape, formula)

    def _apply(self, term: t.Apply, case: Case) -> Rational:
        ring, name, arguments = self.ring, term.function, term.arguments
        if meaning := PRIMITIVES[name].meaning:
            ring.uses[f"the definition of {name}"] = None
            if name in ("abs", "max", "min"):
                x, y = self.value(arguments[0], case), self.value(arguments[-1], case)
                y = -x if name == "abs" else y
                try:
                    return x if (case.leaning(x - y) > 0) != (name == "min") else y
                except Split:
                    if not self.unsplit:
                        raise
                return (x + y + functions.magnitude(x - y) * (-1 if name == "min" else 1)) * HALF
            return self.value(meaning(*arguments), case)
        values = tuple(self.value(argument, case) for argument in arguments)
        match name, arguments:
            case "exp", _:
                return functions.exp(values[0], case)
            case "log", _:
                return functions.log(values[0], case)
            case "cos" | "sin", _:
                return functions.cos_and_sin(values[0])[name == "sin"]
            case "ipow", (_, t.Count(index)):
                return functions.integer_power(values[0], self._indices([index], case)[0], case)
            case "ipow", (_, t.Number(number)):
                return functions.power(values[0], number, case)
        return functions.primitive(ring, name, values)

    def _opening_less(self, compute: Any, term: Term, case: Case) -> Rational:
        """A function of a whole array. If that has no one formula, it stays closed instead."""

        def resolve(var: Var, at: tuple[Index, ...], case: Case) -> tuple[Var, Term | None]:
            var, body = self.resolve(var, at, case)
            return var, body if isinstance(body, t.Entry) else None

        for normaliser in (self, replace(self, unsplit=True), replace(self, resolve=resolve)):
            if (value := compute(normaliser, term, case)) is not None:
                return value
        raise Exhausted("a product, an argmax or a matrix has entries with too many cases")

    def _of_array(self, term: t.Reduce | t.Matrix, case: Case) -> Rational | None:
        lengths = (term.size,) if isinstance(term, t.Reduce) else term.whole.var.shape[-2:]
        shape, inner = tuple(map(case.index, lengths)), case
        if not case.holds(IndexLiteral(">=", shape[0] - 1)):
            raise Exhausted("an argmax or a matrix may have no entries")
        if isinstance(term, t.Matrix) and (listed := self._by_cofactors(term, shape[0], case)):
            return _of_determinant(term, listed[0], case)
        for size in shape:
            inner = _inside(inner, size)
        letters = inner.levels[len(case.levels) :]
        at = list(map(Index.of, letters))
        if isinstance(term, t.Reduce):
            opened = partial(self._opened, case=inner)
            body = stripped(substitute(term.body, {term.letter: at[0]}), letters[0], opened)
        else:
            body = t.entry(term.whole.var, *term.whole.indices, *at)
        try:
            formula = blended(partial(self.value, body), inner, letters)
        except NoFormula:
            return None
        if isinstance(term, t.Reduce):
            return of_array("argmax", array(letters, shape, ordering(formula, letters[0], inner)))
        if term.function == "inverse":
            return arrays.inverse(
                letters, shape[0], formula, self._indices(term.indices, case), case
            )
        return _of_determinant(term, arrays.determinant(letters, shape[0], formula, case), case)

    def _opened(self, entry: t.Entry, case: Case) -> Term | None:
        var, body = self._resolved(entry.var, self._indices(entry.indices, case), case)
        return None if var in self.times else body and substitute(body, at_axes(entry.indices))

    def _by_cofactors(self, term: t.Matrix, size: Index, case: Case) -> list[Rational]:
        """The entry or the determinant, if the matrix is one number or is to be written out."""
        at, most = self._indices(term.indices, case), _MOST_COFACTORS if self.write_out else 1
        if not (size.is_constant and int(size) <= most and all(x.is_constant for x in at)):
            return []
        places, whole = list(map(Index.of, range(int(size)))), term.whole
        rows = [
            [self.value(t.entry(whole.var, *whole.indices, i, j), case) for j in places]
            for i in places
        ]
        return [arrays.by_cofactors(rows, list(map(int, at)), self.ring)]

    def _product(self, term: t.Reduce, case: Case) -> Rational | None:
        ring, size = self.ring, case.index(term.size)
        if not case.holds(IndexLiteral(">=", size - 1)):
            return ring.one
        inside = _inside(case, size)
        letter = inside.levels[-1]
        body, factors = substitute(term.body, {term.letter: Index.of(letter)}), []
        for more, value in self.leaves(partial(self.value, body), inside, letter):
            literals = in_range(Index.of(letter), size) + more
            factor = value if value == ring.one else multiplied(letter, literals, value, case)
            if factor is None:
                return None
            factors.append(factor)
        return ring.product(factors)

    def _sum(self, term: t.Reduce, case: Case) -> Rational:
        ring, size = self.ring, case.index(term.size)
        if not case.holds(IndexLiteral(">=", size - 1)):
            return ring.zero
        inside = _inside(case, size)
        letter = inside.levels[-1]
        literals = in_range(Index.of(letter), size)
        body = substitute(term.body, {term.letter: Index.of(letter)})
        found = self.leaves(
            lambda part: cut_at(letter, self.value(body, part), part), inside, letter
        )
        summands = (inside.memo.get((self, x)) for x in body.children if isinstance(body, t.Add))
        parts = [x for x in summands if x is not None]
        if len({value for _, value in found}) == 1:
            found = [((), found[0][1])]
        elif isinstance(term.body, t.Add):
            # A split that one summand needs would only obscure the others.
            sums = [
                t.Reduce(t.Monoid.SUM, term.letter, term.size, summand)
                for summand in term.body.terms
            ]
            return ring.sum([self.value(one, case) for one in sums])
        return ring.sum(
            [telescoped(letter, literals + more, value, case, parts) for more, value in found]
        )

    def leaves(
        self, compute: Callable[[Case], T], case: Case, letter: Letter | None = None
    ) -> list[Leaf[T]]:
        return leaves(compute, case, self._givens, letter)

    def over(self, shape: Shape) -> Case:
        """The case in which an equation's axes are in range."""
        ranges = zip(axes(len(shape)), shape, strict=True)
        premises = (IndexLiteral(">=", row) for row in sorted(self.ring.facts.known))
        return Case(self.ring.facts).assuming(
            *premises, *(x for pair in ranges for x in in_range(*pair))
        )


def _of_determinant(term: t.Matrix, det: Rational, case: Case) -> Rational:
    if term.function == "sign":
        return det.ring.constant(1 if case.holds(SignLiteral(det, POSITIVE)) else -1)
    return functions.log_abs(det) if term.function == "logdet" else det


def _is_argmax(body: Term) -> bool:
    return any(isinstance(x, t.Reduce) and x.monoid is t.Monoid.ARGMAX for x in t.subterms(body))


def _settled(pick: Pick, case: Case) -> Index:
    """A pick, or its value where the case fixes that. A mask always has a case for each value."""
    index = Index.of(pick)
    if pick.below == Index.of(2):
        return Index.of(int(case.holds(IndexLiteral(">=", index - 1))))
    ends = [Index(), pick.below - 1]
    for row in sorted(row for row in case.facts.known if pick in row.picks):
        ends += [x for x in (index - row, index + row) if not x.picks]
    return next((end for end in ends if case.facts.entails_zero(index - end)), index)


def _inside(case: Case, size: Index) -> Case:
    """The case with one more letter, which ranges below a size that is at least 1."""
    if (key := ("inside", size)) not in case.memo:
        letter = Letter("level", len(case.levels))
        inside = replace(case, levels=(*case.levels, letter), outer=case)
        case.memo[key] = inside.assuming(*in_range(Index.of(letter), size))
    return case.memo[key]
