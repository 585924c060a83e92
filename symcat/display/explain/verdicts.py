"""A verdict in full: its heading, its statement, and then the proof or the witness."""

from collections import Counter

from symcat.display.document.blocks import Badge, Block, Limits, Paragraph, Section, Text, counted
from symcat.display.explain.correction import correction, is_due
from symcat.display.explain.proof import proof
from symcat.display.explain.refutation import refutation
from symcat.display.explain.statement import Statement
from symcat.display.math import signatures
from symcat.display.math.spelling import label
from symcat.prover.verdict import Verdict


def singles(verdict: Verdict) -> list[Verdict]:
    return [single for part in verdict.parts for single in singles(part)] or [verdict]


def heading(verdict: Verdict) -> Text:
    """The status, the law's name, and what it ranges over."""
    name = "" if verdict.law is None else verdict.law.name
    text: Text = [Badge(verdict.status), f" {name}" * bool(name)]
    if verdict.parts:
        tally = Counter(single.status for single in singles(verdict))
        counts = ", ".join(f"{number} {status}" for status, number in tally.items())
        text.append(f" {counted(tally.total(), 'law')}" + f": {counts}" * (len(tally) > 1))
    scope = _scope(verdict) if verdict else []
    text += [", " if name or verdict.parts else " ", *scope] if scope else []
    return [*text, *(f", {caveat}" for caveat in verdict._caveats())] if verdict else text


def _scope(verdict: Verdict) -> Text:
    if verdict._unmet:
        return [verdict.scope]
    programs = [single.problem.program for single in singles(verdict) if single.problem]
    sizes = (size.name for size in verdict._sizes)
    functions = ((f.inverts or f).name for program in programs for f in program.functions)
    text: Text = []
    for word, names in (("all", sizes), ("any", functions)):
        for k, name in enumerate(signatures.shortened([*map(label, sorted(set(names)))], 6)):
            text += [", " if k else f"{' and' if text else 'for'} {word} ", name]
    return text


def argument(
    verdict: Verdict, limits: Limits, *, matrices: bool, drawn: bool = True
) -> list[Block]:
    """What follows the heading."""
    if not verdict.parts:
        return _of_one_law(verdict, limits, matrices, drawn)
    numbered = list(enumerate(singles(verdict), 1))
    # Those that failed come first.
    chosen = sorted(numbered, key=lambda part: bool(part[1]))[: limits.parts]
    sections: list[Block] = [
        Section(
            [f"{k}. ", *heading(part)],
            argument(part, limits, matrices=matrices, drawn=drawn),
            folded=bool(part),
        )
        for k, part in chosen
    ]
    return sections + limits.notice(len(numbered) - len(chosen), "laws")


def _of_one_law(verdict: Verdict, limits: Limits, matrices: bool, drawn: bool) -> list[Block]:
    witness, law = verdict.counterexample, verdict.law
    if witness and law is not None and is_due(law, witness, matrices=matrices):
        return correction(law, witness, limits, matrices=matrices)
    reason = [Paragraph([f"Neither proved nor refuted: {verdict.reason}"])] * bool(verdict.reason)
    if not verdict.problem:
        return [*reason]
    statement = Statement(verdict, limits, matrices)
    blocks = statement.blocks(drawn)
    if witness:
        return blocks + statement.ports() + refutation(witness, statement.witness_printer, limits)
    if not verdict:
        return [*blocks, *reason]
    return [*blocks, *statement.conditions(), proof(verdict, statement.sheet, limits)]
