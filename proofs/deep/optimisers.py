"""Accumulation, momentum and weight decay. `train` takes T steps with an opaque gradient."""

import numpy as np
import sympy as sp
from _notation import backward, equal, scan, train

import symcat as sc

T, m, n, k = sc.sizes("T m n k")
p0, batches, rest = sc.tensor("p", n), sc.tensor("batches", T, k), sc.zeros(n)
eta, beta, decay = sp.symbols("eta beta lambda")
loss = sp.Function("loss")

SUTSKEVER = (
    "Sutskever et al., On the importance of initialization and momentum in deep learning, 2013"
)
ADAMW = "Loshchilov and Hutter, Decoupled Weight Decay Regularization, 2019"


def parameters(p, *state):
    return p


def mean_gradient(X):
    """The gradient in p of the mean loss of a linear model."""
    return X.T @ (X @ p0).map(sc.derivative(loss)) / X.shape[0]


@sc.claim("gradient-accumulation")
def accumulation():
    """Adding up T gradients of batches of m, each over T, gives the gradient of one large batch.

    The model is linear, and the loss of an example is any function of its output.
    """
    X = sc.tensor("X", T * m, n)
    total = scan(lambda x, g: [g + mean_gradient(x) / T], [X.reshape(T, m, n)], [rest], parameters)
    return backward((X @ p0).map(loss).mean(), [p0], [total])


@sc.claim("gradient-accumulation-unequal", expect="refuted")
def unequal_batches():
    """The mean of two batches' gradients is that of their union, even if their sizes differ."""
    A, B = sc.tensor("A", m, n), sc.tensor("B", k, n)
    whole = (np.concatenate([A, B]) @ p0).map(loss).mean()
    return backward(whole, [p0], [(mean_gradient(A) + mean_gradient(B)) / 2])


def buffered(g, rate, p, b):
    b = beta * b + g
    return [p - rate * b, b]


def velocity(g, rate, p, v):
    v = beta * v - rate * g
    return [p + v, v]


def trained(update, state, rates=None):
    rates = eta * sc.ones(T) if rates is None else rates
    return train(update, [batches, rates], [p0, state], parameters)


@sc.claim("momentum-velocity", source=SUTSKEVER)
def momentum_velocity():
    """At a constant rate, b ← β b + g, p ← p − η b trains as v ← β v − η g, p ← p + v does."""
    return trained(buffered, rest), trained(velocity, rest)


@sc.claim("momentum-velocity-scheduled", expect="refuted")
def momentum_scheduled():
    """Those two forms also agree when the rate changes from step to step."""
    rates = sc.tensor("rates", T)
    return trained(buffered, rest, rates), trained(velocity, rest, rates)


@sc.claim("momentum-average")
def momentum_average():
    """A moving average of gradients at the rate η is momentum at the rate (1 − β) η."""

    def averaged(g, rate, p, a):
        a = beta * a + (1 - beta) * g
        return [p - rate * a, a]

    return trained(averaged, rest), trained(buffered, rest, (1 - beta) * eta * sc.ones(T))


@sc.claim(
    "momentum-heavy-ball",
    source="Polyak, Some methods of speeding up the convergence of iteration methods, 1964",
)
def heavy_ball():
    """Momentum is the two-step method p ← p − η g + β (p − previous p)."""

    def two_step(g, rate, p, previous):
        return [p - rate * g + beta * (p - previous), p]

    return trained(buffered, rest), trained(two_step, p0)


@sc.claim(
    "momentum-nesterov",
    source="Bengio, Boulanger-Lewandowski and Pascanu, Advances in Optimizing Recurrent Networks, "
    "2013",
)
def nesterov():
    """Taking the gradient at p + β v is stepping by g + β b from that point, with no look ahead."""

    def ahead(p, v):
        return p + beta * v

    def shifted(g, p, b):
        b = beta * b + g
        return [p - eta * (g + beta * b), b]

    looking = train(lambda g, p, v: velocity(g, eta, p, v), [batches], [p0, rest], ahead, at=ahead)
    return looking, train(shifted, [batches], [p0, rest], parameters)


@sc.claim("momentum-closed-form")
def momentum_closed_form():
    """After T steps of momentum, the gradient of step t has the weight (1 − β^(T−t)) / (1 − β)."""
    G = sc.tensor("G", T, n)
    weights = (1 - beta ** (T - sc.arange(T))) / (1 - beta)
    stepped = scan(lambda g, p, b: buffered(g, eta, p, b), [G], [p0, rest], parameters)
    return equal(stepped, p0 - eta * weights @ G)


@sc.claim("adam-bias-correction", source="Kingma and Ba, Adam, 2015")
def bias_correction():
    """A moving average from 0, over 1 − β^T, is the mean with the weights β^(T−1−t)."""
    G, weights = sc.tensor("G", T, n), beta ** (T - 1 - sc.arange(T))
    corrected = scan(
        lambda g, a: [beta * a + (1 - beta) * g], [G], [rest], lambda a: a / (1 - beta**T)
    )
    return equal(corrected, weights @ G / weights.sum())


@sc.claim("weight-decay-descent", source=ADAMW)
def decay_descent():
    """Plain descent with the penalty λ |p|² / 2 shrinks p by 1 − η λ at each step, at any rates."""
    sequences = [batches, sc.tensor("rates", T)]
    penalised = train(lambda g, rate, p: [p - rate * (g + decay * p)], sequences, [p0], parameters)
    shrunk = train(
        lambda g, rate, p: [(1 - rate * decay) * p - rate * g], sequences, [p0], parameters
    )
    return [
        *backward(decay * (p0 @ p0) / 2, [p0], [decay * p0]),
        sc.Law(penalised, shrunk, "T steps"),
    ]


@sc.claim("weight-decay-adam", expect="refuted", source=ADAMW)
def decay_adam():
    """The same holds for Adam. It fails at the first step, since Adam rescales the penalty."""
    g, beta2, eps = sc.tensor("g", n), sp.Symbol("beta2"), sp.Symbol("epsilon", positive=True)

    def first_step(g):
        mean, square = (1 - beta) * g, (1 - beta2) * g**2
        return eta * mean / (1 - beta) / (np.sqrt(square / (1 - beta2)) + eps)

    return p0 - first_step(g + decay * p0), (1 - eta * decay) * p0 - first_step(g)
