"""`symcat verify`: check claims, and compare their verdicts with the expected ones."""

import json
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import track

from symcat.cli import streams
from symcat.errors import SymcatError
from symcat.prover.claims.declaration import Claim, Outcome
from symcat.prover.claims.loading import load
from symcat.prover.claims.parallel import check

_COLOURS = {"proved": "green", "refuted": "magenta", "unknown": "yellow", "error": "red"}
_FILE = click.Path(path_type=Path)


@click.command()
@click.argument("paths", nargs=-1, type=_FILE, metavar="[PATH]...")
@click.option("--report", type=_FILE, help="Write a report: .html, .md, .tex or .pdf.")
@click.option(
    "--notation", type=click.Choice(["matrix", "index"]), help="The report's; matrix by default."
)
@click.option("--width", metavar="LENGTH", help="Fit the report to a TeX length, such as 8.5cm.")
@click.option("--fragment", is_flag=True, help="Write a .tex report for a paper to input.")
@click.option("--lean", type=_FILE, metavar="DIR", help="Write NAME.lean for each claim into DIR.")
@click.option("--check-lean", is_flag=True, help="Have Lean 4 check the files that --lean writes.")
@click.option(
    "-k", "--only", multiple=True, metavar="NAME", help="Check these claims; * is a wildcard."
)
@click.option("--jobs", type=click.IntRange(min=1), default=1, help="Check this many at a time.")
@click.option("--scheduler", metavar="ADDRESS", help="Check them on a Dask cluster.")
@click.option("--timeout", type=click.FloatRange(0, min_open=True), help="Seconds for each claim.")
@click.option(
    "--json", "as_json", is_flag=True, help="Print a list of objects, one for each claim."
)
def verify(
    paths: tuple[Path, ...],
    report: Path | None,
    notation: str | None,
    width: str | None,
    fragment: bool,
    lean: Path | None,
    check_lean: bool,
    only: tuple[str, ...],
    jobs: int,
    scheduler: str | None,
    timeout: float | None,
    as_json: bool,
) -> None:
    """Check the claims in Python files or folders, or without any, the built-in catalogue.

    A proof file is Python, and runs as such. The exit status is 0 when every claim gets its
    expected verdict, 1 when one does not, 2 on bad input, and 130 after Ctrl-C.
    """
    style: dict[str, Any] = {"notation": notation or "matrix", "width": width, "fragment": fragment}
    if report:
        from symcat.display import reports

        reports.check_report(report, **style)
    elif notation or width is not None or fragment:
        raise SymcatError("--notation, --width and --fragment shape a report. Add --report FILE.")
    if lean or check_lean:
        _prepare_lean(lean, check_lean)
    with streams.stdout_to_stderr():  # what a claim prints is no result
        claims = _chosen(load(paths), only)
        with closing(check(claims, jobs=jobs, executor=scheduler, timeout=timeout)) as running:
            outcomes = _collected(running, "Verifying", len(claims))
    if lean:
        # Each Lean is a process of its own, so threads are enough.
        threads = ThreadPoolExecutor(jobs)
        try:
            certify = partial(_certified, folder=lean, run=check_lean)
            outcomes = _collected(threads.map(certify, outcomes), "Lean", len(claims))
        finally:
            threads.shutdown(cancel_futures=True)
    click.echo(json.dumps([*map(_record, outcomes)], indent=2) if as_json else _table(outcomes))
    for outcome in outcomes:
        if outcome.error:
            click.echo(f"{outcome.claim.name}: {outcome.error}", err=True)
        if _rejected(outcome):
            click.echo(f"{outcome.claim.name}: Lean REJECTED it: {outcome.lean.reason}", err=True)
    if report:
        click.echo(f"Wrote {reports.report(outcomes, report, **style)}", err=True)
    if any(not outcome.as_expected or _rejected(outcome) for outcome in outcomes):
        raise SystemExit(1)


def _collected(outcomes: Iterable[Outcome], label: str, total: int) -> list[Outcome]:
    console = Console(stderr=True)
    quiet = not console.is_terminal
    return list(track(outcomes, label, total, console=console, transient=True, disable=quiet))


