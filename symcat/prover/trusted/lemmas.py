"""Lemmas: new variables, which the search defines to say what a recurrence computes.

A definition assumes nothing, provided that it has a value wherever both sides do.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from symcat.ir import terms as t
from symcat.ir.index import Index, Lookup, Pick, Quotient, at_axes, axes
from symcat.ir.program import Equation, Step, downstream, equations, mapped, separated, upstream
from symcat.ir.terms import Term
from symcat.ir.variables import Var
from symcat.prover.trusted.problem import Problem


def with_lemmas(
    problem: Problem, lemmas: Sequence[Equation], is_defined: Callable[[Var, Term], bool]
) -> Problem:
    """The problem with each cycle in a scan of its own, and with those lemmas that are well formed.

    Each stands just before the variable that it is `about`, and after all that it reads.
    """
    original = list(separated(problem.kinked.steps))
    placed: dict[int, Step] = {}
    added: list[Var] = []
    for step in original:
        own = {equation.var for equation in equations([step])}
        for lemma in (x for x in lemmas if x.var.about in own and id(step) not in placed):
            needed = upstream(original, lemma.body.reads)
            if not needed.isdisjoint(downstream(original, own)):
                continue
            if _is_well_formed(lemma, problem, added) and is_defined(
                lemma.var, in_range(lemma.body)
            ):
                earlier = (x for x in original if next(equations([x])).var in needed)
                placed |= {id(x): x for x in (*earlier, lemma)}
                added.append(lemma.var)
        placed[id(step)] = step
    steps, plain = tuple(placed.values()), problem.program.definitions
    unkinked = (mapped(x, lambda e: Equation(e.var, plain.get(e.var, e.body))) for x in steps)
    return replace(
        problem,
        program=replace(problem.program, steps=tuple(unkinked)),
        kinked=replace(problem.kinked, steps=steps),
        auxiliary=problem.auxiliary.union(added),
        lemmas=tuple(added),
    )


def _is_well_formed(lemma: Equation, problem: Problem, added: Sequence[Var]) -> bool:
    """Whether it is a new array, over the problem's own variables, sizes and functions."""
    var, body, program = lemma.var, lemma.body, problem.program
    known, parts = {*problem.ports, *program.definitions, *added}, [body]
    if var.below is not None:  # the only integers are the places of maxima
        if not (isinstance(body, t.Reduce) and body.monoid is t.Monoid.ARGMAX):
            return False
        if body.size != var.below or var.below not in var.shape:
            return False
        parts = [*body.children]
    letters = {*program.sizes, *at_axes(axes(len(var.shape)))}
    return (
        var not in known
        and var.port is None
        and var.shape == getattr(var.about, "shape", None)
        and known.issuperset(body.reads)
        and body.letters <= letters
        and all(_is_plain(node, problem) for node in t.subterms(*parts))
    )


def _is_plain(node: Term, problem: Problem) -> bool:
    if isinstance(node, t.Reduce):
        return node.monoid in t.UNITS and node.size.letters.issubset(problem.program.sizes)
    if isinstance(node, t.Call):
        return node.function in problem.program.functions
    return not isinstance(node, t.Kink)


def in_range(body: Term) -> Term:
    """The body, undefined wherever it reads an array out of range."""

    def rule(node: Term) -> Term:
        if isinstance(node, t.Slice | t.Test):
            return node  # neither is a value, so its parent answers for it
        for margin in list(margins(node)):
            node = t.given(t.nonnegative(margin), node)
        return node

    return t.rewrite(body, rule)


def margins(node: Term, *, of_arrays: bool = True) -> Iterator[Index]:
    """The indices that are at least 0 where a node reads its tables, and its arrays, in range."""
    parts = [node, *(x for x in node.children if isinstance(x, t.Slice | t.Test))]
    places = [(x.indices, x.var.shape) for x in parts if isinstance(x, t.Entry | t.Slice)]
    match node:
        case t.Matrix(indices=indices):
            places.append((indices, node.whole.var.shape[len(node.whole.indices) :]))
        case t.Call(function, _, indices, partials):
            places += [(indices, function.shape)]
            places += [(at, function.arguments[k]) for k, at in partials]
    pending = [x.index for x in parts if isinstance(x, t.Count | t.Test)]
    pending += (index for at, _ in places for index in at)
    tables = []
    while pending:
        for atom in pending.pop().atoms():
            match atom:
                case Pick(_, at, _, var):
                    places.append((at, var.shape))
                    pending += at
                case Lookup(_, table, position):
                    tables.append(((position,), (Index.of(len(table)),)))
                    pending.append(position)
                case Quotient(_, _, dividend):
                    pending.append(dividend)
    for at, shape in places * of_arrays + tables:
        for index, size in zip(at, shape, strict=False):
            yield from (index, size - index - 1)
