"""Softmax, and the losses of classification."""

import numpy as np
import sympy as sp
from _functions import logsumexp, rowsum, softmax
from _notation import backward, equal, scan

import symcat as sc

m, k = sc.sizes("m k")
Z, d, Y = (sc.tensor(name, m, k) for name in "ZdY")
t = sc.tensor("t", m, below=k)
rows, one_hot = sc.arange(m), np.where(t[:, None] == sc.arange(k), 1.0, 0.0)
log_p = Z - logsumexp(Z)

INCEPTION = "Szegedy et al., Rethinking the Inception Architecture for Computer Vision, 2016"
FOCAL = "Lin et al., Focal Loss for Dense Object Detection, 2017"


@sc.claim("softmax-shift", source="Goodfellow, Bengio and Courville, Deep Learning, 2016")
def shift():
    """Softmax is unchanged by subtracting any number from each row, such as its maximum.

    Log-sum-exp falls by that number.
    """
    c, top = sc.tensor("c", m, 1), Z.max(axis=1, keepdims=True)
    return [
        sc.Law(softmax(Z), softmax(Z - c), "any shift", strict=True),
        sc.Law(softmax(Z), softmax(Z - top), "the maximum", strict=True),
        sc.Law(logsumexp(Z), top + logsumexp(Z - top), "log-sum-exp", strict=True),
    ]


@sc.claim("softmax-largest")
def largest():
    """The largest probability is at the largest logit, and is 1 / Σ exp(z − max z)."""
    expected = 1 / np.exp(Z - Z.max(axis=1, keepdims=True)).sum(axis=1)
    return [
        sc.Law(softmax(Z).max(axis=1), expected, "maximum"),
        sc.Law(softmax(Z)[rows, Z.argmax(axis=1)], expected, "at the argmax"),
    ]


@sc.claim(
    "softmax-online",
    source="Milakov and Gimelshein, Online normalizer calculation for softmax, 2018",
)
def online():
    """One pass with a running maximum and a rescaled sum gives softmax, from any first maximum."""

    def step(z, top, total):
        new = np.maximum(top, z)
        return [new, total * np.exp(top - new) + np.exp(z - new)]

    def normalise(top, total):
        return np.exp(Z - top[:, None]) / total[:, None]

    return equal(scan(step, [Z.T], [sc.tensor("start", m), sc.zeros(m)], normalise), softmax(Z))


@sc.claim("softmax-backward")
def softmax_backward():
    """The backward pass of P = softmax(Z) is P ∘ (d − rowsum(d ∘ P))."""
    P = softmax(Z - Z.max(axis=1, keepdims=True))
    return backward((d * softmax(Z)).sum(), [Z], [P * (d - rowsum(d * P))])


@sc.claim("softmax-backward-diagonal", expect="refuted")
def softmax_diagonal():
    """The backward pass of softmax is d ∘ P ∘ (1 − P). That is only the Jacobian's diagonal."""
    P = softmax(Z)
    return backward((d * P).sum(), [Z], [d * P * (1 - P)])


@sc.claim("cross-entropy-backward")
def cross_entropy():
    """With integer labels, the gradient of the mean loss is softmax less 1 at the label, over m."""
    dZ = softmax(Z)
    dZ[rows, t] -= 1
    return backward(-log_p[rows, t].mean(), [Z], [dZ / m])


@sc.claim("cross-entropy-soft-targets")
def soft_targets():
    """For targets that sum to 1, the gradient of −Σ Y log softmax(Z) is softmax(Z) − Y."""
    loss = -(Y * np.log(softmax(Z))).sum()
    return backward(loss, [Z], [softmax(Z) - Y], assuming=[Y.sum(axis=1) == 1])


@sc.claim("cross-entropy-any-targets", expect="refuted")
def any_targets():
    """That gradient is softmax(Z) − Y for any targets, such as several labels in one row."""
    return backward(-(Y * np.log(softmax(Z))).sum(), [Z], [softmax(Z) - Y])


@sc.claim("label-smoothing", source=INCEPTION)
def label_smoothing():
    """The loss against Y = (1 − α) one-hot + α/k mixes the label's loss with the mean loss.

    Its gradient is softmax(Z) − Y.
    """
    alpha = sp.Symbol("alpha")
    smooth = (1 - alpha) * one_hot + alpha / k
    mixed = -(1 - alpha) * log_p[rows, t] - alpha * log_p.mean(axis=1)
    return [
        sc.Law(-(smooth * np.log(softmax(Z))).sum(axis=1), mixed, "value"),
        *backward(mixed.sum(), [Z], [softmax(Z) - smooth]),
    ]


def focal_loss(gamma):
    p = softmax(Z)[rows, t][:, None]
    return p, -((1 - p) ** gamma * np.log(p)).sum()


@sc.claim("focal-loss-backward", source=FOCAL)
def focal():
    """The gradient of −(1 − p)^γ log p is (γ p (1 − p)^(γ−1) log p − (1 − p)^γ) (one-hot − P).

    Here P = softmax(Z), p is its entry at the label, and γ is any positive number. With one
    class p would be 1, where a power below 1 of 1 − p has no slope.
    """
    gamma = sp.Symbol("gamma", positive=True)
    p, loss = focal_loss(gamma)
    weight = gamma * p * (1 - p) ** (gamma - 1) * np.log(p) - (1 - p) ** gamma
    return backward(loss, [Z], [weight * (one_hot - softmax(Z))], [k >= 2])


@sc.claim("focal-loss-constant-weight", expect="refuted")
def focal_constant_weight():
    """At γ = 2 that gradient is (1 − p)² (P − one-hot). This takes the weight for a constant."""
    p, loss = focal_loss(2)
    return backward(loss, [Z], [(1 - p) ** 2 * (softmax(Z) - one_hot)])


@sc.claim("binary-cross-entropy-logits")
def with_logits():
    """Binary cross-entropy of a logistic output is max(z, 0) − z y + log(1 + exp(−|z|))."""
    p = 1 / (1 + np.exp(-Z))
    stable = np.maximum(Z, 0) - Z * Y + np.log1p(np.exp(-abs(Z)))
    return sc.Law(-Y * np.log(p) - (1 - Y) * np.log(1 - p), stable, strict=True)


@sc.claim("likelihood-product")
def likelihood():
    """The product of the labels' probabilities is exp(−Σ cross-entropy)."""
    return softmax(Z)[rows, t].prod(), np.exp((one_hot * log_p).sum())
