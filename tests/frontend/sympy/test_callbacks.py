"""Users' Python functions keep all their cases, or are refused."""

import cProfile
import functools
import math
import pstats
from types import SimpleNamespace

import numpy as np
import pytest
import sympy as sp
from prover.notation import m, n, p, when

import symcat as sc
from symcat import losses, nn

SPECIAL = {784, 10}
config = SimpleNamespace(pad=-100, table={-100: 0})
memo = {}


def is_padding(t):
    return t == config.pad


def by_subscript(t):
    try:
        return config.table[t]
    except KeyError:
        return t


@functools.cache
def softplus(t):
    return sp.log(1 + sp.exp(t))


def remembered(t):
    if t not in memo:
        memo[t] = sp.tanh(t)
    return memo[t]


class Sinc(sp.Function):
    @classmethod
    def eval(cls, t):
        return sp.S.One if t == 0 else sp.sin(t) / t


def guarded(t):
    divisor = 1 + sp.exp(-t)
    if divisor == 0 or t == "auto":
        raise ZeroDivisionError
    return t / divisor


@pytest.mark.parametrize(
    "function",
    [
        lambda t: 1 if t == 0 else t,
        lambda t: t if t else p,
        lambda t: 1 if t == 0 else sp.sin(t) / t,
        lambda t: t * int(t != 0.25),
        lambda t, knee=17: 0 if t == knee else t,
        lambda t: 0 if t == config.pad else t,
        lambda t: 0 if is_padding(t) else t,
        lambda t: 0 if math.sqrt(49) == t else t,
        lambda t: 0 if t - 3 == 4 else t,
        lambda t: t if t - 77 else 0,
        lambda t: 0 if t**2 == 49 else t,
        lambda t: 0 if t == p else t,
        lambda t: 0 if t.equals(config.pad) else t,
        lambda t: 0 if sp.Eq(t, config.pad) == sp.true else t,
        lambda t: 0 if t in {config.pad} else t,
        lambda t: 0 if t in [config.pad] else t,
        lambda t: 0 if np.isin(t, [config.pad]) else t,
        lambda t: config.table.get(t, t),
        lambda t: sp.Piecewise((0, t == config.pad), (t, True)),
        by_subscript,
        Sinc,
        functools.wraps(nn.relu)(lambda t: 1 if t == 0 else t),
        functools.cache(lambda t: 0 if t == config.pad else t),
    ],
)
def test_an_activation_that_tests_equality_is_refused(function):
    with pytest.raises(sc.SymcatError, match="has a case for"):
        nn.activation(function)


@pytest.mark.parametrize(
    "alpha",
    [
        lambda s: 1 if s == 1 else sp.S.Half,
        lambda s: 1 if s % 2 == 0 else 2,
        lambda s: {1: 1, 2: 5}.get(s, 1),
        lambda s: 2 if s in SPECIAL else 1,
    ],
)
def test_such_a_weight_is_refused_at_symbolic_sizes_only(alpha):
    L = sc.GradientDescent(p, losses.quadratic, alpha=alpha)
    with pytest.raises(sc.SymcatError, match="Piecewise"):
        L(nn.dense(m, n))
    assert L(nn.dense(2, 1)).cod == sc.R(1)


@pytest.mark.parametrize(
    "function",
    [
        lambda t: when(sp.Eq(t, 0), 1, sp.sin(t) / t),
        lambda t: t * sp.log(t),
        lambda t: p,
        lambda t: t,
        lambda t: sp.real_root(t, 3),
        lambda t: 0.5 * t * (1 + sp.tanh(0.7978845608 * (t + 0.044715 * t**3))),
        lambda t: sp.Max(t, p * t) + sp.Function("sigma")(t / 3.0),
        lambda t: 0 if t == 0 else t**2,
        lambda t: t * sp.tanh(softplus(2 * t)),
        lambda t: sp.diff(t**3, t) + {t: sp.tanh(t)}[t],
        softplus,
        remembered,
        guarded,
    ],
)
def test_a_formula_is_taken_as_it_is(function):
    x = sp.Symbol("x")
    assert sc.verify(nn.activation(function), sc.Para(function(x), inputs=[x]))


def test_an_optimiser_that_wraps_the_librarys_is_watched():
    @functools.wraps(put := sc.optimisers.plain().put)
    def decaying(step, p, g):
        return p / 2 if g == 0 else put(step, p, g)

    with pytest.raises(sc.SymcatError, match="has a case for"):
        sc.optimisers.Optimiser("decaying", decaying).lens(sc.R, 1)


def test_a_table_of_symbolic_sizes_is_a_weight():
    L = sc.GradientDescent(p, losses.quadratic, alpha=lambda s: {m: 1 / m, n: 1 / n}[s])
    same = sc.GradientDescent(p, losses.quadratic, alpha=lambda s: 1 / s)
    assert sc.verify(L(nn.dense(m, n)), same(nn.dense(m, n)))


def test_a_running_profiler_goes_on():
    with cProfile.Profile() as profile:
        nn.activation(lambda t: t**3)
        is_padding(0)
    assert "is_padding" in pstats.Stats(profile).get_stats_profile().func_profiles
