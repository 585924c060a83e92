"""Typesetting LaTeX through a TeX engine on the path."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from symcat.errors import SymcatError

ENGINES = ("pdflatex", "xelatex", "lualatex")
_OPTIONS = ("-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error")


def engine() -> str:
    """The path of a TeX engine."""
    if found := next(filter(None, map(shutil.which, ENGINES)), None):
        return found
    raise SymcatError(
        f"A PDF needs one of {', '.join(ENGINES)} on the PATH, and none was found. Install TeX "
        "Live or MiKTeX, or write a .tex or .html report instead."
    )


def pdf(source: str) -> bytes:
    """Typeset a document in a folder of its own, with shell escape off."""
    command = [engine(), *_OPTIONS, "report.tex"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "report.tex").write_text(source, encoding="utf-8")
        try:
            run = subprocess.run(
                command,
                cwd=folder,
                env={**os.environ, "openout_any": "p"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
            )
        except OSError as error:
            raise SymcatError(f"Cannot run {command[0]}: {error}. Write a .tex report.") from None
        if run.returncode == 0 and (result := Path(folder, "report.pdf")).exists():
            return result.read_bytes()
    complaint = next(
        (line for line in run.stdout.splitlines() if line[:1] == "!"), run.stderr[-200:]
    )
    raise SymcatError(
        f"{Path(command[0]).name} failed: {complaint.lstrip('! ').strip()} It needs the packages "
        "amsmath, booktabs, geometry, hyperref, lmodern and tikz. A .tex report has the source."
    )
