"""A refutation as an inequality of rationals, which Lean's kernel computes from the definitions."""

import itertools
import math
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import TypeAlias

import sympy as sp

from symcat.ir.budget import Budget, Exhausted
from symcat.ir.index import Index
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.program import Program, Scan
from symcat.ir.terms import ZERO, Apply, Entry, Power, Term, subterms
from symcat.ir.variables import Opaque, Var
from symcat.prover.lean.hypotheses import Hypotheses
from symcat.prover.lean.names import declared
from symcat.prover.lean.notation import Translation
from symcat.prover.lean.syntax import ROOT, Unsupported, is_defined
from symcat.prover.refute.counterexample import Counterexample
from symcat.prover.refute.witness import Witnesses
from symcat.prover.trusted import scope
from symcat.prover.trusted.exact import numbers
from symcat.prover.trusted.exact.evaluation import At, Evaluation, Point, Valuation
from symcat.prover.trusted.exact.numbers import NoValue, Value
from symcat.prover.trusted.exact.standins import entries
from symcat.prover.trusted.problem import Condition

_WORK = 20_000  # Lean's kernel computes a shared value each time that it is read
_MOST_ENTRIES = 400
_ELSEWHERE = (
    "/-- Lean can compute nothing from this, so only the values that the witness lists matter. -/\n"
    "opaque elsewhere : Nat → Rat → Rat"
)
Tables: TypeAlias = dict[str, dict[Value, Fraction]]


class _Computation(Evaluation):
    """Evaluates as Lean's kernel will, and notes the values of functions without definitions."""

    def __init__(self, program: Program, point: Point) -> None:
        super().__init__(program, point, Budget(_WORK))
        self.tables: Tables = defaultdict(dict)

    def entry(self, var: Var, at: At) -> Value:
        self.values.clear()
        return super().entry(var, at)

    def term(self, term: Term, letters: Valuation) -> Value:
        if isinstance(term, Apply) and (meaning := PRIMITIVES[term.function].meaning):
            return self.term(meaning(*term.arguments), letters)
        if isinstance(term, Power) and term.exponent.denominator > 1:
            base, degree = self.term(term.base, letters), term.exponent.denominator
            self._note(f"{ROOT}{degree}", base, numbers.power(base, Fraction(1, degree)))
        value = super().term(term, letters)
        if isinstance(term, Apply) and term.function != "ipow":
            self._note(term.function, self.term((*term.arguments, ZERO)[0], letters), value)
        return value

    def _note(self, function: str, argument: Value, value: Value) -> None:
        if not isinstance(value, Fraction):
            raise Unsupported(f"the witness is not rational: it needs a value of {function}")
        self.tables[function][argument] = value


def with_others(found: Counterexample, domain: Sequence[Condition]) -> Iterator[Counterexample]:
    """A counterexample, and then others that Lean may be able to compute if it cannot that one."""
    yield found
    if found.undefined:
        return
    witnesses = Witnesses(found.problem, domain, Budget(10 * _WORK), strict=False)
    for witness in witnesses.sparse(found._witness):
        yield Counterexample(found.problem, witness)
    witnesses = Witnesses(found.problem, domain, Budget(10 * _WORK), strict=False)
    for point in _blanked(found):
        if other := witnesses.difference(point, [found.goal]):
            yield Counterexample(found.problem, other)


def _blanked(found: Counterexample) -> Iterator[Point]:
    """Points at which one input is 0 throughout, and each size under a root is 1."""
    problem, point = found.problem, found._witness.point
    nodes = subterms(*problem.program.definitions.values())
    roots = (x.base for x in nodes if isinstance(x, Power) and x.exponent.denominator > 1)
    sizes = {x: 1 for base in roots if not base.reads for x in base.letters if x in point.sizes}

    def draw(blank: Var, var: Var, at: At) -> Fraction:
        value = Fraction(zlib.crc32(repr((var.name, at)).encode()) % 5 + 1) * (var != blank)
        return value if problem.admits(var, value) else point.entry(var, at)

    for blank in problem.ports:
        yield Point({**point.sizes, **sizes}, point.functions, partial(draw, blank))


