"""A verdict as one self-contained Lean file."""

import re
from collections.abc import Sequence
from importlib import resources
from typing import NamedTuple

from symcat.errors import SymcatError
from symcat.prover.lean.hypotheses import Hypotheses
from symcat.prover.lean.names import remark
from symcat.prover.lean.notation import Translation
from symcat.prover.lean.refutation import Refutation, with_others
from symcat.prover.lean.statement import Preamble
from symcat.prover.lean.steps import BINDERS, Steps
from symcat.prover.lean.syntax import Unsupported
from symcat.prover.refute.counterexample import Counterexample
from symcat.prover.trusted.problem import Condition, Inference, Problem

_HEADER = """/-
Written by symcat, for Lean 4 without Mathlib. To check it, run `lean` on this file.

The statement consists of `Setting`, the definitions, `Hypotheses`, and the theorem `sides_agree` or
`sides_differ`. The rest is proof. `K` is any field of characteristic 0, such as the reals, and is
ordered if anything compares its elements.

Lean checks these equations. It does not check that they are the derivatives that they stand for,
nor their translation from symcat's.
-/"""
_DECLARATION = re.compile(r"^(?:def|theorem|instance) (\w+)", re.MULTILINE)
# Lean finds these by a notation or a type, not by name.
_IMPLICIT = {"∑": "sum", "∏": "prod", "witness": "decideRange"}


class Export(NamedTuple):
    """One law's verdict. It is proved by `steps`, unless it has a `counterexample`."""

    number: int | None  # among several
    title: str
    summary: str
    problem: Problem
    domain: Sequence[Condition]
    steps: Sequence[Inference]
    counterexample: Counterexample | None


def export(parts: Sequence[Export]) -> str:
    """Lean 4 source whose theorems state proofs, all of them, or those refutations that it can."""
    declarations, reasons = list[str](), list[object]()
    for part in parts:
        try:
            own = [f"/-! # {remark(part.title)} -/"] * bool(part.title) + _single(part)
        except (Unsupported, RecursionError) as error:
            reason = error if isinstance(error, Unsupported) else "an equation nests too deeply"
            reasons.append(f"in part {part.number}, {reason}" if part.number else reason)
            if part.counterexample:
                continue
            declarations = []
            break
        space = f"Part{part.number}"
        declarations += [f"namespace {space}", *own, f"end {space}"] if part.number else own
    if not declarations:
        raise SymcatError(f"Cannot export to Lean: {reasons[0]}.")
    body = "\n\n".join(declarations)
    return "\n\n".join([_HEADER, *_library(body), body]) + "\n"


def _single(part: Export) -> list[str]:
    problem = part.problem
    notation = Translation(problem)
    undefined = bool(part.counterexample and part.counterexample.undefined)
    hypotheses = Hypotheses(problem, part.domain, notation, left_only=undefined)
    preamble = Preamble(problem, notation, hypotheses)
    if found := part.counterexample:
        declarations, fields = preamble.declarations("")
        failures = []
        for witness in with_others(found, part.domain):
            try:
                refutation = Refutation(witness, notation, hypotheses).declarations(fields)
                return [*declarations, *refutation, "#print axioms sides_differ"]
            except Unsupported as failure:
                failures.append(failure)
        raise failures[0]
    steps = Steps(problem, notation, hypotheses)
    theorems = list(steps.theorems(part.steps))
    claims, proofs = [], []
    for goal in problem.goals:
        (lhs, left), (rhs, right) = steps.merged(goal.lhs), steps.merged(goal.rhs)
        if lhs != rhs:
            raise Unsupported("the steps do not reach the goal")
        note = f"-- {goal.component}[{goal.position}]"
        claims.append(f"{note}\n    {notation.variable(goal.lhs)} = {notation.variable(goal.rhs)}")
        proofs.append(f".trans {left or 'rfl'} (.symm {right or 'rfl'})")
    conjunction = " ∧\n    ".join(claims) or "True"
    proof = "⟨" + ",\n   ".join(proofs) + "⟩" if proofs[1:] else "".join(proofs) or "trivial"
    heading = f"/-- {remark(part.summary)}. -/\ntheorem sides_agree {BINDERS}"
    theorems.append(f"{heading} :\n    {conjunction} :=\n  {proof}")
    declarations, _ = preamble.declarations("\n".join(theorems))
    return [*declarations, "/-! The proof. -/", *theorems, "#print axioms sides_agree"]


def _library(body: str) -> list[str]:
    """The paragraphs of the library that some text needs."""
    text = resources.files(__package__).joinpath("library.lean").read_text(encoding="utf-8")
    _, opening, *paragraphs = text.strip().split("\n\n")
    code = re.sub(r"/-.*?-/|--[^\n]*", "", body, flags=re.DOTALL)
    words = set(re.findall(r"(?<![.\w«])(?:\w+|[∑∏])", code))
    words |= {name for word, name in _IMPLICIT.items() if word in words}
    ordered = re.search(" [>≥] ", code) or "argmax" in words  # indices use < and ≤
    needed = []
    for paragraph in reversed(paragraphs):
        name = _DECLARATION.search(paragraph)
        if name[1] in words if name else ordered:
            needed.append(paragraph)
            words.update(re.findall(r"\w+", paragraph))
    return [opening, *reversed(needed)]
