"""What derivations and proofs both list: a program's ports, and SymPy expressions."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import sympy as sp

from symcat.display.document.blocks import Block, Code, Paragraph, Text, listed
from symcat.display.math import signatures
from symcat.display.math.breaking import fitted
from symcat.display.math.formula import Formula, joined, related, width
from symcat.display.math.notation import Notation
from symcat.display.math.printer import Printer
from symcat.display.math.spelling import label
from symcat.display.math.tidy.inlining import folded, inlinable
from symcat.display.math.titles import Title
from symcat.errors import SymcatError
from symcat.frontend.sympy.reader import Reader
from symcat.frontend.sympy.symbols import UNBOUNDED
from symcat.ir.builder import Builder
from symcat.ir.program import Program
from symcat.ir.terms import own_entry
from symcat.ir.variables import Var

_WIDEST = 28  # ems


def ports(program: Program, notation: Notation, *, quiet: bool = False) -> list[Block]:
    """One sentence that introduces the parameters, inputs, targets and constants."""
    given = (*program.inputs, *program.constants)
    text: Text = []
    for port in ("parameter", "state", "input", "target", "noise", "constant"):
        if own := [var for var in given if var.port == port]:
            noun = {"state": "optimiser state", "noise": "mask"}.get(port, port)
            noun += "s" * (len(own) > 1 and port != "state")
            noun = noun if program.inputs else "here"  # expressions have nothing but constants
            runs = itertools.groupby(own, lambda var: (var.shape, var.below))
            typed = signatures.shortened(
                [x for _, run in runs for x in _typed([*run], notation)], 8
            )
            text += [f"; {noun} " if text else f"{noun.capitalize()} ", *listed(typed)]
    return [Paragraph([*text, "."], quiet)] if text else []


def is_breakable(row: Formula) -> bool:
    """A line breaks between the members of a formula, but not within one, such as a fraction."""
    return all(width([node]) <= _WIDEST for node in row)


def flattened(row: Formula) -> Formula:
    """With each fraction that is too wide for a line written as (a)/(b), which can be broken."""
    return fitted(row, _WIDEST, only_ratios=True)


def glossary(notation: Notation, variables: Iterable[Var], *, deltas: bool = False) -> list[Block]:
    """What the letters and bars of a proof or a witness stand for."""
    titles = [title for title in map(notation.title, variables) if title]
    slopes = [title for title in titles if title.letter == "∂"]
    text: Text = []
    if any(title.letter in "Ur" for title in titles):
        output, update, request = map(label, "IUr")
        text += [output, " is the output, ", update, " the update, ", request, " the request and "]
        text += [notation.titled(Title("E", None)), " the total error. "]
    elif any(notation.titled(x) != notation.slope(x) and not notation.is_delta(x) for x in slopes):
        text.append("A bar marks an adjoint. ")
    for title in [*filter(notation.is_delta, slopes)][:deltas]:
        text += ["Here ", related(notation.titled(title), "=", notation.slope(title)), ". "]
    return [Paragraph(text, quiet=True)] if text else []


def where(equations: list[Block]) -> list[Block]:
    return [Paragraph(["where"]), *equations] if equations else []


def _typed(run: Sequence[Var], notation: Notation) -> list[Formula]:
    """Variables of one type, which is said once."""
    symbols, var = [*map(notation.symbol, run)], run[0]
    if not var.lengths or UNBOUNDED in var.shape:
        return symbols
    space = signatures.arrays(var.shape, var.below)
    return [related(joined(signatures.shortened(symbols, 5)), "∈", space)]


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
