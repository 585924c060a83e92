"""Running sums and products, linear recurrences, and returns."""

import numpy as np
import sympy as sp
from _notation import backward, equal, scan

import symcat as sc

T, n, w = sc.sizes("T n w")
x, d = sc.tensor("x", T, n), sc.tensor("d", T, n)
beta, gamma = sp.symbols("beta gamma")
time = sc.arange(T)
lag = time[:, None] - time


def powers(base):
    """The matrix of base^(i − j) for j ≤ i, with zeros above."""
    return np.where(lag >= 0, base**lag, 0)


def from_the_end(y):
    return np.cumsum(y[::-1], axis=0)[::-1]


def discounted(y, factor):
    """The recurrence h[t] = y[t] + factor h[t + 1], from the last step to the first."""
    return scan(lambda z, h: [z + factor * h] * 2, [y[::-1]], [sc.zeros(n)], lambda H, h: H[::-1])


@sc.claim("cumsum-backward")
def cumsum():
    """The backward pass of a cumulative sum is the cumulative sum from the other end."""
    return backward((d * np.cumsum(x, axis=0)).sum(), [x], [from_the_end(d)])


@sc.claim("cumsum-backward-unreversed", expect="refuted")
def cumsum_unreversed():
    """The backward pass of a cumulative sum is a cumulative sum from the same end."""
    return backward((d * np.cumsum(x, axis=0)).sum(), [x], [np.cumsum(d, axis=0)])


def by_division(assuming):
    y = np.cumprod(x, axis=0)
    return backward((d * y).sum(), [x], [from_the_end(d * y) / x], assuming)


@sc.claim("cumprod-backward")
def cumprod():
    """Where no x is 0, the backward pass of y = cumprod(x) sums d y from the end, over x."""
    return by_division([x != 0])


@sc.claim("cumprod-backward-at-zero", expect="refuted")
def cumprod_at_zero():
    """That pass is right for every x. It divides by 0 where the gradient exists."""
    return by_division([])


@sc.claim("cumprod-backward-recurrence")
def cumprod_recurrence():
    """For every x, dx[t] = y[t − 1] u[t], where u[t] = d[t] + x[t + 1] u[t + 1] and y[−1] = 1."""
    y = np.cumprod(x, axis=0)
    before = np.concatenate([sc.ones((1, n)), y])[:-1]

    def step(z, dy, carried):
        return [dy + carried, z * (dy + carried)]

    dx = scan(step, [x[::-1], d[::-1]], [sc.zeros(n)], lambda u, carried: before * u[::-1])
    return backward((d * y).sum(), [x], [dx])


@sc.claim("moving-average")
def moving_average():
    """h ← β h + (1 − β) x gives h[t] = β^(t+1) h₀ + (1 − β) Σ β^(t−s) x[s], over s ≤ t."""
    start = sc.tensor("start", n)
    running = scan(lambda z, h: [beta * h + (1 - beta) * z] * 2, [x], [start], lambda H, h: H)
    return equal(running, np.outer(beta ** (time + 1), start) + (1 - beta) * powers(beta) @ x)


@sc.claim("linear-recurrence-backward")
def through_time():
    """The backward pass of h[t] = Σ β^(t−s) x[s] is that recurrence, run backwards on d."""
    return backward((d * (powers(beta) @ x)).sum(), [x], [discounted(d, beta)])


@sc.claim("gated-recurrence")
def gated():
    """h ← exp(a) h + x gives exp(A) cumsum(exp(−A) x), where A = cumsum(a)."""
    a = sc.tensor("a", T, n)
    A = np.cumsum(a, axis=0)
    running = scan(lambda b, z, h: [np.exp(b) * h + z] * 2, [a, x], [sc.zeros(n)], lambda H, h: H)
    return equal(running, np.exp(A) * np.cumsum(np.exp(-A) * x, axis=0))


@sc.claim("recurrence-in-chunks")
def in_chunks():
    """A recurrent layer over T w steps may run in T chunks of w, handing on its state."""
    sequence, start = sc.tensor("sequence", T * w, n), sc.tensor("start", n)
    U, sigma = sc.tensor("U", n, n), sp.Function("sigma")

    def step(z, h):
        return [(z + U @ h).map(sigma)] * 2

    def chunk(zs, h):
        return scan(step, [zs], [h], lambda H, last: [H, last], inputs=[zs, h])

    nested = scan(chunk, [sequence.reshape(T, w, n)], [start], lambda H, h: H.reshape(T * w, n))
    return nested, scan(step, [sequence], [start], lambda H, h: H)


@sc.claim(
    "advantage-telescopes",
    source="Schulman et al., High-Dimensional Continuous Control Using Generalized Advantage "
    "Estimation, 2016",
)
def advantage():
    """At λ = 1, the discounted sum of TD errors is the bootstrapped return less the value."""
    V = sc.tensor("V", T + 1, n)
    returns = powers(gamma).T @ x + np.outer(gamma ** (T - time), V[-1])
    return equal(discounted(x + gamma * V[1:] - V[:-1], gamma), returns - V[:-1])


@sc.claim("pairwise-interactions", source="Rendle, Factorization Machines, 2010")
def pairwise():
    """The sum of x[i]·x[j] over i < j is half of |Σ x|² − Σ |x|²."""
    return np.triu(x @ x.T, 1).sum(), ((x.sum(axis=0) ** 2).sum() - (x**2).sum()) / 2
