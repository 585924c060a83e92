"""A refutation's witness, in the user's own symbols."""

import itertools
import math
import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symcat.errors import SymcatError
from symcat.frontend.sympy.arrays import array
from symcat.frontend.sympy.nodes import Cases
from symcat.frontend.sympy.reader import Reader
from symcat.frontend.sympy.symbols import UNBOUNDED, function_of
from symcat.ir.budget import Budget, Exhausted
from symcat.ir.builder import Builder
from symcat.ir.index import Index
from symcat.ir.terms import Entry, Test, subterms
from symcat.ir.variables import Opaque, Var
from symcat.prover.refute.witness import Witness
from symcat.prover.trusted.exact import numbers
from symcat.prover.trusted.exact.classes import ALONE
from symcat.prover.trusted.exact.evaluation import At, Evaluation
from symcat.prover.trusted.exact.standins import entries
from symcat.prover.trusted.problem import Goal, Problem

_MOST_LISTED = 2_000
_WORK = 20_000_000


@dataclass(frozen=True, eq=False)
class Counterexample:
    """A point where both sides are defined, and give `component` the values `lhs` and `rhs`.

    Under `strict`, the right side may be undefined there instead, and `rhs` is then NaN. For
    PyTorch code, `script` has a few lines that show the difference.

    >>> import sympy as sp
    >>> from symcat import verify
    >>> x = sp.Symbol("x")
    >>> witness = verify(sp.sqrt(x**2), x).counterexample
    >>> witness.point, witness.lhs, witness.rhs, witness.evaluate(x + 3)
    ({x: -1}, 1, -1, 2)
    """

    problem: Problem = field(repr=False)
    _witness: Witness = field(repr=False)
    script: str = ""

    @property
    def goal(self) -> Goal:
        return self._witness.goal

    @property
    def index(self) -> At:
        """The entry of the component that differs; () for a scalar."""
        return self._witness.at

    @property
    def undefined(self) -> bool:
        """Whether the right side has no value here, which refutes only under `strict`."""
        return self._witness.undefined

    @property
    def uniform(self) -> bool:
        """Whether each array has one value throughout, which `values` gives at its first entry."""
        return self._witness.point.uniform

    @property
    def _alike(self) -> bool:
        """Whether `values` gives only one of each set of entries that are interchangeable."""
        return self._witness.point.classes is not None

    @property
    def component(self) -> str:
        """What differs. "U[0][1, 0]" is entry (1, 0) of the first parameter's update."""
        alone = self.goal.component == "value" and len(self.problem.goals) == 1
        name = self.goal.component + ("" if alone else f"[{self.goal.position}]")
        return name + (str(list(self.index)) if self.index else "")

    @cached_property
    def values(self) -> dict[Var, dict[At, sp.Expr]]:
        """The entries of each variable that the differing component needs, in program order."""
        program = self.problem.program
        evaluation = Evaluation(program, self._witness.point, Budget(_WORK))
        found: dict[Var, dict[At, sp.Expr]] = {self.goal.rhs: {self.index: sp.nan}}
        sides = [self.goal.lhs] if self.undefined else [self.goal.lhs, self.goal.rhs]
        try:
            for var in sides:
                evaluation.entry(var, self.index)
        except RecursionError:
            evaluation.prepare(tolerant=True)
        for var in sides:
            found[var] = {self.index: numbers.to_sympy(evaluation.entry(var, self.index))}
        with suppress(numbers.NoValue, RecursionError):
            evaluation.entry(self.goal.rhs, self.index)  # as far as it goes
        for (var, at), value in list(evaluation.values.items())[: 10 * _MOST_LISTED]:
            found.setdefault(var, {})[at] = numbers.to_sympy(value)
        order = (*self.problem.ports, *program.definitions)
        return {var: dict(sorted(found[var].items())) for var in order if var in found}

    @property
    def lhs(self) -> sp.Expr:
        """Its value on the left side."""
        return self.values[self.goal.lhs][self.index]

    @property
    def rhs(self) -> sp.Expr:
        """Its value on the right side."""
        return self.values[self.goal.rhs][self.index]

    @cached_property
    def point(self) -> dict[sp.Basic, sp.Expr]:
        """Values of the sizes, symbols and array entries. A huge array is given as one formula if
        it has few values, and otherwise by those entries that the component needs."""
        # Where only the right side names a port, its value stands under both sides' symbols.
        return self._settings(self.problem.users_symbol) | self._settings(
            self.problem.writer.symbol
        )

    @property
    def arrays(self) -> dict[str, Any]:
        """The point as NumPy arrays by name, to run your own code on. A mask holds truths."""
        program, point = self.problem.program, self._witness.point
        evaluation, found = Evaluation(program, point, Budget(_WORK)), {}
        labels = {
            pick.var
            for x in subterms(*program.definitions.values())
            if isinstance(x, Entry)
            or (isinstance(x, Test) and sum(bool(m) for m, _ in x.index.terms) > 1)
            for pick in x.picks
        }
        for var in self.problem.ports:
            shape = evaluation.shape(var.shape)
            if UNBOUNDED in var.shape:
                read = [(0,) * len(shape), *self.values.get(var, ())]
                shape = tuple(max(own) + 1 for own in zip(*read, strict=True))
            is_mask = var.below == Index.of(2) and var not in labels
            dtype = float if var.below is None else bool if is_mask else int
            places = [(0,) * len(shape)] if point.uniform else entries(shape)
            values = np.array([float(point.entry(var, at)) for at in places]).astype(dtype)
            is_unique = sum(other.name == var.name for other in self.problem.ports) == 1
            name = var.name if is_unique and var.symbol else self.problem.users_symbol(var).name
            found[name] = np.resize(values, shape)
        return found

    def _settings(self, named: Callable[[Var], sp.Basic]) -> dict[sp.Basic, sp.Expr]:
        program, point = self.problem.program, self._witness.point
        evaluation = Evaluation(program, point, Budget(_WORK))
        values = {letter.symbol: sp.Integer(size) for letter, size in point.sizes.items()}
        for var in self.problem.ports:
            symbol, shape = named(var), evaluation.shape(var.shape)
            listed = math.prod(shape) <= _MOST_LISTED
            if (point.uniform or point.classes) and not listed and UNBOUNDED not in var.shape:
                limits = [(sp.Dummy("i", integer=True), 0, n - 1) for n in shape]
                values[symbol] = array(_formula(evaluation, var, [x for x, *_ in limits]), *limits)
                continue
            for at in entries(shape) if listed else self.values.get(var, ()):
                values[symbol[at] if at else symbol] = numbers.to_sympy(evaluation.entry(var, at))
        return values

    @cached_property
    def functions(self) -> dict[Any, sp.Basic]:
        """A stand-in for each opaque function: a Lambda, or for one of arrays, its entries."""
        used = self.problem.program.functions
        losses = [function.inverts for function in used if function.inverts]
        return {function_of(f): self._stand_in(f) for f in dict.fromkeys((*losses, *used))}

    def _stand_in(self, function: Opaque) -> sp.Basic:
        point, arguments = self._witness.point, {}

        def sized(shape: tuple[Index, ...]) -> At:
            return tuple(size.evaluate(point.sizes) for size in shape)

        letters = "uvw" if len(function.arguments) <= 3 else ""
        for position, shape in enumerate(function.arguments):
            name = letters[position] if letters else f"u{position + 1}"
            for at in entries(sized(shape)):
                arguments[position, at] = sp.IndexedBase(name)[at] if at else sp.Symbol(name)
        results = [
            point.functions.formula(function, at, arguments)
            for at in entries(sized(function.shape))
        ]
        if function.shape:
            return sp.ImmutableDenseNDimArray(results, sized(function.shape))
        return (
            sp.S(results[0])
            if any(function.arguments)
            else sp.Lambda(tuple(arguments.values()), results[0])
        )

    def evaluate(self, expr: Any) -> Any:
        """The exact value of an expression or array in the sides' symbols, at this point."""
        program, point = self.problem.program, self._witness.point
        known = self.problem.ports
        ports = {self.problem.writer.symbol(var): var for var in known}
        names = {symbol.name for symbol in ports}
        ports |= {symbol: var for symbol, var in self.problem.synonyms if symbol.name not in names}
        builder = Builder()
        builder.require(program.premises)
        builder.require(
            side * (Index.of(x) - size) for x, size in point.sizes.items() for side in (1, -1)
        )
        result = Reader(builder, ports, free_indices=True).define(expr, "value")
        read = builder.build(program.inputs, [result])
        strangers = [var.name for var in read.constants if var not in known]
        strangers += [size.name for size in read.sizes if size not in point.sizes]
        if strangers:
            raise SymcatError(f"The witness has no value for {strangers[0]}: neither side has it.")
        evaluation = Evaluation(read, point, Budget(_WORK))
        try:
            shape = evaluation.shape(result.shape)
            values = [numbers.to_sympy(evaluation.entry(result, at)) for at in entries(shape)]
        except (numbers.NoValue, Exhausted, RecursionError):
            raise SymcatError(f"{expr!s:.60} is undefined at the witness, or too large.") from None
        return sp.ImmutableDenseNDimArray(values, shape) if shape else values[0]

    def __getstate__(self) -> dict[str, Any]:
        return {"problem": self.problem, "_witness": self._witness, "script": self.script}

    @property
    def _subject(self) -> str:
        """What differs, in the names of the ports."""
        goal, at = self.goal, str(list(self.index)) if self.index else ""
        kinds = {"U": ("parameter", "state"), "r": ("input",)}.get(goal.component)
        if kinds:
            port = [var for var in self.problem.ports if var.port in kinds][goal.position]
            noun = "the update of" if goal.component == "U" else "the request for"
            return f"{noun} {self.problem.users_symbol(port)}{at}"
        if goal.component == "value":
            return self.component
        if goal.lhs.label == "adjoint" and goal.lhs.about in self.problem.ports and goal.lhs.about:
            return f"the gradient in {self.problem.users_symbol(goal.lhs.about)}{at}"
        several = sum(other.component == "I" for other in self.problem.goals) > 1
        whole = f"output {goal.position + 1}" if several else "the output"
        return f"entry {at} of {whole}" if at else whole

    def __repr__(self) -> str:
        values = self._settings(self.problem.users_symbol) | self.functions
        settings = [f"{name} = {_briefly(value)}" for name, value in values.items()]
        shown = ", ".join(settings[:24]) + (", ..." if len(settings) > 24 else "")
        where = f"at {shown}: " if settings else ""
        # Enough digits to tell the sides apart.
        enough = (n for n in range(6, 60) if str(sp.N(self.lhs, n)) != str(sp.N(self.rhs, n)))
        digits = next(enough, 60)
        lhs = _with_decimal(self.lhs, digits)
        rhs = "undefined" if self.undefined else _with_decimal(self.rhs, digits)
        script = self.script and f". To see it:\n{textwrap.indent(self.script, '    ')}"
        return f"{where}{self._subject} is {lhs} on the left and {rhs} on the right{script}"


