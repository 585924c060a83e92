"""What a program's variables stand for: the error, its derivatives, updates and requests."""

import itertools
from collections.abc import Collection, Mapping
from typing import NamedTuple

from symcat.ir.program import Program
from symcat.ir.terms import Entry, own_entry
from symcat.ir.variables import Var

LETTERS = {"adjoint": "∂", "update": "U", "request": "r", "error": "E"}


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
        letter, about = LETTERS.get(var.label), var.about
        if results and var in results:
            holders[results[var]] = var
        elif letter == "E" and learns and not var.shape:
            holders[Title(letter, None, 0, var in right)] = var
        elif letter and letter != "E" and about in known and about and about.shape == var.shape:
            holders[Title(letter, about, stages.get(var, 0), var in right)] = var
    return {var: title for title, var in holders.items() if not is_repeat(program, var)}


def _stages(program: Program) -> dict[Var, int]:
    """For each adjoint, a number for the error that it differentiates.

    Adjoints that read each other belong to one error. Errors equally many requests away from the
    targets count as one, their sum, unless they reach the same variable.
    """
    depths: dict[Var, int] = {}
    families: dict[Var, set[Var]] = {}
    for var, body in program.definitions.items():
        depths[var] = max([0, *(depths.get(v, 0) + (v.label == "request") for v in body.reads)])
        if LETTERS.get(var.label) == "∂":
            family = families.setdefault(var, {var})
            for other in (v for v in body.reads if LETTERS.get(v.label) == "∂"):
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


def is_repeat(program: Program, var: Var) -> bool:
    """Whether a variable merely copies another of its kind, as those of a scan can."""
    body = program.definitions[var]
    alike = isinstance(body, Entry) and (body.var.label, body.var.shape) == (var.label, var.shape)
    alike = alike and not body.reads[0].port
    return alike and body is own_entry(body.reads[0]) and var not in program.outputs
