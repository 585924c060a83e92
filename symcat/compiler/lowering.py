"""From the equations that are proved to those that run. Every back end starts from the result.

A lowered program has constant sizes and no `Call`, `Matrix`, `Slice`, `Given`, `Kink`,
`BatchMean`, `Draw` or argmax. It equals the original wherever that is defined.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from symcat.compiler.backend import volume
from symcat.compiler.passes.batch import averaged, streams_of
from symcat.compiler.passes.cancel import cancelled
from symcat.compiler.passes.common import common
from symcat.compiler.passes.contract import contracted
from symcat.compiler.passes.expansion import expanded
from symcat.compiler.passes.extremes import without_argmax
from symcat.compiler.passes.factorise import factorised
from symcat.compiler.passes.logsumexp import stabilised
from symcat.compiler.passes.pairwise import pairwise
from symcat.compiler.passes.products import products
from symcat.compiler.passes.quotients import divided
from symcat.compiler.passes.running import running
from symcat.compiler.passes.zeros import absorbed
from symcat.errors import SymcatError
from symcat.ir.builder import Builder
from symcat.ir.index import Index
from symcat.ir.mapping import widened
from symcat.ir.program import Equation, Program, Scan, renamed, unbatched
from symcat.ir.terms import Add, Given, Mul, Term, is_sum, own_entry, rewrite, subterms, unkinked
from symcat.ir.variables import Var

MOST_ENTRIES = 2**31  # in all the arrays of one program


def _check_room(*variables: Var) -> None:
    if (count := volume(*variables)) > MOST_ENTRIES:
        raise SymcatError(
            f"These arrays would hold {count:,} numbers, and the limit is {MOST_ENTRIES:,}. "
            "Use smaller sizes or a smaller batch."
        )


def check_concrete(program: Program) -> None:
    """Refuse a program whose sizes or functions are still symbolic."""
    if sizes := program.sizes:
        raise SymcatError(
            f"The size(s) {', '.join(map(str, sizes))} are still symbolic. "
            f"Bind them first, as in subs({{{sizes[0]}: 10}})."
        )
    if functions := program.functions:
        raise SymcatError(
            f"The function(s) {', '.join(f.name for f in functions)} are still unspecified. Bind "
            f"them first, as in subs({{{functions[0].name}: nn.sigmoid}}), or compose a concrete "
            "morphism in place of an opaque one."
        )
    _check_room(*program.inputs)


class Stage(NamedTuple):
    """What the pass of this name gave. `is_batched` says if that has the batch's axis yet."""

    name: str
    program: Program
    is_batched: bool = False


def lowered(
    program: Program,
    constants: Sequence[Var] | None = None,
    *,
    batch: int | None = None,
    mean: bool = False,
) -> Program:
    """The program, ready for a back end. Its constants become further inputs, after the others.

    With `batch`, inputs and targets gain a leading axis of that size. So do the outputs, unless
    `mean` is set: then gradients are averaged before the optimiser, and so is each output.
    """
    return stages(program, constants, batch=batch, mean=mean)[-1].program


def stages(
    program: Program,
    constants: Sequence[Var] | None = None,
    *,
    batch: int | None = None,
    mean: bool = False,
) -> list[Stage]:
    """The program as it was given and after each pass, so that each pass can be checked."""
    check_concrete(program)
    inputs = (*program.inputs, *(program.constants if constants is None else constants))
    found = [Stage("", Program(inputs, program.steps, program.outputs))]

    def batched(program: Program) -> Program:
        if batch is not None and mean:
            program = averaged(program, batch, streams_of(program))
        elif batch is not None:
            program = widened(program, Index.of(batch), streams_of(program))
        return replace(program, steps=unbatched(program.steps))

    passes: dict[str, Callable[[Program], Program]] = {
        "separate": lambda program: expanded(program, _separated),
        "cancel": cancelled,
        "logsumexp": stabilised,
        "quotients": divided,
        "zeros": absorbed,
        "factorise": factorised,
        "running": running,
        "pairwise": pairwise,
        "extremes": without_argmax,
        "batch": batched,
        "contract": contracted,
        "deduplicate": _deduplicated,
        "common": common,
        "products": products,
    }
    for name, change in passes.items():
        new, is_batched = change(found[-1].program), found[-1].is_batched or change is batched
        found.append(Stage(name, new.giving(new.outputs), is_batched))
    _check_room(*found[-1].program.inputs, *found[-1].program.definitions)
    return found


def _separated(equation: Equation, times: int) -> list[Equation]:
    """Drop `Kink` and `Given`, and give each sum within an equation an equation of its own."""
    body, sums = unkinked(equation.body), list[Equation]()
    if any(isinstance(node, Given) for node in subterms(body)):
        body = rewrite(body, lambda term: term.body if isinstance(term, Given) else term)
    if not is_sum(body):
        body = _named_sums(body, equation.var, sums)
    return [*sums, Equation(equation.var, body)]


def _named_sums(term: Term, owner: Var, sums: list[Equation]) -> Term:
    if is_sum(term):
        sums.append(Equation(Var("s", owner.shape, label=owner.label), term))
        return own_entry(sums[-1].var)
    if isinstance(term, Add | Mul) and term.height:
        return term.map(lambda child: _named_sums(child, owner, sums))
    return term


def _deduplicated(program: Program) -> Program:
    """Eliminate common subexpressions and copies, and keep in each scan only its cycle."""
    builder, new = Builder(), dict[Var, Var]()
    for step in program.steps:
        step = renamed(step, new)
        if isinstance(step, Scan):
            builder.scan(step)
        else:
            var = step.var
            new[var] = builder.define(var.name, var.shape, step.body, var.label, below=var.below)
    return builder.build(program.inputs, [new.get(var, var) for var in program.outputs])
