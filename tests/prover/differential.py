"""The prover against an independent evaluator, on random true and false equations.

python tests/prover/differential.py --count 10000
"""

import argparse
import itertools
import sys
import time
from collections import Counter
from pathlib import Path

import sympy as sp

sys.path.insert(0, str(Path(__file__).parent.parent))

from prover import equations, judge

import symcat as sc

REFUSALS = ("out of range", "cannot be an index", "outside a sum")
z = sp.Symbol("z")
FUNCTIONS = {equations.sigma: sp.Lambda(z, z**3 / 5 - z + 1 / (2 + z**2))}


def trials(*, true, start=0):
    """(seed, outcome, sides) for equations whose truth the evaluator agrees with.

    The outcome is the verdict, or "WRONG". Equations that are defined almost nowhere are left out.
    So is a mutation that changed nothing that the evaluator can see, unless its verdict is wrong.
    """
    for seed in itertools.count(start):
        if (sides := equations.equation(seed, mutate=not true)) is None:
            continue
        defined, differed = judge.sample(*sides, equations.SIZES, FUNCTIONS)
        if defined < 3 and not differed:
            continue
        try:
            verdict = sc.verify(*sides)
        except sc.SymcatError as error:
            if not any(cause in str(error) for cause in REFUSALS):
                raise
            continue  # a mutation, or SymPy itself, moved an index to where it has no meaning
        witness = verdict.counterexample
        confirmed = witness and judge.confirms(witness, *sides)
        if (
            (verdict and differed)
            or confirmed is False
            or (witness and true and not confirmed and not differed)
        ):
            yield seed, "WRONG", sides
        elif true != bool(differed or confirmed):
            yield seed, verdict.status, sides


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000, help="equations of each kind")
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    parser.add_argument("--kind", choices=["true", "false"], action="append")
    options, wrong = parser.parse_args(), 0
    for kind in options.kind or ["true", "false"]:
        tally, start = Counter(), time.perf_counter()
        found = trials(true=kind == "true", start=options.start)
        for seed, outcome, (lhs, rhs) in itertools.islice(found, options.count):
            tally[outcome] += 1
            if outcome in ("WRONG", "unknown"):
                print(
                    f"{outcome} ({kind}, seed {seed}): {lhs}  =  {rhs}", file=sys.stderr, flush=True
                )
        print(f"{kind}: {dict(tally)} in {time.perf_counter() - start:.0f} s", flush=True)
        wrong += tally["WRONG"]
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
