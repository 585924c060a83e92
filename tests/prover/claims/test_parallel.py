"""Claims on executors, including workers that die."""

import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sympy as sp

import symcat as sc
from symcat.prover.claims.loading import load


def claims():
    x = sp.Symbol("x")
    return [
        sc.claim("true")(lambda: ((x + 1) ** 2, x**2 + 2 * x + 1)),
        sc.claim("false", expect="refuted")(lambda: (abs(x), x)),
        sc.claim("raises")(lambda: 1 / 0),
    ]


def fatal():
    return sc.claim("fatal")(lambda: os._exit(1))


def test_a_claim_pickles_by_value():
    assert pickle.loads(pickle.dumps(claims()[1])).check().verdict.counterexample.lhs == 1


def test_and_so_do_the_modules_beside_its_file(tmp_path):
    (tmp_path / "_helpers").mkdir()
    (helper := tmp_path / "_helpers/twice.py").write_text("def twice(x): return 2 * x")
    (tmp_path / "mine.py").write_text(
        "import symcat as sc, _helpers.twice\n"
        "sc.claim('mine')(lambda: (_helpers.twice.twice(2), 4))"
    )
    sent = pickle.dumps(load([tmp_path]))
    helper.unlink()
    assert sc.check(pickle.loads(sent))


def test_any_executor():
    with ThreadPoolExecutor(2) as pool:
        outcomes = list(sc.check(claims(), executor=pool))
    assert [outcome.status for outcome in outcomes] == ["proved", "refuted", "error"]
    assert "test_parallel.py:22: ZeroDivisionError" in outcomes[2].error


@pytest.mark.thorough
def test_a_process_that_dies_costs_only_its_own_claim():
    lock = threading.Lock()
    unsendable = sc.claim("unsendable")(lambda: (lock.locked(), 0))
    outcomes = list(sc.check([fatal(), *claims(), unsendable], jobs=2))
    assert [x.status for x in outcomes] == ["error", "proved", "refuted", "error", "error"]
    assert "worker failed (the process exited with status 1)" in outcomes[0].error
    assert "cannot be sent to a worker" in outcomes[-1].error


SCRIPT = """\
import functools
import sympy as sp
import symcat as sc

print("the script ran")
x = sp.Symbol("x")


@functools.cache
def power(n):
    return x * power(n - 1) if n else 1


square = sc.claim("square")(lambda: print("σ") or (power(2), x**2))
print(*(outcome.status for outcome in sc.check([square], jobs=2)))
"""


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT, "utf-8")
    command = [sys.executable, "-X", "utf8", tmp_path / "script.py"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert (done.stdout, done.stderr) == ("the script ran\nproved\n", "σ\n")


@pytest.mark.parametrize("in_threads", [False, True])
def test_a_timeout_covers_the_claims_own_code(in_threads):
    released, stopped = threading.Event(), threading.Event()

    @sc.claim("loops", expect="unknown")
    def loops():
        try:
            while True:
                sum(range(10))
        finally:
            stopped.set()

    blocks = sc.claim("blocks")(lambda: released.wait())
    with ThreadPoolExecutor(1) as pool:
        outcomes = list(
            sc.check([loops, blocks], executor=pool if in_threads else None, timeout=0.2)
        )
    released.set()
    assert stopped.wait(60)
    assert not any(outcomes) and all("timeout of 0.2 s passed" in x.error for x in outcomes)
    assert int(outcomes[0].error.split(":")[1]) - loops.line in (3, 4)


def test_a_timeout_changes_nothing_for_claims_that_are_in_time():
    ran = []
    noted = sc.claim("noted")(lambda: ran.append(True) or (2, 2))
    outcomes = list(sc.check([noted, *claims()], timeout=float("inf")))
    assert ran and [x.status for x in outcomes] == ["proved", "proved", "refuted", "error"]
    assert "test_parallel.py:22: ZeroDivisionError" in outcomes[-1].error
    with pytest.raises(sc.SymcatError, match="positive number"):
        sc.check(noted, timeout=-1)


def test_a_dask_cluster_outlives_crashes_and_may_close(tmp_path):
    distributed = pytest.importorskip("distributed")
    marker = str(tmp_path / "died")

    @sc.claim("dies-once")
    def dies_once():
        if not os.path.exists(marker):
            os.mkdir(marker)
            os._exit(1)
        return 2, 2

    endless = sc.claim("endless")(lambda: threading.Event().wait())
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=1, **options) as cluster:
        everything = [dies_once, *claims(), fatal(), *claims()[:1], endless]
        running = sc.check(everything, executor=cluster.scheduler_address)
        statuses = [next(running).status for _ in everything[:-1]]
    assert os.path.exists(marker)
    assert statuses == ["proved", "proved", "refuted", "error", "error", "proved"]
    assert "cancelled, as when a cluster closes" in next(running).error
    assert not running
