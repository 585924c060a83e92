"""Normalisation layers, and the statistics that they keep."""

import numpy as np
import sympy as sp
from _notation import backward, equal, scan

import symcat as sc

# m examples of n features, or of g groups of c channels at s places.
m, n, g, c, s = sc.sizes("m n g c s")
X, d = sc.tensor("X", m, n), sc.tensor("d", m, n)
gain, bias = sc.tensor("gain", n), sc.tensor("bias", n)
eps = sp.Symbol("epsilon", positive=True)

BATCH = "Ioffe and Szegedy, Batch Normalization, 2015"


def mean(x, axis):
    return x.mean(axis=axis, keepdims=True)


def standardised(x, axis):
    """The standardised values, and the deviation that they were divided by."""
    deviation = np.sqrt(x.var(axis=axis, keepdims=True) + eps)
    return (x - mean(x, axis)) / deviation, deviation


def projected(dy, y, deviation, axis):
    return (dy - mean(dy, axis) - y * mean(dy * y, axis)) / deviation


@sc.claim("batch-norm-backward", source=BATCH)
def batch_norm():
    """Over the batch, dX = γ (m d − dβ − x̂ dγ) / (m σ), where dγ = Σ d x̂ and dβ = Σ d."""
    y, deviation = standardised(X, 0)
    dgain, dbias = (d * y).sum(axis=0), d.sum(axis=0)
    dX = gain * (m * d - dbias - y * dgain) / (m * deviation)
    return backward((d * (gain * y + bias)).sum(), [X, gain, bias], [dX, dgain, dbias])


@sc.claim("batch-norm-constant-statistics", expect="refuted")
def constant_statistics():
    """dX = γ d / σ. That takes the batch's mean and variance for constants."""
    y, deviation = standardised(X, 0)
    return backward((d * (gain * y + bias)).sum(), [X], [gain * d / deviation])


@sc.claim("batch-norm-folded")
def folded():
    """With fixed statistics, batch normalisation folds into the linear layer before it."""
    W, b = sc.tensor("W", n, c), sc.tensor("b", c)
    mu, var, gamma, beta = (sc.tensor(name, c) for name in ("mu", "var", "gamma", "beta"))
    scale = gamma * (var + eps) ** -0.5
    merged = X @ (W * scale) + (beta + scale * (b - mu))
    return sc.Law(gamma * (X @ W + b - mu) / np.sqrt(var + eps) + beta, merged, assuming=[var >= 0])


@sc.claim("layer-norm-backward", source="Ba, Kiros and Hinton, Layer Normalization, 2016")
def layer_norm():
    """Over the features, dX = (u − mean u − x̂ mean(u x̂)) / σ, where u = γ d."""
    y, deviation = standardised(X, 1)
    by_hand = [projected(gain * d, y, deviation, 1), (d * y).sum(axis=0), d.sum(axis=0)]
    return backward((d * (gain * y + bias)).sum(), [X, gain, bias], by_hand)


@sc.claim("group-norm-backward", source="Wu and He, Group Normalization, 2018")
def group_norm():
    """The same formula holds in each of g groups of c channels, with a gain for each channel."""
    x, dy = sc.tensor("x", m, g * c, s), sc.tensor("dy", m, g * c, s)
    gamma = sc.tensor("gamma", g * c, 1)
    output = gamma * standardised(x.reshape(m, g, c * s), 2)[0].reshape(x.shape)
    y, deviation = standardised(x.reshape(m, g, c, s), (2, 3))
    dx = projected((gamma * dy).reshape(y.shape), y, deviation, (2, 3)).reshape(x.shape)
    dgamma = (dy.reshape(y.shape) * y).sum(axis=(0, 3)).reshape(gamma.shape)
    return backward((dy * output).sum(), [x, gamma], [dx, dgamma])


@sc.claim(
    "rms-norm-backward", source="Zhang and Sennrich, Root Mean Square Layer Normalization, 2019"
)
def rms_norm():
    """With r = (mean x² + ε)^(−1/2) and u = γ d, dX = r u − r³ x mean(u x)."""
    output = gain * X / np.sqrt(mean(X**2, 1) + eps)
    r, u = (mean(X * X, 1) + eps) ** -0.5, gain * d
    by_hand = [r * u - r**3 * X * mean(u * X, 1), (d * X * r).sum(axis=0)]
    return backward((d * output).sum(), [X, gain], by_hand)


@sc.claim("variance-by-shards")
def shards():
    """Over g shards of m rows, the variance is the mean variance plus the variance of the means."""
    x = sc.tensor("x", g * m, n)
    parts = x.reshape(g, m, n)
    return x.var(axis=0), parts.var(axis=1).mean(axis=0) + parts.mean(axis=1).var(axis=0)


@sc.claim("variance-mean-of-shards", expect="refuted")
def mean_of_shards():
    """The variance of a batch is the mean of its shards' variances."""
    x = sc.tensor("x", g * m, n)
    return x.var(axis=0), x.reshape(g, m, n).var(axis=1).mean(axis=0)


@sc.claim(
    "variance-running",
    source="Welford, Note on a Method for Calculating Corrected Sums of Squares and Products, 1962",
)
def welford():
    """Updating a mean and a sum of squared deviations one row at a time gives the variance."""

    def step(x, count, average, squares):
        new = average + (x - average) / count
        return [new, squares + (x - average) * (x - new)]

    state = [sc.zeros(n), sc.zeros(n)]
    running = scan(step, [X, sc.arange(m) + 1.0], state, lambda average, squares: squares / m)
    return equal(running, X.var(axis=0))
