"""Seconds to decide each of the tests' Functions for all sizes, beside gradcheck's at one.

python benchmarks/gradcheck.py
"""

import statistics
import sys
import time
from pathlib import Path

import torch

import symcat as sc
import symcat.torch as sct

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from pytorch.functions import CASES

SIZE = 4


def example(x):
    if not isinstance(x, sc.Tensor):
        return x.double().requires_grad_() if torch.is_tensor(x) and x.is_floating_point() else x
    sizes = {s: SIZE for n in x.shape for s in getattr(n, "free_symbols", ())}
    shape = [int(n.subs(sizes)) if hasattr(n, "subs") else n for n in x.shape]
    if x.dtype == float:
        return torch.rand(shape, dtype=torch.float64, requires_grad=True)
    return torch.zeros(shape, dtype=torch.bool if "below 2" in repr(x) else torch.int64)


def timed(run, *arguments, **options):
    start = time.perf_counter()
    return run(*arguments, **options), time.perf_counter() - start


def gradcheck(f, examples):
    def on_copies(*given):
        return getattr(f, "apply", f)(*(x.clone() if torch.is_tensor(x) else x for x in given))

    return torch.autograd.gradcheck(on_copies, examples, raise_exception=False)


def main():
    sct.verify(torch.sin, torch.sin, torch.ones(2))  # the tracer's imports
    times, ratios = [], []
    for name, (build, arguments, options) in CASES.items():
        for wrong in (False, True):
            verdict, ours = timed(sct.verify_gradient, build(wrong), *arguments, **options)
            assert verdict.status == ("refuted" if wrong else "proved"), (name, verdict)
            _, theirs = timed(gradcheck, build(wrong), [*map(example, arguments)])
            times.append(ours)
            ratios.append(ours / theirs)
            print(f"{name:26}{verdict.status:9}{ours:5.1f} s {ours / theirs:6.0f}× gradcheck")
    print(
        f"{len(CASES)} functions: median {statistics.median(times):.1f} s, slowest "
        f"{max(times):.1f} s; median {statistics.median(ratios):.0f}× gradcheck at size {SIZE}"
    )


if __name__ == "__main__":
    main()
