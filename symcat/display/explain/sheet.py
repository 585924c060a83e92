"""The equations of a program that a reader gets, with their symbols and their printer."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from symcat.display.document.blocks import Line, Text
from symcat.display.math.equations import MatrixPrinter
from symcat.display.math.formula import EQUALS, Formula, joined
from symcat.display.math.notation import Notation
from symcat.display.math.printer import Printer, Sides
from symcat.display.math.spelling import spelt
from symcat.display.math.tidy.folding import Start, Taste, tidied
from symcat.display.math.tidy.inlining import folded
from symcat.display.math.titles import Title
from symcat.errors import SymcatError
from symcat.ir.program import Program
from symcat.ir.terms import Term
from symcat.ir.variables import Var

_GENERATED = ("u", "s", "v", "one", "zero", "mask", "lhs", "rhs")


def is_matrix(notation: Any) -> bool:
    if notation not in ("matrix", "index"):
        raise SymcatError(f'notation must be "matrix" or "index", not {notation!r:.60}.')
    return bool(notation == "matrix")


def is_nameless(var: Var) -> bool:
    """Whether symcat made its name up."""
    return var.label != "value" or spelt(var.name)[0] in _GENERATED


@dataclass(frozen=True)
class Sheet:
    """`lines` are those that have been written, whose signs may need explaining."""

    shown: Mapping[Var, Term]
    printer: Printer
    starts: Mapping[Var, Start] = field(default_factory=dict)
    lines: list[Line] = field(default_factory=list)

    @property
    def notation(self) -> Notation:
        return self.printer.notation

    def equation(self, var: Var, *aliases: Var | Title, note: Text | None = None) -> Line:
        """A variable's equation and the range of its indices, after any other names for it."""
        sides, notation = self.printer.sides(var, self.shown[var]), self.notation
        names = [self.name(x, sides) for x in aliases]
        names += [notation.symbol(var, sides.at)] * (var in notation.definitions)
        if (title := notation.title(var)) and notation.is_delta(title) and not notation.matrices:
            names.append(notation.slope(title, sides.at))
        return self.line([*names, *sides.values], sides.ranges, note)

    def name(self, name: Var | Title, sides: Sides) -> Formula:
        if isinstance(name, Title):
            return self.notation.titled(name, sides.at)
        return self.notation.name(name, sides.at)

    def start(self, var: Var) -> Line:
        """What a recurrence reads before its first step."""
        start, printer = self.starts[var], self.printer
        assert isinstance(printer, MatrixPrinter)
        sides = printer.sides(var, start.body, at={start.axis: start.time})
        return self.line([self.notation.symbol(var, sides.at), *sides.values], sides.ranges)

    def line(self, sides: Sequence[Formula], ranges: Formula, note: Text | None = None) -> Line:
        remarks: Text = [*(note or ()), *["; "] * bool(note and ranges), *[ranges] * bool(ranges)]
        self.lines.append(Line(sides[0], (EQUALS, *joined(sides[1:], (EQUALS,))), remarks))
        return self.lines[-1]


def printed(
    program: Program,
    definitions: Mapping[Var, Term],
    notation: Notation,
    summands: int,
    inlined: Collection[Var] = (),
) -> Sheet:
    """Matrix notation prints the equations that are `inlined` where they are read."""
    if not notation.matrices:
        return Sheet(definitions, Printer(notation, summands))
    within = {var: definitions[var] for var in inlined}
    shown = {var: body for var, body in definitions.items() if var not in within}
    return Sheet(shown, MatrixPrinter(notation, summands, program.facts, definitions, within))


def subjects_of(titled: Mapping[Var, Title]) -> dict[Var, Var]:
    """What each slope is taken in."""
    return {var: x.about for var, x in titled.items() if x.letter == "∂" and x.about}


def literal(
    program: Program,
    hidden: Collection[Var],
    titled: Mapping[Var, Title],
    summands: int,
    **options: Any,
) -> Sheet:
    """The equations as they are, but for the hidden ones. The options are those of `Notation`."""
    shown = folded(program, hidden)
    return printed(program, shown, Notation(program, shown, titled, **options), summands)


def tidy(
    program: Program,
    is_spare: Callable[[Var], bool],
    taste: Taste,
    titled: Mapping[Var, Title],
    summands: int,
    *,
    aliased: Collection[Var] = (),
    **options: Any,
) -> Sheet:
    """The equations in matrix notation, tidied. One that is `aliased` may need no name."""
    subjects = subjects_of(titled)
    result = tidied(program, is_spare, subjects, taste)
    inlined = set(result.inlined)
    shown = {var: body for var, body in result.definitions.items() if var not in inlined}
    read = {var for body in result.definitions.values() for var in body.reads}
    read.update(subject for var, subject in subjects.items() if var in shown)
    named = {v: body for v, body in shown.items() if v in read or v in titled or v not in aliased}
    given = {var.name for var in (*program.inputs, *program.constants)}
    called = {var: start.name for var, start in result.starts.items() if start.name not in given}
    notation = Notation(program, named, titled, called=called, matrices=True, **options)
    sheet = printed(program, result.definitions, notation, summands, inlined)
    return replace(sheet, starts=result.starts)
