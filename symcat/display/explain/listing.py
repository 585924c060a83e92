"""What derivations and proofs both list: a program's ports, equations and conventions."""

from collections.abc import Iterable, Sequence
from typing import Any

import sympy as sp

from symcat.display.document.blocks import Block, Code, Line, Paragraph, Text, listed
from symcat.display.math import signatures
from symcat.display.math.formula import (
    DOTS,
    EQUALS,
    PLUS,
    Formula,
    Glyph,
    applied,
    fenced,
    joined,
    numeral,
    related,
)
from symcat.display.math.notation import Notation, written
from symcat.display.math.printer import Printer, guards
from symcat.display.math.spelling import letters
from symcat.display.math.tidying import folded, inlinable
from symcat.errors import SymcatError
from symcat.frontend.sympy.reader import Reader
from symcat.frontend.sympy.symbols import UNBOUNDED
from symcat.ir.builder import Builder
from symcat.ir.program import Program
from symcat.ir.terms import Add, Mul, Reduce, is_sum, own_entry, subterms
from symcat.ir.variables import Var


def equation(printer: Printer, var: Var, *aliases: Formula, note: Text | None = None) -> Line:
    """A variable's equation and the range of its indices, after any other names for it."""
    scope, notation = printer.axes(var), printer.notation
    sides = [*aliases, printer.term(own_entry(var), scope)]
    if (title := notation.title(var)) and notation.is_delta(title):
        sides.append(notation.slope(title, list(scope.values())))
    if var in notation.definitions:
        sides.append(printer.term(notation.definitions[var], scope))
    ranges: Text = [printer.ranges(scope, var.shape)] if var.shape else []
    between = ["; "] if note and ranges else []
    return Line(
        sides[0], (EQUALS, *joined(sides[1:], (EQUALS,))), [*(note or ()), *between, *ranges]
    )


def ports(program: Program, notation: Notation) -> list[Block]:
    """One sentence that introduces the parameters, inputs, targets and constants."""
    given = (*program.inputs, *program.constants)
    text: Text = []
    for port in ("parameter", "state", "input", "target", "noise", "constant"):
        if own := [var for var in given if var.port == port]:
            noun = {"state": "optimiser state", "noise": "mask"}.get(port, port)
            noun += "s" * (len(own) > 1 and port != "state")
            typed = signatures.shortened([_typed(var, notation) for var in own], 8)
            text += [f"; {noun} " if text else f"{noun.capitalize()} ", *listed(typed)]
    return [Paragraph([*text, "."])] if text else []


def _typed(var: Var, notation: Notation) -> Formula:
    symbol = notation.symbol(var)
    known = var.lengths and UNBOUNDED not in var.shape
    return related(symbol, "∈", signatures.arrays(var.shape, var.below)) if known else symbol


def conventions(notation: Notation, variables: Iterable[Var], ranges: bool = False) -> list[Block]:
    """What the equations of these variables take for granted."""
    variables = list(variables)
    nodes = list(subterms(*(notation.definitions[var] for var in variables)))
    text: Text = []
    if ranges and (any(var.shape for var in variables) or any(is_sum(x) for x in nodes)):
        text.append("Indices start at 0. ")
    if notation.logistic:
        x = (letters("x"),)
        decay = applied((Glyph("word", "exp"),), (Glyph("sign", "−"), *x))
        value = applied((*numeral(1), Glyph("sign", "/")), (*numeral(1), PLUS, *decay))
        head = (written(notation.logistic, upright=True).base,)
        text += ["The logistic function is ", related(applied(head, x), "=", value), ". "]
    within = (
        child for node in nodes if isinstance(node, Add | Mul | Reduce) for child in node.children
    )
    if any(guards(term)[0] for term in within):
        text.append(
            "A condition in square brackets counts as 1 where it holds, and as 0 elsewhere. "
        )
    for table in notation.tables[:12]:
        values = fenced(joined([*map(numeral, table[:12]), *[(DOTS,)] * (len(table) > 12)]))
        text += [related(notation.name(table, upright=True), "=", values), ". "]
    if errors := [e for side in map(notation.errors, (False, True)) if side[1:] for e in side]:
        named = listed(signatures.shortened(errors, 5))
        text += ["Each learner descends an error of its own (", *named]
        text.append("), and takes the next one's request as its target. ")
    return [Paragraph(text, quiet=True)] if text else []


def expression(value: Any) -> Formula | Code:
    """A SymPy expression or relation, or its text if it is beyond what equations can hold."""
    is_relation = isinstance(value, sp.core.relational.Relational)
    sides: Sequence[Any] = value.args if is_relation else [value]
    builder = Builder()
    try:
        results = [Reader(builder, {}, free_indices=True).define(side, "v") for side in sides]
    except SymcatError:
        return Code(f"{value!s:.300}")
    program = builder.build((), results)
    shown = folded(program, inlinable(program))
    printer = Printer(Notation(program, shown, {}))
    rows = [printer.term(shown.get(var) or own_entry(var), printer.axes(var)) for var in results]
    if not is_relation:
        return rows[0]
    signs = {"==": "=", "!=": "≠", ">=": "≥", "<=": "≤"}
    return related(rows[0], signs.get(value.rel_op, value.rel_op), rows[1])
