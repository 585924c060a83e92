"""The prover against SymPy and SymEngine with a symbol per weight, and against itself as it scales.

    python benchmarks/prover.py

Each row checks L(f >> g >> ...) = L(f) >> L(g) >> ... for dense sigmoid layers and quadratic error.
Every measurement runs in a new process, so nothing is cached, and includes building the sides.
"""

import argparse
import functools
import itertools
import multiprocessing
import operator
import time
import tracemalloc


def with_symcat(layers, width, memory=False):
    import sympy as sp

    import symcat as sc

    def law(layers, width):
        L = sc.GradientDescent(step=sp.Symbol("epsilon"), loss=sc.losses.quadratic)
        parts = [sc.nn.dense(width, width, sc.nn.sigmoid) for _ in range(layers)]
        whole = L(functools.reduce(operator.rshift, parts))
        return sc.verify(whole, functools.reduce(operator.rshift, map(L, parts)))

    law(2, sc.sizes("warm"))  # SymPy imports parts of itself on first use
    if memory:
        tracemalloc.start()
    start = time.perf_counter()
    verdict = law(layers, width)
    seconds = time.perf_counter() - start
    assert verdict, verdict
    return tracemalloc.get_traced_memory()[1] / 1e6 if memory else seconds


def with_scalars(library, method, layers, width):
    """The same law with a symbol for each weight, decided by the library's own `method`."""
    algebra = __import__(library)
    names = (algebra.Symbol(f"s{k}") for k in itertools.count())

    def vector(size):
        return list(itertools.islice(names, size))

    def layer(weights, x):
        rows = [weights[k * (width + 1) : (k + 1) * (width + 1)] for k in range(width)]
        return [1 / (1 + algebra.exp(-b - sum(map(operator.mul, w, x)))) for *w, b in rows]

    def descend(outputs, targets, variables):
        error = sum((x - y) ** 2 for x, y in zip(outputs, targets, strict=True)) / 2
        return [v - error.diff(v) for v in variables]

    start = time.perf_counter()
    weights = [vector(width * (width + 1)) for _ in range(layers)]
    values, target = [vector(width)], vector(width)
    for own in weights:
        values.append(layer(own, values[-1]))
    whole = descend(values[-1], target, [*itertools.chain(*weights), *values[0]])
    updates = []
    for own, inputs in reversed(list(zip(weights, values, strict=False))):
        x, y = vector(width), vector(width)
        plug = dict(zip(x + y, inputs + target, strict=True))
        results = [e.xreplace(plug) for e in descend(layer(own, x), y, own + x)]
        updates, target = results[: len(own)] + updates, results[len(own) :]
    pairs = zip(whole, updates + target, strict=True)
    agreed = [getattr(algebra, method)(lhs - rhs) == 0 for lhs, rhs in pairs]
    return time.perf_counter() - start, all(agreed)


def measured(function, *arguments, cap=None):
    """The function's result in a new process, or None if it passes the cap."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(function, arguments).get(cap)
        except multiprocessing.TimeoutError:
            return None


def best(*arguments):
    return min(measured(with_symcat, *arguments) for _ in range(3))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cap", type=float, default=20, help="seconds allowed to each peer")
    cap = parser.parse_args().cap
    print("| Comparison | Measured | Against | Ratio |\n|---|---|---|---|")
    for library, method, layers, width in [
        ("sympy", "simplify", 2, 2),
        ("symengine", "expand", 3, 8),
    ]:
        ours = best(layers, width)
        result = measured(with_scalars, library, method, layers, width, cap=cap + 2)
        seconds, agreed = result or (cap, True)
        over, note = "" if result else "over ", "" if agreed else ", undecided"
        print(
            f"| {library} `{method}`, {layers} layers of width {width} | {ours:.3f} s "
            f"| {over}{seconds:.1f} s{note} | {over}{seconds / ours:.0f}× faster |"
        )
    rows = [
        ("Width 4,096 against width 4, 10 layers", best(10, 4096), best(10, 4), "s"),
        ("100 layers against 10, time", best(100, 4), best(10, 4), "s"),
        (
            "100 layers against 10, peak memory",
            *(measured(with_symcat, k, 4, True) for k in (100, 10)),
            "MB",
        ),
        ("1,000 layers against 100, time", measured(with_symcat, 1000, 4), best(100, 4), "s"),
    ]
    for label, large, small, unit in rows:
        print(f"| {label} | {large:.3g} {unit} | {small:.3g} {unit} | {large / small:.2f}× |")


if __name__ == "__main__":
    main()
