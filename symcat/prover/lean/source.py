"""A verdict as one self-contained Lean file."""

import re
from collections.abc import Iterator
from importlib import resources

from symcat.errors import SymcatError
from symcat.prover.lean.hypotheses import Hypotheses
from symcat.prover.lean.names import remark
from symcat.prover.lean.notation import Notation
from symcat.prover.lean.refutation import Refutation
from symcat.prover.lean.statement import Statement
from symcat.prover.lean.steps import BINDERS, Steps
from symcat.prover.lean.syntax import Unsupported
from symcat.prover.verdict import Verdict

_HEADER = """/-
Written by symcat, for Lean 4 without Mathlib. To check it, run `lean` on this file.

The statement consists of `Setting`, the definitions in `Input`, `Left` and `Right`, `Hypotheses`,
and the theorem `sides_agree` or `sides_differ`. The rest is proof. `K` is any field of
characteristic 0, such as the reals, and is ordered if anything compares its elements.

Lean checks these equations. It does not check that they are the derivatives that they stand for,
nor their translation from symcat's.
-/"""
_DECLARATION = re.compile(r"^(?:def|theorem|instance) (\w+)", re.MULTILINE)
# Lean finds these by a notation or a type, not by name.
_IMPLICIT = {"∑": "sum", "witness": "decideRange"}


def export(verdict: Verdict) -> str:
    """Lean 4 source whose theorems state a verdict. A `SymcatError` says why there is none.

    >>> import sympy as sp
    >>> from symcat import verify
    >>> x = sp.Symbol("x")
    >>> print(export(verify((x + 1) ** 2, x**2 + 2 * x + 1)).splitlines()[-1])
    #print axioms sides_agree
    """
    try:
        if verdict.status == "unknown":
            raise Unsupported(f"the verdict is unknown: {verdict.reason}")
        body = "\n\n".join(_parts(verdict))
    except Unsupported as reason:
        raise SymcatError(f"Cannot export to Lean: {reason}.") from None
    except RecursionError:
        raise SymcatError("Cannot export to Lean: an equation nests too deeply.") from None
    return "\n\n".join([_HEADER, *_library(body), body]) + "\n"


def _parts(verdict: Verdict) -> Iterator[str]:
    """All parts of a proof. Of a refutation's, those that are refuted and can be exported."""
    singles = verdict._singles()
    reasons, written = [], 0
    for number, part in enumerate(singles, 1):
        if part.status != verdict.status:
            continue
        try:
            declarations = _single(part)
        except Unsupported as reason:
            reasons.append(f"in part {number}, {reason}" if verdict.parts else str(reason))
            if verdict:
                break
            continue
        written += 1
        if part.law and part.law.name:
            declarations.insert(0, f"/-! # {remark(part.law.name)} -/")
        space = f"Part{number}"
        yield from (
            [f"namespace {space}", *declarations, f"end {space}"] if verdict.parts else declarations
        )
    if reasons and (verdict or not written):
        raise Unsupported(reasons[0])


def _single(verdict: Verdict) -> list[str]:
    problem = verdict.problem
    assert problem is not None
    notation = Notation(problem)
    hypotheses = Hypotheses(problem, verdict.domain, notation)
    statement = Statement(problem, notation, hypotheses)
    if found := verdict.counterexample:
        preamble, fields = statement.preamble("")
        refutation = Refutation(found, notation, hypotheses)
        return [*preamble, *refutation.declarations(fields), "#print axioms sides_differ"]
    steps = Steps(problem, notation, hypotheses)
    theorems = list(steps.theorems(verdict.steps))
    claims, proofs = [], []
    for goal in problem.goals:
        if steps.merged(goal.lhs)[0] != steps.merged(goal.rhs)[0]:
            raise Unsupported("the steps do not reach the goal")
        note = f"-- {goal.component}[{goal.position}]"
        claims.append(f"{note}\n    {notation.variable(goal.lhs)} = {notation.variable(goal.rhs)}")
        proofs.append(
            f".trans {steps.path(goal.lhs) or 'rfl'} (.symm {steps.path(goal.rhs) or 'rfl'})"
        )
    summary = ", ".join(filter(None, ["The two sides agree", verdict.scope, verdict.comparison]))
    conjunction = " ∧\n    ".join(claims) or "True"
    proof = "⟨" + ",\n   ".join(proofs) + "⟩" if proofs[1:] else "".join(proofs) or "trivial"
    heading = f"/-- {remark(summary)}. -/\ntheorem sides_agree {BINDERS}"
    theorems.append(f"{heading} :\n    {conjunction} :=\n  {proof}")
    preamble, _ = statement.preamble("\n".join(theorems))
    return [*preamble, "/-! The proof. -/", *theorems, "#print axioms sides_agree"]


def _library(body: str) -> list[str]:
    """The paragraphs of the library that some text needs."""
    text = resources.files(__package__).joinpath("library.lean").read_text(encoding="utf-8")
    _, opening, *paragraphs = text.strip().split("\n\n")
    code = re.sub(r"/-.*?-/|--[^\n]*", "", body, flags=re.DOTALL)
    words = set(re.findall(r"(?<![.\w«])(?:\w+|∑)", code))
    words |= {name for word, name in _IMPLICIT.items() if word in words}
    ordered = bool(re.search(" [>≥] ", code))  # indices are compared by < and ≤
    needed = []
    for paragraph in reversed(paragraphs):
        name = _DECLARATION.search(paragraph)
        if name[1] in words if name else ordered:
            needed.append(paragraph)
            words.update(re.findall(r"\w+", paragraph))
    return [opening, *reversed(needed)]
