"""Attention: by tiles, backward, with several heads, and as a recurrence."""

import numpy as np
import sympy as sp
from _functions import attention, logsumexp, rowsum, softmax
from _notation import backward, equal, scan

import symcat as sc

# m queries and n keys of width k, and values of width v. T tiles hold w keys each.
m, n, k, v, T, w = sc.sizes("m n k v T w")
# h heads, or g groups of r heads, in a model of width e.
h, g, r, e = sc.sizes("h g r e")

TRANSFORMER = "Vaswani et al., Attention Is All You Need, 2017"
FLASH = "Dao et al., FlashAttention, 2022"
GQA = "Ainslie et al., GQA, 2023"
RETENTION = "Sun et al., Retentive Network, 2023"


def operands(queries, keys):
    return sc.tensor("Q", queries, k), sc.tensor("K", keys, k), sc.tensor("V", keys, v)


def by_tiles(Q, K, V, rescale_output):
    def step(keys, values, top, total, output):
        S = Q @ keys.T / k**0.5
        new = np.maximum(top, S.max(axis=1, keepdims=True))
        P, factor = np.exp(S - new), np.exp(top - new)
        kept = factor * output if rescale_output else output
        return [new, factor * total + rowsum(P), kept + P @ values]

    tiles = [K.reshape(T, w, k), V.reshape(T, w, v)]
    state = [sc.tensor("start", m, 1), sc.zeros((m, 1)), sc.zeros((m, v))]
    return scan(step, tiles, state, lambda top, total, output: output / total)


@sc.claim("attention-tiled", source=FLASH)
def tiled():
    """A pass over T tiles of w keys, with a running maximum and rescaling, gives attention.

    The maximum may start at any value.
    """
    Q, K, V = operands(m, T * w)
    return equal(by_tiles(Q, K, V, rescale_output=True), attention(Q, K, V))


@sc.claim("attention-tiled-stale-output", expect="refuted")
def tiled_stale():
    """When the running maximum rises, it is enough to rescale the denominator."""
    Q, K, V = operands(m, T * w)
    return equal(by_tiles(Q, K, V, rescale_output=False), attention(Q, K, V))


@sc.claim("attention-split-keys")
def split_keys():
    """Attention over each tile alone, weighted by the softmax of their log-sum-exps, is whole."""
    Q, K, V = operands(m, T * w)
    keys, values = K.reshape(T, w, k), V.reshape(T, w, v)
    L = logsumexp(Q @ keys.transpose(0, 2, 1) / k**0.5)[:, :, 0]
    return np.einsum("it,tiv->iv", softmax(L.T), attention(Q, keys, values)), attention(Q, K, V)


@sc.claim("attention-backward", source=FLASH)
def attention_backward():
    """With D = rowsum(dO ∘ O), the scores' gradient is dS = P ∘ (dO Vᵀ − D).

    Then dQ = dS K / √k, dK = dSᵀ Q / √k and dV = Pᵀ dO, with or without a causal mask.
    """
    (Q, K, V), dO = operands(m, n), sc.tensor("dO", m, v)
    S, laws = Q @ K.T / k**0.5, []
    for scores in (S, np.where(sc.arange(m)[:, None] >= sc.arange(n), S, -np.inf)):
        O, P = softmax(scores) @ V, np.exp(scores - logsumexp(scores))
        dS = P * (dO @ V.T - rowsum(dO * O))
        laws += backward((dO * O).sum(), [Q, K, V], [dS @ K / k**0.5, dS.T @ Q / k**0.5, P.T @ dO])
    return laws


@sc.claim("attention-backward-tiled", source=FLASH)
def backward_tiled():
    """One pass over the tiles gives dQ, dK and dV, from each row's log-sum-exp and D alone."""
    (Q, K, V), dO = operands(m, T * w), sc.tensor("dO", m, v)
    O = attention(Q, K, V)
    L, D = logsumexp(Q @ K.T / k**0.5), rowsum(dO * O)

    def step(keys, values, dQ):
        P = np.exp(Q @ keys.T / k**0.5 - L)
        dS = P * (dO @ values.T - D) / k**0.5
        return [dS.T @ Q, P.T @ dO, dQ + dS @ keys]

    def result(then):
        return scan(step, [K.reshape(T, w, k), V.reshape(T, w, v)], [sc.zeros((m, k))], then)

    by_hand = [
        result(lambda dK, dV, dQ: dQ),
        result(lambda dK, dV, dQ: dK.reshape(T * w, k)),
        result(lambda dK, dV, dQ: dV.reshape(T * w, v)),
    ]
    return backward((dO * O).sum(), [Q, K, V], by_hand)


