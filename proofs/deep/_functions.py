"""The textbook definitions that several files of claims share. Each acts on the last axis."""

import numpy as np


def rowsum(x):
    return x.sum(axis=-1, keepdims=True)


def softmax(z):
    return np.exp(z) / rowsum(np.exp(z))


def logsumexp(z):
    return np.log(rowsum(np.exp(z)))


def attention(Q, K, V):
    return softmax(Q @ np.swapaxes(K, -1, -2) / Q.shape[-1] ** 0.5) @ V
