"""Rotary positions. A vector has k pairs of entries, side by side or one in each half."""

import numpy as np
import sympy as sp
from _notation import backward

import symcat as sc

m, k = sc.sizes("m k")
Q, K, d = (sc.tensor(name, m, 2 * k) for name in "QKd")
theta, position = sc.tensor("theta", k), sc.tensor("position", m)

ROFORMER = "Su et al., RoFormer, 2021"


def interleaved(x, positions):
    angle = np.outer(positions, theta)
    a, b, cos, sin = x[:, 0::2], x[:, 1::2], np.cos(angle), np.sin(angle)
    return np.stack([a * cos - b * sin, a * sin + b * cos], axis=-1).reshape(m, 2 * k)


def halves(x, positions):
    angle = np.outer(positions, np.concatenate([theta, theta]))
    return x * np.cos(angle) + np.concatenate([-x[:, k:], x[:, :k]], axis=1) * np.sin(angle)


def scores(rotate, positions):
    return rotate(Q, positions) @ rotate(K, positions).T


def relative(first, second):
    """The scores in terms of distances, where the slices give each pair's two entries."""
    angle = (position[:, None] - position)[:, :, None] * theta
    a, b, c, e = Q[:, None, first], Q[:, None, second], K[:, first], K[:, second]
    return ((a * c + b * e) * np.cos(angle) + (a * e - b * c) * np.sin(angle)).sum(axis=2)


@sc.claim("rotary-interleaved", source=ROFORMER)
def relative_interleaved():
    """With pairs side by side, a score reads the positions only through their difference."""
    return scores(interleaved, position), relative(np.s_[0::2], np.s_[1::2])


@sc.claim("rotary-halves")
def relative_halves():
    """The same holds with one entry of a pair in each half, so a common offset changes nothing."""
    return [
        sc.Law(scores(halves, position), relative(np.s_[:k], np.s_[k:]), "distances"),
        sc.Law(scores(halves, position), scores(halves, position + sp.Symbol("c")), "offset"),
    ]


@sc.claim("rotary-layouts")
def layouts():
    """Putting the even entries before the odd ones turns one layout into the other."""

    def permuted(x):
        return x.reshape(m, k, 2).transpose(0, 2, 1).reshape(m, 2 * k)

    return permuted(interleaved(Q, position)), halves(permuted(Q), position)


@sc.claim("rotary-layouts-unpermuted", expect="refuted")
def unpermuted():
    """The layouts give the same scores without that permutation."""
    return scores(interleaved, position), scores(halves, position)


@sc.claim("rotary-backward")
def rotary_backward():
    """In either layout, the backward pass rotates by the opposite angles."""
    return [
        law
        for rotate in (interleaved, halves)
        for law in backward((d * rotate(Q, position)).sum(), [Q], [rotate(d, -position)])
    ]
