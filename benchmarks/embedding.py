"""An embedding's training step under plain descent, at a small and at a large vocabulary.

    python benchmarks/embedding.py [--rounds N]

It prints a Markdown table. All of `fit` is timed, with the copies that it makes of the table.
"""

import argparse
import time

import numpy as np

import symcat as sc
from symcat import losses, nn

VOCABULARIES = 500, 50_000
CLASSES, EPOCHS = 10, 4
# The width, the tokens in an example, the batch, and the examples in an epoch
ROWS = [(64, 1, 1, 2_000_000), (64, 16, 1, 500_000), (64, 16, 32, 500_000), (256, 32, 32, 100_000)]


def fitter(vocabulary, width, tokens, batch, examples):
    """A bag of words: the mean of the tokens' rows, and then a dense layer."""
    E, t = sc.tensor("E", vocabulary, width), sc.tensor("t", tokens, below=vocabulary)
    network = sc.Para(E[t].mean(axis=0), params=[E], inputs=[t]) >> nn.dense(width, CLASSES)
    model = sc.lambdify(sc.GradientDescent(0.05, losses.softmax_cross_entropy)(network))
    random, params = np.random.default_rng(0), model.init(0)
    X = random.integers(0, vocabulary, (examples, tokens))
    Y = np.eye(CLASSES, dtype=np.float32)[X[:, 0] % CLASSES]

    def fit():
        start = time.perf_counter()
        run = model.fit(
            params, X, Y, epochs=EPOCHS, batch_size=batch, shuffle=False, progress=False
        )
        assert run.stopped is None, run.stopped
        return (time.perf_counter() - start) / (EPOCHS * examples) * batch

    return fit


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    print("| Width | Tokens | Batch | 500 words, µs | 50,000 words, µs | Ratio |")
    print("|---" * 6 + "|")
    for row in ROWS:
        fits = [fitter(vocabulary, *row) for vocabulary in VOCABULARIES]
        small, large = 1e6 * np.min([[fit() for fit in fits] for _ in range(rounds)], axis=0)
        figures = f"{small:.2f}", f"{large:.2f}", f"{large / small:.1f}×"
        print("|", " | ".join(map(str, (*row[:3], *figures))), "|")


if __name__ == "__main__":
    main()