def _formula(evaluation: Evaluation, var: Var, indices: Sequence[sp.Symbol]) -> sp.Expr:
    """The entries of an array at a uniform point, or at one with classes."""
    classes, shape = evaluation.point.classes, evaluation.shape(var.shape)
    if not classes:
        return numbers.to_sympy(evaluation.entry(var, (0,) * len(shape)))
    cases = []
    for at in sorted(classes.positions(shape), key=lambda at: len({*at})):
        pairs = list(zip(indices, at, strict=True))
        ends = [(i, classes.start(k), min(x for x in classes if x > k)) for i, k in pairs]
        tests = [sp.Eq(i, a) if b == a + 1 else (a <= i) & (i < b) for i, a, b in ends]
        tests += [
            sp.Eq(i, j) for (i, a), (j, b) in itertools.combinations(pairs, 2) if a == b >= ALONE
        ]
        cases.append((numbers.to_sympy(evaluation.entry(var, at)), sp.And(*tests)))
    return sp.Piecewise(*cases[:-1], (cases[-1][0], True), evaluate=False)


def _with_decimal(value: sp.Expr, digits: int) -> str:
    is_plain = value.is_Integer or value.is_Float or (value.is_Rational and len(str(value)) <= 7)
    rounded = sp.N(value, digits)
    # SymPy gives no digits, and so no order, for a value that cancels to 0.
    decimal = sp.sstr(rounded, full_prec=False) if rounded.is_comparable else "0"
    return str(value) if is_plain else f"{value} (about {decimal})"


def _briefly(value: sp.Basic) -> str:
    return "(see counterexample.arrays)" if value.has(sp.Piecewise, Cases) else str(value)
