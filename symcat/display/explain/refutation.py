"""A witness worked through on both sides, one entry at a time, for a reader with a pencil."""

import graphlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache
from typing import Any

import sympy as sp

from symcat.display.document.blocks import (
    Block,
    Code,
    Limits,
    Line,
    Paragraph,
    Section,
    Text,
    listed,
)
from symcat.display.explain import comparison, listing
from symcat.display.explain.comparison import Comparison
from symcat.display.explain.conventions import conventions
from symcat.display.math import arithmetic, signatures
from symcat.display.math.formula import (
    DOT,
    EQUALS,
    NEGATIVE,
    Formula,
    Glyph,
    applied,
    fenced,
    joined,
    numeral,
    raised,
    related,
    width,
)
from symcat.display.math.notation import Place
from symcat.display.math.printer import Printer
from symcat.display.math.spelling import label
from symcat.frontend.sympy.symbols import function_of
from symcat.ir.budget import Exhausted
from symcat.ir.index import Index, Letter, at_axes
from symcat.ir.program import Equation, Program, upstream
from symcat.ir.terms import Entry, Slice, Term, add, entry, is_sum, rewrite, substitute
from symcat.ir.variables import Var
from symcat.prover.refute.counterexample import Counterexample
from symcat.prover.trusted.exact.evaluation import At
from symcat.prover.trusted.exact.numbers import NoValue
from symcat.prover.trusted.law import Law

WRITTEN_OUT = 6  # the longest sum, or array, whose members are listed
WIDEST = 110  # ems, of the longest formula worth following by hand
ABOUT = Glyph("relation", "≈")


def restated(
    law: Law, witness: Counterexample, program: Program
) -> tuple[Comparison, Counterexample]:
    """Formulas for the failed goal, whose sides are the program's outputs, and the witness for
    those formulas. They are tidied only if they then have the values that refuted the law."""

    def of(program: Program) -> Counterexample:
        lhs, rhs = program.outputs
        goal = replace(witness.goal, lhs=lhs, rhs=rhs)
        left = frozenset(upstream(program.steps, [lhs]))
        problem = replace(witness.problem, program=program, left=left)
        return replace(witness, problem=problem, _witness=replace(witness._witness, goal=goal))

    if comparison.is_tidiable(program):
        own = comparison.tidy(law, program, {})
        steps = tuple(Equation(*pair) for pair in own.definitions.items())
        worked = of(replace(program, steps=steps))
        with suppress(NoValue, Exhausted):
            if _is_close(worked.lhs, witness.lhs) and _is_close(worked.rhs, witness.rhs):
                return own, worked
    return comparison.literal(program), of(program)


def _is_close(a: sp.Expr, b: sp.Expr) -> bool:
    if sp.nan in (a, b):
        return a is b
    a, b = _rounded(a, 30), _rounded(b, 30)
    return bool(abs(a - b) <= 1e-20 * (1 + abs(b)))


def _rounded(value: sp.Expr, digits: int) -> sp.Expr:
    """0 for a value that cancels so far that its digits change with the precision."""

    @cache
    def at(x: sp.Expr, n: int) -> sp.Expr:
        """From the inside out. SymPy's own way takes time exponential in the depth."""
        if isinstance(x, sp.Add | sp.Mul | sp.Pow | sp.Function):
            x = x.func(*(at(argument, n) for argument in x.args))
        return x if x.is_Rational else sp.N(x, n)

    rough, fine = at(value, digits + 100), at(value, digits + 200)
    is_noise = rough.is_Number and fine.is_Float and abs(rough - fine) > abs(fine) / 10**digits
    return sp.S.Zero if is_noise else sp.N(fine, digits)


def refutation(
    witness: Counterexample,
    printer: Printer,
    limits: Limits,
    original: Counterexample | None = None,
    openings: Sequence[str] = (),
) -> list[Block]:
    """The witness in a sentence, and then each side's working.

    A witness that is `restated` comes with its `original`, and with `openings` for the workings of
    its sides, which go by their own names.
    """
    notation = printer.notation
    working = _Working(witness, original or witness, printer)
    blocks: list[Block] = []
    usual = ("On the left:", "On the right, marked with a tilde:")
    for left, opening in zip((True, False), openings or usual, strict=True):
        lines = limits.equations(working.entries(left), lambda item: working.line(*item))
        blocks += [Paragraph([opening]), *lines] if lines else []
    needed = [var for var in witness.values if var in notation.definitions]
    legend = listing.glossary(notation, needed, deltas=True) + conventions(notation, needed)
    worked = Section(["The witness, worked through"], blocks + legend, folded=True, kind="witness")
    script: list[Block] = [Paragraph([Code(line)]) for line in witness.script.splitlines()]
    script = [Section(["To see it in PyTorch"], script, kind="witness")] if script else []
    return working.summary(limits, named=bool(openings)) + script + [worked] * bool(blocks)


