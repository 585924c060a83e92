"""One array as a formula, with the few parts that it would otherwise repeat defined after it."""

from collections.abc import Callable

from symcat.display.document.blocks import Line
from symcat.display.explain import sheet
from symcat.display.math.tidy.folding import Taste
from symcat.display.math.tidy.inlining import foldable
from symcat.display.math.titles import Title
from symcat.ir.program import Equation, Program
from symcat.ir.terms import own_entry
from symcat.ir.variables import Var

TASTE = Taste(repeated=5, longest=70)


def written_out(
    program: Program, is_spare: Callable[[Var], bool], summands: int, *, matrices: bool
) -> tuple[Line, list[Line], sheet.Sheet]:
    """The program's one output, and the definitions that it needs.

    The first line has a left side only if it needs one, to say what its indices are.
    """
    (output,) = program.outputs
    if output not in program.definitions:
        copy = Var("v", output.shape)
        steps = (Equation(copy, own_entry(output)),)
        program, output = Program(program.inputs, steps, (copy,), program.premises), copy
    titled = {}
    if output.label == "adjoint" and output.about in (*program.inputs, *program.constants):
        titled[output] = Title("∂", output.about)
    if matrices:
        own = sheet.tidy(program, is_spare, TASTE, titled, summands)
    else:
        hidden = {var for var in foldable(program, titled) if is_spare(var)}
        own = sheet.literal(program, hidden, titled, summands)
    others = [own.equation(var) for var in own.shown if var is not output]
    first = own.equation(output)
    first = first if first.note else Line((), first.rhs[1:])
    return first, [*map(own.start, own.starts), *others], own
