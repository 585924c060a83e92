"""Writing equations into their readers, with no algebra."""

from collections import Counter
from collections.abc import Collection, Mapping

from symcat.display.math.titles import LETTERS, Title, is_repeat
from symcat.ir.index import at_axes
from symcat.ir.maxima import with_maxima
from symcat.ir.program import Program
from symcat.ir.terms import (
    Add,
    Entry,
    Number,
    Slice,
    Term,
    own_entry,
    rewrite,
    substitute,
    subterms,
    unkinked,
)
from symcat.ir.variables import Var

LIGHT = 24  # the weight of the heaviest summand that is written into the equation that reads it


def opened(term: Term, definitions: Mapping[Var, Term]) -> Term:
    """An entry of one of these variables as its definition there, and any other term as it is."""
    if isinstance(term, Entry) and term.var in definitions:
        return substitute(definitions[term.var], at_axes(term.indices))
    return term


def written_in(term: Term, definitions: Mapping[Var, Term]) -> Term:
    """The term with each entry of these variables opened once."""
    if not any(var in definitions for var in term.reads):
        return term
    return rewrite(term, lambda node: opened(node, definitions))


def foldable(program: Program, titled: Mapping[Var, Title]) -> set[Var]:
    """Copies, constants, and parts of a sum or of a titled variable that are read just once."""
    bodies = program.definitions
    order = {var: position for position, var in enumerate(bodies)}
    subjects = {title.about for title in titled.values()}
    fixed = {*program.outputs, *titled, *subjects}
    uses: Counter[Var] = Counter()
    summands: set[Term] = set()
    for var, body in bodies.items():
        for node in subterms(body):
            fixed.update(pick.var for pick in node.picks)
            if isinstance(node, Entry | Slice):
                uses[node.var] += 1
                if isinstance(node, Slice) or order.get(node.var, -1) >= order[var]:
                    fixed.add(node.var)
        summands.update(body.terms if isinstance(body, Add) else [body])
        summands.update(body.children if var.label == "error" else ())

    def folds(var: Var, body: Term) -> bool:
        if isinstance(body, Number) or is_repeat(program, var):
            return True
        if var.label == "error" or (var.about and var.about in subjects and var.label in LETTERS):
            return uses[var] == 1
        return uses[var] == 1 and own_entry(var) in summands and body.weight <= LIGHT

    return {var for var, body in bodies.items() if var not in fixed and folds(var, body)}


def inlinable(program: Program) -> set[Var]:
    """Without recurrence: all variables but the outputs and those read whole or as indices."""
    nodes = list(subterms(*program.definitions.values()))
    whole = {node.var for node in nodes if isinstance(node, Slice)}
    whole.update(pick.var for node in nodes for pick in node.picks)
    return set(program.definitions) - whole - set(program.outputs)


def folded(program: Program, hidden: Collection[Var]) -> dict[Var, Term]:
    """The equations of the other variables, with the hidden ones written into them."""
    within: dict[Var, Term] = {}
    shown: dict[Var, Term] = {}
    for var, body in program.definitions.items():
        body = written_in(with_maxima(unkinked(body), program.definitions), within)
        (within if var in hidden else shown)[var] = body
    # An argmax that only served a maximum has no reader left.
    read = {*program.outputs, *(v for body in (within | shown).values() for v in body.reads)}
    return {var: body for var, body in shown.items() if var in read or not var.below}
