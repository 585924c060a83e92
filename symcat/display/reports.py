"""Reports: derivations, proofs and refutations, as one file to hand to someone."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from symcat import files
from symcat.categories.morphism import Morphism
from symcat.display.document import html, markdown, pdf, tex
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
from symcat.display.document.lengths import ems
from symcat.display.document.renaming import renamed
from symcat.display.explain import derivation, selection, verdicts
from symcat.display.explain.sheet import is_matrix
from symcat.display.math.formula import fenced
from symcat.display.math.signatures import BESIDE, THEN
from symcat.display.math.spelling import letters
from symcat.errors import SymcatError
from symcat.prover.claims.declaration import Outcome
from symcat.prover.verdict import Verdict

Subject = Morphism | Verdict | Outcome
MOST_BYTES = 200_000_000
_SUFFIXES = (".html", ".md", ".tex", ".pdf")


def check_report(
    path: Any, *, notation: Any = "matrix", width: Any = None, fragment: bool = False
) -> Path:
    """Refuse bad options, an unknown suffix, an unwritable path, or a PDF without a TeX engine."""
    target = files.destination(path, _SUFFIXES)
    is_matrix(notation)
    ems(width)
    if fragment and target.suffix.lower() != ".tex":
        raise SymcatError(f"A fragment is LaTeX, so write it to a .tex file, not {target.name}.")
    if target.suffix.lower() == ".pdf":
        pdf.engine()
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
    width: str | None = None,
    fragment: bool = False,
    sections: str | Collection[str] | None = None,
    names: Mapping[str, str] | None = None,
) -> Path:
    """Write verdicts, morphisms or checked claims, one or a list, to a .html, .md, .tex or .pdf.

    A morphism gets its derivation, a proof its steps, and a refutation its witness, worked through.
    Several things get a summary first. The middle of a very long list is left out unless `full`.
    If the report fails, a file already at `path` stays as it was. The diagrams of `a.md` go
    into the folder `a_files`.

    `notation` is "matrix" or "index". Everything is fitted to `width`, a TeX length such as
    "8.5cm". A `fragment` is LaTeX for a paper to input, with labelled equations and no preamble.
    `sections` keeps only those named, such as "diagram" or "chain rule". `names` renames symbols,
    as in {"W": "A", "epsilon": "eta"}.

    >>> import pathlib, tempfile
    >>> from symcat import nn
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "dense.tex")
    ...     text = report(nn.dense(3, 2), path, fragment=True, names={"W": "A"}).read_text("utf-8")
    >>> "A x + b" in text
    True
    """
    target = check_report(path, notation=notation, width=width, fragment=fragment)
    subjects, kept, suffix = _subjects(things), selection.chosen(sections), target.suffix.lower()
    room = ems(width) or (tex.COLUMN if fragment else None)
    across = room or (tex.PAGE if suffix in (".tex", ".pdf") else None)
    limits = replace(FULL if full else REPORT, room=across and across / tex.SMALLEST)
    blocks = renamed(_contents(subjects, limits, is_matrix(notation), kept, fragment), names)
    legend = renamed(
        _legend(), {old: new for old, new in (names or {}).items() if old in ("U", "r")}
    )
    blocks += [legend] * ("notation" in kept and not (fragment and sections is None))
    heading = _title(subjects) if title is None else str(title)
    beside = Attachments(target)
    if fragment:
        source = tex.fragment(None if title is None else heading, blocks, room, target.stem)
    elif suffix == ".md":
        source = markdown.page(heading, blocks, beside.link, room)
    else:
        source = (html.page if suffix == ".html" else tex.page)(heading, blocks, room)
    if len(source) > MOST_BYTES:
        raise SymcatError(
            f"This report would pass {MOST_BYTES // 10**6} MB. Split it into several."
        )
    with beside.writing() if suffix == ".md" else nullcontext():
        files.write(target, pdf.pdf(source) if suffix == ".pdf" else source.encode())
    return target


def _contents(
    subjects: list[Subject], limits: Limits, matrices: bool, kept: set[str], fragment: bool
) -> list[Block]:
    anchors = [f"item-{number}" for number in range(1, len(subjects) + 1)]
    whole = (_section(*pair, limits, matrices) for pair in zip(subjects, anchors, strict=True))
    items = [replace(item, blocks=selection.selected(item.blocks, kept)) for item in whole]
    is_explained = "notation" in kept and not fragment
    summary = _summary(subjects, anchors, is_explained) if items[1:] and "summary" in kept else []
    if not (summary or any(item.blocks for item in items) or kept & {"statement", "notation"}):
        raise SymcatError(
            f"The report would be empty: nothing in it has a section {' or '.join(sorted(kept))}."
        )
    # The heading is a part of the statement, and a paper has its own.
    return (
        items[0].blocks
        if fragment and not items[1:] and "statement" not in kept
        else [*summary, *items]
    )


def _subjects(things: Any) -> list[Subject]:
    subjects = list(things) if isinstance(things, list | tuple | Iterator) else [things]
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
            verdicts.heading(thing), verdicts.argument(thing, limits, matrices=matrices), anchor
        )
    claim, verdict = thing.claim, thing.verdict
    blocks = [Paragraph(_prose(text)) for text in re.split(r"\n\s*\n", claim.statement) if text]
    blocks += [Paragraph([f"Source: {claim.source}."], quiet=True)] if claim.source else []
    remarks = _surprise(thing) + _lean(thing)
    if verdict is None:
        blocks.append(Paragraph(["It could not be checked: ", Code(str(thing.error))]))
    else:
        blocks.append(Paragraph([*verdicts.heading(verdict), *remarks]))
        blocks += verdicts.argument(verdict, limits, matrices=matrices)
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
        "if they have one. In a learner or an optic, red wires run backwards and carry updates "
        "out. A dashed frame is a functor applied to what it holds. A black dot copies or "
        "discards, a white dot is zero, ⊕ adds, and ⊙ multiplies entry by entry."
    )
    return Section(["Notation"], [Paragraph([*composition, " ", diagrams], quiet=True)], "notation")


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


def _summary(subjects: list[Subject], anchors: list[str], is_explained: bool) -> list[Block]:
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
    opening: Text = [sentence] if sentence else []
    if is_explained:
        opening += ["The ", Link("notation", "notation"), " is explained at the end."]
    return [*[Paragraph(opening)] * bool(opening), Tabular(header, rows, shares)]


def _row(thing: Subject, anchor: str) -> list[Text]:
    if isinstance(thing, Morphism):
        return [[Link(f"{thing!s:.60}", anchor)], [], derivation.heading(thing)]
    badge = Badge(thing.status)
    if isinstance(thing, Outcome):
        summary = _prose(re.split(r"\n\s*\n", thing.claim.statement)[0])
        return [[Link(thing.claim.name, anchor)], [badge, *_surprise(thing)], summary]
    name = (thing.law is not None and thing.law.name) or f"Law {anchor.removeprefix('item-')}"
    scope = verdicts.heading(thing)[2:]  # after the status and the name
    scope[:1] = [x.lstrip(" ,") if isinstance(x, str) else x for x in scope[:1]]
    return [[Link(name, anchor)], [badge], scope]
