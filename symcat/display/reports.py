"""Reports: derivations, proofs and refutations, as one file to hand to someone."""

import re
from collections import Counter
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from symcat import files
from symcat.categories.morphism import Morphism
from symcat.display.document import html, markdown, plain, tex
from symcat.display.document.attachments import Attachments
from symcat.display.document.blocks import (
    FULL,
    REPORT,
    Badge,
    Block,
    Code,
    Limits,
    Link,
    Paragraph,
    Section,
    Tabular,
    Text,
    counted,
)
from symcat.display.explain import derivation, proof
from symcat.display.explain.sheet import is_matrix
from symcat.display.math.formula import fenced
from symcat.display.math.signatures import BESIDE, THEN
from symcat.display.math.spelling import letters
from symcat.errors import SymcatError
from symcat.prover.claims.declaration import Outcome
from symcat.prover.verdict import Verdict

Subject = Morphism | Verdict | Outcome
MOST_BYTES = 200_000_000
_PAGES = {".html": html.page, ".tex": tex.page, ".pdf": tex.page}


def check_report_path(path: Any) -> Path:
    """Refuse an unknown suffix, an unwritable path, or a PDF without a TeX engine."""
    target = files.destination(path, (".html", ".md", ".tex", ".pdf"))
    if target.suffix.lower() == ".pdf":
        tex.engine()
    if target.suffix.lower() == ".md":
        Attachments(target).check()
    return target


def report(
    things: Any,
    path: Any,
    *,
    title: str | None = None,
    full: bool = False,
    notation: str = "matrix",
) -> Path:
    """Write verdicts, morphisms or checked claims, one or a list, to a .html, .md, .tex or .pdf.

    A morphism gets its derivation, a proof its steps, and a refutation its witness, worked through.
    Several things get a summary first. The middle of a very long list is left out unless `full`.
    If the report fails, a file already at `path` stays as it was. The diagrams of `a.md` go
    into the folder `a_files`.

    `notation` is "matrix" or "index".

    >>> import pathlib, tempfile
    >>> from symcat import nn
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     text = report(nn.dense(3, 2), pathlib.Path(folder, "dense.md")).read_text("utf-8")
    >>> r"W\\,x + b" in text
    True
    """
    target = check_report_path(path)
    subjects, matrices = _subjects(things), is_matrix(notation)
    anchors = [f"item-{number}" for number in range(1, len(subjects) + 1)]
    limits = FULL if full else REPORT
    blocks = _summary(subjects, anchors) if len(subjects) > 1 else []
    blocks += (_section(*pair, limits, matrices) for pair in zip(subjects, anchors, strict=True))
    blocks.append(_legend())
    suffix = target.suffix.lower()
    beside = Attachments(target)
    page = _PAGES.get(suffix) or partial(markdown.page, link=beside.link)
    source = page(_title(subjects) if title is None else str(title), blocks)
    if len(source) > MOST_BYTES:
        raise SymcatError(
            f"This report would pass {MOST_BYTES // 10**6} MB. Split it into several."
        )
    with beside.writing() if suffix == ".md" else nullcontext():
        files.write(target, tex.pdf(source) if suffix == ".pdf" else source.encode())
    return target


def _subjects(things: Any) -> list[Subject]:
    subjects = list(things) if isinstance(things, list | tuple) else [things]
    if not subjects:
        raise SymcatError("There is nothing to report. Give at least one verdict or morphism.")
    for thing in subjects:
        if not isinstance(thing, Subject):
            raise SymcatError(
                f"A report shows morphisms, verdicts and checked claims, not the "
                f"{type(thing).__name__} {thing!s:.60}. For a law, report verify(law); for a "
                "claim, claim.check()."
            )
    return subjects


def _title(subjects: list[Subject]) -> str:
    if all(isinstance(thing, Morphism) for thing in subjects):
        return "Derivation" + "s" * (len(subjects) > 1)
    return "Verification report"


def _section(thing: Subject, anchor: str, limits: Limits, matrices: bool) -> Section:
    if isinstance(thing, Morphism):
        blocks = derivation.derivation(thing, limits, matrices=matrices, explained=True)
        return Section(derivation.heading(thing), blocks, anchor)
    if isinstance(thing, Verdict):
        return Section(
            proof.heading(thing), proof.argument(thing, limits, matrices=matrices), anchor
        )
    claim, verdict = thing.claim, thing.verdict
    blocks = [Paragraph(_prose(text)) for text in re.split(r"\n\s*\n", claim.statement) if text]
    blocks += [Paragraph([f"Source: {claim.source}."], quiet=True)] if claim.source else []
    remarks = _surprise(thing) + _lean(thing)
    if verdict is None:
        blocks.append(Paragraph(["It could not be checked: ", Code(str(thing.error))]))
    else:
        blocks.append(Paragraph([*proof.heading(verdict), *remarks]))
        blocks += proof.argument(verdict, limits, matrices=matrices)
    return Section([claim.name], blocks, anchor)


