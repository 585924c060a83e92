"""A sequence task that needs memory: read a word, then write it backwards from blank inputs."""

import itertools

import numpy as np

from symcat.compiler.backend import NpArray

LETTERS, LENGTH = 8, 5
BLANK, SYMBOLS, STEPS = LETTERS, LETTERS + 1, 2 * LENGTH


def words() -> tuple[tuple[NpArray, NpArray], tuple[NpArray, NpArray]]:
    """One-hot inputs and labels, for training and for testing. No word is in both.

    >>> (inputs, labels), _ = words()
    >>> word, reply = inputs[0].argmax(1).tolist(), labels[0].tolist()
    >>> word[5:], reply[:5], reply[5:] == word[4::-1]
    ([8, 8, 8, 8, 8], [8, 8, 8, 8, 8], True)
    """
    every = np.array(list(itertools.product(range(LETTERS), repeat=LENGTH)))
    np.random.default_rng(0).shuffle(every)
    blanks = np.full_like(every, BLANK)
    inputs = np.eye(SYMBOLS, dtype=np.float32)[np.hstack([every, blanks])]
    labels = np.hstack([blanks, every[:, ::-1]])
    return (inputs[:20_000], labels[:20_000]), (inputs[20_000:], labels[20_000:])
