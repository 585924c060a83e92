"""What the passes share that give parts of an equation their own."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from symcat.ir.index import Index, Letter, Shape, axes
from symcat.ir.program import Equation, Program, Scan, Step
from symcat.ir.terms import Term, substitute

# From an equation, and the number of its leading axes that the scans around it need.
Rule = Callable[[Equation, int], Iterable[Step]]


def expanded(program: Program, rule: Rule) -> Program:
    """The program with each equation replaced by the steps that a rule gives for it."""

    def visit(steps: Iterable[Step], times: int) -> Iterator[Step]:
        for step in steps:
            if isinstance(step, Scan):
                yield replace(step, body=tuple(visit(step.body, step.axis + 1)))
            else:
                yield from rule(step, times)

    return replace(program, steps=tuple(visit(program.steps, 0)))


def hoisted(
    term: Term, sizes: Mapping[Letter, Index], times: int
) -> tuple[list[Letter], Shape, Term]:
    """An array for a term: the letters that it runs over, its shape and its right-hand side."""
    letters = [k for n, k in enumerate(sizes) if n < times or k in term.letters]
    body = substitute(term, dict(zip(letters, axes(len(letters)), strict=True)))
    return letters, tuple(sizes[letter] for letter in letters), body
