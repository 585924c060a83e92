"""Which of a program's variables a reader should see, and what each of them stands for."""

import itertools
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from symcat.ir.index import Letter, Lookup, Pick, Table, at_axes
from symcat.ir.maxima import with_maxima
from symcat.ir.program import Program
from symcat.ir.terms import (
    Add,
    Call,
    Count,
    Entry,
    Number,
    Reduce,
    Slice,
    Term,
    Test,
    own_entry,
    rewrite,
    substitute,
    subterms,
    unkinked,
)
from symcat.ir.variables import Var

Axis: TypeAlias = tuple[Var, int]
LIGHT = 24  # the weight of the heaviest summand that is written into the equation that reads it
_LETTERS = {"adjoint": "∂", "update": "U", "request": "r", "error": "E"}


class Title(NamedTuple):
    """A variable as the error E, as ∂E/∂`about`, as U[`about`] or as r[`about`].

    Composed learners have an error each. `stage` tells them apart, counting backwards from
    the targets. `right` marks the right side of a law.
    """

    letter: str
    about: Var | None
    stage: int = 0
    right: bool = False


def titles(
    program: Program,
    *,
    learns: bool,
    right: Collection[Var] = (),
    results: Mapping[Var, Title] | None = None,
) -> dict[Var, Title]:
    """Titles, each given once. Of several candidates the last is the complete one."""
    stages = _stages(program) if learns else {}
    holders: dict[Title, Var] = {}
    known = {*program.inputs, *program.definitions}
    for var in program.definitions:
        letter, about = _LETTERS.get(var.label), var.about
        if results and var in results:
            holders[results[var]] = var
        elif letter == "E" and learns and not var.shape:
            holders[Title(letter, None, 0, var in right)] = var
        elif letter and letter != "E" and about in known and about and about.shape == var.shape:
            holders[Title(letter, about, stages.get(var, 0), var in right)] = var
    return {var: title for title, var in holders.items() if not _repeats(program, var)}


def _stages(program: Program) -> dict[Var, int]:
    """For each adjoint, a number for the error that it differentiates.

    Adjoints that read each other belong to one error. Errors equally many requests away from the
    targets count as one, their sum, unless they reach the same variable.
    """
    depths: dict[Var, int] = {}
    families: dict[Var, set[Var]] = {}
    for var, body in program.definitions.items():
        depths[var] = max([0, *(depths.get(v, 0) + (v.label == "request") for v in body.reads)])
        if _LETTERS.get(var.label) == "∂":
            family = families.setdefault(var, {var})
            for other in (v for v in body.reads if _LETTERS.get(v.label) == "∂"):
                small, family = sorted((family, families.setdefault(other, {other})), key=len)
                if small is not family:
                    family |= small
                    families.update(dict.fromkeys(small, family))
    errors: dict[tuple[int, int], set[Var]] = {}
    for family in {id(family): family for family in families.values()}.values():
        depth, subjects = max(depths.get(v, 0) for v in family), {v.about for v in family}
        keys = ((depth, k) for k in itertools.count())
        free = (k for k in keys if subjects.isdisjoint(v.about for v in errors.get(k, ())))
        errors.setdefault(next(free), set()).update(family)
    return {var: stage for stage, key in enumerate(sorted(errors)) for var in errors[key]}


def _repeats(program: Program, var: Var) -> bool:
    """Whether a variable merely copies another of its kind, as those of a scan can."""
    body = program.definitions[var]
    alike = isinstance(body, Entry) and (body.var.label, body.var.shape) == (var.label, var.shape)
    alike = alike and not body.reads[0].port
    return alike and body is own_entry(body.reads[0]) and var not in program.outputs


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
        if isinstance(body, Number) or _repeats(program, var):
            return True
        if var.label == "error" or (var.about and var.about in subjects and var.label in _LETTERS):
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
    bodies: dict[Var, Term] = {}

    def opened(term: Term) -> Term:
        if isinstance(term, Entry) and term.var in hidden:
            return substitute(bodies[term.var], at_axes(term.indices))
        return term

    for var, body in program.definitions.items():
        body = with_maxima(unkinked(body), program.definitions)
        bodies[var] = rewrite(body, opened) if any(v in hidden for v in body.reads) else body
    # An argmax that only served a maximum has no reader left.
    read = {*program.outputs, *(var for body in bodies.values() for var in body.reads)}
    shown = (var for var in bodies if var not in hidden and (var in read or not var.below))
    return {var: bodies[var] for var in shown}


def tables(nodes: Sequence[Term]) -> list[Table]:
    """The lists of integers that these nodes look indices up in."""
    pending = [i for x in nodes if isinstance(x, Entry | Slice | Call) for i in x.indices]
    pending += (x.index for x in nodes if isinstance(x, Test | Count))
    found: dict[Table, None] = {}
    for index in pending:
        for atom in index.atoms():
            if not isinstance(atom, Letter):
                pending += atom.at if isinstance(atom, Pick) else [atom[2]]
            if isinstance(atom, Lookup):
                found[atom.table] = None
    return list(found)


def time_axes(program: Program) -> set[Axis]:
    """The axes that a scan runs along, and those that are indexed together with one."""
    found = {(var, axis) for var, own in program.time_axes.items() for axis in own}
    kinds = alike_axes(program.definitions) if found else ()
    return found.union(*(kind for kind in kinds if kind & found))


def alike_axes(definitions: Mapping[Var, Term]) -> list[frozenset[Axis]]:
    """All axes, in groups that the equations index with the same letters."""
    kinds: dict[Axis, set[Axis]] = {}
    for var, body in definitions.items():
        groups = [indexed_by(x.letter, x.body) for x in subterms(body) if isinstance(x, Reduce)]
        for k in range(len(var.shape)):
            is_slope = var.label in _LETTERS and var.about and var.about.shape == var.shape
            own = {(var, k), (var.about if is_slope and var.about else var, k)}
            groups.append(own | indexed_by(Letter("axis", k), body))
        for group in filter(None, groups):
            largest, *others = sorted((kinds.get(x, {x}) for x in group), key=len, reverse=True)
            joining = [x for other in others if other is not largest for x in other]
            largest.update(joining)
            kinds.update(dict.fromkeys([*group, *joining], largest))
    return [*map(frozenset, {id(kind): kind for kind in kinds.values()}.values())]


def indexed_by(letter: Letter, term: Term) -> set[Axis]:
    """The axes at which a term reads with this letter alone, give or take a constant."""
    return {
        (node.var, position)
        for node in subterms(term)
        if isinstance(node, Entry | Slice)
        for position, index in enumerate(node.indices)
        if (index - index.constant).letter == letter
    }