def _legend() -> Section:
    f, g, p, x = ((letters(letter),) for letter in "fgpx")
    U, r = ((letters(letter), *fenced(port, "[]")) for letter, port in (("U", p), ("r", x)))
    symbols = {"f": f, "g": g, "p": p, "x": x, "U": U, "r": r}
    symbols |= {"f;g": (*f, THEN, *g), "f⊗g": (*f, BESIDE, *g)}
    pieces = (
        "$f;g$ is $f$ then $g$, and $f⊗g$ is $f$ beside $g$. $U$ is the parameter $p$ after "
        "one update, and $r$ is what a learner requests in place of the input $x$. A bar marks an "
        "adjoint, and a tilde the right side of a law. Indices start at 0."
    )
    composition: Text = [symbols.get(piece, piece) for piece in pieces.split("$")]
    diagrams = (
        "Diagrams run from left to right, and parameters enter from above, through their optimiser "
        "if they have one. In a learner or an "
        "optic, red wires run backwards and carry updates out. A dashed frame is a functor applied "
        "to what it holds. A black dot copies or discards, a white dot is zero, ⊕ adds, and ⊙ "
        "multiplies entry by entry."
    )
    return Section(["Notation"], [Paragraph(composition), Paragraph([diagrams])], "notation")


def _prose(text: str) -> Text:
    """A docstring's paragraph, in which backticks mark code and nothing else is markup."""
    pieces = re.split(r"`([^`]+)`", " ".join(text.split()))
    return [Code(piece) if k % 2 else piece for k, piece in enumerate(pieces)]


def _surprise(outcome: Outcome) -> Text:
    return [] if outcome.as_expected else [f" (expected: {outcome.claim.expectation})"]


def _lean(outcome: Outcome) -> Text:
    """Only what Lean's kernel accepted counts as checked."""
    status = outcome.lean and outcome.lean.status
    if status == "rejected":
        return [f". Lean rejected its export: {outcome.lean.reason}"]
    return [". Lean checked it again."] if status == "accepted" else []


def _summary(subjects: list[Subject], anchors: list[str]) -> list[Block]:
    outcomes = [thing for thing in subjects if isinstance(thing, Outcome)]
    tally = Counter(thing.status for thing in subjects if not isinstance(thing, Morphism))
    sentence = ", ".join(f"{number} {status}" for status, number in tally.most_common())
    sentence = f"{counted(tally.total(), 'claim')}: {sentence}. " if tally else ""
    if outcomes:
        surprises = sum(not outcome.as_expected for outcome in outcomes)
        sentence += f"{surprises} did not get" if surprises else "Each got"
        sentence += " the verdict expected. "
    accepted = [x for x in outcomes if x.lean and x.lean.status == "accepted"]
    sentence += f"Lean checked {len(accepted)} of them again. " if accepted else ""

    header, shares = ["Name", "Verdict", "Statement"], [0.27, 0.13, 0.6]
    rows = [_row(*pair) for pair in zip(subjects, anchors, strict=True)]
    if accepted:
        header, shares = [*header, "Lean"], [0.27, 0.13, 0.5, 0.1]
        for row, thing in zip(rows, subjects, strict=True):
            row.append(["checked" if any(thing is outcome for outcome in accepted) else ""])
    if not tally:
        header, shares, rows = ["Name", "Type"], [0.4, 0.6], [row[::2] for row in rows]
    opening: Text = [sentence, "The ", Link("notation", "notation"), " is explained at the end."]
    return [Paragraph(opening), Tabular(header, rows, shares)]


def _row(thing: Subject, anchor: str) -> list[Text]:
    if isinstance(thing, Morphism):
        return [[Link(f"{thing!s:.60}", anchor)], [], derivation.heading(thing)]
    badge = Badge(thing.status, thing.status)
    if isinstance(thing, Outcome):
        summary = _prose(re.split(r"\n\s*\n", thing.claim.statement)[0])
        return [[Link(thing.claim.name, anchor)], [badge, *_surprise(thing)], summary]
    name = (thing.law is not None and thing.law.name) or f"Law {anchor.removeprefix('item-')}"
    scope = plain.text(proof.heading(thing)[1:]).removeprefix(f" {name}").strip(" ,")
    return [[Link(name, anchor)], [badge], [scope]]