def multi_head(split):
    """Attention with fused projections that `split` cuts into heads, and a sum over the heads."""
    X = sc.tensor("X", m, e)
    fused = [sc.tensor(name, e, h * k) for name in ("Wq", "Wk", "Wv")]
    Wo = sc.tensor("Wo", h * k, e)
    heads = attention(*(split(X @ W) for W in fused))
    columns = k * sc.arange(h)[:, None] + sc.arange(k)
    separate = attention(*(np.einsum("ie,ehk->hik", X, W[:, columns]) for W in fused))
    return heads.transpose(1, 0, 2).reshape(m, h * k) @ Wo, (separate @ Wo[columns]).sum(axis=0)


@sc.claim("heads-by-reshape", source=TRANSFORMER)
def heads_by_reshape():
    """Fused projections, reshaped and transposed, give the sum of h separate heads.

    Head i has columns k i to k i + k − 1 of each projection, and those rows of the output's.
    """
    return multi_head(lambda x: x.reshape(m, h, k).transpose(1, 0, 2))


@sc.claim("heads-without-transpose", expect="refuted")
def heads_without_transpose():
    """Reshaping straight to (h, m, k) splits the heads. It mixes the tokens."""
    return multi_head(lambda x: x.reshape(h, m, k))


def shared_heads():
    return sc.tensor("Q", g * r, m, k), sc.tensor("K", g, n, k), sc.tensor("V", g, n, v)


def grouped(Q, K, V):
    return attention(Q.reshape(g, r, m, k), K[:, None], V[:, None]).reshape(g * r, m, v)


@sc.claim("shared-key-heads", source=GQA)
def shared_keys():
    """g groups of r query heads that share keys and values act as if those were repeated."""
    Q, K, V = shared_heads()
    return grouped(Q, K, V), attention(Q, np.repeat(K, r, axis=0), np.repeat(V, r, axis=0))


@sc.claim("shared-key-heads-tiled", expect="refuted")
def shared_keys_tiled():
    """`tile` serves as well as `repeat`. It gives a head the keys of another group."""
    Q, K, V = shared_heads()
    return grouped(Q, K, V), attention(Q, np.tile(K, (r, 1, 1)), np.tile(V, (r, 1, 1)))


@sc.claim("shared-key-heads-backward")
def shared_keys_backward():
    """The gradient of a shared key or value head is the sum over the query heads of its group."""
    (Q, K, V), dO = shared_heads(), sc.tensor("dO", g * r, m, v)
    keys, values = np.repeat(K, r, axis=0), np.repeat(V, r, axis=0)
    P = softmax(np.einsum("hik,hjk->hij", Q, keys) / k**0.5)
    dS = P * (np.einsum("hiv,hjv->hij", dO, values) - rowsum(dO * (P @ values)))
    dK = np.einsum("hij,hik->hjk", dS, Q).reshape(g, r, n, k).sum(axis=1) / k**0.5
    dV = np.einsum("hij,hiv->hjv", P, dO).reshape(g, r, n, v).sum(axis=1)
    return backward((dO * grouped(Q, K, V)).sum(), [K, V], [dK, dV])


@sc.claim("linear-attention-recurrence", source="Katharopoulos et al., Transformers are RNNs, 2020")
def linear_attention():
    """For any φ, causal attention by φ(q)·φ(k) is a recurrence on Σ φ(k) vᵀ and Σ φ(k)."""
    (Q, K, V), phi = operands(n, n), sp.Function("phi")

    def step(query, key, value, S, z):
        S, z = S + np.outer(key.map(phi), value), z + key.map(phi)
        return [query.map(phi) @ S / (query.map(phi) @ z), S, z]

    A = np.tril(Q.map(phi) @ K.map(phi).T)
    return equal(
        scan(step, [Q, K, V], [sc.zeros((k, v)), sc.zeros(k)], lambda O, *_: O), A @ V / rowsum(A)
    )


@sc.claim("linear-attention-decay", source=RETENTION)
def retention():
    """The recurrence S ← γ S + k vᵀ, read by q, is (Q Kᵀ ∘ D) V with D = γ^(i−j) for j ≤ i."""
    (Q, K, V), gamma = operands(n, n), sp.Symbol("gamma")

    def step(query, key, value, S):
        S = gamma * S + np.outer(key, value)
        return [query @ S, S]

    lag = sc.arange(n)[:, None] - sc.arange(n)
    D = np.where(lag >= 0, gamma**lag, 0)
    return equal(scan(step, [Q, K, V], [sc.zeros((k, v))], lambda O, S: O), (Q @ K.T * D) @ V)


@sc.claim("linear-attention-chunks", source="Hua et al., Transformer Quality in Linear Time, 2022")
def chunks():
    """Causal linear attention is quadratic within each of T chunks, with a state between them."""
    Q, K, V = operands(T * w, T * w)

    def step(queries, keys, values, S):
        return [queries @ S + np.tril(queries @ keys.T) @ values, S + keys.T @ values]

    parts = [x.reshape(T, w, x.shape[1]) for x in (Q, K, V)]
    chunked = scan(step, parts, [sc.zeros((k, v))], lambda O, S: O.reshape(T * w, v))
    return equal(chunked, np.tril(Q @ K.T) @ V)
