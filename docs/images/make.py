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
    pdf = sc.report(L(nn.dense(m, n, sigma)), Path(folder, "page.pdf"))
    # The part of the first page between its title and its notes.
    crop = ["-r", "150", "-x", "110", "-y", "195", "-W", "760", "-H", "1215"]
    subprocess.run(["pdftoppm", "-png", "-singlefile", *crop, pdf, pdf.with_suffix("")], check=True)
    page = imread(pdf.with_suffix(".png"))
imsave(HERE / "derivation.png", np.ascontiguousarray(page))
