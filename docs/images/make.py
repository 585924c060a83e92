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

PAPER = r"""\documentclass[twocolumn]{article}
\usepackage{amsmath, amssymb, tikz}
\setlength{\textheight}{290pt}\setlength{\columnsep}{30pt}\pagestyle{empty}
\begin{document}\input{net}\end{document}"""

with tempfile.TemporaryDirectory() as folder:
    learner = L(nn.dense(m, n, sigma) >> nn.dense(n, k, sigma))
    sc.report(learner, Path(folder, "net.tex"), fragment=True, width="219pt")
    (source := Path(folder, "page.tex")).write_text(PAPER, "utf-8")
    for command in ("pdflatex -no-shell-escape page", "pdftoppm -png -singlefile page.pdf page"):
        subprocess.run(command.split(), cwd=folder, check=True, input=b"", capture_output=True)
    page = imread(source.with_suffix(".png"))
rows, columns = np.nonzero(page.min(axis=2) < 1)
inked = page[rows.min() - 16 : rows.max() + 16, columns.min() - 16 : columns.max() + 16]
imsave(HERE / "derivation.png", np.ascontiguousarray(inked))