def _chosen(claims: list[Claim], patterns: tuple[str, ...]) -> list[Claim]:
    for pattern in patterns:
        if not any(fnmatchcase(claim.name, pattern) for claim in claims):
            near = get_close_matches(pattern, [claim.name for claim in claims])
            hint = f" Did you mean {' or '.join(near)}?" if near else ""
            raise SymcatError(f"No claim is named {pattern}.{hint}")
    return [c for c in claims if any(fnmatchcase(c.name, pattern) for pattern in patterns or "*")]


def _prepare_lean(folder: Path | None, run: bool) -> None:
    from symcat.prover import lean

    if folder is None:
        raise SymcatError("--check-lean checks the files that --lean DIR writes. Give both.")
    if run:
        lean.require_lean()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SymcatError(
            f"Cannot write to {folder}: {error.strerror}. Choose another folder."
        ) from None


def _certified(outcome: Outcome, folder: Path, run: bool) -> Outcome:
    from symcat.prover import lean

    if outcome.verdict is None:
        return outcome
    return replace(outcome, lean=lean.certify(outcome.verdict, outcome.claim.name, folder, run=run))


def _rejected(outcome: Outcome) -> bool:
    return outcome.lean is not None and outcome.lean.status == "rejected"


def _record(outcome: Outcome) -> dict[str, Any]:
    verdict = outcome.verdict
    witness = None if verdict is None else verdict.counterexample
    return {
        "name": outcome.claim.name,
        "status": outcome.status,
        "expected": outcome.claim.expect,
        "conditions": [] if verdict is None else list(map(str, verdict.conditions)),
        "seconds": round(outcome.seconds, 4),
        "assumptions": [] if verdict is None else list(map(str, verdict.assumptions)),
        "counterexample": witness and str(witness),
        "reason": outcome.error if verdict is None else verdict.reason,
        "lean": outcome.lean and outcome.lean.status,
        "as_expected": outcome.as_expected,
        "parts": [{"name": name, "status": part.status} for name, part in outcome.named_parts],
    }


def _table(outcomes: list[Outcome]) -> str:
    width = max(len(outcome.claim.name) for outcome in outcomes)
    lines = []
    for outcome in outcomes:
        status = _coloured(outcome.status)
        lines.append(f"{status}  {outcome.claim.name:{width}}  {_remarks(outcome)}".rstrip())
        # One proof speaks for all the laws of a list, but one refutation does not.
        if outcome.status != "proved" and len(parts := outcome.named_parts) > 1:
            lines += [f"{'':9}  {_coloured(part.status)}  {name}" for name, part in parts]
    tally = Counter(outcome.status for outcome in outcomes)
    surprises = sum(not outcome.as_expected for outcome in outcomes)
    summary = ", ".join(f"{tally[status]} {status}" for status in _COLOURS if tally[status])
    summary += f"; {surprises} not as expected." if surprises else "; all as expected."
    if exports := Counter(outcome.lean.status for outcome in outcomes if outcome.lean):
        summary += (
            f" Lean: {', '.join(f'{number} {status}' for status, number in exports.items())}."
        )
    return "\n".join([*lines, "", summary])


def _coloured(status: str) -> str:
    return click.style(f"{status:7}", fg=_COLOURS[status])


def _remarks(outcome: Outcome) -> str:
    verdict, remarks = outcome.verdict, []
    if not outcome.as_expected:
        remarks.append(click.style(f"EXPECTED {outcome.claim.expectation}", fg="red", bold=True))
    if verdict is not None and verdict.status == "proved":
        remarks.append(verdict._qualified(1))
    elif verdict is not None:
        witness = verdict.counterexample
        brief = (
            witness
            and outcome.as_expected
            and f"{witness.component}: {witness.lhs} vs {witness.rhs}"
        )
        remarks.append(brief or str(witness or verdict.reason))
    if outcome.lean:
        why = f": {outcome.lean.reason}" if outcome.lean.status == "not exported" else ""
        remarks.append(f"[Lean: {outcome.lean.status}{why}]")
    return "  ".join(filter(None, remarks))
