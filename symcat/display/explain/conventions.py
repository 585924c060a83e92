"""What printed equations take for granted, said once after them."""

import itertools
from collections.abc import Iterable, Iterator

from symcat.display.document.blocks import Block, Inline, Line, Paragraph, Text, listed
from symcat.display.explain.sheet import Sheet
from symcat.display.math import linear, signatures, text
from symcat.display.math.entries import EntryPrinter
from symcat.display.math.equations import MatrixPrinter
from symcat.display.math.formula import (
    COLON,
    DOTS,
    EQUALS,
    NEGATIVE,
    PLUS,
    Formula,
    Glyph,
    applied,
    fenced,
    joined,
    named,
    numeral,
    related,
)
from symcat.display.math.notation import Notation, Place, written
from symcat.display.math.spelling import letters
from symcat.display.math.tidy.algebra import guards
from symcat.ir.terms import Add, Call, Mul, Reduce, is_sum, subterms
from symcat.ir.variables import Var

_IVERSON = "A condition in square brackets counts as 1 where it holds, and as 0 elsewhere. "


def conventions(
    notation: Notation, variables: Iterable[Var], sheet: Sheet | None = None, ranges: bool = False
) -> list[Block]:
    """For the equations of these variables, and the lines that a sheet has written."""
    variables = [var for var in variables if var in notation.definitions]
    nodes = list(subterms(*(notation.definitions[var] for var in variables)))
    said: Text = []
    if sheet and notation.matrices:
        said += _matrices(sheet, variables)
    else:
        if ranges and (any(var.shape for var in variables) or any(is_sum(x) for x in nodes)):
            said.append("Indices start at 0. ")
        within = (child for x in nodes if isinstance(x, Add | Mul | Reduce) for child in x.children)
        said += [_IVERSON] * any(guards(term)[0] for term in within)
    if notation.logistic:
        x = (letters("x"),)
        decay = named("exp", (NEGATIVE, *x))
        value = applied((*numeral(1), Glyph("sign", "/")), (*numeral(1), PLUS, *decay))
        head = (written(notation.logistic, upright=True).base,)
        said += ["The logistic function is ", related(applied(head, x), "=", value), ". "]
    for line in tables(notation):
        said += [line.lhs + line.rhs, ". "]
    if errors := [e for side in map(notation.errors, (False, True)) if side[1:] for e in side]:
        own = listed(signatures.shortened(errors, 5))
        said += ["Each learner descends an error of its own (", *own]
        said.append("), and takes the next one's request as its target. ")
    return [Paragraph(said, quiet=True)] if said else []


def tables(notation: Notation) -> Iterator[Line]:
    """The fixed lists of integers that the equations look positions up in."""
    for table in notation.tables[:12]:
        values = fenced(joined([*map(numeral, table[:12]), *[(DOTS,)] * (len(table) > 12)]))
        yield Line(notation.name(table, upright=True), (EQUALS, *values))


def _matrices(sheet: Sheet, variables: list[Var]) -> Iterator[Inline]:
    notation, lines = sheet.notation, sheet.lines
    printed = " ".join(text.formula(line.lhs + line.rhs) for line in lines)
    deltas = [(var, x) for var in variables if (x := notation.title(var)) and notation.is_delta(x)]
    for var, title in deltas[:1]:
        at = sheet.printer.sides(var).at
        yield from ("Here ", related(notation.titled(title, at), "=", notation.slope(title, at)))
        yield ", and so on. " if deltas[1:] else ". "
    if any(var.shape for var in variables):
        given = (var for body in sheet.shown.values() for var in body.reads if var.port)
        places = ((var, sheet.printer.sides(var).at) for var in given if var.shape[1:])
        yield "Vectors are columns"
        for var, at in itertools.islice((x for x in places if x[1].subscripts), 1):
            assert isinstance(sheet.printer, EntryPrinter)
            own = dict(zip(sheet.printer.layouts[var].subscripts, at.subscripts, strict=True))
            whole = Place([own.get(k, (COLON,)) for k in range(len(var.shape))])
            yield from (", and ", notation.symbol(var, at), " has the entries of ")
            yield notation.symbol(var, whole)
        signs = [(Glyph("sign", x),) for x in "⊙⊘" if x in printed]
        yield from (". ", *listed(["Scalar functions", *signs]), " act entrywise")
        has_rows = "softmax" in printed and _has_matrix(variables)
        yield ", and softmax on each row. " if has_rows else ". "
    short = sheet.printer.blocks if isinstance(sheet.printer, MatrixPrinter) else {}
    if blocks := [related(a, "=", b) for a, b in short.items() if text.formula(a) in printed]:
        slices = {block[block.index(EQUALS) + 2 :]: block for block in blocks[::-1]}
        yield from ("A block is written ", *listed([*slices.values()]), ", and so on. ")
        printed += ":"
    calls = (x for x in subterms(*sheet.shown.values()) if isinstance(x, Call))
    if any(x.partials and x.function.shape for x in calls):
        yield "A Jacobian has a row for each output. "
    meanings = {
        linear.ONES: " is a vector of ones. ",
        linear.IDENTITY: " is the identity matrix. ",
        linear.BASIS: " is a vector of the standard basis. ",
        linear.MASK: " is 0 on and below its diagonal, and −∞ above. ",
    }
    for sign, meaning in meanings.items():
        yield from ((sign,), meaning) if sign.text in printed else ()
    if any(line.note for line in lines) or ":" in printed:
        yield "Indices start at 0" + ", and a slice leaves out its end" * (":" in printed) + ". "
    if any(_has_condition(line.rhs) for line in lines):
        yield _IVERSON


def _has_matrix(variables: list[Var]) -> bool:
    return any(var.shape[1:] and var.label == "value" for var in variables)


def _has_condition(row: Formula) -> bool:
    depth = 0
    for node in row:
        if isinstance(node, Glyph):
            depth += (node.kind == "open") - (node.kind == "close")
            if depth and node.kind == "relation":
                return True
    return False