class _Entries(Printer):
    """Prints entries with the subscripts that another printer gives their arrays."""

    def __init__(
        self, model: Printer, value: Callable[[Entry | Slice], Formula | None] | None = None
    ) -> None:
        super().__init__(model.notation, value=value)
        self._model = model

    def place(self, var: Var, indices: Sequence[Formula]) -> Place:
        return self._model.place(var, indices)


class _Working:
    def __init__(self, witness: Counterexample, original: Counterexample, printer: Printer) -> None:
        self._witness, self._original, self._notation = witness, original, printer.notation
        self._program, self._values = original.problem.program, dict(witness.values)
        for var in original.problem.ports:  # tidy formulas may need fewer entries than the code
            known = original.values.get(var, {}) | witness.values.get(var, {})
            self._values[var] = dict(sorted(known.items()))
        self._sizes: dict[Letter, Index] = {
            letter: Index.of(int(original.point[letter.symbol])) for letter in self._program.sizes
        }
        sides = (witness.lhs, witness.rhs)
        enough = (n for n in range(5, 40) if len({str(_rounded(x, n - 1)) for x in sides}) == 2)
        self._digits = next(enough, 40)
        self._named, self._valued = _Entries(printer), _Entries(printer, self._value)

    def _number(self, value: sp.Expr) -> Formula:
        if value is sp.nan:
            return (Glyph("word", "undefined"),)
        if value.is_Rational:
            return arithmetic.number(Fraction(int(value.p), int(value.q)))
        rounded = _rounded(value, self._digits)
        digits, _, exponent = str(abs(rounded)).partition("e")
        row = (*[NEGATIVE] * bool(rounded < 0), *numeral(digits))
        power = arithmetic.number(Fraction(int(exponent or 0)))
        return (*row, DOT, *raised(numeral(10), power)) if exponent else row

    def _equals(self, value: sp.Expr) -> Formula:
        """A value after its relation. An irrational one is rounded, after its short exact form."""
        if value.is_Rational or value is sp.nan:
            return (EQUALS, *self._number(value))
        short = not value.has(sp.Float) and sp.count_ops(value) <= 6
        exact = listing.expression(value) if short else ()
        return (
            *((EQUALS, *exact) if exact and isinstance(exact, tuple) else ()),
            ABOUT,
            *self._number(value),
        )

    def _value(self, term: Entry | Slice) -> Formula | None:
        known = self._values.get(term.var, {})
        if self._witness.uniform and len(known) == 1 and isinstance(term, Entry):
            return self._number(*known.values())
        if not all(index.is_constant for index in term.indices):
            return None
        at = tuple(map(int, term.indices))
        if isinstance(term, Entry):
            return self._number(known[at]) if at in known else None
        size, *others = (n.substitute(self._sizes).constant for n in term.var.shape[len(at) :])
        row = [known.get((*at, k)) for k in range(size)] if size <= WRITTEN_OUT else [None]
        return None if others or None in row else fenced(joined(map(self._number, row)))

    def _symbol(self, var: Var, at: At) -> Formula:
        return self._notation.symbol(var, self._named.place(var, [*map(numeral, at)]))

    def summary(self, limits: Limits, *, named: bool) -> list[Block]:
        witness, goal = self._witness, self._witness.goal
        settings: list[Formula | Code] = [
            related(self._notation.name(letter), "=", numeral(int(size)))
            for letter, size in self._sizes.items()
        ]
        given = [
            (var, at, value)
            for var in (*self._program.inputs, *self._program.constants)
            for at, value in self._values.get(var, {}).items()
        ]
        first, hidden, last = limits.kept(given, 2 * limits.lines)
        settings += [(*self._symbol(var, at), *self._equals(x)) for var, at, x in first + last]
        functions, unlisted, rest = limits.kept(list(self._stand_ins()))
        text: Text = ["Take ", *listed(settings), ". "] if settings else []
        if witness.uniform and any(at for _, at, _ in given):
            text.append("Give every entry of an array the value of its first. ")
        if witness._alike:
            text.append("The other entries repeat these, as the counterexample's arrays show. ")
        text += ["Let ", *listed(functions + rest), ". "] if functions else []
        text += ["Then " if text else "Here "]
        is_value = goal.component == "value" and not named
        if is_value:
            text += [
                "the sides differ",
                f" at the entry {list(witness.index)}" * bool(witness.index),
            ]
            text.append(": ")
        elif not named:
            text += [label(goal.component), " differs: "]
        for var, value, tail in (
            (goal.lhs, witness.lhs, " on the left" * (not named) + ", but "),
            (goal.rhs, witness.rhs, " on the right" * (not named) + "."),
        ):
            known = () if is_value else self._symbol(var, witness.index)
            result = self._equals(value)
            text += [(*known, *result) if known or result[0] == ABOUT else result[1:], tail]
        return [Paragraph(text), *limits.notice(hidden + unlisted, "values")]

    def _stand_ins(self) -> Iterator[Formula | Code]:
        functions, program = self._original.functions, self._program
        for function in dict.fromkeys(f.inverts or f for f in program.functions):
            formula: Any = functions[function_of(function)]
            count = len(function.arguments)
            names = ["uvw"[k] if count <= 3 else f"u{k + 1}" for k in range(count)]
            if isinstance(formula, sp.Lambda):
                names, formula = [symbol.name for symbol in formula.variables], formula.expr
            shape = formula.shape if function.shape else ()
            for at in itertools.product(*map(range, shape)):
                head = self._notation.name(function, Place([*map(numeral, at)]), upright=True)
                value = listing.expression(formula[at] if at else formula)
                if isinstance(value, Code):
                    yield Code(f"{function.name}{list(at) or ''} = {value.text}")
                else:
                    yield related(applied(head, *map(signatures.name, names)), "=", value)

    def entries(self, left: bool) -> list[tuple[Var, At]]:
        """Those of one side that the differing component needs, each after all that it reads."""
        ours, shown = self._witness.problem.left, self._notation.definitions
        wanted = [(v, at) for v in shown if (v in ours) == left for at in self._values.get(v, ())]
        if not self._notation.times or len(wanted) > 2_000:
            return wanted
        return _by_need(wanted, {item: self._needs(*item) for item in wanted})

    def _needs(self, var: Var, at: At) -> set[tuple[Var, At]]:
        found: set[tuple[Var, At]] = set()

        def note(term: Entry | Slice) -> None:
            if all(index.is_constant for index in term.indices):
                found.add((term.var, tuple(map(int, term.indices))))

        Printer(self._notation, value=note).term(self._instance(var, at), {})
        return found

    def _instance(self, var: Var, at: At) -> Term:
        """A variable's equation at one entry, with short sums written out."""

        def written_out(term: Term) -> Term:
            if is_sum(term) and term.size.is_constant and int(term.size) <= WRITTEN_OUT:
                steps = map(Index.of, range(int(term.size)))
                return add(*(substitute(term.body, {term.letter: k}) for k in steps))
            return term

        places = {**self._sizes, **at_axes(map(Index.of, at))}
        return rewrite(substitute(self._notation.definitions[var], places), written_out)

    def line(self, var: Var, at: At) -> Line:
        """The entry's formula, then the same with numbers, then its value."""
        term, result = self._instance(var, at), self._equals(self._values[var][at])
        rows = [listing.flattened(own.term(term, {})) for own in (self._named, self._valued)]
        rounded = any(
            not x.is_Rational for v in term.reads for x in self._values.get(v, {}).values()
        )
        chain: Formula = ()
        for k, row in enumerate(rows):
            fits = width(row) <= WIDEST and listing.is_breakable(row)
            if fits and row not in (_first_side(result), *rows[:k]):
                chain += (ABOUT if k and rounded else EQUALS, *row)
        if ABOUT in chain and ABOUT in result:  # nothing exact follows from rounded numbers
            result = result[result.index(ABOUT) :]
        return Line(self._named.term(entry(var, *map(Index.of, at)), {}), chain + result)


def _first_side(chain: Formula) -> Formula:
    return tuple(itertools.takewhile(lambda node: node != ABOUT, chain[1:]))


def _by_need(items: list[Any], needs: dict[Any, set[Any]]) -> list[Any]:
    """The items in order of depth, so that a recurrence is worked one time after another."""
    depths: dict[Any, int] = {}
    for item in graphlib.TopologicalSorter(needs).static_order():
        depths[item] = 1 + max([0, *(depths[need] for need in needs.get(item, ()))])
    return sorted(items, key=depths.__getitem__)
