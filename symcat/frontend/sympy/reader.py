"""Reading SymPy expressions into equations, checking that every index stays in range."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.matrices.expressions.matexpr import MatrixElement

from symcat.errors import SymcatError
from symcat.frontend.sympy import matrices
from symcat.frontend.sympy.arrays import Array, Computed, NamedEntry, expression, unnamed
from symcat.frontend.sympy.declarations import assumed, check_index, is_restricted, within_domain
from symcat.frontend.sympy.extensions import ArgMax, Det, Extreme, OfMatrix
from symcat.frontend.sympy.floats import read_number
from symcat.frontend.sympy.integers import as_index, range_of
from symcat.frontend.sympy.limits import out_of_range, unproved_bounds, unwound, within_limit
from symcat.frontend.sympy.naming import Part, part_of
from symcat.frontend.sympy.nodes import Cases, binders, check_not_folded, delta_cases, nodes
from symcat.frontend.sympy.numerals import read_scaled, read_size
from symcat.frontend.sympy.operations import chosen, in_integers, raised
from symcat.frontend.sympy.partials import differentiated
from symcat.frontend.sympy.scope import Scope
from symcat.frontend.sympy.symbols import declare, declare_function, symbol_of
from symcat.frontend.sympy.tables import explicit
from symcat.frontend.sympy.vocabulary import (
    COMBINED,
    check_kind,
    combined,
    exponent_after_one,
    functions,
    masked_exp,
    positional,
)
from symcat.ir.budget import checkpoint
from symcat.ir.builder import Builder, Instance
from symcat.ir.deltas import Range, decided, delta, fresh_ranges, on_axes
from symcat.ir.facts import Facts
from symcat.ir.guards import is_partial
from symcat.ir.index import Index, Shape, at_axes, fresh
from symcat.ir.primitives import exp
from symcat.ir.program import Program
from symcat.ir.sharing import Shared
from symcat.ir.stack import Deferred, each, run
from symcat.ir.terms import (
    ONE,
    UNDEFINED,
    UNITS,
    ZERO,
    Call,
    Compare,
    Given,
    Matrix,
    Monoid,
    Term,
    Test,
    add,
    apply,
    count,
    entry,
    given,
    nonnegative,
    part,
    reduced,
    select,
    substitute,
    subterms,
    vanishes,
)
from symcat.ir.variables import Label, Var

# A heavier subterm gets an equation of its own, so that no term is deep or heavily shared.
HEAVIEST = 64
MOST_NODES = 200_000
_NAMES = {sp.Sum: "s", sp.Product: "p"}


class Reader:
    """Reads expressions over `ports`; any other symbol becomes a constant.

    With `free_indices`, an integer symbol may index an array, and being in range is then part of
    the expression's domain.
    """

    def __init__(
        self, builder: Builder, ports: Mapping[sp.Basic, Var], *, free_indices: bool = False
    ) -> None:
        self._builder, self._ports, self._free_indices = builder, ports, free_indices
        self._visits, self._functions = 0, functions()
        self._arrays: dict[sp.Basic, Var] = {}
        self._entries: dict[Any, Term] = {}
        self._partial: dict[Var, bool] = {}
        self._shared = Shared()
        self._scalars = {x: _value(var) for x, var in ports.items() if not var.shape}
        self._computed: dict[int, tuple[Computed, Program, Instance, Var]] = {}
        for var in ports.values():
            self._require(var.lengths)

    def expect(self, values: Sequence[Any]) -> None:
        """Take the equations of these values together, so that what they share stays shared."""
        if not (tensors := [value for value in values if isinstance(value, Computed)]):
            return
        program = tensors[0]._program(tensors)
        self._check_no_wire(map(Index.of, program.sizes))
        instance = Instance(self._builder, program)
        instance.bind(program.constants, [self._variable(symbol_of(x)) for x in program.constants])
        for value, var in zip(tensors, program.outputs, strict=True):
            self._computed[id(value)] = value, program, instance, var

    def define(
        self, value: Any, name: str, label: Label = "value", about: Var | None = None
    ) -> Var:
        """A variable equal to a scalar expression, an array expression or a whole array."""
        var = self.read(value, name, label, about)
        # An implementation is computed before its targets exist.
        ports = [x for x in self._ports.values() if x.port != "target" or label != "value"]
        if restricted := [port for port in ports if is_restricted(port)]:
            body = within_domain(restricted, self._builder.build((), [var]), label)
            return self._builder.define(
                name if var.port else var.name, var.shape, body, label, about, var.below
            )
        return var

    def read(self, value: Any, name: str, label: Label = "value", about: Var | None = None) -> Var:
        """The same, without the conditions that the ports' own declarations make."""
        read = self._tensor if isinstance(value, Computed) else self._expression
        return read(value, name, label, about)

    def _tensor(self, value: Computed, name: str, label: Label, about: Var | None) -> Var:
        if id(value) not in self._computed:
            self.expect([value])
        _, program, instance, var = self._computed[id(value)]
        if (body := program.definitions.get(var)) is None or value._has_name():
            return instance.compute([var])[0]
        body = substitute(
            body, {}, dict(zip(body.reads, instance.compute(body.reads), strict=True))
        )
        return self._builder.define(name, var.shape, body, label, about, var.below)

    def _expression(self, value: Any, name: str, label: Label, about: Var | None) -> Var:
        value, self._visits = expression(value), 0
        parts = list(itertools.islice(nodes(value), MOST_NODES + 1))
        self._count(len(parts))
        for node in parts:
            check_kind(node)
        try:
            self._visits = 0
            return run(self._whole(value, name, label, about))
        except RecursionError:
            raise SymcatError(
                "This expression nests too deeply for SymPy. Compose it from smaller morphisms."
            ) from None

    def _whole(
        self, value: sp.Basic, name: str, label: Label = "value", about: Var | None = None
    ) -> Deferred[Var]:
        if value not in self._arrays:
            ranges, body = yield self._array(value, Scope(self._builder.facts, self._scalars))
            body = on_axes(body, ranges)
            name = (isinstance(value, Array) and value.name) or name
            shape = tuple(size for _, size in ranges)
            self._arrays[value] = self._builder.define(name, shape, body, label, about)
        return self._arrays[value]

    def _count(self, number: int) -> None:
        checkpoint()
        self._visits += number
        if self._visits > MOST_NODES:
            raise SymcatError(
                f"This expression has more than {MOST_NODES:,} parts, counting each under every "
                "branch that leads to it. Use Sum and array, or compose smaller morphisms."
            )

    def _array(self, expr: sp.Basic, scope: Scope) -> Deferred[tuple[Sequence[Range], Term]]:
        """The axes of a value, and its entry there."""
        if matrices.is_symbolic_matrix(expr):
            expr = matrices.as_array(expr)
        if isinstance(expr, sp.IndexedBase):
            var = self._variable(expr)
            ranges, at = fresh_ranges(var.shape)
            return ranges, entry(var, *at)
        if isinstance(expr, sp.MatrixBase | sp.NDimArray):
            ranges, at = fresh_ranges(map(read_size, expr.shape))
            if numbers := explicit(expr, self._builder):
                return ranges, substitute(numbers, at_axes(at))
            terms = []
            for position in itertools.product(*map(range, expr.shape)):
                term = yield self._term(expr[position], scope)
                terms.append(delta(at, [Index.of(k) for k in position], term))
            return ranges, add(*terms)
        outside = len(scope.ranges)
        if isinstance(expr, Array):
            for (symbol, first, _), length in zip(expr.limits, expr.shape, strict=True):
                size = scope.size(length)
                if any(letter.kind != "given" for letter in size.letters):
                    raise SymcatError(
                        f"An array must be rectangular, but one length is {length}. Give it the "
                        "longest, and mask the other entries with a Piecewise."
                    )
                self._builder.require([read_size(size) - 1])
                scope = scope.running(fresh(), size, symbol, scope.index(first))
                check_index(symbol, scope, self._facts(scope))
            expr = expr.function
        read = self._level if isinstance(expr, sp.Add) else self._term
        # Sums at the top stay where they are; those within get names, and are computed once.
        summands = [
            self._sum(term, scope) if isinstance(term, sp.Sum) else read(term, scope)
            for term in (expr.args if isinstance(expr, sp.Add) else [expr])
        ]
        return scope.ranges[outside:], add(*(yield each(summands)))

    def _facts(self, scope: Scope) -> Facts:
        return scope.facts.plus(*self._builder.facts.known)

    def _term(self, expr: sp.Basic, scope: Scope) -> Deferred[Term]:
        if id(expr) not in scope.done:
            self._count(1)
            term = yield self._node(expr, scope)
            if type(expr) in _NAMES or term.weight > HEAVIEST:
                term = self._named(_NAMES.get(type(expr), "u"), (), term, scope)
            scope.done[id(expr)] = expr, term
        return scope.done[id(expr)][1]

    def _level(self, expr: sp.Basic, scope: Scope) -> Deferred[Term]:
        """A summand, a threshold or a branch's value."""
        if isinstance(expr, sp.Float):
            return read_number(expr, self._builder, is_level=True).term
        return (yield self._term(expr, scope))

    def _named(
        self, name: str, own: Sequence[Range], term: Term, scope: Scope, below: Index | None = None
    ) -> Term:
        """Give a subterm its own equation, which is evaluated only where the subterm would be."""
        found = part_of(term, own, scope, self._builder.facts, functools.partial(self._part, "n"))
        return self._part(name, found, own, below)

    def _part(
        self, name: str, found: Part, own: Sequence[Range] = (), below: Index | None = None
    ) -> Term:
        ranges, body = [*found.ranges, *own], found.body
        if not (own or below) and (known := self._shared.find(body, ranges)):
            return substitute(known, dict(zip(dict(ranges), found.at, strict=True)))
        body = on_axes(body, ranges)
        var = self._builder.define(name, tuple(size for _, size in ranges), body, below=below)
        self._shared.add(var, body)
        return part(var, *found.at) if below is None else _value(var, *found.at)

    def _node(self, expr: sp.Basic, scope: Scope) -> Deferred[Term]:
        if isinstance(expr, sp.Symbol):
            meaning = scope.meanings.get(expr)
            if isinstance(meaning, Term):
                return meaning
            index = scope.as_index(expr)
            return _value(self._variable(expr)) if index is None else count(index)
        if isinstance(expr, sp.Number):
            return read_number(expr, self._builder).term
        if expr is sp.pi or expr is sp.E:
            return apply("pi") if expr is sp.pi else exp(ONE)
        if (formula := matrices.in_indices(expr)) is not None:
            return (yield self._term(formula, scope))
        if isinstance(expr, OfMatrix):
            return (yield self._of_matrix(expr, scope))
        if isinstance(expr, Extreme):
            return (yield self._extreme(expr, scope))
        if isinstance(expr, sp.exp) and expr.has(-sp.oo) and (cases := masked_exp(expr)):
            return (yield self._cases(cases, scope))
        if isinstance(expr, sp.Indexed | NamedEntry | MatrixElement):
            if (turns := unwound(expr, scope)) is not None:
                return (yield self._cases(turns, scope))
            if isinstance(expr.args[0], Array):
                return (yield self._at(expr, self._named_entry, scope))
            if isinstance(expr.args[0], sp.NDimArray | sp.MatrixBase):
                return (yield self._listed_entry(expr, scope))
            if isinstance(expr.args[0], sp.IndexedBase):
                return (yield self._at(expr, self._entry, scope))
        if isinstance(expr, sp.Sum | sp.Product):
            return (yield self._sum(expr, scope))
        if isinstance(expr, sp.Piecewise | Cases):
            check_not_folded(expr, scope.meanings)
            return (yield self._cases(expr.args, scope))
        if isinstance(expr, sp.KroneckerDelta):
            return (yield self._cases(delta_cases(expr), scope))
        if isinstance(expr, AppliedUndef | sp.Derivative) and not hasattr(expr.func, "table"):
            return (yield self._call(expr, scope))
        if isinstance(expr, sp.Subs):
            return (yield self._bound(expr.expr, binders(expr), scope))
        if isinstance(expr, sp.Pow):
            return (yield self._power(expr, scope))
        natural = isinstance(expr, sp.log) and len(expr.args) == 1
        if natural and (x := exponent_after_one(expr.args[0])) is not None:
            return apply("softplus", (yield self._term(x, scope)))
        if expr.func in COMBINED or expr.func in self._functions:
            read = self._level if isinstance(expr, sp.Add | sp.Max | sp.Min) else self._term
            return combined(expr, (yield each(read(x, scope) for x in expr.args)))
        if (index := scope.as_index(expr)) is not None:
            return count(index)
        if isinstance(expr, sp.IndexedBase | Array | sp.MatrixExpr):
            raise SymcatError(
                f"The array {expr!s:.60} stands where a number is needed. Index it, "
                "and write array results as array(entry, (i, 0, n - 1))."
            )
        raise SymcatError(
            f"{type(expr).__name__} is not supported, in {expr!s:.60}. Use arithmetic, powers, "
            "Sum, Product, Piecewise, KroneckerDelta, sign, Heaviside or one of "
            f"{', '.join(map(str, self._functions))}."
        )

    def _power(self, expr: sp.Pow, scope: Scope) -> Deferred[Term]:
        base, exponent = expr.args
        inverse = exponent.is_Number and exponent.is_negative
        if inverse and (x := exponent_after_one(base)) is not None:
            # As one function, 1/(1 + exp(-x)) and its slope can be computed without overflow.
            value, exponent = apply("logistic", -(yield self._term(x, scope))), -exponent
        else:
            value = yield self._term(base, scope)
        if (index := scope.as_index(exponent)) is not None:
            return raised(value, count(index))
        if not any(isinstance(node, sp.Indexed) for node in nodes(exponent)):
            exponent = unnamed(exponent)  # an equation of its own would hide an integer
        power = yield self._term(exponent, scope)
        return raised(value, power, integral=bool(exponent.is_integer))

    def _bound(self, body: sp.Basic, bindings: Sequence[Any], scope: Scope) -> Deferred[Term]:
        """The body with each symbol given its value, and each value seeing the symbols before."""
        if not bindings:
            return (yield self._term(body, scope))
        (symbol, point), *rest = bindings
        if (index := scope.as_index(point)) is not None:
            inner = scope.meaning(symbol, index)
            check_index(symbol, inner, self._facts(inner))
            return (yield self._bound(body, rest, inner))
        value = yield self._term(point, scope)
        return assumed(symbol, value, (yield self._bound(body, rest, scope.meaning(symbol, value))))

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
        self._require(var.lengths)
        return var

    def _require(self, shape: Shape) -> None:
        self._check_no_wire(shape)
        self._builder.require(size - 1 for size in shape)

    def _check_no_wire(self, sizes: Iterable[Index]) -> None:
        if both := {letter.symbol for size in sizes for letter in size.letters} & {*self._ports}:
            raise SymcatError(
                f"{min(both, key=str)} is both a wire and the length of an array. Sizes are "
                "constants: leave it out of the parameters, inputs and targets."
            )

    def _at(self, expr: sp.Basic, read: Any, scope: Scope) -> Deferred[Term]:
        """An entry, which `read` makes from its indices. Those may be read from the data."""
        indices, conditions = [], []
        for position in expr.args[1:]:
            if (index := scope.as_index(position)) is None:
                term = yield self._term(position, scope)
                while isinstance(term, Given):
                    conditions.append(term.condition)
                    term = term.body
                index = self._picked(term, scope)
            indices.append(scope.index(position) if index is None else index)
        term = yield read(expr, tuple(indices), scope)
        return functools.reduce(lambda body, x: given(x, body), reversed(conditions), term)

    def _picked(self, term: Term, scope: Scope) -> Index | None:
        """A term as an index, if it is made of integers that were read from the data."""
        if (index := as_index(term)) is not None or not term.reads:
            return index if term.reads else None
        shape = tuple(size for _, size in scope.ranges)
        below = range_of(on_axes(term, scope.ranges), self._builder.facts, shape)
        return below and as_index(self._named("t", (), term, scope, below))

    def _extreme(self, expr: Extreme, scope: Scope) -> Deferred[Term]:
        """A maximum is the entry at the argmax."""
        ((letter, size),), body = yield self._array(Array(*expr.args), scope)
        values = self._named("u", [(letter, size)], body, scope)
        var, at = values.reads[0], getattr(values, "indices", ())
        place = reduced(Monoid.ARGMAX, letter, size, entry(var, *at, Index.of(letter)))
        best = self._named("a", (), place, scope, size)
        return best if isinstance(expr, ArgMax) else entry(var, *at, as_index(best) or Index())

    def _of_matrix(self, expr: OfMatrix, scope: Scope) -> Deferred[Term]:
        ranges, body = yield self._array(expr.args[0], scope)
        if len(shape := tuple(size for _, size in ranges)) != 2 or shape[0] != shape[1]:
            raise SymcatError(f"{expr!s:.60} needs a square matrix, not the shape {shape}.")
        indices = tuple(scope.index(index) for index in expr.args[1:])
        function: Any = "det" if isinstance(expr, Det) else "inverse"
        term = Matrix(function, self._named("A", ranges, body, scope), indices)
        return self._in_range(term, indices, shape[: len(indices)], expr, scope)

    def _named_entry(self, expr: NamedEntry, indices: Shape, scope: Scope) -> Deferred[Term]:
        """An entry of an array's own equation, unless that would mean more than its formula."""
        whole = expr.args[0]
        if any(scope.meanings.get(x) is not self._scalars.get(x) for x in whole.free_symbols):
            return (yield self._formula(expr, indices, scope))  # it varies with what is around it
        # A name must not add the domains of entries that are never read.
        var = yield self._own_equation(whole)
        if var and (scope.covers(indices, var.shape) or not self._partial[var]):
            return self._in_range(entry(var, *indices), indices, var.shape, expr, scope)
        key = whole, indices, scope.facts, scope.ranges, scope.branches
        if key not in self._entries:
            self._entries[key] = yield self._formula(expr, indices, scope)
        return self._entries[key]

    def _own_equation(self, whole: Array) -> Deferred[Var | None]:
        """A named array as a variable, unless it may be empty or has entries that are refused."""
        try:
            least = (read_size(length) - 1 for length in whole.shape)
            if not (whole.name and all(map(self._builder.facts.entails, least))):
                return None
            var = yield self._whole(whole, whole.name)
        except SymcatError:
            return None  # reading an entry's formula raises it again if it concerns that entry
        if var not in self._partial:
            bodies = self._builder.build((), [var]).definitions.values()
            self._partial[var] = any(map(is_partial, subterms(*bodies)))
        return var

    def _formula(self, expr: NamedEntry, indices: Sequence[Index], scope: Scope) -> Deferred[Term]:
        whole, inner, shape = expr.args[0], scope, []
        for (symbol, first, _), length, at in zip(whole.limits, whole.shape, indices, strict=True):
            shape.append(inner.size(length))
            inner = inner.meaning(symbol, inner.index(first) + at)
            inner = replace(inner, facts=inner.facts.ranging(at, shape[-1]))
            check_index(symbol, inner, self._facts(inner))
        term = yield self._term(whole.function, inner)
        term = self._in_range(term, indices, tuple(shape), expr, scope)
        return self._named(whole.name, (), term, scope) if whole.name else term

    def _listed_entry(self, expr: sp.Expr, scope: Scope) -> Deferred[Term]:
        """An entry of an explicit matrix or array, at indices that are not all numbers."""
        whole, *at = expr.args
        if len(at) != len(whole.shape):
            raise SymcatError(f"An array of shape {whole.shape} takes {len(whole.shape)} indices.")
        indices, terms = [scope.index(i) for i in at], []
        shape = tuple(map(read_size, whole.shape))
        if numbers := explicit(whole, self._builder):
            var = self._builder.define("c", shape, numbers)
            return self._in_range(entry(var, *indices), indices, shape, expr, scope)
        for position in itertools.product(*map(range, whole.shape)):
            inner, place = scope, [Index.of(k) for k in position]
            for index, k in zip(indices, place, strict=True):
                inner = inner.branch(vanishes(index - k), True)
            terms.append(delta(indices, place, (yield self._term(whole[position], inner))))
        return self._in_range(add(*terms), indices, shape, expr, scope)

    def _entry(self, expr: sp.Indexed, indices: Shape, scope: Scope) -> Deferred[Term]:
        yield from ()
        var = self._variable(expr.base, len(expr.indices))
        if len(expr.indices) != len(var.shape):
            raise SymcatError(f"{expr} needs {len(var.shape)} indices: its shape is {var.shape}.")
        return self._in_range(_value(var, *indices), indices, var.shape, expr, scope)

    def _in_range(
        self, term: Term, indices: Sequence[Index], shape: Shape, expr: sp.Basic, scope: Scope
    ) -> Term:
        facts = self._facts(scope)
        for index, size, margin in unproved_bounds(indices, shape, facts):
            limits = [letter for row in facts.known for letter in row.letters]
            free = [*index.letters, *(letter for letter in limits if letter.least != 1)]
            if not (self._free_indices and any(letter.kind == "given" for letter in free)):
                raise out_of_range(expr, index, size, scope)
            term = given(nonnegative(margin), term)
        return term

    def _sum(self, expr: sp.Sum | sp.Product, scope: Scope) -> Deferred[Term]:
        opened, monoid = [], Monoid.SUM if isinstance(expr, sp.Sum) else Monoid.PRODUCT
        for limit in reversed(expr.limits):
            scope, guards = within_limit(limit, scope)
            letter, size = scope.ranges[-1]
            opened.append((letter, size, guards))
            if size.is_constant and size.constant <= 0:
                return UNITS[monoid]
            check_index(limit[0], scope, self._facts(scope))
        term = yield self._term(expr.function, scope)
        for letter, size, guards in reversed(opened):
            for guard in reversed(guards):
                term = select(guard, term, UNITS[monoid])
            term = reduced(monoid, letter, size, term)
        return term

    def _cases(self, cases: Sequence[Any], scope: Scope) -> Deferred[Term]:
        if not cases:
            return UNDEFINED
        (value, condition), *rest = cases
        then = functools.partial(self._level, value)
        otherwise = functools.partial(self._cases, rest)
        if isinstance(condition, sp.And | sp.Or) and len(rest) > 1:
            # Several paths lead to the remaining cases. Read once for each, they would double.
            flag = yield self._branch(condition, _giving(ONE), _giving(ZERO), scope)
            taken = Compare(">", flag, ONE / 2)
            otherwise = _giving((yield otherwise(scope.branch(taken, False))))
        return (yield self._branch(condition, then, otherwise, scope))

    def _branch(self, condition: Any, then: Any, otherwise: Any, scope: Scope) -> Deferred[Term]:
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
            operands = [count(gap), ZERO]
        else:
            operands = yield each(self._level(side, scope) for side in (lhs, rhs))
        test, is_negation = in_integers(Compare(relation, *operands))
        if is_negation:
            then, otherwise = otherwise, then
        return (yield self._selected(test, then, otherwise, scope))

    def _selected(self, test: Term, then: Any, otherwise: Any, scope: Scope) -> Deferred[Term]:
        if isinstance(test, Test) and (truth := decided(test, scope.facts)) is not None:
            return (yield (then if truth else otherwise)(scope))
        yes = yield then(scope.branch(test, True))
        no = yield otherwise(scope.branch(test, False))
        term = chosen(test, yes, no)
        return self._named("u", (), term, scope) if term.weight > HEAVIEST else term

    def _call(self, expr: sp.Basic, scope: Scope) -> Deferred[Term]:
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
        flat = [scope.index(index) for index in call.args[arity:]]
        if len(flat) != sum(map(len, shapes)):
            raise SymcatError(f"{call} has the wrong number of indices for {function.name}.")
        remaining = iter(flat)
        at, *others = (tuple(itertools.islice(remaining, len(shape))) for shape in shapes)
        term = Call(function, tuple(arguments), at, tuple(zip(order, others, strict=True)))
        return self._in_range(term, flat, sum(shapes, ()), call, scope)


def _value(var: Var, *at: Index) -> Term:
    """An entry. One of integers is an index, so that comparing it is exact."""
    return entry(var, *at) if var.below is None else count(var.pick(*at))


def _giving(term: Term) -> Any:
    """A branch that has already been read."""

    def branch(scope: Scope) -> Deferred[Term]:
        yield from ()
        return term

    return branch
