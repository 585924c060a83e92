"""Make the pictures in this folder. The derivation needs pdflatex and pdftoppm."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import sympy as sp
from matplotlib.image import imread, imsave

import symcat as sc
from symcat import losses, nn

HERE = Path(__file__).parent
m, n, k = sc.sizes("m n k")
sigma = sp.Function("sigma")
L = sc.GradientDescent(step=sp.Symbol("epsilon"), loss=losses.quadratic)

nn.lstm_cell(m, n).draw(HERE / "lstm-cell.svg", depth=1)
(L(nn.dense(m, n, sigma)) >> L(nn.dense(n, k, sigma))).draw(HERE / "two-learners.svg")

with tempfile.TemporaryDirectory() as folder:
    source = sc.report(L(nn.dense(m, n, sigma)), Path(folder, "page.tex"), title="")
    # The report in two columns, without the notes at its end.
    text = source.read_text("utf-8").partition(r"{\small\color{scquiet} Indices")[0]
    text = text.replace("[a4paper]", "[a4paper, twocolumn]").replace(
        r"\subsection*{Chain rule}", r"\newpage\subsection*{Chain rule}"
    )
    source.write_text(text + r"\thispagestyle{empty}\end{document}", "utf-8")
    for command in ("pdflatex -no-shell-escape page", "pdftoppm -png -singlefile page.pdf page"):
        subprocess.run(command.split(), cwd=folder, check=True, input=b"", capture_output=True)
    page = imread(source.with_suffix(".png"))
rows, columns = np.nonzero(page.min(axis=2) < 1)
inked = page[rows.min() - 16 : rows.max() + 16, columns.min() - 16 : columns.max() + 16]
imsave(HERE / "derivation.png", np.ascontiguousarray(inked))
