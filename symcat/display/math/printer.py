"""Laying out terms as formulas."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias, assert_never

from symcat.display.math import arithmetic
from symcat.display.math.formula import (
    COLON,
    INVERSE,
    PARTIAL,
    PRIME,
    TIMES,
    Formula,
    Glyph,
    Piecewise,
    Ratio,
    Root,
    Scripted,
    Summation,
    applied,
    elided,
    fenced,
    joined,
    named,
    numeral,
    raised,
    related,
)
from symcat.display.math.layouts import Axis, indexed_by
from symcat.display.math.notation import Notation, Place, written
from symcat.display.math.spelling import letters
from symcat.display.math.tidy.algebra import factors, guards, is_fixed
from symcat.ir.index import Factor, Index, Letter, Lookup, Pick, Quotient
from symcat.ir.primitives import PRIMITIVES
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
    Mul,
    Number,
    Power,
    Reduce,
    Select,
    Slice,
    Term,
    Test,
    add,
)
from symcat.ir.variables import Var

Bindings: TypeAlias = Mapping[Letter, Formula]
_RELATIONS = {">": ">", ">=": "≥", "==": "=", "!=": "≠"}
_AND = (Glyph("binary", "∧"),)


class Sides(NamedTuple):
    """Right-hand sides for an array `at` some place, and the `ranges` of the letters there."""

    at: Place
    values: list[Formula]
    ranges: Formula


class Printer:
    """Prints terms, with at most `summands` in a sum. With `value`, entries show their values."""

    def __init__(
        self,
        notation: Notation,
        summands: int = 20_000,
        value: Callable[[Entry | Slice], Formula | None] | None = None,
    ) -> None:
        self.notation, self._summands, self._value = notation, summands, value
        self.entries: Printer = self  # what prints a single entry

    def sides(self, var: Var, *bodies: Term) -> Sides:
        """Terms in the axes of a variable."""
        scope = self.axes(var)
        at = self.place(var, [*scope.values()])
        return Sides(at, [self.term(x, scope) for x in bodies], self.ranges(scope, var.shape))

    def place(self, var: Var, indices: Sequence[Formula]) -> Place:
        return Place(indices)

    def is_time(self, axes: Iterable[Axis]) -> bool:
        return not self.notation.times.isdisjoint(axes)

    def axes(self, var: Var) -> dict[Letter, Formula]:
        """Letters for the axes of a variable's equation."""
        scope: dict[Letter, Formula] = {}
        for k in range(len(var.shape)):
            scope = self.bind(scope, Letter("axis", k), time=self.is_time([(var, k)]))
        return scope

    def bind(self, scope: Bindings, letter: Letter, *, time: bool = False) -> dict[Letter, Formula]:
        free = (s for s in self.notation.index_letters(time=time) if s not in scope.values())
        return {**scope, letter: next(free)}

    def ranges(self, scope: Bindings, sizes: Iterable[Index]) -> Formula:
        """`i < n, j < m`, for the letters of a scope."""
        pairs = zip(scope.values(), sizes, strict=True)
        return joined(related(letter, "<", self.index(size, scope)) for letter, size in pairs)

    def index(self, index: Index, scope: Bindings) -> Formula:
        """Running terms come before the constant, and positive terms before negative ones."""
        if letter := index.letter:
            return self._atom(letter, scope)
        return arithmetic.total(
            arithmetic.product(Fraction(c), [self._atom(atom, scope) for atom in monomial], [])
            for monomial, c in sorted(index.terms, key=lambda term: (not term[0], term[1] < 0))
        )

    def _atom(self, atom: Factor, scope: Bindings) -> Formula:
        if isinstance(atom, Pick):
            return self.term(Entry(atom.var, atom.at), scope)
        if isinstance(atom, Lookup):
            return applied(
                self.notation.name(atom.table, upright=True), self.index(atom.position, scope)
            )
        if isinstance(atom, Quotient):
            dividend = arithmetic.factor(self.index(atom.dividend, scope))
            return fenced((*dividend, Glyph("sign", "/"), *numeral(atom.divisor)), "⌊⌋")
        return scope.get(atom) or self.notation.name(atom)

    def term(self, term: Term, scope: Bindings) -> Formula:
        match term:
            case Number(value):
                return arithmetic.number(value, decimal=self._value is None)
            case Count(index):
                return self.index(index, scope)
            case Entry(var, indices) | Slice(var, indices):
                if self._value and (known := self._value(term)):
                    return known
                rest = [(COLON,)] * (len(var.shape) - len(indices)) if indices else []
                at = [*(self.index(i, scope) for i in indices), *rest]
                return self.notation.symbol(var, self.place(var, at) if at else Place())
            case Add(terms):
                # A sum's sign reaches to the right as far as it can, so sums go last.
                # As it is usually written, 1 comes after x but before exp(x).
                late = not any(isinstance(t, Apply) for t in terms)
                ordered = sorted(
                    terms, key=lambda t: (self._has_sum(t), late and isinstance(t, Number))
                )
                first, hidden, last = elided(ordered, self._summands)
                rows = [self._inline(t, scope) for t in first + last]
                if hidden:
                    rows.insert(len(first), fenced((Glyph("word", f"{hidden} more terms"),), "⟨⟩"))
                return arithmetic.total(rows)
            case Mul((Number(-1), Add(terms))) if all(map(_is_negative, terms)):
                return self.term(add(*(-t for t in terms)), scope)
            case Mul(own):
                return self._product(own, scope)
            case Power(_, exponent) if exponent < 0:
                return self._product([term], scope)
            case Power(base, exponent):
                return self._power(self.term(base, scope), exponent)
            case Reduce(monoid, letter, size, body):
                inner = self.bind(scope, letter, time=self.is_time(indexed_by(letter, body)))
                sign = Summation(inner[letter], self.index(size - 1, scope), monoid.value)
                return (sign, *arithmetic.factor(self._inline(body, inner)))
            case Apply(function, arguments):
                return self._apply(function, [self.term(x, scope) for x in arguments])
            case Call(arguments=arguments):
                return self._call(term, [self.term(x, scope) for x in arguments], scope)
            case Test():
                return self._test(term, scope)
            case Compare(_, lhs, rhs):
                return self.compare(term, self.term(lhs, scope), self.term(rhs, scope))
            case Given(_, body) | BatchMean(body) | Kink(body=body):
                return self.term(body, scope)
            case Draw(chance):
                return named("Bernoulli", self.term(chance, scope))
            case Select():
                return self._cases(term, scope)
            case Matrix():
                return self._matrix(term, scope)
            case _:
                assert_never(term)

    def _has_sum(self, term: Term) -> bool:
        """Whether a factor is printed with a sum's sign."""
        return any(isinstance(factor, Reduce) for factor in factors(term))

    def compare(self, term: Compare, lhs: Formula, rhs: Formula) -> Formula:
        if isinstance(term.lhs, Number) and term.relation in (">", ">="):
            return related(rhs, "<" if term.relation == ">" else "≤", lhs)
        return related(lhs, _RELATIONS[term.relation], rhs)

    def _inline(self, term: Term, scope: Bindings) -> Formula:
        """A term within a sum or product, where a guard on indices is a factor [i = j]."""
        return self._product([term], scope) if guards(term)[0] else self.term(term, scope)

    def _product(self, own: Sequence[Term], scope: Bindings) -> Formula:
        coefficient, above, below = Fraction(1), [], []
        pending = sorted(own, key=lambda f: (self._has_sum(f), not is_fixed(f)))
        while pending:
            factor = pending.pop(0)
            tests, body = guards(factor)
            match factor:
                case _ if tests:
                    above.append(fenced(self._all(tests, scope), "[]"))
                    pending.insert(0, body)
                case Mul(inner):
                    pending[:0] = inner
                case Given(_, body) | Power(Power(Count() as body, -1), -1):
                    pending.insert(0, body)
                case Number(value):
                    coefficient *= value
                case Power(base, exponent) if exponent < 0:
                    below.append(self._power(self.term(base, scope), -exponent))
                case _:
                    above.append(self.term(factor, scope))
        return arithmetic.product(coefficient, above, below, decimal=self._value is None)

    def _power(self, base: Formula, exponent: Fraction) -> Formula:
        if exponent == Fraction(1, 2):
            return (Root(base),)
        return base if exponent == 1 else raised(base, numeral(str(exponent)))

    def _apply(self, function: str, arguments: list[Formula]) -> Formula:
        printed = PRIMITIVES[function].printed
        if not arguments:
            return (letters(printed),)
        if printed in ("^", "||"):
            return raised(*arguments) if printed == "^" else fenced(arguments[0], printed)
        if function == "logistic" and self.notation.logistic:
            return applied((written(self.notation.logistic, upright=True).base,), *arguments)
        return named(printed, *arguments)

    def _matrix(self, term: Matrix, scope: Bindings) -> Formula:
        matrix = self.term(term.argument, scope)
        if term.function == "inverse":
            inverse = fenced(raised(matrix, INVERSE))
            return (*inverse, *fenced(joined(self.index(i, scope) for i in term.indices), "[]"))
        det = named("det", matrix)
        if term.function == "logdet":
            return named("log", fenced(det, "||"))
        return det if term.function == "det" else named("sign", det)

    def _call(self, call: Call, arguments: list[Formula], scope: Bindings) -> Formula:
        function, name = call.function, self.notation.name
        head = name(function, Place([self.index(i, scope) for i in call.indices]), upright=True)
        if function.inverts and not call.partials:
            slope = Ratio((PARTIAL, *name(function.inverts, upright=True)), (PARTIAL, letters("x")))
            section = applied((slope,), arguments[0], (Glyph("sign", "⋅"),))
            return applied(raised(section, INVERSE), arguments[1])
        if not call.partials:
            return applied(head, *arguments)
        if function.arguments == ((),) and len(call.partials) <= 3:
            return applied(raised(head, (PRIME,) * len(call.partials)), *arguments)
        slots = [self._slot(call, k, at, arguments[k], scope) for k, at in call.partials]
        if all(slots):
            order = raised((PARTIAL,), numeral(len(slots))) if len(slots) > 1 else (PARTIAL,)
            bottom = joined(((PARTIAL, *slot) for slot in slots), (TIMES,))
            return applied((Ratio((*order, *head), bottom),), *arguments)
        signs = (
            Scripted(PARTIAL, numeral(k + 1), indices=tuple(self.index(i, scope) for i in at))
            for k, at in call.partials
        )
        return applied((*signs, *head), *arguments)

    def _slot(
        self, call: Call, position: int, at: tuple[Index, ...], whole: Formula, scope: Bindings
    ) -> Formula:
        """What a partial derivative is taken in, if an argument's own name says so clearly."""
        if call.function in self.notation.losses:
            return (letters("xy"[position]),)
        x = call.arguments[position]
        if self._value or not isinstance(x, Entry | Slice) or self.notation.title(x.var):
            return ()
        if sum(x.var in other.reads for other in call.arguments) > 1:
            return ()
        return self.term(Entry(x.var, x.indices + at), scope) if at else whole

    def _test(self, test: Test, scope: Bindings) -> Formula:
        """With the running letters on the left, and no negative terms where that is possible."""
        running = Index(
            term for term in test.index.terms if not Index([term]).letters.isdisjoint(scope)
        )
        ahead = Index(term for term in test.index.terms if term[1] > 0)
        behind = ahead - test.index
        if running.terms and all(c < 0 for _, c in running.terms):
            strict = test.relation == ">=" and test.index.constant < 0
            relation = "=" if test.relation == "==" else "<" if strict else "≤"
            sides = (-running, test.index - running + strict)
        else:
            relation = _RELATIONS[test.relation]
            one_way = running.terms and all(c > 0 for _, c in running.terms)
            sides = (running, running - test.index) if one_way else (ahead, behind)
        return related(self.index(sides[0], scope), relation, self.index(sides[1], scope))

    def _all(self, conditions: Iterable[Term], scope: Bindings) -> Formula:
        return joined((self.term(condition, scope) for condition in conditions), _AND)

    def _cases(self, term: Term, scope: Bindings) -> Formula:
        rows = []
        while isinstance(term, Select):
            conditions, then = [term.condition], term.then
            while isinstance(then, Select) and then.otherwise is term.otherwise:
                conditions, then = [*conditions, then.condition], then.then
            rows.append((self.term(then, scope), self._all(conditions, scope)))
            term = term.otherwise
        return (Piecewise((*rows, (self.term(term, scope), ()))),)


def _is_negative(term: Term) -> bool:
    first = term.factors[0] if isinstance(term, Mul) else term
    return isinstance(first, Number) and first.value < 0
