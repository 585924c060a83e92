"""Budgets, timeouts, interruption and repeatability."""

import _thread
import gc
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import flint
import pytest
import sympy as sp

import symcat as sc
from symcat.prover.refute.witness import Witnesses

xs = sp.symbols("x:30")
# True, but only after 3**30 cases.
ENDLESS = (sum(sp.Abs(x) for x in xs), sum(sp.Max(x, 0) - sp.Min(x, 0) for x in xs))
# False, but 53 bits cannot tell the sides apart.
CLOSE = (sp.exp(xs[0]), sp.exp(xs[0] * (1 + sp.Rational(1, 10**40))))


def test_running_out_of_work_is_unknown():
    verdict = sc.verify(*ENDLESS, budget=5_000)
    assert verdict.status == "unknown"
    assert "budget" in verdict.reason


def test_a_huge_expansion_is_unknown():
    total = sum(xs[:12])
    verdict = sc.verify((total + 1) ** 60, (total**2 + 2 * total + 1) ** 30, budget=100_000)
    assert verdict.status == "unknown"


def test_a_timeout_stops_it_in_a_thread():
    with ThreadPoolExecutor(1) as pool:
        verdict = pool.submit(sc.verify, *ENDLESS, timeout=0.2, budget=10**15).result()
    assert verdict.reason == "the timeout of 0.2 s passed"


def test_a_precision_set_in_the_midst_of_a_proof_stays_and_does_no_harm(monkeypatch):
    refute = Witnesses.refute

    def meddled(*arguments):
        flint.ctx.prec = 10
        return refute(*arguments)

    monkeypatch.setattr(flint.ctx, "prec", 20)
    monkeypatch.setattr(Witnesses, "refute", meddled)
    assert (sc.verify(*CLOSE).status, flint.ctx.prec) == ("refuted", 10)


def test_threads_share_flints_precision_and_leave_it_as_it_was(monkeypatch):
    monkeypatch.setattr(flint.ctx, "prec", 20)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            verdicts = list(pool.map(sc.verify, [CLOSE] * 40))
    finally:
        sys.setswitchinterval(interval)
    assert {verdict.status for verdict in verdicts} == {"refuted"}
    assert flint.ctx.prec == 20


def test_ctrl_c_stops_it():
    gc.collect()  # Python drops an interrupt that lands in a finaliser of other tests' garbage
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        sc.verify(*ENDLESS, budget=10**15, timeout=30)


@pytest.mark.thorough
def test_a_witness_is_the_same_in_every_process():
    script = (
        "import sympy as sp, symcat as sc\n"
        "m, n = sc.sizes('m n'); f = sc.nn.dense(m, n, sp.Function('s'))\n"
        "L = lambda step: sc.GradientDescent(step, sc.Loss.opaque('e'))(f)\n"
        "print(sc.verify(L(1), L(sp.Symbol('a') * n)))"
    )
    runs = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(runs) == 1
    assert runs.pop().startswith(b"refuted")
