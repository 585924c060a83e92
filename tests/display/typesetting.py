"""Running pdflatex as the judge of LaTeX."""

import re
import shutil
import subprocess

import pytest

needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on the PATH")
_COMPLAINT = r"Overfull|Missing character|multiply.defined|has been referenced but"


def typeset(folder, name):
    """The number of pages of a document that has nothing out of place."""
    command = ["pdflatex", "-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error", name]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout[-2000:]
    log = (folder / f"{name}.log").read_text(errors="replace")
    assert not [line for line in log.splitlines() if re.search(_COMPLAINT, line)]
    return int(re.search(r"\((\d+) pages?", log)[1])
