import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def kinds(notebook):
    return [sorted(output.get("data", [output.get("name")])) for output in outputs(notebook)]


def test_the_course_is_there():
    assert [path.name[0] for path in NOTEBOOKS] == list("12345678")


@pytest.mark.thorough
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_is_stored_with_its_outputs(path, tmp_path):
    if "import torch" in path.read_text("utf-8"):
        pytest.importorskip("torch")
    stored, fresh = (nbformat.read(path, as_version=4) for _ in range(2))
    NotebookClient(fresh, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    # The first plot on a machine may say that it is building a cache of fonts.
    assert [kind for kind in kinds(fresh) if kind != ["stderr"]] == kinds(stored)
    assert {"image/png", "text/html"} <= {name for kind in kinds(stored) for name in kind}
    assert path.stat().st_size < 300_000
    prose = "\n".join(cell.source for cell in stored.cells if cell.cell_type == "markdown")
    links = re.findall(r"\]\((.*?)\)", re.sub(r"\$.*?\$", "", prose))
    assert all((path.parent / link).exists() for link in links)


@pytest.mark.thorough
def test_the_plot_of_a_run_is_shown_once_with_or_without_the_inline_backend():
    start = "from symcat.training.fit import Run; run = Run((), [2.0, 1.0], {}, range(2))"
    cells = [start, "run.plot()", "figure = run.plot()", "%matplotlib inline", "run.plot()"]
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
    NotebookClient(notebook, timeout=600).execute()
    shown = [[sorted(x.data) for x in cell.outputs if "data" in x] for cell in notebook.cells]
    picture = [["image/png", "text/plain"]]
    assert shown == [[], picture, [], [], picture]
