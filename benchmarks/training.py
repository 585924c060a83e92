"""Training speed in float32, against JAX and PyTorch in the same run.

    python benchmarks/training.py --data PATH [--rows mlp-1 lstm-32 ...] [--rounds N]

It prints Markdown tables, and exits with 1 if a row misses what is needed. Each figure is the best
of several rounds, in which the contestants take turns. All of `fit` is timed, checks included.
"""

import argparse
import os
import platform
import sys
import time
import tracemalloc
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
import sympy
import torch
import training_peers as peers

import symcat as sc
from symcat import losses, nn


class Row(NamedTuple):
    label: str
    sizes: tuple[int, ...] | None  # of a dense network, or None for the LSTM
    batch: int
    examples: int
    needed: float | None
    aim: float | None
    is_mnist: bool = True


MLP, ODD = (784, 128, 10), (601, 93, 7)
ROWS = {
    "mlp-1": Row("784-128-10, MNIST", MLP, 1, 20_000, 8, 15),
    "dense-1": Row("784-128-10, no zeros", MLP, 1, 10_000, 2.5, 4, False),
    "odd-1": Row("601-93-7, no zeros", ODD, 1, 10_000, 2.5, 4, False),
    "mlp-32": Row("784-128-10, MNIST", MLP, 32, 60_000, 1.2, 3),
    "mlp-128": Row("784-128-10, MNIST", MLP, 128, 60_000, 1, 2),
    "dense-32": Row("784-128-10, no zeros", MLP, 32, 32_000, None, None, False),
    "dense-128": Row("784-128-10, no zeros", MLP, 128, 32_000, None, None, False),
    "lstm-1": Row("LSTM 28→64, 28 steps", None, 1, 2_000, 2, 6),
    "lstm-32": Row("LSTM 28→64, 28 steps", None, 32, 4_800, 1.2, 2.5),
}
TORCH_SECONDS = 0.3  # an eager loop costs the same at every step, so it runs only this long


def layers(sizes):
    return [nn.dense(m, n, nn.sigmoid) for m, n in (sizes[:2], sizes[1:])]


def mlp(sizes, composed=False):
    L, (f, g) = sc.GradientDescent(step=peers.MLP_STEP, loss=losses.quadratic), layers(sizes)
    return sc.lambdify(L(f) >> L(g) if composed else L(f >> g))


def lstm(steps=28):
    L = sc.GradientDescent(step=peers.LSTM_STEP, loss=losses.softmax_cross_entropy)
    return sc.lambdify(L(nn.lstm(28, 64, steps) >> nn.dense(64, 10)))


def fitter(model, params, X, Y, batch):
    def fit():
        run = model.fit(params, X, Y, batch_size=batch, shuffle=False, progress=False)
        assert run.stopped is None, run.stopped
        return run.params

    return fit


def best_times(contestants, rounds):
    """Seconds for each, after a first call that compiles."""
    times = np.empty((rounds + 1, len(contestants)))
    for turn, k in np.ndindex(times.shape):
        time.sleep(0.05)  # for the last contestant's idle threads to stop spinning
        start = time.perf_counter()
        contestants[k]()
        times[turn, k] = time.perf_counter() - start
    return times[1:].min(axis=0)


def check_agreement(start, ours, theirs, who):
    """The changes must agree, which says more than that the parameters do."""
    for first, a, b in zip(start, ours, theirs, strict=True):
        error = np.abs(a - b).max() / np.abs(a - first).max()
        if not error < 2e-3:
            sys.exit(f"The update of {who} differs from symcat's by {error:.1e} of its size.")


def data_for(row, digits):
    count = min(row.examples, len(digits[0])) // row.batch * row.batch
    if row.is_mnist:
        X, Y = (A[:count] for A in digits)
        return X.reshape(count, -1) if row.sizes else X, Y
    random, (inputs, _, classes) = np.random.default_rng(0), row.sizes
    X = random.uniform(0.01, 1, (count, inputs)) * random.choice([-0.5, 0.5], (count, inputs))
    return X.astype("f"), np.eye(classes, dtype="f")[X[:, :classes].argmax(1)]


