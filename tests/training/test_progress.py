import io
import sys

import sympy as sp

import symcat as sc
from symcat.training import fit


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_the_bar_leaves_the_callers_output_alone(monkeypatch, capsys):
    p, x = sp.symbols("p x")
    learner = sc.GradientDescent(0.1, sc.losses.quadratic)(sc.Para(p * x, params=[p], inputs=[x]))
    monkeypatch.setenv("TERM", "xterm")
    for name in ("TTY_COMPATIBLE", "TTY_INTERACTIVE", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(fit, "_SECONDS", 0)
    advance, streams = fit.Progress.advance, set()

    def watched(*arguments):
        advance(*arguments)
        streams.add((sys.stdout, sys.stderr))

    def report(run):
        print("[b]result", len(run.losses))
        print("[b]remark", file=sys.stderr)

    monkeypatch.setattr(fit.Progress, "advance", watched)
    sc.lambdify(learner, "numpy").fit((0,), [1] * 3, [2] * 3, epochs=2, after_epoch=report)
    assert capsys.readouterr().out == "[b]result 1\n[b]result 2\n"
    assert streams == {(sys.stdout, terminal)}
    assert "━" in terminal.getvalue() or "--" in terminal.getvalue()
    assert terminal.getvalue().count("\n[b]remark\n") == 2  # on a line of its own, with no bar
