"""Training speed in float32, against JAX and PyTorch in the same run.

    python benchmarks/training.py --data PATH [--rows mlp-1 lstm-32 ...] [--rounds N]

It prints Markdown tables. Each figure is the best of several rounds, in which the contestants take
turns. All of `fit` is timed, checks included.
"""

import argparse
import os
import platform
import sys
import time
import tracemalloc
from functools import partial

import jax
import numpy as np
import sympy
import torch
import training_peers as peers
from workloads import MLP, ROWS, dense, layers, lstm

import symcat as sc

PEER_SECONDS = 0.5  # a peer's loop costs the same at every step, so it runs only about this long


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


def check_agreement(start, ours, theirs, who, *, is_adam=False):
    """The changes must agree, which says more than that the parameters do.

    Adam magnifies the rounding of a gradient near 0, so there the changes' norms are compared.
    """
    order, most = (2, 2e-2) if is_adam else (np.inf, 2e-3)
    for first, a, b in zip(start, ours, theirs, strict=True):
        error = np.linalg.norm((a - b).ravel(), order) / np.linalg.norm((a - first).ravel(), order)
        if not error < most:
            sys.exit(f"The update of {who} differs from symcat's by {error:.1e} of its size.")


def data_for(row, mnist):
    arrays = row.data(row.examples, mnist)
    return [A[: len(A) // row.batch * row.batch] for A in arrays]


def weights_of(model, params):
    """Without the optimiser's state."""
    ports = model.morphism.program.inputs
    return [array for array, port in zip(params, ports, strict=False) if port.port == "parameter"]


def race(row, mnist, rounds):
    (X, Y), network, batch = data_for(row, mnist), row.network, row.batch
    model = network.model()
    params = model.init(seed=0)
    start = weights_of(model, params)
    rivals = {
        "JAX": partial(peers.in_jax, network.twins[0], network.descent, start),
        "PyTorch": partial(peers.in_torch, network.twins[1], network.descent, start),
    }
    if batch > 1:
        twin = peers.compiled(network.twins[1])
        rivals["torch.compile"] = partial(peers.in_torch, twin, network.descent, start)
        rivals["JAX by steps"] = partial(
            rivals["JAX"], is_scanned=False
        )  # `scan` slows some layers

    few = (X[: 20 * batch], Y[: 20 * batch], batch)
    ours = weights_of(model, fitter(model, params, *few)())
    counts, contestants = [len(X)], [fitter(model, params, X, Y, batch)]
    for name, rival in rivals.items():
        train, convert = rival(*few)
        is_adam = network.descent.decay is not None
        check_agreement(start, ours, convert(train()), name, is_adam=is_adam)
        steps = max(20, int(20 * PEER_SECONDS / best_times([train], 1)[0]))
        counts.append(n := min(len(X), steps * batch))
        contestants.append(rival(X[:n], Y[:n], batch)[0])
    micros = best_times(contestants, rounds) / counts * 1e6
    lead = min(micros[1:]) / micros[0]
    micros[1] = min(micros[1], *micros[4:], np.inf)  # JAX at its better
    times = [*(f"{t:.3g}" if t < 100 else f"{t:.0f}" for t in micros), ""][:4]
    show(row.label, batch, *times, f"**{lead:.2f}×**")


def compile_time(mnist, rounds):
    network, (X, Y) = dense(MLP), ROWS["mlp-1"].data(100, mnist)
    params = network.model().init(seed=0)
    arguments = peers.jax_arguments(network.twins[0], params, X, Y, 1)

    def ours():
        sympy.core.cache.clear_cache()
        fitter(network.model(), params, X, Y, 1)()

    def theirs():
        jax.clear_caches()
        peers.jax_epoch(network.twins[0].loss, network.descent).lower(*arguments).compile()

    a, b = best_times([ours, theirs], rounds)
    label = "Build, differentiate and compile 784-128-10, against JAX's trace and compile"
    compare(label, a, b, "s")


def composed(mnist, rounds):
    X, Y = data_for(ROWS["mlp-1"], mnist)
    L, (f, g) = dense(MLP).functor(), layers(MLP)
    models = sc.lambdify(L(f) >> L(g)), sc.lambdify(L(f >> g))
    params = models[1].init(seed=0)
    few = [fitter(model, params, X[:20], Y[:20], 1)() for model in models]
    check_agreement(params, few[1], few[0], "the composed learner")
    a, b = best_times([fitter(model, params, X, Y, 1) for model in models], rounds) / len(X) * 1e6
    compare("`L(f) >> L(g)` against `L(f >> g)`, batch 1", a, b, "µs")


def more_examples(mnist, rounds):
    model, (X, Y) = dense(MLP).model(), data_for(ROWS["mlp-32"], mnist)
    fits = [fitter(model, model.init(), X[:n], Y[:n], 1) for n in (len(X), len(X) // 10)]
    growth(f"{len(X):,} examples against {len(X) // 10:,}, 784-128-10", fits, rounds)


def more_steps(mnist, rounds):
    X, Y = ROWS["lstm-32"].data(320, mnist)
    fits = []
    for times in (10, 1):
        model = lstm(28 * times).model()
        fits.append(fitter(model, model.init(), np.tile(X, (1, times, 1)), Y, 32))
    growth("280 steps against 28, LSTM, batch 32", fits, rounds)


def growth(label, fits, rounds):
    """Linear growth is a ratio of 10. The larger problem fits the caches less well."""
    compare(f"{label}: time", *best_times(fits, rounds), "s")
    compare(f"{label}: memory", *map(peak_megabytes, fits), "MB")


def peak_megabytes(fit):
    tracemalloc.start()
    fit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def compare(label, a, b, unit):
    show(label, f"{a:.3g} {unit}", f"{b:.3g} {unit}", f"**{a / b:.2f}**")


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
    (("Workload", "Batch", "symcat", "JAX", "PyTorch", "torch.compile", "Lead"), RACES),
    (("Comparison", "First", "Second", "Ratio"), COMPARISONS),
]


def main():
    names = [*RACES, *COMPARISONS]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", help="MNIST's folder; without it, the bundled sample")
    parser.add_argument("--rows", nargs="+", choices=names, default=names)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    mnist, _ = sc.datasets.mnist(options.data)
    print(
        f"{platform.machine()}, {os.cpu_count()} cores, JAX {jax.__version__}, PyTorch "
        f"{torch.__version__}, {len(mnist[0]):,} digits. Times in µs are for one example."
    )
    for header, rows in TABLES:
        if chosen := [name for name in rows if name in options.rows]:
            print()
            show(*header)
            show(*["---"] * len(header))
            for name in chosen:
                rows[name](mnist, max(options.rounds, 1))


if __name__ == "__main__":
    main()
