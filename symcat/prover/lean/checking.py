"""Writing exports to files, and having Lean check them."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, Protocol

from symcat import files
from symcat.errors import SymcatError
from symcat.prover.lean.names import file_name

_STANDARD_AXIOMS = {"propext", "Classical.choice", "Quot.sound"}
_PATIENCE, _TRIAL_PATIENCE = 1800, 600  # seconds; elan may first have to fetch a toolchain
_TRIAL = """open Std Lean.Grind
theorem trial (x : Int) : x + 1 > x := by grind
#print axioms trial
"""
_INSTALL = (
    "Install Lean 4.33 with `micromamba create -p DIR -c conda-forge lean4=4.33` or with elan, "
    "and put `lean` on the PATH or set SYMCAT_LEAN to DIR/bin/lean."
)
_AXIOMS = re.compile(r"'[\w.]+' (?:depends on axioms: \[([^\]]*)\]|does not depend on any axioms)")


@dataclass(frozen=True)
class LeanResult:
    """What became of an export. Only "accepted" means that Lean checked it.

    >>> LeanResult("not exported", "the verdict is unknown").status
    'not exported'
    """

    status: Literal["exported", "accepted", "rejected", "not exported"]
    reason: str = ""


class Exportable(Protocol):
    def to_lean(self) -> str: ...


def require_lean() -> Path:
    """The program that SYMCAT_LEAN names, or else `lean` on the PATH. It has been seen to work."""
    chosen = os.environ.get("SYMCAT_LEAN")
    if found := shutil.which(chosen or "lean"):
        return _working(Path(found).absolute())
    problem = (
        f"SYMCAT_LEAN is {chosen}, which is not a program" if chosen else "Lean is not on the PATH"
    )
    raise SymcatError(f"{problem}. {_INSTALL}")


@cache
def _working(lean: Path) -> Path:
    """A Lean that fails on a plain truth would otherwise seem to reject every proof."""
    try:
        done = _run(lean, "--stdin", _TRIAL, _TRIAL_PATIENCE)
    except subprocess.TimeoutExpired:
        said = f"no answer within {_TRIAL_PATIENCE} s"
    else:
        if not done.returncode and _AXIOMS.search(done.stdout):
            return lean
        said = " ".join(done.stdout.split()) or f"status {done.returncode} and no output"
    raise SymcatError(f"{lean} cannot check even a trivial theorem ({said:.300}). {_INSTALL}")


def _run(
    lean: Path, argument: Path | str, text: str, seconds: int
) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            [lean, argument],
            input=text,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=seconds,
        )
    except OSError as error:
        raise SymcatError(f"Cannot run {lean}: {error.strerror}. {_INSTALL}") from None


def certify(verdict: Exportable, name: str, directory: Path | str, *, run: bool) -> LeanResult:
    """Write a verdict to NAME.lean in a folder and, with `run`, have Lean check that file."""
    path = Path(directory) / file_name(name)
    try:
        path.unlink(missing_ok=True)  # an earlier export must not pass for this verdict's
        try:
            source = verdict.to_lean()
        except SymcatError as error:
            return LeanResult("not exported", str(error).removeprefix("Cannot export to Lean: "))
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SymcatError(
            f"Cannot write {path}: {error.strerror}. Choose another folder."
        ) from None
    files.write(path, source.encode())
    return check(path) if run else LeanResult("exported")


def check(path: Path) -> LeanResult:
    """Run Lean on a file. It must report no error, and only standard axioms for each theorem."""
    try:
        done = _run(require_lean(), path.absolute(), "", _PATIENCE)
    except subprocess.TimeoutExpired:
        return LeanResult("rejected", f"Lean did not finish {path} within {_PATIENCE} s")
    output = done.stdout.replace(str(path.absolute()), "")
    if complaint := re.search(
        r"^(?::(\d+):\d+: )?(error\b.*|warning: .*\bsorry\b.*)", output, re.MULTILINE
    ):
        return LeanResult("rejected", f"{path}:{complaint[1] or 1}: {complaint[2]}")
    if done.returncode:
        return LeanResult("rejected", f"Lean stopped with status {done.returncode} on {path}")
    lists = _AXIOMS.findall(output)
    asked = re.findall(r"^#print axioms ", path.read_text(encoding="utf-8"), re.MULTILINE)
    if not lists or len(lists) != len(asked):
        return LeanResult("rejected", f"Lean did not list the axioms of each theorem in {path}")
    if others := {x for axioms in lists for x in re.findall(r"[^,\s]+", axioms)} - _STANDARD_AXIOMS:
        return LeanResult("rejected", f"{path} depends on the axiom {min(others)}")
    return LeanResult("accepted")