def race(row, digits, rounds):
    X, Y = data_for(row, digits)
    model = mlp(row.sizes) if row.sizes else lstm()
    params = model.init(seed=0)
    rivals = (peers.jax_mlp, peers.torch_mlp) if row.sizes else (peers.jax_lstm, peers.torch_lstm)

    few = (params, X[: 20 * row.batch], Y[: 20 * row.batch], row.batch)
    for rival in rivals:
        train, convert = rival(*few)
        check_agreement(params, fitter(model, *few)(), convert(train()), rival.__name__)

    torch_steps = max(20, int(20 * TORCH_SECONDS / best_times([train], 1)[0]))
    counts = np.array([len(X), len(X), min(len(X), torch_steps * row.batch)])
    contestants = [fitter(model, params, X, Y, row.batch)]
    for rival, n in zip(rivals, counts[1:], strict=True):
        contestants.append(rival(params, X[:n], Y[:n], row.batch)[0])
    micros = best_times(contestants, rounds) / counts * 1e6
    ratio = min(micros[1:]) / micros[0]
    targets = (f"{target}×" if target else "" for target in (row.needed, row.aim))
    show(row.label, row.batch, *(f"{t:.1f}" for t in micros), f"**{ratio:.2f}×**", *targets)
    return ratio >= (row.needed or 0)


def compile_time(digits, rounds):
    X, Y = (A[:100] for A in data_for(ROWS["mlp-1"], digits))
    params = mlp(MLP).init(seed=0)
    arguments = peers.jax_arguments(params, X, Y, 1)

    def ours():
        sympy.core.cache.clear_cache()
        fitter(mlp(MLP), params, X, Y, 1)()

    def theirs():
        jax.clear_caches()
        peers.jax_epoch(peers.jax_mlp_loss, peers.MLP_STEP).lower(*arguments).compile()

    a, b = best_times([ours, theirs], rounds)
    label = "Build, differentiate and compile 784-128-10, against JAX's trace and compile"
    return compare(label, a, b, "s", 1)


def composed(digits, rounds):
    X, Y = data_for(ROWS["mlp-1"], digits)
    models = mlp(MLP, composed=True), mlp(MLP)
    params = models[1].init(seed=0)
    few = [fitter(model, params, X[:20], Y[:20], 1)() for model in models]
    check_agreement(params, few[1], few[0], "the composed learner")
    a, b = best_times([fitter(model, params, X, Y, 1) for model in models], rounds) / len(X) * 1e6
    return compare("`L(f) >> L(g)` against `L(f >> g)`, batch 1", a, b, "µs", 1.1)


def more_examples(digits, rounds):
    model, (X, Y) = mlp(MLP), data_for(ROWS["mlp-32"], digits)
    fits = [fitter(model, model.init(), X[:n], Y[:n], 1) for n in (len(X), len(X) // 10)]
    return growth(f"{len(X):,} examples against {len(X) // 10:,}, 784-128-10", fits, rounds)


def more_steps(digits, rounds):
    X, Y = (A[:320] for A in digits)
    fits = []
    for times in (10, 1):
        model = lstm(28 * times)
        fits.append(fitter(model, model.init(), np.tile(X, (1, times, 1)), Y, 32))
    return growth("280 steps against 28, LSTM, batch 32", fits, rounds)


def growth(label, fits, rounds):
    """Linear growth is a ratio of 10. The larger problem fits the caches less well."""
    is_linear = compare(f"{label}: time", *best_times(fits, rounds), "s", 13)
    return compare(f"{label}: memory", *map(peak_megabytes, fits), "MB", 11) and is_linear


def peak_megabytes(fit):
    tracemalloc.start()
    fit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def compare(label, a, b, unit, most):
    show(label, f"{a:.3g} {unit}", f"{b:.3g} {unit}", f"**{a / b:.2f}**", most)
    return a / b <= most


def show(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


RACES = {name: partial(race, row) for name, row in ROWS.items()}
COMPARISONS = {
    "compile": compile_time,
    "composed": composed,
    "examples": more_examples,
    "steps": more_steps,
}
TABLES = [
    (("Workload", "Batch", "symcat, µs", "JAX, µs", "PyTorch, µs", "Lead", "Needed", "Aim"), RACES),
    (("Comparison", "First", "Second", "Ratio", "At most"), COMPARISONS),
]


def main():
    names = [*RACES, *COMPARISONS]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", help="MNIST's folder; without it, the bundled sample")
    parser.add_argument("--rows", nargs="+", choices=names, default=names)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    (images, labels), _ = sc.datasets.mnist(options.data)
    digits = images / np.float32(255), np.eye(10, dtype="f")[labels]
    print(
        f"{platform.machine()}, {os.cpu_count()} cores, JAX {jax.__version__}, PyTorch "
        f"{torch.__version__}, {len(images):,} digits. Times in µs are for one example."
    )
    missed = []
    for header, rows in TABLES:
        if chosen := [name for name in rows if name in options.rows]:
            print()
            show(*header)
            show(*["---"] * len(header))
            missed += [name for name in chosen if not rows[name](digits, max(options.rounds, 1))]
    if missed:
        sys.exit(f"Missed: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
