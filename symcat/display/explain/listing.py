"""What derivations and proofs both list: a program's ports, and SymPy expressions."""

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symcat.display.document.blocks import Block, Code, Paragraph, Text, listed
from symcat.display.math import signatures
from symcat.display.math.formula import Formula, related
from symcat.display.math.notation import Notation
from symcat.display.math.printer import Printer
from symcat.display.math.tidying import folded, inlinable
from symcat.errors import SymcatError
from symcat.frontend.sympy.reader import Reader
from symcat.frontend.sympy.symbols import UNBOUNDED
from symcat.ir.builder import Builder
from symcat.ir.program import Program
from symcat.ir.terms import own_entry
from symcat.ir.variables import Var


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
