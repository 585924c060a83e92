"""Training when there are more threads than free cores, against one thread in the same conditions.

    python benchmarks/contention.py [--rounds N]

It prints a Markdown table. A ratio below 1 means that threads still help.
"""

import argparse
import contextlib
import multiprocessing
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import loky
import numpy as np

import symcat as sc
from symcat import losses, nn

CORES = loky.cpu_count()
NETWORKS = {  # with the shape of an input, the batch and the number of examples
    "784-128-10, batch 1": (lambda: nn.dense(784, 128, nn.sigmoid), [784], 1, 40_000),
    "784-128-10, batch 32": (lambda: nn.dense(784, 128, nn.sigmoid), [784], 32, 64_000),
    "LSTM, batch 32": (lambda: nn.lstm(28, 128, 28), [28, 28], 32, 1_920),
}
CONDITIONS = {  # threads for each model, models at once, and other processes that spin
    "Idle": (CORES, 1, 0),
    "Four threads a core": (4 * CORES, 1, 0),
    "One busy process": (CORES, 1, 1),
    "Two busy processes a core": (CORES, 1, 2 * CORES),
    "Two models a core": (CORES, 2 * CORES, 0),
}


def spin():
    while True:
        pass


@contextlib.contextmanager
def busy(count):
    others = [multiprocessing.Process(target=spin, daemon=True) for _ in range(count)]
    for process in others:
        process.start()
    try:
        yield
    finally:
        for process in others:
            process.kill()


def fitter(network, threads):
    first, shape, batch, count = network
    learner = sc.GradientDescent(0.01, losses.quadratic)(first() >> nn.dense(128, 10))
    model, random = sc.lambdify(learner, threads=threads), np.random.default_rng(0)
    X, Y = random.standard_normal((count, *shape), "f"), random.standard_normal((count, 10), "f")

    def fit(_=None):
        assert model.fit(model.init(), X, Y, batch_size=batch, progress=False).stopped is None

    fit()
    return fit


def seconds(fit, models):
    start = time.perf_counter()
    with ThreadPoolExecutor(models) as pool:
        list(pool.map(fit, range(models)))
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    multiprocessing.set_start_method("spawn")
    print(f"{CORES} cores. Each cell is the median time with threads over that with one thread.\n")
    print("| Network |", " | ".join(CONDITIONS), "|")
    print("|---" * (1 + len(CONDITIONS)) + "|")
    for name, network in NETWORKS.items():
        fits, ratios = {n: fitter(network, n) for n in (1, CORES, 4 * CORES)}, []
        for threads, models, others in CONDITIONS.values():
            with busy(others):
                times = [[seconds(fits[n], models) for n in (threads, 1)] for _ in range(rounds)]
            shared, alone = map(statistics.median, zip(*times, strict=True))
            ratios.append(f"{shared / alone:.2f}")
        print(f"| {name} |", " | ".join(ratios), "|", flush=True)


if __name__ == "__main__":
    main()
