"""Reading SymPy expressions into equations, checking that every index stays in range."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from symcat.errors import SymcatError
from symcat.frontend.sympy.arrays import Array, NamedEntry, differentiated, expression
from symcat.frontend.sympy.floats import read_number
from symcat.frontend.sympy.nodes import Cases, check_not_folded, nodes
from symcat.frontend.sympy.numerals import read_index, read_scaled, read_size
from symcat.frontend.sympy.symbols import UNBOUNDED, declare, declare_function
from symcat.frontend.sympy.vocabulary import (
    REWRITTEN,
    combined,
    exponent_after_one,
    functions,
    out_of_range,
    positional,
)
from symcat.ir.budget import checkpoint
from symcat.ir.builder import Builder
from symcat.ir.deltas import Range, assuming, decided, delta, guarded
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Letter, Lookup, Shape, axis, fresh
from symcat.ir.primitives import exp
from symcat.ir.signs import declared
from symcat.ir.stack import Deferred, each, run
from symcat.ir.terms import (
    ONE,
    ZERO,
    Call,
    Compare,
    Term,
    Test,
    add,
    apply,
    count,
    entry,
    given,
    having,
    nonnegative,
    part,
    select,
    substitute,
    summed,
    vanishes,
)
from symcat.ir.variables import Label, Var

# A heavier subterm gets an equation of its own, so that no term is deep or heavily shared.
HEAVIEST = 64
MOST_NODES = 200_000
_UNDEFINED = ZERO * ZERO**-1  # where no case of a Piecewise applies; compiled, it is NaN


@dataclass(frozen=True, eq=False)
class _Scope:
    """A place in an expression: the letters that run there, and the branches that lead to it."""

    facts: Facts
    meanings: Mapping[sp.Basic, Index | Term]
    ranges: tuple[Range, ...] = ()
    branches: tuple[tuple[Term, bool], ...] = ()
    done: dict[int, tuple[sp.Basic, Term]] = field(default_factory=dict)

    def running(self, letter: Letter, size: Index, symbol: sp.Basic, first: Index) -> _Scope:
        return _Scope(
            self.facts.ranging(Index.of(letter), size),
            {**self.meanings, symbol: first + Index.of(letter)},
            (*self.ranges, (letter, size)),
            self.branches,
        )

    def branch(self, condition: Term, truth: bool) -> _Scope:
        facts = assuming(self.facts, condition, truth)
        return _Scope(facts, self.meanings, self.ranges, (*self.branches, (condition, truth)))


class Reader:
    """Reads expressions over `ports`; any other symbol becomes a constant.

    With `free_indices`, an integer symbol may index an array, and being in range is then part of
    the expression's domain.
    """

    def __init__(
        self, builder: Builder, ports: Mapping[sp.Basic, Var], *, free_indices: bool = False
    ) -> None:
        self._builder, self._ports, self._free_indices = builder, ports, free_indices
        self._read, self._functions = 0, functions()
        self._arrays: dict[sp.Basic, Var] = {}
        builder.require(size - 1 for var in ports.values() for size in var.shape)

    def define(
        self, value: Any, name: str, label: Label = "value", about: Var | None = None
    ) -> Var:
        """A variable equal to a scalar expression, an array expression or a whole array."""
        value, self._read = expression(value), 0
        self._count(sum(1 for _ in itertools.islice(nodes(value), MOST_NODES + 1)))
        try:
            self._read = 0
            return run(self._whole(value, name, label, about))
        except RecursionError:
            raise SymcatError(
                "This expression nests too deeply for SymPy. Compose it from smaller morphisms."
            ) from None

    def _whole(
        self, value: sp.Basic, name: str, label: Label = "value", about: Var | None = None
    ) -> Deferred[Var]:
        if value not in self._arrays:
            scalars = {x: _declared(var) for x, var in self._ports.items() if not var.shape}
            ranges, body = yield self._array(value, _Scope(self._builder.facts, scalars))
            body = substitute(body, {letter: axis(k) for k, (letter, _) in enumerate(ranges)})
            name = (isinstance(value, Array) and value.name) or name
            shape = tuple(size for _, size in ranges)
            self._arrays[value] = self._builder.define(name, shape, body, label, about)
        return self._arrays[value]

    def _count(self, number: int) -> None:
        checkpoint()
        self._read += number
        if self._read > MOST_NODES:
            raise SymcatError(
                f"This expression has more than {MOST_NODES:,} parts, counting each under every "
                "branch that leads to it. Use Sum and array, or compose smaller morphisms."
            )

    def _array(self, expr: sp.Basic, scope: _Scope) -> Deferred[tuple[Sequence[Range], Term]]:
        """The axes of a value, and its entry there."""
        if isinstance(expr, sp.IndexedBase):
            var = self._variable(expr)
            ranges = [(fresh(), size) for size in var.shape]
            return ranges, entry(var, *(Index.of(letter) for letter, _ in ranges))
        if isinstance(expr, sp.MatrixBase | sp.NDimArray):
            ranges = [(fresh(), read_size(size)) for size in expr.shape]
            at = [Index.of(letter) for letter, _ in ranges]
            terms = []
            for position in itertools.product(*map(range, expr.shape)):
                term = yield self._term(expr[position], scope)
                terms.append(delta(at, [Index.of(k) for k in position], term))
            return ranges, add(*terms)
        outside = len(scope.ranges)
        if isinstance(expr, Array):
            for (symbol, first, _), length in zip(expr.limits, expr.shape, strict=True):
                if any(isinstance(scope.meanings.get(s), Index) for s in length.free_symbols):
                    raise SymcatError(f"An array must be rectangular, but one length is {length}.")
                self._builder.require([(size := read_size(length)) - 1])
                scope = scope.running(fresh(), size, symbol, self._index(first, scope))
            expr = expr.function
        # Sums at the top stay where they are; those within get names, and are computed once.
        summands = [
            self._sum(term, scope) if isinstance(term, sp.Sum) else self._term(term, scope)
            for term in (expr.args if isinstance(expr, sp.Add) else [expr])
        ]
        return scope.ranges[outside:], add(*(yield each(summands)))

    def _term(self, expr: sp.Basic, scope: _Scope) -> Deferred[Term]:
        if id(expr) not in scope.done:
            self._count(1)
            term = yield self._node(expr, scope)
            if isinstance(expr, sp.Sum) or term.weight > HEAVIEST:
                term = self._named("s" if isinstance(expr, sp.Sum) else "u", (), term, scope)
            scope.done[id(expr)] = expr, term
        return scope.done[id(expr)][1]

    def _named(self, name: str, own: Sequence[Range], term: Term, scope: _Scope) -> Term:
        """Give a subterm its own equation, which is evaluated only where the subterm would be."""
        for condition, truth in reversed(scope.branches):
            term = select(condition, term, ZERO) if truth else select(condition, ZERO, term)
        facts = self._builder.facts
        outer = [r for r in scope.ranges if r[0] in term.letters or not facts.entails(r[1] - 1)]
        ranges = [*outer, *own]
        body = substitute(term, {letter: axis(k) for k, (letter, _) in enumerate(ranges)})
        var = self._builder.define(name, tuple(size for _, size in ranges), body)
        return part(var, *(Index.of(letter) for letter, _ in outer))

    def _node(self, expr: sp.Basic, scope: _Scope) -> Deferred[Term]:
        if isinstance(expr, sp.Symbol):
            meaning = scope.meanings.get(expr)
            if isinstance(meaning, Term):
                return meaning
            index = read_index(expr, scope.meanings, scope.facts)
            return entry(self._variable(expr)) if index is None else count(index)
        if isinstance(expr, sp.Number):
            return read_number(expr, self._builder).term
        if expr is sp.pi or expr is sp.E:
            return apply("pi") if expr is sp.pi else exp(ONE)
        if isinstance(expr, sp.Indexed):
            if (unwound := self._unwound(expr, scope)) is not None:
                return (yield self._cases(unwound, scope))
            return self._entry(expr, scope)
        if isinstance(expr, sp.Sum):
            return (yield self._sum(expr, scope))
        if isinstance(expr, NamedEntry):
            return (yield self._named_entry(expr, scope))
        if isinstance(expr, sp.Piecewise | Cases):
            check_not_folded(expr)
            return (yield self._cases(expr.args, scope))
        if isinstance(expr, sp.KroneckerDelta):
            equal = sp.Eq(*expr.args[:2], evaluate=False)
            return (yield self._cases([(sp.S.One, equal), (sp.S.Zero, sp.true)], scope))
        if isinstance(expr, AppliedUndef | sp.Derivative) and not hasattr(expr.func, "table"):
            return (yield self._call(expr, scope))
        if isinstance(expr, sp.Subs):
            points = yield each(self._term(point, scope) for point in expr.point)
            meanings = {**scope.meanings, **dict(zip(expr.variables, points, strict=True))}
            return (yield self._term(expr.expr, replace(scope, meanings=meanings, done={})))
        if expr.func in REWRITTEN:
            return (yield self._term(REWRITTEN[expr.func](*expr.args), scope))
        if isinstance(expr, sp.Pow):
            return (yield self._power(expr, scope))
        if isinstance(expr, sp.log) and (x := exponent_after_one(expr.args[0])) is not None:
            return apply("softplus", (yield self._term(x, scope)))
        if (
            isinstance(expr, sp.Add | sp.Mul | sp.sign | sp.Heaviside | sp.re | sp.im)
            or expr.func in self._functions
        ):
            return combined(expr, (yield each(self._term(x, scope) for x in expr.args)))
        if isinstance(expr, sp.UnevaluatedExpr | sp.conjugate):
            return (yield self._term(expr.args[0], scope))
        if (index := read_index(expr, scope.meanings, scope.facts)) is not None:
            return count(index)
        if isinstance(expr, sp.IndexedBase | Array | sp.MatrixExpr):
            raise SymcatError(
                f"The array {expr!s:.60} stands where a number is needed. Index it, "
                "and write array results as array(entry, (i, 0, n - 1))."
            )
        raise SymcatError(
            f"{type(expr).__name__} is not supported, in {expr!s:.60}. Use arithmetic, powers, "
            "Sum, Piecewise, KroneckerDelta, sign, Heaviside or one of "
            f"{', '.join(map(str, self._functions))}."
        )

    def _power(self, expr: sp.Pow, scope: _Scope) -> Deferred[Term]:
        base, exponent = expr.args
        if exponent.is_Number:
            power = read_number(exponent, self._builder, surds=False).fraction
            if exponent < 0 and (x := exponent_after_one(base)) is not None:
                # As one function, 1/(1 + exp(-x)) and its slope can be computed without overflow.
                return apply("logistic", -(yield self._term(x, scope))) ** -power
            return (yield self._term(base, scope)) ** power
        value = yield self._term(base, scope)
        if (index := read_index(exponent, scope.meanings, scope.facts)) is not None:
            return apply("ipow", value, count(index))
        return apply("pow", value, (yield self._term(exponent, scope)))

    def _variable(self, symbol: sp.Basic, rank: int | None = None) -> Var:
        if symbol in self._ports:
            return self._ports[symbol]
        for port in self._ports:
            if port.name == symbol.name and not isinstance(symbol, sp.Dummy):
                raise SymcatError(
                    f"Two different symbols are both named {symbol.name}: they differ in their "
                    "assumptions or shapes. Use one symbol, or rename one."
                )
        var = declare(symbol, "constant", rank if self._free_indices else None)
        self._builder.require(size - 1 for size in var.shape)
        return var

    def _index(self, expr: sp.Basic, scope: _Scope) -> Index:
        if (index := read_index(expr, scope.meanings, scope.facts)) is None:
            raise SymcatError(
                f"{expr} cannot be an index or a limit. Those are made of integers, running "
                'indices and integer symbols, such as symcat.sizes("n") or '
                'sympy.Symbol("i", integer=True).'
            )
        return index

    def _named_entry(self, expr: NamedEntry, scope: _Scope) -> Deferred[Term]:
        whole, *at = expr.args
        if any(isinstance(scope.meanings.get(x), Index) for x in whole.free_symbols):
            return (yield self._term(expr.doit(deep=False), scope))  # it varies with an outer index
        var, indices = (yield self._whole(whole, whole.name)), [self._index(i, scope) for i in at]
        return self._in_range(entry(var, *indices), indices, var.shape, expr, scope)

    def _unwound(self, expr: sp.Indexed, scope: _Scope) -> list[Any] | None:
        """An entry at Mod(i, n) as cases, for a symbolic n that i passes at most once."""
        for mod in (x for x in nodes(*expr.indices) if isinstance(x, sp.Mod)):
            i, n = mod.args
            index, size = (read_index(x, scope.meanings, scope.facts) for x in mod.args)
            if index and size and not n.is_Integer and scope.facts.within(index + size, 3 * size):
                turns = ((i + n, sp.Lt(i, 0)), (i, sp.Lt(i, n)), (i - n, sp.true))
                return [(expr.xreplace({mod: value}), case) for value, case in turns]
        return None

    def _entry(self, expr: sp.Indexed, scope: _Scope) -> Term:
        var = self._variable(expr.base, len(expr.indices))
        if len(expr.indices) != len(var.shape):
            raise SymcatError(f"{expr} needs {len(var.shape)} indices: its shape is {var.shape}.")
        indices = [self._index(index, scope) for index in expr.indices]
        return self._in_range(_declared(var, *indices), indices, var.shape, expr, scope)

    def _in_range(
        self, term: Term, indices: Sequence[Index], shape: Shape, expr: sp.Basic, scope: _Scope
    ) -> Term:
        facts = scope.facts.plus(*self._builder.facts.known)
        lookups = [a for index in indices for a in index.atoms() if isinstance(a, Lookup)]
        positions = [(lookup.position, Index.of(len(lookup.table))) for lookup in lookups]
        for index, size in (*zip(indices, shape, strict=True), *positions):
            for margin in [index] if size == UNBOUNDED else [size - index - 1, index]:
                if facts.entails(margin):
                    continue
                limits = [letter for row in facts.known for letter in row.letters]
                free = [*index.letters, *(letter for letter in limits if letter.least != 1)]
                if not (self._free_indices and any(letter.kind == "given" for letter in free)):
                    raise SymcatError(out_of_range(expr, index, size, scope.meanings))
                term = given(nonnegative(margin), term)
        return term

    def _sum(self, expr: sp.Sum, scope: _Scope) -> Deferred[Term]:
        opened = []
        for limit in reversed(expr.limits):
            if len(limit) != 3:
                raise SymcatError(f"A Sum needs limits (index, first, last), not {limit}.")
            # The first of several ends makes the range, and the others guard it.
            (first, *above), (last, *below) = (
                [self._index(x, scope) for x in (end.args if isinstance(end, kind) else [end])]
                for end, kind in zip(limit[1:], (sp.Max, sp.Min), strict=True)
            )
            letter, length = fresh(), last - first + 1
            size = _greatest(length, scope)
            scope = scope.running(letter, size, limit[0], first)
            # A range that depends on other indices is a guarded part of its longest instance.
            guards = [] if size == length else [nonnegative(length - Index.of(letter) - 1)]
            here = first + Index.of(letter)
            guards += [nonnegative(here - x) for x in above] + [
                nonnegative(x - here) for x in below
            ]
            for guard in guards:
                scope = scope.branch(guard, True)
            opened.append((letter, size, guards))
            if size.is_constant and size.constant <= 0:
                return ZERO
        term = yield self._term(expr.function, scope)
        for letter, size, guards in reversed(opened):
            term = summed(letter, size, guarded(guards, term))
        return term

    def _cases(self, cases: Sequence[Any], scope: _Scope) -> Deferred[Term]:
        if not cases:
            return _UNDEFINED
        (value, condition), *rest = cases
        then, otherwise = functools.partial(self._term, value), functools.partial(self._cases, rest)
        if isinstance(condition, sp.And | sp.Or) and len(rest) > 1:
            # Several paths lead to the remaining cases. Read once for each, they would double.
            flag = yield self._branch(condition, _giving(ONE), _giving(ZERO), scope)
            chosen = Compare(">", flag, ONE / 2)
            otherwise = _giving((yield otherwise(scope.branch(chosen, False))))
        return (yield self._branch(condition, then, otherwise, scope))

    def _branch(self, condition: Any, then: Any, otherwise: Any, scope: _Scope) -> Deferred[Term]:
        """Read `then` where a condition holds and `otherwise` elsewhere, each in its own scope."""
        self._count(1)
        if condition is sp.true or condition is sp.false:
            return (yield (then if condition else otherwise)(scope))
        if isinstance(condition, sp.Not):
            return (yield self._branch(condition.args[0], otherwise, then, scope))
        if isinstance(condition, sp.And | sp.Or):
            # Conditions on indices go first: they may keep the entries of the others in range.
            first, *others = sorted(condition.args, key=lambda c: c.has(sp.Indexed))
            rest = functools.partial(self._branch, condition.func(*others), then, otherwise)
            yes, no = (rest, otherwise) if isinstance(condition, sp.And) else (then, rest)
            return (yield self._branch(first, yes, no, scope))
        if isinstance(condition, sp.ITE | sp.Implies | sp.Xor):
            return (yield self._branch(condition.to_nnf(simplify=False), then, otherwise, scope))
        if not isinstance(condition, sp.core.relational.Relational):
            raise SymcatError(f"The condition {condition} must be a comparison, such as x > 0.")
        relation, (lhs, rhs) = condition.rel_op, condition.args
        if relation in ("<", "<="):
            relation, lhs, rhs = relation.replace("<", ">"), rhs, lhs
        sides = [read_scaled(side, scope.meanings) for side in (lhs, rhs)]
        if sides[0] and sides[1]:
            gap = sides[0][0] * sides[1][1] - sides[1][0] * sides[0][1]
            test = (
                vanishes(gap) if relation in ("==", "!=") else nonnegative(gap - (relation == ">"))
            )
            if relation == "!=":
                then, otherwise = otherwise, then
        else:
            test = Compare(relation, (yield self._term(lhs, scope)), (yield self._term(rhs, scope)))
        return (yield self._selected(test, then, otherwise, scope))

    def _selected(self, test: Term, then: Any, otherwise: Any, scope: _Scope) -> Deferred[Term]:
        if isinstance(test, Test) and (truth := decided(test, scope.facts)) is not None:
            return (yield (then if truth else otherwise)(scope))
        yes = yield then(scope.branch(test, True))
        no = yield otherwise(scope.branch(test, False))
        if isinstance(test, Compare) and test.relation in (">", ">="):
            # Choosing between the compared values is max or min, and has their slope at a tie.
            ordered = sorted((yes, no), key=lambda term: bool(term.reads))
            if (yes, no) in ((test.lhs, test.rhs), (test.rhs, test.lhs)):
                return apply("max" if yes is test.lhs else "min", *ordered)
        term = select(test, yes, no)
        return self._named("u", (), term, scope) if term.weight > HEAVIEST else term

    def _call(self, expr: sp.Basic, scope: _Scope) -> Deferred[Term]:
        call, positions = positional(expr)
        base, earlier = differentiated(call.func)
        function = declare_function(base, len(call.args))
        arity = len(function.arguments)
        if any(position >= arity for position in (*earlier, *positions)):
            raise SymcatError(f"{call.func} differentiates an argument that {call} does not have.")
        arguments = []
        for argument, shape in zip(call.args, function.arguments, strict=False):
            if not shape:
                arguments.append((yield self._term(argument, scope)))
                continue
            ranges, body = yield self._array(argument, scope)
            if tuple(size for _, size in ranges) != shape:
                raise SymcatError(f"{function.name} takes an array of shape {shape} as {argument}.")
            arguments.append(self._named("a", ranges, body, scope))
        # After the arguments come the indices of the result, then those of each partial.
        order = (*earlier, *positions)
        shapes = [function.shape, *(function.arguments[position] for position in order)]
        flat = [self._index(index, scope) for index in call.args[arity:]]
        if len(flat) != sum(map(len, shapes)):
            raise SymcatError(f"{call} has the wrong number of indices for {function.name}.")
        remaining = iter(flat)
        at, *others = (tuple(itertools.islice(remaining, len(shape))) for shape in shapes)
        term = Call(function, tuple(arguments), at, tuple(zip(order, others, strict=True)))
        return self._in_range(term, flat, sum(shapes, ()), call, scope)


def _declared(var: Var, *indices: Index) -> Term:
    """An entry. A port's declared sign is part of the map's domain, whatever is wired to it."""
    term, symbol = entry(var, *indices), None if var.port == "constant" else var.symbol
    condition = symbol is not None and having(term, declared(symbol))
    return given(condition, term) if condition else term


def _giving(term: Term) -> Any:
    """A branch that has already been read."""

    def branch(scope: _Scope) -> Deferred[Term]:
        yield from ()
        return term

    return branch


def _greatest(index: Index, scope: _Scope) -> Index:
    """An upper bound of an index that holds no running letter."""
    for letter, size in reversed(scope.ranges):
        if letter in index.letters:
            slope = (index.linear(letter) or [None])[0]
            if slope is None or not (scope.facts.entails(slope) or scope.facts.entails(-slope)):
                raise SymcatError("The limits of a Sum must be affine in the indices around it.")
            end = size - 1 if scope.facts.entails(slope) else Index()
            index = index.substitute({letter: end})
    return index
