"""Claims on executors, including workers that die."""

import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import sympy as sp

import symcat as sc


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


def test_any_executor():
    with ThreadPoolExecutor(2) as pool:
        outcomes = list(sc.check(claims(), executor=pool))
    assert [outcome.status for outcome in outcomes] == ["proved", "refuted", "error"]
    assert "test_parallel.py:18: ZeroDivisionError" in outcomes[2].error


def test_a_process_that_dies_costs_only_its_own_claim():
    outcomes = list(sc.check([fatal(), *claims()], jobs=2))
    assert [outcome.status for outcome in outcomes] == ["error", "proved", "refuted", "error"]
    assert "worker failed" in outcomes[0].error


def test_a_dask_cluster_with_workers_that_die(tmp_path):
    distributed = pytest.importorskip("distributed")
    marker = str(tmp_path / "died")

    @sc.claim("dies-once")
    def dies_once():
        if not os.path.exists(marker):
            os.mkdir(marker)
            os._exit(1)
        return 2, 2

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        outcomes = list(sc.check([dies_once, *claims()], executor=cluster.scheduler_address))
    assert os.path.exists(marker)
    assert [outcome.status for outcome in outcomes] == ["proved", "proved", "refuted", "error"]
