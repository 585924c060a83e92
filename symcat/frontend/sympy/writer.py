"""Writing terms and programs as SymPy expressions."""

import itertools
import math
from collections.abc import Collection, Iterator
from typing import assert_never

import sympy as sp
from sympy.core.symbol import Str

from symcat.errors import SymcatError
from symcat.frontend.sympy import nodes
from symcat.frontend.sympy.arrays import Array, NamedEntry
from symcat.frontend.sympy.extensions import ArgMax, Det, InverseEntry, Maximum
from symcat.frontend.sympy.numerals import write_index
from symcat.frontend.sympy.partials import partial_derivative
from symcat.frontend.sympy.symbols import function_of, names, shared_names, symbol_of
from symcat.ir import terms as t
from symcat.ir.deltas import eliminated
from symcat.ir.index import Index, Letter, Pick, at_axes
from symcat.ir.maxima import with_maxima
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.program import Program
from symcat.ir.stack import Deferred, each, run
from symcat.ir.terms import Term, entry, own_entry, part, substitute, subterms, unkinked
from symcat.ir.variables import Var

_DEEPEST_EVALUATED = 4
_RELATIONS = {">": sp.Gt, ">=": sp.Ge, "==": sp.Eq, "!=": sp.Ne}


class Writer:
    """Writes the terms of a program in the user's symbols.

    With `inline`, variables are replaced by their definitions, sharing subexpressions, and those
    that are `named` become named arrays. Otherwise they are written by name.
    """

    def __init__(self, program: Program, *, inline: bool, named: Collection[Var] = ()) -> None:
        self._program, self._inline, self._named = program, inline, named
        self._names = names(program, intermediates=not inline)
        self._letters: dict[Letter | Pick, sp.Expr] = {}
        self._spare = _index_symbols(shared_names(program) | set(self._names.values()))
        self._done: dict[Term, sp.Basic] = {}
        self._nestings: dict[Var, float] = {}
        self._depths: dict[Var | Term, int] = {}
        for var, body in program.definitions.items() if inline else ():
            self._depths[var] = self._depth(body)
            self._nestings[var] = math.inf if var in program.time_axes else self._nesting(body)

    def symbol(self, var: Var) -> sp.Basic:
        return symbol_of(var, self._names[var])

    def value(self, var: Var) -> sp.Basic:
        """A variable as a scalar expression, or as an array expression."""
        return self.write(part(var))

    def equation(self, var: Var) -> sp.Eq:
        return sp.Eq(self.write(own_entry(var)), self.write(self._body(var)), evaluate=False)

    def _body(self, var: Var) -> Term:
        return with_maxima(unkinked(self._program.definition(var)), self._program.definitions)

    def write(self, term: Term) -> sp.Basic:
        for letter in sorted(term.letters):
            self._letter(letter)
        try:
            return run(self._write(term))
        except RecursionError:
            raise SymcatError(
                "This closed form nests too deeply for SymPy. Use .equations, which names each "
                "intermediate value."
            ) from None

    def _letter(self, letter: Letter) -> Index:
        if letter.kind != "given" and letter not in self._letters:
            self._letters[letter] = next(self._spare)
        return Index.of(letter)

    def _depth(self, term: Term) -> int:
        """How many binders nest within a term once it is written. Outer ones are named above it."""
        if term not in self._depths:
            inner = [*map(self._depth, term.children), 0]
            inner += (self._depths.get(pick.var, 0) for pick in term.picks)
            if isinstance(term, t.Entry | t.Slice):
                unread = len(term.var.shape) - len(term.indices)
                inner.append(self._depths.get(term.var, 0) + unread)
            self._depths[term] = max(inner) + isinstance(term, t.Reduce)
        return self._depths[term]

    def _binder(self, depth: int, *around: Term) -> Index:
        """A bound letter above all those inside, and distinct from the free ones."""
        free = frozenset[Letter]().union(*(term.letters for term in around))
        letters = (Letter("written", number) for number in itertools.count(depth))
        return self._letter(next(letter for letter in letters if letter not in free))

    def _index(self, index: Index) -> sp.Expr:
        for pick in index.picks:
            self._letters[pick] = run(self._write(entry(pick.var, *pick.at)))
        return write_index(index, self._letters)

    def _write(self, term: Term) -> Deferred[sp.Basic]:
        if term not in self._done:
            self._done[term] = yield self._node(term)
        return self._done[term]

    def _node(self, term: Term) -> Deferred[sp.Basic]:
        match term:
            case t.Number(value):
                return sp.Rational(value.numerator, value.denominator)
            case t.Count(index):
                return self._index(index)
            case t.Entry(var, indices):
                if var in self._named:
                    return NamedEntry((yield self._write(part(var))), *map(self._index, indices))
                if self._inline and var in self._program.definitions and var not in self._names:
                    return (yield self._inlined(term))
                return self.symbol(var)[*map(self._index, indices)] if indices else self.symbol(var)
            case t.Slice():
                return (yield self._array(term))
            case t.Matrix(function, argument, indices):
                matrix = yield self._write(argument)
                if function == "inverse":
                    return InverseEntry(matrix, *map(self._index, indices))
                det = Det(matrix)
                return {"det": det, "logdet": sp.log(abs(det)), "sign": sp.sign(det)}[function]
            case t.Reduce(monoid, letter, size, body):
                index = self._binder(self._depth(term), term)
                inner = yield self._write(substitute(body, {letter: index}))
                limit = sp.Tuple(self._index(index), 0, self._index(size - 1))
                if monoid in (t.Monoid.MAX, t.Monoid.ARGMAX):
                    return (Maximum if monoid is t.Monoid.MAX else ArgMax)(inner, limit)
                return nodes.total(inner, [limit], sp.Sum if t.is_sum(term) else sp.Product)
            case t.Test(relation, index):
                ahead = Index(monomial for monomial in index.terms if monomial[1] > 0)
                return _RELATIONS[relation](self._index(ahead), self._index(ahead - index))
            case t.Given(_, body) | t.BatchMean(body) | t.Kink(body=body):
                return (yield self._write(body))
            case t.Draw(chance):
                return sp.Function("Bernoulli")((yield self._write(chance)))
            case t.Apply(function, arguments) if PRIMITIVES[function].sympy is None:
                return (yield self._write(PRIMITIVES[function].expanded(*arguments)))
            case t.Add() | t.Mul() | t.Power() | t.Apply() | t.Call() | t.Compare() | t.Select():
                return self._combine(term, (yield each(map(self._write, term.children))))
            case _:
                assert_never(term)

    def _combine(
        self,
        term: t.Add | t.Mul | t.Power | t.Apply | t.Call | t.Compare | t.Select,
        parts: list[sp.Basic],
    ) -> sp.Basic:
        match term:
            case t.Add():
                return sp.Add(*parts)
            case t.Mul():
                return sp.Mul(*parts)
            case t.Power(_, exponent):
                return sp.Pow(parts[0], sp.Rational(exponent.numerator, exponent.denominator))
            case t.Apply(function, _):
                head = getattr(sp, PRIMITIVES[function].sympy or "")
                # Evaluating Max or Min compares the arguments, which walks them as trees.
                evaluate = head not in (sp.Max, sp.Min) and self._shallow(term)
                return head(*parts, evaluate=evaluate) if parts else head
            case t.Call(opaque, _, indices, partials):
                partials = tuple(sorted(partials, key=lambda partial: partial[0]))
                head = function_of(opaque)
                head = partial_derivative(head, *(k for k, _ in partials)) if partials else head
                return head(*parts, *map(self._index, sum((at for _, at in partials), indices)))
            case t.Compare(relation, _, _):
                return _RELATIONS[relation](*parts, evaluate=all(x.is_number for x in parts))
            case t.Select():
                return _selected(term, *parts)
            case _:
                assert_never(term)

    def _shallow(self, term: Term) -> bool:
        """Whether SymPy may evaluate a function here. Nested ones take it exponential time."""
        return not self._inline or self._nesting(term) <= _DEEPEST_EVALUATED

    def _nesting(self, term: Term) -> float:
        inner = (self._nestings.get(var, 0) for var in term.reads)
        return max(inner, default=0) + any(isinstance(node, t.Apply) for node in subterms(term))

    def _array(self, term: t.Slice) -> Deferred[sp.Basic]:
        var, shape = term.var, term.var.shape[len(term.indices) :]
        if not term.indices and (not self._inline or var in self._program.noise):
            return self.symbol(var)
        at: list[Index] = []
        for depth in range(self._depth(term) - len(shape), self._depth(term)):
            at.append(self._binder(depth + 1, term, *(t.Count(index) for index in at)))
        label = [Str(var.name)] * (var in self._named and not term.indices)
        body = yield (self._inlined if label else self._write)(t.Entry(var, (*term.indices, *at)))
        ends = zip(at, shape, strict=True)
        limits = (sp.Tuple(self._index(i), 0, self._index(n - 1)) for i, n in ends)
        return Array(body, *limits, *label)

    def _inlined(self, term: t.Entry) -> Deferred[sp.Basic]:
        var, indices = term.var, term.indices
        for time in self._program.time_axes.get(var, ()):
            if indices[time].is_constant:
                continue
            if not var.shape[time].is_constant:
                raise SymcatError(
                    f"A recurrence over {var.shape[time]} steps has no closed form. Bind the "
                    "number of steps with subs, or use .equations."
                )
            cases = []
            for step in range(var.shape[time].constant):
                then = entry(var, *indices[:time], Index.of(step), *indices[time + 1 :])
                cases.append(((yield self._write(then)), sp.Eq(self._index(indices[time]), step)))
            return nodes.Cases(*cases[:-1], (cases[-1][0], sp.true))
        body = self._body(var)
        if any(isinstance(node, t.Test) for node in subterms(body)):
            body = eliminated(body, self._program.facts.over(var.shape), fully=True)
        return (yield self._write(substitute(body, at_axes(indices))))


def _selected(term: t.Select, condition: sp.Basic, then: sp.Basic, otherwise: sp.Basic) -> sp.Basic:
    match term:
        case t.Select(t.Test("=="), t.Number(), t.Number(0)) if isinstance(condition, sp.Eq):
            return then * sp.KroneckerDelta(*condition.args)
    if condition.is_Atom:
        return then if condition else otherwise
    indexed = any(letter.kind != "given" for letter in term.condition.letters)
    return nodes.cases([(then, condition), (otherwise, True)], hidden=indexed)


def _index_symbols(taken: set[str]) -> Iterator[sp.Symbol]:
    candidates = itertools.chain("ijkl", (f"i_{number}" for number in itertools.count(1)))
    return (sp.Symbol(name, integer=True) for name in candidates if name not in taken)
