"""From the equations that are proved to those that run. Every back end starts from the result.

A lowered program has constant sizes and no `Call`, `Matrix`, `Slice`, `Given`, `Kink`,
`BatchMean`, `Draw` or argmax. It equals the original wherever that is defined.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from symcat.compiler.backend import volume
from symcat.compiler.passes.batch import averaged
from symcat.compiler.passes.cancel import cancelled
from symcat.compiler.passes.common import common
from symcat.compiler.passes.contract import contracted
from symcat.compiler.passes.extremes import without_argmax
from symcat.compiler.passes.factorise import factorised
from symcat.compiler.passes.logsumexp import stabilised
from symcat.compiler.passes.pairwise import pairwise
from symcat.compiler.passes.products import products
from symcat.compiler.passes.running import running
from symcat.errors import SymcatError
from symcat.ir.builder import Builder
from symcat.ir.index import Index
from symcat.ir.mapping import widened
from symcat.ir.program import Equation, Program, Scan, Step, renamed, unbatched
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
    check_concrete(program)
    inputs = (*program.inputs, *(program.constants if constants is None else constants))
    program = Program(inputs, tuple(_separated(program.steps)), program.outputs)
    for step in (cancelled, stabilised, factorised, running, pairwise, without_argmax):
        program = step(program).giving(program.outputs)
    if batch is not None:
        streams = [var for var in inputs if var.port in ("input", "target", "noise")]
        if mean:
            program = averaged(program, batch, streams)
        else:
            program = widened(program, Index.of(batch), streams)
    program = _deduplicated(contracted(replace(program, steps=unbatched(program.steps))))
    program = products(common(program)).giving(program.outputs)
    _check_room(*program.inputs, *program.definitions)
    return program


def _separated(steps: Collection[Step]) -> Iterator[Step]:
    """Drop `Given`, and give each sum within an equation an equation of its own."""
    for step in steps:
        if isinstance(step, Scan):
            yield replace(step, body=tuple(_separated(step.body)))
            continue
        body, sums = unkinked(step.body), list[Equation]()
        if any(isinstance(node, Given) for node in subterms(body)):
            body = rewrite(body, lambda term: term.body if isinstance(term, Given) else term)
        if not is_sum(body):
            body = _named_sums(body, step.var, sums)
        yield from sums
        yield Equation(step.var, body)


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