class Refutation:
    def __init__(
        self, found: Counterexample, notation: Translation, hypotheses: Hypotheses
    ) -> None:
        self._found, self._write, self._hypotheses = found, notation, hypotheses
        self._program, self._point = found.problem.program, (point := found._witness.point)
        if point.classes:  # Lean computes each entry, and not one for each class
            self._point = replace(point, classes=None, entries={}, draw=point.entry)
        self._evaluation = Evaluation(self._program, self._point, Budget(50 * _WORK))

    def declarations(self, fields: set[str]) -> list[str]:
        """The witness, which has these fields, and the theorem about it."""
        found, write = self._found, self._write
        tables, failed = self._tables()
        at = tuple(map(Index.of, found.index))
        lhs, rhs = (
            _at_witness(write.text(Entry(var, at)).source)
            for var in (found.goal.lhs, found.goal.rhs)
        )
        proofs = ", ".join(["by decide +kernel"] * len(self._hypotheses.stated))
        settings = "".join(
            f"\n  {declared(name)} := {value}" for name, value in self._fields(fields, tables)
        )
        if failed:
            summary = "The left side is defined at the witness, and the right side is not"
            condition = _at_witness(self._hypotheses.written(failed))
            condition = condition.replace(" : K)", " : Rat)")
            claim = f"¬({condition})"
        else:
            summary = f"Both sides are defined at the witness, and they differ in {found.component}"
            claim = f"{lhs} = {found.lhs} ∧\n    {rhs} = {found.rhs} ∧\n    {lhs} ≠ {rhs}"
        return [
            *([_ELSEWHERE] if "elsewhere " in settings else []),
            "/-- The counterexample. -/\n"
            + (
                f"def witness : Setting Rat where{settings}"
                if settings
                else "def witness : Setting Rat := {}"
            ),
            f"/-- {summary}. -/\ntheorem sides_differ :\n    Hypotheses witness ∧\n    {claim} :=\n"
            f"  ⟨⟨{proofs}⟩, by decide +kernel⟩",
        ]

    def _tables(self) -> tuple[Tables, Condition | None]:
        """The values of functions that Lean will need, if it can compute the theorem at all, and
        the condition that leaves the right side undefined, if it is."""
        program, found = self._program, self._found
        scans = [step for step in program.steps if isinstance(step, Scan)]
        if any(isinstance(inner, Scan) for scan in scans for inner in scan.body):
            raise Unsupported("Lean's kernel cannot compute a recurrence within a recurrence")
        point = replace(self._point, uniform=False, draw=self._entry)
        evaluation = _Computation(program, point)
        try:
            for var in () if found.undefined else (found.goal.lhs, found.goal.rhs):
                evaluation.entry(var, found.index)
            if scope.failing(self._hypotheses.stated, evaluation):
                raise Unsupported("a condition fails at the witness, which does not need it")
            failed = scope.failing(self._hypotheses.withheld, evaluation)
        except (Exhausted, RecursionError, NoValue):
            raise Unsupported("the witness is too large for Lean's kernel to compute") from None
        if found.undefined and not failed:
            raise Unsupported("no condition says why the right side is undefined at the witness")
        return evaluation.tables, failed

    def _entry(self, var: Var, at: At) -> Fraction:
        value = self._evaluation.entry(var, at)
        if not isinstance(value, Fraction):
            raise Unsupported("the witness is not rational")
        return value

    def _fields(self, used: set[str], tables: Tables) -> Iterator[tuple[str, str]]:
        write = self._write
        for size, name in write.sizes.items():
            yield name, str(self._point.sizes[size])
        for var, name in write.inputs.items():
            yield name, self._array(var)
        for (function, positions), name in write.derivatives.items():
            if name in used:
                yield name, self._stand_in(function, positions)
        for number, (primitive, name) in enumerate(write.primitives.items()):
            if name in used and not is_defined(primitive):
                cases = "".join(f"if x = {x} then {y} else " for x, y in tables[primitive].items())
                unknown = f"elsewhere {number}"
                yield name, f"{unknown} 0" if primitive == "pi" else f"fun x => {cases}{unknown} x"

    def _array(self, var: Var) -> str:
        sizes = self._evaluation.shape(var.shape)
        if self._point.uniform or math.prod(sizes) <= _MOST_ENTRIES:
            places = list(entries([min(n, 1) for n in sizes] if self._point.uniform else sizes))
        else:
            places = [at for known, at in self._evaluation.values if known == var]
        usual = str(self._entry(var, (0,) * len(sizes)))
        return _table(len(sizes), {at: str(self._entry(var, at)) for at in places}, usual)

    def _stand_in(self, function: Opaque, positions: Sequence[int]) -> str:
        """The polynomial that stands for a function, or for one of its partial derivatives."""
        places = [
            (k, at)
            for k, shape in enumerate(function.arguments)
            for at in entries(self._evaluation.shape(shape))
        ]
        shapes = [function.shape, *(function.arguments[k] for k in positions)]
        sizes = [self._evaluation.shape(shape) for shape in shapes]
        if len(places) * math.prod(map(math.prod, sizes)) > 10 * _MOST_ENTRIES:
            raise Unsupported(f"the stand-in for {function.name} is too large to write out")
        symbols = {place: sp.Symbol(f"u{number}") for number, place in enumerate(places)}
        names = {symbol: " ".join([f"x{k}", *map(str, at)]) for (k, at), symbol in symbols.items()}
        formulas = {}
        for at, *partials in itertools.product(*map(entries, sizes)):
            formula = sp.S(self._point.functions.formula(function, at, symbols))
            for place in zip(positions, partials, strict=True):
                formula = formula.diff(symbols[place])
            formulas[sum(partials, at)] = _polynomial(formula, names)
        arguments = [f"x{k}" for k in range(len(function.arguments))]
        return _table(sum(map(len, shapes)), formulas, "0", arguments)


def _at_witness(text: str) -> str:
    """Lean source about the setting `s`, made about the witness."""
    return re.sub(r"(?<![\w.])s\b", "witness", text)


def _table(rank: int, values: dict[At, str], usual: str, arguments: Sequence[str] = ()) -> str:
    """A function of some indices, by cases."""
    binders = " ".join([*(f"i{k}" for k in range(rank)), *arguments])
    cases = [
        f"\n    if {' ∧ '.join(f'i{k} = {i}' for k, i in enumerate(at))} then {value} else"
        for at, value in values.items()
        if at and value != usual
    ]
    body = "".join(cases) + " " + values.get((), usual)
    return f"fun {binders} =>{body}" if binders else body.strip()


def _polynomial(formula: sp.Expr, names: dict[sp.Symbol, str]) -> str:
    if formula.is_Add or formula.is_Mul:
        parts = (_polynomial(part, names) for part in formula.args)
        return f"({(' + ' if formula.is_Add else ' * ').join(parts)})"
    if formula.is_Pow and formula.exp.is_Integer and formula.exp > 0:
        return f"{_polynomial(formula.base, names)} ^ {formula.exp}"
    if formula.is_Rational:
        return f"({formula} : Rat)"
    if formula not in names:
        raise Unsupported("a function's stand-in is not a polynomial")
    return names[formula]
